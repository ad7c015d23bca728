"""The Python client's inputs and results, against a real daemon."""

import datetime
import hashlib
import json
import pickle
import tracemalloc

import numpy as np
import pairscore
import pandas as pd
import pytest
from harness.cases import get_bits, parametrize_cases
from harness.exact import compute_exact_score
from harness.samples import PREDICTION, TARGET


@pytest.fixture
def client(shared_daemon):
    with pairscore.connect(server=shared_daemon.url) as client:
        yield client


def capture_refusal(function, *arguments, **keywords):
    with pytest.raises(pairscore.ContractError) as exception_info:
        function(*arguments, **keywords)
    return exception_info.value


@parametrize_cases("release-controls", "user-faults")
def test_shared_cases_return_the_expected_score_or_refusal(client, case):
    pair, adapt = (case["target"], case["prediction"]), case.get("adapt")
    if "refusal" in case:
        assert capture_refusal(client.score, *pair, adapt=adapt).code == case["refusal"]
    else:
        assert get_bits(client.score(*pair, adapt=adapt).score) == get_bits(case["score"])


def test_refusal_suggests_adapters_in_python_syntax(client):
    error = capture_refusal(client.score, TARGET, PREDICTION.astype("f4")[:, None])
    assert error.needs == ["column", "widen"]
    assert str(error).endswith('pass adapt=["column", "widen"]')
    assert client.get(error.details["id"]).reason == "bad_shape"
    copy = pickle.loads(pickle.dumps(error))
    assert (type(copy), str(copy), copy.details) == (type(error), str(error), error.details)


@pytest.mark.parametrize("row_count", [5, 40_000], ids=["copied", "zero-copy"])
@pytest.mark.parametrize(
    "convert_layout",
    [
        lambda a: a,
        lambda a: a.astype(">f8"),
        lambda a: np.repeat(a, 2)[::2],
        lambda a: a[::-1].copy()[::-1],
        lambda a: np.asfortranarray(np.stack([a, a], axis=1))[:, :1],
        lambda a: np.frombuffer(b"x" + a.tobytes(), offset=1),
        lambda a: np.ma.masked_array(a, mask=False),
        lambda a: pd.Series(a, dtype="Float64"),
        lambda a: pd.DataFrame({"y": a}),
        lambda a: a.tolist(),
        lambda a: list(a),
        lambda a: a[:, None].tolist(),
        lambda a: list(a[:, None]),
    ],
)
def test_every_memory_layout_preserves_shape_and_values(client, convert_layout, row_count):
    values = np.random.default_rng(row_count).normal(size=row_count)
    prediction = convert_layout(values)
    evidence = client.score(values, prediction, adapt="column").evidence
    assert evidence.prediction_shape == list(np.shape(prediction))
    assert evidence.prediction_sha256 == hashlib.sha256(values.tobytes()).hexdigest()


def test_fortran_order_matrix_preserves_rows(client):
    target = np.arange(100_000.0).reshape(-1, 2)
    prediction = np.asfortranarray(target + np.array([1, 3]))
    result = client.score(target, prediction, metric="multi-output-mse")
    assert result.outputs == [1, 9]


@pytest.mark.parametrize("dtype", ["bool", "complex128", "U3", "datetime64[s]", "O", "f8,f8"])
@pytest.mark.parametrize("row_count", [3, 70_000])
def test_unsupported_dtypes_are_refused_by_the_daemon(client, dtype, row_count):
    error = capture_refusal(
        client.score, np.zeros(row_count), np.zeros(row_count, dtype), adapt="widen"
    )
    assert error.code == "bad_dtype" and "id" in error.details


