"""artifact.list, gate, log and the SQL views match a reference model of a long history.

An index segment covers 4,096 entries. The history fills several segments, and its amendments
modify artifacts in earlier ones."""

import random
import subprocess
from collections import Counter

import pytest
from harness.history_model import STATUS_BY_REASON, VERSIONS, History
from harness.ledger import query_rows
from harness.samples import assert_verifies, make_import
from harness.tables import parametrize_rows

DECISIONS = ["accepted", "imported", "rejected"]


@pytest.fixture(scope="module")
def history(shared_daemon):
    history, client = History(seed=8), shared_daemon.connect()
    history.take_snapshot(client)
    for iteration in range(10):
        history.import_artifacts(client, 700)
        history.toggle_version(client)
        history.score_pairs(client, 300)
        history.recompute_imports(client, 25)
        history.take_snapshot(client)
        history.amend_imports(client, 80)
        history.retract_artifacts(client, 10)
        history.toggle_version(client)
        history.take_snapshot(client)
        if iteration == 2:
            client = shared_daemon.restart().connect()
        if iteration == 6:
            shared_daemon.kill()
            client = shared_daemon.start().connect()
    assert client.call("status")["entries"] > 3 * 4096
    # The model cannot predict the daemon's timestamps.
    history.created_at = {
        a["id"]: a["created_at"] for a in client.list_artifacts(decision=DECISIONS)
    }
    return history


def matches_filters(history, row, filters):
    def has_any(name, values):
        return name not in filters or not set(filters[name]).isdisjoint(values)

    required_labels = [label.split("=") for label in filters.get("label", [])]
    time = row.get("recorded_at") or history.created_at[row["id"]]
    return (
        (row["decision"] != "rejected" or "decision" in filters or "reason" in filters)
        and all(
            has_any(name, [row.get(name)])
            for name in ("status", "reason", "metric", "version", "evaluation", "decision")
        )
        and has_any("sha256", row["sha256"])
        and all([key, row["labels"].get(key)] in required_labels for key, _ in required_labels)
        and filters.get("since", "") <= time
        and time[: len(filters.get("until", ""))] <= filters.get("until", "")
    )


def summarize_artifact(artifact):
    keys = ("id", "status", "reason", "metric", "evaluation", "labels", "superseded_by")
    return tuple(artifact[key] for key in keys)


def assert_list_matches_model(history, client, filters, page_count=3):
    rows = history.snapshots.get(filters.get("as_of"), history.artifacts).values()
    expected = [summarize_artifact(row) for row in rows if matches_filters(history, row, filters)]
    limit = len(expected) // page_count + 1
    pages = [
        page["artifacts"] for page in client.iterate_pages("artifact.list", **filters, limit=limit)
    ]
    assert all(len(page) == limit for page in pages[:-1]), filters
    actual = [summarize_artifact(artifact) for page in pages for artifact in page]
    assert actual == (expected[::-1] if filters.get("newest") else expected), filters


def generate_filter_value(name, rows, rng):
    """Uses values from existing `rows`, so that the filter has matches."""
    if name in ("since", "until"):
        return rng.choice(
            [row["recorded_at"] for row in rows if row.get("recorded_at")] or ["2021-01-01"]
        )[: rng.choice([10, None])]
    if name == "label":
        return [
            f"{key}={value}" for row in rows for key, value in list(row["labels"].items())[:2]
        ] or ["team=none"]
    if name == "sha256":
        return [rng.choice(sorted(row["sha256"])) for row in rows]
    fallback = {"status": "hold", "version": VERSIONS[0]}.get(name, "none")
    return [row.get(name) or fallback for row in rows]


FILTERS = [
    "status",
    "reason",
    "metric",
    "version",
    "evaluation",
    "label",
    "sha256",
    "decision",
    "since",
    "until",
]


@pytest.mark.parametrize("name", FILTERS)
def test_filter_matches_model_alone_and_combined(history, shared_rpc, name):
    rng = random.Random(name)
    changed_rows = [
        row
        for snapshot in history.snapshots.values()
        for row in snapshot.values()
        if row is not history.artifacts[row["id"]]
    ]
    for extra_filter_count in (0, 0, 1, 1, 1, 1, 2, 2, 2, 2, 3, 3):
        rows = rng.sample(
            rng.choice([changed_rows, list(history.artifacts.values())]), rng.randint(1, 2)
        )
        filters = {
            filter_name: generate_filter_value(filter_name, rows, rng)
            for filter_name in [name, *rng.sample(FILTERS, extra_filter_count)]
        }
        filters |= {
            "newest": rng.random() < 0.5,
            "as_of": rng.choice([None, rng.choice(list(history.snapshots))]),
        }
        assert_list_matches_model(history, shared_rpc, filters)


