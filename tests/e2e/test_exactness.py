"""Scores are correctly rounded, and bit-identical for any kernel, thread count and row order."""

import csv
import re
from fractions import Fraction

import numpy as np
import pytest
from harness.cases import get_bits, load_cases, parametrize_cases
from harness.daemon import list_kernels
from harness.exact import compute_exact_score
from harness.rpc import RpcError
from harness.samples import METRICS, make_random_inputs, select_rows

# The expected `needs` of the refusals that adapters resolve, by case name. Any other case has none,
# unless it specifies `needs` itself.
REQUIRED_ADAPTERS = {
    "two columns, raw": ["column"],
    "mixed shapes, raw": ["column"],
    "one observation hides the fault, raw": ["column"],
    "constant values hide the fault": ["column"],
    "float32": ["widen"],
    "uint8 is not widened unasked": ["widen"],
}


@pytest.fixture(scope="module", params=list_kernels())
def kernel_rpc(request, start_module_daemon):
    client = start_module_daemon("--kernel", request.param).connect()
    assert client.call("status")["runtime"]["kernel"] == request.param
    return client


def check_case(client, case, repeat_count=None):
    pair = {name: case[name] for name in ("target", "prediction")}
    if repeat_count:
        pair = {name: np.tile(values, repeat_count) for name, values in pair.items()}
    outcome = client.try_call("score", **pair, adapt=case.get("adapt"))
    if isinstance(outcome, RpcError):
        assert outcome.code == case.get("refusal"), (case["name"], outcome)
        expected_needs = case.get("needs", REQUIRED_ADAPTERS.get(case["name"], []))
        assert outcome.details["needs"] == expected_needs, case["name"]
    else:
        assert get_bits(outcome["score"]) == get_bits(case["score"]), case["name"]


@parametrize_cases("release-controls", "hard-numbers", "user-faults")
def test_case_yields_its_score_or_refusal(kernel_rpc, case):
    check_case(kernel_rpc, case)


def test_hard_cases_repeated_to_a_million_rows(kernel_rpc):
    for case in load_cases("hard-numbers"):
        check_case(kernel_rpc, case, repeat_count=-(-1_000_000 // len(case["target"])))


@pytest.mark.parametrize("metric", METRICS)
def test_every_metric_equals_rational_arithmetic(kernel_rpc, metric):
    for n in (2, 3, 7, 8, 9, 31, 32, 33, 257):
        inputs = make_random_inputs(metric, n, seed=n)
        scored = kernel_rpc.call("score", metric=metric, **inputs)
        assert get_bits(scored["score"]) == get_bits(compute_exact_score(metric, **inputs)), n


def test_scores_are_invariant_under_thread_count_and_row_order(start_daemon):
    clients = [start_daemon("--threads", count).connect() for count in (1, 2, 5)]
    random = np.random.default_rng(1)
    for metric in METRICS:
        block = make_random_inputs(metric, 101, seed=2)
        expected = compute_exact_score(metric, **block)
        for client in clients:
            inputs = select_rows(block, random.permutation(101 * 2001) % 101)
            scored = client.call("score", metric=metric, **inputs)
            assert get_bits(scored["score"]) == get_bits(expected), metric


@pytest.mark.parametrize("name", ["fep_kcal.csv", "ton_fee.csv"])
def test_real_predictions_match_their_known_mse(kernel_rpc, shared_data, name):
    def read_rows(file, **dialect):
        return list(
            csv.DictReader((shared_data / "predictions" / file).read_text().splitlines(), **dialect)
        )

    (expected,) = (row for row in read_rows("expected.tsv", delimiter="\t") if row["files"] == name)
    pair = {
        side: [float(row[expected[side]]) for row in read_rows(name)]
        for side in ("target", "prediction")
    }
    assert kernel_rpc.call("score", **pair)["score"] == float(expected["mse"])


@pytest.mark.parametrize("name", ["Norris", "Longley"])
def test_scores_match_nist_certified_values(kernel_rpc, shared_data, name):
    text = (shared_data / "nist" / f"{name}.dat").read_text()
    intercept, *slopes = map(Fraction, re.findall(r"^ +B\d +(\S+)", text, re.MULTILINE))
    rows = [list(map(Fraction, line.split())) for line in text.splitlines()[60:] if line.strip()]
    target = [float(y) for y, *_ in rows]
    fitted = [float(intercept + np.dot(slopes, xs)) for _, *xs in rows]

    scored = kernel_rpc.call("score", target=target, prediction=fitted, metric=["mse", "r2"])
    mse, r2 = (artifact["score"] for artifact in scored["artifacts"])
    certified_squares = float(re.search(r"^Residual +\d+ +(\S+)", text, re.MULTILINE)[1])
    assert mse * len(rows) == pytest.approx(certified_squares, rel=1e-9)
    assert r2 == pytest.approx(float(re.search(r"R-Squared +(\S+)", text)[1]), rel=1e-9)
