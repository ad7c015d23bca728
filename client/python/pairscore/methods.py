"""The properties of each RPC method, read from methods.def, a link to schema/methods.def."""

import importlib.resources
import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Method:
    """schema/method.h defines these flags."""

    is_idempotent: bool
    needs_id: bool
    writes: bool
    creates_ledger: bool
    ignores_ledger: bool


def _parse_flags(expression: str) -> Method:
    flags = re.findall(r"\w+", expression)
    return Method(
        is_idempotent="IDEMPOTENT" in flags,
        needs_id="NEEDS_ID" in flags,
        writes="WRITES" in flags,
        creates_ledger="CREATES_LEDGER" in flags,
        ignores_ledger="IGNORES_LEDGER" in flags,
    )


def _load_methods() -> dict[str, Method]:
    source = importlib.resources.files("pairscore").joinpath("methods.def").read_text("utf-8")
    rows = re.findall(r'^METHOD\(\w+, *"(.+)", *\w+,(.+)\)', source, re.MULTILINE)
    return {name: _parse_flags(flags) for name, flags in rows}


METHODS = _load_methods()
_UNKNOWN_METHOD = _parse_flags("WRITES")


def get_method(name: str) -> Method:
    """A method that only a newer daemon defines may write, and is not idempotent."""
    return METHODS.get(name, _UNKNOWN_METHOD)
