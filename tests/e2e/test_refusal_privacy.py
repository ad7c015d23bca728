"""A refusal's reply quotes ids and values, but the ledger and the log record neither."""

import numpy as np
from harness.ledger import find_files_containing
from harness.samples import PAIR, TARGET, make_import
from harness.tables import parametrize_rows

A, B, C, D = (f"{name}@secret.example" for name in "abcd")
NUMBER = 987_654_321_012
WEIGHTED = {"metric": "weighted-mse"}


def make_ids(target_ids, prediction_ids):
    return {"target_ids": target_ids, "prediction_ids": prediction_ids}


def assert_not_recorded(daemon, client, error, quoted):
    note = client.call("artifact.get", id=error.details["id"])["note"]
    assert quoted in error.message and error.message.isprintable()
    assert quoted not in note and note.isprintable()
    daemon.stop()
    assert quoted not in daemon.log
    return note


REFUSALS = {
    "reordered ids": (make_ids([A, B, C], [A, C, B]), "secret", "index 1"),
    "missing id": (make_ids([A, B, C], [A, B, D]), "secret", "index 2"),
    "duplicate id": (make_ids([A, B, B], [A, B, B]), "secret", "index 1 and again at 2"),
    "id types": (make_ids([A, B, C], [1, 2, 3]), "secret", "strings"),
    "integer ids": (make_ids([1, 2, NUMBER], [1, 2, 3]), str(NUMBER), "index 2"),
    "delimiter in an id": (make_ids([A, B, "\x03" + C], [A, B, C]), "secret", "index 2"),
    "ids and a shape": (
        make_ids([A, B, C], [D, B, C]) | {"target": TARGET[:, None]},
        "secret",
        "index 0",
    ),
    "negative weight": (WEIGHTED | {"weights": [1, -NUMBER, 1]}, str(NUMBER), "index 1"),
}


@parametrize_rows("change, quoted, recorded", REFUSALS)
def test_refusal_records_only_indexes_and_counts(daemon, rpc, change, quoted, recorded):
    rpc.call("artifact.import", artifacts=[make_import("a", **PAIR | change)])
    rpc.call("array.drop", id="a")
    rpc.expect_error("part", **PAIR | change)
    error = rpc.expect_error("score", **PAIR | change)
    assert recorded in assert_not_recorded(daemon, rpc, error, quoted)
    assert find_files_containing(daemon.ledger, quoted.encode()) == []


def test_non_finite_value_is_not_recorded(daemon, rpc):
    error = rpc.expect_error("score", **PAIR | {"target": np.array([1, -np.inf, 3])})
    assert "index 1" in assert_not_recorded(daemon, rpc, error, "-inf")


def test_stored_ids_are_not_recorded(daemon, rpc):
    rpc.call("array.put", name="holdout", array=TARGET, ids=[A, B, C])
    pair = PAIR | {"target": {"ref": "holdout"}, "prediction_ids": [A, B, D]}
    assert_not_recorded(daemon, rpc, rpc.expect_error("score", **pair), C)


def test_merge_does_not_record_a_duplicate_id(daemon, rpc):
    parts = [rpc.call("part", **PAIR, **make_ids(ids, ids)) for ids in ([A, B, C], [C, "e", "f"])]
    error = rpc.expect_error("merge", parts=parts, n=6)
    assert "part 0 and again in part 1" in assert_not_recorded(daemon, rpc, error, "secret")
    assert find_files_containing(daemon.ledger, b"secret") == []
