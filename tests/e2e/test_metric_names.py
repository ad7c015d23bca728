"""Metric names, the `contracts` reply, and requests that combine several metrics."""

import struct

import numpy as np
import pytest
from harness.rpc import compute_sha256
from harness.samples import PAIR, RETAINED, make_import
from harness.tables import assert_has

WEIGHTS = np.array([1.0, 0.0, 3.0])


@pytest.mark.parametrize(
    ("name", "canonical_name", "revision"),
    [
        ("MSE", "mse", "mse-single"),
        ("mean_squared_error", "mse", "mse-single"),
        ("weighted-r2_score", "weighted-r2", "weighted-r2-single"),
        ("weighted-multi-output-mae", "weighted-multi-output-mae", "weighted-mae-multi"),
        ("pinball@1.0", "pinball@1", "pinball@1-single"),
        ("pinball@-0", "pinball@0", "pinball@0-single"),
        ("pinball@0.90000000000000002", "pinball@0.9", "pinball@0.9-single"),
        ("mean_pinball_loss", "pinball@0.5", "pinball@0.5-single"),
        ("mean_pinball_loss@.25", "pinball@0.25", "pinball@0.25-single"),
        ("multi-output-huber@1E2", "multi-output-huber@100", "huber@100-multi"),
    ],
)
def test_name_and_revision_have_one_canonical_spelling(shared_rpc, name, canonical_name, revision):
    revision = f"paired-{revision}-output-v1"
    for spelling in (name, canonical_name, revision):
        (row,) = shared_rpc.call("contracts", metric=spelling)["contracts"]
        assert_has(row, metric=canonical_name, contract=revision)


@pytest.mark.parametrize(
    ("name", "fragment"),
    [
        ("multi-output-weighted-mse", "in that order"),
        ("paired-mse-single-output-v2", "unknown metric"),
        ("weighted-max-error", "no weighted form"),
        ("mse@2", "no parameter"),
        ("pinball", "from 0 to 1"),
        ("pinball@", "from 0 to 1"),
        ("pinball@0x1p-1", "decimal"),
        ("pinball@0.5\0", "metric"),
        ("huber@1e999", "greater than 0"),
    ],
)
def test_invalid_name_is_explained(shared_rpc, name, fragment):
    error = shared_rpc.expect_error("contracts", metric=name)
    assert error.code == "bad_request"
    assert fragment in error.message


def test_contracts_describes_each_base_once(shared_rpc):
    listing = shared_rpc.call("contracts")["contracts"]
    rows = {row["metric"]: row for row in listing}
    assert len(rows) == len(listing)
    assert_has(rows["bias"], better="zero", accuracy="exact", mergeable=True, aliases=[])
    assert_has(rows["pearson"], better="higher", weighted=True, multi_output=True, parameter=None)
    assert_has(rows["max-error"], better="lower", weighted=False, aliases=["max_error"])
    assert rows["pinball"]["parameter"] == {"name": "alpha", "range": "from 0 to 1", "value": None}
    assert rows["weighted-mse"]["contract"] == "paired-weighted-mse-single-output-v1"
    assert rows["multi-output-mse"]["contract"] == "paired-mse-multi-output-v1"


def test_import_and_list_use_the_canonical_name(rpc):
    artifact = make_import("old", 0.5, metric="mean_pinball_loss@0.50", **RETAINED)
    rpc.call("artifact.import", artifacts=[artifact])
    (listed,) = rpc.call("artifact.list", metric=["Pinball@5e-1"])["artifacts"]
    assert_has(listed, id="old", metric="pinball@0.5")


def test_two_spellings_of_one_metric_are_a_duplicate(shared_rpc):
    error = shared_rpc.expect_error("score", **PAIR, metric=["pinball@0.5", "mean_pinball_loss"])
    assert "pinball@0.5 occurs twice" in error.message


def test_request_has_at_most_128_metrics(shared_rpc):
    names = [f"huber@{delta}" for delta in range(1, 130)]
    pair = {"target": [0], "prediction": [200]}
    assert shared_rpc.expect_error("score", **pair, metric=names).code == "too_large"

    scored = shared_rpc.call("score", **pair, metric=names[:128])
    merged = shared_rpc.call(
        "merge", parts=[shared_rpc.call("part", **pair, metric=names[:128])], n=1
    )
    expected = [delta * (200 - delta / 2) for delta in range(1, 129)]
    for result in (scored, merged):
        assert [artifact["score"] for artifact in result["artifacts"]] == expected


def test_id_limit_accounts_for_the_longest_metric_suffix(rpc):
    name = "weighted-pinball@0.30000000000000004"
    params = PAIR | {"weights": WEIGHTS, "metric": ["mse", name]}
    id = "x" * (512 - len(f":{name}"))
    assert rpc.expect_error("score", **params, id=id + "x").code == "too_large"
    assert rpc.call("score", **params, id=id)["artifacts"][1]["id"] == f"{id}:{name}"


def test_unknown_id_lists_the_ids_of_its_metrics(rpc):
    rpc.call("score", **PAIR, id="run", metric=["mse", "pinball@0.9"])
    rpc.call("score", **PAIR, id="run:other")
    message = rpc.expect_error("artifact.get", id="run").message
    assert message.endswith('"run:mse", "run:pinball@0.9"')


@pytest.mark.parametrize(
    ("metric", "fragment"),
    [
        ("pinball@0.9", "request weighted-pinball@0.9"),
        (["max-error", "mae"], "request weighted-mae"),
        ("max-error", "has no weighted- form"),
    ],
)
def test_unused_weights_are_refused_with_the_weighted_form(shared_rpc, metric, fragment):
    error = shared_rpc.expect_error("score", **PAIR, weights=WEIGHTS, metric=metric)
    assert error.code == "bad_request"
    assert fragment in error.message


@pytest.mark.parametrize("is_merged", [False, True])
def test_unweighted_score_records_no_weights(rpc, is_merged):
    params = PAIR | {"weights": WEIGHTS, "metric": ["mae", "weighted-mae"]}
    if is_merged:
        result = rpc.call("merge", parts=[rpc.call("part", **params)], n=3)
    else:
        result = rpc.call("score", **params, retain=True)
    unweighted, weighted = result["artifacts"]
    assert (unweighted["score"], weighted["score"]) == (1, 7 / 4)
    assert "weights_" not in str(unweighted)

    listed = rpc.call("artifact.list", sha256=[compute_sha256(WEIGHTS)])["artifacts"]
    assert [artifact["id"] for artifact in listed] == [weighted["id"]]


def test_part_serves_only_the_parameter_that_its_sums_depend_on(shared_rpc):
    part = shared_rpc.call("part", target=[0], prediction=[4], metric=["huber@1", "pinball@0.5"])
    assert shared_rpc.call("merge", parts=[part], n=1, metric="pinball@0.25")["score"] == 3
    error = shared_rpc.expect_error("merge", parts=[part], n=1, metric="huber@2")
    assert "not computed for huber@2" in error.message


def test_sums_of_release_0_1_0_are_refused(shared_rpc):
    released_sums = struct.pack("<BBHIQhhB", 1, 0, 1, 1, 1, 0, 1, 4)
    part = shared_rpc.call("part", target=[0], prediction=[2])
    error = shared_rpc.expect_error(
        "merge", parts=[part | {"id": "old", "sums": released_sums}], n=1
    )
    assert error.code == "bad_request"
    assert "another release" in error.message
