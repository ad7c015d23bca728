"""Order within a connection, retries by id, and races between connections."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
from harness.rpc import RpcError, encode_array, encode_request
from harness.samples import (
    PAIR,
    PAIRED,
    RETAINED,
    TARGET,
    assert_verifies,
    get_head_hash,
    make_import,
    register_versions,
)
from harness.tables import parametrize_rows

LARGE = np.zeros(200_000)


def call_concurrently(daemon, calls):
    """Sends each call on its own connection before reading any reply."""
    clients = [daemon.connect() for _ in calls]
    for client, call in zip(clients, calls, strict=True):
        client.send(encode_request(*call))
    return [client.receive()[1] for client in clients]


def get_error_codes(outcomes):
    return [outcome.code if isinstance(outcome, RpcError) else "ok" for outcome in outcomes]


def test_small_requests_do_not_overtake_large_ones(rpc):
    sizes = [200_000 if i % 100 == 0 else 3 for i in range(800)]
    calls = [
        ("score", {"target": LARGE[:n], "prediction": LARGE[:n] + i}) for i, n in enumerate(sizes)
    ]
    artifacts = rpc.pipeline(calls)
    assert [artifact["score"] for artifact in artifacts] == [i * i for i in range(800)]
    assert rpc.list_artifacts() == artifacts


def test_request_sees_exactly_the_earlier_requests(rpc):
    def make_steps(name):
        by_ref = {"target": {"ref": name}, "prediction": LARGE, "id": name}
        import_id = f"old {name}"
        return [
            ("score", by_ref, "not_found"),
            ("array.put", {"name": name, "array": LARGE + int(name)}, "ok"),
            ("artifact.get", {"id": name}, "not_found"),
            ("score", by_ref, "ok"),
            ("artifact.get", {"id": name}, "ok"),
            ("score", PAIR | {"id": name}, "conflict"),
            ("score", PAIR | {"supersedes": name}, "ok"),
            ("score", PAIR | {"supersedes": name}, "conflict"),
            ("array.drop", {"name": name}, "ok"),
            ("score", by_ref | {"id": None}, "not_found"),
            ("version.add", {"names": name, "affected": True}, "ok"),
            (
                "artifact.import",
                {"artifacts": [make_import(import_id, version=name, **RETAINED)]},
                "ok",
            ),
            ("artifact.recompute", {"ids": import_id}, "ok"),
            ("score", PAIR | {"supersedes": import_id}, "conflict"),
        ]

    script = [step for i in range(8) for step in make_steps(str(i))]
    assert get_error_codes(rpc.pipeline([step[:2] for step in script])) == [
        step[2] for step in script
    ]
    assert_verifies(rpc)


def test_a_read_counts_exactly_the_writes_before_it(rpc):
    outcomes = rpc.pipeline([("score", PAIR), ("artifact.list", {})] * 60)
    assert [len(page["artifacts"]) for page in outcomes[1::2]] == list(range(1, 61))


def test_replies_go_to_the_requesting_connection(daemon):
    def score_many(k):
        calls = [("score", {"target": [0], "prediction": [1000 * k + i]}) for i in range(300)]
        return [artifact["score"] for artifact in daemon.connect().pipeline(calls)]

    with ThreadPoolExecutor(8) as pool:
        scores = list(pool.map(score_many, range(8)))
    assert scores == [[(1000 * k + i) ** 2 for i in range(300)] for k in range(8)]


ORIGINAL = PAIR | {"id": "run", "evaluation": "e", "labels": {"a": "1", "b": "2"}}


@parametrize_rows(
    "change",
    {
        "unchanged": {},
        "as a list": {"target": TARGET.tolist()},
        "big-endian": {"target": TARGET.astype(">f8")},
        "labels in another order": {"labels": {"b": 2, "a": 1}},
        "explicit defaults": {"metric": "mse", "adapt": [], "retain": False},
    },
)
def test_equivalent_retry_returns_the_first_result(shared_rpc, change):
    first, before = shared_rpc.call("score", **ORIGINAL), get_head_hash(shared_rpc)
    assert shared_rpc.call("score", **ORIGINAL | change) == first
    assert get_head_hash(shared_rpc) == before


@parametrize_rows(
    "change",
    {
        "values": {"target": TARGET + 1},
        "inputs swapped": {"target": PAIR["prediction"], "prediction": TARGET},
        "the same bytes as a column": {"target": TARGET[:, None], "adapt": "column"},
        "the same bytes as integers": {
            "target": encode_array(TARGET) | {"type": "<i8"},
            "adapt": "widen",
        },
        "metric": {"metric": "mae"},
        "evaluation": {"evaluation": None},
        "labels": {"labels": {"a": "1"}},
        "ids": {"target_ids": [1, 2, 3], "prediction_ids": [1, 2, 3]},
        "retain": {"retain": True},
    },
)
def test_different_request_with_the_same_id_is_a_conflict(shared_rpc, change):
    shared_rpc.call("score", **ORIGINAL)
    before = get_head_hash(shared_rpc)
    assert shared_rpc.expect_error("score", **ORIGINAL | change).code == "conflict"
    assert get_head_hash(shared_rpc) == before


def test_a_retry_is_safe_across_a_restart_and_after_superseding(daemon):
    earlier = daemon.connect().call("score", **PAIR)["id"]
    first = daemon.connect().call("score", **ORIGINAL, supersedes=earlier)
    assert daemon.restart().connect().call("score", **ORIGINAL, supersedes=earlier) == first


def test_refusal_does_not_reserve_the_id(shared_rpc):
    error = shared_rpc.expect_error("score", **PAIR | {"target": [1]}, id="corrected")
    assert error.details["id"] != "corrected"
    assert shared_rpc.call("score", **PAIR, id="corrected")["score"] == PAIRED


def test_retries_within_one_commit(rpc):
    outcomes = rpc.pipeline([("score", ORIGINAL), ("score", ORIGINAL | {"metric": "mae"})] * 50)
    assert outcomes[::2] == rpc.list_artifacts() * 50
    assert set(get_error_codes(outcomes[1::2])) == {"conflict"}


def test_exactly_one_concurrent_conflicting_write_succeeds(daemon, rpc):
    for name in "abcde":
        for method, fixed, field in (
            ("score", {"id": name, "target": LARGE}, "prediction"),
            ("score", {"supersedes": name, "target": LARGE}, "prediction"),
            ("array.put", {"name": name}, "array"),
        ):
            outcomes = call_concurrently(
                daemon, [(method, fixed | {field: LARGE + i}) for i in range(4)]
            )
            assert sorted(get_error_codes(outcomes)) == ["conflict"] * 3 + ["ok"]
    assert_verifies(rpc)


def test_concurrent_imports_and_recomputations_write_each_artifact_once(daemon, rpc):
    register_versions(rpc)
    artifacts = [
        make_import(f"old {i}", i * i, **RETAINED | {"prediction": TARGET + i}) for i in range(300)
    ]
    imports = call_concurrently(daemon, [("artifact.import", {"artifacts": artifacts})] * 4)
    assert sorted(result["imported"] for result in imports) == [0, 0, 0, 300]
    results = call_concurrently(daemon, [("artifact.recompute", {})] * 4)
    assert sum(len(result["recomputed"]) for result in results) == 300
    replaced = [artifact["supersedes"] for artifact in rpc.list_artifacts(reason="recomputed")]
    assert sorted(replaced) == sorted(artifact["id"] for artifact in artifacts)
    assert_verifies(rpc)
