"""Every form of every metric, against the oracle, across kernels, row orders and splits."""

import math

import numpy as np
import pytest
from harness.cases import get_bits
from harness.daemon import list_kernels
from harness.exact import UndefinedScore, compute_exact_outputs, compute_exact_score
from harness.rpc import RpcError
from harness.samples import get_head_hash, make_import, select_rows
from harness.tables import parametrize_rows

# Each base metric's `better`, `accuracy` and `mergeable`.
BASE_METRICS = {
    **dict.fromkeys(
        ["mse", "rmse", "mae", "max-error", "wmape", "pinball", "huber"], ("lower", "exact", True)
    ),
    **dict.fromkeys(
        ["r2", "explained-variance", "pearson", "concordance"], ("higher", "exact", True)
    ),
    "bias": ("zero", "exact", True),
    "median-ae": ("lower", "exact", False),
    **dict.fromkeys(["d2-pinball", "d2-absolute-error", "spearman"], ("higher", "exact", False)),
    **dict.fromkeys(
        [
            "mape",
            "smape",
            "msle",
            "rmsle",
            "tweedie-deviance",
            "poisson-deviance",
            "gamma-deviance",
        ],
        ("lower", "reproducible", True),
    ),
    "d2-tweedie": ("higher", "reproducible", False),
}
UNWEIGHTED_ONLY = {"max-error", "spearman"}
PARAMETERS = {
    "pinball": [0, 0.1, 0.9, 1],
    "huber": [0.001, 1, 1.35],
    "d2-pinball": [0.001, 0.25, 0.9],
    "tweedie-deviance": [-1.5, 0, 1.002, 1.5, 1.998, 3],
    "d2-tweedie": [-1, 0, 1, 1.5, 2],
}
NAMES = [
    name
    for base in BASE_METRICS
    for name in [f"{base}@{value}" for value in PARAMETERS.get(base, [])] or [base]
]
REPRODUCIBLE_TOLERANCE = 1e-12
SHAPE = ROW_COUNT, COLUMN_COUNT = 22, 2


def get_base(name):
    return name.partition("@")[0]


def is_exact(name):
    return BASE_METRICS[get_base(name)][1] == "exact"


def generate_samples(name):
    """Yields (label, target, prediction, weights). The first two have a row for each weight."""
    random = np.random.default_rng(list(name.encode()))

    def draw_magnitudes(min_exponent, max_exponent, shape=SHAPE):
        exponents = random.integers(min_exponent, max_exponent, shape, endpoint=True)
        return np.ldexp(random.uniform(1, 2, shape), exponents)

    def draw_signs():
        return random.choice([-1.0, 1.0], SHAPE)

    def draw_integers(low, high, shape=SHAPE):
        return random.integers(low, high, shape, endpoint=True).astype(float)

    target, weights = draw_magnitudes(-3, 6), random.uniform(0, 2, ROW_COUNT)
    noisy = target * random.lognormal(0, 0.3, SHAPE)
    counts = draw_integers(0, 3, ROW_COUNT)
    extreme_weights = draw_magnitudes(-1074, 1023, ROW_COUNT)
    yield "noise", target, noisy, weights
    yield "both signs", target * draw_signs(), noisy * draw_signs(), weights
    yield "negative targets", target * draw_signs() + 9, noisy, weights
    yield "perfect prediction", target, target, weights
    yield "ties", draw_integers(1, 4), draw_integers(1, 4), counts
    yield "zero targets", draw_integers(0, 3), draw_integers(1, 4), np.full(ROW_COUNT, 0.1)
    yield "ties after rounding", draw_magnitudes(-70, -52), draw_integers(1, 2), counts
    yield "cancellation", target, target + draw_integers(-2, 2) * np.spacing(target), weights
    yield "graded cancellation", target, target * (1 + draw_signs() / 2**target), weights
    yield "huge offset", target + 1e15, noisy + 1e15, weights
    yield "near -1", draw_magnitudes(-50, -2) - 1, draw_magnitudes(-50, -2) - 1, weights
    yield "wide range", draw_magnitudes(-100, 100), draw_magnitudes(-100, 100), weights
    yield "extreme weights", target, noisy, extreme_weights
    yield "subnormal weights", target, noisy, counts * 5e-324
    yield "maximal weights", target, noisy, draw_magnitudes(1022, 1023, ROW_COUNT)
    if is_exact(name):  # A reproducible score has no error bound if a term is subnormal.
        for exponents in [(-1074, 1023), (-1074, -1060), (1021, 1023)]:
            pair = [draw_magnitudes(*exponents) * draw_signs() for _ in range(2)]
            yield f"exponents in {exponents}", *pair, extreme_weights


