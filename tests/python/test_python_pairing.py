"""The Python client never pairs the wrong rows of pandas inputs, on any route."""

import hashlib
import io
import itertools

import msgpack
import numpy as np
import pairscore
import pandas as pd
import pytest

SHUFFLED_TARGET = pd.Series([30.0, 10.0, 20.0], index=[2, 0, 1])
DEFAULT_PREDICTION = pd.Series([30.0, 10.0, 23.0])  # By position, the MSE is 3.
UNIQUE_NAMES = (f"name-{number}" for number in itertools.count())


@pytest.fixture
def client(shared_daemon):
    with pairscore.connect(server=shared_daemon.url) as client:
        yield client


def import_pair(client, **facts):
    artifact_id = next(UNIQUE_NAMES)
    client.add_version("old", affected=True)
    logged = {"id": artifact_id, "score": 99.0, "metric": "mse", "metric_version": "old"}
    client.import_artifacts([logged | {"trusted": True} | facts])
    return artifact_id


def score_batch(client, target, prediction, weights=None, **options):
    ids = {name: options.pop(name, None) for name in ("target_ids", "prediction_ids")}
    with client.batches(**options) as batches:
        batches.add(target, prediction, weights=weights, **ids)
    return batches.result.score


def score_part(client, target, prediction, **options):
    part = client.part(target, prediction, **options)
    return client.merge([part], part.n).score


def recompute_import(client, target, prediction, adapt=None, **facts):
    artifact_id = import_pair(client, target=target, prediction=prediction, **facts)
    return client.recompute(artifact_id, adapt=adapt, reason="test").recomputed[0].score


def recompute_amendment(client, target, prediction, adapt=None, metric="mse", **facts):
    artifact_id = import_pair(client, metric=metric)
    pair = {"target": target, "prediction": prediction, "trusted": True}
    client.amend(artifact_id, reason="found", **pair, **facts)
    return client.recompute(artifact_id, adapt=adapt, reason="test").recomputed[0].score


ROUTES = {
    "score": lambda client, *pair, **options: client.score(*pair, **options).score,
    "score_many": lambda client, *pair, **options: client.score_many([pair], **options)[0].score,
    "batches": score_batch,
    "part": score_part,
    "import": recompute_import,
    "amend": recompute_amendment,
}


@pytest.fixture(params=ROUTES)
def score(request, client):
    return lambda *pair, **options: ROUTES[request.param](client, *pair, **options)


@pytest.mark.parametrize("adapt", [None, "align"])
@pytest.mark.parametrize("default_index", [pd.RangeIndex(3), pd.Index([0, 1, 2], dtype="uint8")])
def test_default_index_against_another_is_refused(score, adapt, default_index):
    pair = SHUFFLED_TARGET, DEFAULT_PREDICTION.set_axis(default_index)
    for target, prediction in (pair, pair[::-1]):
        with pytest.raises(pairscore.ContractError, match=r"by position.*target_ids") as refusal:
            score(target, prediction, adapt=adapt)
        assert (refusal.value.code, refusal.value.needs) == ("id_mismatch", [])


def test_both_remedies_for_a_default_index_work(score):
    target, prediction = SHUFFLED_TARGET, DEFAULT_PREDICTION
    assert score(target, prediction.to_numpy()) == 3
    ids = {"target_ids": target.index, "prediction_ids": prediction.index}
    assert score(target, prediction, adapt="align", **ids) == (7**2 + 20**2 + 10**2) / 3


def test_two_shuffled_indexes_are_aligned(score):
    prediction = pd.Series([23.0, 30.0, 10.0], index=[1, 2, 0])
    assert score(SHUFFLED_TARGET, prediction, adapt="align") == 3


def test_weights_with_another_index_are_refused(score):
    weights = pd.Series([0.0, 0.0, 1.0], index=SHUFFLED_TARGET.index)
    pair = SHUFFLED_TARGET, DEFAULT_PREDICTION.to_numpy()
    assert score(*pair, weights=weights, metric="weighted-mse") == 9
    for other in (weights.sort_index(), weights.reset_index(drop=True)):
        with pytest.raises(pairscore.ContractError, match="index of weights"):
            score(*pair, weights=other, metric="weighted-mse")


