"""The public client, with one method per RPC method. schema/protocol.md specifies the results."""

import datetime
import itertools
import os
import tempfile
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Literal, overload

from numpy.typing import NDArray

from pairscore.batches import Batches
from pairscore.endpoints import AnyPath, Endpoint, find_daemon_program, resolve_endpoint
from pairscore.errors import Error, add_error_context
from pairscore.inputs import (
    convert_amendment,
    convert_facts,
    convert_labels,
    convert_rows,
    convert_stored_array,
    format_label,
    get_id,
)
from pairscore.results import Artifact, ArtifactList, Record, Verdict
from pairscore.scoring import (
    apply_defaults,
    diagnose_pair,
    merge_parts,
    prepare_merge_options,
    prepare_options,
    score_pair,
    score_pairs,
)
from pairscore.session import Session
from pairscore.wire import Params, decode_array, omit_none

Names = str | Sequence[str]
Time = str | float | datetime.date
ArtifactOrId = str | Mapping[str, Any]

_PAGE_SIZE = 1000


def _get_ids(artifacts: ArtifactOrId | Iterable[ArtifactOrId]) -> list[str]:
    items = [artifacts] if isinstance(artifacts, str | Mapping) else artifacts
    return [get_id(item) for item in items]


def _sync_directory(directory: str) -> None:
    descriptor = os.open(directory, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


class Client:
    """Created by `connect`. It is thread-safe, fork-safe and picklable."""

    def __init__(self, endpoint: Endpoint, timeout: float | None, **defaults: Any) -> None:
        self.session = Session(endpoint, timeout)
        self.defaults = omit_none(defaults)  # `adapt` and `labels`.

    def __repr__(self) -> str:
        return f"<pairscore.Client {self.session.endpoint}>"

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *exception_info: object) -> None:
        self.close()

    def close(self) -> None:
        """Checkpoints a local ledger and disconnects. A later call reconnects."""
        self.session.close()

    def call(self, method: str, /, **params: Any) -> Record:
        """Calls any protocol method without converting `params`. None values are omitted."""
        return Record(self.session.call(method, omit_none(params)))

    def _iterate_pages(self, method: str, items_key: str, params: Params) -> Iterator[Params]:
        while True:
            page = self.call(method, **params)
            yield from page[items_key]
            if not page[items_key] or page["next"] is None:
                return
            params["after"] = page["next"]

    # Scoring

    @overload
    def score(
        self, target: Any, prediction: Any, *, metric: Literal["all"], **options: Any
    ) -> ArtifactList: ...

    @overload
    def score(
        self, target: Any, prediction: Any, *, metric: str = ..., **options: Any
    ) -> Artifact: ...

    @overload
    def score(
        self, target: Any, prediction: Any, *, metric: list[str], **options: Any
    ) -> list[Artifact]: ...

    def score(self, target: Any, prediction: Any, **options: Any) -> Artifact | list[Artifact]:
        """Scores a pair and records the evidence, or raises ContractError.

        metric:      default "mse"; a list of metrics, or "all", returns a list of artifacts
        adapt:       the permitted adapters, among "column", "widen" and "align"
        weights:     one per row, for a weighted metric
        groups:      one id per row, in the target's order; each group is also scored
        target_ids, prediction_ids: observation ids, compared row by row
        id:          idempotency key; the same id and inputs return the existing artifact
        evaluation, labels: a name and a dict for filtering in `list_artifacts`
        retain:      store the input values in the ledger
        supersedes:  the artifact that this one replaces
        """
        apply_defaults(options, self.defaults).update(target=target, prediction=prediction)
        result: Artifact | list[Artifact] = score_pair(self.session, options)
        return result

    @overload
    def score_many(
        self,
        pairs: Iterable[Any],
        *,
        metric: str = ...,
        return_errors: Literal[False] = ...,
        **options: Any,
    ) -> list[Artifact]: ...

    @overload
    def score_many(self, pairs: Iterable[Any], **options: Any) -> list[Any]: ...

    def score_many(
        self, pairs: Iterable[Any], *, return_errors: bool = False, **options: Any
    ) -> list[Any]:
        """Scores `pairs` with pipelined requests, and returns the results in input order.

        Each item is `(target, prediction)` or a dict of `score` arguments; `options` apply to all.
        The first error is raised. With `return_errors`, each is returned at its pair's index.
        """
        return score_pairs(
            self.session, pairs, apply_defaults(options, self.defaults), return_errors
        )

    def batches(self, *, n: int | None = None, **options: Any) -> Batches:
        """Scores a loop's batches as one artifact, bit-identical to `score` on all rows.

        A total row count other than `n` is refused. Accepts the options of `score`.
        """
        return Batches(self.session, n, apply_defaults(options, self.defaults))

    def part(self, target: Any, prediction: Any, **options: Any) -> Record:
        """Validates and records one shard, for `merge` on this or another ledger."""
        apply_defaults(options, self.defaults).update(target=target, prediction=prediction)
        convert_rows(self.session, options, is_batch=True)
        return Record(self.session.call("part", prepare_options(options)))

    def merge(self, parts: Iterable[Params], n: int, **options: Any) -> Any:
        """Returns the result of `score` for the `n` rows that `parts` cover."""
        options = prepare_merge_options(apply_defaults(options, self.defaults))
        return merge_parts(self.session, list(parts), n, options)

    def diagnose(self, target: Any, prediction: Any, **ids: Any) -> Record:
        """Returns a pair's paired and broadcast scores and any refusal. Records nothing."""
        params = {"target": target, "prediction": prediction, **ids}
        return Record(diagnose_pair(self.session, params))

    def contracts(self) -> Record:
        return self.call("contracts")

    # Stored arrays

    def put_array(self, name: str, array: Any, *, ids: Any = None, shared: bool = False) -> Record:
        """Stores an immutable array and its `ids`, by default its index, for `pairscore.ref`.

        Unless it is `shared`, only its creator and admins can use it.
        """
        params = convert_stored_array(array, ids)
        stored = self.call("array.put", name=name, shared=shared, **params)
        if params["ids"] is not None and stored.ids_sha256 is None:
            problem = f"array {name!r} already exists without ids, so it is paired by position"
            warnings.warn(f"{problem}; to store the ids, use another name", stacklevel=2)
        return stored

    def share_array(self, name: str) -> Record:
        """Permanently lets every token with the role "score" use and read the array."""
        return self.call("array.share", name=name)

    def get_array(
        self, name: str | None = None, *, id: ArtifactOrId | None = None, input: str | None = None
    ) -> NDArray[Any]:
        """Returns array `name`, or the "target", "prediction" or "weights" that `id` retains."""
        return decode_array(self.call("array.get", name=name, id=get_id(id), input=input)["array"])

    def list_arrays(self) -> list[Record]:
        arrays = self._iterate_pages("array.list", "arrays", {"limit": _PAGE_SIZE})
        return [Record(array) for array in arrays]

    def drop_array(
        self,
        name: str | None = None,
        *,
        sha256: str | None = None,
        id: ArtifactOrId | None = None,
        reason: str | None = None,
        force: bool = False,
        dry_run: bool = False,
    ) -> Record:
        """Erases the array with `name` or `sha256`, or all arrays that artifact `id` retains.

        Values that another name or artifact needs are erased only with `force`.
        """
        selection = {"name": name, "sha256": sha256, "id": get_id(id)}
        return self.call("array.drop", **selection, reason=reason, force=force, dry_run=dry_run)

    # Recovery

    def add_version(
        self, names: Names, *, affected: bool, accept: Names | None = None, note: str | None = None
    ) -> Record:
        """Registers metric versions. `affected` means that they could pair rows incorrectly."""
        return self.call("version.add", names=names, affected=affected, accept=accept, note=note)

    def list_versions(self) -> list[Record]:
        return list(self.call("version.list").versions)

    def import_artifacts(
        self, artifacts: Iterable[Mapping[str, Any]], *, dry_run: bool = False
    ) -> Record:
        """Imports historical scores atomically."""
        converted = []
        for index, artifact in enumerate(artifacts):
            with add_error_context(f"artifact {index}"):
                converted.append(convert_facts(self.session, artifact))
        try:
            return self.call("artifact.import", artifacts=converted, dry_run=dry_run)
        except Error as error:
            if "index" in error.details:
                error.add_context(f"artifact {error.details['index']}")
            raise

    def amend(self, id: ArtifactOrId, /, *, reason: str, **facts: Any) -> Artifact:
        """Corrects the facts of an imported artifact. A None value removes the fact."""
        facts = convert_amendment(self.session, facts)
        return Artifact(self.call("artifact.amend", id=get_id(id), reason=reason, set=facts))

    def retract(self, id: ArtifactOrId, *, reason: str) -> Artifact:
        """Withdraws a score permanently."""
        return Artifact(self.call("artifact.retract", id=get_id(id), reason=reason))

    def amend_many(self, ids: Iterable[ArtifactOrId], /, *, reason: str, **facts: Any) -> Record:
        """Applies one amendment to several artifacts atomically."""
        facts = convert_amendment(self.session, facts)
        return self.call("artifact.amend", ids=_get_ids(ids), reason=reason, set=facts)

    def retract_many(self, ids: Iterable[ArtifactOrId], *, reason: str) -> Record:
        """Withdraws several scores atomically."""
        return self.call("artifact.retract", ids=_get_ids(ids), reason=reason)

    def recompute(
        self,
        ids: ArtifactOrId | Iterable[ArtifactOrId] | None = None,
        *,
        adapt: Names | None = None,
        reason: str | None = None,
        unexplained: bool = False,
        dry_run: bool = False,
    ) -> Record:
        """Recomputes `ids`, by default all recomputable artifacts, from their retained pairs.

        It skips a score that its pair does not explain, unless `reason` is given together with
        `ids` or `unexplained`.
        """
        adapt = self.defaults.get("adapt") if adapt is None else adapt
        combined = Record(recomputed=[], skipped=[], already=0)
        selection: Params = {"limit": _PAGE_SIZE} if ids is None else {"ids": _get_ids(ids)}
        selection["unexplained"] = unexplained or None
        while selection.get("ids") != []:
            page = self.call(
                "artifact.recompute", adapt=adapt, reason=reason, dry_run=dry_run, **selection
            )
            for key in combined:
                combined[key] += page[key]
            if page["next"] is None:
                break
            selection["after"] = page["next"]
        return combined

    # Provenance

    def get(self, id: ArtifactOrId) -> Artifact:
        """Returns an artifact with its history and lineage."""
        return Artifact(self.call("artifact.get", id=get_id(id)))

    def list_artifacts(
        self, *, labels: Mapping[str, Any] | None = None, limit: int | None = None, **filters: Any
    ) -> list[Artifact]:
        """Returns up to `limit` matching artifacts, oldest first unless `newest` is true.

        The filters are status, reason, metric, version, evaluation, sha256 and decision, each one
        value or a list, and the times since, until and as_of.
        """
        if labels:
            filters["label"] = [f"{key}={format_label(value)}" for key, value in labels.items()]
        filters["limit"] = min(limit or _PAGE_SIZE, _PAGE_SIZE)
        artifacts = map(Artifact, self._iterate_pages("artifact.list", "artifacts", filters))
        return list(itertools.islice(artifacts, limit))

    def gate(
        self, ids: ArtifactOrId | Iterable[ArtifactOrId], *, as_of: Time | None = None
    ) -> Verdict:
        """The result is true only if every artifact is valid and not superseded."""
        return Verdict(self.call("gate", ids=_get_ids(ids), as_of=as_of))

    def log(self, *, after: int | None = None) -> list[Record]:
        """Returns every status change whose `seq` is greater than `after`."""
        events = self._iterate_pages("log", "events", {"after": after, "limit": _PAGE_SIZE})
        return [Record(event) for event in events]

    # Administration

    def ping(self) -> Record:
        return self.call("ping")

    def status(self, *, as_of: Time | None = None) -> Record:
        return self.call("status", as_of=as_of)

    def verify(self, *, head: str | None = None) -> Verdict:
        """The result is true only if the ledger is intact and contains `head`, if specified."""
        return Verdict(self.call("verify", head=head))

    def backup(self, path: AnyPath) -> Record:
        """Atomically creates `path` with a snapshot of the ledger."""
        if os.path.lexists(path):
            raise FileExistsError(f"{path} exists, and backup never overwrites; use another path")
        directory = os.path.dirname(os.path.abspath(path))
        with (
            tempfile.NamedTemporaryFile(dir=directory) as file,
            self.session.acquire_connection("backup") as connection,
        ):
            snapshot = Record(connection.call("backup", {}))
            while data := connection.call("backup.read", {"offset": file.tell()})["data"]:
                file.write(data)
            file.flush()
            os.fsync(file.fileno())
            os.link(file.name, path)
        _sync_directory(directory)
        return snapshot

    def add_token(
        self,
        name: str,
        role: Literal["read", "score", "admin"],
        *,
        expires: Time | datetime.timedelta | None = None,
    ) -> Record:
        """Creates a token. The result's `token` cannot be retrieved later.

        `expires` is a time, or a duration as a timedelta or a string such as "30d".
        """
        if isinstance(expires, datetime.timedelta):
            expires = f"{expires.total_seconds():.0f}s"
        elif isinstance(expires, int | float):
            expires = datetime.datetime.fromtimestamp(expires, datetime.timezone.utc)
        return self.call("token.add", name=name, role=role, expires=expires)

    def list_tokens(self) -> list[Record]:
        return list(self.call("token.list").tokens)

    def revoke_token(self, name: str) -> Record:
        return self.call("token.revoke", name=name)