def generate_forms(name, target, prediction, weights):
    """Yields the name and the inputs of each form of the metric."""
    matrices = {"target": target, "prediction": prediction}
    vectors = {side: values[:, 0] for side, values in matrices.items()}
    for metric, pair in [(name, vectors), (f"multi-output-{name}", matrices)]:
        yield metric, pair
        if name not in UNWEIGHTED_ONLY:
            yield f"weighted-{metric}", pair | {"weights": weights}


def list_cases(name):
    return [
        (label, metric, inputs)
        for label, *arrays in generate_samples(name)
        for metric, inputs in generate_forms(name, *arrays)
    ]


def compute_expected(metric, inputs):
    """Returns the score followed by any outputs, or an error code."""
    try:
        outputs = compute_exact_outputs(metric, **inputs) if "multi-output-" in metric else []
        return [compute_exact_score(metric, **inputs), *outputs]
    except UndefinedScore:
        return "undefined_score"
    except OverflowError:
        return "score_overflow"


def get_scores(outcome):
    """Converts a reply to the form of compute_expected."""
    if isinstance(outcome, RpcError):
        return outcome.code
    return [outcome["score"], *(outcome.get("outputs") or [])]


def encode_scores(scores):
    return scores if isinstance(scores, str) else [get_bits(score) for score in scores]


def assert_accurate(name, actual, expected, description):
    if is_exact(name) or isinstance(actual, str) or isinstance(expected, str):
        assert actual == expected, description
        return
    for score, true_score in zip(actual, expected, strict=True):
        if name.startswith("d2-"):  # The bound applies to the ratio, which is subtracted from 1.
            tolerance = REPRODUCIBLE_TOLERANCE * (1 - true_score) + math.ulp(true_score)
        else:
            tolerance = REPRODUCIBLE_TOLERANCE * true_score
        assert abs(score - true_score) <= tolerance, description


@pytest.fixture(scope="module")
def kernel_clients(start_module_daemon):
    return [start_module_daemon("--kernel", kernel).connect() for kernel in list_kernels()]


def test_contracts_lists_exactly_the_tested_metrics(shared_rpc):
    listed = {row["metric"]: row for row in shared_rpc.call("contracts")["contracts"]}
    assert listed.keys() == {*BASE_METRICS, "weighted-mse", "multi-output-mse"}
    for base, properties in BASE_METRICS.items():
        row = listed[base]
        assert (row["better"], row["accuracy"], row["mergeable"]) == properties, base
        assert (row["weighted"], row["multi_output"]) == (base not in UNWEIGHTED_ONLY, True), base
        assert bool(row.get("parameter")) == (base in PARAMETERS), base


@pytest.mark.parametrize("name", NAMES)
def test_every_kernel_matches_the_oracle_with_the_same_bits(kernel_clients, name):
    cases = list_cases(name)
    calls = [("score", inputs | {"metric": metric}) for _, metric, inputs in cases]
    replies = zip(*(client.pipeline(calls) for client in kernel_clients), strict=True)
    for (label, metric, inputs), outcomes in zip(cases, replies, strict=True):
        first, *others = map(get_scores, outcomes)
        assert_accurate(name, first, compute_expected(metric, inputs), (label, metric, outcomes[0]))
        for scores in others:
            assert encode_scores(scores) == encode_scores(first), (label, metric)


@pytest.mark.parametrize("name", NAMES)
def test_repeating_and_shuffling_the_rows_changes_no_bit(shared_rpc, name):
    """Every metric is invariant under repetition, here to two blocks and a remainder."""
    rows = np.random.default_rng(1).permutation(ROW_COUNT * 101) % ROW_COUNT
    cases = list_cases(name)
    originals, repeated = (
        shared_rpc.pipeline(
            [("score", select_rows(inputs, index) | {"metric": m}) for _, m, inputs in cases]
        )
        for index in (slice(None), rows)
    )
    for (label, metric, _), *outcomes in zip(cases, originals, repeated, strict=True):
        expected, actual = (encode_scores(get_scores(outcome)) for outcome in outcomes)
        assert actual == expected, (label, metric)


