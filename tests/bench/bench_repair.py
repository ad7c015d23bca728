"""Times the CLI's bulk commands at two ledger sizes, and MLflow's equivalents where they exist."""

import json
import subprocess

import numpy as np
from artifacts import make_artifact, register_versions
from harness.paths import BUILD
from measurement import make_command, make_temporary_directory, scale_size, time_median, time_once
from mlflow_store import MLFLOW_NAME, create_tracking_store
from reporting import (
    format_duration,
    format_number,
    format_speedup_and_goal,
    print_header,
    print_row,
    print_section,
)
from servers import start_daemon
from sklearn.metrics import mean_squared_error

SMALL_COUNT, LARGE_COUNT, RUN_COUNT = scale_size(20_000), scale_size(200_000), scale_size(200)
RETAINED_INTERVAL = 10  # Every tenth artifact has a retained pair.
rng = np.random.default_rng(0)


def attach_pair(artifact):
    target, prediction = rng.normal(size=(2, 612))
    pair = {"target": target, "prediction": prediction[:, None], "trusted": True}
    return {key: artifact[key] for key in ("id", "score")} | {"metric_version": "broken"} | pair


def fill_ledger(client, count):
    register_versions(client)
    for start in range(0, count, 1000):
        indexes = range(start, min(start + 1000, count))
        batch = [
            make_artifact(i) if i % RETAINED_INTERVAL else attach_pair(make_artifact(i))
            for i in indexes
        ]
        client.call("artifact.import", artifacts=batch)


def time_commands(count):
    """Maps each command's label to its seconds per processed artifact."""
    with start_daemon() as daemon:
        client, directory = daemon.connect(), daemon.ledger.parent
        fill_ledger(client, count)

        def time_command(*arguments):
            command = make_command(BUILD / "pairscore", "--server", daemon.url, *arguments)
            with (directory / "output").open("w") as output_file:
                return time_once(lambda: subprocess.run(command, stdout=output_file, check=True))

        times = {
            "`list --csv`": time_command("list", "--csv") / count,
            "`log`": time_command("--json", "log") / count,
            "`report`": time_command("report", "-o", directory / "report.html") / count,
            "`verify`": time_command("verify") / count,
            "`backup`": time_command("backup", directory / "backup.db") / count,
            "`recompute`, 612 rows": time_command(
                "recompute", "--adapt", "column", "--unexplained", "--reason", "benchmark"
            )
            / (count // RETAINED_INTERVAL),
        }
        seconds = time_command("--json", "version", "add", "unknown", "--affected")
        changed_count = json.loads((directory / "output").read_text())["changed"]
        counts = {group["reason"]: group["count"] for group in client.call("status")["counts"]}
        assert counts["recomputed"] == count // RETAINED_INTERVAL
        return times | {"`version add`, reclassifying": seconds / changed_count}


def time_mlflow():
    with create_tracking_store() as (store, experiment_id), make_temporary_directory() as directory:
        run_ids = [store.create_run(experiment_id).info.run_id for _ in range(RUN_COUNT)]
        for run_id in run_ids:
            store.log_metric(run_id, "mse", 0.5)
        paths = [directory / name for name in ("target.npy", "prediction.npy")]
        for path in paths:
            np.save(path, rng.normal(size=612))

        def recompute_score():
            store.log_metric(run_ids[0], "recomputed", mean_squared_error(*map(np.load, paths)))

        return {
            "`list --csv`": time_median(lambda: store.search_runs([experiment_id])) / RUN_COUNT,
            "`recompute`, 612 rows": time_median(recompute_score),
            "`version add`, reclassifying": time_median(
                lambda: store.set_tag(run_ids[0], "status", str(rng.random()))
            ),
        }


def main():
    print_section(
        "Repair and export",
        f"CLI commands, in time per processed artifact. The peer is {MLFLOW_NAME}: `search_runs` "
        "for `list`; `numpy.load`, scikit-learn and `log_metric` for `recompute`; and `set_tag` "
        "for `version add`. It has no equivalent of the other commands.",
    )
    peer_times = time_mlflow()
    small_times, large_times = time_commands(SMALL_COUNT), time_commands(LARGE_COUNT)
    size_headings = [f"{count:,} artifacts" for count in (SMALL_COUNT, LARGE_COUNT)]
    print_header("Command", *size_headings, "Growth", "Peer", "Ratio", "Goal")
    for name, seconds in large_times.items():
        peer_seconds = peer_times.get(name)
        peer_cells = (
            [format_duration(peer_seconds), *format_speedup_and_goal(seconds, peer_seconds, 2)]
            if peer_seconds
            else [""] * 3
        )
        print_row(
            name,
            format_duration(small_times[name]),
            format_duration(seconds),
            f"{format_number(seconds / small_times[name])}x",
            *peer_cells,
        )


if __name__ == "__main__":
    main()
