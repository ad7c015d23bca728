"""Agreement with scikit-learn, SciPy and torchmetrics, and the differences in docs/contracts.md."""

from functools import partial

import numpy as np
import pytest
import torch
from harness.peers import OTHER_METRICS, SKLEARN_METRICS
from harness.rpc import RpcError
from harness.tables import parametrize_rows
from sklearn import metrics
from torchmetrics import functional

# scikit-learn has no multi-output form of these.
SINGLE_OUTPUT_FRAGMENTS = ("max-error", "deviance", "d2-tweedie")

TORCH_METRICS = {
    "mse": functional.mean_squared_error,
    "rmse": partial(functional.mean_squared_error, squared=False),
    "mae": functional.mean_absolute_error,
    "r2": functional.r2_score,
    "explained-variance": functional.explained_variance,
    "mape": functional.mean_absolute_percentage_error,
    "smape": functional.symmetric_mean_absolute_percentage_error,
    "wmape": functional.weighted_mean_absolute_percentage_error,
    "msle": functional.mean_squared_log_error,
    "tweedie-deviance@-1": partial(functional.tweedie_deviance_score, power=-1),
    "tweedie-deviance@3": partial(functional.tweedie_deviance_score, power=3),
    "poisson-deviance": partial(functional.tweedie_deviance_score, power=1),
    "gamma-deviance": partial(functional.tweedie_deviance_score, power=2),
    "pearson": functional.pearson_corrcoef,
    "spearman": functional.spearman_corrcoef,
    "huber@1.35": partial(torch.nn.functional.huber_loss, delta=1.35),
}


def generate_samples(*shape):
    """Yields a positive target, prediction and weights: without ties, and then with many."""
    random = np.random.default_rng(4)
    target = random.lognormal(1, 1, shape)
    yield target, target * random.lognormal(0, 0.5, shape), random.uniform(0, 2, shape[0])
    target = random.integers(1, 9, shape).astype(float)
    yield target, target + random.integers(0, 5, shape), random.integers(0, 3, shape[0]) * 1.0


def call_torch(function, target, prediction):
    return function(*(torch.tensor(np.array(side)) for side in (prediction, target))).item()


def assert_agrees(client, metric, target, prediction, expected, weights=None, tolerance=1e-11):
    scored = client.call(
        "score", metric=metric, target=target, prediction=prediction, weights=weights
    )
    assert scored["score"] == pytest.approx(np.mean(expected), rel=tolerance), metric
    if np.ndim(expected):
        assert scored["outputs"] == pytest.approx(expected, rel=tolerance), metric


@pytest.mark.parametrize("metric", SKLEARN_METRICS)
@pytest.mark.parametrize("row_count", [6, 2501])
def test_every_form_agrees_with_sklearn(shared_rpc, metric, row_count):
    forms = [(metric, SKLEARN_METRICS[metric], [row_count])]
    if not any(fragment in metric for fragment in SINGLE_OUTPUT_FRAGMENTS):
        compute_outputs = partial(SKLEARN_METRICS[metric], multioutput="raw_values")
        forms.append((f"multi-output-{metric}", compute_outputs, [row_count, 3]))
    for name, compute, shape in forms:
        for *pair, weights in generate_samples(*shape):
            assert_agrees(shared_rpc, name, *pair, compute(*pair))
            if metric != "max-error":
                expected = compute(*pair, sample_weight=weights)
                assert_agrees(shared_rpc, f"weighted-{name}", *pair, expected, weights)


@pytest.mark.parametrize("compute", SKLEARN_METRICS.values(), ids=SKLEARN_METRICS)
def test_sklearn_function_name_is_an_alias_with_the_same_default(shared_rpc, compute):
    function = getattr(compute, "func", compute)
    *pair, _ = next(generate_samples(50))
    assert_agrees(shared_rpc, function.__name__, *pair, function(*pair))


@pytest.mark.parametrize("metric", OTHER_METRICS)
def test_agrees_with_scipy_or_numpy(shared_rpc, metric):
    _, compute = OTHER_METRICS[metric]
    for *pair, _ in generate_samples(2501):
        assert_agrees(shared_rpc, metric, *pair, compute(*pair))


@pytest.mark.parametrize("metric", TORCH_METRICS)
def test_agrees_with_torchmetrics(shared_rpc, metric):
    for *pair, _ in generate_samples(2501):
        expected = call_torch(TORCH_METRICS[metric], *pair)
        # torchmetrics computes some results in float32.
        assert_agrees(shared_rpc, metric, *pair, expected, tolerance=1e-6)


def make_torch_peer(function):
    return partial(call_torch, function)


@parametrize_rows(
    "metric, target, prediction, expected, compute_peer, peer_score",
    {
        "unsigned integers": (
            *("max-error", np.uint8([10]), np.uint8([30]), 20),
            *(metrics.max_error, 236),
        ),
        "mape of a zero target": (
            *("mape", [0, 1], [1, 1], "undefined_score"),
            *(metrics.mean_absolute_percentage_error, 2**51),
        ),
        "mape of a small target": (
            *("mape", [2**-30], [2**-29], 1),
            *(make_torch_peer(functional.mean_absolute_percentage_error), 2**-30 / 1.17e-6),
        ),
        "close values": (
            *("poisson-deviance", [1e8], [1e8 + 1], pytest.approx(9.999999933333334e-9, 1e-12, 0)),
            *(metrics.mean_poisson_deviance, 0),
        ),
        "constant target": (
            *("explained-variance", [1, 1], [1, 2], "undefined_score"),
            *(metrics.explained_variance_score, 0),
        ),
        "null loss of 0": (
            *("d2-pinball@1", [1, 2], [2, 1], "undefined_score"),
            *(partial(metrics.d2_pinball_score, alpha=1), 0),
        ),
        "concordance divides by n": (
            *("concordance", [1.0, 2, 3], [2.0, 3, 4], 4 / 7),
            *(make_torch_peer(functional.concordance_corrcoef), 2 / 3),
        ),
        "spearman of a constant": (
            *("spearman", [1.0, 2, 3], [1.0, 1, 1], "undefined_score"),
            *(make_torch_peer(functional.spearman_corrcoef), 0),
        ),
    },
)
def test_documented_difference(
    shared_rpc, metric, target, prediction, expected, compute_peer, peer_score
):
    outcome = shared_rpc.try_call(
        "score", metric=metric, target=target, prediction=prediction, adapt=["widen"]
    )
    assert (outcome.code if isinstance(outcome, RpcError) else outcome["score"]) == expected
    assert compute_peer(target, prediction) == pytest.approx(peer_score, rel=1e-6, abs=0)


def test_weighted_median_does_not_depend_on_the_scale_of_the_weights(shared_rpc):
    pair, weights = ([0, 0, 0], [1, 2, 3]), [1e-17] * 3
    assert_agrees(shared_rpc, "weighted-median-ae", *pair, 2, weights, tolerance=0)
    assert metrics.median_absolute_error(*pair, sample_weight=weights) == 2.5
