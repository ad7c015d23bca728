"""Writes the ledger's status of each imported metric back to its run and its logged models.

Only tags and metrics whose names start with "pairscore." are written.
"""

import contextlib
import functools
import hashlib
import math
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from mlflow import MlflowClient
from mlflow.entities import LoggedModel, Metric, Run, RunTag
from mlflow.exceptions import MlflowException
from mlflow.utils.validation import MAX_ENTITIES_PER_BATCH, MAX_ENTITY_KEY_LENGTH

from pairscore.client import Client
from pairscore.errors import escape_unprintable
from pairscore.mlflow.keys import find_contract
from pairscore.mlflow.store import list_logged_models, open_store
from pairscore.mlflow.values import Value, list_imported_artifacts, read_values, restore_infinity
from pairscore.results import Artifact

_TAG_SUFFIXES = ("id", "status", "reason", "replacement_id", "replacement_score")
_NAME_BYTES_MAX = MAX_ENTITY_KEY_LENGTH - len(".replacement_score")
_BATCH_METRICS_MAX = MAX_ENTITIES_PER_BATCH - len(_TAG_SUFFIXES)

TagUpdates = dict[str, str | None]  # None deletes the tag.


@dataclass
class SyncSummary:
    updated: int = 0
    unchanged: int = 0
    absent: int = 0  # Runs that are deleted, or belong to another store.
    updated_models: int = 0
    problems: list[str] = field(default_factory=list)  # One error message per skipped key.


def _get_name(key: str) -> str:
    """Returns the name of the metric for `key`, which is also the prefix of its tags."""
    name = f"pairscore.{key}".encode()
    if len(name) > _NAME_BYTES_MAX:
        suffix = f"-{hashlib.sha256(key.encode()).hexdigest()[:12]}".encode()
        name = name[: _NAME_BYTES_MAX - len(suffix)] + suffix
    return name.decode(errors="ignore")


def _get_valid_score(artifact: Artifact | None) -> float | None:
    """Returns the score that passes the gate: that of `artifact`, or of its replacement."""
    latest = artifact and (artifact.get("replacement") if artifact["superseded_by"] else artifact)
    return latest["score"] if latest and latest["status"] == "valid" else None


def _get_tag_updates(tags: Mapping[str, str], name: str, artifact: Artifact | None) -> TagUpdates:
    expected: TagUpdates = dict.fromkeys(_TAG_SUFFIXES) | {"status": "not_imported"}
    if artifact:
        expected |= {"id": artifact.id, "status": artifact.status, "reason": artifact.reason}
    if artifact and artifact["superseded_by"]:
        expected["status"] = "superseded"
    if artifact and (replacement := artifact.get("replacement")):
        expected["replacement_id"] = replacement["id"]
        if replacement["status"] == "valid":
            expected["replacement_score"] = repr(replacement["score"])
    updates = {f"{name}.{suffix}": text for suffix, text in expected.items()}
    return {tag: text for tag, text in updates.items() if tags.get(tag) != text}


