"""An operator overwrites, moves, links or deletes a ledger's files, and no write is lost."""

import contextlib
import fcntl
import itertools
import os
import random
import shutil
import signal
import socket
import sqlite3
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from subprocess import PIPE

import numpy as np
import pairscore
import pytest
from harness.cli import CommandLine
from harness.daemon import DaemonExited, run_daemon, wait_until
from harness.faulty_disk import FaultyDisk
from harness.ledger import download_backup, query_rows
from harness.paths import BUILD
from harness.rpc import TIMEOUT_SECONDS, Client, RpcError
from harness.samples import PAIR, assert_verifies

SCORE_ARGUMENTS = ("score", "pair.csv", "--target", "y", "--prediction", "p", "--id")


@pytest.fixture
def local_cli(tmp_path):
    (tmp_path / "pair.csv").write_text("y,p\n1,2\n2,2\n3,1\n")
    return CommandLine(tmp_path)


def write_scores(client, prefix, count=20):
    """Returns the ids. Each score fills about a page, so that the writes differ in their pages."""
    labels = {"padding": "x" * 3000}
    calls = [("score", PAIR | {"id": f"{prefix} {i}", "labels": labels}) for i in range(count)]
    return [artifact["id"] for artifact in client.pipeline(calls)]


def list_verified_ids(ledger):
    with pairscore.connect(ledger=ledger) as client:
        assert client.verify()
        return [artifact.id for artifact in client.list_artifacts()]


def query_ids(ledger):
    return [row["id"] for row in query_rows(ledger, "SELECT id FROM scores ORDER BY seq")]


def assert_not_acknowledged(client):
    with contextlib.suppress(EOFError, ConnectionError):  # The daemon may have stopped.
        assert client.expect_error("score", **PAIR).code == "storage_failed"


@contextlib.contextmanager
def open_idle_sql_session(ledger):
    """Yields a function that counts the scores. The session runs in its own process, because
    closing any descriptor of the ledger in this one would release its locks."""

    def count_scores():
        print("SELECT count(*) FROM scores;", file=shell.stdin, flush=True)
        return int(shell.stdout.readline())

    command = ["sqlite3", "-readonly", "-bail", ledger]
    with subprocess.Popen(command, stdin=PIPE, stdout=PIPE, text=True) as shell:
        count_scores()
        yield count_scores


@contextlib.contextmanager
def suspend_daemon(daemon):
    daemon.process.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, daemon.process.pid, os.WSTOPPED)
    yield
    daemon.process.send_signal(signal.SIGCONT)


@pytest.fixture(params=["backup", "earlier copy", "another ledger"])
def replacement(request, daemon, rpc, start_daemon, tmp_path):
    """A file to copy over the ledger of `daemon`, which has moved on since, and the file's ids."""
    path, ids = tmp_path / "replacement.db", write_scores(rpc, "old")
    if request.param == "backup":
        download_backup(rpc, path)
    elif request.param == "earlier copy":
        rpc.call("checkpoint")
        shutil.copy(daemon.ledger, path)
        write_scores(rpc, "checkpointed")
        rpc.call("checkpoint")
    else:
        other = start_daemon(ledger=path)
        ids = write_scores(other.connect(), "other", 3)
        other.stop()
    write_scores(rpc, "replaced")
    return path, ids


@pytest.mark.parametrize("has_sql_session", [False, True], ids=["alone", "SQL session"])
def test_overwritten_ledger_stops_its_daemon_and_is_unmodified(
    daemon, rpc, replacement, has_sql_session
):
    path, ids = replacement
    with open_idle_sql_session(daemon.ledger) if has_sql_session else contextlib.nullcontext():
        subprocess.run(["cp", path, daemon.ledger], check=True)
        assert_not_acknowledged(rpc)
        assert daemon.wait() == 3
        assert daemon.ledger.read_bytes() == path.read_bytes()
        assert not os.path.exists(f"{daemon.ledger}-wal")
        ids += write_scores(daemon.start().connect(), "new")
        assert list_verified_ids(daemon.ledger) == ids


