"""Result types. Each is a dict whose keys are also attributes."""

import html
from collections.abc import Iterable
from typing import Any


def _wrap_records(value: Any) -> Any:
    if type(value) is list:
        return [_wrap_records(item) for item in value]
    return Record(value) if type(value) is dict else value


def _render_html(value: Any) -> str:
    if isinstance(value, dict):
        rows = (
            f'<tr><th style="vertical-align:top">{html.escape(str(key))}</th>'
            f'<td style="text-align:left">{_render_html(item)}</td></tr>'
            for key, item in value.items()
            if item not in (None, {}, [])
        )
        return f"<table>{''.join(rows)}</table>"
    if isinstance(value, list) and value and isinstance(value[0], dict):
        return (
            f"<details><summary>{len(value)}</summary>{''.join(map(_render_html, value))}</details>"
        )
    return html.escape(str(value))


class Record(dict[str, Any]):
    """`record.key` is `record["key"]`, with nested dicts wrapped as records."""

    __slots__ = ()

    def __getattr__(self, name: str) -> Any:
        try:
            return _wrap_records(self[name])
        except KeyError:
            message = f"the result has no key {name!r}; its keys are {', '.join(self)}"
            raise AttributeError(message) from None

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self]

    def _repr_html_(self) -> str:
        return _render_html(self)


class Artifact(Record):
    """A score with its evidence."""

    __slots__ = ()

    id: str
    score: float
    metric: str
    status: str
    reason: str
    evaluation: str | None
    labels: dict[str, str]
    evidence: Record

    def __float__(self) -> float:
        if self.get("score") is None:
            raise TypeError(f"the {self['kind']} {self.id!r} has no score to convert to float")
        return float(self["score"])

    def _format_summary(self) -> str:
        if self["kind"] in ("refusal", "part"):
            return f"{self['kind']} {self.get('reason') or ''}".strip()
        superseded = ", superseded" if self["superseded_by"] else ""
        return f"{self.metric}={self.score!r} {self.status} ({self.reason}{superseded})"

    def __repr__(self) -> str:
        return f"<Artifact {self.id!r} {self._format_summary()}>"

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(repr(self))

    def _repr_html_(self) -> str:
        summary = (
            f"<b>{html.escape(self._format_summary())}</b> <code>{html.escape(self.id)}</code>"
        )
        return f"<details><summary>{summary}</summary>{_render_html(self)}</details>"


class ArtifactList(list[Artifact]):
    """The result of a list of metrics. `omitted` maps each metric that "all" left out to why."""

    def __init__(self, artifacts: Iterable[Artifact], omitted: dict[str, str]) -> None:
        super().__init__(artifacts)
        self.omitted = omitted

    def __repr__(self) -> str:
        lines = (f"\nomitted {metric}: {reason}" for metric, reason in self.omitted.items())
        return super().__repr__() + "".join(lines)


class Verdict(Record):
    """The result of `gate` or `verify`. It is true only if the check passed."""

    __slots__ = ()

    def __bool__(self) -> bool:
        return bool(self["passed"] if "passed" in self else self["ok"])


def wrap_artifacts(result: dict[str, Any]) -> Any:
    """Returns one artifact, or a list of artifacts if the request had a list of metrics."""
    if "artifacts" in result:
        omitted = {item["metric"]: item["reason"] for item in result.get("omitted", ())}
        return ArtifactList(map(Artifact, result["artifacts"]), omitted)
    return Record(result) if "scores" in result else Artifact(result)  # A dry run has `scores`.
