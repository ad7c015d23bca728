"""Checks the labels that the conversion to NumPy discards: row indexes, columns and dimensions.

The daemon pairs rows by position or by id. So indexes that differ become ids, and labels that
contradict the pairing in any other way are refused.
"""

import itertools
import sys
from collections.abc import Container, Mapping, Sequence
from typing import Any

import numpy as np

from pairscore.arrays import get_columns, is_instance, is_ref
from pairscore.errors import ContractError
from pairscore.ids import convert_ids, get_id_type
from pairscore.session import Session
from pairscore.wire import Params

ARRAY_PARAMS = ("target", "prediction", "weights")
ID_PARAMS = ("target_ids", "prediction_ids")
PAIR_BY_POSITION = "to pair the rows by position, pass .to_numpy() of either input"


def make_pairing_error(problem: str, remedy: str) -> ContractError:
    return ContractError("id_mismatch", f"{problem}; {remedy}", {"problem": problem})


def get_row_index(value: Any) -> Any:
    """Returns the pandas Index that labels the first axis of `value`, or None."""
    if is_instance(value, "pandas", "Series", "DataFrame"):
        return value.index
    if is_instance(value, "xarray", "DataArray") and value.dims:
        return value.indexes.get(value.dims[0])
    return None


def is_row_counter(index: Any, start: int = 0) -> bool:
    """Whether `index` holds consecutive integers from `start`. A default index starts at 0."""
    return bool(index.equals(sys.modules["pandas"].RangeIndex(start, start + len(index))))


def _is_reordering(first: Any, second: Any) -> bool:
    """Whether two pandas indexes hold the same values in different orders."""
    if first is None or second is None or len(first) != len(second) or first.equals(second):
        return False
    codes, _ = first.append(second).factorize()
    return np.array_equal(*np.sort(codes.reshape(2, -1)))


def _get_dimension_names(value: Any) -> Sequence[Any]:
    return value.dims if is_instance(value, "xarray", "DataArray") else ()


def get_column_names(value: Any) -> Sequence[Any]:
    if is_instance(value, "pandas", "DataFrame"):
        return list(value.columns)
    if len(dimensions := _get_dimension_names(value)) > 1:
        return list(value.indexes.get(dimensions[1], ()))
    return [name for name, _ in get_columns(value)]


def _get_level_names(value: Any) -> Sequence[Any]:
    index = get_row_index(value)
    return index.names if is_instance(index, "pandas", "MultiIndex") else ()


def get_key_names(ids: Any) -> Sequence[Any]:
    return ids.names if is_instance(ids, "pandas", "Index") else get_column_names(ids)


def check_name_order(kind: str, names_by_input: Mapping[str, Sequence[Any]]) -> None:
    """Refuses a name that two inputs have at different positions. Names may otherwise differ."""
    for (first, expected), (second, actual) in itertools.permutations(names_by_input.items(), 2):
        shared_names = set(expected).intersection(actual) - {None, ""}
        for position, name in enumerate(actual):
            if name in shared_names and name not in expected[position : position + 1]:
                raise make_pairing_error(
                    f"{first} and {second} have their {kind} in different orders: {name!r} is at "
                    f"position {expected.index(name)} and at {position}",
                    f"reorder the {kind} of {second}",
                )


def get_axis_names(value: Any) -> dict[str, list[str]]:
    """Returns the `axis_names` parameter of `array.put`. An unnamed item has the empty name."""
    names_by_kind = {
        "dimensions": _get_dimension_names(value),
        "columns": get_column_names(value),
        "levels": _get_level_names(value),
    }
    return {
        kind: ["" if name is None else str(name) for name in names]
        for kind, names in names_by_kind.items()
        if names
    }


def _fetch_axis_names(session: Session, reference: Params) -> Any:
    arrays = session.call("array.list", {"name": reference["ref"]})["arrays"]
    return (arrays and arrays[0]["axis_names"]) or {}


