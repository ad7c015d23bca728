"""Starts the daemon, the peer service and the bare server, and defines the loads sent to them."""

import contextlib
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from harness.certificates import make_certificate
from harness.daemon import Daemon, wait_until
from harness.paths import BUILD
from measurement import IS_QUICK, make_command, make_temporary_directory, run_program, scale_size
from reporting import format_duration, format_rate


@dataclass
class Server:
    socket: str
    process: subprocess.Popen


@contextlib.contextmanager
def start_daemon(use_tls=False):
    with make_temporary_directory() as directory:
        certificate = make_certificate(directory) if use_tls else None
        daemon = Daemon(directory / "ledger.db", certificate=certificate).start()
        try:
            yield daemon
        finally:
            daemon.stop()


@contextlib.contextmanager
def _start_server(*command):
    """Runs `command` with two more arguments: a socket path and a new data file."""
    with make_temporary_directory() as directory:
        socket = directory / "socket"
        with subprocess.Popen(make_command(*command, socket, directory / "file")) as process:
            try:
                wait_until(socket.exists, f"{command[-1]} listens")
                yield Server(str(socket), process)
            finally:
                process.kill()


def start_peer():
    return _start_server(sys.executable, Path(__file__).with_name("peer_service.py"))


def start_bare_server():
    return _start_server(BUILD / "bench-bare_server")


@dataclass(frozen=True)
class Load:
    row_count: int
    connection_count: int = 1
    pipeline_depth: int = 1

    def __str__(self):
        if self.connection_count == self.pipeline_depth == 1:
            return f"{self.row_count:,} rows, sequential"
        return (
            f"{self.row_count:,} rows, {self.connection_count} connections, "
            f"pipeline depth {self.pipeline_depth}"
        )

    def make_options(self, seconds=0.1 if IS_QUICK else 1, request_count=3):
        """Returns the options of bench-load."""
        options = ["-n", self.row_count, "-c", self.connection_count, "-d", self.pipeline_depth]
        return [*options, "-s", seconds, "-r", request_count]

    def time_request(self, *arguments, **keywords):
        """Runs bench-load with `arguments`, and returns the mean seconds between replies."""
        result = run_program("load", *self.make_options(), *arguments, **keywords)
        return result["seconds"] / result["requests"]

    def format_speed(self, seconds_per_request):
        if self.row_count <= 100:
            return format_rate(seconds_per_request)
        return f"{format_duration(seconds_per_request / self.row_count)} per row"


SEQUENTIAL, PIPELINED, MEDIUM = Load(100), Load(100, 8, 32), Load(10_000, 4, 4)
LARGE, HUGE = Load(scale_size(1_000_000)), Load(scale_size(10_000_000))
