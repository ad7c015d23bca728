"""The inputs that `score` accepts and refuses, and the evidence that it records."""

import getpass
import hashlib
import re
from math import inf, nan
from unittest.mock import ANY

import msgpack
import numpy as np
import pytest
from harness.exact import compute_exact_score
from harness.rpc import compute_sha256, encode_array
from harness.samples import (
    METRICS,
    PAIR,
    PAIRED,
    PREDICTION,
    TARGET,
    get_head_hash,
    make_random_inputs,
)
from harness.tables import assert_has, parametrize_rows

COLUMN = PREDICTION.reshape(3, 1)
ALL_ADAPTERS = ["column", "widen", "align"]
IDS = {"target_ids": ["a", "b", "c"], "prediction_ids": ["a", "b", "c"]}
WEIGHTED = {"metric": "weighted-mse"}
MULTI_OUTPUT = {"metric": "multi-output-mse"}

# The parts of a refusal's message that quote an id or a value.
QUOTED_INPUT_PATTERN = (
    r"(?<=\d) \((nan|-?inf|-[\d.e-]+)\)| being \S+|(?<=\bid) \S+(?= is)|, such as \S+,(?= and)"
    r"|, such as [^\s,]+|, where the target has \S+ and the prediction has [^\s.;]+"
)


def encode_bfloat16(values):
    high_halves = np.array(values, np.float32).view(np.uint16)[1::2]
    return encode_array(high_halves) | {"type": "bfloat16"}


def test_artifact_contains_all_evidence(shared_rpc):
    artifact = shared_rpc.call("score", **PAIR, evaluation="holdout", labels={"model": "é€"})
    assert_has(
        artifact,
        kind="score",
        score=PAIRED,
        metric="mse",
        contract="paired-mse-single-output-v1",
        status="valid",
        reason="scored",
        evaluation="holdout",
        labels={"model": "é€"},
        created_by=getpass.getuser(),
        supersedes=None,
        superseded_by=None,
    )
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{6}Z", artifact["created_at"])
    stored = shared_rpc.call("artifact.get", id=artifact["id"])
    assert artifact["evidence"] == {
        "target_shape": [3],
        "target_ndim": 1,
        "target_dtype": "float64",
        "target_sha256": compute_sha256(TARGET),
        "prediction_shape": [3],
        "prediction_ndim": 1,
        "prediction_dtype": "float64",
        "prediction_sha256": compute_sha256(PREDICTION),
        "n": 3,
        "normalization": [],
        "residual_shape": [3],
        "residual_element_count": 3,
        "paired_reference": pytest.approx(PAIRED, rel=11 * 2**-52),
        "observed_score": PAIRED,
        "decision": "accepted",
        "ids_checked": False,
        "ids_sha256": None,
        "runtime": ANY,
    }
    assert_has(stored, **artifact)
    assert stored["runtime"] == shared_rpc.call("status")["runtime"]
    assert "scalar-reference-v1" in str(stored["runtime"])


def test_generated_ids_sort_by_time(shared_rpc):
    ids = [shared_rpc.call("score", **PAIR)["id"] for _ in range(20)]
    assert ids == sorted(set(ids))


def test_label_values_are_converted_to_strings(shared_rpc):
    labels = {"epoch": 3, "rate": 0.1, "final": True, "blank": "", "a b": "c=d\n'\""}
    artifact = shared_rpc.call("score", **PAIR, labels=labels)
    expected = labels | {"epoch": "3", "rate": "0.1", "final": "true"}
    assert shared_rpc.call("artifact.get", id=artifact["id"])["labels"] == expected


@parametrize_rows(
    "prediction, adapt, dtype, received",
    {
        "list": ([2, 2.0, 1], [], "float64", PREDICTION),
        "nested lists": ([[2], [2], [1]], ["column"], "float64", PREDICTION),
        "big-endian": (PREDICTION.astype(">f8"), [], "float64", PREDICTION),
        "bin keys": (
            {k.encode(): v for k, v in encode_array(PREDICTION).items()},
            [],
            "float64",
            PREDICTION,
        ),
        "bfloat16": (
            encode_bfloat16(PREDICTION),
            ["widen"],
            "bfloat16",
            encode_bfloat16(PREDICTION)["data"],
        ),
        "big-endian int16": (PREDICTION.astype(">i2"), "widen", "int16", PREDICTION.astype("<i2")),
        **{
            name: (PREDICTION.astype(name), ["widen"], name, PREDICTION.astype(name))
            for name in ("float16", "float32", "int8", "int32", "int64", "uint16", "uint64")
        },
    },
)
def test_every_array_encoding_is_accepted(shared_rpc, prediction, adapt, dtype, received):
    artifact = shared_rpc.call("score", target=TARGET, prediction=prediction, adapt=adapt)
    assert artifact["score"] == PAIRED
    sha256 = hashlib.sha256(bytes(received)).hexdigest()
    assert_has(artifact["evidence"], prediction_dtype=dtype, prediction_sha256=sha256)