def test_overwrite_during_a_checkpoint_is_noticed(start_daemon, long_run, tmp_path):
    """Large arrays keep the daemon in checkpoints for much of the time."""

    def put_arrays(client):
        with contextlib.suppress(RpcError, EOFError, ConnectionError):
            for number in itertools.count():
                is_overwritten = overwritten.is_set()
                client.call("array.put", name=str(number), array=np.arange(6e5) + number)
                assert not is_overwritten, "a write was acknowledged after the copy"

    generator = random.Random(0)
    for attempt in range(200 if long_run else 20):
        daemon, backup, overwritten = start_daemon(), tmp_path / f"{attempt}.db", threading.Event()
        ids = write_scores(rpc := daemon.connect(), "old")
        download_backup(rpc, backup)
        with ThreadPoolExecutor() as pool:
            writer = pool.submit(put_arrays, rpc)
            time.sleep(generator.uniform(0.03, 0.15))
            subprocess.run(["cp", backup, daemon.ledger], check=True)
            overwritten.set()
        writer.result()
        with contextlib.suppress(OSError):  # A new connection makes it check its files at once.
            daemon.connect()
        assert daemon.wait() == 3
        assert list_verified_ids(daemon.ledger) == ids
        shutil.rmtree(daemon.ledger.parent)


@pytest.mark.parametrize("command", ["cp", "cp -p", "mv"])
def test_wal_of_a_killed_daemon_is_not_applied_to_another_file(daemon, replacement, command):
    path, ids = replacement
    daemon.kill()
    subprocess.run([*command.split(), path, daemon.ledger], check=True)
    assert list_verified_ids(daemon.ledger) == ids
    ids += write_scores(daemon.start().connect(), "new")
    assert list_verified_ids(daemon.ledger) == ids
    assert "ledger.db-wal.stale" in daemon.log


def test_journal_of_an_interrupted_creation_is_not_applied(rpc, start_daemon, tmp_path):
    """Rolling it back would truncate the file."""
    ids, ledger = write_scores(rpc, "old"), tmp_path / "a.db"
    download_backup(rpc, tmp_path / "good.db")
    with contextlib.closing(sqlite3.connect(tmp_path / "new.db")) as database:
        database.execute("PRAGMA synchronous = OFF")  # The journal is valid at once.
        database.execute("BEGIN").execute("CREATE TABLE t (c)")
        shutil.copy(tmp_path / "new.db-journal", f"{ledger}-journal")
    shutil.copy(tmp_path / "good.db", ledger)
    start_daemon(ledger=ledger)
    assert list_verified_ids(ledger) == ids


def test_wal_beyond_the_end_of_a_smaller_file_is_not_applied(daemon, rpc, tmp_path):
    """SQLite would ignore the WAL's pages, but fail every checkpoint for its database size."""
    rpc.call("checkpoint")
    shutil.copy(daemon.ledger, tmp_path / "small.db")
    write_scores(rpc, "replaced", 600)
    rpc.call("score", **PAIR, id="replaced y")
    rpc.call("checkpoint")
    rpc.call("score", **PAIR, id="replaced z")
    daemon.kill()
    shutil.copy(tmp_path / "small.db", daemon.ledger)
    client = daemon.start().connect()
    ids = write_scores(client, "new", 1)
    client.call("checkpoint")
    assert list_verified_ids(daemon.ledger) == ids


@pytest.mark.parametrize("is_killed", [False, True], ids=["served", "after a crash"])
def test_touched_ledger_keeps_its_wal(daemon, rpc, is_killed):
    ids = write_scores(rpc, "kept")
    if is_killed:
        daemon.kill()
    daemon.ledger.touch()
    if not is_killed:
        assert daemon.wait() == 3
    daemon.start()
    assert list_verified_ids(daemon.ledger) == ids


def test_wal_survives_any_io_error_during_its_validation(daemon, rpc, start_daemon, tmp_path):
    ids, disk = write_scores(rpc, "kept", 2), FaultyDisk(tmp_path)
    daemon.kill()
    for nth in range(1, 100):
        ledger = shutil.copy(daemon.ledger, tmp_path / f"{nth}.db")
        shutil.copy(f"{daemon.ledger}-wal", f"{ledger}-wal")
        with disk.inject_failures(nth), contextlib.suppress(DaemonExited):
            start_daemon(ledger=ledger, **disk.daemon_options).stop()
        assert query_ids(ledger) == ids, nth


