"""Generates ids in the daemon's format. A request that has an id can be resent safely."""

import functools
import os
import time

from pairscore.wire import Params

_BASE32_DIGITS = "0123456789abcdefghjkmnpqrstvwxyz"
_BYTE_TO_DIGIT = _BASE32_DIGITS.encode() * 8
_TWO_DIGIT_STRINGS = [high + low for high in _BASE32_DIGITS for low in _BASE32_DIGITS]


@functools.lru_cache(maxsize=1)
def _format_nine_digits(number: int) -> str:
    return "".join(_BASE32_DIGITS[number >> shift & 31] for shift in range(40, -1, -5))


def generate_id() -> str:
    """Returns an 11-digit microsecond timestamp and 15 random digits, in Crockford's base 32."""
    time_us = time.time_ns() // 1000
    random_digits = os.urandom(15).translate(_BYTE_TO_DIGIT).decode()
    return (
        f"{_format_nine_digits(time_us >> 10)}{_TWO_DIGIT_STRINGS[time_us & 1023]}{random_digits}"
    )


def ensure_id(params: Params) -> None:
    if params.get("id") is None:
        params["id"] = generate_id()
