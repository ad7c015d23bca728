"""Dask inputs are computed in one graph, and follow the id rules of pandas, on every scheduler."""

import itertools
import tempfile

import dask
import dask.array as da
import dask.dataframe as dd
import distributed
import numpy as np
import pairscore
import pairscore.dask
import pandas as pd
import pytest

ROW_COUNT = 2000
VALUES = np.random.default_rng(3).normal(size=ROW_COUNT)


@pytest.fixture(scope="module", params=["threads", "sync", "distributed"])
def scheduler(request, shared_daemon):
    if request.param != "distributed":
        with dask.config.set(scheduler=request.param):
            yield
        return
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 2}
    with distributed.LocalCluster(n_workers=2, **options) as cluster, cluster.get_client():
        yield


@pytest.fixture
def score(scheduler, shared_daemon):
    with pairscore.connect(server=shared_daemon.url) as client:
        yield lambda *pair, **options: pairscore.dask.score(*pair, client=client, **options).score


def make_merged_frame():
    frame = pd.DataFrame({"id": np.arange(ROW_COUNT), "y": VALUES})
    predictions = frame.rename(columns={"y": "p"}).sample(frac=1, random_state=0)
    return dd.from_pandas(frame, 6).merge(dd.from_pandas(predictions, 5, sort=False), on="id")


def make_series(values, index, row_counts):
    """`index` None restarts at 0 in each partition, as Dask's readers do."""
    series = pd.Series(values, index, dtype=float)
    bounds = np.cumsum([0, *row_counts])
    partitions = [series.iloc[start:stop] for start, stop in itertools.pairwise(bounds)]
    if index is None:
        partitions = [partition.reset_index(drop=True) for partition in partitions]
    return dd.from_delayed(list(map(dask.delayed, partitions)), meta=series.iloc[:0])


def test_columns_of_a_merge_are_paired(score):
    frame = make_merged_frame()
    assert score(frame.y, frame.p) == score(frame.y, frame.p, adapt="align") == 0
    assert score(frame.y, frame.map_partitions(lambda rows: rows.p, meta=("p", float))) == 0
    assert score(frame.y, frame.p.repartition(npartitions=2).reset_index(drop=True)) == 0
    ids = {"target_ids": frame.id, "prediction_ids": frame.id}
    assert score(frame.y, frame.p, weights=frame.y.abs(), metric="weighted-mse", **ids) == 0


def test_separate_shuffles_are_refused_unless_persisted(score):
    frame = make_merged_frame()
    for pair in [(frame.y.values, frame.p.values), (VALUES, frame.p)]:
        with pytest.raises(pairscore.ContractError, match="same Dask shuffle"):
            score(*pair)
    frame = frame.persist()
    assert score(frame.y.values, frame.p.values) == 0


def test_separate_shuffles_are_paired_by_a_unique_index_only(score):
    frame = pd.DataFrame({"id": np.arange(ROW_COUNT), "y": VALUES})
    frame["group"] = frame.id // 10
    tables = [dd.from_pandas(frame.sample(frac=1, random_state=n), n, sort=False) for n in (3, 4)]
    by_id = [table.set_index("id", divisions=[0, 900, ROW_COUNT]).y for table in tables]
    assert score(*by_id) == 0
    by_group = [table.set_index("group", divisions=[0, 90, ROW_COUNT]).y for table in tables]
    with pytest.raises(pairscore.ContractError, match="same Dask shuffle"):
        score(*by_group)


@pytest.mark.parametrize("kind", ["frame", "array", "filtered array"])
def test_shared_loader_runs_once(score, tmp_path, kind):
    def load_chunk(_, columns=None):
        tempfile.NamedTemporaryFile(dir=tmp_path, delete=False).close()
        values = np.random.default_rng().integers(0, 100, 50).astype(float)
        frame = pd.DataFrame({"y": values, "p": values + 2})
        return frame[columns or ["y", "p"]] if kind == "frame" else frame.to_numpy()

    if kind == "frame":
        frame = dd.from_map(load_chunk, range(4), meta={"y": float, "p": float})
        pair = frame.y, frame.p
    else:
        blocks = [da.from_delayed(dask.delayed(load_chunk)(i), (50, 2), float) for i in range(4)]
        matrix = da.concatenate(blocks)
        matrix = matrix[matrix[:, 0] > 30] if kind == "filtered array" else matrix
        pair = matrix[:, 0], matrix[:, 1]
    assert score(*pair) == 4
    assert len(list(tmp_path.iterdir())) == 4


