"""Status transitions caused by version changes, amendments, retractions and recomputations."""

from math import nan

import numpy as np
import pytest
from harness.exact import compute_exact_score
from harness.rpc import compute_sha256
from harness.samples import (
    ALL_PAIRS,
    METRICS,
    MIXED,
    PAIR,
    PAIRED,
    PREDICTION,
    RETAINED,
    STRICT,
    TARGET,
    assert_verifies,
    get_classification,
    get_head_hash,
    make_import,
    make_random_inputs,
    register_versions,
)
from harness.tables import assert_has, parametrize_rows


@pytest.fixture
def client(daemon):
    """After each test, asserts that `verify` succeeds and that a restart preserves all statuses."""
    client = register_versions(daemon.connect())
    yield client
    assert_verifies(client)
    artifacts, counts = client.list_artifacts(), client.call("status")["counts"]
    client = daemon.restart().connect()
    assert (repr(client.list_artifacts()), client.call("status")["counts"]) == (
        repr(artifacts),
        counts,
    )


def import_artifacts(client, *artifacts):
    return client.call("artifact.import", artifacts=artifacts)


def amend_artifact(client, id, **fields):
    return client.call("artifact.amend", id=id, reason="checked the logs", set=fields)


def recompute_one(client, **params):
    (recomputation,) = client.call("artifact.recompute", **params)["recomputed"]
    return recomputation["replacement"]


def passes_gate(client, *ids, **params):
    return client.call("gate", ids=ids, **params)["passed"]


def test_recompute_creates_replacement_and_preserves_source(client):
    import_artifacts(
        client, make_import("a", **RETAINED, evaluation="holdout", labels={"model": "m"})
    )
    before = client.call("artifact.get", id="a")
    result = client.call("artifact.recompute", reason="audit")
    new = client.call("artifact.get", id=result["recomputed"][0]["replacement"])
    outcome = {
        "metric": "mse",
        "previous_score": ALL_PAIRS,
        "score": PAIRED,
        "explains": "all_pairs",
    }
    recomputation = outcome | {"id": "a", "replacement": new["id"]}
    assert result == {"recomputed": [recomputation], "skipped": [], "already": 0, "next": None}
    assert_has(new, **outcome, status="valid", reason="recomputed", supersedes="a", note="audit")
    assert_has(
        new, evaluation="holdout", labels={"model": "m"}, contract="paired-mse-single-output-v1"
    )
    assert new["evidence"]["target_sha256"] == compute_sha256(TARGET) and new["runtime"]

    after = client.call("artifact.get", id="a")
    assert_has(after, **{key: before[key] for key in ("score", "status", "reason", "evidence")})
    assert_has(
        after,
        superseded_by=new["id"],
        replacement={"id": new["id"], "score": PAIRED, "status": "valid"},
    )
    assert passes_gate(client, new["id"]) and not passes_gate(client, "a")


@parametrize_rows(
    "score, explains",
    {
        "paired": (1.667, "paired"),
        "broadcast": (ALL_PAIRS, "all_pairs"),
        "wrong file": (9.0, "neither"),
        "NaN": (nan, "neither"),
    },
)
def test_recompute_reports_formula_matching_imported_score(client, score, explains):
    import_artifacts(client, make_import("a", score, **RETAINED))
    assert (
        client.call("artifact.get", id=recompute_one(client, ids="a", reason="r"))["explains"]
        == explains
    )


def test_every_metric_can_be_recomputed(client):
    inputs = {metric: make_random_inputs(metric, 9, seed=7) for metric in METRICS}
    import_artifacts(
        client,
        *(make_import(metric, metric=metric, trusted=True, **inputs[metric]) for metric in METRICS),
    )
    scores = {
        recomputation["id"]: recomputation["score"]
        for recomputation in client.call("artifact.recompute", unexplained=True, reason="r")[
            "recomputed"
        ]
    }
    assert scores == {metric: compute_exact_score(metric, **inputs[metric]) for metric in METRICS}


@parametrize_rows(
    "change, needs",
    {
        "a float32 column": ({"prediction": PREDICTION[:, None].astype("f4")}, ["column", "widen"]),
        "ids in another order": (
            {
                "prediction": PREDICTION[::-1],
                "target_ids": list("abc"),
                "prediction_ids": list("cba"),
            },
            ["align"],
        ),
    },
)
def test_recompute_uses_only_allowed_adapters(client, change, needs):
    import_artifacts(client, make_import("a", **RETAINED | change))
    result = client.call("artifact.recompute", adapt=needs[1:])
    assert result["recomputed"] == []
    assert_has(result["skipped"][0], id="a", needs=needs)
    assert client.call("artifact.get", id=recompute_one(client, adapt=needs))["score"] == PAIRED


