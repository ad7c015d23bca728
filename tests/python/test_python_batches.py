"""Coalesced batches, a client's defaults, and results as numbers."""

import hashlib
import pickle

import numpy as np
import pairscore
import pytest
from harness.exact import compute_exact_score
from harness.samples import PREDICTION, TARGET

PART_VALUES_MAX = 1 << 20


@pytest.fixture
def client(daemon):
    with pairscore.connect(server=daemon.url) as client:
        yield client


def score_batches(client, batches, **options):
    with client.batches(**options) as scorer:
        for batch in batches:
            scorer.add(**batch) if isinstance(batch, dict) else scorer.add(*batch)
    return scorer.result


def split_pair(target, prediction, batch_size):
    starts = range(0, len(target), batch_size)
    return [(target[i : i + batch_size], prediction[i : i + batch_size]) for i in starts]


def make_pair(shape):
    """Small integers, so that NumPy's sum of their squares is exact."""
    return np.random.default_rng(0).integers(-99, 99, (2, *shape)).astype("f8")


def test_epoch_is_one_retained_score_that_the_command_line_finds(client, cli, tmp_path):
    target, prediction = np.random.default_rng(0).normal(size=(2, 1000))
    first_seq = client.score(TARGET, PREDICTION).seq
    result = score_batches(client, split_pair(target, prediction, 7), retain=True)
    assert (result.score, result.seq) == (
        compute_exact_score("mse", target, prediction),
        first_seq + 1,
    )
    assert np.array_equal(client.get_array(id=result, input="prediction"), prediction)
    np.save(tmp_path / "target.npy", target)
    assert cli("list", "--ids", "--input", "target.npy").stdout.split() == [result.id]


@pytest.mark.parametrize(
    ("shape", "metric", "part_row_counts"),
    [
        ((PART_VALUES_MAX,), "mse", []),
        ((PART_VALUES_MAX + 1,), "mse", [PART_VALUES_MAX, 1]),
        ((700_000, 3), "multi-output-mse", [349_525, 349_525, 950]),
    ],
)
@pytest.mark.parametrize("batch_size", [100_003, 1 << 18, 1 << 21])
def test_parts_are_those_of_the_command_line(
    client, cli, tmp_path, shape, metric, part_row_counts, batch_size
):
    target, prediction = make_pair(shape)
    result = score_batches(client, split_pair(target, prediction, batch_size), metric=metric)
    assert result.score == ((target - prediction) ** 2).sum() / target.size
    assert [part["n"] for part in result.evidence.get("parts", [])] == part_row_counts
    np.save(tmp_path / "target.npy", target)
    assert cli("list", "--ids", "--input", "target.npy").stdout.split() == [result.id]


def test_retained_rows_above_the_part_size_are_one_request(client):
    target, prediction = make_pair((PART_VALUES_MAX + 1,))
    result = score_batches(client, split_pair(target, prediction, 1 << 19), retain=True)
    assert result.evidence.retained.target_sha256 == hashlib.sha256(target.tobytes()).hexdigest()


@pytest.mark.parametrize("metric", ["median-ae", ["mse", "median_absolute_error"], "all"])
def test_metric_that_does_not_merge_is_one_request(client, metric):
    target, prediction = make_pair((PART_VALUES_MAX + 1,))
    with client.batches(metric=metric) as batches:
        for batch in split_pair(target, prediction, 1 << 19):
            batches.add(*batch)
    scores = {result.metric: result.score for result in batches.results}
    assert scores["median-ae"] == np.median(abs(target - prediction))
    assert "parts" not in batches.result.evidence


def test_metric_that_does_not_merge_is_refused_above_the_message_limit(start_daemon):
    target, prediction = make_pair((70_000,))
    with pairscore.connect(server=start_daemon("--max-message", "1048576").url) as client:
        batches = split_pair(target, prediction, 10_000)
        expected = np.median(abs(target - prediction)[:60_000])
        assert score_batches(client, batches[:-1], metric="median-ae").score == expected
        with pytest.raises(pairscore.Error, match=r"too_large.*median-ae cannot be merged"):
            score_batches(client, batches, metric="median-ae")
        assert score_batches(client, batches, metric="max-error").score == max(
            abs(target - prediction)
        )


def test_groups_and_all_metrics_equal_a_single_call(client):
    times = np.array(["2026-01-01T00", "2026-01-01T06", "2026-01-01T00"], "datetime64[s]")
    with client.batches(metric="all") as batches:
        for rows in (slice(1), slice(1, 3)):
            batches.add(TARGET[rows], PREDICTION[rows], groups=times[rows])
    expected = client.score(TARGET, PREDICTION, metric="all", groups=times)
    assert [(a.score, a.groups) for a in batches.results] == [(a.score, a.groups) for a in expected]
    assert [group.n for group in batches.result.groups] == [2, 1]


def test_align_never_splits_a_batch(client):
    row_counts = [PART_VALUES_MAX + 1, 3, 2]
    ids = np.split(np.arange(sum(row_counts)), np.cumsum(row_counts)[:-1])
    target = [batch_ids.astype("f8") for batch_ids in ids]
    batches = [
        {"target": y, "prediction": y[::-1] + 2, "target_ids": i, "prediction_ids": i[::-1]}
        for y, i in zip(target, ids, strict=True)
    ]
    result = score_batches(client, batches, adapt="align")
    assert (result.score, len(result.evidence.parts)) == (4, 2)


