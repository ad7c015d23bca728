"""The inputs of `pairscore.dask.score`: their chunks, row counts and row order.

Dask optimizes each input separately, which duplicates a shuffle or loader that they share, and two
runs of a shuffle order their rows differently. So the graphs are taken unoptimized.
"""

import bisect
import itertools
import math
import sys
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import dask.array
from dask.base import is_dask_collection

from pairscore.arrays import is_instance, restore_pandas_index
from pairscore.errors import ContractError
from pairscore.pairing import get_row_index, is_row_counter, make_pairing_error
from pairscore.wire import Params, omit_none

Task = tuple[Any, ...]

# The names of the Dask tasks whose row order can differ between runs.
_SHUFFLE_PREFIXES = ("diskshuffle-", "p2pshuffle-", "hashjoinp2p-")


class Measurement(NamedTuple):
    row_count: int
    counter_start: int | None  # The first index value, if the index is a row counter.
    has_unique_index: bool


def measure_chunk(chunk: Any) -> Measurement:
    index = get_row_index(chunk)
    is_counter = (
        index is not None
        and index.dtype.kind in "iu"
        and len(index) > 0
        and not index.hasnans
        and is_row_counter(index, int(index[0]))
    )
    is_unique = index is not None and index.is_unique
    return Measurement(len(chunk), int(index[0]) if is_counter else None, is_unique)


def _check_chunk(description: str, expected_row_count: int, chunk: Any) -> Any:
    if len(chunk) != expected_row_count:
        raise ContractError(
            "length_mismatch",
            f"{description} has {len(chunk):,} rows, but {expected_row_count:,} were expected; "
            "declare the real chunk sizes, or persist() an input whose sizes vary between runs",
        )
    return chunk


def _slice_rows(start: int, stop: int, chunk: Any) -> Any:
    return getattr(chunk, "iloc", chunk)[start:stop]


def _read_slice(check: Any, rows: slice, new_index: range | None, chunk: Any) -> Any:
    values = _slice_rows(rows.start, rows.stop, check(chunk))
    return values if new_index is None else values.set_axis(new_index)


def _is_dask_frame(value: Any) -> bool:
    return is_instance(value, "dask.dataframe", "Series", "DataFrame", "Index")


class ChunkedInput:
    """An input that is chunked along the row axis only. Slices of a Series include its index."""

    def __init__(self, name: str, collection: Any) -> None:
        self._name, self._collection = name, collection
        self.keys: list[Any] = []  # The graph key of each chunk. Empty for an in-memory input.
        self.tasks: dict[Any, Any] = {}  # The graph of a Dask Series or DataFrame.
        self.array: dask.array.Array | None = None
        self.boundaries: list[int] = []  # Empty while the chunk sizes are unknown.
        self.has_index = self.has_default_index = False
        self._index_name: Any = None
        self.has_ids = False  # Whether the index identifies rows in any order.

        if isinstance(collection, dask.array.Array):
            if collection.ndim == 0:
                raise TypeError(f"{name} is a scalar; pass an array with one row per observation")
            if math.isnan(sum(collection.shape[1:])):
                collection = collection.copy().compute_chunk_sizes()
            self.array = collection.rechunk(dict.fromkeys(range(1, collection.ndim), -1))
            self.keys = [block.key for block in self.array.to_delayed(optimize_graph=False).ravel()]
            if not math.isnan(collection.shape[0]):
                self.boundaries = [0, *itertools.accumulate(map(int, collection.chunks[0]))]
        elif _is_dask_frame(collection):
            partitions = collection.to_delayed(optimize_graph=False)
            self.keys = [partition.key for partition in partitions]
            self.tasks = dict(partitions[0].dask)
            self.has_index = not is_instance(collection, "dask.dataframe", "Index")
            self._index_name = collection.index.name if self.has_index else None
        elif is_dask_collection(collection):
            problem = f"{name} is a Dask-backed {type(collection).__name__}"
            raise TypeError(f"{problem}; pass a Dask array, Series or DataFrame")
        else:
            self._collection = restore_pandas_index(collection)
            self.boundaries = [0, len(collection)]
            index = get_row_index(self._collection)
            self.has_index = index is not None
            self.has_default_index = self.has_index and is_row_counter(index)
            self._index_name = getattr(index, "name", None)
            self.has_ids = self.has_index and self._is_index_meaningful() and index.is_unique

    def _is_index_meaningful(self) -> bool:
        return not self.has_default_index or self._index_name is not None

    def set_measurements(self, measurements: list[Measurement]) -> None:
        """A default index counts all rows or, as in Dask's readers, the rows of each chunk."""
        self.boundaries = [0, *itertools.accumulate(chunk.row_count for chunk in measurements)]
        self.has_default_index = self.has_index and all(
            chunk.row_count == 0 or chunk.counter_start in (0, offset)
            for chunk, offset in zip(measurements, self.boundaries, strict=False)
        )
        self.has_ids = self._is_index_meaningful() and all(
            chunk.has_unique_index for chunk in measurements
        )

    def find_shuffles(self) -> set[str]:
        graph = self.tasks if self.array is None else self.array.dask
        names = {str(key[0]) for key in graph if isinstance(key, tuple)}
        return {name for name in names if name.startswith(_SHUFFLE_PREFIXES)}

    def _make_chunk_check(self, index: int) -> Any:
        row_count = self.boundaries[index + 1] - self.boundaries[index]
        return partial(_check_chunk, f"chunk {index:,} of {self._name}", row_count)

    def make_empty_chunk_checks(self) -> Iterator[Task]:
        """No slice reads a chunk that is declared empty, so its size is checked separately."""
        for index, key in enumerate(self.keys):
            if self.boundaries[index] == self.boundaries[index + 1]:
                yield self._make_chunk_check(index), key

    def make_slice_task(self, start: int, stop: int, should_renumber: bool) -> Task:
        """Returns the task that computes rows [start, stop), which must be within one chunk.

        With `should_renumber`, a Dask index is replaced by the row numbers.
        """
        if not self.keys:
            rows = _slice_rows(start, stop, self._collection)
            return (partial(_slice_rows, 0, len(rows), rows),)
        index = min(bisect.bisect_right(self.boundaries, start), len(self.keys)) - 1
        rows = slice(start - self.boundaries[index], stop - self.boundaries[index])
        new_index = range(start, stop) if should_renumber and self.has_index else None
        check = self._make_chunk_check(index)
        return partial(_read_slice, check, rows, new_index), self.keys[index]


