"""The status and reason that the recovery rules assign to an imported score."""

from math import inf, nan

import numpy as np
import pytest
from harness.cases import get_bits, parametrize_cases
from harness.rpc import compute_sha256
from harness.samples import (
    ALL_PAIRS,
    MIXED,
    PAIR,
    PAIRED,
    PREDICTION,
    RETAINED,
    STRICT,
    TARGET,
    assert_verifies,
    get_head_hash,
    make_import,
    register_versions,
)
from harness.tables import assert_has, parametrize_rows

DIGESTS = {"target_sha256": compute_sha256(TARGET), "prediction_sha256": compute_sha256(PREDICTION)}
FROM_TEXT = {"target_from_text": True, "prediction_from_text": True}
UNAFFECTED = {"version": "sound"}
ACCEPTING = {"version": "accepts adapters"}


def make_logged_facts(shape, dtype):
    inputs = ("target", "prediction")
    return {
        f"{side}_{key}": value
        for side in inputs
        for key, value in (("shape", shape), ("dtype", dtype))
    }


def make_retained_facts(dtype):
    return RETAINED | {name: values.astype(dtype) for name, values in PAIR.items()}


@pytest.fixture(scope="module")
def client(shared_daemon):
    client = register_versions(shared_daemon.connect())
    client.call("version.add", names="accepts adapters", affected=True, accept=["column", "widen"])
    client.call("version.add", names="accepts column", affected=True, accept="column")
    yield client
    assert_verifies(client)


def import_and_check(client, artifact):
    """Returns the stored artifact, after checking it against a dry run and the gate."""
    head_before = get_head_hash(client)
    dry_run_result = client.call("artifact.import", artifacts=[artifact], dry_run=True)
    assert get_head_hash(client) == head_before
    result = client.call("artifact.import", artifacts=[artifact])
    assert result == dry_run_result
    stored = client.call("artifact.get", id=artifact["id"])
    decision = {"status": stored["status"], "reason": stored["reason"]}
    assert_has(
        result,
        imported=1,
        unchanged=0,
        counts=[decision | {"count": 1}],
        artifacts=[decision | {"id": artifact["id"]}],
    )
    assert get_bits(stored["score"]) == get_bits(artifact["score"])
    assert stored["explanation"] and (stored["remedy"] or stored["status"] == "valid")
    assert client.call("gate", ids=artifact["id"])["passed"] == (stored["status"] == "valid")
    return stored


@parametrize_cases("recovery")
def test_reference_case_gets_its_status_and_reason(client, case):
    name = case["name"]
    if case["version"]:
        client.call("version.add", names=name, **case["version"])
    stored = import_and_check(client, case["artifact"] | {"id": name, "metric_version": name})
    if "amend" in case:
        stored = client.call("artifact.amend", id=name, reason="checked", set=case["amend"])
    assert_has(stored, status=case["status"], reason=case["reason"])


