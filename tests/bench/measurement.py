"""Measures time and memory, and runs the benchmark's C programs."""

import contextlib
import json
import math
import os
import re
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from harness.paths import BUILD

IS_QUICK = bool(os.environ.get("BENCH_QUICK"))
ROUND_COUNT = 1 if IS_QUICK else 3
SECONDS_PER_MEASUREMENT = 0.02 if IS_QUICK else 0.3


def scale_size(full_size):
    """Returns `full_size`, divided by 50 in a quick run."""
    return full_size // 50 if IS_QUICK else full_size


@contextlib.contextmanager
def make_temporary_directory():
    """Uses the build directory, because /tmp may be a tmpfs, where a sync costs nothing."""
    with tempfile.TemporaryDirectory(prefix="bench-", dir=BUILD) as directory:
        yield Path(directory)


def make_command(*arguments):
    return [str(argument) for argument in arguments]


def capture_output(*command, **keywords):
    return subprocess.check_output(make_command(*command), text=True, **keywords)


def run_program(name, *arguments, **keywords):
    """Runs the C program bench-`name`, and returns the JSON object that it prints."""
    return json.loads(capture_output(BUILD / f"bench-{name}", *arguments, **keywords))


def time_once(action):
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def time_median(action):
    """Returns the median seconds of `action`, after one warm-up call."""
    action()
    samples = []
    deadline = time.perf_counter() + SECONDS_PER_MEASUREMENT
    while len(samples) < ROUND_COUNT or time.perf_counter() < deadline:
        samples.append(time_once(action))
    return statistics.median(samples)


def measure_interleaved(*timers, round_count=ROUND_COUNT):
    """Calls each timer once per round, and returns the median result of each."""
    rounds = [[timer() for timer in timers] for _ in range(round_count)]
    return [statistics.median(samples) for samples in zip(*rounds, strict=True)]


def read_memory_bytes(pid, field):
    """Returns `field` of /proc/`pid`/status, or 0 if the process is a zombie."""
    match = re.search(rf"{field}:\s+(\d+) kB", Path(f"/proc/{pid}/status").read_text())
    return int(match[1]) * 1024 if match else 0


def profile_command(command, *other_pids):
    """Runs `command`, and returns its output, its seconds and a list of peak anonymous memory.

    The list covers the command and then `other_pids`, sampled every 5 ms.
    """
    with tempfile.TemporaryFile("w+") as output_file:
        start = time.perf_counter()
        process = subprocess.Popen(make_command(*command), stdout=output_file)
        peak_bytes = dict.fromkeys([process.pid, *other_pids], 0)
        while process.poll() is None:
            for pid, peak in peak_bytes.items():
                peak_bytes[pid] = max(peak, read_memory_bytes(pid, "RssAnon"))
            time.sleep(0.005)
        seconds = time.perf_counter() - start
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, command)
        output_file.seek(0)
        return output_file.read(), seconds, list(peak_bytes.values())


def assert_scores_agree(score, peer_score):
    assert math.isclose(score, peer_score, rel_tol=1e-9), f"pairscore: {score}, peer: {peer_score}"