def test_weights_follow_the_target_ids_and_not_the_prediction(client):
    prediction = pd.Series([5.0, 2.0, 1.0], index=["c", "b", "a"])
    options = {"metric": "weighted-mse", "adapt": "align", "prediction_ids": prediction.index}
    options["target_ids"] = ["a", "b", "c"]
    weights = pd.Series([0.0, 0.0, 1.0], index=["a", "b", "c"])
    assert client.score([1, 2, 3], prediction, weights=weights, **options).score == 4
    with pytest.raises(pairscore.ContractError, match="index of weights"):
        client.score([1, 2, 3], prediction, weights=weights[::-1], **options)


def test_id_series_in_another_order_than_its_values_is_refused(client):
    frame = pd.DataFrame({"id": ["a", "b", "c"], "y": [1.0, 2.0, 3.0]})
    with pytest.raises(pairscore.ContractError, match="target and target_ids"):
        client.score(frame.y[::-1], frame.y, target_ids=frame.id, prediction_ids=frame.id)


def test_diagnose_pairs_a_default_index_by_position_and_reports_the_refusal(client):
    diagnosis = client.diagnose(SHUFFLED_TARGET, DEFAULT_PREDICTION)
    assert (diagnosis.paired, diagnosis.needs, diagnosis.refusal.code) == (3, [], "id_mismatch")
    assert "by position" in diagnosis.refusal.message
    assert "ids_differ" in [finding.code for finding in diagnosis.findings]


def test_import_refusal_names_the_artifact(client):
    pair = {"target": SHUFFLED_TARGET, "prediction": DEFAULT_PREDICTION}
    with pytest.raises(pairscore.ContractError, match="artifact 1: "):
        client.import_artifacts([{"id": "a", "score": 1}, {"id": "b", "score": 1, **pair}])


def test_amended_pair_does_not_inherit_the_ids_of_the_replaced_pair(client):
    artifact_id = import_pair(client, target=SHUFFLED_TARGET, prediction=SHUFFLED_TARGET[::-1])
    pair = {"target": SHUFFLED_TARGET, "prediction": SHUFFLED_TARGET + 2, "trusted": True}
    client.amend(artifact_id, reason="corrected", **pair)
    assert client.recompute(artifact_id, adapt="align", reason="test").recomputed[0].score == 4


@pytest.mark.parametrize("name", ["target", "prediction", "weights"])
def test_amendment_of_one_indexed_array_is_refused(client, name):
    artifact_id = import_pair(client, target=SHUFFLED_TARGET, prediction=SHUFFLED_TARGET)
    with pytest.raises(pairscore.ContractError, match=f"index of {name} cannot be compared"):
        client.amend(artifact_id, reason="corrected", **{name: SHUFFLED_TARGET[::-1]})


@pytest.fixture
def store(client):
    def store_array(array, **options):
        return pairscore.ref(client.put_array(next(UNIQUE_NAMES), array, **options).name)

    return store_array


def test_stored_series_keeps_its_ids(score, store):
    target, prediction = store(SHUFFLED_TARGET), pd.Series([23.0, 30.0, 10.0], index=[1, 2, 0])
    assert score(target, prediction, adapt="align") == 3
    assert score(SHUFFLED_TARGET, store(prediction), adapt="align") == 3
    assert score(target, DEFAULT_PREDICTION.to_numpy()) == 3
    assert score(store(SHUFFLED_TARGET.to_numpy()), DEFAULT_PREDICTION) == 3
    for pair in [(target, DEFAULT_PREDICTION), (store(DEFAULT_PREDICTION), SHUFFLED_TARGET)]:
        with pytest.raises(pairscore.ContractError, match="by position"):
            score(*pair, adapt="align")