def test_list_filters_amended_artifacts_by_facts_as_of_timestamp(history, shared_rpc):
    checked_count = 0
    for time, snapshot in list(history.snapshots.items())[1::4]:
        for id, old_row in snapshot.items():
            current_row = history.artifacts[id]
            names = {old_row["evaluation"], current_row["evaluation"]} - {None, "e0", "e1", "e2"}
            if old_row["evaluation"] != current_row["evaluation"] and names and checked_count < 25:
                for as_of in (time, None):
                    assert_list_matches_model(
                        history, shared_rpc, {"evaluation": list(names), "as_of": as_of}
                    )
                checked_count += 1
    assert checked_count == 25


@parametrize_rows(
    "filters",
    {
        "no filter": {},
        "newest first": {"newest": True},
        "refusals by decision": {"decision": ["rejected"]},
        "refusals by reason": {"reason": ["bad_shape", "retracted"]},
        "source_in_doubt": {"reason": ["source_in_doubt"]},
        "one day": {"since": "2020-06-01", "until": "2020-06-01"},
    },
)
def test_pagination_with_small_limit_matches_model(history, shared_rpc, filters):
    assert_list_matches_model(history, shared_rpc, filters, page_count=37)


def test_since_and_until_fall_back_to_created_at(history, shared_rpc):
    times = list(history.snapshots)
    assert_list_matches_model(history, shared_rpc, {"since": times[7], "until": times[9]})


def test_default_page_size_is_100(history, shared_rpc):
    assert len(shared_rpc.call("artifact.list")["artifacts"]) == 100


def test_gate_matches_model_with_and_without_as_of(history, shared_rpc):
    ids = list(history.artifacts)[::7]
    for as_of, rows in [(None, history.artifacts), *list(history.snapshots.items())[::3]]:
        results = shared_rpc.call("gate", ids=ids, as_of=as_of)["results"]
        expected_ids = [
            id
            for id in ids
            if id in rows and rows[id]["status"] == "valid" and not rows[id]["superseded_by"]
        ]
        assert [result["id"] for result in results if result["passed"]] == expected_ids


def test_log_contains_each_reason_change_once(history, shared_rpc):
    reasons, after = {}, 0
    while events := (page := shared_rpc.call("log", after=after, limit=999))["events"]:
        for event in events:
            assert after < event["seq"] <= page["next"]
            previous_reasons = reasons.setdefault(event["id"], [])
            assert event["previous_reason"] == (previous_reasons[-1] if previous_reasons else None)
            assert event["status"] == STATUS_BY_REASON[event["reason"]]
            previous_reasons.append(event["reason"])
            after = event["seq"]
        after = page["next"]
    assert page["next"] >= after
    assert reasons == {
        id: sequence for id, sequence in history.reason_history.items() if sequence != ["bad_shape"]
    }


def test_status_counts_every_artifact(history, shared_rpc):
    status = shared_rpc.call("status")
    expected = Counter((row["status"], row["reason"]) for row in history.artifacts.values())
    assert status["refusals"] == expected.pop((None, "bad_shape"))
    assert {(row["status"], row["reason"]): row["count"] for row in status["counts"]} == expected


def test_verify_accepts_historical_head_and_rejects_unknown_head(history, shared_rpc):
    old_status = shared_rpc.call("status", as_of=list(history.snapshots)[5])
    assert 0 < old_status["entries"] < shared_rpc.call("status")["entries"]
    assert shared_rpc.call("verify", head=old_status["head"])["ok"]
    assert not shared_rpc.call("verify", head="1" * 64)["ok"]


def test_sql_views_match_model(history, shared_daemon):
    scores = query_rows(shared_daemon.ledger, "SELECT * FROM scores")
    keys = ("id", "status", "reason", "metric", "evaluation", "superseded_by")
    assert {tuple(row[key] for key in keys) for row in scores} == {
        tuple(row[key] for key in keys) for row in history.artifacts.values() if row["status"]
    }
    reasons = {}
    for row in query_rows(shared_daemon.ledger, "SELECT * FROM classifications ORDER BY seq"):
        if reasons.setdefault(row["id"], [])[-1:] != [row["reason"]]:
            reasons[row["id"]].append(row["reason"])
    assert reasons == {
        id: sequence for id, sequence in history.reason_history.items() if sequence != ["bad_shape"]
    }

    sql = "SELECT id, lower(target_sha256) FROM evidence"
    lines = subprocess.check_output(["sqlite3", "-readonly", shared_daemon.ledger, sql], text=True)
    digests = dict(line.split("|") for line in lines.splitlines())
    for id, row in history.artifacts.items():
        assert digests[id] in row["sha256"] or row.get("evidence") in (
            "retained_pair",
            "untrusted_pair",
        )


def test_page_size_is_limited_to_16_mib(rpc):
    labels = {f"key {i}": "x" * 16_000 for i in range(100)}
    rpc.call("artifact.import", artifacts=[make_import(str(i), labels=labels) for i in range(14)])
    pages = [page["artifacts"] for page in rpc.iterate_pages("artifact.list")]
    assert len(pages) == 2 and [a["id"] for page in pages for a in page] == list(
        map(str, range(14))
    )
    assert_verifies(rpc)
