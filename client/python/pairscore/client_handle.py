"""A client for objects that are saved with a model, such as a scorer in a fitted search."""

import contextlib
import dataclasses
import tempfile
from typing import IO, Any

from pairscore.client import Client
from pairscore.endpoints import TlsServer, resolve_token
from pairscore.errors import Error


def _replace_token(client: Client, token: str) -> Client:
    endpoint: Any = client.session.endpoint
    return Client(
        dataclasses.replace(endpoint, token=token), client.session.timeout, **client.defaults
    )


def _restore_handle(client: Client, token_path: str) -> "ClientHandle":
    """Without a token, the pickle still loads, and only a call is refused."""
    for path in (token_path, None):
        with contextlib.suppress(OSError, Error):
            return ClientHandle(_replace_token(client, resolve_token(None, path)))
    return ClientHandle(client)


class ClientHandle:
    """Unlike a client's, its pickle contains no token.

    A worker process reads the token from a private temporary file, which is deleted with the
    pickled handle. If that file is missing, it uses $PAIRSCORE_TOKEN or $PAIRSCORE_TOKEN_FILE.
    """

    def __init__(self, client: Client) -> None:
        self.client = client
        self._token_file: IO[str] | None = None

    def __deepcopy__(self, memo: object) -> "ClientHandle":
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        endpoint = self.client.session.endpoint
        if not isinstance(endpoint, TlsServer):
            return ClientHandle, (self.client,)
        if not self._token_file:
            self._token_file = tempfile.NamedTemporaryFile("w", prefix="pairscore-")  # noqa: SIM115
            print(endpoint.token, end="", file=self._token_file, flush=True)
        return _restore_handle, (_replace_token(self.client, ""), self._token_file.name)