@pytest.mark.parametrize("name", [name for name in NAMES if BASE_METRICS[get_base(name)][2]])
def test_merged_parts_have_the_bits_of_one_call(shared_rpc, name):
    batches = np.split(np.random.default_rng(2).permutation(ROW_COUNT), [1, 18])
    cases = list_cases(name)
    unsplit = shared_rpc.pipeline([("score", inputs | {"metric": m}) for _, m, inputs in cases])
    cases = [(*case, whole) for case, whole in zip(cases, unsplit, strict=True)]
    cases = [case for case in cases if not isinstance(case[-1], RpcError)]
    parts = [
        shared_rpc.pipeline(
            [("part", select_rows(inputs, rows) | {"metric": m}) for _, m, inputs, _ in cases]
        )
        for rows in batches
    ]
    merged = shared_rpc.pipeline(
        [("merge", {"parts": list(split), "n": ROW_COUNT}) for split in zip(*parts, strict=True)]
    )
    assert len(cases) >= 20
    for (label, metric, _, whole), outcome in zip(cases, merged, strict=True):
        assert encode_scores(get_scores(outcome)) == encode_scores(get_scores(whole)), label
        assert outcome["metric"] == metric


@pytest.mark.parametrize("name", [name for name in NAMES if not BASE_METRICS[get_base(name)][2]])
def test_part_refuses_a_metric_that_needs_all_rows(shared_rpc, name):
    error = shared_rpc.expect_error("part", target=[1, 2], prediction=[2, 1], metric=["mse", name])
    assert error.code == "bad_request" and name in error.message


def test_one_request_gives_the_bits_of_separate_requests(shared_rpc):
    _, target, prediction, weights = next(generate_samples("mse"))
    forms = [form for name in NAMES for form in generate_forms(name, target, prediction, weights)]
    for is_multi_output in (False, True):
        calls = {m: inputs for m, inputs in forms if ("multi-output-" in m) == is_multi_output}
        inputs = {"weights": weights, **next(iter(calls.values()))}
        combined = shared_rpc.call("score", **inputs, metric=list(calls))["artifacts"]
        separate = shared_rpc.pipeline(
            [("score", call | {"metric": m}) for m, call in calls.items()]
        )
        assert list(map(get_scores, combined)) == list(map(get_scores, separate))


@pytest.mark.parametrize("name", ["median-ae", "d2-pinball@0.9", "d2-absolute-error", "spearman"])
def test_order_statistics_of_many_distinct_rows(shared_rpc, name):
    random = np.random.default_rng(3)
    target = random.normal(size=(1200, 1))
    prediction = target + random.normal(size=target.shape)
    weights = np.exp(3 * np.abs(prediction - target))[:, 0]  # Far from the unweighted quantile.
    for metric, inputs in generate_forms(name, target, prediction, weights):
        outcome = shared_rpc.call("score", **inputs, metric=metric)
        assert outcome["score"] == compute_exact_score(metric, **inputs), metric


TINY = 5e-324


@parametrize_rows(
    "metric, refused_row, accepted_row",
    {
        "mape of a zero target": ("mape", (-0.0, 1), (1e-300, 1)),
        "msle of a target of -1": ("msle", (-1, 1), (-1 + 2**-53, 1)),
        "rmsle of a prediction of -1": ("rmsle", (1, -1), (1, -1 + 2**-53)),
        "poisson of a negative target": ("poisson-deviance", (-TINY, 1), (0, 1)),
        "poisson of a zero prediction": ("poisson-deviance", (0, 0), (1, TINY)),
        "gamma of a zero target": ("gamma-deviance", (0, 1), (TINY, 1)),
        "gamma of a zero prediction": ("gamma-deviance", (1, 0), (TINY, TINY)),
        "negative power of a zero prediction": ("tweedie-deviance@-1", (1, 0), (-1, 1e-50)),
        "power 1.5 of a negative target": ("tweedie-deviance@1.5", (-TINY, 1), (0, 1)),
        "power 3 of a zero target": ("tweedie-deviance@3", (0, 1), (1e-100, 1)),
        "d2 of a zero prediction": ("d2-tweedie@1", (1, 0), (0, 1)),
    },
)
@pytest.mark.parametrize("prefix", ["", "weighted-"])
def test_domain_boundary(shared_rpc, prefix, metric, refused_row, accepted_row):
    def make_inputs(row):
        target, prediction = np.array([(1, 2)] * 1030 + [row, (3, 2), row, row], float).T
        weights = np.append(np.ones(1032), [0, 0])  # A weight of 0 does not exempt a row.
        return {"target": target, "prediction": prediction, "weights": weights if prefix else None}

    error = shared_rpc.expect_error("score", **make_inputs(refused_row), metric=prefix + metric)
    assert error.code == "undefined_score"
    assert "3 rows, the first at index 1030" in error.message

    inputs = make_inputs(accepted_row)
    accepted = shared_rpc.call("score", **inputs, metric=prefix + metric)
    assert_accurate(metric, get_scores(accepted), compute_expected(prefix + metric, inputs), metric)