def test_recompute_requires_recomputable_or_explicitly_selected_contradicted_score(client):
    import_artifacts(
        client,
        make_import("contradicted", version="sound", **RETAINED),
        make_import("conflicting", n=4, **RETAINED),
        make_import("unknown", version="?", **RETAINED),
        make_import("untrusted", **PAIR),
        make_import("valid", PAIRED, **STRICT, **RETAINED),
        make_import("retracted", **RETAINED),
    )
    client.call("artifact.retract", id="retracted", reason="wrong checkpoint")
    ids = [artifact["id"] for artifact in client.list_artifacts()]
    assert client.call("artifact.recompute", reason="all")["recomputed"] == []
    result_without_reason = client.call("artifact.recompute", ids=ids)
    assert [skipped["id"] for skipped in result_without_reason["skipped"] if skipped["why"]] == ids
    result = client.call("artifact.recompute", ids=ids * 2, reason="the pair is correct")
    replacements = [
        client.call("artifact.get", id=item["replacement"]) for item in result["recomputed"]
    ]
    assert [(new["supersedes"], new["status"]) for new in replacements] == [
        ("contradicted", "valid"),
        ("retracted", "valid"),
    ]


def test_recompute_is_paginated(client):
    import_artifacts(
        client,
        *(
            make_import(f"{i}", **RETAINED | ({"target": TARGET[:, None]} if i % 3 == 0 else {}))
            for i in range(10)
        ),
    )
    pages = list(client.iterate_pages("artifact.recompute", limit=3))
    assert [recomputation["id"] for page in pages for recomputation in page["recomputed"]] == list(
        "124578"
    )
    assert [skipped["id"] for page in pages for skipped in page["skipped"]] == list("0369")


def test_recompute_with_empty_ids_writes_nothing(client):
    import_artifacts(client, make_import("a", **RETAINED))
    before = get_head_hash(client)
    client.try_call("artifact.recompute", ids=[])
    assert get_head_hash(client) == before


def test_recompute_dry_run_writes_nothing(client):
    import_artifacts(client, make_import("a", **RETAINED))
    before = get_head_hash(client)
    (preview,) = client.call("artifact.recompute", dry_run=True)["recomputed"]
    assert_has(preview, id="a", replacement=None, score=PAIRED)
    assert get_head_hash(client) == before


def test_repeated_calls_are_idempotent(client):
    artifacts = [
        make_import("a", **RETAINED),
        make_import("b", nan),
        make_import("c", -0.0, target=[7], prediction=[8]),
    ]
    calls = [
        ("artifact.import", {"artifacts": artifacts}, {"imported": 0, "unchanged": 3}),
        ("artifact.recompute", {}, {"recomputed": [], "already": 1}),
        ("artifact.recompute", {"ids": "a"}, {"recomputed": [], "already": 1}),
        ("artifact.amend", {"id": "b", "reason": "r", "set": STRICT}, {"changed": 0}),
        ("artifact.retract", {"id": "c", "reason": "r"}, {"changed": 0}),
        ("version.add", {"names": "v", "affected": True}, {"added": 0, "unchanged": 1}),
        ("array.drop", {"id": "c"}, {"dropped": []}),
    ]
    for method, params, _ in calls:
        client.call(method, **params)
    before = get_head_hash(client)
    for method, params, expected in calls:
        assert_has(client.call(method, **params), **expected)
        assert get_head_hash(client) == before, method
    assert client.expect_error("array.get", id="c", input="target").code == "not_found"


def test_reusing_id_with_different_parameters_conflicts(client):
    import_artifacts(client, make_import("a", 0.0, **RETAINED))
    client.call("score", **PAIR, id="scored")
    for other in (
        make_import("a", -0.0, **RETAINED),
        make_import("a", 0.0, **PAIR),
        make_import("a", 0.0, **RETAINED, n=3),
        make_import("scored"),
    ):
        assert (
            client.expect_error("artifact.import", artifacts=[make_import("new"), other]).code
            == "conflict"
        )
    assert client.expect_error("score", **PAIR, id="a").code == "conflict"
    assert len(client.list_artifacts()) == 2


@parametrize_rows(
    "facts, before, after",
    {
        "a conflict": (MIXED | RETAINED, "conflicting_evidence", "conflicting_evidence"),
        "another score": (STRICT | RETAINED, "contradicted", "contradicted"),
        "a refused pair": (
            STRICT | RETAINED | {"target": [1, 2, nan]},
            "contradicted",
            "contradicted",
        ),
        "a recomputable score": (RETAINED, "retained_pair", "no_evidence"),
        "a valid score": (
            STRICT | RETAINED | {"score": PAIRED},
            "strict_inputs",
            "strict_inputs",
        ),
    },
)
def test_drop_never_clears_hold_status(client, facts, before, after):
    assert import_artifacts(client, make_import("a", **facts))["artifacts"][0]["reason"] == before
    assert client.call("array.drop", id="a")["changed"] == (before != after)
    assert get_classification(client, "a")[1] == after
    assert amend_artifact(client, "a", evaluation="renamed")["reason"] == after


