"""Dask, on a cluster of real processes on loopback."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor

import dask.array as da
import dask.dataframe as dd
import distributed
import numpy as np
import pairscore
import pairscore.dask
import pandas as pd
import pytest
from harness.daemon import wait_until
from harness.exact import compute_exact_score

ROW_COUNT = 5000
RANDOM = np.random.default_rng(5)
TARGET, PREDICTION = RANDOM.normal(size=(2, ROW_COUNT)) * 10.0 ** RANDOM.integers(-8, 8, ROW_COUNT)
EXPECTED_MSE = compute_exact_score("mse", TARGET, PREDICTION)


@pytest.fixture(scope="module")
def cluster(shared_daemon):
    """Shuts down before the daemon, because tasks may still run after a refusal."""
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with distributed.LocalCluster(n_workers=2, **options) as local, local.get_client() as client:
        yield client


@pytest.fixture
def client(cluster, shared_daemon):
    with pairscore.connect(shared_daemon.ledger) as client:
        yield client


def make_random_chunks(random):
    boundaries = np.sort(random.integers(0, ROW_COUNT, random.integers(0, 9)))
    return (tuple(np.diff([0, 0, *boundaries, ROW_COUNT]).tolist()),)


@pytest.mark.parametrize("worker_count", [1, 3, 2])
def test_score_is_independent_of_chunking_and_worker_count(cluster, client, worker_count):
    cluster.cluster.scale(worker_count)
    wait_until(lambda: len(cluster.nthreads()) == worker_count, f"there are {worker_count} workers")
    random = np.random.default_rng(worker_count)
    for _ in range(4):
        pair = [da.from_array(a, make_random_chunks(random)) for a in (TARGET, PREDICTION)]
        result = pairscore.dask.score(*pair, client=client)
        assert result.score == EXPECTED_MSE == client.score(TARGET, PREDICTION).score
        assert not any(part.reported for part in result.evidence.parts)


def test_parts_from_a_worker_ledger_are_marked_reported(client, tmp_path):
    prediction = da.from_array(PREDICTION[:, None], 700)
    options = {"adapt": "column", "metric": ["mse", "mae"], "worker_ledger": tmp_path / "worker.db"}
    mse, mae = pairscore.dask.score(TARGET, prediction, client=client, **options)
    assert (mse.score, mae.score) == (
        EXPECTED_MSE,
        client.score(TARGET, PREDICTION, metric="mae").score,
    )
    assert [part.reported for part in mse.evidence.parts] == [True] * 8


def test_worker_crash_counts_no_row_twice(cluster, client, tmp_path):
    kill_marker = tmp_path / "killed"

    def delay_first_chunk(chunk, block_id):
        if block_id == (0,):
            distributed.secede()
            wait_until(kill_marker.exists, "a worker is killed")
        return chunk

    def find_workers_with_parts():
        keys_by_worker = cluster.has_what().items()
        return [
            worker for worker, keys in keys_by_worker if any("parts-" in str(key) for key in keys)
        ]

    pids = cluster.run(os.getpid)
    target = da.from_array(TARGET, 500)
    prediction = da.from_array(PREDICTION, 125).map_blocks(delay_first_chunk, meta=TARGET[:0])
    with ThreadPoolExecutor() as threads:
        job = threads.submit(pairscore.dask.score, target, prediction, client=client)
        wait_until(find_workers_with_parts, "a worker has finished parts in memory")
        os.kill(pids[find_workers_with_parts()[0]], signal.SIGKILL)
        kill_marker.touch()
    result = job.result()
    assert (result.score, result.evidence.n, len(result.evidence.parts)) == (
        EXPECTED_MSE,
        ROW_COUNT,
        40,
    )


def test_unknown_chunk_sizes_weights_ids_and_matrices_are_supported(client):
    target, prediction = da.from_array(TARGET, 900), da.from_array(PREDICTION, 1100)
    is_positive = TARGET > 0
    result = pairscore.dask.score(target[target > 0], PREDICTION[is_positive], client=client)
    assert result.score == client.score(TARGET[is_positive], PREDICTION[is_positive]).score

    ids = da.arange(ROW_COUNT, chunks=2000)
    options = {"metric": "weighted-mse", "target_ids": ids, "prediction_ids": ids}
    result = pairscore.dask.score(
        target, prediction, weights=da.ones(ROW_COUNT), client=client, **options
    )
    assert result.score == EXPECTED_MSE and result.evidence.ids_checked

    matrices = [da.from_array(a.reshape(-1, 4), (300, 3)) for a in (TARGET, PREDICTION)]
    assert (
        pairscore.dask.score(*matrices, metric="multi-output-mse", client=client).score
        == EXPECTED_MSE
    )


def test_series_indexes_are_checked(client):
    target = dd.from_pandas(pd.Series(TARGET), npartitions=3)
    prediction = dd.from_pandas(pd.Series(PREDICTION), npartitions=7)
    assert pairscore.dask.score(target, prediction, client=client).score == EXPECTED_MSE
    reversed_prediction = dd.from_pandas(pd.Series(PREDICTION)[::-1], npartitions=2, sort=False)
    with pytest.raises(pairscore.ContractError, match="id_mismatch"):
        pairscore.dask.score(target, reversed_prediction, client=client)


@pytest.mark.parametrize(
    ("target", "prediction", "message"),
    [
        (TARGET, PREDICTION[:, None], r'bad_shape.*adapt=\["column"\]'),
        (TARGET, PREDICTION[:-1], "length_mismatch.*4,999"),
        (TARGET, np.r_[PREDICTION[:-1], np.nan], "not_finite.*row 4,000"),
        (TARGET[:0], PREDICTION[:0], "empty"),
    ],
)
def test_refusals_propagate_to_the_caller(client, target, prediction, message):
    with pytest.raises(pairscore.ContractError, match=message):
        pairscore.dask.score(target, da.from_array(prediction, 1000), client=client, id="refused")
    assert not client.gate("refused")


@pytest.mark.parametrize("has_known_sizes", [True, False])
def test_metric_that_does_not_merge_is_one_request(client, has_known_sizes):
    if has_known_sizes:
        pair = da.from_array(TARGET, 700), da.from_array(PREDICTION, 1100)
    else:
        frame = dd.from_pandas(pd.DataFrame({"y": TARGET, "p": PREDICTION}), npartitions=4)
        pair = frame.y, frame.p
    metrics = ["mse", "median-ae", "spearman"]
    results = pairscore.dask.score(*pair, client=client, metric=metrics)
    expected = [compute_exact_score(metric, TARGET, PREDICTION) for metric in metrics]
    assert [result.score for result in results] == expected
    assert "parts" not in results[0].evidence


def test_groups_and_retain_collect_the_rows(client):
    frame = pd.DataFrame({"y": TARGET, "p": PREDICTION, "g": np.arange(ROW_COUNT) % 3})
    expected = client.score(frame.y, frame.p, groups=frame.g).groups
    frame = dd.from_pandas(frame, npartitions=4)
    result = pairscore.dask.score(frame.y, frame.p, groups=frame.g, client=client, retain=True)
    assert result.groups == expected
    assert np.array_equal(client.get_array(id=result, input="target"), TARGET)


def test_rows_that_cannot_fit_in_one_request_are_refused_before_they_are_computed(client):
    values = da.zeros(10**11, chunks=10**10)
    with pytest.raises(pairscore.Error, match=r"too_large.*median-ae cannot be merged"):
        pairscore.dask.score(values, values, client=client, metric="median-ae")
