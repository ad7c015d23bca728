"""A seeded random history, applied both to a daemon and to an in-memory reference model."""

import random
from datetime import datetime, timedelta

import numpy as np

from harness.rpc import compute_sha256
from harness.samples import ALL_PAIRS, MIXED, PREDICTION, RETAINED, STRICT, TARGET, make_import

REASONS_BY_STATUS = {
    "valid": ["scored", "recomputed", "unaffected_version", "strict_inputs"],
    "recomputable": ["retained_pair"],
    "quarantined": ["unpaired_shapes", "untrusted_pair", "no_evidence", "retracted"],
    "hold": ["unknown_version", "contradicted", "source_in_doubt", "unconfirmed_version"],
    None: ["bad_shape"],
}
STATUS_BY_REASON = {
    reason: status for status, reasons in REASONS_BY_STATUS.items() for reason in reasons
}

# The facts of an import, keyed by their expected reason under an affected version.
EVIDENCE = {
    "no_evidence": {},
    "strict_inputs": STRICT,
    "unpaired_shapes": MIXED,
    "retained_pair": RETAINED,
}
# Imported scores by metric, keyed by the formula that gives them from the retained pair.
SCORES = {
    "all_pairs": {"mse": ALL_PAIRS, "rmse": ALL_PAIRS**0.5},
    "batch_means": {"mse": (0.5 + 4) / 2, "rmse": (0.5**0.5 + 2) / 2},
    "neither": {"mse": 0.25, "rmse": 0.25},
}
VERSIONS = [f"v{i}" for i in range(8)]


