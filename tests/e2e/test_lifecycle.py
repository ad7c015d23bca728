"""Starting, stopping, starting on demand, and backups."""

import contextlib
import os
import shutil
import signal
import stat
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from harness.daemon import run_daemon, wait_until
from harness.ledger import download_backup, execute_script, open_read_transaction, query_rows
from harness.paths import BUILD, SANITIZE
from harness.rpc import Client, encode_request
from harness.samples import (
    PAIR,
    RETAINED,
    assert_verifies,
    get_head_hash,
    make_import,
    register_versions,
)
from harness.tables import assert_has, parametrize_rows


def test_only_the_owner_can_open_the_files(start_daemon):
    daemon = start_daemon(wrapper=("sh", "-c", 'umask 0; exec "$@"', "sh"))
    daemon.connect().call("score", **PAIR)
    assert daemon.socket == f"{daemon.ledger.resolve()}.sock"
    modes = {
        file.name: stat.S_IMODE(file.stat().st_mode) for file in daemon.ledger.parent.iterdir()
    }
    assert modes == dict.fromkeys(modes, 0o600)


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT], ids=lambda stop: stop.name)
def test_shutdown_completes_commits_and_checkpoints(daemon, start_daemon, stop):
    idle, incomplete, busy = daemon.connect(), daemon.connect(), daemon.connect()
    incomplete.send(encode_request("score", PAIR)[:20])
    busy.send(encode_request("score", PAIR) * 200)
    acknowledged_ids = [busy.receive()[1]["id"]]
    daemon.process.send_signal(stop)
    with pytest.raises((EOFError, ConnectionError)):
        while True:
            acknowledged_ids.append(busy.receive()[1]["id"])
    assert idle.is_closed()
    assert daemon.wait() == 0
    assert {file.suffix for file in daemon.ledger.parent.iterdir()} <= {".db", ".lock"}

    rpc = start_daemon(
        ledger=shutil.copy(daemon.ledger, daemon.ledger.with_name("copy.db"))
    ).connect()
    assert [artifact["id"] for artifact in rpc.list_artifacts()] == acknowledged_ids


def test_second_daemon_is_refused(daemon, rpc, tmp_path):
    (tmp_path / "link.db").symlink_to(daemon.ledger)
    for arguments in (
        [daemon.ledger],
        [tmp_path / "link.db", "--socket", tmp_path / "other.sock"],
        [tmp_path / "other.db", "--socket", daemon.socket],
    ):
        result = run_daemon("--ledger", *arguments)
        assert result.returncode in (2, 3) and result.stderr, arguments
    assert daemon.connect().call("status")["pid"] == daemon.process.pid


def test_regular_file_at_the_socket_path_is_preserved(tmp_path):
    (tmp_path / "notes").write_text("mine")
    assert run_daemon("--ledger", tmp_path / "a.db", "--socket", tmp_path / "notes").returncode
    assert (tmp_path / "notes").read_text() == "mine"


@parametrize_rows(
    "corrupt, expected_message",
    {
        "text": (lambda path: path.write_text("id,score\n" * 100), "not a"),
        "another program's database": (
            lambda path: (path.unlink(), execute_script(path, "CREATE TABLE runs (id)")),
            "not a",
        ),
        "a newer ledger": (
            lambda path: execute_script(path, "PRAGMA user_version = 9999"),
            "newer",
        ),
    },
)
@pytest.mark.parametrize("options", [[], ["--on-demand"]], ids=["directly", "on demand"])
def test_unusable_ledger_is_refused_and_unmodified(daemon, corrupt, expected_message, options):
    daemon.stop()
    corrupt(daemon.ledger)
    before = daemon.ledger.read_bytes(), daemon.ledger.stat().st_mtime_ns
    result = run_daemon("--ledger", daemon.ledger, *options)
    assert result.returncode == 2 and expected_message in result.stderr, result
    assert (daemon.ledger.read_bytes(), daemon.ledger.stat().st_mtime_ns) == before


