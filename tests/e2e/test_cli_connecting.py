"""The CLI's connection: daemon discovery and startup, TLS, timeouts and retries."""

import os
import select
import shutil
import signal
import socket
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import msgpack
import numpy as np
import pytest
from harness.certificates import make_certificate
from harness.cli import CommandLine
from harness.daemon import wait_until
from harness.paths import BUILD

SCORE_ARGUMENTS = ("score", "y.npy", "p.npy")


def make_cli_with_inputs(directory, **environment):
    np.save(directory / "y.npy", [1.0, 2.0, 3.0])
    np.save(directory / "p.npy", [2.0, 2.0, 1.0])
    return CommandLine(directory, **environment)


@pytest.fixture
def local_cli(tmp_path):
    """The CLI with no server configured, so that it starts a daemon on demand."""
    return make_cli_with_inputs(tmp_path)


def test_twenty_concurrent_clients_share_one_ledger(local_cli):
    with ThreadPoolExecutor(20) as pool:
        scored = list(pool.map(lambda _: local_cli.run_json(*SCORE_ARGUMENTS)["id"], range(20)))
    assert sorted(a["id"] for a in local_cli.run_json_lines("list")) == sorted(set(scored))
    assert len(set(scored)) == 20
    local_cli("verify")


def test_ledger_path_longer_than_socket_path_limit(tmp_path):
    directory = tmp_path.joinpath(*["a directory with long name"] * 12)
    directory.mkdir(parents=True)
    cli = make_cli_with_inputs(directory)
    assert cli.run_json(*SCORE_ARGUMENTS)["id"] == cli.run_json("list")["id"]


def test_spawned_daemon_inherits_no_descriptors(local_cli):
    script = 'exec 7<y.npy; echo "$(pairscore score y.npy p.npy 8>&1; pairscore --json status)"'
    shell = subprocess.run(
        ["sh", "-ec", script], cwd=local_cli.directory, capture_output=True, text=True
    )
    pid = local_cli.run_json("status")["pid"]
    # The same daemon is still running, so the command substitution did not wait for its exit.
    assert f'"pid":{pid},' in shell.stdout
    assert local_cli.directory / "y.npy" not in [
        fd.resolve() for fd in Path(f"/proc/{pid}/fd").iterdir()
    ]


def test_score_is_recorded_with_closed_standard_streams(local_cli):
    subprocess.run(
        ["sh", "-c", "pairscore score y.npy p.npy <&- >&- 2>&-"], cwd=local_cli.directory
    )
    assert local_cli.run_json("list")["score"] == 5 / 3


def test_daemon_is_respawned_despite_stale_socket(local_cli):
    first_id = local_cli.run_json(*SCORE_ARGUMENTS)["id"]
    pid = local_cli.run_json("status")["pid"]
    os.kill(pid, signal.SIGKILL)
    assert (local_cli.directory / "pairscore.db.sock").exists()
    assert local_cli.run_json("list")["id"] == first_id
    assert local_cli.run_json("status")["pid"] != pid


def test_ledger_can_be_copied_or_removed_after_exit(local_cli):
    ledger = local_cli.directory / "pairscore.db"
    scored = local_cli.run_json(*SCORE_ARGUMENTS)["id"]
    shutil.copy(ledger, local_cli.directory / "first.db")
    local_cli(*SCORE_ARGUMENTS, "--metric", "multi-output-mse", status=1)
    shutil.copy(ledger, local_cli.directory / "second.db")
    assert local_cli.run_json("list", "--ledger", "first.db")["id"] == scored
    assert (
        local_cli.run_json("list", "--ledger", "second.db", "--refusals")["reason"] == "bad_shape"
    )

    ledger.unlink()
    assert local_cli.run_json(*SCORE_ARGUMENTS)["id"] == local_cli.run_json("list")["id"]


def test_commands_that_read_create_no_ledger(local_cli, tmp_path):
    (tmp_path / "m.jsonl").write_text('{"id": "a", "score": 1}\n')
    before = set(tmp_path.iterdir())
    for command in [
        *["list", "log", "status", "verify", "show a", "gate a", "recompute", "backup b"],
        *["report -o r", "version list", "array list", "token list", "retract a --reason b"],
    ]:
        assert "no ledger" in local_cli(*command.split(), status=2).stderr
    assert local_cli.run_json("diagnose", "y.npy", "p.npy")["paired"] == 5 / 3
    assert local_cli.run_json("import", "m.jsonl", "--dry-run")["imported"] == 1
    assert "multi-output-mse" in local_cli("contracts").stdout
    assert set(tmp_path.iterdir()) == before


