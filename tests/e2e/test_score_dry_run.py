"""`score` with `dry_run` returns the scores or the refusal, and records neither."""

from harness.samples import PREDICTION, TARGET, get_head_hash


def test_dry_run_returns_scores_and_records_nothing(rpc):
    head_hash = get_head_hash(rpc)
    pair = {"target": TARGET, "prediction": PREDICTION, "dry_run": True}
    assert rpc.call("score", **pair, retain=True) == {"scores": {"mse": 5 / 3}}
    assert rpc.call("score", **pair, metric=["mae", "mse"]) == {"scores": {"mae": 1, "mse": 5 / 3}}
    assert get_head_hash(rpc) == head_hash


def test_dry_run_returns_a_refusal_and_records_nothing(rpc):
    head_hash = get_head_hash(rpc)
    column = PREDICTION[:, None]
    error = rpc.expect_error("score", target=TARGET, prediction=column, dry_run=True)
    assert (error.code, error.details["needs"]) == ("bad_shape", ["column"])
    assert error.details["id"] is None
    assert get_head_hash(rpc) == head_hash
