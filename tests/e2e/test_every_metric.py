"""The metric name `all`, and every listed metric in imports, recovery and the command line."""

import json

import numpy as np
import pytest
from harness.cli import CommandLine
from harness.exact import compute_exact_score
from harness.metrics import (
    EVERY_FORM,
    get_expected_score,
    list_base_contracts,
    list_metrics,
    make_positive_inputs,
)
from harness.samples import (
    PAIR,
    STRICT,
    assert_verifies,
    get_classification,
    get_head_hash,
    make_import,
    register_versions,
    select_rows,
)

CONTRADICTED, UNAFFECTED = ("hold", "contradicted"), ("valid", "unaffected_version")


def get_omitted(result):
    return {item["metric"]: item["reason"] for item in result["omitted"]}


@EVERY_FORM
def test_all_scores_every_parameter_free_metric(shared_rpc, form):
    inputs = make_positive_inputs(12, *form)
    result = shared_rpc.call("score", **inputs, metric="all")
    assert {artifact["metric"]: artifact["score"] for artifact in result["artifacts"]} == {
        metric: get_expected_score(shared_rpc, metric, inputs)
        for metric in list_metrics(shared_rpc, *form)
        if "@" not in metric
    }
    is_weighted, is_multi_output = form
    prefix = "multi-output-" * is_multi_output
    assert get_omitted(result).keys() == {
        prefix + row["metric"]
        for row in list_base_contracts(shared_rpc)
        if is_weighted and not row["weighted"]
    }


def test_all_omits_undefined_metrics_and_can_be_retried(rpc):
    params = {"target": [0, 0, 0], "prediction": [1, -2, 4], "metric": "all", "id": "run"}
    result = rpc.call("score", **params, groups=[1, 1, 2])
    omitted = get_omitted(result)
    assert "constant" in omitted["r2"]
    assert "index 1" in omitted["msle"]
    scored = [artifact["metric"] for artifact in result["artifacts"]]
    assert sorted([*scored, *omitted]) == sorted(m for m in list_metrics(rpc) if "@" not in m)
    assert [artifact["id"] for artifact in rpc.list_artifacts()] == [f"run:{m}" for m in scored]
    assert [group["score"] for group in result["artifacts"][0]["groups"]] == [2.5, 16]
    head = get_head_hash(rpc)
    assert rpc.call("score", **params, groups=[1, 1, 2]) == result
    assert rpc.expect_error("score", **params | PAIR).code == "conflict"
    assert get_head_hash(rpc) == head


def test_metrics_named_with_all_are_required(shared_rpc):
    result = shared_rpc.call("score", **PAIR, metric=["pinball@0.9", "ALL", "r2"])
    metrics = [artifact["metric"] for artifact in result["artifacts"]]
    assert (metrics[:3], metrics.count("r2")) == (["pinball@0.9", "r2", "mse"], 1)
    constant = PAIR | {"target": [1, 1, 1]}
    error = shared_rpc.expect_error("score", **constant, metric=["all", "r2"])
    assert error.code == "undefined_score"


@pytest.mark.parametrize(
    ("method", "params", "code"),
    [
        ("score", {"prediction": [[2], [2], [1]]}, "bad_shape"),
        ("score", {"target": [[1], [2], [3]], "prediction": [[2], [2], [1]]}, "bad_shape"),
        ("score", {"prediction": [1, 2, float("nan")]}, "not_finite"),
        ("score", {"weights": [0, 0, 0]}, "bad_weights"),
        ("score", {"metric": ["all", "all"]}, "bad_request"),
        ("score", {"supersedes": "old"}, "bad_request"),
        ("part", {}, "bad_request"),
    ],
)
def test_all_refuses_invalid_requests(shared_rpc, method, params, code):
    assert shared_rpc.expect_error(method, **PAIR | {"metric": "all"} | params).code == code


def test_command_line_reports_omitted_metrics(cli):
    (cli.directory / "t.csv").write_text("y,p\n0,1\n2,2\n3,1\n")
    arguments = ("score", "t.csv:y", "t.csv:p", "--metric", "all")
    assert "Omitted mape: " in cli(*arguments).stdout
    result = cli("--json", *arguments)
    assert "omitted mape: " in result.stderr
    assert "mape" not in [json.loads(line)["metric"] for line in result.stdout.splitlines()]


@EVERY_FORM
def test_every_metric_is_imported_recomputed_and_listed(cli, rpc, form):
    register_versions(rpc)
    inputs = make_positive_inputs(12, *form)
    metrics = list_metrics(rpc, *form)
    for name, values in inputs.items():
        np.save(cli.directory / f"{name}.npy", values)
    files = {f"{name}_file": f"{name}.npy" for name in inputs}
    rows = [
        make_import(f"old:{metric}", compute_exact_score(metric, **inputs), metric=metric.upper())
        for metric in metrics
    ]
    (cli.directory / "old.jsonl").write_text("".join(json.dumps(r | files) + "\n" for r in rows))
    cli("import", "old.jsonl", "--trust")
    cli("recompute")
    for metric in metrics:
        old, new = cli.run_json_lines("list", "--metric", metric)
        assert (old["metric"], old["superseded_by"]) == (metric, new["id"])
        assert (new["status"], new["explains"]) == ("valid", "paired")
        assert new["score"] == get_expected_score(rpc, metric, inputs)
    assert len(cli.run_json_lines("list", "--metric", ",".join(metrics))) == 2 * len(metrics)
    assert_verifies(rpc)


