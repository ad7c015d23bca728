"""TLS, tokens and roles."""

import contextlib
import re
import shutil
import signal
import socket
import ssl

import numpy as np
import pytest
from harness.certificates import make_certificate
from harness.daemon import run_daemon, wait_until
from harness.ledger import find_files_containing
from harness.paths import ROOT
from harness.rpc import Client, compute_sha256, decode_array, encode_request, pack
from harness.samples import PAIR, PAIRED, PREDICTION, TARGET, get_head_hash, make_import
from harness.tables import assert_has, parametrize_rows

ROLES = ["read", "score", "admin"]

# The lowest role for each call. The ledger starts with an artifact and a shared array named "a".
CALLS = {
    "ping": ("read", {}),
    "status": ("read", {}),
    "contracts": ("read", {}),
    "verify": ("read", {}),
    "artifact.get": ("read", {"id": "a"}),
    "artifact.list": ("read", {}),
    "gate": ("read", {"ids": "a"}),
    "log": ("read", {}),
    "array.list": ("read", {}),
    "version.list": ("read", {}),
    "diagnose": ("score", PAIR),
    "diagnose on a ref": ("score", PAIR | {"target": {"ref": "a"}}),
    "score": ("score", PAIR),
    "score on a ref": ("score", PAIR | {"target": {"ref": "a"}}),
    "score with supersedes": ("admin", PAIR | {"supersedes": "a"}),
    "part": ("score", PAIR),
    "merge": ("score", {"n": 3}),
    "merge with supersedes": ("admin", {"n": 3, "supersedes": "a"}),
    "array.put": ("score", {"name": "b", "array": PREDICTION}),
    "array.share": ("score", {"name": "a"}),
    "array.get": ("score", {"name": "a"}),
    "array.drop": ("admin", {"name": "a"}),
    "artifact.import": ("admin", {"artifacts": [make_import("b")]}),
    "artifact.amend": ("admin", {"id": "a", "reason": "r", "set": {"n": 3}}),
    "artifact.retract": ("admin", {"id": "a", "reason": "r"}),
    "artifact.recompute": ("admin", {}),
    "version.add": ("admin", {"names": "v", "affected": True}),
    "token.add": ("admin", {"name": "t", "role": "read"}),
    "token.list": ("admin", {}),
    "token.revoke": ("admin", {"name": "read"}),
    "checkpoint": ("admin", {}),
    "backup": ("admin", {}),
    "backup.read": ("admin", {"offset": 0}),
}


def test_calls_cover_every_method():
    names = re.findall(r'^METHOD\(\w+, +"(.+?)"', (ROOT / "schema/methods.def").read_text(), re.M)
    assert set(names) == {name.split()[0] for name in CALLS} | {"auth"}


@parametrize_rows("name", {name: name for name in CALLS})
def test_method_requires_its_role(tls_daemon, name):
    method, (lowest_role, params) = name.split()[0], CALLS[name]
    owner = tls_daemon.connect()
    owner.call("artifact.import", artifacts=[make_import("a")])
    owner.call("array.put", name="a", array=TARGET, shared=True)
    if method == "merge":
        params = params | {"parts": [owner.call("part", **PAIR)]}
    clients = {role: tls_daemon.connect_remote(tls_daemon.add_token(role)) for role in ROLES}
    clients["admin"].call("backup")
    head_hash = get_head_hash(owner)

    unauthenticated = tls_daemon.connect_remote()
    assert unauthenticated.expect_error(method, **params).code == "unauthorized"
    assert unauthenticated.is_closed()
    for role in ROLES[: ROLES.index(lowest_role)]:
        assert clients[role].expect_error(method, **params).code == "forbidden"
    assert get_head_hash(owner) == head_hash
    for role in ROLES[ROLES.index(lowest_role) :]:
        clients[role].call(method, **params)


def test_token_is_returned_once_and_stored_hashed(tls_daemon):
    tokens = [tls_daemon.add_token("score", name) for name in ("ann", "bob")]
    assert tokens[0] != tokens[1] and len(tokens[0]) >= 32
    owner = tls_daemon.restart().connect()
    remote = tls_daemon.connect_remote()
    assert remote.call("auth", token=tokens[0]) == {"name": "ann", "role": "score"}
    assert remote.call("score", **PAIR)["created_by"] == "token:ann"
    assert owner.expect_error("token.add", name="ann", role="admin").code == "conflict"
    listed = owner.call("token.list")["tokens"]
    assert [(token["name"], token["role"], token["revoked"]) for token in listed] == [
        ("ann", "score", False),
        ("bob", "score", False),
    ]
    for token in tokens:
        assert token not in str(listed) + tls_daemon.log
        assert find_files_containing(tls_daemon.ledger, token.encode()) == []


def test_invalid_token_closes_the_connection(tls_daemon):
    token = tls_daemon.add_token("admin")
    for invalid_token in (token[:-1], token + "0", token.swapcase(), "admin"):
        remote = tls_daemon.connect_remote()
        remote.send(
            encode_request("auth", {"token": invalid_token})
            + encode_request("auth", {"token": token})
        )
        assert remote.receive()[1].code == "unauthorized"
        assert remote.is_closed()
        assert invalid_token == "admin" or invalid_token not in tls_daemon.log


