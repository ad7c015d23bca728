"""The evidence for a logged value: the code that computed it, the run's params and its files."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from mlflow.entities import LoggedModel, Run

from pairscore.mlflow.values import Value
from pairscore.wire import Params

# The facts that a run's params may contain.
LOGGED_FACTS = (
    "target_shape",
    "prediction_shape",
    "target_dtype",
    "prediction_dtype",
    "n",
    "batch_size",
)

_COMMIT_TAG, _DIRTY_TAG = "mlflow.source.git.commit", "mlflow.source.git.dirty"

# MLflow stores str(value) for every param, so these represent a missing value.
_MISSING_PARAM_TEXTS = ("", "none", "null", "nan")


def _fill_template(template: str, key: str, step: int) -> str:
    return template.replace("{step}", str(step)).replace("{key}", key)


@dataclass(frozen=True)
class EvidenceSources:
    """Where each run has its evidence. Every name may contain {key} and {step}."""

    params: Mapping[str, str]  # By fact.
    files: Mapping[str, str]  # By side: both "target" and "prediction", or neither.

    def list_shared_names(self) -> list[str]:
        """Returns the names that are the same for every key. One file of a pair may be shared."""
        is_pair_per_key = any("{key}" in name for name in self.files.values())
        shared_params = [name for name in self.params.values() if "{key}" not in name]
        return shared_params + ([] if is_pair_per_key else list(self.files.values()))

    def get_param_names(self, key: str, value: Value) -> dict[str, str]:
        return {fact: _fill_template(name, key, value.step) for fact, name in self.params.items()}

    def get_file_specs(self, key: str, value: Value) -> dict[str, str]:
        return {side: _fill_template(name, key, value.step) for side, name in self.files.items()}

    def find_values_with_files(self, values: list[Value]) -> set[Value]:
        """Returns the last value for each file name, whose files have overwritten earlier ones."""
        is_per_step = any("{step}" in name for name in self.files.values())
        last_values = {value.step if is_per_step else 0: value for value in values}
        return set(last_values.values()) if self.files else set()


def read_param(run: Run, name: str) -> str | int | None:
    text: str = run.data.params.get(name, "").strip()
    if text.lower() in _MISSING_PARAM_TEXTS:
        return None
    return int(text) if re.fullmatch(r"[0-9]{1,18}", text) else text


class VersionFinder:
    """Determines the commit that computed a value, and whether that is certain.

    MLflow tags a run with its commit, but not with the state of the working tree, and keeps that
    commit when the run is resumed. `mlflow.genai.enable_git_model_versioning` records both for each
    process, on a logged model to which the process's values are linked.
    """

    def __init__(self, models: Iterable[LoggedModel]) -> None:
        self._model_tags: dict[str, dict[str, Mapping[str, str]]] = defaultdict(dict)  # By run id.
        self._linked_values: set[tuple[str, str, int]] = set()
        for model in models:
            for metric in (model.metrics or []) if _DIRTY_TAG in model.tags else []:
                run_id = metric.run_id or ""
                self._model_tags[run_id][model.model_id] = model.tags
                self._linked_values.add((run_id, metric.key, metric.timestamp))

    def find_version(self, run: Run, key: str, value: Value, trust_commits: bool) -> Params:
        """Returns no facts if the tags show that one commit does not identify the run's code."""
        run_id, commit = run.info.run_id, run.data.tags.get(_COMMIT_TAG)
        if not commit or any(
            tags.get(_DIRTY_TAG, "false").lower() != "false" or tags.get(_COMMIT_TAG) != commit
            for tags in (run.data.tags, *self._model_tags.get(run_id, {}).values())
        ):
            return {}
        is_after_end = value.timestamp_ms > (run.info.end_time or value.timestamp_ms)
        is_confirmed = (
            trust_commits
            or (run_id, key, value.timestamp_ms) in self._linked_values
            or (_DIRTY_TAG in run.data.tags and not is_after_end)
        )
        return {"metric_version": commit, "version_confirmed": is_confirmed}