def check_label_order(session: Session, params: Params) -> None:
    axis_names = {key: get_axis_names(params[key]) for key in ARRAY_PARAMS if key in params}
    ref_keys = [key for key in axis_names if is_ref(params[key])]
    if len(ref_keys) > 1 or any(axis_names.values()):
        axis_names |= {key: _fetch_axis_names(session, params[key]) for key in ref_keys}
    for keys, kind, description in (
        (ARRAY_PARAMS, "dimensions", "dimensions"),
        (ARRAY_PARAMS[:2], "columns", "columns"),
        (ARRAY_PARAMS, "levels", "index levels"),
    ):
        named_keys = (key for key in keys if kind in axis_names.get(key, ()))
        check_name_order(description, {key: axis_names[key][kind] for key in named_keys})
    id_keys = (key for key in ID_PARAMS if key in params)
    check_name_order("columns", {key: get_key_names(params[key]) for key in id_keys})


def _check_coordinates(params: Params, has_ids: bool) -> None:
    """Checks the xarray coordinates that are not the row index."""
    target: Any = params.get("target")
    if not _get_dimension_names(target):
        return
    for name in ("prediction", "weights", "groups"):
        other: Any = params.get(name)
        if not _get_dimension_names(other):
            continue
        for key in target.coords.keys() & other.coords.keys():
            first, second = target[key].variable, other[key].variable
            if first.ndim != 1 or second.ndim != 1:
                continue
            is_along_rows = first.dims[0] == target.dims[0]
            if is_along_rows and has_ids and name == "prediction":
                continue
            first, second = first.to_index(), second.to_index()
            is_column_index = not is_along_rows and key in target.dims
            if not first.equals(second) if is_column_index else _is_reordering(first, second):
                raise make_pairing_error(
                    f"the coordinate {key!r} differs between target and {name}",
                    f"select the same labels in the same order, or pass .to_numpy() of {name}",
                )


def check_ids_index(name: str, values: Any, ids_name: str, ids: Any) -> None:
    """Ids are paired with their values by position, which their own index must not contradict."""
    if _is_reordering(get_row_index(values), get_row_index(ids)):
        raise make_pairing_error(
            f"{name} and {ids_name} have the same index values in different orders",
            f"reindex {ids_name}, or pass {ids_name}.to_numpy() to pair them by position",
        )


def _check_target_order(name: str, params: Params, indexes: Params) -> None:
    """Weights and groups belong to the target's rows, and are never reordered."""
    index = indexes[name]
    expected = indexes.get("target")
    target_ids = params.get("target_ids")
    if expected is None and target_ids is not None and not is_row_counter(index):
        actual_ids, expected_ids = (
            sys.modules["pandas"].Index(convert_ids("target_ids", ids))
            for ids in (index, target_ids)
        )
        if actual_ids.equals(expected_ids):
            return
        if _is_reordering(actual_ids, expected_ids):
            expected = expected_ids
    if expected is None:
        expected = indexes.get("prediction", index)
    if not index.equals(expected):
        raise make_pairing_error(
            f"the index of {name} differs from the index of the scored rows",
            f"reindex {name}, or pass {name}.to_numpy() to pair them by position",
        )


def _is_row_order_stored(params: Params) -> bool:
    """Whether the ids that order the target's rows can only be those of a stored array."""
    if params.get("target_ids") is not None or get_row_index(params.get("target")) is not None:
        return False
    return is_ref(params.get("target")) or is_ref(params.get("prediction"))


def check_groups_index(params: Params) -> None:
    indexes = {
        name: index
        for name in ("target", "prediction", "groups")
        if (index := get_row_index(params.get(name))) is not None
    }
    if "groups" not in indexes:
        return
    has_prediction_order = "prediction" in indexes and "align" not in (params.get("adapt") or ())
    if _is_row_order_stored(params) and not has_prediction_order:
        raise make_pairing_error(
            "the index of groups cannot be compared with the ids of a stored array",
            "pass groups.to_numpy(), in the target's order",
        )
    _check_target_order("groups", params, indexes)