def test_dropped_pair_contradicts_version_later_registered_as_unaffected(client):
    import_artifacts(client, make_import("a", **RETAINED), make_import("replaced", **RETAINED))
    new = recompute_one(client, ids="replaced")
    client.call("array.drop", sha256=compute_sha256(TARGET), force=True)
    assert get_classification(client, new) == ("valid", "recomputed")
    client.call("version.add", names="broken", affected=False, note="assumed unaffected")
    assert get_classification(client, "a") == ("hold", "contradicted")
    assert client.call("artifact.recompute", ids="a", reason="r")["recomputed"] == []


@parametrize_rows(
    "fields",
    {
        "distrusted": {"trusted": False},
        "changed": {"prediction": PREDICTION + 1},
        "removed": {"target": None, "prediction": None},
        "different ids": {"target_ids": [1, 2, 3], "prediction_ids": [3, 2, 1]},
        "conflicting n": {"n": 4},
    },
)
def test_invalidating_source_pair_puts_replacement_on_hold(client, fields):
    import_artifacts(client, make_import("a", **RETAINED))
    new = recompute_one(client)
    assert amend_artifact(client, "a", evaluation="harmless")["changed"] == 0
    assert amend_artifact(client, "a", **fields)["changed"] >= 1
    assert get_classification(client, new) == ("hold", "source_in_doubt")
    assert not passes_gate(client, new)
    amend_artifact(
        client, "a", **RETAINED, n=None, metric="mse", target_ids=None, prediction_ids=None
    )
    assert get_classification(client, new) == ("hold", "source_in_doubt")


def test_new_recomputation_supersedes_replacement_on_hold(client):
    import_artifacts(client, make_import("a", **RETAINED))
    first = recompute_one(client)
    amend_artifact(client, "a", prediction=TARGET + 3, trusted=True)
    second = recompute_one(client, ids="a", reason="the correct file")
    assert_has(client.call("artifact.get", id=second), score=9, status="valid", supersedes=first)
    assert client.call("artifact.get", id="a")["replacement"]["id"] == second

    def get_lineage_ids(id):
        lineage = client.call("artifact.get", id=id)["lineage"]
        return [
            [summary["id"] for summary in lineage[direction]]
            for direction in ("ancestors", "descendants")
        ]

    assert [get_lineage_ids(id) for id in ("a", first, second)] == [
        [[], [first, second]],
        [["a"], [second]],
        [[first, "a"], []],
    ]
    amend_artifact(client, "a", trusted=False)
    assert get_classification(client, second) == ("hold", "source_in_doubt")


def test_amending_trusted_to_false_overrides_the_digests(client):
    digests = {
        "target_sha256": compute_sha256(TARGET),
        "prediction_sha256": compute_sha256(PREDICTION),
    }
    import_artifacts(client, make_import("a", **PAIR, **digests))
    assert get_classification(client, "a")[1] == "retained_pair"
    assert amend_artifact(client, "a", trusted=False)["reason"] == "untrusted_pair"
    assert amend_artifact(client, "a", n=3)["reason"] == "untrusted_pair"
    assert amend_artifact(client, "a", trusted=True)["reason"] == "retained_pair"


@parametrize_rows(
    "fields, reason",
    {
        "the same values": (PAIR, "retained_pair"),
        "another prediction": ({"prediction": PREDICTION + 1}, "untrusted_pair"),
        "another target": ({"target": TARGET + 1}, "untrusted_pair"),
        "the same bytes as integers": ({"target": TARGET.view("int64")}, "untrusted_pair"),
        "ids that reorder it": (
            {"target_ids": [1, 2, 3], "prediction_ids": [3, 2, 1]},
            "untrusted_pair",
        ),
        "trust granted again": ({"target": TARGET + 1, "trusted": True}, "retained_pair"),
    },
)
def test_granted_trust_ends_when_values_are_replaced(client, fields, reason):
    import_artifacts(client, make_import("a", **RETAINED))
    assert amend_artifact(client, "a", **fields)["reason"] == reason


def test_gate_recommends_only_valid_replacement(client):
    def get_explanation():
        return client.call("gate", ids="a")["results"][0]["explanation"]

    import_artifacts(client, make_import("a", **RETAINED))
    recompute_one(client)
    assert "publish its replacement" in get_explanation()
    amend_artifact(client, "a", trusted=False)
    assert "its replacement is not valid" in get_explanation()
    client.call("artifact.retract", id="a", reason="a leak")
    assert "retracted" in get_explanation()


