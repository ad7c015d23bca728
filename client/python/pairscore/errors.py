"""The exceptions of this package. An outcome is the result of a request or an unraised Error."""

import contextlib
import json
from collections.abc import Iterator
from typing import Any


def escape_unprintable(text: str) -> str:
    """Escapes control characters, so that quoted input cannot affect a terminal or a log."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


class Error(Exception):
    """A failed call. The wire protocol defines `code` and `details`."""

    def __init__(self, code: str, message: str, details: dict[str, Any] | None = None) -> None:
        message = escape_unprintable(message)
        super().__init__(code, message)
        self.code, self.message, self.details = code, message, details or {}

    def __str__(self) -> str:
        return f"{self.code}: {self.message}"

    def add_context(self, context: str) -> None:
        """Prefixes the message with the input that failed, such as "batch 3"."""
        self.message = f"{escape_unprintable(context)}: {self.message}"


class ContractError(Error, ValueError):
    """The inputs were refused. If the daemon recorded the refusal, its id is `details["id"]`."""

    @property
    def needs(self) -> list[str]:
        """The adapters that would make the inputs valid; empty if adapters cannot."""
        return list(self.details.get("needs", ()))


class UnavailableError(Error):
    """No reply was received. `code` is "unavailable", "timeout" or "untrusted_server"."""


@contextlib.contextmanager
def add_error_context(context: str) -> Iterator[None]:
    """Adds `context` to any Error that the block raises."""
    try:
        yield
    except Error as error:
        error.add_context(context)
        raise


def decode_error(code: str, message: str, details: dict[str, Any]) -> Error:
    if "needs" not in details:  # This key identifies a refusal, regardless of `code`.
        return Error(code, message, details)
    if details["needs"]:
        remedy = f"if this is intended, pass adapt={json.dumps(details['needs'])}"
        message = f"{details['problem']}; {remedy}"
    return ContractError(code, message, details)


def unwrap_outcome(outcome: Any) -> Any:
    if isinstance(outcome, Error):
        raise outcome
    return outcome
