"""Daemon discovery, authentication, reconnection and concurrency in the Python client."""

import multiprocessing
import os
import pickle
import shutil
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pairscore
import pytest
from harness.certificates import make_certificate


def capture_error(function, *arguments, **keywords):
    with pytest.raises(pairscore.Error) as exception_info:
        function(*arguments, **keywords)
    return exception_info.value


def assert_scores_squares(client, start):
    numbers = range(start, start + 30)
    assert [client.score([0], [i]).score for i in numbers] == [i * i for i in numbers]


@pytest.mark.parametrize("directory", ["short", "long/" * 30], ids=["short path", "long path"])
def test_only_a_write_creates_the_ledger(tmp_path, monkeypatch, directory):
    working_directory = tmp_path / directory
    working_directory.mkdir(parents=True)
    monkeypatch.chdir(working_directory)
    with pairscore.connect() as client:
        assert capture_error(client.list_artifacts).code == "not_found"
        assert client.diagnose([1, 3], [[1], [3]]).all_pairs == 2
        assert client.import_artifacts([{"id": "a", "score": 1}], dry_run=True).imported == 1
        assert list(working_directory.iterdir()) == []

        monkeypatch.chdir(tmp_path)
        result = client.score([1], [3])
        monkeypatch.setenv("PAIRSCORE_LEDGER", str(working_directory / "pairscore.db"))
        with pairscore.connect() as second_client:
            assert second_client.get(result.id).score == 4


def test_local_daemon_is_restarted_after_a_crash(tmp_path):
    with pairscore.connect(tmp_path / "ledger.db") as client:

        def generate_pairs():
            for i in range(3000):
                if i == 1500:
                    os.kill(client.status().pid, signal.SIGKILL)
                yield [0], [i]

        results = client.score_many(generate_pairs())
        assert [result.score for result in results] == [i * i for i in range(3000)]
        assert client.list_artifacts() == results and client.verify()


@pytest.mark.parametrize("epilogue", ["client.close(); os._exit(0)", "del client; os._exit(0)", ""])
def test_ledger_file_is_checkpointed_when_the_process_exits(
    daemon, start_daemon, tmp_path, epilogue
):
    script = "import os, sys, pairscore; client = pairscore.connect(sys.argv[1]); "
    script += "client.score([1], [3], id='last'); "
    subprocess.run([sys.executable, "-c", script + epilogue, daemon.ledger], check=True)
    copy = start_daemon(ledger=shutil.copy(daemon.ledger, tmp_path))
    assert copy.connect().call("artifact.get", id="last")["score"] == 4


def test_deleted_ledger_fails_one_call_and_is_then_recreated(tmp_path):
    with pairscore.connect(tmp_path / "ledger.db") as client:
        client.score([1], [2])
        (tmp_path / "ledger.db").unlink()
        assert capture_error(client.score, [1], [3]).code == "storage_failed"
        assert [client.score([1], [3])] == client.list_artifacts()


def test_running_daemon_with_a_custom_socket_is_reused(start_daemon, tmp_path):
    daemon = start_daemon("--socket", tmp_path / "s")
    with pairscore.connect(daemon.ledger) as client:
        assert client.status().pid == daemon.process.pid


