"""No sequence of corrections passes a doubtful score, except an override with a recorded reason."""

import hashlib
import itertools
import random
import sys
from collections import Counter
from fractions import Fraction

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
    make_import,
    make_random_inputs,
    register_versions,
    select_rows,
)
from harness.tables import assert_has, parametrize_rows

BATCH_MEANS = (0.5 + 4) / 2
DIGESTS = {"target_sha256": compute_sha256(TARGET), "prediction_sha256": compute_sha256(PREDICTION)}
NO_PAIR = {"target": None, "prediction": None}
UNAFFECTED = {"version": "sound"}


@pytest.fixture
def client(daemon):
    client = register_versions(daemon.connect())
    yield client
    assert_verifies(client)


def import_score(client, score=ALL_PAIRS, id="a", **facts):
    result = client.call("artifact.import", artifacts=[make_import(id, score, **facts)])
    return result["artifacts"][0]["reason"]


def amend_score(client, **fields):
    return client.call("artifact.amend", id="a", reason="checked", set=fields)["reason"]


def recompute_score(client, **params):
    """Returns the id of the only replacement, or None."""
    recomputed = client.call("artifact.recompute", **params)["recomputed"]
    return recomputed[0]["replacement"] if recomputed else None


def list_publishable(client):
    ids = [artifact["id"] for artifact in client.list_artifacts()]
    return [item["id"] for item in client.call("gate", ids=ids)["results"] if item["passed"]]


def test_unexplained_score_needs_a_reason_with_ids_or_unexplained(client):
    import_score(client, 9.0, **RETAINED)
    for params in ({}, {"ids": "a"}, {"reason": "audit"}, {"ids": "a", "reason": " "}):
        (skipped,) = client.call("artifact.recompute", **params)["skipped"]
        assert_has(skipped, id="a", unexplained=True, previous_score=9.0, score=PAIRED)
    error = client.expect_error("artifact.recompute", unexplained=True, reason=" ")
    assert (error.code, error.details["field"]) == ("bad_request", "reason")
    assert list_publishable(client) == []
    new = recompute_score(client, unexplained=True, reason="the files are correct")
    assert amend_score(client, evaluation="renamed") == "retained_pair"
    assert list_publishable(client) == [new]


@parametrize_rows(
    "score, facts, removal",
    {
        "digests": (9.0, DIGESTS, {"target_sha256": None}),
        "batch size": (BATCH_MEANS, {"batch_size": 2}, {"batch_size": None}),
    },
)
def test_replacement_is_held_when_its_justification_is_removed(client, score, facts, removal):
    import_score(client, score, **RETAINED, **facts)
    first = recompute_score(client)
    assert list_publishable(client) == [first]
    amend_score(client, **removal)
    assert get_classification(client, first) == ("hold", "source_in_doubt")
    assert recompute_score(client) is None
    second = recompute_score(client, ids="a", reason="the files are correct")
    assert client.call("artifact.get", id=second)["supersedes"] == first
    assert list_publishable(client) == [second]


def test_retraction_holds_replacement_until_recomputed_by_id(client):
    import_score(client, **RETAINED)
    first = recompute_score(client, ids="a", reason="before the retraction")
    assert client.call("artifact.retract", id="a", reason="a leak")["changed"] == 2
    assert recompute_score(client, ids="a") is None
    assert recompute_score(client, unexplained=True, reason="all") is None
    assert list_publishable(client) == []
    second = recompute_score(client, ids="a", reason="only the old number was wrong")
    assert client.call("artifact.retract", id="a", reason="again")["changed"] == 0
    client.call("version.add", names="broken", affected=False, note="reassessed")
    assert client.call("artifact.get", id=second)["supersedes"] == first
    assert list_publishable(client) == [second]


@parametrize_rows(
    "facts",
    {
        "conflicting": RETAINED | {"n": 4},
        "untrusted": PAIR,
        "no contract": RETAINED | {"metric": "other:auc"},
    },
)
def test_retraction_does_not_make_a_pair_recomputable(client, facts):
    import_score(client, **facts)
    client.call("artifact.retract", id="a", reason="r")
    assert recompute_score(client, ids="a", reason="r") is None


def test_retracted_recomputation_is_not_repeated_later_in_the_lineage(client):
    import_score(client, **RETAINED)
    client.call("artifact.retract", id=recompute_score(client), reason="a leak")
    amend_score(client, prediction=PREDICTION[::-1], trusted=True)
    assert recompute_score(client)
    amend_score(client, **RETAINED)
    assert recompute_score(client, ids="a", reason="r") is None
    assert list_publishable(client) == []