@parametrize_rows(
    "arguments",
    {
        "no ledger": [],
        "an unknown option": ["--ledger", "a.db", "--fast"],
        "a positional argument": ["--ledger", "a.db", "serve"],
        "an unknown kernel": ["--ledger", "a.db", "--kernel", "mmx"],
        "a non-numeric thread count": ["--ledger", "a.db", "--threads", "2x"],
        "a negative limit": ["--ledger", "a.db", "--max-message", "-1"],
        "no such ledger": ["--ledger", "a.db", "--on-demand", "--existing"],
    },
)
def test_usage_error_creates_no_files(tmp_path, arguments):
    result = run_daemon(*arguments, cwd=tmp_path)
    assert (result.returncode, result.stdout, list(tmp_path.iterdir())) == (
        2,
        "",
        [],
    ) and result.stderr


def connect_on_demand(ledger, **keywords):
    result = run_daemon("--ledger", ledger, "--on-demand", **keywords)
    assert result.returncode == 0, result.stderr
    socket = Path(result.stdout.removesuffix("\n"))
    directory_fd = os.open(socket.parent, os.O_PATH)
    try:
        return Client.local(f"/proc/self/fd/{directory_fd}/{socket.name}")
    finally:
        os.close(directory_fd)


def has_exited(pid):
    return not Path(f"/proc/{pid}/exe").exists()


def test_concurrent_clients_share_one_on_demand_daemon_at_a_long_path(tmp_path):
    ledger = tmp_path / ("deep " * 30) / "ledger.db"
    ledger.parent.mkdir()
    with ThreadPoolExecutor(20) as pool:
        clients = list(pool.map(connect_on_demand, [ledger] * 20))
    assert len({client.call("status")["pid"] for client in clients}) == 1
    for client in clients:
        with client:
            client.call("score", **PAIR)
    wait_until(
        lambda: {file.suffix for file in ledger.parent.iterdir()} <= {".db", ".lock"},
        "the daemon exits",
    )
    assert query_rows(ledger, "SELECT count(*) AS n FROM scores") == [{"n": 20}]


def test_on_demand_after_a_crash_and_without_inherited_descriptors(daemon):
    daemon.connect().call("score", **PAIR, id="kept")
    daemon.kill()
    read_fd, write_fd = os.pipe2(os.O_NONBLOCK)
    with (
        connect_on_demand(daemon.ledger, pass_fds=[write_fd]) as client,
        open(read_fd, "rb", 0) as pipe,
    ):
        os.close(write_fd)
        assert pipe.read(1) == b""
        assert client.call("gate", ids="kept")["passed"]


def test_on_demand_finds_a_daemon_with_its_own_socket(start_daemon, tmp_path):
    daemon = start_daemon("--socket", tmp_path / "s")
    with connect_on_demand(daemon.ledger) as client:
        assert client.call("status")["pid"] == daemon.process.pid


def test_dangling_symlink_resolves_to_one_daemon(tmp_path):
    link = tmp_path / "link.db"
    link.symlink_to(tmp_path / "real.db")
    with connect_on_demand(link) as first, connect_on_demand(link) as second:
        assert first.call("status")["pid"] == second.call("status")["pid"]


@pytest.mark.parametrize("pattern", ["ledger.db", "ledger.db*"])
def test_deleted_ledger_is_recreated_while_its_daemon_is_idle(tmp_path, pattern):
    ledger = tmp_path / "ledger.db"
    with connect_on_demand(ledger) as client:
        client.call("score", **PAIR, id="deleted")
        old_pid = client.call("status")["pid"]
    for file in list(tmp_path.glob(pattern)):
        file.unlink()
    with connect_on_demand(ledger) as client:
        client.call("score", **PAIR, id="new")
        assert query_rows(ledger, "SELECT id FROM scores") == [{"id": "new"}]
        wait_until(lambda: has_exited(old_pid), "the old daemon exits")
        with connect_on_demand(ledger) as later:
            assert later.call("status")["pid"] == client.call("status")["pid"]
        assert query_rows(ledger, "SELECT id FROM scores") == [{"id": "new"}]


def test_a_write_to_a_deleted_ledger_is_not_acknowledged(daemon, rpc):
    rpc.call("ping")
    daemon.ledger.unlink()
    with contextlib.suppress(EOFError, ConnectionError):  # It may have noticed and stopped.
        assert rpc.expect_error("score", **PAIR).code == "storage_failed"
    assert daemon.wait() == 3


