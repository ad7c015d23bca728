"""`groups=` and `metric="all"` in the Python client."""

import pickle

import numpy as np
import pairscore
import pandas as pd
import pytest

FRAME = pd.DataFrame(
    {"y": [1.0, 2.0, 3.0], "p": [2.0, 2.0, 1.0], "region": ["b", "a", "b"], "fold": [1, 1, 1]},
    index=[30, 10, 20],
)
DAYS = pd.to_datetime(["2026-01-02", "2026-01-01", "2026-01-02"])


@pytest.fixture
def client(shared_daemon):
    with pairscore.connect(server=shared_daemon.url) as client:
        yield client


def get_group_scores(artifact):
    return {group.group: group.score for group in artifact.groups}


@pytest.mark.parametrize(
    ("groups", "ids"),
    [
        (["b", "a", "b"], ("a", "b")),
        (np.array([2, 1, 2], dtype=np.uint8), (1, 2)),
        (FRAME.region, ("a", "b")),
        (FRAME.region.astype("category"), ("a", "b")),
        (FRAME.region == "b", ("False", "True")),
        (FRAME[["region", "fold"]], ("a,1", "b,1")),
        (pd.Series(DAYS, FRAME.index), ("2026-01-01", "2026-01-02")),
        (DAYS, ("2026-01-01", "2026-01-02")),
    ],
)
def test_group_types(client, groups, ids):
    artifact = client.score(FRAME.y, FRAME.p, groups=groups)
    assert get_group_scores(artifact) == dict(zip(ids, (0, 2.5), strict=True))


def test_groups_follow_the_target_order(client):
    aligned = client.score(FRAME.y, FRAME.p.sort_index(), groups=FRAME.region, adapt="align")
    assert get_group_scores(aligned) == {"a": 0, "b": 2.5}
    client.put_array("grouped", FRAME.y)
    ordered = FRAME.sort_index()
    for target, prediction, adapt in (
        (FRAME.y, ordered.p, "align"),
        (FRAME.y.to_numpy(), FRAME.p, None),
        (pairscore.ref("grouped"), ordered.p, "align"),
        (pairscore.ref("grouped"), FRAME.p.to_numpy(), None),
    ):
        with pytest.raises(pairscore.ContractError, match="index of groups"):
            client.score(target, prediction, groups=ordered.region, adapt=adapt)


def test_all_reports_omitted_metrics(client):
    results = client.score([0, 2, 3], [1, 2, 1], metric="all")
    assert (results[0].metric, results[0].score) == ("mse", 5 / 3)
    assert results.omitted.keys() == {"mape", "gamma-deviance"}
    assert "omitted mape: " in repr(results)
    assert pickle.loads(pickle.dumps(results)).omitted == results.omitted


@pytest.mark.parametrize(
    ("options", "message"),
    [({"groups": np.zeros(100_000, int)}, "groups"), ({"metric": "median-ae"}, "median-ae")],
)
def test_request_that_cannot_be_split_is_refused(start_daemon, options, message):
    values = np.zeros(100_000)
    with (
        pairscore.connect(server=start_daemon("--max-message", "1M").url) as client,
        pytest.raises(pairscore.Error, match=message),
    ):
        client.score(values, values, **options)


def test_index_of_weights_and_groups_is_checked_with_a_stored_prediction(daemon):
    with pairscore.connect(server=daemon.url) as client:
        client.put_array("prediction", FRAME.p)
        pair = FRAME.y.to_numpy(), pairscore.ref("prediction")
        assert client.score(*pair, metric="weighted-mae", weights=FRAME.y).score == (1 + 3 * 2) / 6
        with pytest.raises(pairscore.ContractError, match="id_mismatch"):
            client.score(*pair, metric="weighted-mae", weights=FRAME.y[::-1])
        with pytest.raises(pairscore.ContractError, match="index of groups"):
            client.score(*pair, groups=FRAME.region[::-1])
