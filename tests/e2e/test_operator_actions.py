"""Random operator actions against a writing client: every acknowledged write is present afterwards,
unless it was in a file that the operator replaced or deleted."""

import contextlib
import itertools
import os
import random
import signal
import socket
import struct
import subprocess
import tempfile
import threading
import time
from pathlib import Path

import pairscore
import pytest
from harness.cli import CommandLine
from harness.daemon import wait_until
from harness.paths import BUILD
from harness.samples import PAIR

# Holds a read-only connection in another process, since POSIX locks belong to a process.
SQL_SESSION_COMMAND = ["sqlite3", "-readonly", "-cmd", "SELECT count(*) FROM scores"]


class RepeatingThread:
    """Calls `step` repeatedly during a `with` block, except while `lock` is held."""

    def __init__(self, step):
        self._step, self._is_stopping = step, False
        self._thread = threading.Thread(target=self._run)
        self.lock = threading.Lock()

    def _run(self):
        while not self._is_stopping:
            with self.lock:
                self._step()
            time.sleep(0.001)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._is_stopping = True
        self._thread.join()


class Scenario:
    """One ledger path, its writer, and the ids that each file must contain."""

    def __init__(self, directory, is_permanent, generator):
        self.ledger, self.generator = directory / "ledger.db", generator
        self.address = (
            {"server": f"unix:{self.ledger}.sock"} if is_permanent else {"ledger": self.ledger}
        )
        self.cli = CommandLine(directory, PAIRSCORE_LEDGER=str(self.ledger))
        self.client = None
        self.numbers = itertools.count()
        self.acknowledged_ids = []
        self.expected_ids = set()  # Of the file at `ledger`. Replaced whenever that file is.
        self.moved_files = {}  # The ids that each must contain, by path.
        self.copies = {}  # The same, for files that may replace the ledger.
        self.sql_sessions = []
        self.daemon_process = None

    def make_path(self, stem):
        return self.ledger.with_name(f"{stem}-{next(self.numbers)}.db")

    def write_score(self):
        """A write that overlaps a replacement is attributed to the replaced file."""
        id, expected_ids = f"score {next(self.numbers)}", self.expected_ids
        try:
            self.client.score(**PAIR, id=id, labels={"padding": "x" * 2000})
        except pairscore.Error as error:
            print(error)
        else:
            expected_ids.add(id)
            self.acknowledged_ids.append(id)

    def supervise_daemon(self):
        """Restarts the permanent daemon, as a service manager does."""
        if not self.daemon_process or self.daemon_process.poll() is not None:
            self.daemon_process = subprocess.Popen([BUILD / "pairscored", "--ledger", self.ledger])

    def run_command(self, *command):
        return subprocess.run(command, stderr=subprocess.DEVNULL).returncode == 0

    def signal_daemon(self, number):
        with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX) as peer:
            peer.connect(f"{self.ledger}.sock")
            credentials = peer.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
            os.kill(struct.unpack("iII", credentials)[0], number)

    def kill_daemon(self):
        self.signal_daemon(signal.SIGKILL)

    def terminate_daemon(self):
        self.signal_daemon(signal.SIGTERM)

    def stop_daemon(self):
        self.cli("stop", status=None)

    def delete_auxiliary_files(self):
        suffixes = ["-wal", "-shm", ".lock", ".sock"]
        for suffix in self.generator.sample(suffixes, self.generator.randint(1, 4)):
            Path(f"{self.ledger}{suffix}").unlink(missing_ok=True)

    def delete_ledger(self):
        self.ledger.unlink(missing_ok=True)
        self.expected_ids = set()

    def move_ledger(self):
        path, ids = self.make_path("moved"), set(self.expected_ids)
        if self.run_command("mv", self.ledger, path):
            self.expected_ids = set()
            self.moved_files[path] = ids

    def write_through_hard_link(self):
        """The write times out if the ledger is served under its own name."""
        link = self.make_path("link")
        if self.run_command("ln", self.ledger, link):
            with (
                contextlib.suppress(pairscore.Error),
                pairscore.connect(ledger=link, timeout=0.2) as client,
            ):
                self.expected_ids.add(client.score(**PAIR).id)
            self.cli("stop", "--ledger", link, "--timeout", "0.2", status=None)

    def choose_copy(self):
        return self.generator.choice(list(self.copies.items()))

    def copy_over_ledger(self):
        path, ids = self.choose_copy()
        assert self.run_command("cp", path, self.ledger)
        self.expected_ids = set(ids)

    def move_over_ledger(self):
        (path, ids), temporary_path = self.choose_copy(), self.make_path("temporary")
        assert self.run_command("cp", path, temporary_path)
        temporary_path.rename(self.ledger)
        self.expected_ids = set(ids)

    def restore_copy(self):
        (path, ids), replaced_ids = self.choose_copy(), set(self.expected_ids)
        kept_path = self.cli.run_json("restore", path)["replaced"]
        self.expected_ids = set(ids)
        assert kept_path or not replaced_ids
        if kept_path:
            self.moved_files[kept_path] = replaced_ids

    def open_sql_session(self):
        self.sql_sessions.append(
            subprocess.Popen(
                [*SQL_SESSION_COMMAND, self.ledger],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
            )
        )
        self.sql_sessions[-1].stdout.readline()

    def close_sql_sessions(self):
        while self.sql_sessions:
            self.sql_sessions.pop().communicate()

    def take_copies(self):
        """A backup and a file copy. No client may be writing."""
        backup_path, copy_path = self.make_path("backup"), self.make_path("copy")
        with pairscore.connect(**self.address) as client:
            client.backup(backup_path)
            client.call("checkpoint")
        assert self.run_command("cp", self.ledger, copy_path)
        self.copies |= dict.fromkeys([backup_path, copy_path], frozenset(self.expected_ids))

    def is_reachable(self):
        with contextlib.suppress(pairscore.Error), pairscore.connect(**self.address) as client:
            return client.ping()

    def wait_for_writes(self):
        wait_until(self.is_reachable, "a daemon accepts connections")
        count = len(self.acknowledged_ids) + 5
        wait_until(lambda: len(self.acknowledged_ids) >= count, "the client writes again")

    def assert_no_write_is_lost(self):
        assert_contains(self.address, self.expected_ids)
        while self.moved_files:
            path, ids = self.moved_files.popitem()
            assert_contains({"ledger": path}, ids)


