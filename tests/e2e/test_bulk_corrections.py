"""`amend -` and `retract -` correct the scores that `list --ids` prints, in one atomic call."""

import pairscore
import pytest
from harness.samples import (
    PAIR,
    assert_verifies,
    get_classification,
    get_head_hash,
    make_import,
    register_versions,
)
from harness.tables import assert_has, parametrize_rows

IDS = [f"run {i}:é" for i in range(60)]


@pytest.fixture(autouse=True)
def _import_untrusted_pairs(rpc):
    imports = [make_import(id, **PAIR) for id in IDS] + [make_import("no pair")]
    register_versions(rpc).call("artifact.import", artifacts=imports)


def test_listed_ids_are_amended(cli, rpc):
    listed = cli("list", "--ids", "--reason", "untrusted_pair").stdout
    assert listed.splitlines() == IDS
    result = cli.run_json("amend", "-", "--reason", "checked", "trusted=true", input=listed)
    assert_has(result, count=60, changed=60)
    assert [artifact["id"] for artifact in rpc.list_artifacts(status="recomputable")] == IDS
    assert_verifies(rpc)


def test_amendment_that_rescores_each_pair_keeps_its_values(rpc):
    rpc.call("artifact.amend", ids=IDS, reason="r", set={"trusted": True, "batch_size": 2})
    assert len(rpc.call("artifact.recompute")["recomputed"]) == 60
    assert_verifies(rpc)


def test_blank_lines_and_duplicate_ids_are_ignored(cli, rpc):
    result = cli("retract", "-", "--reason", "r", input=f"{IDS[1]}\r\n\n{IDS[0]}\n{IDS[1]}")
    assert "2 scores" in result.stdout
    assert [artifact["id"] for artifact in rpc.list_artifacts(reason="retracted")] == IDS[:2]


@pytest.mark.parametrize("command", [["retract"], ["amend", "trusted=true"]], ids=lambda c: c[0])
@parametrize_rows(
    "ids, expected_message",
    {"an unknown id": ([*IDS, "unknown"], '"unknown"'), "no ids": ([], "no ids")},
)
def test_one_invalid_id_changes_nothing(cli, rpc, command, ids, expected_message):
    head_hash = get_head_hash(rpc)
    result = cli(command[0], "-", *command[1:], "--reason", "r", input="\n".join(ids), status=2)
    assert expected_message in result.stderr
    assert get_head_hash(rpc) == head_hash


@parametrize_rows(
    "params", {"both": {"id": IDS[0], "ids": IDS}, "neither": {}, "empty": {"ids": []}}
)
def test_either_id_or_ids_is_required(rpc, params):
    assert rpc.expect_error("artifact.retract", reason="r", **params).code == "bad_request"


def test_python_corrects_several_scores(daemon, rpc):
    with pairscore.connect(server=daemon.url) as client:
        untrusted = client.list_artifacts(reason="untrusted_pair")
        assert client.amend_many(untrusted, reason="r", trusted=True)["count"] == 60
        assert client.retract_many(IDS[:1], reason="r")["changed"] == 1
    assert get_classification(rpc, IDS[0]) == ("quarantined", "retracted")
    assert get_classification(rpc, IDS[1]) == ("recomputable", "retained_pair")
