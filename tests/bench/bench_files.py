"""Times scoring files with the CLI, from process start to exit."""

import itertools
import json
import os
import sys
from functools import partial

import numpy as np
import polars as pl
from harness.daemon import wait_until
from harness.paths import BUILD
from measurement import (
    assert_scores_agree,
    capture_output,
    make_temporary_directory,
    measure_interleaved,
    profile_command,
    scale_size,
    time_once,
)
from reporting import (
    format_duration,
    format_goal,
    format_megabytes,
    format_speedup,
    format_speedup_and_goal,
    print_header,
    print_row,
    print_section,
)
from servers import start_daemon

CSV_ROW_COUNT = scale_size(1_000_000)
ARRAY_ROW_COUNT = scale_size(250_000_000)
CHUNK_ROW_COUNT = scale_size(10_000_000)
CLI_COMMAND = [BUILD / "pairscore", "--json"]
rng = np.random.default_rng(0)

POLARS_SCRIPT = """
import sys, polars as pl
error = pl.col("prediction") - pl.col("target")
scan = pl.scan_parquet if sys.argv[1].endswith(".parquet") else pl.scan_csv
print(scan(sys.argv[1]).select((error**2).mean()).collect().item())
"""
PANDAS_SCRIPT = """
import sys, pandas, sklearn.metrics
frame = pandas.read_csv(sys.argv[1])
print(sklearn.metrics.mean_squared_error(frame["target"], frame["prediction"]))
"""
NUMPY_SCRIPT = """
import hashlib, sys, numpy as np
target, prediction = (np.load(path, mmap_mode="r") for path in sys.argv[1:])
digests = [hashlib.sha256(array).digest() for array in (target, prediction)]
print(np.mean((prediction - target) ** 2))
"""


def score_with_cli(path, *daemon_options):
    columns = ["--target", "target", "--prediction", "prediction"]
    output = capture_output(*CLI_COMMAND, *daemon_options, "score", path, *columns)
    return json.loads(output)["score"]


def score_with_script(path, source):
    return float(capture_output(sys.executable, "-c", source, path))


def compare_csv(directory, daemon, row_count):
    path = directory / f"{row_count}.csv"
    with path.open("w") as file:
        file.write("target,prediction\n")
        for start in range(0, row_count, CSV_ROW_COUNT):
            values = rng.normal(size=(min(row_count - start, CSV_ROW_COUNT), 2)).tolist()
            file.writelines(f"{y!r},{p!r}\n" for y, p in values)
        file.flush()
        os.fsync(file.fileno())
    ledger_paths = (directory / f"{row_count}-{index}.db" for index in itertools.count())
    scorers = [
        partial(score_with_cli, path, "--server", daemon.url),
        lambda: score_with_cli(path, "--ledger", next(ledger_paths)),
        partial(score_with_script, path, POLARS_SCRIPT),
        partial(score_with_script, path, PANDAS_SCRIPT),
    ]
    for scorer in scorers:
        assert_scores_agree(scorers[0](), scorer())
    warm_seconds, cold_seconds, polars_seconds, pandas_seconds = measure_interleaved(
        *[partial(time_once, scorer) for scorer in scorers]
    )
    for name, seconds in [("running", warm_seconds), ("started on a new ledger", cold_seconds)]:
        print_row(
            f"{row_count:,}",
            name,
            format_duration(seconds),
            format_duration(polars_seconds),
            *format_speedup_and_goal(seconds, polars_seconds, 2),
            format_duration(pandas_seconds),
            format_speedup(seconds, pandas_seconds),
        )
    wait_until(lambda: not any(directory.glob("*.sock")), "the on-demand daemons have exited")


def compare_csv_sizes(directory, daemon):
    print_header(
        *["CSV rows", "Daemon", "pairscore", "polars", "Ratio", "Goal"],
        *["pandas and scikit-learn", "Ratio"],
    )
    for row_count in (100, CSV_ROW_COUNT, 10 * CSV_ROW_COUNT):
        compare_csv(directory, daemon, row_count)


def compare_parquet(directory, daemon):
    print_header("Parquet rows", "pairscore", "polars", "Ratio")
    for row_count in (100, CSV_ROW_COUNT, 10 * CSV_ROW_COUNT):
        path = directory / f"{row_count}.parquet"
        target, prediction = rng.normal(size=(2, row_count))
        pl.DataFrame({"target": target, "prediction": prediction}).write_parquet(path)
        os.sync()  # Otherwise the ledger's syncs wait for the file's pages.
        scorers = [
            partial(score_with_cli, path, "--server", daemon.url),
            partial(score_with_script, path, POLARS_SCRIPT),
        ]
        assert_scores_agree(*[scorer() for scorer in scorers])
        seconds = measure_interleaved(*[partial(time_once, scorer) for scorer in scorers])
        print_row(f"{row_count:,}", *map(format_duration, seconds), format_speedup(*seconds))


def write_array(path):
    with path.open("wb") as file:
        header = {"descr": "<f8", "fortran_order": False, "shape": (ARRAY_ROW_COUNT,)}
        np.lib.format.write_array_header_1_0(file, header)
        for _ in range(ARRAY_ROW_COUNT // CHUNK_ROW_COUNT):
            rng.random(CHUNK_ROW_COUNT).tofile(file)
        file.flush()
        os.fsync(file.fileno())  # Otherwise the ledger's syncs wait for these pages.
    return path


def compare_npy(directory, daemon):
    paths = [write_array(directory / name) for name in ("target.npy", "prediction.npy")]
    command = [*CLI_COMMAND, "--server", daemon.url, "score", *paths]
    output, seconds, peak_bytes = profile_command(command, daemon.process.pid)
    expected, peer_seconds, (peer_peak_bytes,) = profile_command(
        [sys.executable, "-c", NUMPY_SCRIPT, *paths]
    )
    assert_scores_agree(json.loads(output)["score"], float(expected))
    print_header(
        f"Two .npy files of {format_megabytes(8 * ARRAY_ROW_COUNT)}",
        *["pairscore", "NumPy and hashlib", "Ratio or goal"],
    )
    print_row(
        "Time",
        format_duration(seconds),
        format_duration(peer_seconds),
        format_speedup(seconds, peer_seconds),
    )
    cli_peak, daemon_peak = map(format_megabytes, peak_bytes)
    print_row(
        "Peak anonymous memory",
        f"{cli_peak} in the CLI, {daemon_peak} in the daemon",
        format_megabytes(peer_peak_bytes),
        format_goal("300 MB each", max(peak_bytes) < 300e6),
    )


def main():
    print_section("Files", "Time from process start to exit, with the files in the page cache.")
    for compare in (compare_csv_sizes, compare_parquet, compare_npy):
        with make_temporary_directory() as directory, start_daemon() as daemon:
            compare(directory, daemon)


if __name__ == "__main__":
    main()