@pytest.mark.parametrize("n", [8_191, 8_192, 40_000, 300_001])
@pytest.mark.parametrize("dtype", ["<f8", ">f8"])
def test_digests_of_large_arrays_are_independent_of_byte_order(shared_rpc, n, dtype):
    target, prediction = np.arange(n, dtype=float), np.arange(n) + 2.0
    artifact = shared_rpc.call("score", prediction=prediction.astype(dtype), target=target)
    assert artifact["score"] == 4
    digests = {
        "target_sha256": compute_sha256(target),
        "prediction_sha256": compute_sha256(prediction),
    }
    assert_has(artifact["evidence"], **digests)


def test_evidence_lists_the_adapters_applied_to_each_input(shared_rpc):
    pair = {"target": TARGET.astype(np.float32), "prediction": COLUMN}
    evidence = shared_rpc.call("score", **pair, **IDS, adapt=ALL_ADAPTERS)["evidence"]
    assert_has(evidence, target_dtype="float32", prediction_shape=[3, 1], residual_shape=[3])
    assert sorted(
        tuple(step[key] for key in ("adapter", "input", "revision"))
        for step in evidence["normalization"]
    ) == [
        ("column", "prediction", "explicit-column-vector-adapter-v1"),
        ("widen", "target", "explicit-lossless-widening-adapter-v1"),
    ]


@parametrize_rows(
    "change, code, needs",
    {
        "scalar": ({"prediction": 2.0, "adapt": ALL_ADAPTERS}, "bad_shape", []),
        "column": ({"prediction": COLUMN}, "bad_shape", ["column"]),
        "three axes": ({"prediction": COLUMN[..., None], "adapt": ALL_ADAPTERS}, "bad_shape", []),
        "the wrong adapter": ({"prediction": COLUMN, "adapt": "widen"}, "bad_shape", ["column"]),
        "shape before empty": ({"target": [], "prediction": COLUMN}, "bad_shape", []),
        "empty before length": ({"target": []}, "empty", []),
        "length before dtype": ({"target": np.ones(2, "f4")}, "length_mismatch", []),
        "dtype before values": ({"target": np.full(3, nan, "f4")}, "bad_dtype", []),
        "values before ids": (
            {"target": [1, 2, inf], **IDS, "target_ids": list("xyz")},
            "not_finite",
            [],
        ),
        "ids before overflow": (
            {"target": [1e200] * 3, **IDS, "target_ids": list("xyz")},
            "id_mismatch",
            [],
        ),
        "overflow": ({"target": [1e200] * 3}, "score_overflow", []),
        "integers": ({"target": np.arange(3)}, "bad_dtype", ["widen"]),
        "uint64 above 2^53": (
            {"target": np.full(3, 2**64 - 1, "u8"), "adapt": ALL_ADAPTERS},
            "bad_dtype",
            [],
        ),
        **{
            name: ({"target": np.ones(3, name), "adapt": ALL_ADAPTERS}, "bad_dtype", [])
            for name in ("bool", "complex128", "longdouble", "U2", "datetime64[s]")
        },
        "ids in another order": (IDS | {"prediction_ids": list("cab")}, "id_mismatch", ["align"]),
        "different ids": (
            IDS | {"prediction_ids": list("abd"), "adapt": ALL_ADAPTERS},
            "id_mismatch",
            [],
        ),
        "duplicate ids": (
            {"target_ids": [1, 1, 2], "prediction_ids": [1, 1, 2]},
            "id_mismatch",
            [],
        ),
        "too few ids": ({"target_ids": [1, 2], "prediction_ids": [1, 2]}, "id_mismatch", []),
        "integer and string ids": (
            {"target_ids": [1, 2, 3], "prediction_ids": list("123")},
            "id_mismatch",
            [],
        ),
        "constant target": (
            {"target": [0.1] * 3, "prediction": [0.1, 0.1, 0.2], "metric": "r2"},
            "undefined_score",
            [],
        ),
        "negative weight": (WEIGHTED | {"weights": [1, -1, 1]}, "bad_weights", []),
        "zero weights": (WEIGHTED | {"weights": [0, 0, 0]}, "bad_weights", []),
        "too few weights": (WEIGHTED | {"weights": [1, 1]}, "length_mismatch", []),
        "transposed outputs": (
            MULTI_OUTPUT | {"target": np.ones((3, 2)), "prediction": np.ones((2, 3))},
            "bad_shape",
            [],
        ),
        "outputs against a vector": (MULTI_OUTPUT | {"target": np.ones((3, 2))}, "bad_shape", []),
    },
)
def test_refusal_is_recorded(shared_rpc, change, code, needs):
    error = shared_rpc.expect_error("score", **PAIR | change, evaluation="refused")
    assert (error.code, error.details["needs"]) == (code, needs), error
    assert error.message.startswith(error.details["problem"])
    record = shared_rpc.call("artifact.get", id=error.details["id"])
    assert_has(record, kind="refusal", score=None, status=None, reason=code, evaluation="refused")
    assert record["evidence"]["decision"] == "rejected"
    assert record["note"] == re.sub(QUOTED_INPUT_PATTERN, "", error.message)
    assert not shared_rpc.call("gate", ids=record["id"])["passed"]