def assert_contains(address, expected_ids):
    if not expected_ids:  # The file may have moved before it was initialized.
        return
    with pairscore.connect(**address) as client:
        assert expected_ids - {artifact.id for artifact in client.list_artifacts()} == set()
        assert client.verify()


ACTIONS = [
    Scenario.kill_daemon,
    Scenario.kill_daemon,
    Scenario.terminate_daemon,
    Scenario.stop_daemon,
    Scenario.delete_auxiliary_files,
    Scenario.delete_auxiliary_files,
    Scenario.delete_ledger,
    Scenario.move_ledger,
    Scenario.write_through_hard_link,
    Scenario.copy_over_ledger,
    Scenario.copy_over_ledger,
    Scenario.move_over_ledger,
    Scenario.restore_copy,
    Scenario.open_sql_session,
    Scenario.close_sql_sessions,
]


def run_scenario(directory, is_permanent, seed, round_count):
    generator = random.Random(seed)
    scenario = Scenario(directory, is_permanent, generator)
    supervisor = RepeatingThread(scenario.supervise_daemon if is_permanent else lambda: None)
    with contextlib.ExitStack() as stack:
        stack.callback(lambda: scenario.daemon_process and scenario.daemon_process.wait())
        stack.callback(scenario.stop_daemon)
        stack.callback(scenario.close_sql_sessions)
        stack.enter_context(supervisor)
        wait_until(scenario.is_reachable, "the first daemon accepts connections")
        scenario.client = stack.enter_context(pairscore.connect(**scenario.address))
        writer = stack.enter_context(RepeatingThread(scenario.write_score))
        scenario.wait_for_writes()
        for _ in range(round_count):
            with writer.lock:
                scenario.take_copies()
            scenario.wait_for_writes()
            actions = generator.choices(ACTIONS, k=generator.randint(1, 4))
            is_paused = generator.random() < 0.4  # So that no daemon starts between the actions.
            print(f"seed {seed}, paused {is_paused}:", *(action.__name__ for action in actions))
            with contextlib.ExitStack() as pause:
                for thread in (writer, supervisor) if is_paused else ():
                    pause.enter_context(thread.lock)
                for action in actions:
                    action(scenario)
            scenario.wait_for_writes()
            with writer.lock:
                scenario.assert_no_write_is_lost()
    assert_contains({"ledger": scenario.ledger}, scenario.expected_ids)
    return len(scenario.acknowledged_ids)


@pytest.mark.parametrize("is_permanent", [False, True], ids=["on demand", "permanent"])
def test_no_acknowledged_write_is_lost(is_permanent, long_run):
    seed_count, round_count = (10, 40) if long_run else (1, 25)
    write_count = 0
    for seed in range(seed_count):
        # Not under tmp_path, which can be too long for a socket's address.
        with tempfile.TemporaryDirectory(prefix="pairscore-") as directory:
            write_count += run_scenario(Path(directory), is_permanent, seed, round_count)
    print(f"{seed_count * round_count} rounds, {write_count:,} acknowledged writes")
