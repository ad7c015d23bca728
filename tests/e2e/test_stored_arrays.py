"""Storing, retrieving and dropping named arrays and retained values."""

import numpy as np
import pytest
from harness.ledger import find_files_containing, open_read_transaction
from harness.rpc import compute_sha256, decode_array, encode_array, encode_request
from harness.samples import (
    PAIR,
    PAIRED,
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

SECRET = np.float64(1234.56789012345)


def test_named_array_scores_identically_to_inline_array(daemon):
    stored = daemon.connect().call("array.put", name="holdout", array=TARGET)
    assert_has(
        stored,
        name="holdout",
        shape=[3],
        dtype="float64",
        sha256=compute_sha256(TARGET),
        bytes=24,
        dropped=False,
    )
    rpc = daemon.restart().connect()
    inline_result = rpc.call("score", **PAIR, id="run")
    refs = {"target": {"ref": "holdout"}, "prediction": PREDICTION}
    assert_has(rpc.call("score", **refs), score=PAIRED, evidence=inline_result["evidence"])
    assert rpc.call("score", **refs, id="run") == inline_result
    head_hash = get_head_hash(rpc)
    assert rpc.call("array.put", name="holdout", array=TARGET.tolist()) == stored
    assert get_head_hash(rpc) == head_hash


@parametrize_rows(
    "other_array",
    {
        "bytes": TARGET + 1,
        "shape": TARGET[:, None],
        "dtype": encode_array(TARGET) | {"type": "<i8"},
    },
)
def test_name_cannot_be_rebound_even_after_drop(rpc, other_array):
    rpc.call("array.put", name="holdout", array=TARGET)
    assert rpc.expect_error("array.put", name="holdout", array=other_array).code == "conflict"
    rpc.call("array.drop", name="holdout")
    assert rpc.expect_error("array.put", name="holdout", array=other_array).code == "conflict"


def test_names_with_identical_bytes_have_independent_shapes(rpc):
    rpc.call("array.put", name="vector", array=TARGET)
    rpc.call("array.put", name="column", array=TARGET[:, None])
    error = rpc.expect_error("score", target={"ref": "vector"}, prediction={"ref": "column"})
    assert (error.code, error.details["needs"]) == ("bad_shape", ["column"])
    assert rpc.call("array.drop", name="vector", force=True)["dropped"] == [compute_sha256(TARGET)]
    assert [array["dropped"] for array in rpc.call("array.list")["arrays"]] == [True, True]


@pytest.mark.parametrize("n", [0, 1, 3_000_001])
def test_put_and_get_round_trip_values(daemon, n):
    values = np.arange(n, dtype=np.float32)
    daemon.connect().call("array.put", name="a", array=values.astype(">f4"))
    rpc = daemon.restart().connect()
    assert np.array_equal(decode_array(rpc.call("array.get", name="a")["array"]), values)
    assert_verifies(rpc)


def test_array_list_is_paginated(rpc):
    names = [f"array {i}" for i in range(7)]
    stored = [rpc.call("array.put", name=name, array=[i]) for i, name in enumerate(names)]
    pages = [page["arrays"] for page in rpc.iterate_pages("array.list", limit=3)]
    assert pages == [stored[:3], stored[3:6], stored[6:]]


def test_values_are_stored_only_with_retain(daemon, rpc):
    inputs = PAIR | {"weights": np.full(3, SECRET)}
    rpc.call("score", **inputs, metric="weighted-mse", id="not retained")
    rpc.expect_error("score", target=inputs["weights"], prediction=[1], retain=True)
    assert rpc.expect_error("array.get", id="not retained", input="target").code == "not_found"
    assert find_files_containing(daemon.ledger, inputs["weights"].tobytes()) == []

    artifact = rpc.call("score", **inputs, metric="weighted-mse", id="retained", retain=True)
    assert artifact["evidence"]["retained"]["target_sha256"] == compute_sha256(TARGET)
    for name, values in inputs.items():
        assert np.array_equal(
            decode_array(rpc.call("array.get", id="retained", input=name)["array"]), values
        )
    assert len(rpc.call("array.drop", id="retained")["dropped"]) == 3


@parametrize_rows(
    "method, params",
    {
        "score": ("score", PAIR | {"retain": True}),
        "put": ("array.put", {"name": "a", "array": TARGET}),
        "import": ("artifact.import", {"artifacts": [make_import("new", **RETAINED)]}),
        "amend": ("artifact.amend", {"id": "no evidence", "reason": "found", "set": RETAINED}),
    },
)
def test_no_retain_forbids_storing_values(start_daemon, method, params):
    daemon = start_daemon("--no-retain")
    rpc = daemon.connect()
    rpc.call("artifact.import", artifacts=[make_import("no evidence")])
    rpc.call("score", **PAIR)
    assert rpc.expect_error(method, **params).code == "forbidden"
    assert rpc.call("status")["retain"] is False
    assert find_files_containing(daemon.ledger, TARGET.tobytes()) == []


@pytest.mark.parametrize("n", [4, 200_000])
@pytest.mark.parametrize("selector", ["name", "sha256"])
def test_drop_erases_bytes_from_database_and_wal(daemon, selector, n):
    values = np.full(n, SECRET)
    rpc = daemon.connect()
    rpc.call("array.put", name="private", array=values)
    if selector != "name":
        rpc = daemon.restart().connect()  # Moves the values from the WAL into the file.
    refs = {"target": {"ref": "private"}, "prediction": {"ref": "private"}}
    artifact = rpc.call("score", **refs, id="run", retain=True)
    rpc.pipeline([("array.put", {"name": f"neighbour {i}", "array": [i] * 30}) for i in range(50)])
    assert find_files_containing(daemon.ledger, SECRET.tobytes())

    params = {selector: {"name": "private", "sha256": compute_sha256(values)}[selector]}
    params["force"] = True
    assert_has(rpc.call("array.drop", **params), dropped=[compute_sha256(values)], bytes=8 * n)
    assert find_files_containing(daemon.ledger, SECRET.tobytes()) == []
    assert rpc.expect_error("array.get", name="private").code == "not_found"
    error = rpc.expect_error("score", **refs)
    assert (error.code, '"private"' in error.message) == ("not_found", True)
    assert_has(rpc.call("artifact.get", id="run"), status="valid", evidence=artifact["evidence"])
    assert_has(rpc.call("array.drop", **params), dropped=[], bytes=0)
    assert_verifies(rpc)


def test_drop_fails_while_reader_blocks_checkpoint(daemon, rpc):
    rpc.call("array.put", name="private", array=np.full(4, SECRET))
    with open_read_transaction(daemon.ledger):
        assert rpc.expect_error("array.drop", name="private").code == "storage_failed"
    rpc.call("array.drop", name="private")
    assert find_files_containing(daemon.ledger, SECRET.tobytes()) == []


def test_putting_dropped_values_again_restores_them(rpc):
    register_versions(rpc).call("array.put", name="holdout", array=TARGET)
    rpc.call(
        "artifact.import", artifacts=[make_import("a", **RETAINED | {"target": {"ref": "holdout"}})]
    )
    assert rpc.call("array.drop", name="holdout", force=True)["changed"] == 1
    assert get_classification(rpc, "a") == ("quarantined", "no_evidence")
    assert rpc.call("artifact.get", id="a")["dropped"]
    assert rpc.call("array.put", name="holdout", array=TARGET)["dropped"] is False
    rpc.call("artifact.amend", id="a", reason="found again", set={"target": {"ref": "holdout"}})
    assert get_classification(rpc, "a") == ("recomputable", "retained_pair")
    assert rpc.call("artifact.recompute")["recomputed"][0]["score"] == PAIRED
    assert_verifies(rpc)


def test_drop_erases_small_arrays_after_btree_rebalancing(daemon, rpc):
    random = np.random.default_rng(11)
    arrays = {str(i): random.normal(size=random.integers(4, 200)) for i in range(400)}
    rpc.pipeline([("array.put", {"name": name, "array": array}) for name, array in arrays.items()])
    rpc.pipeline(
        [("array.drop", {"name": name}) for name in random.permutation(list(arrays))[:380].tolist()]
    )
    stored = b"".join(
        file.read_bytes() for file in daemon.ledger.parent.iterdir() if file.is_file()
    )
    words = np.concatenate(
        [np.frombuffer(stored[offset:], "u8", len(stored) // 8 - 1) for offset in range(8)]
    )
    dropped = [
        array["name"] for array in rpc.call("array.list", limit=400)["arrays"] if array["dropped"]
    ]
    assert len(dropped) == 380
    assert (
        np.intersect1d(np.concatenate([arrays[name] for name in dropped]).view("u8"), words).size
        == 0
    )


def test_drop_by_id_preserves_shared_values(daemon, rpc):
    private = np.full(3, SECRET)
    rpc.call("score", **PAIR, retain=True)
    rpc.call("score", target=TARGET, prediction=private, id="run", retain=True)
    assert_has(
        rpc.call("array.drop", id="run"),
        dropped=[compute_sha256(private)],
        shared=[compute_sha256(TARGET)],
    )
    assert find_files_containing(daemon.ledger, SECRET.tobytes()) == []
    assert find_files_containing(daemon.ledger, TARGET.tobytes())


def test_concurrent_import_does_not_restore_dropped_values(daemon, rpc):
    def make_ref_pair(name):
        return {"target": {"ref": name}, "prediction": {"ref": name}}

    rpc.call("array.put", name="private", array=np.full(3, SECRET))
    rpc.call("array.put", name="slow", array=np.arange(500_000.0))
    artifacts = [
        make_import("first", **make_ref_pair("private")),
        *(make_import(str(i), **make_ref_pair("slow")) for i in range(100)),
    ]
    importer = daemon.connect()
    importer.send(encode_request("artifact.import", {"artifacts": artifacts}))
    rpc.call("score", **make_ref_pair("slow"))  # Gives the import time to start.
    rpc.call("array.drop", name="private", force=True)
    importer.receive()
    assert find_files_containing(daemon.ledger, SECRET.tobytes()) == []