def test_missing_daemon_program_error_explains_installation(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    message = capture_error(pairscore.connect, tmp_path / "ledger.db").message
    assert "make install" in message and "PAIRSCORE_SERVER" in message


def test_non_ledger_file_is_rejected_and_unmodified(tmp_path):
    path = tmp_path / "notes.txt"
    path.write_text("not a ledger\n" * 100)
    assert "notes.txt" in capture_error(pairscore.connect, path).message
    assert path.read_text() == "not a ledger\n" * 100


def test_url_is_rejected_as_a_ledger_path():
    for address in ("unix:scores.sock", "tls://127.0.0.1:1", "http://127.0.0.1:1"):
        with pytest.raises(ValueError, match="server="):
            pairscore.connect(address)


def test_unavailable_server_has_no_local_fallback(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PAIRSCORE_SERVER", "unix:absent.sock")
    assert capture_error(pairscore.connect).code == "unavailable"
    assert list(tmp_path.iterdir()) == []


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can start a daemon as another user")
def test_daemon_of_another_user_is_trusted_only_if_it_owns_the_ledger(start_daemon, daemon):
    directory = daemon.ledger.parent.parent / "world-writable"
    directory.mkdir()
    directory.parent.chmod(0o755)
    directory.chmod(0o777)
    as_nobody = ["setpriv", "--reuid=65534", "--inh-caps=+dac_override"]
    as_nobody.append("--ambient-caps=+dac_override")  # For access to the build directory.
    ledger = directory / "ledger.db"
    start_daemon(ledger=ledger, wrapper=as_nobody)
    pairscore.connect(ledger).close()
    os.chown(ledger, 0, 0)
    assert capture_error(pairscore.connect, ledger).code == "untrusted_server"


def test_client_reconnects_after_a_daemon_restart(daemon):
    with pairscore.connect(server=daemon.url) as client:
        daemon.stop()
        restart = threading.Timer(0.2, daemon.start)
        restart.start()
        assert client.score([1], [3]).score == 4
        restart.join()


def test_client_retries_at_the_connection_limit(start_daemon):
    daemon = start_daemon("--max-connections", "1")
    with pairscore.connect(server=daemon.url) as first_client:
        assert capture_error(pairscore.connect, server=daemon.url, timeout=0.1).details["retry"]
        threading.Timer(0.1, first_client.close).start()
        with pairscore.connect(server=daemon.url) as client:
            assert_scores_squares(client, 0)


def test_client_retries_at_the_buffer_limit(start_daemon):
    daemon = start_daemon("--max-message", "20000000", "--max-buffered", "40000000")
    target = np.zeros(1_000_000)
    with pairscore.connect(server=daemon.url) as client, ThreadPoolExecutor(8) as threads:
        results = threads.map(lambda i: client.score(target, target + i), range(16))
        assert [result.score for result in results] == [i * i for i in range(16)]
        assert len(client.list_artifacts()) == 16


def test_timed_out_score_can_be_retried_with_its_id(daemon):
    with pairscore.connect(server=daemon.url) as client:
        client.session.timeout = 0.2
        client.close()
        daemon.process.send_signal(signal.SIGSTOP)
        try:
            error = capture_error(client.score, [1], [3])
        finally:
            daemon.process.send_signal(signal.SIGCONT)
    assert error.code == "timeout"
    with pairscore.connect(server=daemon.url) as client:
        assert client.score([1], [3], id=error.details["id"]).score == 4
        assert len(client.list_artifacts()) == 1


@pytest.mark.parametrize("row_count", [1, 2_000_000], ids=["while waiting", "while sending"])
def test_keyboard_interrupt_leaves_no_stale_reply(daemon, row_count):
    with pairscore.connect(server=daemon.url) as client:
        previous_handler = signal.signal(signal.SIGALRM, signal.default_int_handler)
        daemon.process.send_signal(signal.SIGSTOP)
        try:
            with pytest.raises(KeyboardInterrupt):
                signal.setitimer(signal.ITIMER_REAL, 0.1)
                client.score(np.zeros(row_count), np.ones(row_count))
        finally:
            daemon.process.send_signal(signal.SIGCONT)
            signal.signal(signal.SIGALRM, previous_handler)
        assert_scores_squares(client, 2)


def test_client_is_thread_safe_fork_safe_and_picklable(daemon):
    with pairscore.connect(server=daemon.url) as client:
        fork = multiprocessing.get_context("fork")
        children = [
            fork.Process(target=assert_scores_squares, args=(client, 100 * i)) for i in range(3)
        ]
        for child in children:
            child.start()
        with ThreadPoolExecutor(4) as threads:
            list(threads.map(assert_scores_squares, [client] * 4, range(1000, 5000, 1000)))
        with pickle.loads(pickle.dumps(client)) as copy:
            assert_scores_squares(copy, 0)
        for child in children:
            child.join()
            assert child.exitcode == 0
        assert len(client.list_artifacts()) == 8 * 30


def test_environment_configures_a_tls_connection(tls_daemon, certificate, tmp_path, monkeypatch):
    token = tls_daemon.add_token("score", "trainer")
    (tmp_path / "token").write_text(token + "\r\n")
    monkeypatch.setenv("PAIRSCORE_SERVER", tls_daemon.tls_url)
    monkeypatch.setenv("PAIRSCORE_CA", str(certificate.file))
    assert "PAIRSCORE_TOKEN" in capture_error(pairscore.connect).message

    monkeypatch.setenv("PAIRSCORE_TOKEN_FILE", str(tmp_path / "token"))
    with pairscore.connect() as client:
        result = client.score(np.zeros(1_000_000), np.full(1_000_000, 3.0))
        assert (result.score, result.created_by) == (9, "token:trainer")
        results = client.score_many(([0], [i]) for i in range(3000))
        assert [result.score for result in results] == [i * i for i in range(3000)]
        assert capture_error(client.list_tokens).code == "forbidden"
        assert token not in repr(client) + repr(client.session.endpoint)

    monkeypatch.setenv("PAIRSCORE_TOKEN", "wrong")
    assert capture_error(pairscore.connect).code == "unauthorized"


def test_token_revocation_applies_to_an_open_connection(tls_daemon, certificate):
    with pairscore.connect(server=tls_daemon.url) as admin:
        token = admin.add_token("reader", "read").token
        reader = pairscore.connect(server=tls_daemon.tls_url, ca=certificate.file, token=token)
        admin.revoke_token("reader")
        assert admin.list_tokens()[0].revoked
    with reader:
        assert [capture_error(reader.status).code for _ in range(2)] == ["unauthorized"] * 2


def test_wrong_host_name_or_ca_is_rejected(start_daemon, certificate, tmp_path):
    other_certificate = make_certificate(tmp_path, "other", "DNS:other.invalid")
    daemon = start_daemon(certificate=other_certificate)
    options = {"server": daemon.tls_url, "token": daemon.add_token("read")}
    for ca, expected_cause in [
        (other_certificate.file, "mismatch"),
        (certificate.file, "signed"),
        (None, "signed"),
    ]:
        error = capture_error(pairscore.connect, ca=ca, **options)
        assert error.code == "untrusted_server" and expected_cause in error.message