def test_directory_as_ledger_is_rejected(local_cli, tmp_path):
    assert "is a directory" in local_cli("--ledger", tmp_path, "list", status=2).stderr


def test_options_override_environment(local_cli, daemon):
    environment = {"PAIRSCORE_SERVER": daemon.url, "PAIRSCORE_LEDGER": "variable.db"}
    assert local_cli.run_json("status", env=environment)["pid"] == daemon.process.pid
    local_cli(*SCORE_ARGUMENTS, "--ledger", "option.db", env=environment)
    local_cli(*SCORE_ARGUMENTS, env=environment | {"PAIRSCORE_SERVER": ""})
    assert {path.name for path in local_cli.directory.glob("*.db")} == {"option.db", "variable.db"}
    assert "--ledger option.db" in local_cli(*SCORE_ARGUMENTS, "--ledger", "option.db").stdout


def test_connects_to_running_daemon_on_custom_socket(local_cli, start_daemon, tmp_path):
    daemon = start_daemon("--socket", tmp_path / "s", ledger=tmp_path / "pairscore.db")
    assert local_cli.run_json("status")["pid"] == daemon.process.pid


def test_unreachable_server_is_an_error(local_cli):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        for url in ("unix:absent.sock", f"tls://127.0.0.1:{unused.getsockname()[1]}"):
            failed = local_cli(
                *SCORE_ARGUMENTS, "--server", url, env={"PAIRSCORE_TOKEN": "t"}, status=3
            )
            assert f"cannot reach {url}" in failed.stderr
    assert not list(local_cli.directory.glob("*.db"))


def test_unresponsive_daemon_times_out(local_cli, daemon):
    daemon.process.send_signal(signal.SIGSTOP)
    try:
        failed = local_cli("--server", daemon.url, "--timeout", "0.2", "status", status=3)
    finally:
        daemon.process.send_signal(signal.SIGCONT)
    assert "did not respond within 0.2 seconds" in failed.stderr


@pytest.mark.skipif(os.geteuid() != 0, reason="seteuid requires root")
def test_ledger_socket_of_another_user_is_rejected(local_cli, daemon):
    daemon.stop()
    with socket.socket(socket.AF_UNIX) as foreign_socket:
        foreign_socket.bind(daemon.socket)
        os.seteuid(65534)
        try:
            foreign_socket.listen()
        finally:
            os.seteuid(0)
        assert (
            "user 65534" in local_cli(*SCORE_ARGUMENTS, "--ledger", daemon.ledger, status=3).stderr
        )
        assert foreign_socket.accept()[0].recv(1) == b""


def relay_until_reply(listener, upstream, method):
    """Proxies one connection to `upstream`, and closes it in place of the reply to `method`."""
    with listener.accept()[0] as client, socket.socket(socket.AF_UNIX) as server:
        server.connect(upstream)
        has_seen_method = False
        while True:
            source = select.select([client, server], [], [])[0][0]
            data = source.recv(65536)
            if not data or (has_seen_method and source is server):
                return
            has_seen_method |= (
                source is client and method is not None and msgpack.packb(method) in data
            )
            (server if source is client else client).sendall(data)


def test_lost_reply_is_retried_only_for_idempotent_method(local_cli, daemon, rpc):
    def serve_connections():
        for method in ("score", None, "token.add"):
            relay_until_reply(listener, daemon.socket, method)

    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(f"{daemon.socket}.relay")
        listener.listen()
        threading.Thread(target=serve_connections, daemon=True).start()
        server = ("--server", f"{daemon.url}.relay")
        scored = local_cli.run_json(*server, *SCORE_ARGUMENTS)
        failed = local_cli(*server, "token", "add", "ci", "--role", "read", status=3)
    assert rpc.call("artifact.list")["artifacts"] == [scored]
    assert "closed the connection" in failed.stderr
    requests = {row["method"]: row["requests"] for row in rpc.call("status")["methods"]}
    assert (requests["score"], requests["token.add"]) == (2, 1)


