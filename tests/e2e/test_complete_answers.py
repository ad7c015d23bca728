"""Queries and retries report everything that the ledger records about a score."""

import numpy as np
import pairscore
import pytest
from harness.daemon import wait_until
from harness.rpc import compute_sha256
from harness.samples import PAIR, PREDICTION, TARGET, assert_verifies
from harness.tables import assert_has


def test_metric_filter_finds_a_refusal_of_several_metrics(rpc):
    def record_refusal(metrics):
        return rpc.expect_error("score", **PAIR | {"target": [1]}, metric=metrics).details["id"]

    both, _, only_r2 = map(record_refusal, [["mse", "r2"], ["rmse", "mae"], "r2"])
    scored = rpc.call("score", **PAIR, metric="r2")["id"]

    def list_ids(**filters):
        return [artifact["id"] for artifact in rpc.list_artifacts(limit=1, **filters)]

    assert list_ids(decision="rejected", metric="r2") == [both, only_r2]
    assert list_ids(decision="rejected", metric="mse") == [both]
    assert list_ids(reason="length_mismatch", metric=["mse", "r2"]) == [both, only_r2]
    assert list_ids(decision=["rejected", "accepted"], metric="r2") == [both, only_r2, scored]
    assert list_ids(metric="r2") == [scored]


def test_merged_score_has_weights_evidence(rpc):
    weights = [np.array([1.0, 2, 3]), np.array([4.0, 5, 6])]
    parts = [rpc.call("part", **PAIR, weights=each, metric="weighted-mse") for each in weights]
    merged = rpc.call("merge", parts=parts, n=6)
    assert_has(merged["evidence"], weights_shape=[6], weights_dtype="float64")
    digests = list(map(compute_sha256, weights))
    assert [part["weights_sha256"] for part in merged["evidence"]["parts"]] == digests
    assert rpc.list_artifacts(sha256=digests[1]) == [merged]
    assert_verifies(rpc)

    parts[0]["evidence"]["weights_sha256"] = digests[1]
    assert rpc.expect_error("merge", parts=parts, n=6).code == "conflict"


def test_repeated_score_reports_that_it_does_not_pass_the_gate(cli, rpc):
    np.savez(cli.directory / "pair.npz", y=TARGET, p=PREDICTION)
    command = ["score", "pair.npz:y", "pair.npz:p", "--id"]
    assert "gate" not in cli(*command, "first").stderr
    cli(*command, "second", "--supersedes", "first")
    assert "superseded by second" in cli(*command, "first").stderr
    rpc.call("artifact.retract", id="first", reason="wrong checkpoint")
    assert "quarantined (retracted)" in cli(*command, "first").stderr
    assert "quarantined (retracted)" in cli("--json", *command, "first").stderr


def test_unknown_id_names_the_ids_of_its_metrics(cli, rpc):
    rpc.call("score", **PAIR, id="A", metric=["mse", "r2"])
    assert '"A:mse", "A:r2"' in cli("gate", "A", status=1).stdout
    assert '"A:mse", "A:r2"' in rpc.expect_error("artifact.get", id="A").message
    assert "own id" not in cli("gate", "B", status=1).stdout


UNSAFE_CHARACTERS = ["\x1b", "\r", "\x9b", "\u202e", "\u2028"]


@pytest.mark.parametrize("character", UNSAFE_CHARACTERS, ids=ascii)
def test_log_has_no_control_characters(daemon, rpc, character):
    rpc.call("token.add", name=f"é{character}[2Jname", role="read")
    wait_until(lambda: "[2Jname" in daemon.log, "the token is logged")
    assert f"é{'?' * len(character.encode())}[2Jname" in daemon.log


@pytest.mark.parametrize("character", UNSAFE_CHARACTERS, ids=ascii)
def test_python_error_has_no_control_characters(shared_daemon, character):
    client = pairscore.connect(server=shared_daemon.url)
    with client, pytest.raises(pairscore.Error) as raised:
        client.call("artifact.get", id=f"é{character}x")
    assert f"é{ascii(character)[1:-1]}x" in raised.value.message
    assert character not in str(raised.value)