@parametrize_rows(
    "facts, reason",
    {
        "a conflict precedes an unknown version": (
            STRICT | {"n": 4, "version": "?"},
            "conflicting_evidence",
        ),
        "a conflict precedes an unaffected version": (
            UNAFFECTED | RETAINED | {"n": 4},
            "conflicting_evidence",
        ),
        "retained dtype differs": (RETAINED | {"target_dtype": "float32"}, "conflicting_evidence"),
        "an untrusted pair can conflict": (PAIR | {"target_shape": [4]}, "conflicting_evidence"),
        "flattened, with no digest": (MIXED | RETAINED, "conflicting_evidence"),
        "flattened, with its digest": (MIXED | PAIR | DIGESTS, "retained_pair"),
        "one digest does not establish trust": (
            PAIR | {"target_sha256": compute_sha256(TARGET)},
            "untrusted_pair",
        ),
        "a CSV column matches a logged column": (
            make_logged_facts([3, 1], "float32")
            | RETAINED
            | FROM_TEXT
            | {"target_sha256": "0" * 64},
            "retained_pair",
        ),
        "a CSV column of another length": (
            make_logged_facts([4, 1], "float32") | RETAINED | FROM_TEXT,
            "conflicting_evidence",
        ),
        "-1 matches any n": (make_logged_facts([-1], "float64") | {"n": 1000}, "strict_inputs"),
        "-1 matches any retained length": (
            make_logged_facts([-1], "float64") | RETAINED | {"score": PAIRED},
            "strict_inputs",
        ),
        "-1 equals only -1": (STRICT | {"target_shape": [-1]}, "unpaired_shapes"),
        "no version": (STRICT | {"version": None}, "unknown_version"),
        "a negative MSE": (UNAFFECTED | {"score": -0.5}, "contradicted"),
        "a negative zero": (UNAFFECTED | {"score": -0.0}, "unaffected_version"),
        "an infinite MSE": (STRICT | {"score": inf}, "contradicted"),
        "a negative R²": (UNAFFECTED | {"score": -3.0, "metric": "r2"}, "unaffected_version"),
        "an R² above 1": (UNAFFECTED | {"score": 1.5, "metric": "r2"}, "contradicted"),
        "rule 3 needs rule 4, 5 or 6": ({"score": nan}, "no_evidence"),
        "a residual for each row": (STRICT | {"residual_shape": [3]}, "strict_inputs"),
        "a residual of another length": (STRICT | {"residual_shape": [9]}, "contradicted"),
        "a trusted pair with a NaN": (
            UNAFFECTED | RETAINED | {"target": [1, 2, nan]},
            "contradicted",
        ),
        "an untrusted pair contradicts": (UNAFFECTED | PAIR, "contradicted"),
        "within 1e-5": (
            UNAFFECTED | RETAINED | {"score": PAIRED * (1 + 9e-6)},
            "unaffected_version",
        ),
        "beyond 1e-5": (UNAFFECTED | RETAINED | {"score": PAIRED * (1 + 11e-6)}, "contradicted"),
        "float16, within 1e-2": (
            UNAFFECTED | make_retained_facts("f2") | {"score": PAIRED * 1.009},
            "unaffected_version",
        ),
        "float16, beyond 1e-2": (
            UNAFFECTED | make_retained_facts("f2") | {"score": PAIRED * 1.011},
            "contradicted",
        ),
        "rounded to two digits": (UNAFFECTED | RETAINED | {"score": 1.7}, "unaffected_version"),
        "rounded to one digit": (UNAFFECTED | RETAINED | {"score": 2.0}, "contradicted"),
        "truncated instead of rounded": (UNAFFECTED | RETAINED | {"score": 1.66}, "contradicted"),
        "the pair is scored under its metric": (
            UNAFFECTED | RETAINED | {"score": 1.0, "metric": "mae"},
            "unaffected_version",
        ),
        "empty inputs are not strict": (make_logged_facts([0], "float64"), "outside_contract"),
        "two matrices": (ACCEPTING | make_logged_facts([3, 2], "float64"), "outside_contract"),
        "two matrices with several outputs": (
            make_logged_facts([3, 2], "float64") | {"metric": "multi-output-mse"},
            "strict_inputs",
        ),
        "widened by the original code": (
            make_logged_facts([3], "float32") | {"normalization": ["widen"]},
            "strict_inputs",
        ),
        "accepted bfloat16": (
            ACCEPTING | make_logged_facts([3], "torch.bfloat16"),
            "accepted_inputs",
        ),
        "accepted, but contradicted": (
            ACCEPTING | make_logged_facts([3], "f4") | make_retained_facts("f4"),
            "contradicted",
        ),
        "shape accepted but not dtype": (
            make_logged_facts([3, 1], "float32") | {"version": "accepts column"},
            "outside_contract",
        ),
        "a pair that needs adapters": (
            make_retained_facts("f4") | {"target": TARGET[:, None]},
            "retained_pair",
        ),
        "retained ids in another order": (
            RETAINED | {"target_ids": [1, 2, 3], "prediction_ids": [3, 2, 1]},
            "retained_pair",
        ),
        "retained ids that differ": (
            RETAINED | {"target_ids": [1, 2, 3], "prediction_ids": [4, 2, 1]},
            "no_evidence",
        ),
        "unpaired shapes need no dtypes": (
            {"target_shape": [3], "prediction_shape": [3, 1]},
            "unpaired_shapes",
        ),
        "a shape precedes an untrusted pair": (PAIR | {"target_shape": [3]}, "incomplete_evidence"),
        "dtypes alone": ({"target_dtype": "float64", "prediction_dtype": "float64"}, "no_evidence"),
    },
)
def test_first_matching_rule_sets_the_reason(client, request, facts, reason):
    assert import_and_check(client, make_import(request.node.name, **facts))["reason"] == reason


