"""The minimum TLS version, token expiry, and the identity that entries record."""

import datetime
import getpass
import os
import socket
import ssl
import subprocess
import sys
import threading

import pytest
from harness.cli import CommandLine
from harness.daemon import wait_until
from harness.paths import ROOT
from harness.samples import PAIR, assert_verifies
from harness.tables import assert_has, parametrize_rows

OPENSSL_CONFIGURATION = """openssl_conf = initialization
[initialization]
ssl_conf = contexts
[contexts]
system_default = defaults
[defaults]
MinProtocol = {}
"""
PYTHON_CLIENT = "import pairscore; pairscore.connect().ping()"


def write_openssl_configuration(directory, minimum_version):
    path = directory / "openssl.cnf"
    path.write_text(OPENSSL_CONFIGURATION.format(minimum_version))
    return str(path)


def try_tls_1_2_handshake(context, connection, **options):
    context.minimum_version = context.maximum_version = ssl.TLSVersion.TLSv1_2
    try:
        with connection, context.wrap_socket(connection, **options):
            return True
    except OSError:
        return False


@pytest.mark.parametrize("minimum_version", ["TLSv1.2", "TLSv1.3"])
def test_daemon_respects_system_tls_minimum(start_daemon, certificate, tmp_path, minimum_version):
    configuration = write_openssl_configuration(tmp_path, minimum_version)
    daemon = start_daemon(certificate=certificate, wrapper=["env", f"OPENSSL_CONF={configuration}"])
    is_accepted = try_tls_1_2_handshake(
        ssl.create_default_context(cafile=certificate.file),
        socket.create_connection(("127.0.0.1", daemon.port)),
        server_hostname="127.0.0.1",
    )
    assert is_accepted == (minimum_version == "TLSv1.2")
    assert daemon.connect_remote(daemon.add_token("read")).call("ping")


@parametrize_rows(
    "command, minimum_version, is_accepted",
    {
        "C with 1.2": (["pairscore", "status"], "TLSv1.2", True),
        "C with 1.3": (["pairscore", "status"], "TLSv1.3", False),
        "Python with 1.3": ([sys.executable, "-c", PYTHON_CLIENT], "TLSv1.3", False),
    },
)
def test_client_respects_system_tls_minimum(
    certificate, tmp_path, command, minimum_version, is_accepted
):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*certificate)
    outcomes = []

    def serve_handshake():
        outcomes.append(try_tls_1_2_handshake(context, listener.accept()[0], server_side=True))

    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(60)
        server = threading.Thread(target=serve_handshake)
        server.start()
        environment = os.environ | {
            "OPENSSL_CONF": write_openssl_configuration(tmp_path, minimum_version),
            "PAIRSCORE_SERVER": f"tls://127.0.0.1:{listener.getsockname()[1]}",
            "PAIRSCORE_CA": str(certificate.file),
            "PAIRSCORE_TOKEN": "unused",
            "PYTHONPATH": str(ROOT / "client/python"),
        }
        with subprocess.Popen(command, env=environment, stderr=subprocess.DEVNULL) as client:
            server.join()
            client.kill()
    assert outcomes == [is_accepted]


def parse_time(text):
    return datetime.datetime.fromisoformat(text)


@pytest.mark.parametrize(
    "duration, seconds",
    [("90s", 90), ("15m", 900), ("12h", 43_200), ("2w", 1_209_600), ("36525d", 3_155_760_000)],
)
def test_expiry_duration_is_relative_to_the_daemon_clock(shared_rpc, duration, seconds):
    earliest = parse_time(shared_rpc.call("ping")["now"])
    token = shared_rpc.call("token.add", name=duration, role="read", expires=duration)
    latest = parse_time(shared_rpc.call("ping")["now"])
    start = parse_time(token["expires_at"]) - datetime.timedelta(seconds=seconds)
    assert earliest <= start <= latest


@pytest.mark.parametrize(
    "expires", ["0s", "-1d", "3600", "d", "1.5h", "1y", "36526d", "2020-01-01", "01/02/2999"]
)
def test_invalid_or_past_expiry_is_rejected(shared_rpc, expires):
    error = shared_rpc.expect_error("token.add", name="t", role="read", expires=expires)
    assert (error.code, error.details["field"]) == ("bad_request", "expires")


def test_expiry_applies_to_open_connections_and_after_restart(tls_daemon):
    owner = tls_daemon.connect()
    active, idle = tls_daemon.connect_remote(), tls_daemon.connect_remote()
    lasting = owner.call("token.add", name="lasting", role="score", expires="2999-01-01")
    token = owner.call("token.add", name="temporary", role="score", expires="2s")["token"]
    for client in (active, idle):
        client.call("auth", token=token)
    wait_until(lambda: owner.call("token.list")["tokens"][1]["expired"], "the token expires")
    error = active.expect_error("score", **PAIR)
    assert error.code == "unauthorized" and "expired" in error.message
    assert active.is_closed() and idle.is_closed()
    assert owner.list_artifacts() == []

    owner = tls_daemon.restart().connect()
    assert tls_daemon.connect_remote().expect_error("auth", token=token).code == "unauthorized"
    assert tls_daemon.connect_remote(lasting["token"]).call("ping")
    assert_has(
        owner.call("token.list")["tokens"][0],
        expired=False,
        expires_at="2999-01-01T23:59:59.999999Z",
    )
    assert_verifies(owner)


def test_command_line_shows_expiry(daemon, tmp_path):
    cli = CommandLine(tmp_path, PAIRSCORE_SERVER=daemon.url)
    result = cli("token", "add", "a", "--role", "read", "--expires", "2999-01-01")
    assert "expires at 2999-01-01" in result.stderr
    assert "expires" not in cli("token", "add", "b", "--role", "read").stderr
    _, first, second = cli("token", "list").stdout.splitlines()
    assert "2999-01-01 23:59:59Z" in first and second.endswith("never")


def test_token_and_local_user_with_one_name_are_distinct_creators(tls_daemon):
    user = getpass.getuser()
    remote = tls_daemon.connect_remote(tls_daemon.add_token("score", user))
    assert remote.call("score", **PAIR)["created_by"] == f"token:{user}"
    assert tls_daemon.connect().call("score", **PAIR)["created_by"] == user