@pytest.mark.parametrize("score", [ALL_PAIRS, BATCH_MEANS])
@parametrize_rows(
    "amendments",
    {
        "distrusted": [{"trusted": False}],
        "removed": [NO_PAIR],
        "half removed": [{"prediction": None}],
        "replaced and distrusted": [{"prediction": TARGET + 5, "trusted": False}],
        "distrusted, removed and renamed": [{"trusted": False}, NO_PAIR, {"evaluation": "e"}],
        "no batch size": [{"batch_size": None, "trusted": False}],
        "no contract": [{"metric": "other:mse"}],
        "strict logs": [STRICT | NO_PAIR | {"metric_version": "broken"}],
    },
)
def test_no_amendment_dismisses_a_pair_that_shows_a_wrong_formula(client, score, amendments):
    import_score(client, score, **UNAFFECTED, **RETAINED, batch_size=2)
    assert {amend_score(client, **fields) for fields in amendments} == {"contradicted"}
    assert "broadcasting or as a mean" in client.call("artifact.get", id="a")["explanation"]
    client.try_call("array.drop", id="a")
    assert list_publishable(client) == []


def test_trusted_pair_that_gives_the_score_outweighs_an_earlier_pair(client):
    import_score(client, **UNAFFECTED, **PAIR)
    assert amend_score(client, prediction=TARGET + 1) == "contradicted"
    assert amend_score(client, trusted=True) == "unaffected_version"


def test_distrust_applies_only_to_the_pair_that_it_was_declared_for(client):
    assert import_score(client, 7.0, **UNAFFECTED, **PAIR) == "contradicted"
    assert amend_score(client, trusted=False) == "unaffected_version"
    assert amend_score(client, evaluation="renamed") == "unaffected_version"
    assert amend_score(client, prediction=TARGET + 5) == "contradicted"
    assert amend_score(client, trusted=False) == "unaffected_version"


def test_dropped_batch_mean_is_contradicted(client):
    assert (
        import_score(client, BATCH_MEANS, **UNAFFECTED, **RETAINED, batch_size=2) == "retained_pair"
    )
    client.call("array.drop", id="a")
    assert get_classification(client, "a") == ("hold", "contradicted")


def test_replacement_must_have_the_same_metric(client):
    import_score(client, **RETAINED)
    part = client.call("part", **PAIR, metric="r2")
    for method, params in (
        ("score", PAIR | {"metric": "r2"}),
        ("merge", {"parts": [part], "n": 3}),
    ):
        error = client.expect_error(method, **params, supersedes="a")
        assert error.code == "conflict" and "a score of r2 cannot supersede" in str(error)
    amend_score(client, metric="r2")
    new = client.call("merge", parts=[part], n=3, supersedes="a")["id"]
    for metric in ("mse", None, "other:r2"):
        error = client.expect_error("artifact.amend", id="a", reason="r", set={"metric": metric})
        assert error.code == "conflict"
    amend_score(client, metric="R2", n=3)
    assert list_publishable(client) == [new]


def compute_all_pairs_score(metric, target, prediction):
    """Enumerates the pairs. R² keeps the denominator of the n targets."""
    if metric == "r2":
        y, p = [Fraction(value) for value in target], [Fraction(value) for value in prediction]
        mean = sum(y) / len(y)
        squares = sum((a - b) ** 2 for a in y for b in p)
        return float(1 - squares / sum((a - mean) ** 2 for a in y))
    n = len(target)
    return compute_exact_score(
        metric, target=np.tile(target, n), prediction=np.repeat(prediction, n)
    )


@pytest.mark.parametrize("metric", METRICS)
def test_batch_means_match_exact_arithmetic(client, metric):
    inputs = make_random_inputs(metric, 11, seed=3)
    batches = [select_rows(inputs, slice(row, row + 4)) for row in range(0, 11, 4)]

    def compute_mean(compute_score):
        return float(sum(Fraction(compute_score(metric, **batch)) for batch in batches) / 3)

    expected = {"batch_means": compute_mean(compute_exact_score)}
    if metric in ("mse", "rmse", "mae", "r2"):
        expected["batch_all_pairs"] = compute_mean(compute_all_pairs_score)
    order = np.random.default_rng(4).permutation(11)
    ids = np.array([f"row {row}" for row in range(11)])
    shuffled = inputs | {
        "prediction": inputs["prediction"][order],
        "target_ids": ids.tolist(),
        "prediction_ids": ids[order].tolist(),
    }
    for formula, score in expected.items():
        import_score(
            client,
            score,
            formula,
            metric=metric,
            **UNAFFECTED,
            **shuffled,
            trusted=True,
            batch_size=4,
        )
        retained = client.call("artifact.get", id=formula)["evidence"]["retained"]
        assert {key: retained[key] for key in retained if key.startswith("batch_")} == expected
    recomputed = client.call("artifact.recompute", adapt="align")["recomputed"]
    assert [(item["explains"], item["score"]) for item in recomputed] == [
        (formula, compute_exact_score(metric, **inputs)) for formula in expected
    ]