def test_on_demand_daemon_notices_a_copied_backup(local_cli, tmp_path):
    local_cli(*SCORE_ARGUMENTS, "old")
    local_cli("backup", "good.db")
    local_cli(*SCORE_ARGUMENTS, "replaced")
    shutil.copy(tmp_path / "good.db", tmp_path / "pairscore.db")
    local_cli(*SCORE_ARGUMENTS, "new")
    local_cli("stop")
    assert list_verified_ids(tmp_path / "pairscore.db") == ["old", "new"]


def test_idle_on_demand_daemon_has_an_empty_wal(tmp_path):
    ledger = tmp_path / "a.db"
    with Client.local(run_daemon("--ledger", ledger, "--on-demand").stdout.strip()) as client:
        ids = write_scores(client, "kept")
    wait_until(lambda: os.path.getsize(f"{ledger}-wal") == 0, "the WAL is empty")
    assert query_ids(shutil.copy(ledger, tmp_path / "copy.db")) == ids


def test_daemon_waits_for_a_copy_in_progress(daemon, rpc, local_cli, tmp_path):
    ids = write_scores(rpc, "old")
    download_backup(rpc, tmp_path / "good.db")
    contents = (tmp_path / "good.db").read_bytes()
    with ThreadPoolExecutor() as pool, (tmp_path / "pairscore.db").open("wb", 0) as file:
        score = pool.submit(local_cli, *SCORE_ARGUMENTS, "new")
        for offset in range(0, len(contents), 1 << 15):
            time.sleep(0.05)
            file.write(contents[offset : offset + (1 << 15)])
    score.result()
    assert list_verified_ids(tmp_path / "pairscore.db") == [*ids, "new"]


def test_hard_link_is_not_served_twice(daemon, rpc):
    link = daemon.ledger.with_name("link.db")
    link.hardlink_to(daemon.ledger)
    with ThreadPoolExecutor() as pool:
        for result in pool.map(
            lambda options: run_daemon("--ledger", link, *options), [[], ["--on-demand"]]
        ):
            assert result.returncode == 3 and "under another name" in result.stderr
    assert write_scores(rpc, "kept") == list_verified_ids(daemon.ledger)


def test_moved_ledger_is_served_only_after_its_daemon_has_stopped(daemon, rpc, local_cli):
    ids = write_scores(rpc, "old")
    moved = daemon.ledger.with_name("moved.db")
    with ThreadPoolExecutor() as pool, suspend_daemon(daemon):
        daemon.ledger.rename(moved)
        score = pool.submit(local_cli, "--ledger", moved, *SCORE_ARGUMENTS, "new")
        time.sleep(0.2)
        assert not score.done()
    score.result()
    assert daemon.wait() == 3
    assert list_verified_ids(moved) == [*ids, "new"]


def test_ledger_replaced_during_startup_is_not_served_without_its_lock(rpc, tmp_path):
    ledger = tmp_path / "a.db"
    download_backup(rpc, tmp_path / "good.db")
    # A full pipe blocks the daemon at its first log line, after it has taken the lock.
    read_fd, write_fd = os.pipe()
    os.write(write_fd, bytes(fcntl.fcntl(write_fd, fcntl.F_GETPIPE_SZ)))
    command = [BUILD / "pairscored", "--ledger", ledger]
    with subprocess.Popen(command, stderr=write_fd) as process, open(read_fd, "rb") as log:
        os.close(write_fd)
        try:
            wait_until(ledger.with_name("a.db.lock").exists, "the daemon has the lock")
            (tmp_path / "good.db").rename(ledger)
            assert any(b"is ready" in line for line in log)
            assert process.wait(TIMEOUT_SECONDS / 4) == 3
        finally:
            process.kill()