@pytest.mark.parametrize(
    ("batch", "code"),
    [
        ((TARGET, PREDICTION[:, None]), "bad_shape"),
        (([1, 2], [[1], [2]]), "bad_shape"),
        (([1, 2], [[1], [2, 3]]), "bad_shape"),
        ((TARGET[:1], np.array(2.0)), "bad_shape"),
        ((TARGET, PREDICTION[:2]), "length_mismatch"),
        ((TARGET[:0], PREDICTION[:0]), "empty"),
        ((TARGET, PREDICTION.astype("f4")), "bad_dtype"),
        (([1], [2**53 + 1]), "bad_dtype"),
        (([1, 2], [True, 2]), "bad_dtype"),
    ],
)
@pytest.mark.parametrize("retain", [False, True])
def test_each_batch_has_its_shapes_and_dtypes_checked_immediately(client, batch, code, retain):
    batches = client.batches(retain=retain)
    batches.add(TARGET, PREDICTION)
    with pytest.raises(pairscore.ContractError, match=f"{code}: batch 1: "):
        batches.add(*batch)
    assert client.list_artifacts(decision="accepted") == []


def test_ids_of_each_batch_must_have_its_row_count(client):
    batches = [
        {"target": TARGET, "prediction": PREDICTION, "target_ids": ids, "prediction_ids": ids}
        for ids in ([0, 1, 2], [3, 4], [5, 6, 7, 8])
    ]
    with pytest.raises(pairscore.ContractError, match="id_mismatch: batch 1: "):
        score_batches(client, batches)


def test_refusal_names_the_first_invalid_batch_and_is_recorded(client):
    batches = [
        {"target": [1], "prediction": [2], "target_ids": ids, "prediction_ids": ids}
        for ids in np.array([["a"], ["b"], ["c"], ["b"], ["d"]])
    ]
    for invalid, context in [
        (batches, "id_mismatch: batch 3, which starts at index 3: "),
        ([([np.nan], [1])], "not_finite: batch 0: "),
    ]:
        with pytest.raises(pairscore.ContractError, match=context) as refusal:
            score_batches(client, invalid, evaluation="loop")
        assert client.get(refusal.value.details["id"]).evaluation == "loop"


def test_first_batch_may_have_an_undefined_score(client):
    assert score_batches(client, split_pair(TARGET, PREDICTION, 1), metric="r2").score == -1.5
    batches = [{"target": [0], "prediction": [w + 1], "weights": [w]} for w in (0, 2)]
    assert score_batches(client, batches, metric="weighted-mse").score == 9


def test_lists_of_integers_and_floats_are_coalesced(client):
    result = score_batches(client, [([1, 2], [2.0, 2]), ([3.0], (1,))], retain=True)
    assert result.score == 5 / 3


def test_other_dtype_or_a_reference_starts_a_part(client):
    client.put_array("target", TARGET)
    batches = [(TARGET, PREDICTION), (TARGET, PREDICTION.astype("f4"))]
    for last in (batches[1], (pairscore.ref("target"), PREDICTION)):
        result = score_batches(client, [batches[0], last, batches[0]], adapt="widen")
        assert (result.score, len(result.evidence.parts)) == (5 / 3, 3)
        with pytest.raises(pairscore.Error, match=r"batch 1: retain .* one request"):
            score_batches(client, [batches[0], last], adapt="widen", retain=True)


def test_defaults_apply_to_every_way_of_scoring(daemon):
    pair = TARGET, PREDICTION[:, None]
    with pairscore.connect(
        server=daemon.url, adapt="column", labels={"team": "a", "run": 1}
    ) as client:
        options = {"labels": {"run": 2}}
        results = [
            client.score(*pair, **options),
            pickle.loads(pickle.dumps(client)).score(*pair, **options),
            *client.score_many([pair], **options),
            *client.score_many([{"target": pair[0], "prediction": pair[1], **options}]),
            score_batches(client, [pair], **options),
            client.merge([client.part(*pair)], 3, **options),
        ]
        for result in results:
            assert (result.score, result.labels) == (5 / 3, {"team": "a", "run": "2"})
        assert client.score(*pair, labels={"team": None}).labels == {"run": "1"}
        with pytest.raises(pairscore.ContractError, match="column"):
            client.score(*pair, adapt=[])

        historical = {"id": "old", "score": 1.0, "target": pair[0], "prediction": pair[1]}
        client.add_version("v1", affected=True)
        client.import_artifacts([historical | {"trusted": True, "metric_version": "v1"}])
        assert client.recompute().recomputed[0].score == 5 / 3


def test_result_converts_to_float_unless_it_is_a_refusal(client):
    assert float(client.score(TARGET, PREDICTION)) == 5 / 3
    with pytest.raises(pairscore.ContractError) as refusal:
        client.score(TARGET, PREDICTION[:2])
    with pytest.raises(TypeError, match="has no score"):
        float(client.get(refusal.value.details["id"]))