def test_import_normalizes_equivalent_fact_formats(client):
    facts = {
        "target_shape": "(3,)",
        "prediction_shape": "torch.Size([3, 1])",
        "target_dtype": "<f8",
        "prediction_dtype": "torch.float32",
        "target_sha256": compute_sha256(TARGET).upper(),
        "normalization": "column",
        "recorded_at": "2024-03-01 10:30+01:00",
        "labels": {"step": 7},
    }
    stored = import_and_check(client, make_import("normalized", **facts))
    assert_has(
        stored,
        kind="import",
        metric="mse",
        contract=None,
        metric_version="broken",
        recorded_at="2024-03-01T09:30:00.000000Z",
        labels={"step": "7"},
        runtime=None,
    )
    assert stored["evidence"].keys() == client.call("score", **PAIR)["evidence"].keys()
    assert_has(
        stored["evidence"],
        **MIXED | {"prediction_dtype": "float32"},
        prediction_ndim=2,
        target_sha256=compute_sha256(TARGET),
        prediction_sha256=None,
        decision="imported",
        normalization=[
            {"adapter": "column", "revision": "explicit-column-vector-adapter-v1", "input": None}
        ],
    )
    equivalent_facts = facts | {
        "target_shape": [3],
        "prediction_dtype": "float32",
        "recorded_at": 1709285400,
    }
    assert (
        client.call("artifact.import", artifacts=[make_import("normalized", **equivalent_facts)])[
            "unchanged"
        ]
        == 1
    )


def test_import_reports_the_score_and_adapters_of_its_pair(client):
    column = PREDICTION[:, None].astype(np.float32)
    stored = import_and_check(client, make_import("evaluated", **RETAINED | {"prediction": column}))
    assert stored["needs"] == ["column", "widen"]
    assert_has(
        stored["evidence"]["retained"],
        prediction_shape=[3, 1],
        prediction_dtype="float32",
        prediction_sha256=compute_sha256(column),
        trusted=True,
        score=PAIRED,
        all_pairs=ALL_PAIRS,
    )


@parametrize_rows(
    "change, code, field",
    {
        "no id": ({"id": None}, "bad_request", "id"),
        "no score": ({"score": None}, "bad_request", "score"),
        "an unknown key": ({"target_shap": [3]}, "bad_request", "target_shap"),
        "a metric without a contract": ({"metric": "auc"}, "bad_request", "metric"),
        "a malformed shape": ({"target_shape": "(n, 1)"}, "bad_request", "target_shape"),
        "an ambiguous dtype": ({"target_dtype": "float"}, "bad_request", "target_dtype"),
        "a negative n": ({"n": -3}, "bad_request", "n"),
        "a time in milliseconds": ({"recorded_at": 1709285400000}, "bad_request", "recorded_at"),
        "a duplicate id with another score": ({"id": "valid  0"}, "conflict", None),
    },
)
def test_one_invalid_artifact_fails_the_entire_import(client, change, code, field):
    artifacts = [make_import(f"valid  {i}", **RETAINED) for i in range(2)] + [
        make_import("invalid", 0.25) | change
    ]
    head_before = get_head_hash(client)
    for dry_run in (True, False):
        error = client.expect_error("artifact.import", artifacts=artifacts, dry_run=dry_run)
        assert error.code == code, error
        if field:
            assert_has(error.details, index=2, field=field)
    assert get_head_hash(client) == head_before
    assert client.expect_error("artifact.get", id="valid  0").code == "not_found"
