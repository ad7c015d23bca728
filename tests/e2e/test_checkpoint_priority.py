"""The reads of a token cannot block a checkpoint, and the WAL stays bounded."""

import contextlib
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pairscore
import pytest
from harness.cli import CommandLine
from harness.ledger import find_files_containing
from harness.rpc import RpcError
from harness.samples import PAIR

READER_COUNT = 4
WAL_GROWTH_BYTES_MAX = 64 << 20


@contextlib.contextmanager
def verify_continuously(daemon, token):
    """Keeps a snapshot open at all times. Yields the list of errors that the readers get."""
    errors, stop = [], threading.Event()

    def repeat_verify(client):
        with client:
            while not stop.is_set():
                outcome = client.try_call("verify")
                if isinstance(outcome, RpcError):
                    errors.append(outcome)
                else:
                    assert outcome["ok"], outcome

    clients = [daemon.connect_remote(token) for _ in range(READER_COUNT)]
    with ThreadPoolExecutor(READER_COUNT) as pool:
        futures = [pool.submit(repeat_verify, client) for client in clients]
        try:
            yield errors
        finally:
            stop.set()
    for future in futures:
        future.result()
    assert all(error.code == "storage_failed" and error.details["retry"] for error in errors)


def get_wal_size(daemon):
    return daemon.ledger.with_name(f"{daemon.ledger.name}-wal").stat().st_size


def test_checkpoint_preempts_readers(large_daemon, read_token):
    with large_daemon.connect() as admin, verify_continuously(large_daemon, read_token):
        for _ in range(5):
            admin.call("score", **PAIR)
            admin.call("checkpoint")
            assert get_wal_size(large_daemon) == 0


def test_drop_preempts_readers(large_daemon, read_token):
    with large_daemon.connect() as admin, verify_continuously(large_daemon, read_token):
        for index in range(5):
            secret = np.full(3, 1234.56789 + index)
            admin.call("array.put", name=f"secret {index}", array=secret)
            admin.call("array.drop", name=f"secret {index}")
            assert not find_files_containing(large_daemon.ledger, secret.tobytes())


def test_clients_do_not_preempt_readers_when_they_close(large_daemon, read_token, tmp_path):
    (tmp_path / "values.csv").write_text("y\n1\n2\n")
    cli = CommandLine(tmp_path)
    with verify_continuously(large_daemon, read_token) as errors:
        for _ in range(3):
            cli("--ledger", large_daemon.ledger, "score", "values.csv:y", "values.csv:y")
            with pairscore.connect(ledger=large_daemon.ledger) as client:
                client.score([1.0], [2.0])
    assert errors == []


def count_failed_verify_calls(client):
    rows = client.call("status")["methods"]
    return sum(row["errors"] for row in rows if row["method"] == "verify")


def verify_with_python(daemon, token, _):
    keywords = {"server": daemon.tls_url, "ca": daemon.certificate.file, "token": token}
    with pairscore.connect(**keywords) as client:
        assert client.verify()


def verify_with_cli(daemon, token, directory):
    (directory / "token").touch(0o600)
    (directory / "token").write_text(token)
    options = ("--server", daemon.tls_url, "--ca", daemon.certificate.file, "--token-file", "token")
    assert "intact" in CommandLine(directory)(*options, "verify").stdout


@pytest.mark.parametrize("verify", [verify_with_python, verify_with_cli])
def test_clients_repeat_a_preempted_read(large_daemon, read_token, tmp_path, verify):
    with large_daemon.connect() as admin, ThreadPoolExecutor(1) as pool:
        initial_count = count_failed_verify_calls(admin)
        future = pool.submit(verify, large_daemon, read_token, tmp_path)
        while not future.done() and count_failed_verify_calls(admin) == initial_count:
            admin.call("checkpoint")
        future.result()


def test_readers_cannot_make_the_wal_grow_without_limit(large_daemon, read_token):
    array_bytes = 4 << 20
    with large_daemon.connect() as admin, verify_continuously(large_daemon, read_token):
        for index in range(WAL_GROWTH_BYTES_MAX // array_bytes + 8):
            array = np.full(array_bytes // 8, float(index))
            admin.call("array.put", name=f"array {index}", array=array)
            assert get_wal_size(large_daemon) < WAL_GROWTH_BYTES_MAX + 3 * array_bytes