def test_version_change_affects_gate_immediately(client):
    import_artifacts(
        client,
        make_import("no evidence", version="v1"),
        make_import("logged", version="v1", **STRICT),
        make_import("other", version="sound"),
    )
    assert_has(
        client.call("version.add", names=["v1", "v2", "sound"], affected=False),
        added=2,
        unchanged=1,
        changed=2,
    )
    timestamp = client.call("ping")["now"]
    assert passes_gate(client, "no evidence", "logged")
    assert client.expect_error("version.add", names=["v3", "v1"], affected=True).code == "conflict"

    change = {"names": "v1", "affected": True, "note": "found the bug"}
    changed, gate = client.pipeline(
        [("version.add", change), ("gate", {"ids": ["no evidence", "logged", "other", "none"]})]
    )
    assert_has(changed, updated=1, changed=2)
    assert [result["passed"] for result in gate["results"]] == [False, True, True, False]
    assert not gate["passed"] and passes_gate(client, "no evidence", as_of=timestamp)
    versions = {version["name"]: version for version in client.call("version.list")["versions"]}
    assert sorted(versions) == ["broken", "sound", "v1", "v2"]
    assert_has(versions["v1"], affected=True, accept=[], note="found the bug")


def test_history_contains_facts_as_of_each_event(client):
    import_artifacts(client, make_import("a", version="v1", **MIXED))
    client.call("version.add", names="v1", affected=True)
    amend_artifact(client, "a", prediction_shape=[3])
    amend_artifact(client, "a", target_dtype=None)
    client.call("artifact.retract", id="a", reason="wrong checkpoint")
    history = client.call("artifact.get", id="a")["history"]
    assert [(event["event"], event["reason"]) for event in history] == [
        ("import", "unknown_version"),
        ("decision", "unpaired_shapes"),
        ("amendment", "strict_inputs"),
        ("amendment", "incomplete_evidence"),
        ("retraction", "retracted"),
    ]
    assert [event["facts"]["prediction_shape"] for event in history[:4]] == [
        [3, 1],
        [3, 1],
        [3],
        [3],
    ]
    assert history[0]["version"] is None and all(event["rules"] for event in history[:4])
    assert_has(history[1]["version"], name="v1", affected=True, accept=[])
    assert_has(history[2], fields=["prediction_shape"], note="checked the logs")
    assert history[4]["note"] == "wrong checkpoint"


def test_amended_labels_are_merged(client):
    import_artifacts(client, make_import("a", labels={"model": "m", "team": "x"}))
    assert amend_artifact(client, "a", labels={"team": "y"})["labels"] == {
        "model": "m",
        "team": "y",
    }
    assert amend_artifact(client, "a", labels=None)["labels"] == {}


def test_amend_rejects_id_score_and_non_import(client):
    import_artifacts(client, make_import("a"))
    client.call("score", **PAIR, id="scored")
    for id, fields, code in (
        ("a", {"score": 0.5}, "bad_request"),
        ("a", {"id": "b"}, "bad_request"),
        ("scored", {"n": 4}, "conflict"),
    ):
        assert client.expect_error("artifact.amend", id=id, reason="r", set=fields).code == code


def test_retracted_replacement_is_not_recomputed(client):
    import_artifacts(client, make_import("source", **RETAINED))
    client.call("artifact.retract", id=recompute_one(client), reason="r")
    again = client.call("artifact.recompute", adapt="column,widen")
    assert_has(again, recomputed=[], already=0)
    assert "retracted" in again["skipped"][0]["why"]


def test_retraction_is_permanent(client):
    import_artifacts(client, make_import("a"), make_import("source", **RETAINED))
    ids = ["a", client.call("score", **PAIR)["id"], recompute_one(client)]
    for id in ids:
        assert_has(
            client.call("artifact.retract", id=id, reason="r"), reason="retracted", changed=1
        )
    client.call("version.add", names="broken", affected=False, note="n")
    client.try_call("artifact.amend", id="a", reason="r", set=STRICT)
    amend_artifact(client, "source", trusted=False)
    import_artifacts(client, make_import("a"))
    assert {get_classification(client, id) for id in ids} == {("quarantined", "retracted")}


def test_artifact_can_be_superseded_only_once(client):
    import_artifacts(client, make_import("a", version="sound"))
    new = client.call("score", **PAIR, supersedes="a")
    assert_has(new, supersedes="a", previous_score=ALL_PAIRS, reason="scored")
    (check_result,) = client.call("gate", ids="a")["results"]
    assert_has(check_result, passed=False, status="valid", superseded_by=new["id"])
    assert client.expect_error("score", **PAIR, supersedes="a").code == "conflict"
    part = client.call("part", target=np.zeros(2), prediction=np.ones(2))
    client.call("merge", parts=[part], n=2, supersedes=new["id"])
    assert client.call("artifact.get", id="a")["replacement"]["score"] == 1
