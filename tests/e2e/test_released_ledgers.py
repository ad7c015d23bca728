"""A ledger written by release 0.1.0 opens, verifies and shows the data that the release showed,
except for the statuses that rules revision 2 changes."""

import json
import math
from collections import Counter

import pytest
from harness.ledger import query_rows
from harness.released import (
    apply_upgrade,
    load_released_data,
    predict_upgrade,
    write_released_ledger,
)
from harness.tables import assert_has

REWORDABLE_KEYS = {"explanation", "remedy"}


def select_keys(actual, expected):
    """Returns `actual` without the keys that later releases added to `expected`, at any depth."""
    if isinstance(actual, dict) and isinstance(expected, dict):
        return {key: select_keys(actual[key], expected[key]) for key in expected if key in actual}
    if isinstance(actual, list) and isinstance(expected, list) and len(actual) == len(expected):
        return [select_keys(*items) for items in zip(actual, expected, strict=True)]
    # The JSON file holds NaN and the infinities as strings.
    return str(actual) if isinstance(actual, float) and not math.isfinite(actual) else actual


def assert_same_data(actual, expected):
    """Compares JSON text, which distinguishes -0.0 from 0.0 and 1 from 1.0."""
    assert json.dumps(select_keys(actual, expected)) == json.dumps(expected)


@pytest.fixture(scope="module")
def released_data():
    return load_released_data()


@pytest.fixture(scope="module")
def released_daemon(start_module_daemon, tmp_path_factory):
    return start_module_daemon(ledger=write_released_ledger(tmp_path_factory.mktemp("released")))


def test_ledger_verifies_against_its_recorded_head(released_daemon, released_data):
    result = released_daemon.connect().call("verify", head=released_data["head"])
    assert (result["ok"], result["damage"]) == (True, None)


def test_artifacts_change_only_by_the_predicted_decisions(released_daemon, released_data):
    artifacts = released_data["artifacts"]
    replies = released_daemon.connect().pipeline([("artifact.get", {"id": id}) for id in artifacts])
    for actual, expected in zip(replies, apply_upgrade(list(artifacts.values())), strict=True):
        if actual["id"] in predict_upgrade():
            assert_has(
                actual["history"].pop(),
                event="decision",
                by="upgrade",
                reason=expected["reason"],
                rules="recovery-rules-v2",
            )
        assert_same_data(actual, {key: expected[key] for key in expected.keys() - REWORDABLE_KEYS})


def test_artifact_list_has_every_score(released_daemon, released_data):
    def get_summaries(rows):
        return sorted((row["seq"], row["id"], row["status"], row["reason"]) for row in rows)

    client, scores = released_daemon.connect(), released_data["views"]["scores"]
    assert get_summaries(client.list_artifacts()) == get_summaries(apply_upgrade(scores))
    assert get_summaries(
        client.list_artifacts(as_of=get_release_time(released_data))
    ) == get_summaries(scores)


def get_release_time(released_data):
    return released_data["views"]["classifications"][-1]["decided_at"]


def test_gate_changes_only_after_the_upgrade(released_daemon, released_data):
    client, scores = released_daemon.connect(), released_data["views"]["scores"]
    for as_of, rows in ((get_release_time(released_data), scores), (None, apply_upgrade(scores))):
        results = client.call("gate", ids=[row["id"] for row in rows], as_of=as_of)["results"]
        assert [result["passed"] for result in results] == [row["publishable"] for row in rows]


def test_log_has_one_event_for_each_predicted_change(released_daemon, released_data):
    last_seq = released_data["views"]["classifications"][-1]["seq"]
    events = released_daemon.connect().call("log", after=last_seq, limit=10_000)["events"]
    assert [(event["id"], event["reason"]) for event in events] == list(predict_upgrade().items())
    assert Counter((event["previous_reason"], event["reason"]) for event in events) == {
        ("recomputed", "source_in_doubt"): 62,
        ("unaffected_version", "contradicted"): 27,
    }


@pytest.mark.parametrize("noun", ["array", "version", "token"])
def test_list_is_unchanged(released_daemon, released_data, noun):
    actual = released_daemon.connect().call(f"{noun}.list")[f"{noun}s"]
    assert_same_data(actual, released_data[f"{noun}s"])


@pytest.mark.parametrize("view", ["scores", "evidence", "classifications"])
def test_view_changes_only_by_the_predicted_decisions(released_daemon, released_data, view):
    rows = query_rows(released_daemon.ledger, f"SELECT * FROM {view} ORDER BY seq")
    expected_rows = released_data["views"][view]
    if view == "classifications":
        changed_ids = predict_upgrade().keys()
        assert [rows.pop()["id"] for _ in changed_ids] == list(reversed(changed_ids))
        expected_rows = [
            row | {"current": 0} if row["id"] in changed_ids else row for row in expected_rows
        ]
    else:
        expected_rows = apply_upgrade(expected_rows)
    for actual, expected in zip(rows, expected_rows, strict=True):
        assert_same_data(actual, expected)