def connect(
    ledger: AnyPath | None = None,
    *,
    server: str | None = None,
    ca: AnyPath | None = None,
    token: str | None = None,
    token_file: AnyPath | None = None,
    timeout: float | None = 300,
    adapt: Names | None = None,
    labels: Mapping[str, Any] | None = None,
) -> Client:
    """Connects to a server, or to the daemon of a local ledger, which is started on demand.

    ledger:   a file, created by the first write; default $PAIRSCORE_LEDGER or ./pairscore.db
    server:   "unix:PATH" or "tls://HOST:PORT"; default $PAIRSCORE_SERVER
    ca:       a PEM file that replaces the system's certificate authorities; default $PAIRSCORE_CA
    token, token_file: default $PAIRSCORE_TOKEN, $PAIRSCORE_TOKEN_FILE
    timeout:  seconds to wait for an unresponsive or overloaded daemon; None for no limit
    adapt:    the permitted adapters of every call that has no `adapt` of its own
    labels:   the labels of every score; a call's own labels are merged into them
    """
    if timeout is not None and not timeout > 0:
        raise ValueError(f"timeout must be a positive number of seconds or None, got {timeout!r}")
    endpoint = resolve_endpoint(ledger, server, ca, token, token_file)
    labels = None if labels is None else convert_labels(labels)
    client = Client(endpoint, timeout, adapt=adapt, labels=labels)
    if client.session.is_ledger_missing():
        find_daemon_program()
    else:
        client.ping()
    return client
