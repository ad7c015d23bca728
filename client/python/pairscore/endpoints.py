"""Daemon addresses, and connection setup for each kind of address.

An endpoint's `connect` performs the handshake, and returns the socket and the daemon's message size
limit. It raises OSError for a transport failure, which may be transient, and Error otherwise.
"""

import contextlib
import os
import shutil
import socket
import ssl
import struct
import subprocess
import sys
import urllib.parse
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgpack

from pairscore.errors import Error, UnavailableError, decode_error
from pairscore.wire import MSGID, Params

AnyPath = str | os.PathLike[str]
Handshake = tuple[socket.socket, int]

_SEND_BUFFER_BYTES = 512 << 10  # With the default size, sending and receiving rarely overlap.
_SOCKET_PATH_BYTES_MAX = 107
_START_ATTEMPTS_MAX = 5


@dataclass(frozen=True)
class Access:
    """What a connection may do to a local ledger."""

    may_create: bool = False
    may_write: bool = False  # Otherwise the daemon may serve a temporary copy of the ledger.


def _call_method(peer: socket.socket, method: str, params: Params) -> Any:
    # A daemon that rejects the connection sends an error reply before closing it.
    with contextlib.suppress(BrokenPipeError):
        peer.sendall(msgpack.packb([0, MSGID, method, [params]]))
    try:
        with peer.makefile("rb", buffering=0) as stream:
            _, _, error, result = msgpack.Unpacker(stream, max_buffer_size=1 << 16).unpack()
    except msgpack.OutOfData:
        raise ConnectionResetError("the connection was closed") from None
    except (msgpack.UnpackException, ValueError, TypeError):
        message = (
            f"the reply to {method} is not MessagePack-RPC; check that the server is pairscored"
        )
        raise UnavailableError("unavailable", message) from None
    if error:
        raise decode_error(*error)
    return result


def _perform_handshake(peer: socket.socket) -> Handshake:
    return peer, _call_method(peer, "ping", {})["message_bytes_max"]


