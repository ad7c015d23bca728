"""Compares the daemon with the peer service, over the socket."""

import os
import re
import time
from pathlib import Path

import numpy as np
from harness.paths import BUILD
from harness.rpc import Client
from measurement import (
    ROUND_COUNT,
    assert_scores_agree,
    capture_output,
    make_temporary_directory,
    measure_interleaved,
    read_memory_bytes,
    run_program,
)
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
from servers import (
    HUGE,
    LARGE,
    MEDIUM,
    PIPELINED,
    SEQUENTIAL,
    start_bare_server,
    start_daemon,
    start_peer,
)

SPEEDUP_GOALS = {SEQUENTIAL: 2, PIPELINED: 3, MEDIUM: 2, LARGE: 2, HUGE: 3}
CORE_COUNT = len(os.sched_getaffinity(0))


def measure_floors():
    with make_temporary_directory() as directory:
        return run_program("floors", directory / "synced")


def print_machine():
    cpu = re.search(r"model name\s*: (.*)|$", Path("/proc/cpuinfo").read_text())[1]
    version = ", ".join(capture_output(BUILD / "pairscored", "--version").splitlines())
    print_section(
        "Machine and floors", f"{cpu or os.uname().machine}, {CORE_COUNT} cores. {version}."
    )
    floors = measure_floors()
    print_header("Floor", "Time")
    print_row("One page written and synced", format_duration(floors["sync"]))
    print_row(
        "One page written and synced after 4 ms idle", format_duration(floors["sync_after_pause"])
    )
    print_row("One round trip on a Unix socket", format_duration(floors["round_trip"]))
    print_row("SHA-256 of one row, on one thread", format_duration(floors["hash"]))
    print_row("Copying one row through a Unix socket", format_duration(floors["transfer"]))


def time_floor(load):
    """Returns the floor of the seconds between replies. Not cached, because CPU speed drifts."""
    if load.connection_count > 1:
        with start_bare_server() as server:
            return load.time_request(server.socket)
    floors = measure_floors()
    if load is SEQUENTIAL:
        return floors["sync"] + floors["round_trip"]
    seconds_per_row = max(floors["hash"] / 2, (floors["hash"] + floors["transfer"]) / CORE_COUNT)
    return load.row_count * seconds_per_row + floors["sync_after_pause"] + floors["round_trip"]


def score_once(server):
    target, prediction = np.random.default_rng(0).normal(size=(2, 100))
    with Client.local(server.socket) as client:
        return client.call("score", target=target, prediction=prediction)["score"]


def compare_with_peer(load):
    """Prints one row, and returns the idle, peak and final memory of both servers."""
    with start_daemon() as daemon, start_peer() as peer:

        def read_memory(field):
            return [read_memory_bytes(server.process.pid, field) for server in (daemon, peer)]

        assert_scores_agree(score_once(daemon), score_once(peer))
        idle = read_memory("VmRSS")
        floor_seconds, peer_seconds, seconds = measure_interleaved(
            lambda: time_floor(load),
            lambda: load.time_request(peer.socket),
            lambda: load.time_request(daemon.socket),
            round_count=2 * ROUND_COUNT + 1,
        )
        speedup_cell, goal_cell = format_speedup_and_goal(
            seconds, peer_seconds, SPEEDUP_GOALS[load]
        )
        if load is SEQUENTIAL:
            goal_cell = format_goal(
                f"2x, or within 1.25x of the floor ({format_number(seconds / floor_seconds)}x)",
                peer_seconds / seconds >= 2 or seconds / floor_seconds <= 1.25,
            )
        floor_cell = (
            f"{load.format_speed(floor_seconds)} ({format_speedup(floor_seconds, peer_seconds)})"
        )
        print_row(
            load,
            load.format_speed(seconds),
            load.format_speed(peer_seconds),
            speedup_cell,
            goal_cell,
            floor_cell,
        )
        time.sleep(2 if load is HUGE else 0)
        return idle, read_memory("VmHWM"), read_memory("VmRSS")


def print_memory(memory):
    idle, peak, final = memory[HUGE]
    peak_limit = 1.2 * 16 * HUGE.row_count + 32e6
    print_header("Resident memory", "pairscore", "Peer", "Goal")
    print_row("Idle", *map(format_megabytes, idle), format_goal("15 MB", idle[0] < 15e6))
    print_row(f"Peak: {PIPELINED}", *map(format_megabytes, memory[PIPELINED][1]), "")
    print_row(
        f"Peak: {HUGE}",
        *map(format_megabytes, peak),
        format_goal(format_megabytes(peak_limit), peak[0] < peak_limit),
    )
    print_row("2 s after the last load", *map(format_megabytes, final), "")


def compare_request_modes(load):
    with start_daemon(use_tls=True) as daemon:
        environment = {**os.environ, "PAIRSCORE_TOKEN": daemon.add_token("score")}
        inline_seconds, stored_seconds, tls_seconds = measure_interleaved(
            lambda: load.time_request(daemon.socket),
            lambda: load.time_request("-N", daemon.socket),
            lambda: load.time_request("-a", daemon.certificate.file, daemon.port, env=environment),
        )
    cells = [
        f"{load.format_speed(seconds)} ({format_speedup(seconds, inline_seconds)})"
        for seconds in (stored_seconds, tls_seconds)
    ]
    print_row(load, load.format_speed(inline_seconds), *cells)


def main():
    print_machine()
    print_section("Scoring over the socket", "The peer is `tests/bench/peer_service.py`.")
    print_header("Load", "pairscore", "Peer", "Ratio", "Goal", "Floor")
    print_memory({load: compare_with_peer(load) for load in SPEEDUP_GOALS})
    print_header("Load", "Both arrays sent", "Stored target", "TLS on loopback")
    for load in (SEQUENTIAL, PIPELINED, MEDIUM, LARGE):
        compare_request_modes(load)


if __name__ == "__main__":
    main()