@pytest.mark.parametrize("weight", [nan, inf])
def test_weights_must_be_finite(shared_rpc, weight):
    error = shared_rpc.expect_error("score", **PAIR, **WEIGHTED, weights=[1, weight, 1])
    assert error.code == "not_finite" and "weight" in error.message


@parametrize_rows(
    "prediction, code",
    {
        "ragged": ([[1], [2, 3], [4]], "bad_shape"),
        "a list among numbers": ([1, [2], 3], "bad_shape"),
        "an integer not representable as float64": ([1, 2, 2**53 + 1], "bad_dtype"),
        "text": ([1, 2, "3"], "bad_dtype"),
        "nil": ([1, 2, None], "bad_dtype"),
        "a boolean": ([1, 2, True], "bad_dtype"),
    },
)
def test_invalid_list_is_rejected_and_not_recorded(shared_rpc, prediction, code):
    head_hash = get_head_hash(shared_rpc)
    assert shared_rpc.expect_error("score", target=TARGET, prediction=prediction).code == code
    assert get_head_hash(shared_rpc) == head_hash


@parametrize_rows(
    "params, fragments",
    {
        "a torch column": (
            {"target": np.zeros(612), "prediction": np.zeros((612, 1), np.float32)},
            ["(612,)", "(612, 1)", "float32", "float64", "374,544", "--adapt column,widen"],
        ),
        "index and count of non-finite values": (
            {"target": np.zeros(100), "prediction": [0] * 41 + [nan, inf, -inf] * 9 + [0] * 32},
            ["prediction", "41", "27"],
        ),
        "several errors": (
            {"target": np.array([1, nan]), "prediction": np.zeros((3, 1), np.int32)},
            ["(2,)", "(3, 1)", "int32", "NaN"],
        ),
        "first mismatched ids": (
            PAIR | {"target_ids": ["ann", "bob", "cy"], "prediction_ids": ["ann", "cy", "bob"]},
            ["bob", "cy", "align"],
        ),
    },
)
def test_refusal_message_names_the_values_and_the_remedy(shared_rpc, params, fragments):
    message = shared_rpc.expect_error("score", **params).message
    assert [fragment for fragment in fragments if fragment not in message] == [], message


