"""Scores Dask collections on the workers that hold the chunks. They return exact partial sums.

All inputs are computed in one graph, so a shuffle or loader that they share gives each the same
rows. If chunk sizes are unknown, a first pass measures them. That pass also scores the inputs
where their chunks correspond, which makes a second pass unnecessary in the usual case.
"""

import contextlib
import functools
import itertools
import os
import socket
import weakref
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from dask.delayed import Delayed
from dask.highlevelgraph import HighLevelGraph

from pairscore.batches import Batches
from pairscore.client import Client, connect
from pairscore.dask_inputs import (
    ChunkedInput,
    check_shuffles,
    make_chunked_inputs,
    measure_chunk,
)
from pairscore.endpoints import AnyPath, Endpoint, TlsServer
from pairscore.errors import ContractError, Error, add_error_context
from pairscore.inputs import ROW_PARAMS, check_row_counts
from pairscore.pairing import get_row_index, is_row_counter
from pairscore.row_buffer import convert_batch
from pairscore.scoring import (
    apply_defaults,
    find_merge_restriction,
    merge_parts,
    prepare_merge_options,
    send_parts,
)
from pairscore.session import Session, TemporarySession
from pairscore.unique_id import generate_id
from pairscore.wire import Params

Inputs = dict[str, ChunkedInput]
Tasks = dict[Any, Any]

# Tasks in the client's process find its session here, so that its token is never in the graph.
_SESSION_BY_JOB: weakref.WeakValueDictionary[str, Session] = weakref.WeakValueDictionary()
_get_temporary_session = functools.cache(TemporarySession)


@dataclass(frozen=True)
class _Job:
    """The settings that are pickled into every worker task."""

    id: str
    input_names: list[str]
    options: Params
    endpoint_by_host: dict[str, Endpoint]
    worker_ledger: AnyPath | None
    timeout: float | None
    merge_restriction: str | None  # If set, the tasks return rows instead of parts.

    @contextlib.contextmanager
    def _open_session(self) -> Iterator[Session]:
        if endpoint := self.endpoint_by_host.get(socket.gethostname()):
            with contextlib.closing(Session(endpoint, self.timeout)) as session:
                yield session
        elif self.id in _SESSION_BY_JOB:
            yield _SESSION_BY_JOB[self.id]
        elif self.worker_ledger or os.getenv("PAIRSCORE_SERVER") or os.getenv("PAIRSCORE_LEDGER"):
            with connect(self.worker_ledger, timeout=self.timeout) as client:
                yield client.session
        else:
            yield _get_temporary_session(self.timeout)

    def _send_rows(
        self, inputs: tuple[Any, ...], default_indexed: set[str], id_suffix: str
    ) -> list[Params]:
        chunks = dict(zip(self.input_names, inputs, strict=True))
        with self._open_session() as session:
            rows = convert_batch(session, chunks, self.options.get("adapt"), default_indexed)
            if self.merge_restriction:
                return [rows]
            return send_parts(session, rows, self.options, id_suffix)

    def score_rows(self, start: int, default_indexed: set[str], *inputs: Any) -> list[Params]:
        with add_error_context(f"in the chunk that starts at row {start:,}"):
            return self._send_rows(inputs, default_indexed, f".{start}")

    def score_chunks(self, chunk_index: int, *chunks: Any) -> list[Params] | None:
        """Returns None unless the chunks evidently hold the same rows."""
        indexes = [index for index in map(get_row_index, chunks) if index is not None]
        if len(set(map(len, chunks))) > 1 or not all(indexes[0].equals(i) for i in indexes):
            return None
        if len(chunks[0]) == 0:
            return []
        is_aligned = "align" in (self.options.get("adapt") or ())
        if is_aligned and chunk_index > 0 and any(map(is_row_counter, indexes)):
            return None  # An index that restarts in each chunk must be renumbered to serve as ids.
        try:
            with add_error_context(f"in chunk {chunk_index:,}"):
                return self._send_rows(chunks, set(), f".chunk{chunk_index}")
        except ContractError as error:
            if error.code != "id_mismatch":
                raise
            return None


def _collect_results(*results: Any) -> list[Any]:
    return list(results)


def _compute_tasks(inputs: Inputs, tasks: Tasks, output_keys: list[Any]) -> dict[Any, Any]:
    """Returns the result of each output. Dask uses one result per task, even if it ran twice.

    The graph is built directly, because calling `delayed` on each chunk takes quadratic time.
    """
    result_key = f"pairscore-{generate_id()}"
    layer = {result_key: (_collect_results, *output_keys), **tasks}
    for chunked in inputs.values():
        layer |= chunked.tasks
    arrays: list[Any] = [chunked.array for chunked in inputs.values() if chunked.array is not None]
    graph = HighLevelGraph.from_collections(result_key, layer, arrays)
    return dict(zip(output_keys, Delayed(result_key, graph).compute(), strict=True))


