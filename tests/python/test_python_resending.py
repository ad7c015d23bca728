"""The clients resend any request after a busy reply, and idempotent ones after a lost reply."""

import os
import socket
import socketserver
import subprocess
import threading

import msgpack
import pairscore
import pytest
from harness.cli import CommandLine
from harness.paths import BUILD, ROOT, SANITIZE
from pairscore.methods import METHODS


class ProxyHandler(socketserver.BaseRequestHandler):
    """Forwards calls to the daemon, and disconnects at the first reply to `failing_method`.

    It answers each call in `busy_methods` once itself, as a daemon at its buffer limit does.
    """

    def handle(self):
        proxy = self.server
        with (
            socket.socket(socket.AF_UNIX) as upstream,
            upstream.makefile("rb", buffering=0) as reply_stream,
            self.request.makefile("rb", buffering=0) as request_stream,
        ):
            upstream.connect(proxy.daemon_socket)
            replies = msgpack.Unpacker(reply_stream)
            for request in msgpack.Unpacker(request_stream):
                _, msgid, method, _ = request
                if method in proxy.busy_methods:
                    proxy.busy_methods.remove(method)
                    error = ["too_large", "the buffer limit is reached", {"retry": True}]
                    self.request.sendall(msgpack.packb([1, msgid, error, None]))
                    continue
                proxy.forwarded_methods.append(method)
                upstream.sendall(msgpack.packb(request))
                reply = next(replies)
                if method == proxy.failing_method:
                    proxy.failing_method = None
                    return
                self.request.sendall(msgpack.packb(reply))


@pytest.fixture
def proxy(daemon):
    with socketserver.ThreadingUnixStreamServer(f"{daemon.socket}.proxy", ProxyHandler) as server:
        server.daemon_socket = daemon.socket
        server.failing_method = None
        server.busy_methods = []
        server.forwarded_methods = []
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


@pytest.fixture
def client(proxy):
    with pairscore.connect(server=f"unix:{proxy.server_address}") as client:
        yield client


def test_every_row_of_the_method_table_is_parsed():
    lines = (ROOT / "schema" / "methods.def").read_text().splitlines()
    assert list(METHODS) == [line.split('"')[1] for line in lines if line.startswith("METHOD(")]


@pytest.mark.parametrize(
    "send_score",
    [
        lambda client: client.score([1], [3]),
        lambda client: client.call("score", target=[1], prediction=[3]),
    ],
    ids=["score", "call"],
)
def test_resent_score_is_recorded_once(proxy, client, send_score):
    proxy.failing_method = "score"
    result = send_score(client)
    assert proxy.forwarded_methods.count("score") == 2
    assert [(artifact.id, artifact.score) for artifact in client.list_artifacts()] == [
        (result.id, 4)
    ]


def test_token_creation_is_not_resent(proxy, client):
    proxy.failing_method = "token.add"
    with pytest.raises(pairscore.UnavailableError, match=r"token\.add, which is not idempotent"):
        client.add_token("reader", "read")
    assert proxy.forwarded_methods.count("token.add") == 1
    assert [token.name for token in client.list_tokens()] == ["reader"]


def test_interrupted_backup_is_not_resent_and_creates_no_file(proxy, client, tmp_path):
    proxy.failing_method = "backup.read"
    with pytest.raises(pairscore.UnavailableError, match=r"backup\.read"):
        client.backup(tmp_path / "backup.db")
    assert proxy.forwarded_methods.count("backup.read") == 1
    assert list(tmp_path.iterdir()) == []


def test_stale_connection_is_replaced_before_a_non_idempotent_call(daemon):
    with pairscore.connect(server=daemon.url) as client:
        daemon.restart()
        client.add_token("reader", "read")
        assert [token.name for token in client.list_tokens()] == ["reader"]


def test_python_client_resends_non_idempotent_calls_after_a_busy_reply(proxy, client, tmp_path):
    proxy.busy_methods = ["token.add", "backup.read"] * 2
    client.add_token("reader", "read")
    snapshot = client.backup(tmp_path / "backup.db")
    assert proxy.busy_methods == [] and proxy.forwarded_methods.count("token.add") == 1
    assert (tmp_path / "backup.db").stat().st_size == snapshot.bytes


def test_library_resends_non_idempotent_calls_after_a_busy_reply(proxy, tmp_path):
    cli = CommandLine(tmp_path, PAIRSCORE_SERVER=f"unix:{proxy.server_address}")
    proxy.busy_methods = ["token.add", "backup.read"] * 2
    cli("token", "add", "reader", "--role", "read")
    snapshot = cli.run_json("backup", "backup.db")
    assert proxy.busy_methods == [] and proxy.forwarded_methods.count("token.add") == 1
    assert (tmp_path / "backup.db").stat().st_size == snapshot["bytes"]


def test_python_client_does_not_resend_an_unlisted_method(proxy, client):
    proxy.failing_method = "future.method"
    with pytest.raises(pairscore.UnavailableError, match="not idempotent"):
        client.call("future.method")
    assert proxy.forwarded_methods.count("future.method") == 1


@pytest.fixture(scope="module")
def pipelining_program(tmp_path_factory):
    program = tmp_path_factory.mktemp("library") / "library_pipeline"
    flags = [f"-I{ROOT}/client/lib", f"-L{BUILD}", f"-Wl,-rpath,{BUILD}", "-lpairscore"]
    flags += [f"-fsanitize={SANITIZE}"] if SANITIZE else []
    source = ROOT / "tests" / "e2e" / "library_pipeline.c"
    subprocess.run(["cc", source, *flags, "-o", program], check=True)
    return program


@pytest.mark.parametrize(
    ("failing_method", "busy_methods", "methods", "expected_codes"),
    [
        ("future.method", [], ["future.method"], ["unavailable"]),
        (None, ["future.method"], ["future.method"], ["unknown_method"]),
        (None, ["status"], ["status", "future.method"], ["too_large", "unknown_method"]),
    ],
    ids=["lost reply", "busy reply", "busy reply to an earlier request"],
)
def test_library_runs_an_unlisted_method_once(
    proxy, pipelining_program, failing_method, busy_methods, methods, expected_codes
):
    proxy.failing_method, proxy.busy_methods = failing_method, list(busy_methods)
    environment = os.environ | {"PAIRSCORE_SERVER": f"unix:{proxy.server_address}"}
    output = subprocess.check_output([pipelining_program, *methods], env=environment, text=True)
    assert output.split() == expected_codes
    assert proxy.forwarded_methods.count("future.method") == 1