@parametrize_rows(
    "facts, reason",
    {
        "one batch": (RETAINED | {"batch_size": 2**62, "score": PAIRED}, "unaffected_version"),
        "batches of one row": (RETAINED | {"batch_size": 1, "score": PAIRED}, "unaffected_version"),
        "a batch without an R²": (RETAINED | {"batch_size": 2, "metric": "r2"}, "contradicted"),
        "an untrusted batch mean": (PAIR | {"batch_size": 2, "score": BATCH_MEANS}, "contradicted"),
        "an R² of minus infinity": ({"metric": "r2", "score": -sys.float_info.max}, "contradicted"),
        "just below infinity": (
            {"score": np.nextafter(sys.float_info.max, 0)},
            "unaffected_version",
        ),
        "n against the prediction": ({"n": 100, "prediction_shape": [64]}, "contradicted"),
        "an unknown length": (
            {"target_shape": [-1], "prediction_shape": [64]},
            "unaffected_version",
        ),
        "an empty axis": ({"target_shape": [-1, 0]}, "contradicted"),
        "int16": ({"target_dtype": "int16", "prediction_dtype": "uint64"}, "outside_contract"),
        "int32": ({"target_dtype": "int32", "prediction_dtype": "uint8"}, "unaffected_version"),
        "integers that a pair confirms": (
            {"target_dtype": "u1", "prediction_dtype": "u1", "score": PAIRED}
            | {name: values.astype("u1") for name, values in PAIR.items()},
            "unaffected_version",
        ),
        "unconfirmed, with a trusted pair": (
            RETAINED | {"version_confirmed": False},
            "retained_pair",
        ),
        "unconfirmed, with an untrusted pair": (
            PAIR | {"version_confirmed": False, "score": PAIRED},
            "unconfirmed_version",
        ),
        "unconfirmed, with mixed shapes": (MIXED | {"version_confirmed": False}, "unpaired_shapes"),
        "other": ({"metric": "other:bias", "score": -2.0}, "unaffected_version"),
        "other, NaN": ({"metric": "other:bias", "score": np.nan}, "contradicted"),
        "other, strict": (STRICT | {"metric": "other:bias", "version": "broken"}, "strict_inputs"),
        "other, mixed": (MIXED | {"metric": "other:bias", "version": "broken"}, "unpaired_shapes"),
        "other, with a pair": (
            RETAINED | {"metric": "other:bias", "version": "broken"},
            "no_evidence",
        ),
        "other, with a shorter prediction": (
            PAIR | {"metric": "other:bias", "prediction": [1.0]},
            "contradicted",
        ),
    },
)
def test_reason_under_unaffected_version(shared_rpc, request, facts, reason):
    facts = UNAFFECTED | {"id": request.node.name} | facts
    assert import_score(register_versions(shared_rpc), **facts) == reason


@parametrize_rows(
    "facts",
    {
        "no name": {"metric": "other:"},
        "a comma": {"metric": "other:a,b"},
        "a batch size of 0": {"batch_size": 0},
        "a string for a boolean": {"version_confirmed": "false"},
    },
)
def test_invalid_fact_is_rejected(shared_rpc, facts):
    error = shared_rpc.expect_error("artifact.import", artifacts=[make_import("invalid", **facts)])
    assert (error.code, [error.details["field"]]) == ("bad_request", list(facts))


def test_manifest_and_amend_accept_the_facts(cli, rpc, tmp_path):
    register_versions(rpc)
    manifest = tmp_path / "history.csv"
    manifest.write_text(
        "id,score,metric,metric_version,version_confirmed,batch_size,target,prediction,trusted\n"
        "mape,0.1,other:mape,sound,false,,,,\n"
        'loss,2.25,mse,sound,,2,"[1,2,3]","[2,2,1]",true\n'
    )
    cli("import", manifest)
    assert [a["id"] for a in cli.run_json_lines("list", "--metric", "other:mape")] == ["mape"]
    assert "version confirmed  no" in cli("show", "mape").stdout
    cli("gate", "mape", status=1)
    cli("amend", "mape", "--reason", "the tree was clean", "version_confirmed=true")
    cli("gate", "mape")
    assert "batch_means" in cli("recompute", "--adapt", "widen").stdout
    samples = cli("status", "--prometheus").stdout.splitlines()
    assert 'pairscore_repaired_artifacts{status="recomputable",reason="retained_pair"} 1' in samples
    assert "pairscore_unresolved_artifacts 0" in samples


# Never change a digest: stored ledgers depend on it. Raise RULES_REVISION and add a row.
CLASSIFICATION_DIGESTS = {
    "recovery-rules-v2": "ae30e408bf07b4e31c057b846dae7831752f5023dff54787f511f490631ed158"
}


