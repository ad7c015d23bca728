"""Scores by group: their values, storage, privacy and limits, and the command line's table."""

import hashlib
import re

import msgpack
import numpy as np
import pytest
from harness.cli import CommandLine
from harness.exact import UndefinedScore
from harness.metrics import EVERY_FORM, get_expected_score, list_metrics, make_positive_inputs
from harness.samples import PAIR, assert_verifies, get_head_hash, select_rows

GROUPED = PAIR | {"groups": ["b", "a", "b"]}
GROUPS = [{"group": "a", "n": 1, "score": 0.0}, {"group": "b", "n": 2, "score": 2.5}]
TABLE = "id,region,y,p\n1,north,1,2\n2,south,2,-1\n3,north,3,4\n4,east,5,7\n5,south,4,1\n"


def read_group_rows(output):
    """The cells of each row of the first table of groups."""
    table = output.split("Groups, worst first\n")[1].split("\n\n")[0]
    return [re.split(r"\s{2,}", line.strip()) for line in table.splitlines()[1:]]


@EVERY_FORM
def test_each_group_has_the_score_of_its_rows(shared_rpc, form):
    inputs = make_positive_inputs(40, *form)
    groups = np.random.default_rng(1).choice([-7, 3, 2**40], 40)
    groups[17] = 5
    order = np.random.default_rng(2).permutation(40)
    shuffled = inputs | {"prediction": inputs["prediction"][order]}
    alignment = {"target_ids": np.arange(40), "prediction_ids": order, "adapt": "align"}
    metrics = list_metrics(shared_rpc, *form)
    result = shared_rpc.call("score", **shuffled, **alignment, metric=metrics, groups=groups)
    for metric, artifact in zip(metrics, result["artifacts"], strict=True):
        assert artifact["score"] == get_expected_score(shared_rpc, metric, inputs), metric
        assert [group["group"] for group in artifact["groups"]] == [-7, 3, 5, 2**40]
        for group in artifact["groups"]:
            rows = select_rows(inputs, groups == group["group"])
            try:
                expected = get_expected_score(shared_rpc, metric, rows)
            except UndefinedScore:
                expected = None
            assert (group["n"], group["score"]) == (len(rows["target"]), expected), metric
            assert bool(group.get("reason")) == (expected is None), metric


@pytest.mark.parametrize(
    ("params", "reason"),
    [
        ({"metric": "r2"}, "constant"),
        ({"metric": "weighted-mse", "weights": [1, 0, 1]}, "weights"),
        ({"prediction": [1, 1.5e154, 3]}, "float64"),
    ],
)
def test_undefined_group_has_a_reason(shared_rpc, params, reason):
    undefined, defined = shared_rpc.call("score", **GROUPED | params)["groups"]
    assert undefined["score"] is None
    assert reason in undefined["reason"]
    assert defined["score"] is not None


def test_groups_are_stored_but_not_listed(daemon):
    artifact = daemon.connect().call("score", **GROUPED, id="grouped")
    assert artifact["groups"] == GROUPS
    daemon.restart()
    rpc = daemon.connect()
    assert rpc.call("artifact.get", id="grouped")["groups"] == GROUPS
    (listed,) = rpc.list_artifacts()
    assert "groups" not in listed
    assert listed["evidence"]["group_count"] == 2
    digest = hashlib.sha256(msgpack.packb(GROUPED["groups"])).hexdigest()
    assert listed["evidence"]["groups_sha256"] == digest
    assert_verifies(rpc)


def test_retry_compares_the_groups(rpc):
    artifact = rpc.call("score", **GROUPED, id="grouped")
    rpc.call("score", **PAIR, id="plain")
    head = get_head_hash(rpc)
    assert rpc.call("score", **GROUPED, id="grouped") == artifact
    for params in (
        PAIR | {"id": "grouped"},
        PAIR | {"id": "grouped", "groups": ["a", "b", "b"]},
        GROUPED | {"id": "plain"},
    ):
        assert rpc.expect_error("score", **params).code == "conflict"
    assert get_head_hash(rpc) == head


def test_only_creator_and_admins_read_groups(tls_daemon):
    owner, other, reader = (
        tls_daemon.connect_remote(tls_daemon.add_token(role, name))
        for role, name in (("score", "owner"), ("score", "other"), ("read", "reader"))
    )
    owner.call("array.put", name="holdout", array=np.array([-31.25, -62.5]))
    params = {"target": {"ref": "holdout"}, "prediction": [0, 0], "groups": ["alice", "bob"]}
    params |= {"metric": "mae", "id": "rows"}
    groups = owner.call("score", **params)["groups"]
    assert [group["score"] for group in groups] == [31.25, 62.5]
    for client in (owner, tls_daemon.connect()):
        assert client.call("artifact.get", id="rows")["groups"] == groups
    assert other.expect_error("score", **params).code == "forbidden"
    for client in (other, reader):
        artifact = client.call("artifact.get", id="rows")
        assert "creator" in artifact["groups_unavailable"]
        replies = repr([artifact, client.list_artifacts(), client.call("log")])
        assert not re.search(r"31\.25|62\.5|alice", replies)