@parametrize_rows(
    "metric, target, prediction",
    {
        "r2": ("r2", [0.1, 0.1, 0.1], [1, 2, 3]),
        "explained-variance": ("explained-variance", [0.1, 0.1, 0.1], [0.1, 0.1, 0.1]),
        "wmape": ("wmape", [0, -0.0, 0], [1, 2, 3]),
        "pearson of a constant target": ("pearson", [0.1, 0.1, 0.1], [1, 2, 3]),
        "pearson of a constant prediction": ("pearson", [1, 2, 3], [0.1, 0.1, 0.1]),
        "concordance": ("concordance", [0.1, 0.1, 0.1], [0.1, 0.1, 0.1]),
        "spearman of a constant target": ("spearman", [0, -0.0, 0], [1, 2, 3]),
        "spearman of a constant prediction": ("spearman", [1, 2, 3], [0.1, 0.1, 0.1]),
        "d2-absolute-error": ("d2-absolute-error", [0.1, 0.1, 0.1], [1, 2, 3]),
        "d2-pinball": ("d2-pinball@0.9", [0.1, 0.1, 0.1], [0.1, 0.1, 0.1]),
        "d2-pinball at 0": ("d2-pinball@0", [1, 2, 3], [2, 2, 1]),
        "d2-pinball at 1": ("d2-pinball@1", [1, 2, 3], [2, 2, 1]),
        "d2-tweedie": ("d2-tweedie@1.5", [0.1, 0.1, 0.1], [1, 2, 3]),
        "d2-tweedie of a negative mean": ("d2-tweedie@-1", [-4, 1, 2], [1, 2, 3]),
    },
)
def test_undefined_score_also_if_only_a_row_of_weight_0_differs(
    shared_rpc, metric, target, prediction
):
    error = shared_rpc.expect_error("score", target=target, prediction=prediction, metric=metric)
    assert error.code == "undefined_score"
    if metric not in UNWEIGHTED_ONLY:
        inputs = {"target": [7, *target], "prediction": [9, *prediction], "weights": [0, 1, 1, 1]}
        error = shared_rpc.expect_error("score", **inputs, metric=f"weighted-{metric}")
        assert error.code == "undefined_score"


@pytest.mark.parametrize("name", NAMES)
def test_invalid_value_is_refused_also_in_a_row_of_weight_0(shared_rpc, name):
    _, *arrays = next(generate_samples(name))
    calls = []
    for index, value in [(0, np.nan), (0, -np.inf), (1, np.nan), (1, np.inf)]:
        copies = [array.copy() for array in arrays]
        copies[index][5, 0], copies[2][5] = value, 0
        calls += [("score", inputs | {"metric": m}) for m, inputs in generate_forms(name, *copies)]
    assert list(map(get_scores, shared_rpc.pipeline(calls))) == ["not_finite"] * len(calls)


def test_invalid_name_is_a_bad_request_that_records_nothing(rpc):
    names = ["pinball", "pinball@-0.1", "pinball@1.0000001", "pinball@nan", "d2-pinball@2"]
    names += [
        "huber@0",
        "huber@-1",
        "huber@inf",
        "mse@1",
        "weighted-max-error",
        "weighted-spearman",
    ]
    names += [
        f"{base}@{power}"
        for base in ("tweedie-deviance", "d2-tweedie")
        for power in (0.5, 1.0005, 1.9995, 2.0005)
    ]
    head_hash = get_head_hash(rpc)
    for name in names:
        weights = [1, 1] if name.startswith("weighted-") else None
        inputs = {"target": [1, 2], "prediction": [2, 1], "weights": weights}
        assert rpc.expect_error("score", **inputs, metric=name).code == "bad_request", name
    assert get_head_hash(rpc) == head_hash


@pytest.mark.parametrize("name", ["median-ae", "d2-pinball@0.9", "d2-absolute-error", "spearman"])
@pytest.mark.parametrize("row_count", [2, 9, 30])
def test_all_pairs_value_of_order_statistics(rpc, name, row_count):
    target, prediction = np.random.default_rng(5).integers(-99, 99, (2, row_count)) / 8
    pair = {"target": target, "prediction": prediction}
    rpc.call("artifact.import", artifacts=[make_import("old", 0.25, metric=name, **pair)])
    expected = compute_exact_score(name, np.tile(target, row_count), prediction.repeat(row_count))
    tolerance = 2**-51 * (1 - expected) + math.ulp(expected) if name.startswith("d2-") else 0
    all_pairs = rpc.call("artifact.get", id="old")["evidence"]["retained"]["all_pairs"]
    assert abs(all_pairs - expected) <= tolerance