def test_classifications_change_only_with_the_revision(client):
    client.call("version.add", names="lax", affected=True, accept=["column", "widen"])
    float32 = {"target_dtype": "f4", "prediction_dtype": "f4"}
    uint8 = {"target_dtype": "u1", "prediction_dtype": "u1"}
    scores = (PAIRED, 1.7, 1.6668, ALL_PAIRS, BATCH_MEANS, -1.0, sys.float_info.max)
    alternatives = [
        [{"version": name} for name in ("sound", "broken", "lax", "unregistered")],
        [{}, {"version_confirmed": False}],
        [{}, {"metric": "other:x"}],
        [{"score": score} for score in scores],
        [
            {},
            STRICT,
            MIXED,
            STRICT | float32,
            uint8,
            uint8 | {"normalization": "widen"},
            {"n": 0},
            {"target_shape": [3]},
            {"target_shape": [3], "prediction_shape": [4]},
            {"residual_shape": [3, 3]},
        ],
        [
            {},
            PAIR,
            RETAINED,
            PAIR | DIGESTS,
            RETAINED | {"batch_size": 2},
            RETAINED | {"target": [1.0]},
        ],
    ]
    artifacts = [
        make_import(str(i), **{key: value for facts in choice for key, value in facts.items()})
        for i, choice in enumerate(itertools.product(*alternatives))
    ]
    digest = hashlib.sha256()

    def record_reasons():
        digest.update(" ".join(a["reason"] for a in client.list_artifacts()).encode())

    client.call("artifact.import", artifacts=artifacts)
    client.call("artifact.recompute")
    record_reasons()
    corrections = itertools.cycle([{"trusted": False}, NO_PAIR, {"batch_size": None}, None, None])
    for artifact, fields in zip(artifacts[::11], corrections, strict=False):
        if fields:
            client.call("artifact.amend", id=artifact["id"], reason="r", set=fields)
        else:
            client.call("artifact.retract", id=artifact["id"], reason="r")
    record_reasons()
    client.call("array.drop", sha256=compute_sha256(PREDICTION), force=True)
    record_reasons()
    assert digest.hexdigest() == CLASSIFICATION_DIGESTS[client.call("status")["runtime"]["rules"]]


def make_random_call(generator, client, id):
    """Returns a correction of the lineage of `id`. It never gives a reason to `recompute`."""
    artifact = client.call("artifact.get", id=id)
    lineage = [id, *(item["id"] for item in artifact["lineage"]["descendants"])]
    amendments = [
        {"trusted": True},
        {"trusted": False},
        NO_PAIR,
        RETAINED,
        {"prediction": TARGET + 7, "trusted": True},
        STRICT,
        dict.fromkeys(STRICT),
        {"batch_size": generator.choice([None, 1, 2])},
        {"version_confirmed": generator.choice([True, False])},
        {"metric": generator.choice(["mse", "mse", "other:mse"])},
        {"metric_version": generator.choice(["sound", "broken", "changing"])},
    ]
    calls = {
        "artifact.amend": {"id": id, "reason": "r", "set": generator.choice(amendments)},
        "artifact.recompute": {"ids": generator.choice([id, None])},
        "version.add": {"names": "changing", "affected": generator.random() < 0.5, "note": "n"},
        "artifact.retract": {"id": generator.choice(lineage), "reason": "r"},
        "array.drop": {"sha256": compute_sha256(PREDICTION), "force": True},
        "score": PAIR | {"metric": generator.choice(["mse", "r2"]), "supersedes": lineage[-1]},
    }
    (method,) = generator.choices(list(calls), weights=[20, 8, 2, 1, 1, 1])
    return method, calls[method]


def test_random_corrections_publish_only_the_correct_score(client, long_run):
    generator, published_ids = random.Random(14), set()
    for index in range(600 if long_run else 40):
        id, score = f"old {index}", generator.choice([ALL_PAIRS, BATCH_MEANS])
        import_score(client, score, id, **PAIR, batch_size=2, trusted=generator.random() < 0.7)
        for _ in range(15):
            method, params = make_random_call(generator, client, id)
            client.try_call(method, **params)
            artifact = client.call("artifact.get", id=id)
            latest = artifact.get("replacement", artifact)
            if client.call("gate", ids=latest["id"])["passed"]:
                assert latest["score"] == PAIRED, artifact["history"]
                published_ids.add(latest["id"])
    assert len(published_ids) > 10

    artifacts = client.list_artifacts()
    invalid = [artifact for artifact in artifacts if artifact["status"] != "valid"]
    repaired = [a for a in invalid if a.get("replacement", a)["status"] == "valid"]
    status = client.call("status")
    assert {row["reason"]: row["count"] for row in status["repaired"]} == Counter(
        a["reason"] for a in repaired
    )
    assert status["unresolved"] == sum(
        a["reason"] != "retracted" and a not in repaired for a in invalid
    )