def _connect_unix_socket(socket_path: str, owned_path: str, timeout: float | None) -> Handshake:
    """Requires the daemon to run as this user, as root, or as the owner of `owned_path`."""
    with contextlib.ExitStack() as on_failure, contextlib.ExitStack() as on_exit:
        peer = on_failure.enter_context(socket.socket(socket.AF_UNIX))
        peer.settimeout(timeout)
        peer.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _SEND_BUFFER_BYTES)
        address = socket_path
        if len(os.fsencode(socket_path)) > _SOCKET_PATH_BYTES_MAX:
            directory_fd = os.open(os.path.dirname(socket_path), os.O_PATH)
            on_exit.callback(os.close, directory_fd)
            address = f"/proc/self/fd/{directory_fd}/{os.path.basename(socket_path)}"
        peer.connect(address)

        _, uid, _ = struct.unpack("iII", peer.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
        if uid not in (os.geteuid(), 0) and not (
            os.path.exists(owned_path) and os.stat(owned_path).st_uid == uid
        ):
            problem = f"{socket_path} is served by uid {uid}, which does not own {owned_path}"
            raise UnavailableError("untrusted_server", f"{problem}; use a directory that you own")
        handshake = _perform_handshake(peer)
        on_failure.pop_all()
        return handshake


def find_daemon_program() -> str:
    if program := shutil.which("pairscored"):
        return program
    raise UnavailableError(
        "unavailable",
        "no server is specified, and pairscored is not on PATH. Install it with `make install` in "
        "the pairscore source directory or from the package that `make deb` builds, or specify a "
        'server with server="tls://HOST:PORT" or $PAIRSCORE_SERVER',
    )


@dataclass(frozen=True)
class LocalLedger:
    """A ledger file whose daemon is started on demand."""

    path: str

    def __str__(self) -> str:
        return self.path

    def connect(self, timeout: float | None, access: Access) -> Handshake:
        socket_path = f"{self.path}.sock"
        for _ in range(_START_ATTEMPTS_MAX):  # A running daemon may be shutting down.
            with contextlib.suppress(FileNotFoundError, ConnectionError):
                return _connect_unix_socket(socket_path, self.path, timeout)
            socket_path = self._start_daemon(timeout, access)
        return _connect_unix_socket(socket_path, self.path, timeout)

    def _start_daemon(self, timeout: float | None, access: Access) -> str:
        """Starts a daemon unless one is running, and returns its socket path."""
        command = [find_daemon_program(), "--ledger", self.path, "--on-demand"]
        if not access.may_create:
            command.append("--existing")
        if not access.may_write:
            command.append("--read-only")
        is_new = not os.path.exists(self.path)
        try:
            process = subprocess.run(
                command,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=timeout,
            )
        except subprocess.TimeoutExpired:
            raise TimeoutError from None
        if process.returncode == 0:
            if is_new:  # A wrong working directory would otherwise go unnoticed.
                print(f"pairscore: created the ledger {self.path!r}", file=sys.stderr)
            return os.fsdecode(process.stdout.removesuffix(b"\n"))
        if not access.may_create and not os.path.exists(self.path):
            remedy = "create it by scoring or importing, or specify another ledger"
            raise Error("not_found", f"ledger {self.path} does not exist; {remedy}")
        message = os.fsdecode(process.stderr).strip()
        raise UnavailableError(
            "unavailable", message or f"pairscored exited with status {process.returncode}"
        )


@dataclass(frozen=True)
class UnixServer:
    path: str

    def __str__(self) -> str:
        return f"unix:{self.path}"

    def connect(self, timeout: float | None, access: Access) -> Handshake:
        return _connect_unix_socket(self.path, os.path.dirname(self.path), timeout)


@dataclass(frozen=True)
class TlsServer:
    host: str
    port: int
    ca_path: str | None
    token: str = field(repr=False)

    def __str__(self) -> str:
        return f"tls://{f'[{self.host}]' if ':' in self.host else self.host}:{self.port}"

    def _create_context(self) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # Verifies the certificate and host name.
        # CPython overwrites the system's minimum with TLS 1.2, so only the highest never lowers it.
        context.minimum_version = ssl.TLSVersion.TLSv1_3
        if self.ca_path is None:
            context.load_default_certs()
            return context
        try:
            context.load_verify_locations(self.ca_path)
        except OSError as cause:
            message = f"cannot read PEM certificates from {self.ca_path}: {cause}"
            raise UnavailableError("untrusted_server", message) from None
        return context

    def connect(self, timeout: float | None, access: Access) -> Handshake:
        context = self._create_context()
        with contextlib.ExitStack() as on_failure:
            tcp_socket = socket.create_connection((self.host, self.port), timeout)
            on_failure.enter_context(tcp_socket)
            tcp_socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            try:
                peer = context.wrap_socket(tcp_socket, server_hostname=self.host)
            except ssl.SSLCertVerificationError as cause:
                raise UnavailableError(
                    "untrusted_server",
                    f"{self} is not trusted: {cause.verify_message.rstrip('.')}. Use a host name "
                    "that its certificate lists, and specify its CA with ca= or $PAIRSCORE_CA",
                ) from None
            _call_method(on_failure.enter_context(peer), "auth", {"token": self.token})
            handshake = _perform_handshake(peer)
            on_failure.pop_all()
            return handshake


Endpoint = LocalLedger | UnixServer | TlsServer


def resolve_token(token: str | None, token_file: AnyPath | None) -> str:
    if not token and not token_file:
        token, token_file = os.getenv("PAIRSCORE_TOKEN"), os.getenv("PAIRSCORE_TOKEN_FILE")
    if not token and token_file:
        token = Path(token_file).expanduser().read_text(encoding="utf-8-sig")
    if not token:
        remedy = "set $PAIRSCORE_TOKEN or $PAIRSCORE_TOKEN_FILE, or pass token_file="
        raise Error("unauthorized", f"a tls:// server requires a token; {remedy}")
    return token.strip()


def _resolve_path(path: AnyPath) -> str:
    return os.path.realpath(os.path.expanduser(path))


def resolve_endpoint(
    ledger: AnyPath | None,
    server: str | None,
    ca: AnyPath | None,
    token: str | None,
    token_file: AnyPath | None,
) -> Endpoint:
    """Arguments override the environment, where $PAIRSCORE_SERVER overrides $PAIRSCORE_LEDGER."""
    if ledger is not None and server is not None:
        raise ValueError("ledger and server are mutually exclusive; pass only one")
    if ledger is None and server is None:
        server = os.getenv("PAIRSCORE_SERVER") or None
    if server is None:
        ledger = ledger or os.getenv("PAIRSCORE_LEDGER") or "pairscore.db"
        if os.fspath(ledger).startswith(("unix:", "tls:", "http:", "https:")):
            raise ValueError(f"ledger must be a file path, got {ledger!r}; pass a URL as server=")
        return LocalLedger(_resolve_path(ledger))
    if server.startswith("unix:"):
        return UnixServer(_resolve_path(server.removeprefix("unix:")))

    url = urllib.parse.urlsplit(server)
    if url.scheme != "tls" or not url.hostname or not url.port or url.username is not None:
        # The message omits the URL, which may contain credentials.
        raise ValueError("server must have the form unix:PATH or tls://HOST:PORT")
    ca = ca or os.getenv("PAIRSCORE_CA")
    ca_path = _resolve_path(ca) if ca else None
    return TlsServer(url.hostname, url.port, ca_path, resolve_token(token, token_file))