def test_ledger_moved_while_its_daemon_is_idle_is_complete(tmp_path):
    ledger, moved = tmp_path / "ledger.db", tmp_path / "moved.db"
    with connect_on_demand(ledger) as client:
        client.call("score", **PAIR, id="kept")
        old_pid = client.call("status")["pid"]
    ledger.rename(moved)
    with connect_on_demand(ledger) as client:
        assert client.list_artifacts() == []
    wait_until(lambda: has_exited(old_pid), "the old daemon exits")
    assert query_rows(moved, "SELECT id FROM scores") == [{"id": "kept"}]


def test_file_copy_after_checkpoint_is_complete(daemon, start_daemon, tmp_path):
    rpc = daemon.connect()
    scored = rpc.pipeline([("score", PAIR)] * 50)
    rpc.call("checkpoint")
    copy = start_daemon(ledger=shutil.copy(daemon.ledger, tmp_path / "c.db")).connect()
    assert copy.list_artifacts() == scored
    assert_verifies(copy, head=get_head_hash(rpc))


def test_checkpoint_blocked_by_a_reader_fails(daemon, rpc):
    with open_read_transaction(daemon.ledger):
        rpc.call("score", **PAIR)
        assert rpc.expect_error("checkpoint").code == "storage_failed"


def test_status_reports_counts_and_latencies(daemon, rpc):
    rpc.pipeline([("score", PAIR)] * 3 + [("score", PAIR | {"target": []})])
    status = rpc.call("status")
    assert_has(status, ledger=str(daemon.ledger.resolve()), retain=True, connections=1, refusals=1)
    assert status["counts"] == [{"status": "valid", "reason": "scored", "count": 3}]
    assert status["ledger_bytes"] >= daemon.ledger.stat().st_size
    (scoring,) = (row for row in status["methods"] if row["method"] == "score")
    assert_has(scoring, requests=4, errors=1)
    assert 0 < scoring["p50_seconds"] <= scoring["p99_seconds"]
    assert_has(
        rpc.call("verify"), ok=True, damage=None, entries=status["entries"], head=status["head"]
    )
    version = subprocess.check_output([BUILD / "pairscored", "--version"], text=True)
    assert status["version"] in version


@pytest.mark.skipif(bool(SANITIZE), reason="sanitizers add memory overhead")
def test_idle_daemon_uses_little_memory(daemon, rpc):
    rpc.call("score", **PAIR)
    assert daemon.get_memory_bytes() < 15e6


def test_backup_under_load_is_a_complete_ledger(tls_daemon, start_daemon, tmp_path):
    rpc = register_versions(tls_daemon.connect())
    rpc.call("artifact.import", artifacts=[make_import("a", **RETAINED)])
    rpc.call("array.put", name="large", array=np.arange(1_200_000.0))
    remote = tls_daemon.connect_remote(tls_daemon.add_token("admin"))
    with ThreadPoolExecutor() as pool:
        load = pool.submit(rpc.pipeline, [("score", PAIR)] * 3000)
        wait_until(lambda: remote.call("status")["entries"] > 100, "the load has begun")
        snapshot = download_backup(remote, tmp_path / "copy.db")
    assert (tmp_path / "copy.db").stat().st_size == snapshot["bytes"]
    assert rpc.call("verify", head=snapshot["head"])["ok"]
    tls_daemon.stop()
    assert {file.suffix for file in tls_daemon.ledger.parent.iterdir()} <= {".db", ".lock"}

    shutil.copy(tmp_path / "copy.db", tls_daemon.ledger)
    restored = tls_daemon.start().connect()
    assert_has(restored.call("verify"), ok=True, entries=snapshot["entries"], head=snapshot["head"])
    assert restored.list_artifacts(reason="scored") == [
        a for a in load.result() if a["seq"] <= snapshot["entries"]
    ]
    assert len(restored.call("artifact.recompute")["recomputed"]) == 1
    assert get_head_hash(restored) != snapshot["head"]
    assert_verifies(restored)


def test_backup_file_is_private_to_its_connection(daemon, rpc):
    descriptors = daemon.count_descriptors()
    rpc.call("backup")
    assert daemon.connect().expect_error("backup.read", offset=0).code in ("conflict", "not_found")
    assert rpc.call("backup.read", offset=0)["data"].startswith(b"SQLite format 3")
    for _ in range(20):
        with daemon.connect() as client:
            client.call("backup")
    wait_until(lambda: daemon.count_descriptors() < descriptors + 15, "the backup files are closed")
