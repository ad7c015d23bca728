"""The reproducible metrics: accuracy at extreme values, domains, powers and all-pairs values."""

import numpy as np
import pytest
from harness.exact import compute_exact_score
from harness.samples import make_import

POWERS = [-1000, -2.5, 0, 1.001, 1.5, 1.999, 2.001, 3, 1000]
ALL_PAIRS_METRICS = [
    *("mape", "msle", "rmsle", "poisson-deviance", "gamma-deviance"),
    *(f"tweedie-deviance@{power}" for power in POWERS),
    *(f"d2-tweedie@{power}" for power in [*POWERS, 1, 2]),
]


def make_inputs(metric, seed):
    """Values from a few ulp to a factor of 20 apart, scaled as far as the terms stay normal."""
    random = np.random.default_rng(seed)
    degree = max(1, abs(2 - float(metric.partition("@")[2] or 1)))
    spread = [1e-15, 1e-12, 1e-6, 0.05, 3 / degree][seed % 5]
    scale = 10 ** (random.uniform(-200, 200) / degree)
    return [scale * np.exp(random.uniform(-spread, spread, 11) / 2) for _ in range(2)]


def assert_is_accurate(metric, actual, expected):
    # A d2 score is accurate relative to its ratio, and is then rounded.
    scale = 1 - expected + 1e-3 if "d2-" in metric else expected
    assert abs(actual - expected) <= 1e-12 * max(scale, np.finfo(float).tiny)


@pytest.mark.parametrize("metric", [*ALL_PAIRS_METRICS, "smape"])
def test_score_is_accurate_for_close_huge_and_tiny_values(shared_rpc, metric):
    for seed in range(10):
        target, prediction = make_inputs(metric, seed)
        inputs = {"target": target, "prediction": prediction}
        name = metric
        if seed >= 5:
            random = np.random.default_rng(seed)
            inputs["weights"] = random.uniform(size=11) * 10 ** random.uniform(-300, 300)
            name = f"weighted-{metric}"
        actual = shared_rpc.call("score", metric=name, **inputs)["score"]
        assert_is_accurate(metric, actual, compute_exact_score(name, **inputs))


def check_all_pairs(shared_rpc, metric, target, prediction, artifact_id):
    facts = {"metric": metric, "target": target, "prediction": prediction}
    shared_rpc.call("artifact.import", artifacts=[make_import(artifact_id, score=0.5, **facts)])
    actual = shared_rpc.call("artifact.get", id=artifact_id)["evidence"]["retained"]["all_pairs"]
    all_pairs = np.repeat(target, len(target)), np.tile(prediction, len(target))
    assert_is_accurate(metric, actual, compute_exact_score(metric, *all_pairs))


@pytest.mark.parametrize("metric", ALL_PAIRS_METRICS)
def test_all_pairs_value_is_the_score_of_every_pair(shared_rpc, metric):
    for seed in range(5):
        check_all_pairs(shared_rpc, metric, *make_inputs(metric, seed), f"{metric}-{seed}")


@pytest.mark.parametrize(
    ("metric", "target", "prediction"),
    [
        ("mape", [-2, 3, 3, -7], [3, -2, 0, 9]),
        ("msle", [-0.5, 0, 4], [0, -0.999, 4]),
        ("poisson-deviance", [0, 0, 0], [1, 2, 4]),
        ("tweedie-deviance@1.5", [0, 0, 5], [1, 2, 4]),
        ("tweedie-deviance@-1", [-3, 0, 5], [1, 2, 4]),
        ("d2-tweedie@0", [-3, 0, -5], [1, -2, 4]),
    ],
)
def test_all_pairs_value_with_zeros_ties_and_negative_values(
    shared_rpc, metric, target, prediction
):
    check_all_pairs(
        shared_rpc, metric, np.array(target, float), np.array(prediction, float), metric
    )


@pytest.mark.parametrize(
    ("metric", "valid_row", "invalid_row"),
    [
        ("mape", (5e-324, 0), (0, 0)),
        ("msle", (-1 + 2**-53, 0), (-1, 0)),
        ("rmsle", (0, -1 + 2**-53), (0, -1)),
        ("poisson-deviance", (0, 1), (-5e-324, 1)),
        ("poisson-deviance", (1, 5e-324), (1, 0)),
        ("gamma-deviance", (5e-324, 1), (0, 1)),
        ("tweedie-deviance@-1", (-1, 5e-324), (-1, 0)),
        ("tweedie-deviance@1.999", (0, 1), (-5e-324, 1)),
        ("d2-tweedie@2.001", (5e-324, 1), (0, 1)),
    ],
)
def test_row_outside_the_domain_is_refused_with_count_and_index(
    shared_rpc, metric, valid_row, invalid_row
):
    rows = np.tile([(1.0, 2.0), (3.0, 2.0)], (1500, 1))
    rows[[1029, 2999]] = valid_row
    actual = shared_rpc.call("score", metric=metric, target=rows[:, 0], prediction=rows[:, 1])[
        "score"
    ]
    distinct_rows = np.array([(1, 2), (3, 2), valid_row], float).T
    counts = np.array([1500.0, 1498.0, 2.0])
    assert_is_accurate(
        metric, actual, compute_exact_score(f"weighted-{metric}", *distinct_rows, counts)
    )

    rows[[1029, 2999]] = invalid_row
    error = shared_rpc.expect_error(
        "score", metric=metric, target=rows[:, 0], prediction=rows[:, 1]
    )
    assert error.code == "undefined_score"
    assert "2 rows, the first at index 1029" in error.message.replace("1,029", "1029")


@pytest.mark.parametrize("base", ["tweedie-deviance", "d2-tweedie"])
@pytest.mark.parametrize("power", [-1000.5, 1e-300, 0.9999, 1.0009, 1.9991, 2.0009, 1000.5])
def test_power_outside_the_ranges_is_a_bad_request(shared_rpc, base, power):
    values = np.array([1.0, 1.5])
    error = shared_rpc.expect_error(
        "score", metric=f"{base}@{power}", target=values, prediction=values
    )
    assert error.code == "bad_request"
    assert "from 1.001 to 1.999" in error.message