def test_drop_erases_the_groups_of_one_artifact(rpc):
    for name in ("dropped", "intact"):
        rpc.call("score", **GROUPED, id=name)
    rpc.call("array.drop", id="dropped")
    rpc.call("score", **GROUPED, id="dropped")
    artifact = rpc.call("artifact.get", id="dropped")
    assert (artifact["status"], artifact["groups_unavailable"]) == ("valid", "dropped")
    assert "groups" not in artifact
    assert rpc.call("artifact.get", id="intact")["groups"] == GROUPS
    assert_verifies(rpc)


def test_no_retain_returns_groups_without_storing_them(start_daemon):
    rpc = start_daemon("--no-retain").connect()
    assert rpc.call("score", **GROUPED, id="grouped")["groups"] == GROUPS
    assert "--no-retain" in rpc.call("artifact.get", id="grouped")["groups_unavailable"]
    assert rpc.call("verify")["arrays"] == 0


def test_group_count_limit(rpc):
    rows = np.arange(100_001)
    inputs = {"target": rows * 1.0, "prediction": rows * 2.0, "metric": "mae"}
    assert rpc.expect_error("score", **inputs, groups=rows).code == "too_large"
    groups = rpc.call("score", **inputs, groups=rows % 100_000, id="many")["groups"]
    assert [group["score"] for group in groups] == [50_000, *range(1, 100_000)]
    assert rpc.call("artifact.get", id="many")["groups"] == groups
    metrics = [f"pinball@{index / 64}" for index in range(42)]
    error = rpc.expect_error("score", **inputs | {"metric": metrics}, groups=rows % 100_000)
    assert (error.code, "fewer metrics" in error.message) == ("too_large", True)
    assert_verifies(rpc)


@pytest.mark.parametrize(
    ("groups", "code"),
    [
        ([], "length_mismatch"),
        ([1, 2], "length_mismatch"),
        ([1, 2, 3, 4], "length_mismatch"),
        ([1, "a", 2], "bad_request"),
        (np.array([0.5, 1, 2]), "bad_request"),
        ([b"\xff", b"a", b"a"], "bad_request"),
        (["x" * 513, "a", "a"], "bad_request"),
    ],
)
def test_invalid_groups_are_refused(shared_rpc, groups, code):
    assert shared_rpc.expect_error("score", **PAIR, groups=groups).code == code


def test_group_id_may_be_empty_or_have_512_bytes(shared_rpc):
    groups = shared_rpc.call("score", **PAIR, groups=["x" * 512, "", ""])["groups"]
    assert [group["group"] for group in groups] == ["", "x" * 512]


@pytest.mark.parametrize(
    ("metric", "expected"),
    [
        ("mae", ["south", "east", "north"]),
        ("bias", ["south", "east", "north"]),
        ("pinball@0.1", ["east", "north", "south"]),
        ("r2", ["south", "north", "east"]),
    ],
)
def test_command_line_prints_worst_groups_first(cli, metric, expected):
    (cli.directory / "t.csv").write_text(TABLE)
    options = ("--metric", metric, "--group-by", "region", "--id", "scored")
    for result in (cli("score", "t.csv:y", "t.csv:p", *options), cli("show", "scored")):
        rows = read_group_rows(result.stdout)
        assert [row[0] for row in rows] == expected
        assert rows[-1][2].startswith("undefined: ") == (metric == "r2")


def test_group_column_follows_the_target_and_leaves_ids_unchanged(cli):
    (cli.directory / "t.csv").write_text(TABLE)
    (cli.directory / "p.csv").write_text("id,p\n5,1\n4,7\n3,4\n2,-1\n1,2\n")
    arguments = ("score", "t.csv:y", "p.csv:p", "--key", "id", "--adapt", "align")
    artifact = cli.run_json(*arguments, "--group-by", "region")
    scores = {group["group"]: group["score"] for group in artifact["groups"]}
    assert scores == {"east": 4, "north": 1, "south": 9}
    assert artifact["evidence"]["ids_sha256"] == cli.run_json(*arguments)["evidence"]["ids_sha256"]
    assert cli.run_json(*arguments, "--group-by", "region,id")["groups"][0]["group"] == "east,4"


def test_groups_of_a_stored_target_come_from_an_unaligned_prediction(cli):
    (cli.directory / "t.csv").write_text(TABLE)
    cli("array", "put", "holdout", "t.csv:y")
    arguments = ("score", "@holdout", "t.csv:p", "--group-by", "region")
    assert [group["score"] for group in cli.run_json(*arguments)["groups"]] == [4, 1, 9]
    assert "reorder" in cli(*arguments, "--adapt", "align", status=1).stderr


def test_command_line_truncates_groups_and_refuses_to_batch_them(start_daemon, cli):
    rows = np.arange(100_000)
    for name, values in {"y": rows * 0.0, "p": rows % 30 * 1.0, "g": rows % 30}.items():
        np.save(cli.directory / f"{name}.npy", values)
    arguments = ("score", "y.npy", "p.npy", "--group-by", "g.npy")
    *printed, footer = read_group_rows(cli(*arguments).stdout)
    assert [int(row[0]) for row in printed] == list(range(29, 9, -1))
    assert footer[0].startswith("20 of 30 groups")
    limited = CommandLine(cli.directory, PAIRSCORE_SERVER=start_daemon("--max-message", "1M").url)
    assert "omit --group-by" in " ".join(limited(*arguments, status=2).stderr.split())
