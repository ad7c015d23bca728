"""Converts the caller's arguments to request parameters."""

import functools
from collections.abc import Container, Mapping
from typing import Any

import numpy as np

from pairscore.arrays import convert_array, is_instance, is_ref, is_subclass, restore_pandas_index
from pairscore.errors import ContractError
from pairscore.ids import convert_groups, convert_ids
from pairscore.pairing import (
    ARRAY_PARAMS,
    ID_PARAMS,
    check_groups_index,
    check_ids_index,
    check_label_order,
    get_axis_names,
    get_row_index,
    pair_rows,
    prepare_amendment,
)
from pairscore.session import Session
from pairscore.wire import Params

ROW_PARAMS = ARRAY_PARAMS + ID_PARAMS  # The parameters with one item per row.
_UNLABELLED_TYPES = (np.ndarray, list, tuple, range, type(None))


def ref(name: str) -> dict[str, str]:
    """Returns a reference to an array stored with `Client.put_array`."""
    return {"ref": name}


def get_id(artifact_or_id: Any) -> Any:
    return artifact_or_id["id"] if isinstance(artifact_or_id, Mapping) else artifact_or_id


def format_label(value: Any) -> str:
    """Formats a label value of any type. Booleans are lowercase, as in the daemon."""
    if is_instance(value, "torch", "Tensor"):
        value = value.tolist()
    return str(value).lower() if isinstance(value, bool | np.bool_) else str(value)


def convert_labels(labels: Any) -> dict[str, str]:
    if not hasattr(labels, "items"):
        raise TypeError(f'labels is a {type(labels).__name__}; pass a dict, such as {{"fold": 2}}')
    return {str(key): format_label(value) for key, value in labels.items() if value is not None}


@functools.cache
def may_have_labels(*input_types: type) -> bool:
    """Whether an input of one of these types can have an index or column names."""
    return not all(
        input_type in _UNLABELLED_TYPES or is_subclass(input_type, "torch", ("Tensor",))
        for input_type in input_types
    )


def convert_rows(
    session: Session,
    params: Params,
    default_indexed: Container[str] | None = None,
    *,
    is_batch: bool = False,
) -> Params:
    """Converts the ROW_PARAMS of `params` in place, and returns `params`. See `pair_rows`.

    `is_batch` means that the ids and groups are compared with those of other calls.
    """
    if may_have_labels(*map(type, map(params.get, ROW_PARAMS))):
        for name in params.keys() & ARRAY_PARAMS:
            params[name] = restore_pandas_index(params[name])
        check_label_order(session, params)
        pair_rows(params, default_indexed)
    if params.get("groups") is not None:
        params["groups"] = restore_pandas_index(params["groups"])
        check_groups_index(params)
        params["groups"] = convert_groups(params["groups"], is_batch)
    for name in ARRAY_PARAMS:
        if name in params:
            params[name] = convert_array(name, params[name])
    for name in (*ID_PARAMS, "weights_ids"):
        if name in params:
            # Stored ids have the text of a whole column, which these must match.
            has_ref = any(is_ref(params.get(key)) for key in ARRAY_PARAMS)
            params[name] = convert_ids(name, params[name], is_batch and not has_ref)
    return params


def convert_stored_array(array: Any, ids: Any) -> Params:
    """Returns the parameters of `array.put` that describe `array`. `ids` defaults to its index."""
    array = restore_pandas_index(array)
    check_ids_index("array", array, "ids", ids)
    ids = get_row_index(array) if ids is None else ids
    return {
        "array": convert_array("array", array),
        "ids": convert_ids("ids", ids),
        "axis_names": get_axis_names(array) or None,
    }


def convert_facts(session: Session, facts: Any) -> Params:
    """Returns a converted copy of a historical score's facts, for an import or an amendment."""
    if not hasattr(facts, "keys"):
        raise TypeError(
            f"expected a dict for each score, got a {type(facts).__name__}; "
            'for a DataFrame, pass frame.to_dict("records")'
        )
    converted = convert_rows(session, dict(facts))
    if converted.get("labels") is not None:
        converted["labels"] = convert_labels(converted["labels"])
    return converted


def convert_amendment(session: Session, facts: Params) -> Params:
    facts = {name: restore_pandas_index(value) for name, value in facts.items()}
    prepare_amendment(facts)
    return convert_facts(session, facts)


def check_row_counts(row_counts: dict[str, int]) -> int:
    """Returns the inputs' common row count, which the daemon cannot check after they are split."""
    if len(set(row_counts.values())) > 1:
        problem = ", ".join(f"{name} has {count:,} rows" for name, count in row_counts.items())
        raise ContractError("length_mismatch", f"{problem}; pass inputs with equal row counts")
    return row_counts["target"]
