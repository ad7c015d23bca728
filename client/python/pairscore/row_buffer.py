"""Concatenates batches without hiding an invalid shape or dtype from the daemon.

Only batches with the same layout are concatenated, and a batch has a layout only if its inputs have
equal row counts. The concatenation therefore violates a contract wherever one of its batches does.
"""

import bisect
import contextlib
import io
from collections.abc import Container, Iterator
from typing import Any

import numpy as np

from pairscore.connection import RequestTooLargeError
from pairscore.errors import ContractError
from pairscore.inputs import convert_rows
from pairscore.pairing import ARRAY_PARAMS
from pairscore.scoring import compute_unrecorded_scores
from pairscore.session import Session
from pairscore.wire import ZERO_COPY_BYTES_MIN, Params, convert_list

# The dtype and row shape of each input. A list of ids has None.
Layout = dict[str, tuple[np.dtype[Any], tuple[int, ...]] | None]

# A batch can be refused with these codes although all rows together are accepted.
AGGREGATE_CODES = ("bad_weights", "undefined_score", "score_overflow")


def _convert_numbers(values: list[Any] | tuple[Any, ...]) -> Any:
    """Returns the float64 array that the daemon would decode, or `values` if it would refuse."""
    with contextlib.suppress(ValueError):  # The nesting is ragged.
        items = np.array(values, dtype=object)
        if {int, float}.issuperset(map(type, items.flat)):
            array = items.astype(np.float64)
            return array if (array == items).all() else values
    return values


def convert_batch(
    session: Session, batch: Params, adapt: Any, default_indexed: Container[str] | None = None
) -> Params:
    """Like `convert_rows`, but also converts lists of numbers to arrays, and strings to lists."""
    rows = {name: values for name, values in batch.items() if values is not None}
    rows["adapt"] = adapt
    del convert_rows(session, rows, default_indexed, is_batch=True)["adapt"]
    dtype = getattr(batch.get("groups"), "dtype", None)
    if isinstance(dtype, np.dtype) and dtype.kind == "M":  # Their text depends on all the rows.
        rows["groups"] = np.asarray(batch["groups"])
    for name, values in rows.items():
        if isinstance(values, np.ndarray):
            if values.dtype.kind in "SU" and name not in ARRAY_PARAMS:  # The item size varies.
                rows[name] = values.tolist()
        elif isinstance(values, list | tuple):
            rows[name] = _convert_numbers(values) if name in ARRAY_PARAMS else convert_list(values)
    return rows


def get_layout(rows: Params) -> Layout | None:
    """Returns None unless all inputs are arrays or lists of ids, with one positive row count."""
    layout: Layout = {}
    row_counts = set()
    for name, values in rows.items():
        if isinstance(values, np.ndarray):
            if not values.ndim or not values.size or values.dtype.hasobject:
                return None
            layout[name] = values.dtype, values.shape[1:]
        elif isinstance(values, list | tuple) and name not in ARRAY_PARAMS:
            layout[name] = None
        else:
            return None
        row_counts.add(len(values))
    return layout if len(row_counts) == 1 else None


def format_layout(layout: Layout | None) -> str:
    if layout is None:
        return "an input that is not an array"
    return ", ".join(
        f"{name} {item[0]} {(-1, *item[1])}" if item else f"a list of {name}"
        for name, item in layout.items()
    )


def slice_rows(rows: Params, start: int, stop: int) -> Params:
    return {name: values[start:stop] for name, values in rows.items()}


def find_refusal(session: Session, rows: Params, options: Params) -> ContractError | None:
    """Returns the daemon's refusal of `rows` if more rows cannot resolve it. Records nothing."""
    try:
        compute_unrecorded_scores(session, rows, options)
    except RequestTooLargeError:  # The rows are validated when they are sent in parts.
        pass
    except ContractError as error:
        return None if error.code in AGGREGATE_CODES else error
    return None


class RowBuffer:
    """A copy of consecutive batches that have the same layout."""

    def __init__(self, layout: Layout, first_batch_index: int = 0) -> None:
        self.layout = layout
        self.row_count = 0
        self._first_batch_index = first_batch_index
        self._batch_starts: list[int] = []
        self._columns: Params = {
            name: io.BytesIO() if item else [] for name, item in layout.items()
        }

    def append(self, rows: Params) -> None:
        self._batch_starts.append(self.row_count)
        self.row_count += len(rows["target"])
        for name, column in self._columns.items():
            values = rows[name]
            if type(column) is list:
                column += values
            elif values.nbytes < ZERO_COPY_BYTES_MIN:
                column.write(values.tobytes())
            else:
                column.write(np.ascontiguousarray(values).view(np.uint8))

    def clear(self, first_batch_index: int) -> None:
        """Keeps the memory, because page faults would take longer than scoring the next rows."""
        self.row_count, self._first_batch_index, self._batch_starts = 0, first_batch_index, []
        for column in self._columns.values():
            if type(column) is list:
                column.clear()
            else:
                column.seek(0)

    def get_rows(self) -> Params:
        """The arrays are read-only, and share the buffer's memory."""
        rows = self._columns.copy()
        for name, item in self.layout.items():
            if item:
                rows[name].truncate()
                rows[name] = np.frombuffer(rows[name].getvalue(), item[0]).reshape(-1, *item[1])
        return rows

    @contextlib.contextmanager
    def locate_refusal(self, session: Session, options: Params) -> Iterator[None]:
        """If the block raises a refusal of these rows, adds the first batch that causes it."""
        try:
            yield
        except ContractError as error:
            if error.code in AGGREGATE_CODES:
                raise
            rows, starts, code = self.get_rows(), self._batch_starts, error.code

            def is_prefix_refused(stop: int) -> bool:
                refusal = find_refusal(session, slice_rows(rows, 0, stop), options)
                return refusal is not None and refusal.code == code

            stops = [*starts[1:], self.row_count]
            index = bisect.bisect_left(stops, True, key=is_prefix_refused)
            if index < len(starts):
                batch_index = self._first_batch_index + index
                error.add_context(f"batch {batch_index}, which starts at index {starts[index]:,}")
            raise