@pytest.mark.parametrize(
    ("prediction", "code"),
    [
        ([1, 2, 2**53 + 1], "bad_dtype"),
        ([1.0, 2.0, 2**53 + 1], "bad_dtype"),
        ([2**53 + 1] * 3, "bad_dtype"),
        ([np.float32(1), np.int64(2**53 + 1), 3.0], "bad_dtype"),
        ([1, None, 3], "bad_dtype"),
        ([[1], [2], [3, 4]], "bad_shape"),
        ([], "empty"),
        (np.ma.masked_array([1.0, 2, 3], [0, 1, 0]), "not_finite"),
        (list(np.ma.masked_array([1.0, 2, 3], [0, 1, 0])), "bad_dtype"),
        (pd.Series([1, None, 3], dtype="Int64"), "not_finite"),
        (pd.DataFrame({"a": [1, 2, 3], "b": [1.0, 2, 3]}), "bad_dtype"),
    ],
)
def test_lossy_conversions_are_refused(client, prediction, code):
    assert capture_refusal(client.score, TARGET, prediction, adapt="widen").code == code


def test_invalid_argument_errors_name_the_argument(client):
    with pytest.raises(TypeError, match="prediction is a generator"):
        client.score(TARGET, (value for value in PREDICTION))
    with pytest.raises(TypeError, match="prediction is a dict"):
        client.score(TARGET, {"logits": PREDICTION})
    with pytest.raises(TypeError, match="labels is a list"):
        client.score(TARGET, PREDICTION, labels=["best"])
    with pytest.raises(ValueError, match="pair 0 is malformed"):
        client.score_many([PREDICTION], target=TARGET)
    with pytest.raises(TypeError, match="a dict for each score"):
        client.import_artifacts(pd.DataFrame({"id": ["old"], "score": [1.0]}))
    with pytest.raises(pairscore.Error, match="adpat"):
        client.score(TARGET, PREDICTION, adpat="column")
    with pytest.raises(TypeError, match="adpat"):
        client.batches(adpat="column")


@pytest.mark.parametrize(
    "index",
    [
        pd.Index([7, 8, 9]),
        pd.Index(["a", "b", "é"]),
        pd.Index([7, 8, 9], dtype=object),
        pd.Index([7, "a", 0.5]),
        pd.date_range("2026-03-01", periods=3),
        pd.date_range("2026-03-01", periods=3, freq="ns", tz="UTC"),
        pd.MultiIndex.from_tuples([("a", 1), ("a", 2), ("b", 1)]),
    ],
)
def test_different_series_indexes_are_sent_as_ids(client, index):
    target, prediction = pd.Series(TARGET, index), pd.Series(PREDICTION, index)
    assert client.score(target, prediction).score == 5 / 3
    error = capture_refusal(client.score, target, prediction[::-1])
    assert (error.code, error.needs) == ("id_mismatch", ["align"])
    aligned = client.score(target, prediction[::-1], adapt=["align"])
    assert aligned.score == 5 / 3 and aligned.evidence.ids_checked


def test_equal_index_values_of_different_dtypes_match(client):
    days = pd.date_range("2026-03-01", periods=3, tz="UTC")
    for target_index, prediction_index in [
        (days, days.tz_convert(datetime.timezone(datetime.timedelta(hours=9)))),
        (pd.CategoricalIndex([7, 8, 9]), pd.Index([7, 8, 9], dtype="Int32")),
    ]:
        pair = pd.Series(TARGET, target_index), pd.Series(PREDICTION, prediction_index)[::-1]
        assert client.score(*pair, adapt="align").score == 5 / 3


def test_id_mismatch_mentions_pandas_only_for_implicit_ids(client):
    target = pd.Series(TARGET, [7, 3, 9])
    assert "to_numpy()" in capture_refusal(client.score, target, pd.Series(PREDICTION)).message
    assert client.score(target, pd.Series(PREDICTION).to_numpy()).score == 5 / 3
    ids = {"target_ids": [7, 3, 9], "prediction_ids": [0, 1, 2]}
    assert "pandas" not in capture_refusal(client.score, TARGET, PREDICTION, **ids).message


def test_weights_index_and_column_order_are_checked(client):
    series = pd.Series(TARGET)
    for target, prediction in [(series, series), (TARGET, series)]:
        error = capture_refusal(client.score, target, prediction, weights=series[::-1])
        assert error.code == "id_mismatch"
    frame = pd.DataFrame({"a": TARGET, "b": PREDICTION})
    error = capture_refusal(client.score, frame, frame[["b", "a"]], metric="multi-output-mse")
    assert error.code == "id_mismatch"
    assert client.score(frame, frame.add_prefix("predicted_"), metric="multi-output-mse").score == 0