@EVERY_FORM
def test_every_metric_has_batch_means(rpc, form):
    register_versions(rpc)
    inputs = make_positive_inputs(13, *form)
    batches = [select_rows(inputs, slice(start, start + 5)) for start in (0, 5, 10)]
    for metric in list_metrics(rpc, *form):
        mean = np.mean([compute_exact_score(metric, **batch) for batch in batches])
        facts = inputs | {"metric": metric, "batch_size": 5, "trusted": True}
        rpc.call("artifact.import", artifacts=[make_import(metric, mean, "sound", **facts)])
        artifact = rpc.call("artifact.get", id=metric)
        assert artifact["evidence"]["retained"]["batch_means"] == pytest.approx(mean, rel=1e-10)
        assert artifact["status"] == "recomputable", metric


def test_imported_scores_are_checked_against_the_metric_range(rpc):
    register_versions(rpc)
    correlations = ("pearson", "concordance", "spearman")
    for metric in list_metrics(rpc):
        is_skill = metric in ("r2", "explained-variance") or metric.startswith("d2-")
        lowest = -1 if metric in correlations else -1e300 if is_skill or metric == "bias" else 0
        highest = 1 if is_skill or metric in correlations else 2 if metric == "smape" else 1e300
        for score in (lowest, highest, lowest - 0.001, highest + 0.001):
            name = f"{metric}={score}"
            imported = make_import(name, score, "sound", metric=metric, **STRICT)
            rpc.call("artifact.import", artifacts=[imported])
            expected = UNAFFECTED if lowest <= score <= highest else CONTRADICTED
            assert get_classification(rpc, name) == expected, name


# Every residual has magnitude 1000, and their mean is 0.
UNBIASED = {"target": [0, 0, 0, 0], "prediction": [1000, -1000, 1000, -1000]}
UNCORRELATED = {"target": [1, 2, 3, 4], "prediction": [1, 4, 4, 1]}
CONSTANT_PREDICTION = {"target": [1, 2, 3], "prediction": [2, 2, 2]}


@pytest.mark.parametrize(
    ("metric", "pair", "tolerance"),
    [
        ("bias", UNBIASED, 1e-3),
        ("weighted-bias", UNBIASED | {"weights": [1, 1, 2, 2]}, 1e-3),
        ("pearson", UNCORRELATED, 1e-6),
        ("concordance", UNCORRELATED, 1e-6),
        ("explained-variance", CONSTANT_PREDICTION, 1e-6),
        ("r2", CONSTANT_PREDICTION, 1e-6),
        ("mae", {"target": [1, 2], "prediction": [1, 2]}, 0),
    ],
)
def test_tolerance_of_a_score_near_zero(rpc, metric, pair, tolerance):
    register_versions(rpc)
    scores = {"within": 0.9 * tolerance, "beyond": 1.1 * tolerance + 1e-300}
    artifacts = [make_import(*item, "sound", metric=metric, **pair) for item in scores.items()]
    rpc.call("artifact.import", artifacts=artifacts)
    assert [get_classification(rpc, name) for name in scores] == [UNAFFECTED, CONTRADICTED]
    assert_verifies(rpc)


def test_other_metric_is_distinct_from_the_contract_of_that_name(rpc):
    register_versions(rpc)
    imported = make_import("percent", -250.0, "sound", metric="other:mape", trusted=True, **PAIR)
    rpc.call("artifact.import", artifacts=[imported])
    (artifact,) = rpc.list_artifacts(metric="other:mape")
    assert (artifact["status"], artifact["evidence"]["retained"]["score"]) == ("valid", None)
    assert rpc.list_artifacts(metric="mape") == []


def test_command_line_batches_only_mergeable_metrics(start_daemon, cli, rpc):
    limited = CommandLine(cli.directory, PAIRSCORE_SERVER=start_daemon("--max-message", "1M").url)
    for name, values in make_positive_inputs(70_000).items():
        np.save(cli.directory / f"{name}.npy", values)
    contracts = rpc.call("contracts", metric=list_metrics(rpc))["contracts"]
    mergeable = ",".join(row["metric"] for row in contracts if row["mergeable"])
    arguments = ("score", "target.npy", "prediction.npy", "--metric")
    merged, whole = (run.run_json_lines(*arguments, mergeable) for run in (limited, cli))
    assert [artifact["score"] for artifact in merged] == [artifact["score"] for artifact in whole]
    assert all(artifact["evidence"]["parts"] for artifact in merged)
    for metric in ["all", *(row["metric"] for row in contracts if not row["mergeable"])]:
        message = " ".join(limited(*arguments, f"mse,{metric}", status=2).stderr.split())
        assert "needs all rows" in message


def test_contracts_command_describes_every_metric(cli, rpc):
    sections = {
        text.split()[0].split("@")[0]: text for text in cli("contracts").stdout.split("\n\n")
    }
    for row in list_base_contracts(rpc):
        assert row["better"] in sections[row["metric"]]
        assert row["accuracy"] in sections[row["metric"]]
