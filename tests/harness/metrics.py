"""Every metric that a daemon lists, and inputs that all of them accept."""

import numpy as np
import pytest

from harness.exact import compute_exact_score

PARAMETERS = {
    "pinball": "0.9",
    "d2-pinball": "0.25",
    "huber": "0.5",
    "tweedie-deviance": "1.5",
    "d2-tweedie": "-1",
}


def list_base_contracts(rpc):
    contracts = rpc.call("contracts")["contracts"]
    return [row for row in contracts if row["metric"] not in ("weighted-mse", "multi-output-mse")]


def list_metrics(rpc, is_weighted=False, is_multi_output=False):
    """The canonical name of every base metric that has the given form."""
    prefix = "weighted-" * is_weighted + "multi-output-" * is_multi_output
    return [
        prefix + row["metric"] + (f"@{PARAMETERS[row['metric']]}" if row.get("parameter") else "")
        for row in list_base_contracts(rpc)
        if row["weighted"] >= is_weighted and row["multi_output"] >= is_multi_output
    ]


def make_positive_inputs(row_count, is_weighted=False, is_multi_output=False):
    random = np.random.default_rng(row_count)
    target = random.uniform(1, 9, (row_count, 2) if is_multi_output else row_count)
    inputs = {"target": target, "prediction": target * random.uniform(0.6, 1.5, target.shape)}
    return inputs | ({"weights": random.uniform(0.5, 2, row_count)} if is_weighted else {})


def get_expected_score(rpc, metric, inputs):
    """Compares equal to the scores that the metric's accuracy allows."""
    (contract,) = rpc.call("contracts", metric=metric)["contracts"]
    score = compute_exact_score(metric, **inputs)
    return score if contract["accuracy"] == "exact" else pytest.approx(score, rel=1e-11, abs=0)


EVERY_FORM = pytest.mark.parametrize(
    "form",
    [(False, False), (True, False), (False, True), (True, True)],
    ids=["plain", "weighted", "multi-output", "weighted-multi-output"],
)
