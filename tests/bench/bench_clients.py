"""Compares the Python client and the C library with scikit-learn plus MLflow's log_metric."""

import hashlib
import itertools
import sys
import uuid
from functools import partial

import dask.array
import numpy as np
import pairscore
import pairscore.dask
import pandas as pd
from measurement import (
    ROUND_COUNT,
    assert_scores_agree,
    capture_output,
    measure_interleaved,
    run_program,
    scale_size,
    time_median,
    time_once,
)
from mlflow.entities import RunTag
from mlflow_store import MLFLOW_NAME, create_tracking_store
from pairscore.mlflow import import_runs, sync_runs
from reporting import (
    format_duration,
    format_rate,
    format_speedup,
    format_speedup_and_goal,
    print_header,
    print_row,
    print_section,
)
from servers import start_daemon
from sklearn.metrics import mean_squared_error

CALL_COUNT, ROW_COUNT, RUN_COUNT = scale_size(2500), scale_size(1_000_000), scale_size(50)
rng = np.random.default_rng(0)

CLIENT_SCRIPT = """import sys, pairscore
print(pairscore.connect(server=sys.argv[1]).score([1, 2, 3], [2, 2, 1]).score)"""
PEER_SCRIPT = """import sys, mlflow, sklearn.metrics
score = sklearn.metrics.mean_squared_error([1, 2, 3], [2, 2, 1])
mlflow.MlflowClient(sys.argv[1]).log_metric(sys.argv[2], "mse", score)
print(score)"""


class Peer:
    def __init__(self, store, experiment_id):
        self.store, self.run_id = store, store.create_run(experiment_id).info.run_id
        self._steps = itertools.count()

    def log_score(self, score):
        self.store.log_metric(self.run_id, "mse", score, step=next(self._steps))
        return score

    def score(self, target, prediction, with_sha256=False):
        arrays = np.asarray(target), np.asarray(prediction)
        for array in arrays if with_sha256 else ():
            compute_sha256(array)
        return self.log_score(mean_squared_error(*arrays))

    def score_batches(self, batches):
        total = sum(mean_squared_error(*batch) * len(batch[0]) for batch in batches)
        return self.log_score(total / sum(len(target) for target, _ in batches))

    def score_concatenated(self, batches, with_sha256=False):
        return self.score(*map(np.concatenate, zip(*batches, strict=True)), with_sha256)

    def score_aligned(self, target, prediction, with_sha256=False):
        # A new index, because pandas caches an index's hash table after the first lookup.
        prediction = pd.Series(prediction.to_numpy(), prediction.index.to_numpy(), copy=False)
        return self.score(target, prediction.reindex(target.index), with_sha256)

    def score_chunks(self, target, prediction, with_sha256=False):
        chunks = [*target.to_delayed(), *prediction.to_delayed()] if with_sha256 else []
        digests = map(dask.delayed(compute_sha256), chunks)
        return self.log_score(dask.compute(((prediction - target) ** 2).mean(), *digests)[0])


def compute_sha256(array):
    return hashlib.sha256(array).digest()


def score_batches(client, batches):
    with client.batches() as batch_scorer:
        for batch in batches:
            batch_scorer.add(*batch)
    return batch_scorer.result.score


