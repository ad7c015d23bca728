"""Scoring that can require several requests: many pairs, or one pair split into parts."""

import contextlib
import gc
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from pairscore.arrays import convert_array
from pairscore.connection import RequestTooLargeError
from pairscore.errors import (
    ContractError,
    Error,
    add_error_context,
    decode_error,
    unwrap_outcome,
)
from pairscore.inputs import ROW_PARAMS, check_row_counts, convert_labels, convert_rows, get_id
from pairscore.pairing import ID_PARAMS, PAIR_BY_POSITION
from pairscore.results import Record, wrap_artifacts
from pairscore.session import Session
from pairscore.unique_id import ensure_id, generate_id
from pairscore.wire import Params, omit_none

_PART_OPTIONS = ("adapt", "metric", "evaluation", "labels")
_MERGE_OPTIONS = ("metric", "id", "evaluation", "labels", "supersedes")


def _select_params(params: Params, keys: Iterable[str]) -> Params:
    return {key: params[key] for key in keys if params.get(key) is not None}


def _fetch_contracts(session: Session, metric: Any) -> list[Record]:
    return list(Record(session.call("contracts", {"metric": metric or "mse"})).contracts)


def fetch_contract(session: Session, metric: str) -> Record:
    """Returns the contract of one metric, whose `metric` is the canonical spelling."""
    contract, *others = _fetch_contracts(session, metric)
    if others:
        raise Error("bad_request", f"{metric!r} names several metrics; pass one, such as 'mse'")
    return contract


def find_merge_restriction(session: Session, params: Params) -> str | None:
    """Returns the reason why the score cannot be merged from parts, or None."""
    if params.get("retain"):
        return "retain stores complete arrays"
    if params.get("groups") is not None:
        return "groups cannot be merged from parts"
    contracts = _fetch_contracts(session, params.get("metric"))
    names = ", ".join(contract.metric for contract in contracts if not contract.mergeable)
    return f"{names} cannot be merged from parts" if names else None


def apply_defaults(options: Params, defaults: Params) -> Params:
    """Adds a client's `adapt` and `labels` to `options`, in place. `options` takes precedence."""
    if "adapt" in defaults and options.get("adapt") is None:
        options["adapt"] = defaults["adapt"]
    if "labels" in defaults:
        options["labels"] = {**defaults["labels"], **(options.get("labels") or {})}
    return options


def prepare_options(params: Params) -> Params:
    """Generates a missing `id` and converts `labels` and `supersedes`, in place."""
    ensure_id(params)
    if labels := params.get("labels"):
        params["labels"] = convert_labels(labels)
    if superseded := params.get("supersedes"):
        params["supersedes"] = get_id(superseded)
    return params


def prepare_merge_options(options: Params) -> Params:
    """Also rejects unknown options, which `_select_params` would otherwise drop silently."""
    for key in omit_none(options).keys() - {*_PART_OPTIONS, *_MERGE_OPTIONS, "retain"}:
        raise TypeError(f"option {key!r} is not supported for a score that is merged from parts")
    return prepare_options(options)