def test_tls_token_authentication_and_revocation(local_cli, tls_daemon, tmp_path):
    admin_cli = CommandLine(tmp_path, PAIRSCORE_SERVER=tls_daemon.url)
    (tmp_path / "token").write_text(admin_cli("token", "add", "ci", "--role", "score").stdout)
    ca = str(tls_daemon.certificate.file)
    tls_cli = CommandLine(tmp_path, PAIRSCORE_SERVER=tls_daemon.tls_url, PAIRSCORE_CA=ca)
    token_environment = {"PAIRSCORE_TOKEN_FILE": "token"}
    assert tls_cli.run_json(*SCORE_ARGUMENTS, env=token_environment)["created_by"] == "token:ci"

    np.save(tmp_path / "big.npy", np.arange(2e6))
    hostname_options = ["--server", f"tls://localhost:{tls_daemon.port}", "--ca", ca]
    artifact = local_cli.run_json(
        "score", "big.npy", "big.npy", *hostname_options, "--token-file", "token"
    )
    assert (artifact["score"], artifact["evidence"]["n"]) == (0, 2e6)
    tls_cli("backup", "copy.db", env={"PAIRSCORE_TOKEN": tls_daemon.add_token("admin")})

    assert "PAIRSCORE_TOKEN" in tls_cli("status", status=2).stderr
    assert f"{ca} holds no token" in tls_cli("status", "--token-file", ca, status=2).stderr
    tls_cli("status", env={"PAIRSCORE_TOKEN": "wrong"}, status=2)
    assert "admin" in tls_cli("token", "list", env=token_environment, status=2).stderr
    admin_cli("token", "revoke", "ci")
    assert "revoked" in admin_cli("token", "list").stdout
    tls_cli("status", env=token_environment, status=2)


def test_tls_rejects_hostname_mismatch_and_unknown_ca(local_cli, start_daemon, certificate):
    wrong_name_certificate = make_certificate(
        local_cli.directory, subject_names="DNS:elsewhere.example"
    )
    daemon = start_daemon(certificate=wrong_name_certificate)
    token = {"PAIRSCORE_TOKEN": daemon.add_token("admin")}
    for host, options, message in [
        ("localhost", ["--ca", wrong_name_certificate.file], "not for the host name localhost"),
        ("127.0.0.1", ["--ca", wrong_name_certificate.file], "not for the host name 127.0.0.1"),
        ("127.0.0.1", ["--ca", certificate.file], "not trusted"),
        ("127.0.0.1", [], "not trusted"),
    ]:
        url = f"tls://{host}:{daemon.port}"
        assert message in local_cli("status", "--server", url, *options, env=token, status=3).stderr
    methods = daemon.connect().call("status")["methods"]
    assert sum(row["requests"] for row in methods if row["method"] == "auth") == 0


def test_interrupted_backup_removes_temporary_file(local_cli, daemon):
    daemon.process.send_signal(signal.SIGSTOP)
    try:
        command = [BUILD / "pairscore", "--server", daemon.url, "backup", "copy.db"]
        with subprocess.Popen(command, cwd=local_cli.directory) as backup:
            wait_until(lambda: list(local_cli.directory.glob("copy*")), "the backup has begun")
            backup.terminate()
    finally:
        daemon.process.send_signal(signal.SIGCONT)
    assert not list(local_cli.directory.glob("copy*"))


def test_retries_while_daemon_is_at_connection_limit(local_cli, start_daemon):
    daemon = start_daemon("--max-connections", 1)
    with ThreadPoolExecutor() as pool:
        with daemon.connect() as first_connection:
            first_connection.call("ping")
            pending_score = pool.submit(
                local_cli.run_json, *SCORE_ARGUMENTS, "--server", daemon.url
            )
            timed_out = local_cli("status", "--server", daemon.url, "--timeout", "0.3", status=3)
            assert "connections" in timed_out.stderr
            assert not pending_score.done()
        assert pending_score.result()["score"] == 5 / 3


def test_concurrent_large_requests_succeed_within_buffer_limit(local_cli, start_daemon):
    daemon = start_daemon("--max-message", "20M", "--max-buffered", "40M")
    np.save(local_cli.directory / "big.npy", np.arange(1e6))
    np.save(local_cli.directory / "huge.npy", np.arange(3e6))
    commands = [("score", name, name, "--server", daemon.url) for name in ["big.npy", "huge.npy"]]
    with ThreadPoolExecutor(8) as pool:
        scored = list(pool.map(lambda command: local_cli.run_json(*command), commands * 4))
    assert [a["evidence"]["n"] for a in scored] == [1e6, 3e6] * 4
    assert len(daemon.connect().call("artifact.list")["artifacts"]) == 8


def test_import_completes_after_daemon_is_killed(local_cli, daemon, rpc):
    rows = "".join(f'{{"id": "run-{i}", "score": {i}}}\n' for i in range(30_000))
    (local_cli.directory / "m.jsonl").write_text(rows)
    with ThreadPoolExecutor() as pool:
        pending_import = pool.submit(
            local_cli.run_json, "import", "m.jsonl", "--ledger", daemon.ledger
        )
        wait_until(lambda: rpc.call("status")["counts"], "the import has begun to write")
        daemon.kill()
        result = pending_import.result()
    assert result["imported"] + result["unchanged"] == 30_000
    assert local_cli.run_json("verify", "--ledger", daemon.ledger)["artifacts"] == 30_000
