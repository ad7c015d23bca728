"""Imports the metrics of MLflow runs as artifacts.

The first pass reads the store and plans every write, so that a mistyped file name is reported
before any value is imported without its pair. The second downloads the files and writes in batches.

Logged datasets are not used as evidence: `features_shape` describes the model's input, and the
digest covers only the first rows.
"""

import tempfile
from collections import defaultdict, deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from mlflow import MlflowClient
from mlflow.entities import Experiment, Run

from pairscore.client import Client
from pairscore.errors import Error, escape_unprintable
from pairscore.mlflow.evidence import EvidenceSources, VersionFinder, read_param
from pairscore.mlflow.files import ArrayLocation, Downloads, MissingFileError, RunFiles
from pairscore.mlflow.keys import KeySelector, MetricMapping
from pairscore.mlflow.store import iterate_pages, list_experiments, list_logged_models, open_store
from pairscore.mlflow.submitting import FATAL_CODES, Submitter
from pairscore.mlflow.values import (
    ArtifactsByKey,
    Value,
    assign_unused_ids,
    list_imported_artifacts,
    read_values,
)
from pairscore.results import Artifact, Record
from pairscore.wire import Params, omit_none

_BATCH_ROWS_MAX = 500
_BATCH_BYTES_MAX = 1 << 30  # Of downloaded files.


@dataclass
class ImportSummary:
    runs: int = 0
    imported: int = 0
    unchanged: int = 0
    amended: int = 0
    pairs: int = 0  # Values for which a pair was found.
    artifacts: list[Record] = field(default_factory=list)  # Each {id, status, reason}.
    other_keys: set[str] = field(default_factory=set)  # Metric keys that were not selected.
    unseen_params: set[str] = field(default_factory=set)  # Requested, but logged by no run.
    missing_pairs: list[str] = field(default_factory=list)  # Why each value has no pair.
    problems: list[str] = field(default_factory=list)  # One error message per skipped value.

    def add_problem(self, subject: str, problem: object) -> None:
        message = problem.message if isinstance(problem, Error) else problem
        self.problems.append(escape_unprintable(f"{subject}: {message}"))

    def add_existing(self, artifact: Artifact, is_amended: bool) -> None:
        self.amended += is_amended
        self.unchanged += not is_amended
        self.artifacts.append(Record({key: artifact[key] for key in ("id", "status", "reason")}))


@dataclass
class _Write:
    """The import of `row`, or an amendment of `existing` with the facts in `row`."""

    id: str
    row: Params
    existing: Artifact | None
    files: RunFiles
    locations: dict[str, ArrayLocation] = field(default_factory=dict)  # By side.


def _select_experiments(tracking: MlflowClient, names: Sequence[str]) -> list[Experiment]:
    experiments = list_experiments(tracking)
    known_names = sorted(experiment.name for experiment in experiments)
    for name in set(names).difference(known_names):
        raise ValueError(f"experiment {name!r} does not exist; the store has {known_names}")
    return [experiment for experiment in experiments if not names or experiment.name in names]


def _build_labels(run: Run, experiment: Experiment, key: str, value: Value) -> dict[str, str]:
    labels = {
        "source": "mlflow",
        "experiment": experiment.name,
        "run": run.info.run_id,
        "key": key,
        "step": str(value.step),
        "user": run.data.tags.get("mlflow.user") or run.info.user_id,
        "run_name": run.info.run_name,
        "run_status": run.info.status,
    }
    return {name: text for name, text in labels.items() if text}


def _is_pair_misassigned(artifact: Artifact, artifacts_of_key: list[Artifact]) -> bool:
    """Release 0.1.0, which set no run_status label, gave a key's pair to its highest step."""
    return (
        "run_status" not in artifact.labels
        and "retained" not in artifact.evidence
        and any("retained" in other.evidence for other in artifacts_of_key)
    )


def _list_new_facts(client: Client, write: _Write, artifact: Artifact) -> list[str]:
    """Returns the fields that `write` would add or change, except those that were amended.

    Evidence is compared by the label that names its source, so that no file is downloaded.
    """
    evidence, retained = artifact.evidence, artifact.evidence.get("retained") or {}
    current = {
        "metric": artifact.metric,
        "evaluation": artifact.evaluation,
        "version_confirmed": evidence.get("version_confirmed", True),
        "trusted": retained.get("trusted"),
    }
    names = [name for name in current if write.row.get(name, current[name]) != current[name]]
    for label, source in write.row["labels"].items():
        name, _, kind = label.rpartition("_")
        fact = retained.get(f"{name}_sha256") if kind == "artifact" else evidence.get(name)
        if fact is None or artifact.labels.get(label, source) != source:
            names.append(name)
    history = client.get(artifact)["history"] if names else []
    amended_names = {name for event in history for name in event.get("fields") or ()}
    return [name for name in names if name not in amended_names]