def _make_default_index_error(default_name: str, other_name: str) -> ContractError:
    return make_pairing_error(
        f"{default_name} has the default index 0, 1, 2, ..., and {other_name} has another, so "
        '"align" could pair the wrong rows',
        f"{PAIR_BY_POSITION}. If both indexes are ids, pass them as target_ids and prediction_ids, "
        'with adapt="align"',
    )


def _check_indexes_are_ids(target_index: Any, prediction_index: Any, defaults: list[bool]) -> None:
    """Refuses different indexes that cannot be matched with each other."""
    if len(target_index) != len(prediction_index):  # The daemon reports the row counts.
        return
    if defaults.count(True) == 1:
        names = ("target", "prediction") if defaults[0] else ("prediction", "target")
        raise _make_default_index_error(*names)
    types = get_id_type(target_index), get_id_type(prediction_index)
    if types.count("integer") == 1:
        raise make_pairing_error(
            f"the index of target has {types[0]} values, and that of prediction has {types[1]} "
            "values",
            f"convert one index to the other's dtype or, {PAIR_BY_POSITION}",
        )


def pair_rows(params: Params, default_indexed: Container[str] | None = None) -> None:
    """Adds the row indexes to `params` as ids where they are needed, or raises ContractError.

    If `params` holds a slice of longer inputs, `default_indexed` names those with a default index.
    """
    indexes = {
        name: index
        for name in ARRAY_PARAMS
        if name in params and (index := get_row_index(params[name])) is not None
    }
    for name, ids_name in zip(ARRAY_PARAMS, ID_PARAMS, strict=False):
        if ids_name in params:
            check_ids_index(name, params.get(name), ids_name, params[ids_name])
    has_ids = any(params.get(name) is not None for name in ID_PARAMS)
    has_ref = any(is_ref(params.get(name)) for name in ARRAY_PARAMS)
    if "weights" in indexes and _is_row_order_stored(params):
        params["weights_ids"] = indexes["weights"]
    elif "weights" in indexes:
        _check_target_order("weights", params, indexes)

    if has_ref and not has_ids:  # Only the daemon has the stored ids, so it applies the rules.
        if ids := {f"{name}_ids": indexes[name] for name in ARRAY_PARAMS[:2] if name in indexes}:
            params.update(ids, pair_by="index")
    elif not has_ids and "target" in indexes and "prediction" in indexes:
        target_index, prediction_index = indexes["target"], indexes["prediction"]
        are_equal = target_index.equals(prediction_index)
        if not are_equal:
            defaults = [
                is_row_counter(indexes[name])
                if default_indexed is None
                else name in default_indexed
                for name in ("target", "prediction")
            ]
            _check_indexes_are_ids(target_index, prediction_index, defaults)
        if has_ids := not are_equal or "align" in (params.get("adapt") or ()):
            params.update(target_ids=target_index, prediction_ids=prediction_index)
    _check_coordinates(params, has_ids)


def prepare_amendment(facts: Params) -> None:
    """Keeps indexed arrays from being paired with retained arrays or ids of unknown order."""
    indexes = {name: get_row_index(facts.get(name)) for name in ARRAY_PARAMS}
    is_indexed = indexes["target"] is not None or indexes["prediction"] is not None
    if is_indexed and "target" in facts and "prediction" in facts:
        for name in ID_PARAMS:  # Removes the ids of the replaced pair.
            facts.setdefault(name, None)
        return
    for name, counterpart in zip(ARRAY_PARAMS, ("prediction", "target", "target"), strict=True):
        index = indexes[name]
        is_checked = counterpart in facts or f"{name}_ids" in facts
        if index is not None and not is_checked and not is_row_counter(index):
            raise make_pairing_error(
                f"the index of {name} cannot be compared with the retained {counterpart}",
                f"amend {counterpart} too, or pass {name}.to_numpy() if its rows are in the "
                "retained order",
            )
