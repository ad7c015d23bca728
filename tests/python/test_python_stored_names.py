"""A ref has the column and level names of the array that was stored."""

import pairscore
import pandas as pd
import pytest

FRAME = pd.DataFrame({"a": [1.0, 2.0], "b": [3.0, 5.0]})
METRIC = "multi-output-mse"


@pytest.fixture
def client(daemon):
    with pairscore.connect(server=daemon.url) as client:
        yield client


def score_batch(client, target, prediction):
    with client.batches(metric=METRIC) as batches:
        batches.add(target, prediction)


def import_pair(client, target, prediction):
    facts = {"id": "old", "score": 1.0, "metric": METRIC}
    client.import_artifacts([facts | {"target": target, "prediction": prediction}])


ROUTES = {
    "score": lambda client, *pair: client.score(*pair, metric=METRIC),
    "score_many": lambda client, *pair: client.score_many([pair], metric=METRIC),
    "part": lambda client, *pair: client.part(*pair, metric=METRIC),
    "batches": score_batch,
    "import": import_pair,
}


@pytest.mark.parametrize("route", ROUTES)
def test_reordered_columns_are_refused(client, route):
    client.put_array("t", FRAME)
    client.put_array("swapped", FRAME[["b", "a"]])
    stored, swapped = pairscore.ref("t"), FRAME[["b", "a"]]
    for pair in (stored, swapped), (swapped, stored), (stored, pairscore.ref("swapped")):
        with pytest.raises(pairscore.ContractError, match="columns in different orders"):
            ROUTES[route](client, *pair)
    ROUTES[route](client, stored, FRAME)


def test_reordered_index_levels_are_refused(client):
    index = pd.MultiIndex.from_product([[0, 1], [0, 1]], names=["shop", "day"])
    series = pd.Series([1.0, 2.0, 3.0, 4.0], index)
    client.put_array("t", series)
    assert client.score(pairscore.ref("t"), series[::-1], adapt="align").score == 0
    with pytest.raises(pairscore.ContractError, match="index levels in different orders"):
        client.score(pairscore.ref("t"), series.swaplevel(), adapt="align")


def test_names_are_bound_to_the_stored_array(client):
    assert client.put_array("t", FRAME).axis_names == {"columns": ["a", "b"]}
    assert client.put_array("t", FRAME).axis_names == {"columns": ["a", "b"]}
    with pytest.raises(pairscore.Error, match="other axis names"):
        client.put_array("t", FRAME.set_axis(["b", "a"], axis=1))


def test_names_are_limited_to_one_mebibyte(client):
    frame = pd.DataFrame([[0.0] * 128], columns=[f"{index:08189}" for index in range(128)])
    assert len(client.put_array("t", frame.iloc[:, :127]).axis_names["columns"]) == 127
    with pytest.raises(pairscore.Error, match="without names"):
        client.put_array("wide", frame)


@pytest.mark.parametrize("route", ROUTES)
def test_default_index_refusal_names_no_command_line_option(client, route):
    client.put_array("t", FRAME[::-1])
    with pytest.raises(pairscore.Error, match="by position") as refusal:
        ROUTES[route](client, pairscore.ref("t"), FRAME)
    assert "--" not in refusal.value.message


def test_two_refs_can_be_paired_by_position(client):
    client.put_array("t", pd.Series([1.0, 2.0], [1, 0]))
    client.put_array("p", pd.Series([1.0, 2.0]))
    refs = pairscore.ref("t"), pairscore.ref("p")
    assert client.score(*refs, pair_by="position").score == 0
    assert client.score(*refs, pair_by="ids", adapt="align").score == 1
