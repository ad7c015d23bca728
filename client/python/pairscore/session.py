"""The connection pool of one client. Each connection serves one call at a time.

The pool uses no lock, so a child that is forked at any point inherits a usable client.
"""

import atexit
import contextlib
import os
import shutil
import tempfile
import weakref
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pairscore.connection import Connection
from pairscore.endpoints import Endpoint, LocalLedger
from pairscore.errors import Error, UnavailableError, unwrap_outcome
from pairscore.methods import get_method
from pairscore.unique_id import ensure_id
from pairscore.wire import Params


class Session:
    def __init__(self, endpoint: Endpoint, timeout: float | None) -> None:
        self.endpoint, self.timeout = endpoint, timeout
        self._idle_connections: list[Connection] = []
        self._temporary_session: Session | None = None
        self._writer_pid: int | None = None  # The process that has written since the last `close`.
        _SESSIONS.add(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return Session, (self.endpoint, self.timeout)

    def __del__(self) -> None:
        if self._idle_connections or self._writer_pid:
            self.close()

    def _checkpoint_ledger(self) -> None:
        """The daemon outlives the client, and the caller may copy the ledger without its WAL."""
        has_written, self._writer_pid = self._writer_pid == os.getpid(), None
        endpoint = self.endpoint
        if has_written and isinstance(endpoint, LocalLedger) and os.path.exists(endpoint.path):
            with contextlib.suppress(Error):  # The writes are already durable in the WAL.
                self.call("checkpoint", {"passive": True})

    def close(self) -> None:
        self._temporary_session = None
        self._checkpoint_ledger()
        with contextlib.suppress(IndexError):
            while True:
                self._idle_connections.pop().close()

    def is_ledger_missing(self) -> bool:
        return isinstance(self.endpoint, LocalLedger) and not os.path.exists(self.endpoint.path)

    def may_create_ledger(self, method: str) -> bool:
        return get_method(method).creates_ledger

    def _pop_or_create_connection(self) -> Connection:
        with contextlib.suppress(IndexError):
            while (connection := self._idle_connections.pop()).pid != os.getpid():
                connection.close()  # Closes only the descriptor that this process inherited.
            return connection
        return Connection(self.endpoint, self.timeout)

    @contextlib.contextmanager
    def acquire_connection(self, method: str) -> Iterator[Connection]:
        """Yields a connection for exclusive use. It returns to the pool unless the block raises."""
        connection = self._pop_or_create_connection()
        connection.set_access(self.may_create_ledger(method), get_method(method).writes)
        if get_method(method).writes:
            self._writer_pid = connection.pid
        try:
            yield connection
        except BaseException:  # Includes KeyboardInterrupt: a later call must not read this reply.
            connection.close()
            raise
        self._idle_connections.append(connection)

    def pipeline_requests(self, method: str, requests: list[Params]) -> list[Any]:
        """Returns the outcome of each request. `requests` must not be empty."""
        with self.acquire_connection(method) as connection:
            outcomes = list(connection.pipeline_requests(method, requests))
            if isinstance(outcomes[-1], Error) and outcomes[-1].code == "storage_failed":
                connection.close()  # If the ledger was deleted, the next call needs a new daemon.
        return outcomes

    def call(self, method: str, params: Params) -> Any:
        """Adds an `id` to `params` if `method` needs one to be idempotent."""
        flags = get_method(method)
        if flags.needs_id:
            ensure_id(params)
        if (flags.ignores_ledger or params.get("dry_run")) and self.is_ledger_missing():
            session = self._temporary_session or TemporarySession(self.timeout)
            self._temporary_session = session
            return session.call(method, params)
        try:
            return unwrap_outcome(self.pipeline_requests(method, [params])[0])
        except UnavailableError as error:
            if flags.needs_id:
                error.details["id"] = params["id"]
            raise


class TemporarySession(Session):
    """Uses an empty temporary ledger, for calls that must not create the client's ledger."""

    def __init__(self, timeout: float | None) -> None:
        directory = tempfile.mkdtemp(prefix="pairscore-")
        weakref.finalize(self, shutil.rmtree, directory, ignore_errors=True)
        path = Path(directory, "scratch.db")
        path.touch(0o600)  # Only the creation of a missing file is reported.
        super().__init__(LocalLedger(str(path)), timeout)

    def is_ledger_missing(self) -> bool:
        return False

    def may_create_ledger(self, method: str) -> bool:
        return True


_SESSIONS: weakref.WeakSet[Session] = weakref.WeakSet()


@atexit.register
def _close_sessions() -> None:
    for session in list(_SESSIONS):
        session.close()
