"""Matches the values of a run's metric with the artifacts that were imported from them.

A value is identified by its step, timestamp and magnitude. Its position in the metric's history is
not used, because a value that is logged later may have an earlier timestamp.
"""

import datetime
import math
import re
import sys
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from mlflow import MlflowClient

from pairscore.client import Client
from pairscore.results import Artifact

_ID_PATTERN = re.compile(r"mlflow:(?P<run>[^:]+):(?P<key>.+):(?P<step>-?\d+)(\.\d+)?", re.DOTALL)
_EPOCH = datetime.datetime.fromtimestamp(0, datetime.timezone.utc)
_MILLISECOND = datetime.timedelta(milliseconds=1)

ArtifactsByKey = dict[str, list[Artifact]]


@dataclass(eq=False)
class Value:
    step: int
    timestamp_ms: int
    number: float
    artifact: Artifact | None = None
    unused_id: str = ""  # The id under which to import it; see assign_unused_ids.

    def format_time(self) -> str:
        return (_EPOCH + self.timestamp_ms * _MILLISECOND).isoformat()


def restore_infinity(number: float) -> float:
    """MLflow's SQL store clamps an infinity to the largest finite double."""
    number = float(number)
    return math.copysign(math.inf, number) if abs(number) == sys.float_info.max else number


def list_imported_artifacts(client: Client) -> dict[str, ArtifactsByKey]:
    """Returns the artifacts by run id and key, oldest first. Ids are immutable, unlike labels."""
    artifacts: dict[str, ArtifactsByKey] = defaultdict(lambda: defaultdict(list))
    for artifact in client.list_artifacts(decision="imported", labels={"source": "mlflow"}):
        if match := _ID_PATTERN.fullmatch(artifact.id):
            artifacts[match["run"]][match["key"]].append(artifact)
    return artifacts


def _get_identity(step: int, number: float, timestamp_ms: int) -> tuple[int, str, int]:
    """An import may negate the number. NaN is equal to itself only as text."""
    return step, repr(abs(number)), timestamp_ms


def _get_artifact_identity(artifact: Artifact) -> tuple[int, str, int]:
    step = int(artifact.id.rpartition(":")[2].partition(".")[0])
    text = artifact.get("recorded_at")
    time = datetime.datetime.fromisoformat(text.replace("Z", "+00:00")) if text else _EPOCH
    return _get_identity(step, artifact.score, round((time - _EPOCH) / _MILLISECOND))


def read_values(
    tracking: MlflowClient, run_id: str, key: str, artifacts: Iterable[Artifact]
) -> list[Value]:
    """Returns the distinct values in the order of logging, each with its artifact if it has one.

    Steps do not give that order, because a value that is logged without a step has step 0.
    """
    values = {}
    for metric in sorted(tracking.get_metric_history(run_id, key), key=lambda m: m.timestamp):
        value = Value(metric.step, metric.timestamp, restore_infinity(metric.value))
        values[_get_identity(value.step, value.number, value.timestamp_ms)] = value

    unmatched = {}  # Artifacts whose recorded_at is amended.
    for artifact in artifacts:
        if (identity := _get_artifact_identity(artifact)) in values:
            values[identity].artifact = artifact
        else:
            unmatched[identity[:2]] = artifact
    for identity, value in reversed(values.items()):
        value.artifact = value.artifact or unmatched.pop(identity[:2], None)
    return list(values.values())


def assign_unused_ids(
    run_id: str, key: str, values: Iterable[Value], artifacts: Iterable[Artifact]
) -> None:
    """Gives each value without an artifact the first unused id among STEP, STEP.2, STEP.3 etc."""
    used_ids = {artifact.id for artifact in artifacts}
    ordinals: dict[int, int] = defaultdict(int)
    for value in values:
        while not value.artifact and (not value.unused_id or value.unused_id in used_ids):
            ordinals[value.step] += 1
            suffix = f".{ordinals[value.step]}" if ordinals[value.step] > 1 else ""
            value.unused_id = f"mlflow:{run_id}:{key}:{value.step}{suffix}"
