"""Converts the caller's arrays to NumPy arrays with the same shape, dtype and values.

The daemon validates the values. This module refuses only what the conversion would discard or
change: masks, nulls and mixed dtypes. It never imports the library that an input comes from.
"""

import array
import functools
import sys
from collections import deque
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pairscore.errors import ContractError
from pairscore.wire import BFLOAT16, convert_list


@functools.cache
def is_subclass(value_type: type, module_name: str, class_names: tuple[str, ...]) -> bool:
    module = sys.modules.get(module_name)
    return module is not None and issubclass(
        value_type, tuple(getattr(module, name) for name in class_names)
    )


def is_instance(value: Any, module_name: str, *class_names: str) -> bool:
    """`isinstance` for the classes of an optional module, without importing it."""
    value_type: type = type(value)
    return is_subclass(value_type, module_name, class_names)


def is_ref(value: Any) -> bool:
    return isinstance(value, dict) and value.keys() == {"ref"}


def restore_pandas_index(value: Any) -> Any:
    """Converts a pyarrow table that stores a pandas index among its columns to a DataFrame."""
    if is_instance(value, "pyarrow", "Table", "RecordBatch"):
        index_columns = (value.schema.pandas_metadata or {}).get("index_columns", ())
        if any(column in value.schema.names for column in index_columns):
            return value.to_pandas()
    return value


def get_columns(value: Any) -> list[tuple[Any, Any]]:
    """Returns the name and values of each column of a table or struct, or [] for another type."""
    if is_instance(value, "pandas", "DataFrame"):
        return list(value.items())
    if is_instance(value, "polars", "Series") and is_instance(value.dtype, "polars", "Struct"):
        value = value.struct.unnest()
    if is_instance(value, "polars", "DataFrame"):
        return [(column.name, column) for column in value.get_columns()]
    if is_instance(value, "pyarrow", "Table", "RecordBatch"):
        return list(zip(value.schema.names, value.columns, strict=True))
    is_arrow_array = is_instance(value, "pyarrow", "Array", "ChunkedArray")
    if is_arrow_array and is_instance(value.type, "pyarrow", "StructType"):
        return list(zip((field.name for field in value.type), value.flatten(), strict=True))
    return []


def _reject_missing_values(name: str, count: int, kind: str) -> None:
    if count:
        problem = f"{name} has {count:,} {kind} value{'s' * (count != 1)}"
        raise ContractError("not_finite", f"{problem}; remove those rows from both inputs")


def _convert_tensor(name: str, tensor: Any) -> NDArray[Any]:
    torch = sys.modules["torch"]
    try:
        if tensor.dtype == torch.bfloat16:
            bits = tensor.detach().resolve_neg().view(torch.int16)
            return np.asarray(bits.numpy(force=True)).view(BFLOAT16)
        return np.asarray(tensor.numpy(force=True))
    except (TypeError, RuntimeError) as cause:
        raise ContractError(
            "bad_dtype",
            f"{name} is a tensor with no NumPy equivalent ({tensor.layout}, {tensor.dtype}, device "
            f"{tensor.device}); pass a dense tensor of a NumPy dtype, such as .to_dense().double()",
        ) from cause


def _stack_columns(name: str, columns: list[NDArray[Any]]) -> NDArray[Any]:
    dtypes = sorted({column.dtype.name for column in columns})
    if len(dtypes) > 1:
        problem = f"the columns of {name} have dtypes {' and '.join(dtypes)}"
        raise ContractError("bad_dtype", f"{problem}; cast them to one dtype")
    return np.stack(columns, axis=1)


def convert_array(name: str, value: Any) -> Any:
    """Returns a NumPy array, or a list, number or reference that the daemon decodes as an array."""
    if type(value) is np.ndarray:
        return value
    if is_instance(value, "torch", "Tensor"):
        return _convert_tensor(name, value)
    if isinstance(value, int | float | None) or is_ref(value):
        return value
    if isinstance(value, list | tuple):
        return convert_list(value)
    if isinstance(value, range):
        return list(value)
    if is_instance(value, "pandas", "Series") and isinstance(value.dtype, np.dtype):
        return value.to_numpy()
    if is_instance(value, "pandas", "DataFrame") and value.shape[1]:
        first_dtype, *other_dtypes = value.dtypes.unique()
        if not other_dtypes and isinstance(first_dtype, np.dtype):
            return value.to_numpy()
    if columns := get_columns(value):
        return _stack_columns(name, [convert_array(name, column) for _, column in columns])

    if isinstance(value, np.ma.MaskedArray):
        _reject_missing_values(name, int(np.ma.getmask(value).sum()), "masked")
    elif is_instance(value, "polars", "Series"):
        if "Int128" in str(value.dtype):  # Also matches UInt128 and nested dtypes.
            problem = f"{name} has the polars dtype {value.dtype}, which has no NumPy equivalent"
            raise ContractError("bad_dtype", f"{problem}; cast it to Int64 or Float64")
        _reject_missing_values(name, value.null_count(), "null")
    elif is_instance(value, "pyarrow", "Array", "ChunkedArray"):
        _reject_missing_values(name, value.null_count, "null")
    elif hasattr(getattr(value, "dtype", None), "numpy_dtype"):  # A pandas nullable dtype.
        _reject_missing_values(name, int(value.isna().sum()), "missing")
        return value.to_numpy(value.dtype.numpy_dtype)
    elif not hasattr(value, "__array__") and not isinstance(value, array.array | deque):
        raise TypeError(f"{name} is a {type(value).__name__}; pass an array, a tensor or a list")
    return np.asarray(value)