def test_revocation_applies_to_open_connections(tls_daemon):
    token, other_credential = (
        tls_daemon.add_token("score", "ann"),
        tls_daemon.add_token("score", "bob"),
    )
    sessions = [tls_daemon.connect_remote(token) for _ in range(2)]
    other_client, owner = tls_daemon.connect_remote(other_credential), tls_daemon.connect()
    assert owner.call("token.revoke", name="ann") == {"name": "ann", "revoked": True}
    for session, (method, params) in zip(sessions, [("ping", {}), ("score", PAIR)], strict=True):
        assert session.expect_error(method, **params).code == "unauthorized"
        assert session.is_closed()
    assert owner.list_artifacts() == [] and other_client.call("ping")
    assert (
        tls_daemon.restart().connect_remote().expect_error("auth", token=token).code
        == "unauthorized"
    )
    assert_has(tls_daemon.connect().call("token.list")["tokens"][0], name="ann", revoked=True)


def test_a_request_pipelined_behind_its_own_revocation_is_refused(tls_daemon):
    remote = tls_daemon.connect_remote(tls_daemon.add_token("admin"))
    remote.send(encode_request("token.revoke", {"name": "admin"}) + encode_request("score", PAIR))
    assert remote.receive()[1]["revoked"]
    assert remote.receive()[1].code == "unauthorized"
    assert tls_daemon.connect().list_artifacts() == []


def test_large_arrays_round_trip_over_tls(tls_daemon):
    remote = tls_daemon.connect_remote(tls_daemon.add_token("admin"))
    values = np.random.default_rng(9).normal(size=2_000_003)
    assert remote.call("array.put", name="large", array=values)["sha256"] == compute_sha256(values)
    assert np.array_equal(decode_array(remote.call("array.get", name="large")["array"]), values)
    remote.send(encode_request("score", PAIR) * 400)
    assert [remote.receive()[1]["score"] for _ in range(400)] == [PAIRED] * 400


def test_client_rejects_a_wrong_host_name_or_authority(tls_daemon, tmp_path):
    with pytest.raises(ssl.SSLCertVerificationError, match="mismatch"):
        Client.remote(tls_daemon.port, tls_daemon.certificate.file, host_name="other.invalid")
    with pytest.raises(ssl.SSLCertVerificationError, match=r"self.signed"):
        Client.remote(tls_daemon.port, make_certificate(tmp_path, "untrusted").file)
    assert tls_daemon.connect_remote(tls_daemon.add_token("read")).call("ping")


def test_plaintext_tcp_is_not_served(tls_daemon):
    with socket.create_connection(("127.0.0.1", tls_daemon.port), 30) as plain:
        plain.sendall(encode_request("auth", {"token": tls_daemon.add_token("admin")}))
        plain.shutdown(socket.SHUT_WR)
        assert b"admin" not in plain.makefile("rb").read()


@parametrize_rows(
    "size, count, is_accepted",
    {
        "the longest message": (4096, 1, True),
        "one byte more": (4097, 1, False),
        "28 KiB in total": (4096, 7, True),
        "36 KiB in total": (4096, 9, False),
    },
)
def test_unauthenticated_byte_limits(tls_daemon, size, count, is_accepted):
    notification = pack([2, "note", ["x" * (size - 11)]])
    assert len(notification) == size
    owner, unauthenticated = tls_daemon.connect(), tls_daemon.connect_remote()
    token = tls_daemon.add_token("read")
    for _ in range(count):
        unauthenticated.send(notification)
        owner.call("ping")  # Makes the daemon read each notification separately.
    unauthenticated.send(encode_request("auth", {"token": token}))
    replies = []
    with contextlib.suppress(EOFError):
        replies.append(unauthenticated.receive()[1])
    assert (replies == [{"name": "read", "role": "read"}]) == is_accepted
    assert is_accepted or unauthenticated.is_closed()


def test_unauthenticated_connections_time_out(tls_daemon):
    authenticated, revoked = (
        tls_daemon.connect_remote(tls_daemon.add_token(role)) for role in ROLES[:2]
    )
    tls_daemon.connect().call("token.revoke", name="score")
    silent = tls_daemon.connect_remote()
    with Client(socket.create_connection(("127.0.0.1", tls_daemon.port))) as before_handshake:
        assert before_handshake.is_closed()
    assert silent.is_closed() and revoked.is_closed()
    assert authenticated.call("ping")


def test_sighup_reloads_only_a_valid_certificate(start_daemon, tmp_path):
    first = make_certificate(tmp_path)
    daemon = start_daemon(certificate=first)
    token = daemon.add_token("read")
    session = daemon.connect_remote(token)

    def reload_certificate():
        line_count = daemon.log.count("\n")
        daemon.process.send_signal(signal.SIGHUP)
        wait_until(
            lambda: "certificate" in "".join(daemon.log.split("\n")[line_count:]), "a reload"
        )

    for new, installed in zip(make_certificate(tmp_path, "second"), first, strict=True):
        shutil.copy(new, installed)
    reload_certificate()
    assert daemon.connect_remote(token).socket.getpeercert()["subject"] == (
        (("commonName", "second"),),
    )
    first.key.write_text("damaged")
    reload_certificate()
    assert daemon.connect_remote(token).call("ping") and session.call("ping")


def test_listen_requires_a_matching_certificate_and_key(tmp_path, certificate):
    other_credential = make_certificate(tmp_path)
    for options in (
        [],
        ["--cert", certificate.file],
        ["--cert", certificate.file, "--key", other_credential.key],
    ):
        result = run_daemon("--ledger", tmp_path / "ledger.db", "--listen", "127.0.0.1:0", *options)
        assert result.returncode in (2, 3) and re.search("cert|key", result.stderr), result