@dataclass(kw_only=True)
class _Importer:
    client: Client
    tracking: MlflowClient
    summary: ImportSummary
    selector: KeySelector
    sources: EvidenceSources
    versions: VersionFinder
    pair_options: Params  # Manifest fields for every row that has a pair.
    table_options: Sequence[tuple[str, str]]
    all_steps: bool
    trust_commits: bool
    evaluation: str | None
    amend: str | None
    dry_run: bool

    def _plan_pair(self, write: _Write, key: str, value: Value, artifacts: list[Artifact]) -> None:
        specs = self.sources.get_file_specs(key, value)
        try:
            write.locations = {side: write.files.find_array(spec) for side, spec in specs.items()}
        except MissingFileError as error:
            self.summary.missing_pairs.append(escape_unprintable(f"{write.id}: {error}"))
            return
        self.summary.pairs += 1
        if (
            write.existing
            and self.amend is None
            and _is_pair_misassigned(write.existing, artifacts)
        ):
            cause = "its pair was imported for another step; to add it, use --amend REASON"
            self.summary.missing_pairs.append(escape_unprintable(f"{write.id}: {cause}"))
            return
        write.row |= self.pair_options
        write.row["labels"] |= {f"{side}_artifact": spec for side, spec in specs.items()}

    def _plan_params(self, write: _Write, run: Run, key: str, value: Value) -> None:
        for fact, name in self.sources.get_param_names(key, value).items():
            if name in run.data.params:
                self.summary.unseen_params.discard(self.sources.params[fact])
            if (logged := read_param(run, name)) is not None:
                write.row[fact] = logged
                write.row["labels"][f"{fact}_param"] = name

    def _needs_amendment(self, write: _Write, artifact: Artifact, score: float) -> bool:
        if repr(artifact.score) != repr(score):
            remedy = "retract it to import the value with the opposite sign"
            raise ValueError(f"already imported with the score {artifact.score!r}; {remedy}")
        if artifact.reason == "retracted":
            self.summary.add_existing(artifact, is_amended=False)
            return False
        if self.amend is not None:
            return True
        if names := _list_new_facts(self.client, write, artifact):
            remedy = "to replace them, use --amend REASON"
            raise ValueError(
                f"already imported with different facts ({', '.join(names)}); {remedy}"
            )
        self.summary.add_existing(artifact, is_amended=False)
        return False

    def _plan_key(
        self,
        run: Run,
        experiment: Experiment,
        files: RunFiles,
        key: str,
        mapping: MetricMapping,
        artifacts: list[Artifact],
    ) -> Iterator[_Write]:
        values = read_values(self.tracking, run.info.run_id, key, artifacts)
        scores = {
            value: 0 - value.number if mapping.is_negated else value.number for value in values
        }
        for value in values:  # A retracted import with the wrong sign may be repeated.
            existing = value.artifact
            if existing and existing.reason == "retracted" and existing.score * scores[value] < 0:
                value.artifact = None
        assign_unused_ids(run.info.run_id, key, values, artifacts)
        values_with_files = self.sources.find_values_with_files(values)

        for value in values if self.all_steps else values[-1:]:
            existing = value.artifact
            metric = mapping.metric
            if existing and mapping.is_default and existing.metric.startswith("other:"):
                metric, scores[value] = existing.metric, existing.score
            row = omit_none({"metric": metric, "evaluation": self.evaluation, "labels": {}})
            write = _Write(existing.id if existing else value.unused_id, row, existing, files)
            try:
                self._plan_params(write, run, key, value)
                if value in values_with_files:
                    self._plan_pair(write, key, value, artifacts)
                version = self.versions.find_version(run, key, value, self.trust_commits)
                if not existing:
                    row |= {"id": write.id, "score": scores[value], **version}
                    row["recorded_at"] = value.format_time()
                    row["labels"] |= _build_labels(run, experiment, key, value)
                elif version and self.trust_commits:
                    row["version_confirmed"] = True
                if not existing or self._needs_amendment(write, existing, scores[value]):
                    yield write
            except Exception as error:  # Exception types vary by artifact store.
                self._skip_value(write, error)

    def _skip_value(self, write: _Write, error: Exception) -> None:
        if isinstance(error, Error) and error.code in FATAL_CODES:
            raise error
        self.summary.add_problem(write.id, error)

    def plan_run(
        self, run: Run, experiment: Experiment, artifacts: ArtifactsByKey
    ) -> Iterator[_Write]:
        self.summary.runs += 1
        self.summary.unseen_params -= run.data.params.keys()
        mappings: dict[str, dict[str, MetricMapping]] = defaultdict(dict)  # By metric, then key.
        for key in sorted(run.data.metrics):
            if mapping := self.selector.find_mapping(key):
                mappings[mapping.metric][key] = mapping
            elif not key.startswith("pairscore."):
                self.summary.other_keys.add(key)

        files, shared_names = RunFiles(self.tracking, run), self.sources.list_shared_names()
        for metric, mapping_by_key in mappings.items():
            for key, mapping in mapping_by_key.items():
                imported = artifacts.get(key, [])
                for write in self._plan_key(run, experiment, files, key, mapping, imported):
                    if len(mapping_by_key) == 1 or not shared_names:
                        yield write
                        continue
                    self.summary.add_problem(
                        write.id,
                        f"the keys {list(mapping_by_key)} are all {metric}, so {shared_names} "
                        "cannot be the evidence for each; put {key} in those names, or import "
                        "each key with its own command",
                    )

    def _amend_artifact(self, write: _Write, existing: Artifact, submitter: Submitter) -> None:
        if self.dry_run or self.amend is None:
            self.summary.add_existing(existing, bool(_list_new_facts(self.client, write, existing)))
            return
        history = self.client.get(existing)["history"]
        facts = {name: value for name, value in write.row.items() if value != {}}
        submitter.amend_artifact(write.id, facts, self.amend)
        amended = self.client.get(existing)
        self.summary.add_existing(amended, len(amended["history"]) > len(history))

    def write_batch(self, writes: deque[_Write], directory: Path) -> None:
        """Removes a batch from the front of `writes`. Its files are downloaded to `directory`."""
        rows: list[Params] = []
        downloads = Downloads(directory)
        submitter = Submitter(self.client, directory, self.table_options)
        while writes and len(rows) < _BATCH_ROWS_MAX and downloads.byte_count < _BATCH_BYTES_MAX:
            write = writes.popleft()
            try:
                for side, location in write.locations.items():
                    write.row[f"{side}_file"] = downloads.fetch_input(write.files, location)
                if write.existing:
                    self._amend_artifact(write, write.existing, submitter)
                else:
                    rows.append(write.row)
            except (Error, ValueError) as error:
                self._skip_value(write, error)

        for outcome in submitter.import_rows(rows, self.dry_run):
            if isinstance(outcome, tuple):
                self.summary.add_problem(*outcome)
            else:
                self.summary.imported += outcome.imported
                self.summary.unchanged += outcome.unchanged
                self.summary.artifacts += outcome.artifacts


