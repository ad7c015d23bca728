"""One connection to the daemon. It pipelines requests, and resends them where that is safe."""

import itertools
import math
import os
import select
import socket
import ssl
import time
from collections import deque
from collections.abc import Iterable, Iterator
from typing import Any

import msgpack

from pairscore.endpoints import Access, Endpoint, LocalLedger
from pairscore.errors import Error, UnavailableError, decode_error, unwrap_outcome
from pairscore.methods import get_method
from pairscore.wire import MSGID, ZERO_COPY_BYTES_MIN, Message, Params, RequestEncoder

_REQUESTS_PER_WRITE = 64
_PENDING_REQUESTS_MAX = 1024
_PENDING_BYTES_MAX = 1 << 23
_READ_BUFFER_BYTES = 1 << 20
_RECONNECT_TIMEOUT_SECONDS = 10
_WOULD_BLOCK_ERRORS = (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError)


class RequestTooLargeError(Error):
    """The request with `params` was not sent, because it exceeds the message size limit."""

    def __init__(self, code: str, message: str, params: Params | None = None) -> None:
        super().__init__(code, message)
        self.params = params or {}


class Connection:
    """Not thread-safe. After any exception, the only valid operation is `close`."""

    def __init__(self, endpoint: Endpoint, timeout: float | None) -> None:
        self.pid = os.getpid()
        self._access = Access()
        self._endpoint, self._timeout = endpoint, timeout
        self._encoder = RequestEncoder()
        self._read_buffer = memoryview(bytearray(_READ_BUFFER_BYTES))
        self._socket: socket.socket | None = None
        self._message_bytes_max = 0  # Zero until the first handshake.
        self._pending: deque[Message] = deque()  # Requests without a reply, including `_unsent`.
        self._unsent: list[Message] = []
        self._method = ""  # The method of the pending requests.
        self._first_failure_time: float | None = None

    def close(self) -> None:
        if self._socket:
            self._socket.close()
            self._socket = None

    def set_access(self, may_create: bool, may_write: bool) -> None:
        """Reconnects before the first write, since a reader may be served a temporary copy."""
        if may_write and not self._access.may_write and isinstance(self._endpoint, LocalLedger):
            self.close()
        self._access = Access(may_create, may_write or self._access.may_write)

    def call(self, method: str, params: Params) -> Any:
        (outcome,) = self.pipeline_requests(method, [params])
        return unwrap_outcome(outcome)

    def pipeline_requests(
        self, method: str, requests: Iterable[Params], has_stable_arrays: bool = False
    ) -> Iterator[Any]:
        """Yields the outcome of each request, in order.

        A request's arrays are copied, or its reply is received, before `requests` is advanced,
        unless `has_stable_arrays` guarantees that none is modified before the last outcome.
        """
        self._first_failure_time = None
        self._method = method
        if not get_method(method).is_idempotent:
            self._close_if_stale()
        self._ensure_connected()
        for params in requests:
            message = self._encoder.encode_request(method, params)
            size = sum(map(len, message))
            if size > self._message_bytes_max:
                yield from self._receive_outcomes(0)
                yield self._make_too_large_error(size, params)
                continue
            self._pending.append(message)
            self._unsent.append(message)
            is_large = size >= ZERO_COPY_BYTES_MIN
            if is_large and not has_stable_arrays:
                yield from self._receive_outcomes(0)
            elif is_large or len(self._unsent) >= _REQUESTS_PER_WRITE:
                pending_max = min(_PENDING_REQUESTS_MAX, _PENDING_BYTES_MAX // size)
                yield from self._receive_outcomes(pending_max)
        yield from self._receive_outcomes(0)

    def _make_too_large_error(self, size: int, params: Params) -> RequestTooLargeError:
        size_max = self._message_bytes_max
        message = f"the request has {size:,} bytes, but the daemon's limit is {size_max:,}"
        error = RequestTooLargeError("too_large", message, params)
        error.details = {"bytes": size, "bytes_max": size_max}
        return error

    def _close_if_stale(self) -> None:
        """An idle socket is readable only if the daemon has closed it, such as for a restart."""
        if self._socket:
            self._poller.register(self._socket, select.POLLIN)
            if self._poller.poll(0):
                self.close()

    def _ensure_connected(self) -> socket.socket:
        while not self._socket:
            try:
                handshake = self._endpoint.connect(self._timeout, self._access)
            except (OSError, Error) as cause:
                self._wait_before_retry(cause)
            else:
                self._socket, self._message_bytes_max = handshake
                self._socket.setblocking(False)
                self._poller = select.poll()
                self._unpacker = msgpack.Unpacker(max_buffer_size=2**31 - 1)
                self._unsent = list(self._pending)
        return self._socket

    def _wait_before_retry(self, cause: OSError | Error) -> None:
        """Sleeps, or raises if `cause` is not retryable or has persisted."""
        now = time.monotonic()
        self._first_failure_time = self._first_failure_time or now
        elapsed, retry_timeout = now - self._first_failure_time, self._timeout or math.inf

        if isinstance(cause, Error):  # With `retry`, the daemon did not run the request.
            if not cause.details.get("retry") or elapsed >= retry_timeout:
                raise cause
        elif isinstance(cause, TimeoutError):
            problem = f"{self._endpoint} did not respond within {self._timeout} s"
            raise UnavailableError("timeout", f"{problem}; pass a longer timeout=") from None
        elif self._pending and not get_method(self._method).is_idempotent:
            raise UnavailableError(
                "unavailable",
                f"the connection to {self._endpoint} was lost during {self._method}, which is not "
                "idempotent; check whether the call took effect before repeating it",
            ) from None
        elif not self._message_bytes_max or elapsed >= min(
            retry_timeout, _RECONNECT_TIMEOUT_SECONDS
        ):
            message = f"cannot connect to {self._endpoint}: {cause.strerror or cause}"
            raise UnavailableError("unavailable", message) from None
        time.sleep(min(elapsed, 1))  # Exponential backoff: each delay doubles `elapsed`.

    def _receive_outcomes(self, pending_max: int) -> Iterator[Any]:
        """Sends `_unsent`, and yields outcomes until at most `pending_max` requests are pending."""
        while self._pending:
            peer = self._ensure_connected()
            try:
                yield from self._exchange_messages(peer, pending_max)
                return
            except (OSError, Error) as cause:
                if not self._unsent:  # Otherwise the request is queued again on this socket.
                    self.close()
                self._wait_before_retry(cause)

    def _exchange_messages(self, peer: socket.socket, pending_max: int) -> Iterator[Any]:
        # Consecutive bytes objects are joined to save system calls; array views are not copied.
        write_queue: deque[memoryview] = deque()
        for chunk_type, group in itertools.groupby(itertools.chain(*self._unsent), type):
            chunks = list(group)
            buffers = [b"".join(chunks)] if chunk_type is bytes else chunks
            write_queue.extend(map(memoryview, buffers))
        self._unsent.clear()

        pending = self._pending
        while True:
            _write_buffers(peer, write_queue)
            if not write_queue and len(pending) <= pending_max:
                return
            self._poll_and_read(peer, select.POLLIN | (select.POLLOUT if write_queue else 0))
            for _, msgid, error, outcome in self._unpacker:
                if error:
                    outcome = decode_error(*error)
                    if outcome.details.get("retry"):
                        # Reconnecting would discard the connection's state, such as its backup.
                        if msgid == MSGID and len(pending) == 1 and not write_queue:
                            self._unsent = list(pending)
                        raise outcome
                    if msgid != MSGID:
                        raise ConnectionResetError(outcome.message)
                pending.popleft()
                self._first_failure_time = None
                yield outcome

    def _poll_and_read(self, peer: socket.socket, events: int) -> None:
        self._poller.register(peer, events)
        if not self._poller.poll(self._timeout and self._timeout * 1000):
            raise TimeoutError
        try:
            size = peer.recv_into(self._read_buffer)
        except _WOULD_BLOCK_ERRORS:
            return
        if size == 0:
            raise ConnectionResetError("the connection was closed")
        self._unpacker.feed(self._read_buffer[:size])


def _write_buffers(peer: socket.socket, write_queue: deque[memoryview]) -> None:
    """Sends from `write_queue` until it is empty or the socket would block."""
    try:
        while write_queue:
            write_queue[0] = write_queue[0][peer.send(write_queue[0]) :]
            if not write_queue[0]:
                write_queue.popleft()
    except _WOULD_BLOCK_ERRORS:
        pass
    except OSError:  # The next reads return the daemon's error reply, if any, and then fail.
        write_queue.clear()
