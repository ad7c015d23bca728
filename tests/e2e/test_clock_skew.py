"""One entry that is dated a year ahead must not hide later changes from `as_of`."""

import datetime

import pytest
from harness.cli import CommandLine
from harness.faulty_disk import make_clock_offset_options
from harness.samples import PAIR, assert_verifies

YEAR_SECONDS = 365 * 86400


@pytest.fixture
def start_with_offset(start_daemon, tmp_path):
    """Starts a daemon on the test's ledger, with its clock shifted by a number of seconds."""

    def start(offset_seconds):
        options = make_clock_offset_options(tmp_path, offset_seconds)
        return start_daemon(ledger=tmp_path / "ledger.db", **options)

    return start


@pytest.fixture
def times(start_with_offset):
    """Retracts one of two scores after the skewed entry. Returns times before and after that."""
    daemon = start_with_offset(0)
    for id in ("unchanged", "retracted"):
        daemon.connect().call("score", **PAIR, id=id)
    before = daemon.connect().call("ping")["now"]
    daemon.stop()

    daemon = start_with_offset(YEAR_SECONDS)
    daemon.connect().call("score", **PAIR, id="skewed")
    daemon.stop()

    daemon = start_with_offset(0)
    daemon.connect().call("artifact.retract", id="retracted", reason="r")
    after = daemon.connect().call("ping")["now"]
    daemon.stop()
    return before, after


def get_passed_ids(rpc, as_of):
    results = rpc.call("gate", ids=["unchanged", "retracted", "skewed"], as_of=as_of)["results"]
    return [result["id"] for result in results if result["passed"]]


@pytest.mark.parametrize("offset_seconds", [0, 2 * YEAR_SECONDS], ids=["at once", "years later"])
def test_gate_fails_a_score_that_was_retracted_by_then(times, start_with_offset, offset_seconds):
    rpc = start_with_offset(offset_seconds).connect()
    today = datetime.datetime.now(datetime.UTC).date().isoformat()
    for as_of in (times[1], today):
        assert get_passed_ids(rpc, as_of) == ["unchanged"]
        assert [a["id"] for a in rpc.list_artifacts(reason="retracted", as_of=as_of)] == [
            "retracted"
        ]
    assert get_passed_ids(rpc, None) == ["unchanged", "skewed"]
    assert_verifies(rpc)


def test_earlier_time_is_exact_once_the_clock_has_passed_the_ledger(times, start_with_offset):
    rpc = start_with_offset(2 * YEAR_SECONDS).connect()
    assert get_passed_ids(rpc, times[0]) == ["unchanged", "retracted"]


def test_misdated_retraction_fails_the_gate_years_later(start_with_offset):
    daemon = start_with_offset(0)
    daemon.connect().call("score", **PAIR, id="retracted")
    daemon.stop()
    daemon = start_with_offset(YEAR_SECONDS)
    daemon.connect().call("artifact.retract", id="retracted", reason="r")
    daemon.stop()
    daemon = start_with_offset(0)
    after = daemon.connect().call("ping")["now"]
    daemon.connect().call("score", **PAIR)
    daemon.stop()
    assert get_passed_ids(start_with_offset(2 * YEAR_SECONDS).connect(), after) == []


def test_status_shows_that_the_ledger_is_ahead(times, start_with_offset, tmp_path):
    for offset_seconds, expected_seconds in ((0, YEAR_SECONDS), (2 * YEAR_SECONDS, 0)):
        daemon = start_with_offset(offset_seconds)
        cli = CommandLine(tmp_path, PAIRSCORE_SERVER=daemon.url)
        assert cli.run_json("status")["ahead_seconds"] == pytest.approx(expected_seconds, rel=1e-3)
        assert ("ahead of the clock" in cli("status").stdout) == bool(expected_seconds)
        daemon.stop()
