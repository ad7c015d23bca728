"""Times small requests on a large ledger, and while the daemon runs a background job."""

import json
import subprocess
import time

import numpy as np
from artifacts import make_artifact, register_versions
from harness.paths import BUILD
from harness.rpc import RpcError, encode_request
from measurement import make_command, measure_interleaved, run_program, scale_size, time_once
from reporting import (
    format_duration,
    format_number,
    format_speedup_and_goal,
    print_header,
    print_row,
    print_section,
)
from servers import HUGE, PIPELINED, SEQUENTIAL, start_daemon, start_peer

ENTRY_COUNT = scale_size(1_000_000)
IMPORT_COUNT = scale_size(100_000)


def print_latency(name, server, action):
    """Prints the latency of sequential small requests, measured while `action` runs."""
    command = make_command(
        BUILD / "bench-load", *SEQUENTIAL.make_options(seconds=600), server.socket
    )
    with subprocess.Popen(command, stdout=subprocess.PIPE) as load:
        try:
            time.sleep(0.02)
            seconds = time_once(action)
        finally:
            load.terminate()
        result = json.load(load.stdout)
    cells = [format_duration(result[key]) for key in ("p50", "p99", "max")]
    print_row(name, format_duration(seconds), f"{result['requests']:,}", *cells)


def call_encoded(client, request):
    client.send(request)
    _, outcome = client.receive()
    assert not isinstance(outcome, RpcError) and outcome.get("ok", True), outcome


def print_latencies(daemon, peer):
    def make_huge_job(server):
        return lambda: run_program("load", *HUGE.make_options(seconds=2), server.socket)

    client = daemon.connect()
    register_versions(client)
    import_request = encode_request(
        "artifact.import", {"artifacts": list(map(make_artifact, range(IMPORT_COUNT)))}
    )
    values = np.random.default_rng(0).normal(size=2 * HUGE.row_count)
    put_request = encode_request("array.put", {"name": "large", "array": values})
    print_header(
        "Background job", "Job duration", "Requests", "Median", "99th percentile", "Maximum"
    )
    print_latency("none", daemon, lambda: time.sleep(1))
    print_latency(f"requests of {HUGE.row_count:,} rows", daemon, make_huge_job(daemon))
    print_latency(
        f"storing {len(values):,} values", daemon, lambda: call_encoded(client, put_request)
    )
    print_latency(
        f"importing {IMPORT_COUNT:,} artifacts",
        daemon,
        lambda: call_encoded(client, import_request),
    )
    print_latency("`verify`", daemon, lambda: call_encoded(client, encode_request("verify", {})))
    print_latency("none (peer)", peer, lambda: time.sleep(1))
    print_latency(f"requests of {HUGE.row_count:,} rows (peer)", peer, make_huge_job(peer))


def main():
    with start_daemon() as daemon, start_peer() as peer:
        run_program(
            "load", *PIPELINED.make_options(seconds=0, request_count=ENTRY_COUNT), daemon.socket
        )
        status = daemon.connect().call("status")
        print_section(
            "A large and busy ledger",
            f"pairscore starts with {status['entries']:,} entries of "
            f"{format_number(status['ledger_bytes'] / status['entries'])} bytes each. "
            f"The peer starts with none. Latency is measured with requests of {SEQUENTIAL}.",
        )
        seconds, peer_seconds = measure_interleaved(
            lambda: PIPELINED.time_request(daemon.socket),
            lambda: PIPELINED.time_request(peer.socket),
        )
        print_header("Load", "pairscore", "Peer", "Ratio", "Goal")
        print_row(
            PIPELINED,
            PIPELINED.format_speed(seconds),
            PIPELINED.format_speed(peer_seconds),
            *format_speedup_and_goal(seconds, peer_seconds, 2),
        )
        print_latencies(daemon, peer)


if __name__ == "__main__":
    main()