def compare_small_inputs(client, url, peer):
    target = rng.normal(size=100)

    def time_per_pair(score_all, count):
        pairs = [(target, prediction) for prediction in rng.normal(size=(count, len(target)))]
        return time_once(lambda: score_all(pairs)) / count

    assert_scores_agree(client.score(target, -target).score, peer.score(target, -target))
    peer_seconds, single_seconds, many_seconds, peer_batch_seconds, batch_seconds = (
        measure_interleaved(
            lambda: time_per_pair(
                lambda pairs: [peer.score(*pair) for pair in pairs], CALL_COUNT // 10
            ),
            lambda: time_per_pair(
                lambda pairs: [client.score(*pair) for pair in pairs], CALL_COUNT
            ),
            lambda: time_per_pair(client.score_many, 10 * CALL_COUNT),
            lambda: time_per_pair(peer.score_batches, CALL_COUNT // 5),
            lambda: time_per_pair(partial(score_batches, client), CALL_COUNT // 5),
        )
    )
    library_times = run_program("library", url, len(target), CALL_COUNT, 20 * CALL_COUNT)

    print_header("Pairs of 100 rows", "pairscore", "Peer", "Ratio", "Goal")
    for name, seconds, baseline_seconds, goal in [
        ("Python, `score`", single_seconds, peer_seconds, 10),
        ("Python, `score_many`", many_seconds, peer_seconds, 100),
        (
            "Python, `batches.add`; the peer scores each and logs once",
            batch_seconds,
            peer_batch_seconds,
            2,
        ),
        ("C, `pairscore_score`", library_times["single"], peer_seconds, 2),
        ("C, `pairscore_score_many`", library_times["many"], peer_seconds, 2),
    ]:
        print_row(
            name,
            format_rate(seconds),
            format_rate(baseline_seconds),
            *format_speedup_and_goal(seconds, baseline_seconds, goal),
        )

    seconds = time_once(lambda: capture_output(sys.executable, "-c", CLIENT_SCRIPT, url))
    script_arguments = peer.store.tracking_uri, peer.run_id
    peer_seconds = time_once(
        lambda: capture_output(sys.executable, "-c", PEER_SCRIPT, *script_arguments)
    )
    name = "A Python script that records one score, from start to exit"
    print_row(
        name,
        format_duration(seconds),
        format_duration(peer_seconds),
        *format_speedup_and_goal(seconds, peer_seconds, 2),
    )


def make_large_cases(client, peer):
    """Maps each label to (pairscore's function, the peer's function). Both return the score."""
    pair = rng.normal(size=(2, ROW_COUNT))
    lists = pair.tolist()
    series = [pd.Series(values, rng.permutation(ROW_COUNT)) for values in pair]
    chunked = [dask.array.from_array(values, ROW_COUNT // 4) for values in pair]

    def make_batch_case(count):
        batches = list(zip(np.split(pair[0], count), np.split(pair[1], count), strict=True))
        return partial(score_batches, client, batches), partial(peer.score_concatenated, batches)

    return {
        "Python, arrays": (lambda: client.score(*pair).score, partial(peer.score, *pair)),
        "Python, lists": (lambda: client.score(*lists).score, partial(peer.score, *lists)),
        "Python, shuffled Series with `align`; the peer reindexes": (
            lambda: client.score(*series, adapt="align").score,
            partial(peer.score_aligned, *series),
        ),
        "Python, 10 `batches`; the peer concatenates them": make_batch_case(10),
        "Python, 1,000 `batches`; the peer concatenates them": make_batch_case(1000),
        "Dask, 4 chunks on threads; the peer is Dask's `mean`": (
            lambda: pairscore.dask.score(*chunked, client=client).score,
            partial(peer.score_chunks, *chunked),
        ),
    }


def compare_large_inputs(client, url, peer):
    def print_case(name, seconds, peer_seconds, hashing_seconds):
        print_row(
            name,
            format_duration(seconds),
            format_duration(peer_seconds),
            format_speedup(seconds, peer_seconds),
            format_duration(hashing_seconds),
            *format_speedup_and_goal(seconds, hashing_seconds, 2),
        )

    print_header(
        f"{ROW_COUNT:,} rows", "pairscore", "Peer", "Ratio", "Peer with SHA-256", "Ratio", "Goal"
    )
    peer_times = {}
    for name, (run_client, run_peer) in make_large_cases(client, peer).items():
        assert_scores_agree(run_client(), run_peer(with_sha256=False))
        peer_times[name] = [
            time_median(partial(run_peer, with_sha256=flag)) for flag in (False, True)
        ]
        print_case(name, time_median(run_client), *peer_times[name])

    pairs = [tuple(rng.normal(size=(2, ROW_COUNT)))] * 10
    many_seconds = time_median(lambda: client.score_many(pairs)) / len(pairs)
    library_times = run_program("library", url, ROW_COUNT, 30, 30)
    print_case("Python, `score_many`, per pair", many_seconds, *peer_times["Python, arrays"])
    print_case("C, `pairscore_score`", library_times["single"], *peer_times["Python, arrays"])
    print_case(
        "C, `pairscore_score_many`, per pair", library_times["many"], *peer_times["Python, arrays"]
    )


def time_mlflow(store):
    """Returns the seconds per run of `import`, plain reading, `sync` and plain tagging."""
    name = uuid.uuid4().hex
    experiment_id = store.create_experiment(name)
    for _ in range(RUN_COUNT):
        store.log_metric(store.create_run(experiment_id).info.run_id, "mse", 0.5)

    def read_histories():
        for run in store.search_runs([experiment_id]):
            store.get_metric_history(run.info.run_id, "mse")

    def set_tags():
        for run in store.search_runs([experiment_id]):
            store.log_batch(run.info.run_id, tags=[RunTag(key, "value") for key in "abc"])

    read_histories()
    with start_daemon() as daemon, pairscore.connect(server=daemon.url) as client:
        run_import = partial(import_runs, client, store, experiments=[name])
        jobs = run_import, read_histories, partial(sync_runs, client, store), set_tags
        times = [time_once(job) / RUN_COUNT for job in jobs]
    assert (
        len(store.search_runs([experiment_id], "tags.`pairscore.mse.status` = 'hold'")) == RUN_COUNT
    )
    return times


def compare_mlflow_commands(store):
    """These commands have no peer, so each is compared with the MLflow calls that it requires."""
    import_seconds, read_seconds, sync_seconds, tag_seconds = np.median(
        [time_mlflow(store) for _ in range(ROUND_COUNT)], 0
    )
    print_header("MLflow runs", "pairscore", "MLflow calls only", "Ratio")
    for name, seconds, floor_seconds in [
        ("`import`, compared with reading each metric history", import_seconds, read_seconds),
        ("`sync`, compared with setting three tags per run", sync_seconds, tag_seconds),
    ]:
        print_row(
            name,
            format_rate(seconds),
            format_rate(floor_seconds),
            format_speedup(seconds, floor_seconds),
        )


def main():
    print_section(
        "Clients",
        f"The peer is scikit-learn's `mean_squared_error` followed by `log_metric` of "
        f"{MLFLOW_NAME} on a SQLite store. For large inputs, a second peer column adds "
        "hashlib's SHA-256 of both arrays, which pairscore always computes. The goal applies to "
        "that column.",
    )
    with (
        create_tracking_store() as (store, experiment_id),
        start_daemon() as daemon,
        pairscore.connect(server=daemon.url) as client,
    ):
        peer = Peer(store, experiment_id)
        compare_small_inputs(client, daemon.url, peer)
        compare_large_inputs(client, daemon.url, peer)
        compare_mlflow_commands(store)


if __name__ == "__main__":
    main()