def test_large_contiguous_array_is_not_copied(client):
    values = np.arange(4_000_000.0)
    series, frame = pd.Series(values, copy=False), pd.DataFrame(values, copy=False)
    tracemalloc.start()
    try:
        assert client.score(values, series).score == 0
        assert client.score(values, frame, adapt="column").score == 0
        assert tracemalloc.get_traced_memory()[1] < values.nbytes / 8
    finally:
        tracemalloc.stop()


def test_results_support_attributes_json_pickle_and_escaped_html(client):
    labels = {"<b>": "<script>", "epoch": np.int64(3)}
    result = client.score(TARGET, PREDICTION, labels=labels, id="<i>")
    assert repr(result) == "<Artifact '<i>' mse=1.6666666666666667 valid (scored)>"
    assert result.evidence.n == result["evidence"]["n"] == 3
    assert json.loads(json.dumps(result))["labels"] == {"<b>": "<script>", "epoch": "3"}
    assert pickle.loads(pickle.dumps(result)).id == "<i>"
    markup = result._repr_html_()
    assert "&lt;script&gt;" in markup and "<script>" not in markup and "<i>" not in markup


def test_non_string_labels_are_searchable_and_results_are_accepted_as_ids(client):
    labels = {"layers": (64, 32), "rate": np.float32(0.1), "tuned": np.True_}
    first = client.score(TARGET, TARGET)
    second = client.score(TARGET, PREDICTION, labels=labels, supersedes=first)
    assert second.labels == {"layers": "(64, 32)", "rate": "0.1", "tuned": "true"}
    assert client.list_artifacts(labels=labels) == [second]
    assert client.get(first).superseded_by == second.id


def test_labels_are_formatted_identically_in_every_method(client):
    labels = {"rate": 1e-05, "scale": 2.0, "layers": (8, 4)}
    client.import_artifacts([{"id": "labelled", "score": 1, "labels": labels}])
    client.amend("labelled", reason="found", labels={"split": (7, 3)})
    pair = {"prediction": PREDICTION, "labels": {"split": (7, 3)}}
    (scored,) = client.score_many([pair], target=TARGET, labels=labels)
    matches = client.list_artifacts(labels=labels | {"split": (7, 3)})
    assert [artifact.id for artifact in matches] == ["labelled", scored.id]
    assert client.list_artifacts(labels={"split": None}) == []


def test_metric_list_returns_an_artifact_list(client):
    mse, mae = client.score(TARGET, PREDICTION, metric=["mse", "mae"])
    assert (mse.score, mae.score) == (5 / 3, 1)


def test_generated_ids_match_the_daemons_format_and_order(client, shared_rpc):
    ids = [
        client.score(TARGET, PREDICTION).id,
        shared_rpc.call("score", target=[1], prediction=[2])["id"],
        client.score(TARGET, PREDICTION).id,
    ]
    assert ids == sorted(ids) and {len(id) for id in ids} == {26}


def test_score_many_preserves_order_beyond_the_pipeline_limit(client):
    results = client.score_many((([0], [i]) for i in range(3000)), evaluation="many")
    assert [result.score for result in results] == [i * i for i in range(3000)]
    assert client.score_many([]) == []


@pytest.mark.parametrize("row_count", [4, 50_000])
def test_score_many_allows_a_generator_to_reuse_its_buffer(client, row_count):
    target, buffer = np.zeros(row_count), np.zeros(row_count)

    def generate_pairs():
        for i in range(6):
            buffer[:] = i
            yield target, buffer

    assert [result.score for result in client.score_many(generate_pairs())] == [0, 1, 4, 9, 16, 25]


def test_score_many_preserves_the_order_of_large_and_small_pairs(client):
    pairs = [
        (np.zeros(row_count), np.full(row_count, float(i)))
        for i, row_count in enumerate([50_000, 2] * 20)
    ]
    assert [result.score for result in client.score_many(pairs)] == [i * i for i in range(40)]