def test_stored_ids_are_compared_with_the_index_of_weights(score, store):
    prediction = pd.Series([23.0, 30.0, 10.0], index=[1, 2, 0])
    weights = pd.Series([0.0, 0.0, 1.0], index=SHUFFLED_TARGET.index)
    options = {"metric": "weighted-mse", "adapt": "align"}
    target = store(SHUFFLED_TARGET)
    assert score(target, prediction, weights=weights, **options) == 9
    assert score(SHUFFLED_TARGET, prediction, weights=store(weights), **options) == 9
    reordered = weights[prediction.index]
    for values, other_weights in [(target, reordered), (SHUFFLED_TARGET, store(reordered))]:
        with pytest.raises(pairscore.ContractError, match="ids of the weights"):
            score(values, prediction, weights=other_weights, **options)


def test_stored_array_accepts_named_and_repeated_ids(client, store):
    target = store([1.0, 2.0], ids=["a", "b"])
    assert client.score(target, [2, 1], prediction_ids=["b", "a"], adapt="align").score == 0
    with pytest.raises(pairscore.ContractError, match="align"):
        client.score(target, pd.Series([2.0, 1.0], index=["b", "a"]))
    repeated = pd.Series([1.0, 2.0], index=[7, 7])
    assert client.score(store(repeated), repeated + 2).score == 4


def test_storing_ids_under_a_name_that_has_none_warns(client):
    client.put_array("unindexed", SHUFFLED_TARGET.to_numpy())
    with pytest.warns(UserWarning, match="already exists without ids"):
        client.put_array("unindexed", SHUFFLED_TARGET)


def test_float_index_is_not_described_as_strings(client):
    prediction = pd.Series([1.0, 2.0, 3.0], index=[1.0, 2.0, 0.0])
    with pytest.raises(pairscore.ContractError, match=r"has integer values.*has floating values"):
        client.score(SHUFFLED_TARGET, prediction, adapt="align")


def test_index_levels_in_another_order_are_refused(client):
    index = pd.MultiIndex.from_product([[0, 1], [0, 1]], names=["shop", "day"])
    target = pd.Series([1.0, 2.0, 3.0, 4.0], index)
    with pytest.raises(pairscore.ContractError, match="index levels in different orders"):
        client.score(target, target.swaplevel().sort_index(), adapt="align")


def test_batch_with_columns_in_another_order_than_the_first_is_refused(client):
    frame = pd.DataFrame({"a": [1.0], "b": [2.0]})
    batches = client.batches(metric="multi-output-mse")
    batches.add(frame, frame)
    with pytest.raises(pairscore.ContractError, match=r"batch 1: .*columns in different orders"):
        batches.add(frame[["b", "a"]], frame[["b", "a"]])


def test_composite_ids_are_escaped_and_joined(client):
    keys = pd.DataFrame({"name": ["a,b", "a", "c\\"], "other": ["c", "b,c", ""], "n": [1, 1, -2]})
    expected = hashlib.sha256(msgpack.packb([r"a\,b,c,1", r"a,b\,c,1", r"c\\,,-2"])).hexdigest()
    for ids in (keys, pd.MultiIndex.from_frame(keys)):
        result = client.score([1, 2, 3], [1, 2, 3], target_ids=ids, prediction_ids=ids)
        assert result.evidence.ids_sha256 == expected


KEY_COLUMNS = {
    "integers": [3, -1, 2**40],
    "floats": [0.1, 2.0, 1e-7],
    "dates": pd.date_range("2026-01-01", periods=3),
    "hours": pd.date_range("2026-01-01", periods=3, freq="60min"),
    "milliseconds": pd.date_range("2026-01-01", periods=3, freq="500ms"),
    "microseconds": pd.date_range("2026-01-01", periods=3, freq="7us"),
    "time zone": pd.date_range("2026-01-01", periods=3, tz="UTC"),
    "categories": pd.Categorical(["T", "y", "x"]),
}


@pytest.mark.parametrize("kind", KEY_COLUMNS)
def test_composite_ids_equal_the_text_that_pandas_writes(client, kind):
    frame = pd.DataFrame({"series": "A", "key": KEY_COLUMNS[kind], "y": np.arange(3.0)})
    target = frame.set_index(["series", "key"]).y
    lines = io.StringIO(target.to_csv(header=False))
    expected_ids = [line.rpartition(",")[0] for line in lines]
    evidence = client.score(target, target[::-1], adapt="align").evidence
    assert evidence.ids_sha256 == hashlib.sha256(msgpack.packb(expected_ids)).hexdigest()
