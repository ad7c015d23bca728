"""The upgrade of a format 1 ledger is atomic, and never hides damage."""

import contextlib
import shutil

import pytest
from harness.daemon import DaemonExited
from harness.faulty_disk import FaultyDisk
from harness.ledger import execute_script, query_rows, rewrite_chain
from harness.released import load_released_data, predict_upgrade, write_released_ledger
from harness.samples import PAIR, assert_verifies, get_classification, get_head_hash
from harness.tables import parametrize_rows


@pytest.fixture
def ledger(tmp_path):
    return write_released_ledger(tmp_path)


def get_format(ledger):
    return query_rows(ledger, "PRAGMA user_version")[0]["user_version"]


def list_upgrade_entries(ledger):
    sql = "SELECT kind, name, reason FROM entries WHERE created_by = 'upgrade' ORDER BY seq"
    return [tuple(row.values()) for row in query_rows(ledger, sql)]


def assert_upgraded_once(daemon):
    assert_verifies(daemon.connect(), head=load_released_data()["head"])
    assert list_upgrade_entries(daemon.ledger) == [
        *(("decision", None, reason) for reason in predict_upgrade().values()),
        ("rules", "recovery-rules-v2", None),
    ]


def test_second_start_writes_nothing(start_daemon, ledger):
    daemon = start_daemon(ledger=ledger)
    head = get_head_hash(daemon.connect())
    assert get_head_hash(daemon.restart().connect()) == head
    assert_upgraded_once(daemon)


def test_held_recomputations_can_be_replaced(start_daemon, ledger):
    client = start_daemon(ledger=ledger).connect()
    adapt = "column,widen,align"
    skipped = client.call("artifact.recompute", adapt=adapt)["skipped"]
    unexplained = {item["id"] for item in skipped if item.get("unexplained")}
    result = client.call("artifact.recompute", adapt=adapt, unexplained=True, reason="checked")
    assert {item["id"] for item in result["recomputed"]} == unexplained
    replacements = [
        client.call("artifact.get", id=item["replacement"]) for item in result["recomputed"]
    ]
    assert {new["status"] for new in replacements} == {"valid"}
    assert predict_upgrade().keys() & {new["supersedes"] for new in replacements}
    assert_verifies(client)


def test_crash_at_any_io_call_loses_nothing(start_daemon, tmp_path, long_run):
    """Once every I/O call fails, the files are in the state that a kill at that call leaves."""

    def start_until_failure(name, call_number):
        directory = tmp_path / name
        (directory / "killed").mkdir(parents=True)
        disk = FaultyDisk(directory)
        disk.track_syncs()
        ledgers = [write_released_ledger(directory / state) for state in ("killed", "synced")]
        with disk.inject_failures(call_number, count=1 << 40), contextlib.suppress(DaemonExited):
            start_daemon(ledger=ledgers[0], **disk.daemon_options).kill()
        return disk.control.call_count, ledgers

    call_count, _ = start_until_failure("complete", 1 << 40)
    # The commit is near the end, so the distance from the end grows geometrically.
    distances = (
        range(call_count) if long_run else {int(call_count ** (i / 9)) - 1 for i in range(10)}
    )
    formats = set()
    for distance in distances:
        for ledger in start_until_failure(str(distance), call_count - distance)[1]:
            state = (get_format(ledger), len(list_upgrade_entries(ledger)))
            assert state in [(1, 0), (2, len(predict_upgrade()) + 1)], distance
            formats.add(state[0])
            daemon = start_daemon(ledger=ledger)
            assert_upgraded_once(daemon)
            daemon.stop()
        shutil.rmtree(tmp_path / str(distance))
    assert formats == {1, 2}


def zero_entries_page(ledger):
    contents = bytearray(ledger.read_bytes())
    (row,) = query_rows(ledger, "SELECT hash FROM entries WHERE id = 'i1000'")
    page = contents.index(row["hash"]) // 4096 * 4096
    contents[page : page + 4096] = bytes(4096)
    ledger.write_bytes(contents)


def forge_valid_status(ledger):
    """Both revisions contradict this score, so reclassifying would restore its status."""
    execute_script(
        ledger,
        """UPDATE entries SET status = 'valid', reason = 'unaffected_version' WHERE seq = (
               SELECT max(seq) FROM scores
               WHERE reason = 'contradicted' AND metric_version = 'good')""",
    )
    rewrite_chain(ledger)


def clear_indexed_state(ledger):
    """The decision about this artifact would overwrite the modified byte."""
    seq = load_released_data()["artifacts"][next(iter(predict_upgrade()))]["seq"]
    (row,) = query_rows(ledger, "SELECT data FROM index_pages WHERE key = 64 << 32")
    states = bytearray(row["data"])
    states[seq - 1] ^= 0x80
    execute_script(ledger, f"UPDATE index_pages SET data = x'{states.hex()}' WHERE key = 64 << 32")


@parametrize_rows(
    "damage, message",
    {
        "a forged status": (forge_valid_status, "its facts imply contradicted"),
        "a modified index": (clear_indexed_state, "search index"),
        "a zeroed page": (zero_entries_page, "corruption"),
        "an edited entry": ("UPDATE entries SET score = 0 WHERE id = 'i7'", "its hash"),
        "a replaced view that the migration recreates": (
            "DROP VIEW evidence; CREATE VIEW evidence AS SELECT 1",
            "view",
        ),
        "a column that the migration adds": (
            "ALTER TABLE entries ADD COLUMN batch_size INTEGER",
            "table",
        ),
    },
)
def test_damaged_ledger_opens_read_only(start_daemon, ledger, damage, message):
    damage(ledger) if callable(damage) else execute_script(ledger, damage)
    contents = ledger.read_bytes()
    daemon = start_daemon(ledger=ledger)
    for _ in range(2):
        client = daemon.restart().connect()
        assert message in client.call("verify")["damage"]["message"]
        assert get_classification(client, "s5") == ("valid", "scored")
        for error in (client.expect_error("gate", ids="s5"), client.expect_error("score", **PAIR)):
            assert error.code == "storage_failed" and "not upgraded" in str(error)
    daemon.stop()
    header_bytes = 100  # They include the journal mode.
    assert ledger.read_bytes()[header_bytes:] == contents[header_bytes:]


def test_damaged_values_are_still_reported_after_the_upgrade(start_daemon, ledger):
    execute_script(ledger, "DELETE FROM pieces WHERE rowid = (SELECT min(rowid) FROM pieces)")
    damage = start_daemon(ledger=ledger).connect().call("verify")["damage"]
    assert get_format(ledger) == 2 and "stored array with sha256" in damage["message"]


@parametrize_rows(
    "change, expected",
    {
        "unchanged": ("score = score", ("valid", "unaffected_version")),
        "no all-pairs score": ("all_pairs = NULL", ("hold", "contradicted")),
    },
)
def test_missing_fact_does_not_leave_a_score_valid(start_daemon, ledger, change, expected):
    """The pair of i12 is distrusted, so only its all-pairs score can contradict it."""
    seq = load_released_data()["artifacts"]["i12"]["seq"]
    execute_script(
        ledger, f"UPDATE entries SET {change} WHERE {seq} IN (seq, subject) AND pair_score NOTNULL"
    )
    rewrite_chain(ledger)
    client = start_daemon(ledger=ledger).connect()
    assert get_classification(client, "i12") == expected
    assert_verifies(client)