def import_runs(
    client: Client,
    tracking: MlflowClient | None = None,
    *,
    metrics: Mapping[str, str] | None = None,
    experiments: Sequence[str] = (),
    filter: str = "",
    all_steps: bool = False,
    params: Mapping[str, str] | None = None,
    target_artifact: str | None = None,
    prediction_artifact: str | None = None,
    key: str | None = None,
    by_position: bool = False,
    table_options: Sequence[tuple[str, str]] = (),
    trust: bool = False,
    trust_commits: bool = False,
    evaluation: str | None = None,
    amend: str | None = None,
    dry_run: bool = False,
) -> ImportSummary:
    """Imports the last logged value, or all values, of each run's metrics. Idempotent.

    metrics:  maps MLflow keys to pairscore metrics, with "-" before a metric to negate the values;
              by default, the keys that are metric names, and those of autolog and `evaluate`
    params:   maps a fact such as "target_shape" to the param that contains it
    target_artifact, prediction_artifact: FILE[:MEMBER] among a run's artifacts. These and the
              names of params may contain {key} and {step}
    key, by_position: the id columns of those files, or whether to ignore their id columns
    table_options: the layout of those files, such as [("header-row", "3")]
    trust:    declares that the files contain the scored values
    trust_commits: declares that each run executed its commit without uncommitted changes
    amend:    the reason for replacing the facts of values that are already imported
    """
    tracking = tracking or open_store()
    files = omit_none(
        {"target": target_artifact or None, "prediction": prediction_artifact or None}
    )
    if len(files) == 1:
        raise ValueError("specify both the target artifact and the prediction artifact, or neither")
    sources = EvidenceSources(params or {}, files)
    pair_options = {"key": key, "by_position": by_position, "trusted": trust}
    summary = ImportSummary(unseen_params=set(sources.params.values()))
    importer = _Importer(
        client=client,
        tracking=tracking,
        summary=summary,
        selector=KeySelector(client, metrics or {}, bool(sources.list_shared_names())),
        sources=sources,
        versions=VersionFinder(list_logged_models(tracking)),
        pair_options={name: value for name, value in pair_options.items() if value},
        table_options=table_options,
        all_steps=all_steps,
        trust_commits=trust_commits,
        evaluation=evaluation,
        amend=amend,
        dry_run=dry_run,
    )

    artifacts = {} if client.session.is_ledger_missing() else list_imported_artifacts(client)
    writes: deque[_Write] = deque()
    for experiment in _select_experiments(tracking, experiments):
        ids = [experiment.experiment_id]
        for run in iterate_pages(tracking.search_runs, experiment_ids=ids, filter_string=filter):
            writes += importer.plan_run(run, experiment, artifacts.get(run.info.run_id, {}))
    if summary.missing_pairs and not summary.pairs:
        summary.add_problem("no value has a pair, so none was imported", summary.missing_pairs[0])
        return summary

    while writes:
        with tempfile.TemporaryDirectory(prefix="pairscore-") as directory:
            importer.write_batch(writes, Path(directory))
    return summary
