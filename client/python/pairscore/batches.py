"""Computes one score from the batches of an evaluation loop."""

import functools
from collections.abc import Sequence
from typing import Any

from pairscore.errors import ContractError, Error, add_error_context
from pairscore.inputs import may_have_labels
from pairscore.pairing import ID_PARAMS, check_name_order, get_column_names, get_key_names
from pairscore.results import Artifact
from pairscore.row_buffer import (
    Layout,
    RowBuffer,
    convert_batch,
    find_refusal,
    format_layout,
    get_layout,
    slice_rows,
)
from pairscore.scoring import (
    find_merge_restriction,
    merge_parts,
    prepare_merge_options,
    score_pair,
    send_parts,
)
from pairscore.session import Session
from pairscore.wire import Params

# The command line's part size, by which `pairscore list --input` finds a merged score.
_PART_VALUES_MAX = 1 << 20


def check_total_row_count(row_count: int, expected_row_count: int | None) -> None:
    if expected_row_count not in (None, row_count):
        raise ContractError(
            "length_mismatch",
            f"the batches have {row_count:,} rows, but n is {expected_row_count:,}; "
            "add every row exactly once",
        )


class Batches:
    """Coalesces batches, and records their score when the `with` block exits normally.

    Rows that fit in one part are sent as one `score`. More rows are sent as parts and merged.
    """

    def __init__(self, session: Session, expected_row_count: int | None, options: Params) -> None:
        self._session = session
        self._expected_row_count = expected_row_count
        self._options = prepare_merge_options(options)
        self._batch_count = 0
        self._buffer: RowBuffer | None = None
        self._parts: list[Params] = []
        self._names_by_kind: dict[str, Sequence[Any]] = {}  # Of the first batch that has any.
        self._groups: Any = None  # Of the latest batch that has any.
        self._has_failed = False
        self._results: list[Artifact] | None = None

    def __enter__(self) -> "Batches":
        return self

    def __exit__(self, exception_type: object, exception: object, traceback: object) -> None:
        if exception is None:
            result = self.record_score()
            self._results = result if isinstance(result, list) else [result]
        self._buffer = None

    def record_score(self) -> Any:
        """Returns what `Client.score` would. A `with` block calls this when it exits."""
        self._check_open()
        session, buffer, options = self._session, self._buffer, self._options
        if self._parts or not buffer:
            self._flush_buffer()
            return merge_parts(session, self._parts, self._expected_row_count, options)
        check_total_row_count(buffer.row_count, self._expected_row_count)
        with buffer.locate_refusal(session, options):
            return score_pair(session, buffer.get_rows() | options)

    @functools.cached_property
    def _merge_restriction(self) -> str | None:
        """Evaluated only if the rows do not fit in one part, since it takes a request."""
        return find_merge_restriction(self._session, self._options | {"groups": self._groups})

    def _check_open(self) -> None:
        if self._results is not None:
            raise RuntimeError("the batches are already scored; call client.batches() again")
        if self._has_failed:
            raise RuntimeError("a batch failed, so the score would omit rows; rerun the loop")

    def _check_column_order(self, batch: Params) -> None:
        names_by_kind = {
            "columns": get_column_names(batch["target"]) or get_column_names(batch["prediction"]),
            **{f"{key} columns": get_key_names(batch[key]) for key in ("groups", *ID_PARAMS)},
        }
        for kind, names in names_by_kind.items():
            if names:
                expected = self._names_by_kind.setdefault(kind, names)
                check_name_order(kind, {"an earlier batch": expected, "this batch": names})

    def _send_rows(self, rows: Params) -> None:
        self._parts += send_parts(self._session, rows, self._options, f".{len(self._parts)}")

    def _flush_buffer(self) -> None:
        if buffer := self._buffer:
            with buffer.locate_refusal(self._session, self._options):
                self._send_rows(buffer.get_rows())

    def _validate_layout(self, rows: Params, layout: Layout | None) -> None:
        """Checks the first batch of each layout, so that a loop with an invalid one fails early."""
        if refusal := find_refusal(self._session, rows, self._options):
            score_pair(self._session, rows | self._options | {"id": None})  # Records the refusal.
            raise refusal
        if (self._buffer or not layout) and self._merge_restriction:
            earlier = f" after {format_layout(self._buffer.layout)}" if self._buffer else ""
            raise Error(
                "bad_request",
                f"{self._merge_restriction}, so the batches are sent in one request and must be "
                f"arrays with the same dtypes and row shapes; got {format_layout(layout)}{earlier}",
            )

    def _append_rows(self, rows: Params, layout: Layout, index: int) -> None:
        """Fills each part exactly, except that `align` needs all rows of a batch in one part."""
        buffer = self._buffer = self._buffer or RowBuffer(layout, index)
        start, stop = 0, len(rows["target"])
        part_rows_max = max(1, _PART_VALUES_MAX * stop // rows["target"].size)
        while stop - start > (capacity := part_rows_max - buffer.row_count):
            if self._merge_restriction:
                break
            if "align" in (self._options.get("adapt") or ()):
                if not buffer.row_count:
                    break
            elif capacity:
                buffer.append(slice_rows(rows, start, start + capacity))
                start += capacity
            self._flush_buffer()
            buffer.clear(index)
        buffer.append(slice_rows(rows, start, stop) if start else rows)

    def add(
        self,
        target: Any,
        prediction: Any,
        *,
        weights: Any = None,
        target_ids: Any = None,
        prediction_ids: Any = None,
        groups: Any = None,
    ) -> None:
        """Adds one batch. The caller may modify its arrays as soon as this returns.

        Shapes and dtypes are validated immediately. An invalid value after the first batch may be
        reported by a later `add` or on exit from the block. Any error prevents the score.
        """
        self._check_open()
        index = self._batch_count
        self._batch_count += 1
        batch = {"target": target, "prediction": prediction, "weights": weights, "groups": groups}
        batch |= {"target_ids": target_ids, "prediction_ids": prediction_ids}
        self._groups = self._groups if groups is None else groups

        self._has_failed = True  # Stays set after any exception, including KeyboardInterrupt.
        with add_error_context(f"batch {index}"):
            if may_have_labels(*map(type, batch.values())):
                self._check_column_order(batch)
            rows = convert_batch(self._session, batch, self._options.get("adapt"))
            layout = get_layout(rows)
            if is_new_layout := not self._buffer or layout != self._buffer.layout:
                self._validate_layout(rows, layout)
            if not layout:
                self._send_rows(rows)
        if is_new_layout:
            self._flush_buffer()
            self._buffer = None
        if layout:
            self._append_rows(rows, layout, index)
        self._has_failed = False

    @property
    def results(self) -> list[Artifact]:
        """One artifact per metric."""
        if self._results is None:
            raise RuntimeError("results are available only after the `with` block exits normally")
        return self._results

    @property
    def result(self) -> Artifact:
        """The artifact of the first metric."""
        return self.results[0]
