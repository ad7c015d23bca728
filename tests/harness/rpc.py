"""A client written from schema/protocol.md alone. It shares no code with the product's clients."""

import hashlib
import itertools
import socket
import ssl
import threading

import msgpack
import numpy as np

TIMEOUT_SECONDS = 120  # Reached only by a test that hangs.


class RpcError(Exception):
    def __init__(self, code, message, details):
        super().__init__(f"{code}: {message} {details}")
        self.code, self.message, self.details = code, message, details


def encode_array(array):
    """The typed map of a NumPy array."""
    return {"type": array.dtype.str, "shape": list(array.shape), "data": array.tobytes()}


def decode_array(wire):
    """The NumPy array of a typed map in a reply."""
    return np.frombuffer(wire[b"data"], wire[b"type"]).reshape(wire[b"shape"])


def compute_sha256(array):
    return hashlib.sha256(np.asarray(array).tobytes()).hexdigest()


def pack(value):
    return msgpack.packb(value, default=encode_array)


def encode_request(method, params, msgid=1):
    return pack([0, msgid, method, [params]])


class Client:
    """One connection. NumPy arrays among the parameters are sent as typed maps."""

    def __init__(self, connection):
        self.socket = connection
        self.socket.settimeout(TIMEOUT_SECONDS)
        self._unpacker = msgpack.Unpacker(max_buffer_size=2**31 - 1)
        self._msgids = itertools.count(1)

    @classmethod
    def local(cls, path):
        connection = socket.socket(socket.AF_UNIX)
        try:
            connection.connect(str(path))
        except OSError:
            connection.close()
            raise
        return cls(connection)

    @classmethod
    def remote(cls, port, authority, host_name="127.0.0.1"):
        context = ssl.create_default_context(cafile=authority)
        with socket.create_connection(("127.0.0.1", port), TIMEOUT_SECONDS) as connection:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            return cls(context.wrap_socket(connection, server_hostname=host_name))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self.socket.close()

    def send(self, data):
        self.socket.sendall(data)

    def receive(self):
        """The next reply as (msgid, its result or an RpcError). EOFError if there is none."""
        while True:
            for kind, msgid, error, result in self._unpacker:
                assert kind == 1 and (error is None or result is None)
                return msgid, RpcError(*error) if error else result
            data = self.socket.recv(1 << 18)
            if not data:
                raise EOFError("the daemon closed the connection")
            self._unpacker.feed(data)

    def is_closed(self):
        """Waits for a reply or a disconnect, and returns whether it was a disconnect."""
        try:
            self.receive()
        except (EOFError, ConnectionError, ssl.SSLError):
            return True
        return False

    def try_call(self, method, /, **params):
        """The result, or the RpcError."""
        msgid = next(self._msgids)
        self.send(encode_request(method, params, msgid))
        reply_msgid, outcome = self.receive()
        assert reply_msgid == msgid, outcome
        return outcome

    def call(self, method, /, **params):
        outcome = self.try_call(method, **params)
        if isinstance(outcome, RpcError):
            raise outcome
        return outcome

    def expect_error(self, method, /, **params):
        """The RpcError of a call that must fail."""
        outcome = self.try_call(method, **params)
        assert isinstance(outcome, RpcError), f"{method} succeeded: {outcome}"
        return outcome

    def pipeline(self, calls):
        """Sends every (method, params) without waiting, and returns the outcomes. Not for TLS."""
        data = b"".join(encode_request(*call, msgid) for msgid, call in enumerate(calls))
        sender = threading.Thread(target=self.send, args=(data,))
        sender.start()
        replies = [self.receive() for _ in calls]
        sender.join()
        assert [msgid for msgid, _ in replies] == list(range(len(calls)))
        return [outcome for _, outcome in replies]

    def iterate_pages(self, method, /, **params):
        """Follows `next` to the last page."""
        while True:
            page = self.call(method, **params)
            yield page
            if page["next"] is None:
                return
            params["after"] = page["next"]

    def list_artifacts(self, **filters):
        pages = self.iterate_pages("artifact.list", **{"limit": 10_000, **filters})
        return [artifact for page in pages for artifact in page["artifacts"]]
