"""Times importing historical scores with the CLI, and querying them over the socket."""

import json
import os
from functools import partial

from artifacts import FIRST_TIMESTAMP, make_artifact, make_digest, register_versions
from harness.paths import BUILD
from measurement import measure_interleaved, profile_command, scale_size, time_median, time_once
from mlflow_store import MLFLOW_NAME, create_tracking_store
from reporting import (
    format_duration,
    format_goal,
    format_megabytes,
    format_number,
    format_rate,
    format_speedup,
    print_header,
    print_row,
    print_section,
)
from servers import start_daemon

SMALL_COUNT, LARGE_COUNT = scale_size(100_000), scale_size(1_000_000)


def time_mlflow_run():
    with create_tracking_store() as (client, experiment_id):

        def log_run():
            run = client.create_run(experiment_id, tags={"mlflow.source.git.commit": "sound"})
            client.log_metric(run.info.run_id, "mse", 0.5)

        return time_median(log_run)


def import_range(daemon, start, end):
    """Returns the seconds per artifact, and the peak memory of the CLI and the daemon."""
    manifest = daemon.ledger.with_name("manifest.jsonl")
    with manifest.open("w") as file:
        file.writelines(json.dumps(make_artifact(index)) + "\n" for index in range(start, end))
        file.flush()
        os.fsync(file.fileno())  # Otherwise the ledger's syncs wait for these pages.
    command = [BUILD / "pairscore", "--server", daemon.url, "import", manifest]
    _, seconds, peak_bytes = profile_command(command, daemon.process.pid)
    assert sum(group["count"] for group in daemon.connect().call("status")["counts"]) == end
    return seconds / (end - start), peak_bytes


def print_import(daemon, start, end, peer_seconds):
    seconds, peak_bytes = import_range(daemon, start, end)
    print_row(
        f"{end - start:,} artifacts into a ledger of {start:,}",
        format_rate(seconds),
        format_rate(peer_seconds),
        format_speedup(seconds, peer_seconds),
        format_goal("25,000/s", seconds <= 1 / 25_000),
        *map(format_megabytes, peak_bytes),
    )


def make_queries(snapshot_time):
    """Maps each label to (method, parameters, whether the list is non-empty or None)."""
    filters = {
        "no filter": {},
        "newest first": {"newest": True},
        "status": {"status": "hold"},
        "reason": {"reason": "unpaired_shapes"},
        "reason, rare": {"reason": "no_evidence"},
        "metric": {"metric": "mse"},
        "metric, rare": {"metric": "mae"},
        "version": {"version": "sound"},
        "version, rare": {"version": "rare"},
        "evaluation": {"evaluation": "holdout-7"},
        "evaluation, rare": {"evaluation": "rare"},
        "label": {"label": "team=team-3"},
        "label, rare": {"label": "team=rare"},
        "time": {"since": FIRST_TIMESTAMP + 60 * SMALL_COUNT // 2},
        "time, rare": {"since": FIRST_TIMESTAMP + 60 * 1000, "until": FIRST_TIMESTAMP + 60 * 1049},
        "digest": {"sha256": make_digest("target 7")},
        "digest, rare": {"sha256": make_digest(1234)},
        "status as of a time": {"status": "valid", "as_of": snapshot_time},
        "three filters": {"status": "quarantined", "version": "broken", "label": "team=team-3"},
    }
    unmatched_filters = {
        "refusals, no match": {"decision": "rejected"},
        "status, no match": {"status": "recomputable"},
        "two common filters, empty intersection": {"status": "hold", "evaluation": "holdout-4"},
    }
    return {
        "`show`": ("artifact.get", {"id": make_artifact(1234)["id"]}, None),
        "`gate` of ten": ("gate", {"ids": [make_artifact(97 * i)["id"] for i in range(10)]}, None),
        **{
            f"`list`: {name}": ("artifact.list", parameters, True)
            for name, parameters in filters.items()
        },
        **{
            f"`list`: {name}": ("artifact.list", parameters, False)
            for name, parameters in unmatched_filters.items()
        },
    }


def make_timers(client, snapshot_time):
    """Maps each query's label to a function that times the query."""
    timers = {}
    for name, (method, parameters, expects_match) in make_queries(snapshot_time).items():
        call = partial(client.call, method, **parameters)
        assert expects_match is None or bool(call()["artifacts"]) == expects_match, name
        timers[name] = partial(time_once, call)
    return timers


def print_queries(small_timers, large_timers):
    print_header(
        "Query", f"{SMALL_COUNT:,} artifacts", f"{LARGE_COUNT:,} artifacts", "Growth", "Goal"
    )
    for name, timer in small_timers.items():
        small_seconds, large_seconds = measure_interleaved(
            timer, large_timers[name], round_count=scale_size(200)
        )
        growth = large_seconds / small_seconds
        goal = format_goal("5 ms and 2x", large_seconds <= 5e-3 and growth <= 2)
        print_row(
            name,
            format_duration(small_seconds),
            format_duration(large_seconds),
            f"{format_number(growth)}x",
            goal,
        )


def main():
    print_section(
        "History",
        f"The import reads JSON Lines. Its peer is {MLFLOW_NAME} creating a run with one metric. "
        "Memory is peak anonymous memory. Query times include decoding in Python, and `list` "
        "fetches the first page of 100 artifacts.",
    )
    peer_seconds = time_mlflow_run()
    with start_daemon() as small_daemon, start_daemon() as large_daemon:
        clients = [register_versions(daemon.connect()) for daemon in (small_daemon, large_daemon)]
        print_header(
            "Import", "pairscore", "MLflow", "Ratio", "Goal", "CLI memory", "Daemon memory"
        )
        import_range(small_daemon, 0, SMALL_COUNT)
        print_import(large_daemon, 0, SMALL_COUNT, peer_seconds)
        snapshot_time = clients[0].call("ping")["now"]
        print_import(large_daemon, SMALL_COUNT, LARGE_COUNT, peer_seconds)
        print_queries(*(make_timers(client, snapshot_time) for client in clients))


if __name__ == "__main__":
    main()