def test_reader_loads_only_the_scored_columns(score):
    def load_chunk(_, columns=None):
        assert sorted(columns) == ["p", "y"]
        return pd.DataFrame({"y": [1.0], "p": [3.0]})[columns]

    frame = dd.from_map(load_chunk, range(2), meta={"y": float, "p": float, "unused": float})
    assert score(frame.y, frame.p) == 4


@pytest.mark.parametrize(("declared", "actual"), [(3, 4), (3, 2), (0, 1)])
def test_block_that_differs_from_its_declared_size_is_refused(score, declared, actual):
    block = da.from_delayed(dask.delayed(np.zeros)(actual), (declared,), float)
    prediction = da.Array(
        {**block.dask, ("joined", 0): (np.zeros, 2), ("joined", 1): (block.name, 0)},
        "joined",
        chunks=((2, declared),),
        dtype=float,
    )
    with pytest.raises(pairscore.ContractError, match=f"chunk 1 of prediction has {actual} rows"):
        score(np.zeros(2 + declared), prediction)


@pytest.mark.parametrize("adapt", [None, "align"])
@pytest.mark.parametrize("default_index", [None, range(6)], ids=["per partition", "global"])
def test_default_index_against_another_is_refused(score, adapt, default_index):
    target = make_series(range(6), [0, 1, 2, 5, 3, 4], [3, 3])
    prediction = make_series(range(6), default_index, [3, 3])
    with pytest.raises(pairscore.ContractError, match=r"default index.*by position"):
        score(target, prediction, adapt=adapt)
    assert score(target, prediction.values) == 0


def test_named_default_index_is_aligned(score):
    target = make_series([0, 1, 2, 5, 3, 4], [0, 1, 2, 5, 3, 4], [3, 3])
    prediction = make_series(range(6), range(6), [3, 3])
    ids = {"target_ids": target.index, "prediction_ids": prediction.index}
    assert score(target, prediction, adapt="align", **ids) == 0


def test_index_that_counts_rows_in_one_chunk_only_is_aligned(score):
    target = make_series([0, 1, 2, 7, 8, 9], [0, 1, 2, 7, 8, 9], [3, 3])
    prediction = make_series([2, 0, 1, 9, 8, 7], [2, 0, 1, 9, 8, 7], [3, 3])
    assert score(target, prediction, adapt="align") == 0


def test_two_default_indexes_are_paired_by_position(score):
    target = make_series(range(6), None, [1, 2, 0, 3])
    assert score(target, make_series(range(2, 8), None, [2, 2, 1, 1])) == 4
    assert score(target, pd.Series(np.arange(2.0, 8))) == 4


@pytest.mark.parametrize("scheduler_name", ["threads", "processes"])
@pytest.mark.parametrize("transport", ["unix", "tls"])
def test_client_on_a_server_creates_no_ledger(
    tls_daemon, tmp_path, monkeypatch, transport, scheduler_name
):
    monkeypatch.chdir(tmp_path)
    tls = {"ca": tls_daemon.certificate.file, "token": tls_daemon.add_token("admin")}
    server = tls_daemon.tls_url if transport == "tls" else tls_daemon.url
    with (
        pairscore.connect(server=server, **tls) as client,
        dask.config.set(scheduler=scheduler_name, num_workers=1),
    ):
        result = pairscore.dask.score(da.zeros(4, chunks=2), da.ones(4), client=client)
    is_reported = (transport, scheduler_name) == ("tls", "processes")
    assert [part.reported for part in result.evidence.parts] == [is_reported] * 2
    assert result.score == 1 and list(tmp_path.iterdir()) == []
