"""Compares each metric's arithmetic, and a recorded report of ten metrics, with scikit-learn."""

import itertools
import time
import tracemalloc
from functools import partial

import numpy as np
import pairscore
import sklearn
from bench_kernels import time_metric
from harness.peers import OTHER_METRICS, SKLEARN_METRICS
from measurement import assert_scores_agree, measure_interleaved, scale_size, time_median
from mlflow.entities import Metric
from mlflow_store import MLFLOW_NAME, create_tracking_store
from reporting import (
    format_duration,
    format_goal,
    format_megabytes,
    format_number,
    format_speedup,
    format_speedup_and_goal,
    print_header,
    print_row,
    print_section,
)
from servers import start_daemon

ROW_COUNT = scale_size(1_000_000)
REPORT_METRICS = [
    *("mse", "rmse", "mae", "r2", "explained-variance"),
    *("max-error", "mape", "median-ae", "msle", "pinball@0.9"),
]
REQUEST_MEMORY_FACTOR_MAX = 1.2

rng = np.random.default_rng(0)
target = rng.lognormal(2, 0.5, ROW_COUNT)
prediction = target * rng.lognormal(0, 0.2, ROW_COUNT)
weights = rng.random(ROW_COUNT)


def compare_metric(metric, library, compute, sample_weight=None):
    inputs = {"target": target, "prediction": prediction}
    run_peer = partial(compute, target, prediction)
    if sample_weight is not None:
        inputs["weights"] = sample_weight
        run_peer = partial(run_peer, sample_weight=sample_weight)
    seconds, peer_seconds = time_metric(inputs, run_peer(), metric=metric), time_median(run_peer)
    speedup, goal = format_speedup_and_goal(seconds, peer_seconds, 2)
    print_row(
        f"`{metric}`",
        format_duration(seconds),
        library,
        format_duration(peer_seconds),
        speedup,
        goal if library == "scikit-learn" else "",
    )


def compare_arithmetic():
    headings = f"{ROW_COUNT:,} rows", "pairscore", "Peer", "Its time", "Ratio", "Goal"
    print_header(*headings)
    for metric, compute in SKLEARN_METRICS.items():
        compare_metric(metric, "scikit-learn", compute)
    for metric, (library, compute) in OTHER_METRICS.items():
        compare_metric(metric, library, compute)
    print_header(*headings)
    for metric, compute in SKLEARN_METRICS.items():
        if metric != "max-error":
            compare_metric(f"weighted-{metric}", "scikit-learn", compute, weights)


def measure_python_peak_bytes(action):
    """The peak of the allocations by Python and NumPy during `action`."""
    tracemalloc.start()
    action()
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return peak_bytes


def compute_sklearn_report():
    return [SKLEARN_METRICS[metric](target, prediction) for metric in REPORT_METRICS]


def compare_report(daemon, client, store, run_id):
    steps = itertools.count()

    def run_client():
        return [result.score for result in client.score(target, prediction, metric=REPORT_METRICS)]

    def run_peer():
        timestamp, step = int(time.time() * 1000), next(steps)
        rows = zip(REPORT_METRICS, compute_sklearn_report(), strict=True)
        metrics = [Metric(name.replace("@", "_"), score, timestamp, step) for name, score in rows]
        store.log_batch(run_id, metrics=metrics)
        return [metric.value for metric in metrics]

    idle_bytes = daemon.get_memory_bytes()
    for score, peer_score in zip(run_client(), run_peer(), strict=True):
        assert_scores_agree(score, peer_score)
    daemon_bytes = daemon.get_memory_bytes("VmHWM") - idle_bytes
    actions = (
        run_client,
        run_peer,
        compute_sklearn_report,
        partial(client.score, target, prediction),
    )
    seconds, peer_seconds, sklearn_seconds, mse_seconds = measure_interleaved(
        *(partial(time_median, action) for action in actions)
    )

    print_header(f"Ten metrics of {ROW_COUNT:,} rows", "pairscore", "Peer", "Ratio", "Goal")
    print_row(
        "Scored and recorded from Python",
        format_duration(seconds),
        format_duration(peer_seconds),
        *format_speedup_and_goal(seconds, peer_seconds, 5),
    )
    for name, client_seconds, baseline_seconds in [
        ("The same, but the peer records nothing", seconds, sklearn_seconds),
        (
            "The floor: pairscore transfers, hashes and records `mse` alone",
            mse_seconds,
            peer_seconds,
        ),
    ]:
        print_row(
            name,
            format_duration(client_seconds),
            format_duration(baseline_seconds),
            format_speedup(client_seconds, baseline_seconds),
            "",
        )
    client_bytes, peer_bytes = map(measure_python_peak_bytes, (run_client, run_peer))
    request_factor = daemon_bytes / (target.nbytes + prediction.nbytes)
    print_row(
        "Peak additional memory",
        f"{format_megabytes(client_bytes)} in Python, {format_megabytes(daemon_bytes)} in the "
        f"daemon, which is {format_number(request_factor)} times the request",
        format_megabytes(peer_bytes),
        "",
        format_goal(
            f"{REQUEST_MEMORY_FACTOR_MAX} times the request",
            request_factor <= REQUEST_MEMORY_FACTOR_MAX,
        ),
    )


def main():
    print_section(
        "Metrics",
        "The first two tables time the daemon's arithmetic on one thread, with input validation "
        f"and the reference check. The peer is scikit-learn {sklearn.__version__} where it has the "
        f"metric. The report has {', '.join(f'`{metric}`' for metric in REPORT_METRICS)}; its peer "
        f"is scikit-learn followed by `log_batch` of {MLFLOW_NAME} on a SQLite store.",
    )
    compare_arithmetic()
    with (
        create_tracking_store() as (store, experiment_id),
        start_daemon() as daemon,
        pairscore.connect(server=daemon.url) as client,
    ):
        compare_report(daemon, client, store, store.create_run(experiment_id).info.run_id)


if __name__ == "__main__":
    main()