def _split_request(
    session: Session, error: RequestTooLargeError, options: Params, id_suffix: str
) -> list[Params]:
    """Sends the rows of the request that caused `error` as several parts, and returns them."""
    rows = _select_params(error.params, ROW_PARAMS)
    is_sliceable = all(
        isinstance(values, list | tuple) or getattr(values, "ndim", 0) for values in rows.values()
    )
    if not is_sliceable or "align" in (options.get("adapt") or ()):
        error.message += '; it cannot be split into parts with "align", a ref or a scalar'
        raise error
    row_count = check_row_counts({name: len(values) for name, values in rows.items()})
    if row_count < 2:
        raise error

    # The target size is a quarter of the limit. A part that exceeds the limit is split recursively.
    rows_per_part = max(1, row_count * error.details["bytes_max"] // (4 * error.details["bytes"]))
    parts = []
    for start in range(0, row_count, rows_per_part):
        part_rows = {name: values[start : start + rows_per_part] for name, values in rows.items()}
        with add_error_context(f"in the part that starts at row {start:,}"):
            parts += send_parts(session, part_rows, options, f"{id_suffix}.{start}")
    return parts


def build_part_request(rows: Params, options: Params, id_suffix: str) -> Params:
    """The part's id derives from the artifact's id, so that rerunning a job is idempotent."""
    part_id = f"{options['id']}:part{id_suffix}"
    return {**rows, **_select_params(options, _PART_OPTIONS), "id": part_id}


def resolve_parts(
    session: Session, outcome: Any, rows: Params, options: Params, id_suffix: str
) -> list[Params]:
    """Returns the parts for the outcome of a part request: one, or several if it was too large."""
    if isinstance(outcome, Error) and outcome.code == "conflict":
        # An earlier job used the part's id for other rows. If that job never merged its parts,
        # the artifact's id is still unused.
        request = build_part_request(rows, options, id_suffix) | {"id": generate_id()}
        (outcome,) = session.pipeline_requests("part", [request])
    if isinstance(outcome, RequestTooLargeError):
        return _split_request(session, outcome, options, id_suffix)
    return [unwrap_outcome(outcome)]


def send_parts(session: Session, rows: Params, options: Params, id_suffix: str) -> list[Params]:
    (outcome,) = session.pipeline_requests("part", [build_part_request(rows, options, id_suffix)])
    return resolve_parts(session, outcome, rows, options, id_suffix)


def merge_parts(
    session: Session, parts: Sequence[Params], row_count: int | None, options: Params
) -> Any:
    """`options` comes from `prepare_merge_options`. `row_count` defaults to the parts' total."""
    if options.get("retain"):
        raise TypeError("option 'retain' is not supported for a score that is merged from parts")
    if row_count is None:
        row_count = sum(part["n"] for part in parts)
    params = {"parts": parts, "n": row_count, **_select_params(options, _MERGE_OPTIONS)}
    return wrap_artifacts(session.call("merge", params))


def _score_in_parts(session: Session, error: RequestTooLargeError) -> Any:
    if restriction := find_merge_restriction(session, error.params):
        error.message += f", and {restriction}; raise the daemon's --max-message"
        raise error
    options = {key: value for key, value in error.params.items() if key not in ROW_PARAMS}
    prepare_merge_options(options)
    parts = _split_request(session, error, options, "")
    return merge_parts(session, parts, len(error.params["target"]), options)


def score_pair(session: Session, params: Params) -> Any:
    has_explicit_ids = any(params.get(name) is not None for name in ID_PARAMS)
    convert_rows(session, params)
    try:
        return wrap_artifacts(session.call("score", prepare_options(params)))
    except RequestTooLargeError as error:
        return _score_in_parts(session, error)
    except ContractError as error:
        has_ids = any(params.get(name) is not None for name in ID_PARAMS)
        if error.code == "id_mismatch" and has_ids and not has_explicit_ids:
            error.message += f". The ids are the inputs' indexes; {PAIR_BY_POSITION}"
        raise


def compute_unrecorded_scores(session: Session, rows: Params, options: Params) -> dict[str, float]:
    """Returns the score of `rows` by metric, or raises their refusal."""
    params = {**rows, **_select_params(options, ("adapt", "metric")), "dry_run": True}
    scores: dict[str, float] = session.call("score", convert_rows(session, params))["scores"]
    return scores


def diagnose_pair(session: Session, params: Params) -> Params:
    """If the client refuses the row indexes, the diagnosis pairs the rows by position."""
    try:
        convert_rows(session, params)
    except ContractError as error:
        if error.code != "id_mismatch":
            raise
        arrays = {name: convert_array(name, params[name]) for name in ("target", "prediction")}
        diagnosis: Params = session.call("diagnose", arrays)
        problem = error.details["problem"]
        text = f"The paired value matches rows by position: {problem}."
        diagnosis["findings"].append({"code": "ids_differ", "text": text})
        refusal = {"code": error.code, "message": error.message, "problem": problem}
        return diagnosis | {"refusal": refusal, "needs": []}
    diagnosis = session.call("diagnose", omit_none(params))
    if refusal := diagnosis["refusal"]:
        details = {"needs": diagnosis["needs"], "problem": refusal["problem"]}
        refusal["message"] = decode_error(refusal["code"], refusal["message"], details).message
    return diagnosis


@contextlib.contextmanager
def _pause_garbage_collector(should_pause: bool) -> Iterator[None]:
    """Results contain no reference cycles, but scanning them would take half of the run time."""
    if should_pause:
        gc.disable()
    try:
        yield
    finally:
        if should_pause:
            gc.enable()


def _build_score_params(index: int, pair: Any, options: Params) -> Params:
    params = options.copy()
    if type(pair) is not tuple and isinstance(pair, Mapping):
        params.update(pair)
        if shared_labels := options.get("labels"):
            params["labels"] = {**shared_labels, **(pair.get("labels") or {})}
        return params
    try:
        params["target"], params["prediction"] = pair
    except (TypeError, ValueError):
        expected = '(target, prediction) or a dict such as {"prediction": values}'
        raise ValueError(f"pair {index} is malformed; expected {expected}") from None
    return params


def score_pairs(
    session: Session, pairs: Iterable[Any], options: Params, return_errors: bool
) -> list[Any]:
    results: dict[int, Any] = {}
    pair_indexes: list[int] = []  # The index in `pairs` of each request.

    def handle_error(index: int, error: Error) -> None:
        if not return_errors:
            error.add_context(f"pair {index}")
            error.details["index"] = index
            raise error
        results[index] = error

    def generate_requests() -> Iterable[Params]:
        for index, pair in enumerate(pairs):
            params = _build_score_params(index, pair, options)
            try:
                convert_rows(session, params)
            except Error as error:
                handle_error(index, error)
            else:
                pair_indexes.append(index)
                yield prepare_options(params)

    # A generator runs the caller's code, which may modify its arrays and create reference cycles.
    is_materialized = isinstance(pairs, list | tuple)
    with (
        session.acquire_connection("score") as connection,
        _pause_garbage_collector(is_materialized and gc.isenabled()),
    ):
        outcomes = connection.pipeline_requests("score", generate_requests(), is_materialized)
        for request_index, outcome in enumerate(outcomes):
            index = pair_indexes[request_index]
            if type(outcome) is dict:
                results[index] = wrap_artifacts(outcome)
            elif isinstance(outcome, RequestTooLargeError):
                try:
                    results[index] = _score_in_parts(session, outcome)
                except Error as error:
                    handle_error(index, error)
            else:
                handle_error(index, outcome)
    return [results[index] for index in range(len(results))]
