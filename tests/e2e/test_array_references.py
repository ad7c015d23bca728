"""Drops of values that several names and scores need, and damaged values."""

import numpy as np
import pytest
from harness.ledger import execute_script, find_files_containing
from harness.rpc import compute_sha256, decode_array
from harness.samples import (
    PAIR,
    PREDICTION,
    RETAINED,
    TARGET,
    assert_verifies,
    get_classification,
    get_head_hash,
    make_import,
    register_versions,
)
from harness.tables import assert_has, parametrize_rows

SECRET = np.full(3, 1234.56789012345)
DIGEST = compute_sha256(SECRET)


def import_pair(client, id, target=SECRET):
    artifact = make_import(id, **RETAINED | {"target": target})
    client.call("artifact.import", artifacts=[artifact])


@pytest.mark.parametrize("selector", [{"name": "holdout"}, {"sha256": DIGEST}])
def test_drop_of_needed_values_requires_force(daemon, rpc, selector):
    register_versions(rpc).call("array.put", name="holdout", array=SECRET)
    rpc.call("array.put", name="copy", array=SECRET)
    rpc.call("score", target=SECRET, prediction=PREDICTION, id="not retained")
    import_pair(rpc, "unrelated")
    head_hash = get_head_hash(rpc)

    for is_dry_run in (False, True):
        error = rpc.expect_error("array.drop", **selector, dry_run=is_dry_run)
        assert error.code == "conflict" and "not retained" not in error.message
        assert 'array "copy"' in error.message and 'score "unrelated"' in error.message
    preview = rpc.call("array.drop", **selector, force=True, dry_run=True)
    assert_has(preview, dropped=[DIGEST], bytes=24, changed=1)
    assert preview["references"][0]["ids"] == ["unrelated"]
    assert get_head_hash(rpc) == head_hash
    assert get_classification(rpc, "unrelated") == ("recomputable", "retained_pair")
    assert_verifies(rpc)

    assert rpc.call("array.drop", **selector, force=True) == preview
    assert get_classification(rpc, "unrelated") == ("quarantined", "no_evidence")
    assert find_files_containing(daemon.ledger, SECRET.tobytes()) == []
    assert_verifies(rpc)


@pytest.mark.parametrize("order", ["abc", "cba", "bac"])
def test_values_are_erased_with_their_last_reference(daemon, rpc, order):
    ids = ["ann@example.org", "bob@example.org", "eve@example.org"]
    pair = {"target": SECRET, "prediction": PREDICTION, "target_ids": ids, "prediction_ids": ids}
    rpc.call("score", **pair, id="a", retain=True)
    rpc.call("score", **pair, id="b", retain=True)
    rpc.call("artifact.import", artifacts=[make_import("c", **pair)])
    for id in order:
        assert find_files_containing(daemon.ledger, SECRET.tobytes())
        client = daemon.restart().connect()
        preview = client.call("array.drop", id=id, dry_run=True)
        assert client.call("array.drop", id=id) == preview
        head_hash = get_head_hash(client)
        assert client.call("array.drop", id=id)["dropped"] == []
        assert get_head_hash(client) == head_hash
    for data in (SECRET.tobytes(), PREDICTION.tobytes(), ids[0].encode()):
        assert find_files_containing(daemon.ledger, data) == []
    assert_verifies(client)


def test_name_can_be_dropped_after_its_scores(daemon, rpc):
    rpc.call("array.put", name="holdout", array=SECRET)
    rpc.call("score", target={"ref": "holdout"}, prediction=PREDICTION, id="run", retain=True)
    result = rpc.call("array.drop", id="run")
    assert result["references"] == [
        {"sha256": DIGEST, "names": ["holdout"], "ids": [], "more": False}
    ]
    assert rpc.call("array.drop", name="holdout")["dropped"] == [DIGEST]


def test_forced_drop_by_id_erases_shared_values(rpc):
    for id in "ab":
        import_pair(rpc, id)
    assert_has(rpc.call("array.drop", id="a", force=True), shared=[], bytes=48)
    assert rpc.call("artifact.get", id="b")["dropped"]


def test_score_does_not_reference_values_stored_again_after_a_drop(rpc):
    import_pair(rpc, "old")
    rpc.call("array.drop", sha256=DIGEST, force=True)
    import_pair(rpc, "new")
    assert rpc.call("array.drop", id="new")["dropped"] == [DIGEST]


def test_amending_the_pair_renews_a_released_reference(rpc):
    for id in "ab":
        import_pair(rpc, id)
    rpc.call("array.drop", id="a")
    rpc.call("artifact.amend", id="a", reason="r", set={"prediction": TARGET})
    assert rpc.call("array.drop", id="b")["shared"] == [DIGEST]


def test_drop_by_id_erases_values_that_an_amendment_replaced(daemon, rpc):
    import_pair(rpc, "a")
    rpc.call("artifact.amend", id="a", reason="wrong file", set={"target": TARGET})
    assert len(rpc.call("array.drop", id="a")["dropped"]) == 3
    assert find_files_containing(daemon.ledger, SECRET.tobytes()) == []