def _get_metric_updates(
    name: str, history: list[Metric], values: list[Value], better: str | None
) -> Iterator[Metric]:
    """Yields what to log, so that the metric has the valid score of each step of `values`.

    MLflow ranks by the highest step, so the score of the last of `values` is also logged there.
    It cannot delete a value, so one that is not valid is overwritten by the worst score. SQL
    stores would filter NaN as 0. If the direction `better` is None, nothing is ranked.
    """
    worst_score = -math.inf if better == "higher" else math.inf
    latest_by_step = {metric.step: metric for metric in sorted(history, key=lambda m: m.timestamp)}
    value_by_step = {value.step: value for value in values}
    highest_step = max(value_by_step) + (values[-1].step != max(value_by_step))
    ranked_step = max([highest_step, *latest_by_step])
    value_by_step[ranked_step] = values[-1]
    valid_scores = {
        step: abs(score) if better == "zero" else score
        for step, value in value_by_step.items()
        if better and (score := _get_valid_score(value.artifact)) is not None
    }
    if not valid_scores and not history:
        return
    for step in sorted({*valid_scores, *latest_by_step, ranked_step}):
        score, latest = valid_scores.get(step, worst_score), latest_by_step.get(step)
        if latest is None or restore_infinity(latest.value) != score:
            timestamp_ms = max(time.time_ns() // 1_000_000, latest.timestamp + 1 if latest else 0)
            yield Metric(name, score, timestamp_ms, step)


class _Synchronizer:
    def __init__(self, client: Client, tracking: MlflowClient) -> None:
        self._tracking = tracking
        self._find_contract = functools.cache(functools.partial(find_contract, client))
        self.artifacts = list_imported_artifacts(client)
        self.summary = SyncSummary()

    def _read_values(self, run_id: str, key: str) -> list[Value]:
        artifacts = self.artifacts.get(run_id, {}).get(key, [])
        return read_values(self._tracking, run_id, key, artifacts)

    @contextlib.contextmanager
    def _report_failure(self, subject: str, key: str) -> Iterator[None]:
        try:
            yield
        except (MlflowException, OSError) as error:
            self.summary.problems.append(escape_unprintable(f"{subject}, key {key!r}: {error}"))

    def _index_artifacts(self, run_id: str, key: str) -> dict[tuple[int, float], Artifact | None]:
        """Omits the step, which a file store reports as 0 for a run's metric with a dataset."""
        values = self._read_values(run_id, key)
        return {(value.timestamp_ms, value.number): value.artifact for value in values}

    def _sync_model_tags(self, model: LoggedModel, name: str, artifact: Artifact | None) -> bool:
        """Returns whether the model changed."""
        tags = _get_tag_updates(model.tags, name, artifact)
        for tag in (tag for tag, text in tags.items() if text is None):
            self._tracking.delete_logged_model_tag(model.model_id, tag)
        if new_tags := {tag: text for tag, text in tags.items() if text is not None}:
            self._tracking.set_logged_model_tags(model.model_id, new_tags)
        return bool(tags)

    def sync_models(self) -> None:
        """Logs no metric, because a filter on a model's metric also matches withdrawn values."""
        get_index = functools.cache(self._index_artifacts)  # A run may have a model per step.
        for model in list_logged_models(self._tracking):
            metrics = sorted(model.metrics or [], key=lambda m: (m.timestamp, m.step))
            has_changed = False
            for key, last in {metric.key: metric for metric in metrics}.items():
                name, run_id = _get_name(key), last.run_id or ""
                if key in self.artifacts.get(run_id, ()) or f"{name}.id" in model.tags:
                    with self._report_failure(f"model {model.model_id}", key):
                        index = get_index(run_id, key)
                        artifact = index.get((last.timestamp, restore_infinity(last.value)))
                        has_changed |= self._sync_model_tags(model, name, artifact)
            self.summary.updated_models += has_changed

    def _log_batch(self, run_id: str, metrics: list[Metric], tags: list[RunTag]) -> None:
        """Calls the store, because MlflowClient links every metric to the caller's active model."""
        store = self._tracking._tracking_client.store
        while metrics or tags:
            store.log_batch(run_id, metrics[:_BATCH_METRICS_MAX], [], tags)
            metrics, tags = metrics[_BATCH_METRICS_MAX:], []

    def _sync_run_key(self, run: Run, key: str) -> bool:
        """Returns whether the run changed."""
        name, run_id = _get_name(key), run.info.run_id
        if not (values := self._read_values(run_id, key)):
            return False
        history = (
            self._tracking.get_metric_history(run_id, name) if name in run.data.metrics else []
        )
        contract = self._find_contract(self.artifacts[run_id][key][-1].metric)
        better = contract.better if contract else None
        metrics = list(_get_metric_updates(name, history, values, better))
        tags = _get_tag_updates(run.data.tags, name, values[-1].artifact)
        for tag in (tag for tag, text in tags.items() if text is None):
            self._tracking.delete_tag(run_id, tag)
        new_tags = [RunTag(tag, text) for tag, text in tags.items() if text is not None]
        self._log_batch(run_id, metrics, new_tags)
        return bool(metrics or tags)

    def _find_run(self, run_id: str) -> Run | None:
        try:
            run = self._tracking.get_run(run_id)
        except MlflowException as error:
            if error.error_code not in ("RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE"):
                raise
            return None
        return run if run.info.lifecycle_stage == "active" else None

    def sync_run(self, run_id: str) -> None:
        if (run := self._find_run(run_id)) is None:
            self.summary.absent += 1
            return
        has_changed = False
        for key in self.artifacts[run_id]:
            with self._report_failure(f"run {run_id}", key):
                has_changed |= self._sync_run_key(run, key)
        self.summary.updated += has_changed
        self.summary.unchanged += not has_changed


def sync_runs(client: Client, tracking: MlflowClient | None = None) -> SyncSummary:
    """Updates the tags and metrics of every imported run and model, if they have changed."""
    tracking = tracking or open_store()
    synchronizer = _Synchronizer(client, tracking)
    for run_id in synchronizer.artifacts:
        synchronizer.sync_run(run_id)
    synchronizer.sync_models()
    return synchronizer.summary