@parametrize_rows(
    "ids",
    {
        "strings": ["b", "é", ""],
        "integers": [-(2**63), 300, 2**63 - 1],
        "int16 array": np.array([-5, 300, 7], ">i2"),
        "string array": np.array(["b", "é€", "long one"]),
    },
)
def test_align_matches_rows_by_id(shared_rpc, ids):
    ordered = shared_rpc.call("score", **PAIR, target_ids=ids, prediction_ids=ids)
    shuffled = {"prediction": PREDICTION[::-1], "target_ids": ids, "prediction_ids": ids[::-1]}
    assert shared_rpc.expect_error("score", target=TARGET, **shuffled).code == "id_mismatch"
    aligned = shared_rpc.call("score", target=TARGET, **shuffled, adapt="align")

    sha256 = hashlib.sha256(msgpack.packb(np.array(ids, object).tolist())).hexdigest()
    for artifact in (ordered, aligned):
        assert artifact["score"] == PAIRED
        assert_has(artifact["evidence"], ids_checked=True, ids_sha256=sha256)
    assert aligned["evidence"]["prediction_sha256"] == compute_sha256(PREDICTION[::-1])
    assert [step["adapter"] for step in aligned["evidence"]["normalization"]] == ["align"]


def test_non_ascii_ids_are_quoted_unescaped(shared_rpc):
    ids = {"target_ids": ["a", "b", "東京"], "prediction_ids": ["a", "b", "c"]}
    assert '"東京"' in shared_rpc.expect_error("score", **PAIR, **ids).message


def test_weights_follow_the_target_when_rows_are_aligned(shared_rpc):
    weights = np.array([1.0, 10.0, 100.0])
    shuffled = IDS | {"prediction": PREDICTION[::-1], "prediction_ids": list("cba")}
    artifact = shared_rpc.call(
        "score", **PAIR | shuffled, **WEIGHTED, weights=weights, adapt="align"
    )
    assert artifact["score"] == 401 / 111
    assert_has(artifact["evidence"], weights_shape=[3], weights_sha256=compute_sha256(weights))


def test_r2_of_small_values_has_no_epsilon(shared_rpc):
    target = [0.001, 0.002, 0.003]
    assert (
        shared_rpc.call("score", target=target, prediction=target[::-1], metric="r2")["score"] == -3
    )


def test_multi_output_returns_one_score_per_column(shared_rpc):
    inputs = make_random_inputs("multi-output-mse", 20, seed=3)
    artifact = shared_rpc.call("score", **inputs, **MULTI_OUTPUT)
    columns = zip(inputs["target"].T, inputs["prediction"].T, strict=True)
    assert artifact["outputs"] == [compute_exact_score("mse", *column) for column in columns]
    assert_has(artifact["evidence"], n=20, residual_shape=[20, 3], residual_element_count=60)
    assert shared_rpc.call("artifact.get", id=artifact["id"])["outputs"] == artifact["outputs"]


def test_several_metrics_are_scored_atomically(rpc):
    metrics = ["mse", "rmse", "mae", "r2"]
    error = rpc.expect_error("score", **PAIR | {"target": [1, 1, 1]}, metric=metrics, id="run")
    assert error.code == "undefined_score"
    rpc.call("score", **PAIR, id="existing:mae")
    assert rpc.expect_error("score", **PAIR, metric=metrics, id="existing").code == "conflict"
    assert [artifact["id"] for artifact in rpc.list_artifacts()] == ["existing:mae"]

    scored = rpc.call("score", **PAIR, metric=metrics, id="run")
    assert [(artifact["id"], artifact["score"]) for artifact in scored["artifacts"]] == [
        (f"run:{metric}", compute_exact_score(metric, **PAIR)) for metric in metrics
    ]
    assert rpc.call("score", **PAIR, metric=metrics, id="run") == scored
    assert rpc.call("score", **PAIR, metric=["mae"], id="one")["artifacts"][0]["id"] == "one:mae"


def test_contracts_lists_the_revisions_that_scores_record(shared_rpc):
    listed = shared_rpc.call("contracts")
    released = [contract for contract in listed["contracts"] if contract["metric"] in METRICS]
    assert [contract["metric"] for contract in released] == METRICS
    assert [adapter["name"] for adapter in listed["adapters"]] == ALL_ADAPTERS
    for contract in listed["contracts"]:
        assert contract["definition"] and contract["accepts"] and contract["refuses"]
    for contract in released:
        inputs = make_random_inputs(contract["metric"], 4, seed=4)
        artifact = shared_rpc.call("score", **inputs, metric=contract["metric"])
        assert artifact["contract"] == contract["contract"]
    assert len({contract["contract"] for contract in listed["contracts"]}) == len(
        listed["contracts"]
    )