@pytest.mark.parametrize("count", [20, 21])
def test_at_most_twenty_references_are_listed(rpc, count):
    for index in range(count):
        import_pair(rpc, str(index))
    (references,) = rpc.call("array.drop", sha256=DIGEST, force=True)["references"]
    assert (len(references["ids"]), references["more"]) == (20, count > 20)


def test_command_line_previews_and_forces_a_drop(cli, rpc):
    rpc.call("array.put", name="holdout", array=TARGET)
    rpc.call("score", **PAIR, id="run-7", retain=True)
    assert '"run-7"' in cli("array", "drop", "holdout", status=2).stderr
    output = cli("array", "drop", "holdout", "--force", "--dry-run").stdout
    assert "Would erase" in output and "  run-7\n" in output
    assert "still needed by:\n  @holdout" in cli("array", "drop", "--id", "run-7").stdout
    assert "Erased the values of 1 array" in cli("array", "drop", "holdout").stdout


LARGE = np.arange(300_000.0)  # Three chunks.
LARGE_DIGEST = compute_sha256(LARGE)
LARGE_CHUNKS = f"sha256 = x'{LARGE_DIGEST}'"


def store_large_import(daemon):
    """Stores LARGE between two intact imports, and stops the daemon."""
    client = register_versions(daemon.connect())
    client.call("array.put", name="large", array=LARGE)
    large_pair = {"target": LARGE, "prediction": LARGE + 1, "trusted": True}
    artifacts = [
        make_import("before", **RETAINED),
        make_import("affected", 1.0, **large_pair),
        make_import("after", **RETAINED),
    ]
    client.call("artifact.import", artifacts=artifacts)
    daemon.stop()


def assert_damage_is_reported_and_skipped(client):
    result = client.call("artifact.recompute")
    assert [row["id"] for row in result["recomputed"]] == ["before", "after"]
    (skipped,) = result["skipped"]
    assert skipped["id"] == "affected" and LARGE_DIGEST in skipped["why"]
    damage = client.call("verify")["damage"]
    assert damage["sha256"] == LARGE_DIGEST
    errors = [
        client.expect_error("score", target={"ref": "large"}, prediction=LARGE),
        client.expect_error("array.get", name="large"),
        client.expect_error("array.get", id="affected", input="target"),
    ]
    assert {(error.code, error.message) for error in errors} == {
        ("storage_failed", damage["message"])
    }
    assert f"{LARGE_DIGEST} is damaged" in damage["message"]
    assert damage["message"].endswith('array "large", score "affected"')


DAMAGE_SCRIPTS = {
    "a chunk zeroed": f"UPDATE pieces SET data = zeroblob(length(data)) WHERE {LARGE_CHUNKS}",
    "a chunk truncated": f"UPDATE pieces SET data = x'00' WHERE piece = 2 AND {LARGE_CHUNKS}",
    "the first chunk deleted": f"DELETE FROM pieces WHERE piece = 0 AND {LARGE_CHUNKS}",
    "all chunks deleted": f"DELETE FROM pieces WHERE {LARGE_CHUNKS}",
    "a chunk added": f"INSERT INTO pieces VALUES (x'{LARGE_DIGEST}', 3, x'00')",
}


@parametrize_rows("script", DAMAGE_SCRIPTS)
def test_put_repairs_damaged_values(daemon, script):
    store_large_import(daemon)
    execute_script(daemon.ledger, script)
    client = daemon.start().connect()
    assert_damage_is_reported_and_skipped(client)
    client.call("array.put", name="large", array=LARGE)
    assert_verifies(client)
    assert np.array_equal(decode_array(client.call("array.get", name="large")["array"]), LARGE)
    (row,) = client.call("artifact.recompute")["recomputed"]
    assert_has(row, id="affected", score=1.0)


@parametrize_rows("script", DAMAGE_SCRIPTS)
def test_drop_removes_damaged_values(daemon, script):
    store_large_import(daemon)
    execute_script(daemon.ledger, script)
    client = daemon.start().connect()
    assert client.call("array.drop", name="large", force=True)["dropped"] == [LARGE_DIGEST]
    assert_verifies(client)


def test_zeroed_page_is_reported_as_a_damaged_array(daemon):
    store_large_import(daemon)
    contents = bytearray(daemon.ledger.read_bytes())
    page = contents.index(LARGE[77_000:77_002].tobytes()) // 4096 * 4096
    contents[page : page + 4096] = bytes(4096)
    daemon.ledger.write_bytes(contents)
    assert_damage_is_reported_and_skipped(daemon.start().connect())


def test_put_repairs_damaged_ids(daemon, rpc):
    params = {"name": "holdout", "array": TARGET, "ids": [7, 8, 9]}
    digest = rpc.call("array.put", **params)["ids_sha256"]
    daemon.stop()
    execute_script(daemon.ledger, f"UPDATE pieces SET data = x'00' WHERE sha256 = x'{digest}'")
    client = daemon.start().connect()
    pair = PAIR | {"target": {"ref": "holdout"}, "prediction_ids": [7, 8, 9]}
    assert digest in client.expect_error("score", **pair).message
    client.call("array.put", **params)
    assert client.call("score", **pair)["evidence"]["ids_checked"]
    assert_verifies(client)
