"""Converts observation ids to integers or strings, the two types that the protocol has."""

import sys
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pairscore.arrays import convert_array, get_columns, is_instance


def get_id_type(index: Any) -> str:
    """Returns pandas' name for the type of an index's values, such as "integer" or "floating"."""
    return str(sys.modules["pandas"].api.types.infer_dtype(np.asarray(index), skipna=False))


def _format_times(times: NDArray[Any], is_batch: bool) -> list[str]:
    """Uses the coarsest unit that is exact for the whole column, as pandas does in a CSV file.

    With `is_batch`, each value has its own unit, so that its text is the same in every batch.
    """
    texts = np.empty(len(times), dtype=object)
    is_pending = np.ones(len(times), dtype=bool)
    unit: Any
    for unit in ("D", "s", "ms", "us", "ns"):
        is_exact = np.isnat(times) | (times.astype(f"datetime64[{unit}]") == times) | (unit == "ns")
        if is_batch or is_exact.all():
            is_selected = is_pending & is_exact
            texts[is_selected] = np.datetime_as_string(times[is_selected], unit=unit)
            is_pending &= ~is_exact
        if not is_pending.any():
            break
    return [text.replace("T", " ") for text in texts]


def _format_components(name: str, column: Any, is_batch: bool) -> list[str]:
    is_pandas = is_instance(column, "pandas", "Index", "Series")
    values = np.asarray(column if is_pandas else convert_array(name, column))
    texts = _format_times(values, is_batch) if values.dtype.kind == "M" else map(str, values)
    return [text.replace("\\", "\\\\").replace(",", "\\,") for text in texts]


def _encode_composite_ids(name: str, columns: Iterable[Any], is_batch: bool) -> list[str]:
    """The command line uses the same encoding for a key of several columns."""
    components = [_format_components(name, column, is_batch) for column in columns]
    return list(map(",".join, zip(*components, strict=True)))


def convert_groups(groups: Any, is_batch: bool) -> Any:
    """Also accepts booleans and dates, which become the text that pandas writes to a CSV file."""
    is_column = getattr(groups, "ndim", 0) == 1 and not getattr(groups.dtype, "tz", None)
    if is_column and getattr(groups.dtype, "kind", None) in ("b", "M"):
        return _format_components("groups", groups, is_batch)
    return convert_ids("groups", groups, is_batch)


def convert_ids(name: str, ids: Any, is_batch: bool = False) -> Any:
    """Returns a list or a NumPy array. A MultiIndex or a table gives one composite id per row."""
    if isinstance(ids, list | tuple | None):
        return ids
    if is_instance(ids, "torch", "Tensor"):
        return convert_array(name, ids)
    if isinstance(ids, range):
        return np.arange(ids.start, ids.stop, ids.step)
    if is_instance(ids, "pandas", "MultiIndex"):
        columns = [ids.get_level_values(level) for level in range(ids.nlevels)]
    else:
        columns = [column for _, column in get_columns(ids)]
    if len(columns) > 1:
        return _encode_composite_ids(name, columns, is_batch)
    if columns:
        return convert_ids(name, columns[0])

    is_index = is_instance(ids, "pandas", "Index")
    if (is_index or is_instance(ids, "pandas", "Series")) and getattr(ids.dtype, "tz", None):
        return np.datetime_as_string(ids.values, unit="ns", timezone="UTC").tolist()
    values = np.asarray(ids if is_index else convert_array(name, ids))
    if values.dtype.kind == "M":
        return np.datetime_as_string(values, unit="ns").tolist()
    if is_index and get_id_type(values) not in ("string", "integer"):
        return list(map(str, ids))
    return values.tolist() if values.dtype.hasobject else values