def test_wal_follows_the_ledger_through_crashes_under_each_name(daemon, start_daemon):
    ids = write_scores(daemon.connect(), "first")
    daemon.kill()
    link = daemon.ledger.with_name("link.db")
    link.hardlink_to(daemon.ledger)
    linked = start_daemon(ledger=link)
    ids += write_scores(linked.connect(), "second")
    linked.kill()
    ids += write_scores(daemon.start().connect(), "third")
    daemon.kill()
    moved = daemon.ledger.rename(daemon.ledger.with_name("moved.db"))
    assert daemon.start().connect().list_artifacts() == []
    assert list_verified_ids(moved) == ids


@pytest.mark.parametrize("suffix", ["-wal", "-shm"])
def test_deleted_wal_stops_the_daemon_with_a_complete_ledger(daemon, rpc, suffix):
    ids = write_scores(rpc, "kept")
    os.unlink(f"{daemon.ledger}{suffix}")
    assert_not_acknowledged(rpc)
    assert daemon.wait() == 3
    assert os.listdir(daemon.ledger.parent) == ["ledger.db"]
    assert query_ids(daemon.ledger) == ids


def test_wal_deleted_after_a_crash_is_recovered(daemon, rpc):
    ids = write_scores(rpc, "kept")
    with open_idle_sql_session(daemon.ledger):
        daemon.kill()
        os.unlink(f"{daemon.ledger}-wal")
        assert_verifies(daemon.start().connect())
    assert list_verified_ids(daemon.ledger) == ids


def test_shutdown_checkpoints_despite_an_idle_sql_session(daemon, tmp_path):
    with open_idle_sql_session(daemon.ledger) as count_scores:
        ids = write_scores(daemon.connect(), "first")
        daemon.stop()
        assert query_ids(shutil.copy(daemon.ledger, tmp_path / "copy.db")) == ids
        ids += write_scores(daemon.start().connect(), "second")
        assert count_scores() == len(ids)


@pytest.mark.parametrize("options", [[], ["--socket", "{}/s"]], ids=["default", "--socket"])
def test_deleted_socket_and_lock_file_are_recreated(start_daemon, local_cli, tmp_path, options):
    daemon = start_daemon(*(option.format(tmp_path) for option in options))
    for _ in range(2):
        os.unlink(daemon.socket)
        os.unlink(f"{daemon.ledger}.lock")
        assert local_cli.run_json("status", "--ledger", daemon.ledger)["pid"] == daemon.process.pid
    assert "already serving" in run_daemon("--ledger", daemon.ledger).stderr


def test_creation_of_a_ledger_is_reported_once(local_cli, tmp_path, capfd):
    assert local_cli("contracts").stderr == ""
    message = f"pairscore: created the ledger {tmp_path}/pairscore.db\n"
    assert message in local_cli(*SCORE_ARGUMENTS, "a").stderr
    local_cli("stop")
    assert "created" not in local_cli(*SCORE_ARGUMENTS, "b").stderr

    with pairscore.connect(ledger=tmp_path / "python.db") as client:
        client.contracts()
        client.score(**PAIR)
        client.score(**PAIR)
    assert capfd.readouterr().err == f"pairscore: created the ledger '{tmp_path}/python.db'\n"


@pytest.mark.parametrize("prefix", ["/", "@"], ids=["path", "abstract"])
def test_readiness_is_reported_once_the_socket_exists(tmp_path, prefix):
    address = f"{prefix}{str(tmp_path)[1:]}/notify"
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(address.replace("@", "\0"))
        manager.settimeout(TIMEOUT_SECONDS)
        command = [BUILD / "pairscored", "--ledger", tmp_path / "a.db"]
        with subprocess.Popen(command, env=os.environ | {"NOTIFY_SOCKET": address}) as process:
            try:
                assert manager.recv(100) == b"READY=1"
                with Client.local(str(tmp_path / "a.db.sock")) as client:
                    client.call("ping")
            finally:
                process.terminate()
    assert process.returncode == 0