def _read_only_selected_columns(frames: Params) -> Params:
    """Optimizes each DataFrame that `frames` are columns of, once and for all of those columns.

    That is safe only if no step has two consumers, for each of which Dask might duplicate it.
    """
    selections = {name: frame.expr for name, frame in frames.items()}
    if not all(type(s).__name__ == "Projection" and s.frame.ndim == 2 for s in selections.values()):
        return frames
    sources = {selection.frame._name: selection.frame for selection in selections.values()}
    steps = [step for source in sources.values() for step in source.walk()]
    has_shared_step = len({step._name for step in steps}) < len(steps)
    if has_shared_step or any(len(step.dependencies()) > 1 for step in steps):
        return frames

    narrowed: Params = {}
    for source_name, source in sources.items():
        selected = {n: s for n, s in selections.items() if s.frame._name == source_name}
        columns = list(dict.fromkeys(column for s in selected.values() for column in s.columns))
        frame = sys.modules["dask.dataframe"].DataFrame(source)[columns].optimize()
        narrowed |= {name: frame[s.operand("columns")] for name, s in selected.items()}
    return narrowed


def make_chunked_inputs(arguments: Params) -> dict[str, ChunkedInput]:
    arguments = omit_none(arguments)
    frames = {name: value for name, value in arguments.items() if _is_dask_frame(value)}
    arguments |= _read_only_selected_columns(frames)
    return {name: ChunkedInput(name, value) for name, value in arguments.items()}


def check_shuffles(inputs: dict[str, ChunkedInput]) -> None:
    """Refuses two measured inputs that only position pairs, if a shuffle reorders just one."""
    pairs = [("target", name) for name in ("weights", "groups", "target_ids")]
    pairs.append(("prediction", "prediction_ids"))
    if "target_ids" not in inputs:
        pairs.append(("target", "prediction"))
    shuffles = {name: chunked.find_shuffles() for name, chunked in inputs.items()}
    identified = {name for name, chunked in inputs.items() if chunked.has_ids}
    for first, second in pairs:
        if (
            second in inputs
            and shuffles[first] != shuffles[second]
            and {first, second} - identified
        ):
            raise make_pairing_error(
                f"{first} and {second} do not come from the same Dask shuffle, whose row order "
                "can differ on each run",
                "pass columns of one Dask DataFrame, without .values or .to_dask_array(). If the "
                "order is fixed, as after a sort, call .persist() on the DataFrame first",
            )
