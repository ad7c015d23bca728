"""Compares the metric layer with NumPy, scikit-learn and pandas, without a socket or ledger."""

from functools import partial

import numpy as np
import pandas as pd
import sklearn
from harness.daemon import list_kernels
from harness.rpc import pack
from measurement import (
    SECONDS_PER_MEASUREMENT,
    assert_scores_agree,
    make_temporary_directory,
    run_program,
    scale_size,
    time_median,
)
from reporting import (
    format_duration,
    format_speedup,
    format_speedup_and_goal,
    print_header,
    print_row,
    print_section,
)
from sklearn import metrics

MILLION = scale_size(1_000_000)
SKLEARN_METRICS = {
    "mse": metrics.mean_squared_error,
    "rmse": metrics.root_mean_squared_error,
    "mae": metrics.mean_absolute_error,
    "r2": metrics.r2_score,
    "weighted-mse": metrics.mean_squared_error,
    "multi-output-mse": metrics.mean_squared_error,
}
rng = np.random.default_rng(0)


def make_noisy_pair(*shape):
    target = rng.normal(10, 3, shape)
    return {"target": target, "prediction": target + rng.normal(size=shape)}


def time_metric(inputs, expected, call="score", metric="mse", kernel=()):
    with make_temporary_directory() as directory:
        path = directory / "inputs"
        path.write_bytes(pack(inputs))
        result = run_program("metric", call, metric, SECONDS_PER_MEASUREMENT, path, *kernel)
    assert_scores_agree(result["score"], expected)
    return result["seconds"]


def compute_numpy_mse(target, prediction):
    return np.mean((prediction - target) ** 2)


def compare_sizes():
    print_header(
        *["mse, time per row", "Kernel only", "NumPy", "Ratio", "Goal"],
        *["Full call", "Ratio to NumPy", "scikit-learn", "Ratio", "Goal"],
    )
    for row_count in (100, 1000, 10_000, scale_size(100_000), MILLION, 10 * MILLION):
        pair = make_noisy_pair(row_count)
        kernel_seconds, call_seconds = (
            time_metric(pair, compute_numpy_mse(**pair), call) for call in ("kernel", "score")
        )
        numpy_seconds = time_median(partial(compute_numpy_mse, **pair))
        sklearn_seconds = time_median(partial(metrics.mean_squared_error, *pair.values()))
        print_row(
            f"{row_count:,} rows",
            format_duration(kernel_seconds / row_count),
            format_duration(numpy_seconds / row_count),
            *format_speedup_and_goal(
                kernel_seconds, numpy_seconds, 2 if row_count == 10 * MILLION else 1
            ),
            format_duration(call_seconds / row_count),
            format_speedup(call_seconds, numpy_seconds),
            format_duration(sklearn_seconds / row_count),
            *format_speedup_and_goal(call_seconds, sklearn_seconds, 2),
        )


def make_contract_case(metric, row_count):
    """Returns a label, the inputs, and a function that scores them with scikit-learn."""
    name, inputs = f"`{metric}`", make_noisy_pair(row_count)
    if metric == "multi-output-mse":
        name, inputs = f"{name}, 4 outputs", make_noisy_pair(row_count, 4)
    run_peer = partial(SKLEARN_METRICS[metric], *inputs.values())
    if metric == "weighted-mse":
        inputs["weights"] = rng.random(row_count)
        run_peer = partial(run_peer, sample_weight=inputs["weights"])
    return name, inputs, run_peer


def compare_contracts():
    print_header("Contract", "Rows", "pairscore", "scikit-learn", "Ratio", "Goal")
    for metric in SKLEARN_METRICS:
        for row_count in (1000, MILLION):
            name, inputs, run_peer = make_contract_case(metric, row_count)
            seconds, peer_seconds = (
                time_metric(inputs, run_peer(), metric=metric),
                time_median(run_peer),
            )
            print_row(
                name,
                f"{row_count:,}",
                format_duration(seconds),
                format_duration(peer_seconds),
                *format_speedup_and_goal(seconds, peer_seconds, 2),
            )


