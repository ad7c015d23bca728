"""Batches and shards: `part` and `merge`."""

import numpy as np
import pytest
from harness.cases import get_bits, load_cases
from harness.exact import compute_exact_score
from harness.rpc import RpcError, compute_sha256
from harness.samples import (
    METRICS,
    PAIR,
    PAIRED,
    TARGET,
    assert_verifies,
    make_random_inputs,
    select_rows,
)
from harness.tables import assert_has, parametrize_rows


def make_part(client, residuals, ids=None, **params):
    pair = {"target": [0] * len(residuals), "prediction": residuals}
    return client.call("part", **pair, target_ids=ids, prediction_ids=ids, **params)


@pytest.mark.parametrize("metric", METRICS)
def test_any_split_in_any_order_is_bit_identical_to_one_call(shared_rpc, metric):
    random = np.random.default_rng(5)
    inputs = make_random_inputs(metric, 200, seed=6)
    unsplit = shared_rpc.call("score", **inputs, metric=metric)
    assert get_bits(unsplit["score"]) == get_bits(compute_exact_score(metric, **inputs))
    for count in (1, 2, 7, 200):
        split_indexes = np.sort(random.choice(np.arange(1, 200), count - 1, replace=False))
        batches = [
            select_rows(inputs, rows) for rows in np.split(random.permutation(200), split_indexes)
        ]
        parts = shared_rpc.pipeline([("part", batch | {"metric": metric}) for batch in batches])
        merged = shared_rpc.call("merge", parts=parts[::-1], n=200)
        assert_has(merged, score=unsplit["score"], contract=unsplit["contract"], status="valid")
        assert merged.get("outputs") == unsplit.get("outputs")


def test_hard_cases_merge_exactly_from_single_row_parts(shared_rpc):
    for case in load_cases("hard-numbers"):
        rows = zip(case["target"].tolist(), case["prediction"].tolist(), strict=True)
        parts = [shared_rpc.call("part", target=[y], prediction=[p]) for y, p in rows]
        outcome = shared_rpc.try_call("merge", parts=parts, n=len(parts))
        actual = outcome.code if isinstance(outcome, RpcError) else outcome["score"]
        assert actual == case.get("refusal", case.get("score")), case["name"]


@parametrize_rows(
    "metric, batches, score",
    {
        "not the mean of means": ("mse", [[1, 1, 1, 1], [4]], 4),
        "not the mean of roots": ("rmse", [[1], [7]], 5),
    },
)
def test_unequal_batches_are_weighted_by_row_count(shared_rpc, metric, batches, score):
    parts = [make_part(shared_rpc, batch, metric=metric) for batch in batches]
    assert shared_rpc.call("merge", parts=parts, n=sum(map(len, batches)))["score"] == score


@parametrize_rows(
    "ids, part_indexes, n, code",
    {
        "sampler padding, detected by n": ([None, None], [0, 1], 3, "length_mismatch"),
        "sampler padding, detected by id": ([[0, 2], [1, 0]], [0, 1], 4, "id_mismatch"),
        "a string id in two parts": ([["a", "b"], ["b", "c"]], [0, 1], 4, "id_mismatch"),
        "a missing part": ([None, None], [0], 4, "length_mismatch"),
        "a duplicate part": ([None], [0, 0], 4, "id_mismatch"),
        "ids in only one part": ([[0, 1], None], [0, 1], 4, "id_mismatch"),
    },
)
def test_merge_refuses_duplicate_or_missing_rows(shared_rpc, ids, part_indexes, n, code):
    parts = [make_part(shared_rpc, [1, 2], part_ids) for part_ids in ids]
    error = shared_rpc.expect_error("merge", parts=[parts[i] for i in part_indexes], n=n)
    assert error.code == code
    assert shared_rpc.call("artifact.get", id=error.details["id"])["kind"] == "refusal"


