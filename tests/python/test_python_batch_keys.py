"""A composite key identifies the same row or group in every batch."""

import numpy as np
import pairscore
import pandas as pd
import pytest

TARGET, PREDICTION = np.zeros(4), np.array([1.0, 2.0, 3.0, 4.0])
BATCH_SLICES = slice(0, 2), slice(2, 4)


@pytest.fixture
def client(shared_daemon):
    with pairscore.connect(server=shared_daemon.url) as client:
        yield client


@pytest.fixture(params=["1h", "500ms", "7us", "3ns"])
def keys(request):
    """Rows 0 and 2 are equal, and only the second batch needs a unit finer than a day."""
    offsets = pd.to_timedelta(["0s", "24h", "0s", request.param])
    return pd.DataFrame({"series": "A", "time": pd.Timestamp("2026-01-01") + offsets})


@pytest.mark.parametrize("time_zone", [None, "Europe/Paris"])
def test_group_is_not_split_between_batches(client, keys, time_zone):
    keys["time"] = keys.time.dt.tz_localize(time_zone)
    with client.batches() as batches:
        for rows in BATCH_SLICES:
            batches.add(TARGET[rows], PREDICTION[rows], groups=keys[rows])
    scores = sorted((group.n, group.score) for group in batches.result.groups)
    assert scores == [(1, 4), (1, 16), (2, (1 + 9) / 2)]


def test_duplicate_id_is_refused_across_batches_and_parts(client, keys):
    arguments = [
        {"target": TARGET[rows], "prediction": PREDICTION[rows]}
        | dict.fromkeys(("target_ids", "prediction_ids"), keys[rows])
        for rows in BATCH_SLICES
    ]
    with pytest.raises(pairscore.ContractError, match="id_mismatch"), client.batches() as batches:
        for batch in arguments:
            batches.add(**batch)
    parts = [client.part(**batch) for batch in arguments]
    with pytest.raises(pairscore.ContractError, match="id_mismatch"):
        client.merge(parts, n=4)


def test_batch_ids_match_stored_ids(daemon, keys):
    target = pd.Series(TARGET, index=pd.MultiIndex.from_frame(keys))[1:]
    with pairscore.connect(server=daemon.url) as client:
        client.put_array("target", target)
        with client.batches() as batches:
            batches.add(pairscore.ref("target"), target + 2)
    assert batches.result.score == 4


@pytest.mark.parametrize("parameters", [["groups"], ["target_ids", "prediction_ids"]])
def test_reordered_key_columns_are_refused(client, parameters):
    keys = pd.DataFrame({"store": [1, 1], "item": [2, 3]})
    refusal = pytest.raises(pairscore.ContractError, match="columns in different orders")
    with refusal, client.batches() as batches:
        for columns in (["store", "item"], ["item", "store"]):
            batches.add(TARGET[:2], PREDICTION[:2], **dict.fromkeys(parameters, keys[columns]))