def compare_kernels():
    kernel_names = list_kernels()

    def compare_case(name, inputs, run_peer, **options):
        peer_seconds = time_median(run_peer)
        times = [
            time_metric(inputs, run_peer(), kernel=[kernel], **options) for kernel in kernel_names
        ]
        print_row(
            name,
            format_duration(peer_seconds),
            *(
                f"{format_duration(seconds)}, {format_speedup(seconds, peer_seconds)}"
                for seconds in times
            ),
        )

    print_header("By kernel", "Peer", *(f"`{name}`" for name in kernel_names))
    for row_count in (10_000, scale_size(100_000), MILLION, 10 * MILLION):
        pair = make_noisy_pair(row_count)
        name = f"Kernel only, {row_count:,} rows, peer NumPy"
        compare_case(name, pair, partial(compute_numpy_mse, **pair), call="kernel")
    for metric in SKLEARN_METRICS:
        name, inputs, run_peer = make_contract_case(metric, MILLION)
        compare_case(
            f"{name}, {MILLION:,} rows, peer scikit-learn", inputs, run_peer, metric=metric
        )


def compare_code_paths():
    pair, large_pair = make_noisy_pair(MILLION), make_noisy_pair(10 * MILLION)
    target, prediction = pair.values()
    tie_pair = {
        "target": np.zeros(MILLION),
        "prediction": np.tile([1, 2**-27, 2**-27, 0], MILLION // 4),
    }
    tiny_values = rng.random(MILLION) * 2.0 ** rng.integers(-1000, -490, MILLION)
    skewed_pair = {side: np.exp(values) for side, values in pair.items()}
    cases = [
        ("A perfect prediction", {"target": target, "prediction": target}, {}),
        ("float32, widened", {"target": target, "prediction": prediction.astype("f4")}, {}),
        ("int64, widened", {side: values.astype("i8") for side, values in pair.items()}, {}),
        ("Exact fallback: a rounding tie", tie_pair, {}),
        (
            "Exact fallback: squares that underflow",
            {"target": -tiny_values, "prediction": tiny_values},
            {},
        ),
        ("`part` and `merge`", pair, {"call": "part"}),
        ("`part` and `merge`, log-normal values", skewed_pair, {"call": "part"}),
        ("`part` and `merge`, ten times the rows", large_pair, {"call": "part"}),
        ("`diagnose`", pair, {"call": "diagnose"}),
        ("`diagnose`, ten times the rows", large_pair, {"call": "diagnose"}),
    ]
    print_header(f"mse of {MILLION:,} rows, time per row", "pairscore", "scikit-learn", "Ratio")
    for name, inputs, options in cases:
        run_peer = partial(metrics.mean_squared_error, *inputs.values())
        seconds, peer_seconds = time_metric(inputs, run_peer(), **options), time_median(run_peer)
        row_count = len(inputs["target"])
        print_row(
            name,
            format_duration(seconds / row_count),
            format_duration(peer_seconds / row_count),
            format_speedup(seconds, peer_seconds),
        )


def merge_and_score(target_frame, prediction_frame):
    joined = target_frame.merge(prediction_frame, on="id")
    return compute_numpy_mse(joined["target"].to_numpy(), joined["prediction"].to_numpy())


def compare_alignment():
    print_header(f"`align` on {MILLION:,} ids", "pairscore", "pandas merge", "Ratio", "Goal")
    sparse_ids, order = rng.permutation(10 * MILLION)[:MILLION], rng.permutation(MILLION)
    for name, ids in [
        ("Strings", np.char.mod("row-%08d", sparse_ids)),
        ("Scattered integers", sparse_ids),
        ("Row numbers", rng.permutation(MILLION)),
    ]:
        inputs = make_noisy_pair(MILLION)
        inputs |= {"prediction": inputs["prediction"][order]}
        inputs |= {"target_ids": ids.tolist(), "prediction_ids": ids[order].tolist()}
        frames = [
            pd.DataFrame({"id": inputs[f"{side}_ids"], side: inputs[side]})
            for side in ("target", "prediction")
        ]
        run_peer = partial(merge_and_score, *frames)
        seconds, peer_seconds = time_metric(inputs, run_peer()), time_median(run_peer)
        print_row(
            name,
            format_duration(seconds),
            format_duration(peer_seconds),
            *format_speedup_and_goal(seconds, peer_seconds, 2),
        )


def main():
    print_section(
        "Arithmetic",
        "A full call runs input validation, the kernel and the reference check, on one thread. "
        f"The peers are NumPy {np.__version__} (`mean((p - y) ** 2)`), scikit-learn "
        f"{sklearn.__version__} and pandas {pd.__version__}; their results are not correctly "
        "rounded.",
    )
    compare_sizes()
    compare_contracts()
    compare_kernels()
    compare_code_paths()
    compare_alignment()


if __name__ == "__main__":
    main()
