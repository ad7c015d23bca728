"""Long reads stop when their client disconnects, and never delay an admin."""

import socket

import pytest
from harness.daemon import wait_until
from harness.rpc import encode_request
from harness.samples import PAIR, make_import

VERIFY_COUNT = 64


def count_verify_calls(client):
    """Returns the number of completed `verify` calls, and of those that failed."""
    methods = {row["method"]: row for row in client.call("status")["methods"]}
    row = methods.get("verify", {"requests": 0, "errors": 0})
    return row["requests"], row["errors"]


def start_verify_calls(daemon, token):
    clients = [
        daemon.connect_remote(token) if token else daemon.connect() for _ in range(VERIFY_COUNT)
    ]
    for client in clients:
        client.call("ping")
    for client in clients:
        client.send(encode_request("verify", {}))
    return clients


def disconnect(clients, observer):
    for client in clients:
        client.close()
    wait_until(lambda: observer.call("status")["connections"] == 1, "the connections are released")


@pytest.mark.parametrize("is_remote", [False, True], ids=["Unix socket", "TLS"])
def test_verify_is_cancelled_when_its_client_disconnects(large_daemon, read_token, is_remote):
    with large_daemon.connect() as observer:
        calls_before, errors_before = count_verify_calls(observer)
        disconnect(start_verify_calls(large_daemon, is_remote and read_token), observer)
        calls, errors = count_verify_calls(observer)
    assert (calls - calls_before) - (errors - errors_before) < VERIFY_COUNT / 2


def test_verify_completes_after_a_half_close(large_daemon):
    with large_daemon.connect() as client:
        client.send(encode_request("verify", {}))
        client.socket.shutdown(socket.SHUT_WR)
        assert client.receive()[1]["ok"]


@pytest.mark.parametrize(
    "is_remote, method, params",
    [
        (False, "artifact.import", {"artifacts": [make_import("new")]}),
        (False, "score", PAIR),
        (True, "verify", {}),
    ],
)
def test_admin_does_not_wait_for_queued_verify_calls(
    large_daemon, read_token, is_remote, method, params
):
    with large_daemon.connect() as admin:
        calls_before, _ = count_verify_calls(admin)
        clients = start_verify_calls(large_daemon, is_remote and read_token)
        admin.call(method, **params)
        calls, _ = count_verify_calls(admin)
        disconnect(clients, admin)
    assert calls - calls_before < VERIFY_COUNT / 2