class History:
    """`artifacts` maps each id, oldest first, to a row that is replaced whenever it changes."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.artifacts, self.is_affected_by_version = {}, {}
        self.reason_history = {}  # Maps each id to its successive reasons.
        self.snapshots = {}  # Maps a timestamp to a copy of `artifacts`.

    def _generate_name(self, prefix):
        """The distribution is skewed: three names are frequent, and the others are rare."""
        return f"{prefix}{self.random.randrange(self.random.choice([3, 3, 3000]))}"

    def _generate_tags(self):
        keys = self.random.sample(["model", "team", "fold"], self.random.randrange(4))
        evaluation = self.random.choice([None, self._generate_name("e"), self._generate_name("e")])
        return {"evaluation": evaluation, "labels": {key: self._generate_name("x") for key in keys}}

    def _generate_date(self):
        time = datetime(2020, 1, 1) + timedelta(hours=self.random.randrange(20_000))
        return self.random.choice([None, *[f"{time.isoformat()}.000000Z"] * 3])

    def _classify(self, row):
        if row.get("retracted"):
            return "retracted"
        if "source" in row:
            source = self.artifacts[row["source"]]
            is_trusted = source["evidence"] == "retained_pair" and not source.get("retracted")
            return "recomputed" if is_trusted else "source_in_doubt"
        if row["decision"] != "imported":
            return "scored" if row["decision"] == "accepted" else "bad_shape"
        if row["version"] not in self.is_affected_by_version:
            return "unknown_version"
        if self.is_affected_by_version[row["version"]]:
            return row["evidence"]
        if row["evidence"] == "retained_pair" and row["explains"] == "batch_means":
            return "retained_pair"
        if not row["version_confirmed"]:
            is_decided = row["evidence"] not in ("no_evidence", "untrusted_pair")
            return row["evidence"] if is_decided else "unconfirmed_version"
        is_contradicted = row["evidence"] == "retained_pair" or (
            row["evidence"] == "untrusted_pair" and row["explains"] != "neither"
        )
        return "contradicted" if is_contradicted else "unaffected_version"

    def _update_row(self, id, **fields):
        row = self.artifacts.get(id, {"id": id, "superseded_by": None}) | fields
        row["reason"] = self._classify(row)
        row["status"] = STATUS_BY_REASON[row["reason"]]
        self.artifacts[id] = row
        if self.reason_history.setdefault(id, [])[-1:] != [row["reason"]]:
            self.reason_history[id].append(row["reason"])
        if row["superseded_by"]:
            self._update_row(row["superseded_by"])

    def _sample_rows(self, count, predicate):
        rows = [
            row for row in self.artifacts.values() if predicate(row) and not row.get("retracted")
        ]
        return self.random.sample(rows, min(count, len(rows)))

    def import_artifacts(self, client, count):
        artifacts = []
        for _ in range(count):
            id, evidence = f"old {len(self.artifacts)}", self.random.choice(list(EVIDENCE))
            facts = self._generate_tags() | {
                "recorded_at": self._generate_date(),
                "version": self.random.choice(VERSIONS),
            }
            facts["metric"] = self.random.choice(["mse", "mse", "rmse"])
            facts["version_confirmed"] = self.random.random() < 0.8
            explains = self.random.choice(list(SCORES))
            facts["batch_size"] = 2 if explains == "batch_means" else None
            digests = (
                {compute_sha256(TARGET), compute_sha256(PREDICTION)}
                if evidence == "retained_pair"
                else set()
            )
            logged = {} if digests else {"target_sha256": compute_sha256(self._generate_name("d"))}
            score = SCORES[explains][facts["metric"]]
            artifacts.append(make_import(id, score, **facts, **logged, **EVIDENCE[evidence]))
            self._update_row(
                id,
                **facts,
                decision="imported",
                evidence=evidence,
                explains=explains,
                sha256=digests or set(logged.values()),
            )
        client.call("artifact.import", artifacts=artifacts)

    def score_pairs(self, client, count):
        requests = [
            self._generate_tags()
            | {"target": TARGET, "metric": self.random.choice(["mse", "mae", "r2"])}
            | {"prediction": np.full((3, 1) if i % 20 == 0 else 3, float(self._generate_name("")))}
            for i in range(count)
        ]
        outcomes = client.pipeline([("score", request) for request in requests])
        for request, outcome in zip(requests, outcomes, strict=True):
            is_refused = request["prediction"].ndim == 2
            self._update_row(
                outcome.details["id"] if is_refused else outcome["id"],
                **{key: request[key] for key in ("evaluation", "labels", "metric")},
                decision="rejected" if is_refused else "accepted",
                sha256={compute_sha256(TARGET), compute_sha256(request["prediction"])},
            )

    def amend_imports(self, client, count):
        for row in self._sample_rows(count, lambda row: row["decision"] == "imported"):
            fields = self._generate_tags() | {
                "recorded_at": self._generate_date(),
                "metric_version": self.random.choice(VERSIONS),
            }
            fields["labels"] = fields["labels"] or {"team": self._generate_name("x")}
            fields = dict(self.random.sample(list(fields.items()), 2))
            change = {key.removeprefix("metric_"): value for key, value in fields.items()}
            if "labels" in change:
                change["labels"] = row["labels"] | change["labels"]
            if row["evidence"] == "retained_pair" and self.random.random() < 0.7:
                fields["trusted"], change["evidence"] = False, "untrusted_pair"
            elif row["evidence"] == "no_evidence":
                fields["target_sha256"] = compute_sha256(self._generate_name("d"))
                change["sha256"] = {fields["target_sha256"]}
            client.call("artifact.amend", id=row["id"], reason="corrected", set=fields)
            self._update_row(row["id"], **change)

    def retract_artifacts(self, client, count):
        for row in self._sample_rows(count, lambda row: row["status"]):
            client.call("artifact.retract", id=row["id"], reason="withdrawn")
            self._update_row(row["id"], retracted=True)

    def recompute_imports(self, client, count):
        rows = self._sample_rows(
            count, lambda row: row["status"] == "recomputable" and not row["superseded_by"]
        )
        for row in rows:
            result = client.call("artifact.recompute", ids=row["id"])
            if row["explains"] == "neither":
                assert [item["unexplained"] for item in result["skipped"]] == [True]
                result = client.call("artifact.recompute", ids=row["id"], reason="checked")
            (recomputation,) = result["recomputed"]
            assert recomputation["explains"] == row["explains"]
            inherited = {key: row[key] for key in ("evaluation", "labels", "metric", "sha256")}
            self._update_row(
                recomputation["replacement"], **inherited, decision="accepted", source=row["id"]
            )
            self._update_row(row["id"], superseded_by=recomputation["replacement"])

    def toggle_version(self, client):
        name = self.random.choice(VERSIONS[:-1])
        self.is_affected_by_version[name] = not self.is_affected_by_version.get(
            name, self.random.random() < 0.3
        )
        client.call(
            "version.add", names=name, affected=self.is_affected_by_version[name], note="reassessed"
        )
        for row in list(self.artifacts.values()):
            if row.get("version") == name:
                self._update_row(row["id"])

    def take_snapshot(self, client):
        self.snapshots[client.call("ping")["now"]] = dict(self.artifacts)
