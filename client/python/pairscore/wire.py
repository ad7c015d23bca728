"""MessagePack encoding of requests and arrays. Large contiguous arrays are sent without a copy."""

import datetime
import functools
import os
import struct
from collections.abc import Iterator, Set
from typing import Any

import msgpack
import numpy as np
from numpy.typing import NDArray

Params = dict[str, Any]
Message = list[bytes | memoryview]  # The chunks of one encoded request.

# One msgid is sufficient: replies arrive in order, and an interrupted connection is never reused.
MSGID = 1

# A Message references arrays of at least this size, which must not change until the reply arrives.
ZERO_COPY_BYTES_MIN = 1 << 18

# NumPy has no bfloat16. This structured dtype identifies the raw bits, also after slicing.
BFLOAT16 = np.dtype([("bfloat16", "<u2")])

_BIN32_MARKER = 0xC6
_FLOAT64_MARKER = 0xCB
_PACKED_FLOAT64 = np.dtype([("marker", "u1"), ("value", ">f8")])


class _LargeArrayFound(Exception):
    """Aborts packing, so that the enclosing value is encoded in chunks."""


def omit_none(params: Params) -> Params:
    return {key: value for key, value in params.items() if value is not None}


@functools.cache
def _format_dtype(dtype: np.dtype[Any]) -> str:
    if dtype == BFLOAT16 or dtype.name == "bfloat16":  # JAX defines a dtype with this name.
        return "bfloat16"
    return "|O" if dtype.hasobject else dtype.str


def _convert_to_builtin(value: Any) -> Any:
    """The packer's `default` hook, which converts a value that has no MessagePack type."""
    if isinstance(value, np.ndarray):
        dtype = value.dtype
        if dtype.hasobject:  # The buffer contains pointers. The daemon refuses the dtype.
            data = b""
        elif value.nbytes < ZERO_COPY_BYTES_MIN:
            data = value.tobytes()
        else:
            raise _LargeArrayFound
        return {"type": _format_dtype(dtype), "shape": value.shape, "data": data}
    if isinstance(value, datetime.datetime):  # A naive datetime is in local time.
        return datetime.datetime.fromtimestamp(value.timestamp(), datetime.timezone.utc).isoformat()
    if isinstance(value, datetime.date | np.datetime64 | np.dtype | os.PathLike):
        return str(value)
    if type(value).__name__ == "dtype":  # torch.dtype
        return str(value)
    if isinstance(value, type) and issubclass(value, np.generic):  # Such as np.float32.
        return np.dtype(value).name
    if isinstance(value, Set | range):
        return list(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, int):
        raise OverflowError(f"{value} does not fit in 64 bits; pass it as a float or a string")
    raise TypeError(f"cannot encode a {type(value).__name__}; pass a string, number or array")


def convert_list(values: list[Any] | tuple[Any, ...]) -> Any:
    """Converts a flat list of floats to a float64 array, which the daemon decodes fastest.

    Any other list remains a list, of built-in types, so that the daemon can check its nesting and
    that no integer is rounded. Packing the list is the fastest way to determine its item types.
    """
    has_only_builtins = True

    def convert_item(item: Any) -> Any:
        nonlocal has_only_builtins
        has_only_builtins = False
        return item.tolist() if hasattr(item, "tolist") else _convert_to_builtin(item)

    packer = msgpack.Packer(default=convert_item)
    packed, header_size = packer.pack(values), len(packer.pack_array_header(len(values)))
    if len(packed) - header_size == len(values) * _PACKED_FLOAT64.itemsize:
        items = np.frombuffer(packed, _PACKED_FLOAT64, offset=header_size)
        if (items["marker"] == _FLOAT64_MARKER).all():
            return items["value"].astype(np.float64)
    return values if has_only_builtins else msgpack.unpackb(packed)


class RequestEncoder:
    """Not thread-safe."""

    def __init__(self) -> None:
        self._packer = msgpack.Packer(default=_convert_to_builtin)

    def encode_request(self, method: str, params: Params) -> Message:
        request = (0, MSGID, method, (params,))
        try:
            return [self._packer.pack(request)]
        except _LargeArrayFound:
            return list(self._encode_chunks(request))

    def _encode_chunks(self, value: Any) -> Iterator[bytes | memoryview]:
        try:
            yield self._packer.pack(value)
        except _LargeArrayFound:
            if isinstance(value, np.ndarray):
                yield from self._encode_array_chunks(value)
            elif isinstance(value, dict):
                yield self._packer.pack_map_header(len(value))
                for key, item in value.items():
                    yield self._packer.pack(key)
                    yield from self._encode_chunks(item)
            else:
                yield self._packer.pack_array_header(len(value))
                for item in value:
                    yield from self._encode_chunks(item)

    def _encode_array_chunks(self, array: NDArray[Any]) -> Iterator[bytes | memoryview]:
        yield self._packer.pack_map_header(3)
        for item in ("type", _format_dtype(array.dtype), "shape", array.shape, "data"):
            yield self._packer.pack(item)
        # A size that overflows the header exceeds every message size limit, so it is never sent.
        yield struct.pack(">BI", _BIN32_MARKER, min(array.nbytes, 0xFFFFFFFF))
        yield np.ascontiguousarray(array).reshape(-1).view(np.uint8).data


def decode_array(encoded: dict[bytes, Any]) -> NDArray[Any]:
    """bfloat16 is returned as float32, which represents every bfloat16 value exactly."""
    if encoded[b"type"] == "bfloat16":
        values = (np.frombuffer(encoded[b"data"], "<u2").astype("<u4") << 16).view("<f4")
    else:
        values = np.frombuffer(encoded[b"data"], encoded[b"type"]).copy()
    return values.reshape(encoded[b"shape"])
