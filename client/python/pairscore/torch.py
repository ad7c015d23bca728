"""A torchmetrics metric that records one artifact for each `compute`.

Each process keeps a copy of its rows. `compute` gathers them in the first process, which alone
calls the daemon, so the evidence is that of a single process.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
import torchmetrics
from numpy.typing import NDArray

from pairscore.batches import check_total_row_count
from pairscore.client import Client, Names
from pairscore.client_handle import ClientHandle
from pairscore.connection import RequestTooLargeError
from pairscore.errors import ContractError, add_error_context
from pairscore.lightning_state import TrainerState, read_trainer_state
from pairscore.results import Artifact
from pairscore.row_buffer import (
    AGGREGATE_CODES,
    Layout,
    RowBuffer,
    convert_batch,
    find_refusal,
    format_layout,
    get_layout,
)
from pairscore.scoring import (
    apply_defaults,
    compute_unrecorded_scores,
    fetch_contract,
    score_pair,
)
from pairscore.wire import Params


@dataclass
class _Shard:
    """The rows that one process has added since the last reset."""

    trainer: TrainerState
    buffer: RowBuffer | None = None
    batch_count: int = 0
    has_failed: bool = False


def _make_layout_error(layout: Layout | None, expected: Layout | None) -> ContractError:
    return ContractError(
        "bad_shape",
        "every batch must be tensors or arrays with the same dtypes and row shapes; got "
        + format_layout(layout)
        + (f" after {format_layout(expected)}" if expected else ""),
    )


def _concatenate_rows(buffers: list[RowBuffer]) -> dict[str, NDArray[Any]]:
    layout, shards = buffers[0].layout, [buffer.get_rows() for buffer in buffers]
    for buffer in buffers:
        if buffer.layout != layout:
            raise _make_layout_error(buffer.layout, layout)
    return {
        name: np.concatenate([rows[name] for rows in shards], dtype=item[0])
        if item
        else np.array([value for rows in shards for value in rows[name]], dtype=object)
        for name, item in layout.items()
    }


def _find_padding(rows: dict[str, NDArray[Any]], process_count: int) -> NDArray[np.intp]:
    """Returns the indexes of the rows that DistributedSampler repeated, in its own row order.

    It repeats fewer rows than there are processes, each in another process than the original.
    Duplicate ids that do not fit this pattern are left for the daemon to refuse.
    """
    _, firsts, inverse = np.unique(rows["target_ids"], return_index=True, return_inverse=True)
    copies = np.flatnonzero(firsts[inverse] != np.arange(len(inverse)))
    originals = firsts[inverse[copies]]
    is_padding = (
        len(copies) < process_count
        and ((copies - originals) % process_count).all()
        # Predictions are not compared, since they can depend on the other rows of a batch.
        and all(
            np.array_equal(rows[name][copies], rows[name][originals])
            for name in rows.keys() - {"prediction"}
        )
    )
    return copies if is_padding else copies[:0]


def _interleave_rows(buffers: list[RowBuffer]) -> Params:
    """Restores the row order that DistributedSampler split, without its padding if ids show it."""
    row_counts = [buffer.row_count for buffer in buffers]
    order = np.argsort(np.concatenate([np.arange(count) for count in row_counts]), kind="stable")
    rows = {name: values[order] for name, values in _concatenate_rows(buffers).items()}
    if "target_ids" in rows and len(set(row_counts)) == 1:
        padding = _find_padding(rows, len(buffers))
        rows = {name: np.delete(values, padding, axis=0) for name, values in rows.items()}
    return rows


class Metric(torchmetrics.Metric):
    """Scores all rows since the last `reset`, and records the artifact in `result`.

    n:  the number of rows in an epoch, over all processes; any other total is refused
    The other options are those of `Client.score`, and `process_group` is that of torchmetrics.
    """

    is_differentiable = False

    def __init__(
        self,
        client: Client,
        metric: str = "mse",
        *,
        n: int | None = None,
        adapt: Names | None = None,
        evaluation: str | None = None,
        labels: Mapping[str, Any] | None = None,
        retain: bool = False,
        process_group: Any = None,
    ) -> None:
        super().__init__(process_group=process_group)
        contract = fetch_contract(client.session, metric)
        # The base class rejects an assignment, because it expects one direction per class.
        vars(self)["higher_is_better"] = {"higher": True, "lower": False}.get(contract.better)
        self.result: Artifact | None = None
        self._handle = ClientHandle(client)
        self._expected_row_count = n
        options = {"adapt": adapt, "evaluation": evaluation, "labels": labels, "retain": retain}
        self._options = apply_defaults({"metric": contract.metric, **options}, client.defaults)
        self._shard: _Shard | None = None

    def _convert_batch(
        self, preds: Any, target: Any, weights: Any = None, ids: Any = None, groups: Any = None
    ) -> Params:
        batch = {"target": target, "prediction": preds, "weights": weights, "groups": groups}
        batch["target_ids"] = batch["prediction_ids"] = ids
        return convert_batch(self._handle.client.session, batch, self._options["adapt"])

    def _get_shard(self) -> _Shard:
        """Discards the rows of a sanity check after it ends, even if `reset` is not called."""
        shard = self._shard
        if shard is None or shard.trainer.is_sanity_check:
            trainer = read_trainer_state()
            if shard is None or not trainer.is_sanity_check:
                shard = self._shard = _Shard(trainer)
        return shard

    def update(
        self, preds: Any, target: Any, *, weights: Any = None, ids: Any = None, groups: Any = None
    ) -> None:
        """Copies one batch. `ids` identifies each row in the dataset."""
        shard = self._get_shard()
        had_failed, shard.has_failed = shard.has_failed, True
        with add_error_context(f"batch {shard.batch_count}"):
            rows = self._convert_batch(preds, target, weights, ids, groups)
            layout, buffer = get_layout(rows), shard.buffer
            if not buffer or layout != buffer.layout:
                if refusal := find_refusal(self._handle.client.session, rows, self._options):
                    raise refusal
                if buffer or not layout:
                    raise _make_layout_error(layout, buffer.layout if buffer else None)
                buffer = shard.buffer = RowBuffer(layout)
        buffer.append(rows)
        shard.batch_count += 1
        shard.has_failed = had_failed

    def _compute_unrecorded_score(self, rows: Params) -> float:
        """Returns NaN if the score of these few rows is undefined."""
        try:
            scores = compute_unrecorded_scores(self._handle.client.session, rows, self._options)
        except (ContractError, RequestTooLargeError) as error:
            if error.code not in (*AGGREGATE_CODES, "too_large"):
                raise
            return math.nan
        return scores[self._options["metric"]]

    def _make_tensor(self, score: float) -> torch.Tensor:
        return torch.tensor(score, dtype=torch.float64, device=self.device)

    def forward(self, *args: Any, **kwargs: Any) -> torch.Tensor:
        """Calls `update`, and returns the score of this batch, which is not recorded."""
        self.update(*args, **kwargs)
        value = self._make_tensor(
            self._compute_unrecorded_score(self._convert_batch(*args, **kwargs))
        )
        vars(self)["_forward_cache"] = value  # Lightning logs it for on_step=True.
        return value

    def _check_padding(self, shards: list[_Shard], rows: Params) -> None:
        """Values cannot reveal padding: distinct rows may be equal, and copies may differ."""
        is_checked = "target_ids" in rows or self._expected_row_count is not None
        if not is_checked and not all(shard.trainer.has_exact_shards for shard in shards):
            raise ContractError(
                "id_mismatch",
                "the rows of several processes may include the padding of DistributedSampler; "
                "pass ids= to update, so that it is dropped or, if no row is repeated, pass the "
                "dataset's row count as n=",
            )

    def _score_shards(self, shards: list[_Shard], process_count: int) -> Artifact | float:
        if any(shard.has_failed for shard in shards):
            raise RuntimeError("a batch failed, so the score would omit rows; call reset()")
        if not (buffers := [shard.buffer for shard in shards if shard.buffer]):
            raise ContractError("empty", "the metric has no rows; call update before compute")
        rows = buffers[0].get_rows() if process_count == 1 else _interleave_rows(buffers)
        if process_count > 1:
            self._check_padding(shards, rows)
        if any(shard.trainer.is_sanity_check for shard in shards):
            return self._compute_unrecorded_score(rows)

        check_total_row_count(len(rows["target"]), self._expected_row_count)
        labels = {**shards[0].trainer.labels, **(self._options["labels"] or {})}
        options = self._options | {"labels": labels}
        artifact: Artifact = score_pair(self._handle.client.session, rows | options)
        return artifact

    def _score_all_processes(self) -> Artifact | float:
        """A collective call. Every process returns the same result or raises the same error."""
        distributed, group = torch.distributed, self.process_group
        process_count = distributed.get_world_size(group)
        first_rank = 0 if group is None else distributed.get_global_rank(group, 0)
        is_first = distributed.get_rank() == first_rank
        shards: list[Any] = [None] * process_count
        distributed.gather_object(self._shard, shards if is_first else None, first_rank, group)
        outcome: list[Any] = [None]
        if is_first:
            try:
                outcome[0] = self._score_shards(list(filter(None, shards)), process_count)
            except Exception as error:  # The other processes must not wait forever.
                outcome[0] = error
        distributed.broadcast_object_list(outcome, first_rank, group)
        if isinstance(outcome[0], Exception):
            raise outcome[0]
        result: Artifact | float = outcome[0]
        return result

    def compute(self) -> torch.Tensor:
        """Records the score, except in Lightning's sanity check, and returns it as float64."""
        self.result = None
        if self.distributed_available_fn():
            result = self._score_all_processes()
        else:
            result = self._score_shards([self._shard] if self._shard else [], 1)
        self.result = result if isinstance(result, Artifact) else None
        return self._make_tensor(float(result))

    def reset(self) -> None:
        super().reset()
        self._shard = None
