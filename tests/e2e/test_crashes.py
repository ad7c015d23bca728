"""Every acknowledged write is durable and atomic across a crash or a power failure."""

import random
import time

from harness.faulty_disk import FaultyDisk
from harness.samples import register_versions
from harness.workload import Workload


def crash_repeatedly(daemon, crash, round_count, seed):
    generator, workload = random.Random(seed), Workload()
    register_versions(daemon.connect())
    for _ in range(round_count):
        with workload.run_in_background(daemon):
            time.sleep(generator.uniform(0, 0.15))
            crash(daemon)
        workload.assert_durable(daemon.start().connect())
    daemon.stop()
    assert workload.scores
    return len(workload.scores)


def test_acknowledged_writes_survive_sigkill(start_daemon, long_run):
    ledger_count, round_count = (20, 10) if long_run else (1, 6)
    write_count = sum(
        crash_repeatedly(start_daemon(), lambda daemon: daemon.kill(), round_count, seed)
        for seed in range(ledger_count)
    )
    print(f"{ledger_count * round_count} rounds, {write_count:,} acknowledged writes")


def test_acknowledged_writes_survive_power_failure(start_daemon, long_run, tmp_path):
    """The kernel flushes a killed process's writes, so only this test detects a missing sync."""
    disk = FaultyDisk(tmp_path)
    disk.track_syncs()
    crash_repeatedly(
        start_daemon(**disk.daemon_options),
        disk.simulate_power_failure,
        30 if long_run else 6,
        seed=10,
    )