def test_stop_waits_until_the_ledger_is_closed(daemon, local_cli):
    for selector in (("--ledger", daemon.ledger), ("--server", daemon.url)):
        ids = write_scores(daemon.connect(), "kept")
        assert local_cli.run_json("stop", *selector)["stopped"] == "permanent"
        assert os.listdir(daemon.ledger.parent) == ["ledger.db"]
        assert daemon.wait() == 0
        assert local_cli.run_json("stop", "--ledger", daemon.ledger)["stopped"] == "none"
        assert list_verified_ids(daemon.start().ledger) == ids
    assert "no ledger" in local_cli("stop", status=2).stderr
    assert "daemon's host" in local_cli("stop", "--server", "tls://localhost:1", status=2).stderr


@pytest.mark.parametrize("is_killed", [False, True], ids=["served", "after a crash"])
def test_restore_keeps_the_replaced_ledger(daemon, rpc, local_cli, tmp_path, is_killed):
    old_ids = write_scores(rpc, "old")
    head = download_backup(rpc, tmp_path / "good.db")["head"]
    backup_contents = (tmp_path / "good.db").read_bytes()
    new_ids = write_scores(rpc, "new")
    if is_killed:
        daemon.kill()
    result = local_cli.run_json("restore", "good.db", "--ledger", daemon.ledger, "--head", head)
    assert (result["head"], result["stopped"]) == (head, "none" if is_killed else "permanent")
    assert result["replaced"] == f"{daemon.ledger}.replaced-1"
    assert list_verified_ids(result["replaced"]) == old_ids + new_ids
    assert list_verified_ids(daemon.ledger) == old_ids
    assert (tmp_path / "good.db").read_bytes() == backup_contents

    undone = local_cli("restore", result["replaced"], "--ledger", daemon.ledger)
    assert f"kept as {daemon.ledger}.replaced-2" in undone.stdout
    assert list_verified_ids(daemon.ledger) == old_ids + new_ids
    assert local_cli.run_json("restore", "good.db")["replaced"] is None
    assert list_verified_ids(tmp_path / "pairscore.db") == old_ids


def test_restore_refuses_an_invalid_backup(daemon, rpc, local_cli, tmp_path):
    ids = write_scores(rpc, "old")
    download_backup(rpc, tmp_path / "good.db")
    contents = (tmp_path / "good.db").read_bytes()
    (tmp_path / "edited.db").write_bytes(contents.replace(b"xxxx", b"xxxy", 1))
    (tmp_path / "truncated.db").write_bytes(contents[: len(contents) // 2])
    (tmp_path / "empty.db").touch()
    for arguments, status in [
        (["edited.db"], 1),
        (["good.db", "--head", "ab" * 32], 1),
        (["truncated.db"], 3),
        (["empty.db"], 2),
        (["pair.csv"], 2),
        (["missing.db"], 2),
    ]:
        local_cli("restore", *arguments, "--ledger", daemon.ledger, status=status)
    assert [artifact["id"] for artifact in rpc.list_artifacts()] == ids
    assert not list(daemon.ledger.parent.glob("*.re*"))


@pytest.mark.skipif(os.geteuid() != 0, reason="chown requires root")
def test_restore_by_root_preserves_the_owner(local_cli, tmp_path):
    local_cli(*SCORE_ARGUMENTS, "a")
    local_cli("backup", "good.db")
    os.chown(tmp_path / "pairscore.db", 65534, 65534)
    local_cli("restore", "good.db")
    assert (tmp_path / "pairscore.db").stat().st_uid == 65534


@pytest.mark.parametrize("array_bytes", [8, 4 << 20], ids=["commit", "automatic checkpoint"])
def test_truncated_wal_is_not_acknowledged_or_copied_into_the_ledger(daemon, rpc, array_bytes):
    checkpointed_ids = write_scores(rpc, "checkpointed")
    rpc.call("checkpoint")
    write_scores(rpc, "truncated")
    os.truncate(f"{daemon.ledger}-wal", 0)
    with contextlib.suppress(EOFError, ConnectionError):
        error = rpc.expect_error("array.put", name="late", array=np.ones(array_bytes // 8))
        assert error.code == "storage_failed"
    assert daemon.wait() == 3
    assert list_verified_ids(daemon.ledger) == checkpointed_ids