def _measure_inputs(job: _Job, inputs: Inputs) -> list[Params]:
    """Finds the unknown chunk sizes. Returns the parts, or [] if the chunks do not correspond."""
    unmeasured = {name: chunked for name, chunked in inputs.items() if not chunked.boundaries}
    if not unmeasured:
        return []
    tasks: Tasks = {
        (f"size-{name}-{job.id}", index): (measure_chunk, key)
        for name, chunked in unmeasured.items()
        for index, key in enumerate(chunked.keys)
    }
    part_tasks: Tasks = {}
    if len({len(chunked.keys) for chunked in inputs.values()}) == 1:
        rows_of_keys = zip(*(chunked.keys for chunked in inputs.values()), strict=True)
        for index, keys in enumerate(rows_of_keys):
            part_tasks[f"chunk-parts-{job.id}", index] = (partial(job.score_chunks, index), *keys)
    results = _compute_tasks(inputs, tasks | part_tasks, [*tasks, *part_tasks])

    for name, chunked in unmeasured.items():
        indexes = range(len(chunked.keys))
        chunked.set_measurements([results[f"size-{name}-{job.id}", index] for index in indexes])
    part_lists = [results[key] for key in part_tasks]
    return [] if None in part_lists else list(itertools.chain(*part_lists))


def _score_row_ranges(job: _Job, inputs: Inputs) -> list[Params]:
    """Creates one task for each range of rows that lies within one chunk of every input."""
    indexed = {name for name, chunked in inputs.items() if chunked.has_index}
    default_indexed = {name for name in indexed if inputs[name].has_default_index}
    boundaries = sorted({row for chunked in inputs.values() for row in chunked.boundaries})
    tasks: Tasks = {}
    output_keys: list[Any] = []
    for start, stop in list(itertools.pairwise(boundaries)) or [(0, 0)]:
        slice_tasks = {
            (f"{name}-{job.id}", start): chunked.make_slice_task(
                start, stop, should_renumber=indexed == default_indexed
            )
            for name, chunked in inputs.items()
        }
        output_keys.append((f"parts-{job.id}", start))
        tasks |= slice_tasks
        tasks[output_keys[-1]] = (partial(job.score_rows, start, default_indexed), *slice_tasks)
    check_tasks = {
        (f"empty-{name}-{job.id}", index): task
        for name, chunked in inputs.items()
        for index, task in enumerate(chunked.make_empty_chunk_checks())
    }
    results = _compute_tasks(inputs, tasks | check_tasks, [*output_keys, *check_tasks])
    return [part for key in output_keys for part in results[key]]


def _check_request_size(session: Session, inputs: Inputs, restriction: str) -> None:
    """Refuses arrays of known size before they are computed, which could exhaust the memory."""
    arrays = (chunked.array for chunked in inputs.values() if chunked.boundaries)
    size = sum(array.nbytes for array in arrays if array is not None)
    size_max = session.call("ping", {})["message_bytes_max"]
    if size > size_max:
        raise Error(
            "too_large",
            f"the inputs have {size:,} bytes, but the daemon's limit is {size_max:,}, and "
            f"{restriction}; raise the daemon's --max-message",
        )


def score(
    target: Any,
    prediction: Any,
    *,
    client: Client | None = None,
    worker_ledger: AnyPath | None = None,
    **options: Any,
) -> Any:
    """Returns a score that is bit-identical to `Client.score` on all rows.

    The inputs are Dask arrays, Series or DataFrames with any chunking. `client` merges the parts,
    and defaults to `pairscore.connect()`. Each worker records its parts in `worker_ledger` on its
    own host; by default, workers on this host use the client's daemon. If the score cannot be
    merged from parts, the rows are collected in this process and sent in one request.
    """
    options.update(target=target, prediction=prediction)
    arguments = {name: options.pop(name, None) for name in (*ROW_PARAMS, "groups")}
    inputs = make_chunked_inputs(arguments)

    with contextlib.nullcontext(client) if client else connect() as merge_client:
        options = prepare_merge_options(apply_defaults(options, merge_client.defaults))
        session = merge_client.session
        if restriction := find_merge_restriction(session, options | arguments):
            _check_request_size(session, inputs, restriction)
        job = _Job(
            generate_id(), list(inputs), options, {}, worker_ledger, session.timeout, restriction
        )
        if worker_ledger is None and isinstance(session.endpoint, TlsServer):
            _SESSION_BY_JOB[job.id] = session
        elif worker_ledger is None:
            job.endpoint_by_host[socket.gethostname()] = session.endpoint

        parts = _measure_inputs(job, inputs)
        row_counts = {name: chunked.boundaries[-1] for name, chunked in inputs.items()}
        row_count = check_row_counts(row_counts)
        check_shuffles(inputs)
        parts = parts or _score_row_ranges(job, inputs)
        if not restriction:
            return merge_parts(session, parts, row_count, options)
        batches = Batches(session, row_count, options)
        for rows in parts:
            batches.add(**rows)
        return batches.record_score()