def test_score_many_raises_or_returns_errors(client):
    pairs = [
        {"target": TARGET, "prediction": PREDICTION, "metric": "mae"},
        (TARGET, PREDICTION[:2]),
        (TARGET, np.ma.masked_all(3)),
        (TARGET, PREDICTION),
    ]
    first, truncated, masked, last = client.score_many(pairs, return_errors=True)
    assert (first.score, last.score) == (1, 5 / 3)
    assert (truncated.code, masked.code) == ("length_mismatch", "not_finite")
    assert capture_refusal(client.score_many, pairs[:2] * 200).details["index"] == 1
    assert client.score([1], [3]).score == 4


def test_batches_return_the_exact_score_of_all_rows(client):
    target, prediction = np.random.default_rng(1).normal(size=(2, 100))

    def score_in_batches(prediction, **options):
        with client.batches(adapt="column", **options) as batches:
            for start in range(0, 100, 33):
                batches.add(target[start : start + 33], prediction[start : start + 33, None])
        return batches.result

    prediction_with_nan = np.r_[target[:99], np.nan]
    assert "batch 3" in capture_refusal(score_in_batches, prediction_with_nan, id="loop").message
    assert capture_refusal(score_in_batches, prediction, n=101).code == "length_mismatch"
    result = score_in_batches(prediction, n=100, id="loop")
    assert result.score == compute_exact_score("mse", target, prediction)
    assert result.evidence.target_sha256 == hashlib.sha256(target.tobytes()).hexdigest()
    assert score_in_batches(prediction, id="repeated") == score_in_batches(
        prediction, id="repeated"
    )


@pytest.mark.parametrize("row_count", [1, 20_000])
def test_batches_allow_the_caller_to_reuse_buffers(client, row_count):
    target, prediction, ids = np.zeros(row_count), [[0] for _ in range(row_count)], [0] * row_count
    batch_count = 150 if row_count == 1 else 3
    with client.batches(n=batch_count * row_count, adapt="column") as batches:
        for i in range(batch_count):
            target[:], ids[:] = i, range(i * row_count, (i + 1) * row_count)
            for row in prediction:
                row[0] = 3 * i
            batches.add(target, prediction, target_ids=ids, prediction_ids=ids)
    assert batches.result.score == sum(4 * i * i for i in range(batch_count)) / batch_count
    assert batches.result.evidence.n == batch_count * row_count


def test_refused_batch_prevents_the_score_even_if_the_error_is_caught(client):
    with pytest.raises(RuntimeError, match="omit rows"), client.batches(id="continued") as batches:
        assert capture_refusal(batches.add, TARGET, PREDICTION[:2]).message.startswith("batch 0")
    assert not client.gate("continued")


def test_exception_in_the_batch_loop_records_no_artifact(client):
    with pytest.raises(ZeroDivisionError), client.batches(evaluation="interrupted") as batches:
        batches.add(TARGET, PREDICTION)
        raise ZeroDivisionError
    assert client.list_artifacts(evaluation="interrupted") == []
    with pytest.raises(RuntimeError):
        _ = batches.result


def test_pair_above_the_message_limit_is_split_into_parts(start_daemon):
    daemon = start_daemon("--max-message", "1048576")
    target, prediction = np.random.default_rng(2).integers(-99, 99, (2, 200_000)).astype("f8")
    expected = compute_exact_score("mse", target, prediction)

    with pairscore.connect(server=daemon.url) as client:
        result = client.score(target, prediction, id="large")
        assert result.score == expected and len(result.evidence.parts) > 3
        assert client.score(target, prediction, id="large") == result
        results = client.score_many([([1], [2]), (target, prediction), ([1], [3])])
        assert [result.score for result in results] == [1, expected, 4]
        with client.batches() as batches:
            batches.add(target[:1], prediction[:1])
            batches.add(target[1:3], prediction[1:3])
            batches.add(target[3:], prediction[3:])
        assert batches.result.score == expected

        assert capture_refusal(client.score, target, prediction[1:]).code == "length_mismatch"
        assert capture_refusal(client.score, target, prediction[:, None]).needs == ["column"]
        with pytest.raises(pairscore.Error, match=r"too_large.*retain"):
            client.score(target, prediction, retain=True)