def test_checks_that_need_all_rows_are_deferred_to_the_merge(shared_rpc):
    constant = [make_part(shared_rpc, [1, 2], metric="r2") for _ in range(2)]
    assert shared_rpc.expect_error("merge", parts=constant, n=4).code == "undefined_score"
    zero_weight, positive_weight = (
        make_part(shared_rpc, [3], metric="weighted-mse", weights=[w]) for w in (0, 2)
    )
    assert shared_rpc.expect_error("merge", parts=[zero_weight], n=1).code == "bad_weights"
    assert shared_rpc.call("merge", parts=[zero_weight, positive_weight], n=2)["score"] == 9


def test_part_is_validated_and_recorded_but_is_not_a_score(rpc):
    assert rpc.expect_error("part", **PAIR | {"target": TARGET[:, None]}).code == "bad_shape"
    part = rpc.call("part", **PAIR, id="p", target_ids=[7, 8, 9], prediction_ids=[7, 8, 9])
    assert_has(part, id="p", n=3, ids=[7, 8, 9])
    assert rpc.call("part", **PAIR, id="p", target_ids=[7, 8, 9], prediction_ids=[7, 8, 9]) == part
    assert rpc.expect_error("part", **PAIR, id="p").code == "conflict"
    assert_has(rpc.call("artifact.get", id="p"), kind="part", evidence=part["evidence"])
    assert rpc.list_artifacts() == []
    assert not rpc.call("gate", ids="p")["passed"]


def test_merge_lists_its_parts_and_marks_foreign_ones_as_reported(daemon, start_daemon):
    local = daemon.connect().call("part", **PAIR)
    foreign = start_daemon().connect().call("part", target=[5], prediction=[6])
    rpc = daemon.restart().connect()
    request = {"parts": [local, foreign], "n": 4, "id": "m", "labels": {"k": "v"}}
    merged = rpc.call("merge", **request)
    assert_has(merged, id="m", score=1.5, labels={"k": "v"})
    assert merged["evidence"]["n"] == 4
    parts_by_id = {part["id"]: part for part in merged["evidence"]["parts"]}
    assert_has(parts_by_id[local["id"]], n=3, target_sha256=compute_sha256(TARGET), reported=False)
    assert_has(
        parts_by_id[foreign["id"]], n=1, prediction_sha256=compute_sha256([6.0]), reported=True
    )
    assert rpc.call("merge", **request | {"parts": [foreign, local]}) == merged
    assert rpc.expect_error("merge", parts=[local], n=3, id="m").code == "conflict"
    for values in (TARGET, [6.0]):
        assert [
            artifact["id"] for artifact in rpc.list_artifacts(sha256=compute_sha256(values))
        ] == ["m"]
    assert_verifies(rpc)


def test_one_set_of_parts_yields_several_metrics(shared_rpc):
    part = shared_rpc.call("part", **PAIR, metric=["mse", "mae"])
    assert part["metric"] == ["mse", "mae"]
    merged = shared_rpc.call("merge", parts=[part], n=3)["artifacts"]
    assert [artifact["score"] for artifact in merged] == [PAIRED, 1]


def test_modified_part_is_refused(shared_rpc):
    part, other = make_part(shared_rpc, [1, 2], [1, 2]), make_part(shared_rpc, [0, 0], [3, 4])
    for change in (
        {"sums": other["sums"]},
        {"ids": other["ids"]},
        {"evidence": other["evidence"]},
        {"id": shared_rpc.call("score", **PAIR)["id"]},
    ):
        assert shared_rpc.expect_error("merge", parts=[part | change], n=2).code == "conflict", (
            change
        )
    for sums in (b"", b"junk", part["sums"][:-1], part["sums"] + b"\0"):
        foreign = part | {"id": "foreign", "sums": sums}
        assert shared_rpc.expect_error("merge", parts=[foreign], n=2).code == "bad_request", sums


def test_parts_must_have_the_sums_that_the_metric_needs(shared_rpc):
    squares, absolute = (make_part(shared_rpc, [2], metric=metric) for metric in ("mse", "mae"))
    assert shared_rpc.expect_error("merge", parts=[squares, absolute], n=2).code == "bad_request"
    assert (
        shared_rpc.expect_error("merge", parts=[squares], n=1, metric="mae").code == "bad_request"
    )
