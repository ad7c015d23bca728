"""`diagnose` reports how a pair would broadcast, and writes nothing to the ledger."""

from math import nan

import numpy as np
import pytest
from harness.cases import load_cases
from harness.samples import ALL_PAIRS, PAIR, PAIRED, PREDICTION, TARGET, get_head_hash
from harness.tables import assert_has, parametrize_rows


def test_all_pairs_value_matches_the_release_controls(shared_rpc):
    cases = [case for case in load_cases("release-controls") if "all_pairs" in case]
    assert cases
    for case in cases:
        diagnosis = shared_rpc.call(
            "diagnose", target=case["target"], prediction=case["prediction"]
        )
        assert diagnosis["all_pairs"] == case["all_pairs"], case["name"]
        residuals = np.subtract.outer(case["prediction"].ravel(), case["target"]).tolist()
        assert diagnosis["residuals"] == case.get("broadcast_residual", residuals), case["name"]


def test_column_against_vector_returns_a_full_diagnosis(shared_rpc):
    pair = {"target": TARGET, "prediction": PREDICTION[:, None].astype(np.float32)}
    refusal = shared_rpc.expect_error("score", **pair)
    head_hash = get_head_hash(shared_rpc)
    assert_has(
        shared_rpc.call("diagnose", **pair),
        target_shape=[3],
        target_dtype="float64",
        prediction_shape=[3, 1],
        prediction_dtype="float32",
        broadcast_shape=[3, 3],
        refusal={
            "code": "bad_shape",
            "message": refusal.message,
            "problem": refusal.details["problem"],
        },
        needs=["column", "widen"],
        n=3,
        paired=PAIRED,
        all_pairs=ALL_PAIRS,
        observations=[0, 1, 2],
        residuals=(pair["prediction"] - TARGET).tolist(),
        paired_gradient=pytest.approx(2 * (PREDICTION - TARGET) / 3),
        all_pairs_gradient=pytest.approx(2 * (PREDICTION - TARGET.mean()) / 3),
    )
    assert get_head_hash(shared_rpc) == head_hash


def test_rows_are_labelled_and_matched_by_id(shared_rpc):
    ids = {"target_ids": list("abc"), "prediction_ids": list("cba")}
    diagnosis = shared_rpc.call("diagnose", target=TARGET, prediction=PREDICTION[::-1], **ids)
    assert_has(diagnosis, observations=list("abc"), paired=PAIRED, needs=["align"])


@parametrize_rows(
    "prediction, broadcast_shape, code",
    {
        "unequal lengths": ([1, 2], None, "length_mismatch"),
        "broadcastable length 1": ([1], [3], "length_mismatch"),
        "a matrix": (np.ones((2, 3)), [2, 3], "bad_shape"),
        "a NaN": ([1, 2, nan], [3], "not_finite"),
    },
)
def test_unscorable_pair_has_no_values(shared_rpc, prediction, broadcast_shape, code):
    diagnosis = shared_rpc.call("diagnose", target=TARGET, prediction=prediction)
    assert_has(diagnosis, broadcast_shape=broadcast_shape, n=None, paired=None, all_pairs=None)
    assert diagnosis["refusal"]["code"] == code


@parametrize_rows(
    "target, prediction, fragment",
    {
        "one observation": ([1], [[2]], "hide"),
        "a constant target": ([5, 5, 5], [[1], [2], [3]], "hide"),
        "collapsed predictions": ([1, 2, 3], [[2], [2], [2]], "train"),
    },
)
def test_findings_describe_degenerate_data(shared_rpc, target, prediction, fragment):
    def has_fragment(**pair):
        return fragment in str(shared_rpc.call("diagnose", **pair)["findings"])

    assert has_fragment(target=target, prediction=prediction)
    assert not has_fragment(**PAIR)


@pytest.mark.parametrize("n, has_details", [(12, True), (13, False)])
def test_per_row_details_are_limited_to_twelve_rows(shared_rpc, n, has_details):
    diagnosis = shared_rpc.call("diagnose", target=np.arange(n), prediction=np.arange(n))
    for key in ("observations", "residuals", "paired_gradient", "all_pairs_gradient"):
        assert (diagnosis[key] is not None) == has_details


def test_all_pairs_value_of_ten_million_rows(shared_rpc):
    n = 10_000_000
    target = np.arange(n, dtype=np.float32)
    diagnosis = shared_rpc.call("diagnose", target=target, prediction=target[:, None])
    assert_has(diagnosis, broadcast_shape=[n, n], paired=0, all_pairs=(n * n - 1) / 6)
