"""`verify` detects any modification of the ledger that bypasses the daemon."""

import contextlib
import shutil
import sqlite3

import numpy as np
import pytest
from harness.faulty_disk import make_clock_offset_options
from harness.ledger import execute_script, query_rows, rewrite_chain
from harness.samples import (
    MIXED,
    PAIR,
    PREDICTION,
    RETAINED,
    TARGET,
    assert_verifies,
    make_import,
    make_random_inputs,
    register_versions,
)
from harness.tables import assert_has, parametrize_rows


@pytest.fixture(scope="module")
def original_ledger(start_module_daemon, tmp_path_factory):
    """A closed ledger that uses every column and has one full index segment."""
    ahead = start_module_daemon(**make_clock_offset_options(tmp_path_factory.mktemp("clock"), 3600))
    ahead.stop()
    daemon = start_module_daemon(ledger=ahead.ledger)
    client = register_versions(daemon.connect())
    float32_pair = {name: values.astype("f4") for name, values in PAIR.items()}
    ids = {"target_ids": [1, 2, 3], "prediction_ids": [3, 2, 1]}
    client.call(
        "score",
        **float32_pair,
        **ids,
        weights=np.arange(3),
        metric="weighted-mse",
        adapt=["widen", "align"],
        id="first",
        evaluation="e",
        labels={"k": "v"},
        retain=True,
    )
    client.call(
        "score", **make_random_inputs("multi-output-mse", 2, seed=1), metric="multi-output-mse"
    )
    client.call("score", **PAIR, groups=[1, 2, 1])
    client.call("merge", parts=[client.call("part", **PAIR)], n=3)
    client.expect_error("score", target=TARGET, prediction=PREDICTION[:, None])
    client.call("array.put", name="large", array=np.arange(140_000.0))
    client.call("token.add", name="t", role="read", expires="30d")
    client.call("artifact.import", artifacts=[make_import(f"filler {i}") for i in range(4100)])
    from_text = {"target_from_text": True, "prediction_from_text": True}
    artifacts = [
        make_import("retained", **RETAINED, **MIXED, **from_text, recorded_at="2024-01-01"),
        make_import("failing", **RETAINED | {"target": [1]}, normalization="widen"),
        make_import("minimal"),
        make_import("batched", **PAIR, batch_size=2, version_confirmed=False),
        make_import("signed", **PAIR, metric="bias"),
    ]
    client.call("artifact.import", artifacts=artifacts)
    client.call("artifact.recompute")
    client.call("artifact.amend", id="filler 0", reason="r", set={"n": 3})
    client.call("artifact.retract", id="filler 1", reason="r")
    client.call("version.add", names="another", affected=True)
    client.call("score", **PAIR, id="last")
    daemon.stop()
    return daemon.ledger


@pytest.fixture
def ledger(original_ledger, tmp_path):
    return shutil.copy(original_ledger, tmp_path / "l.db")


def get_seq(ledger, id):
    return query_rows(ledger, "SELECT seq FROM entries WHERE id = ?", id)[0]["seq"]


def make_modified_values(value):
    """Returns a minimally different value of the same type, and None."""
    if isinstance(value, float):
        return [np.nextafter(value, np.inf), None]
    if isinstance(value, bytes):
        return [value[:-1] + bytes([value[-1] ^ 1]), None]
    return [value + type(value)(1), None]


def read_damaged_entry(client, damage):
    """Checks only that the daemon replies: with a damaged entry, any result or error is valid."""
    page = {"after": damage["seq"] - 1, "limit": 3}
    client.try_call("artifact.list", **page, decision=["accepted", "imported", "rejected"])
    client.try_call("log", **page)
    client.try_call("artifact.get", id=damage["id"])
    client.try_call("array.get", id=damage["id"], input="target")
    client.try_call("artifact.recompute", ids=damage["id"], dry_run=True)
    client.pipeline([(method, {}) for method in ("array.list", "version.list", "token.list")])


def test_verify_detects_a_change_in_any_column(start_daemon, ledger):
    client = start_daemon(ledger=ledger).connect()
    assert_verifies(client)
    with contextlib.closing(sqlite3.connect(ledger, isolation_level=None)) as database:
        database.execute("PRAGMA wal_autocheckpoint = 0")  # A checkpoint would stop the daemon.
        for _, column, *_ in database.execute("PRAGMA table_info(entries)").fetchall()[1:]:
            select = f"SELECT seq, {column} FROM entries WHERE {column} IS NOT NULL ORDER BY seq"
            update = f"UPDATE entries SET {column} = ? WHERE seq = ?"
            seq, value = database.execute(select).fetchone()
            changes = [(seq, value, other) for other in make_modified_values(value)]
            null_row = database.execute(select.replace("NOT NULL", "NULL")).fetchone()
            changes += [(null_row[0], None, make_modified_values(value)[0])] if null_row else []
            for seq, before, after in changes:
                database.execute(update, (after, seq))
                result = client.call("verify")
                assert not result["ok"] and result["damage"]["seq"] == seq, (column, after)
                read_damaged_entry(client, result["damage"])
                database.execute(update, (before, seq))
    assert_verifies(client)


COPY_OF_ENTRY_9 = (
    "CREATE TEMP TABLE t AS SELECT * FROM entries WHERE seq = 9; UPDATE t SET id = 'forged', seq = "
)


@parametrize_rows(
    "script, seq",
    {
        "a deleted entry": ("DELETE FROM entries WHERE seq = 20", 20),
        "the first entry deleted": ("DELETE FROM entries WHERE seq = 1", 1),
        "two entries swapped": (
            "UPDATE entries SET seq = -seq WHERE seq IN (30, 31);"
            "UPDATE entries SET seq = 61 + seq WHERE seq < 0",
            30,
        ),
        "an entry inserted first": (
            COPY_OF_ENTRY_9 + "0; INSERT INTO entries SELECT * FROM t",
            None,
        ),
        "an entry inserted last": (
            COPY_OF_ENTRY_9
            + "(SELECT max(seq) + 1 FROM entries); INSERT INTO entries SELECT * FROM t",
            None,
        ),
        "an entry inserted with a huge seq": (
            COPY_OF_ENTRY_9 + "1 << 62; INSERT INTO entries SELECT * FROM t",
            None,
        ),
        "a retraction deleted": ("DELETE FROM entries WHERE kind = 'retraction'", None),
        "a lineage made circular": ("UPDATE entries SET supersedes = id WHERE id = 'first'", None),
        "retained values zeroed": (
            "UPDATE pieces SET data = zeroblob(length(data)) WHERE rowid = 1",
            None,
        ),
        "a chunk deleted": ("DELETE FROM pieces WHERE piece = 1", None),
        "a chunk renumbered": ("UPDATE pieces SET piece = 2 WHERE piece = 1", None),
        "values under another digest": (
            "UPDATE pieces SET sha256 = zeroblob(32) WHERE rowid = 1",
            None,
        ),
        "values inserted": ("INSERT INTO pieces VALUES (zeroblob(32), 0, x'00')", None),
        "all values deleted": ("DELETE FROM pieces", None),
        "index states zeroed": (
            "UPDATE index_pages SET data = zeroblob(4096) WHERE key = 64 << 32",
            None,
        ),
        "index summary zeroed": (
            "UPDATE index_pages SET data = zeroblob(24) WHERE key = 66 << 32",
            None,
        ),
        "index times truncated": ("UPDATE index_pages SET data = x'00' WHERE key = 65 << 32", None),
        "postings emptied": ("UPDATE index_pages SET data = x'' WHERE key < 64 << 32", None),
        "an index page deleted": ("DELETE FROM index_pages WHERE key = 3 << 32", None),
        "an index page moved": (
            "UPDATE index_pages SET key = 100 << 32 WHERE key = 66 << 32",
            None,
        ),
        "an index page inserted": ("INSERT INTO index_pages VALUES (128, x'00')", None),
        "a view replaced": (
            "DROP VIEW scores; CREATE VIEW scores AS SELECT 'valid' AS status",
            None,
        ),
        "a unique index dropped": ("DROP INDEX entries_by_id", None),
        "a table dropped": ("DROP TABLE pieces", None),
        "a trigger added": (
            "CREATE TRIGGER t AFTER INSERT ON entries BEGIN DELETE FROM pieces; END",
            None,
        ),
    },
)
def test_damaged_ledger_opens_and_fails_verification(start_daemon, ledger, script, seq):
    execute_script(ledger, script)
    client = start_daemon(ledger=ledger).connect()
    result = client.call("verify")
    assert not result["ok"] and result["damage"]["message"]
    assert seq in (None, result["damage"]["seq"])
    assert client.call("artifact.get", id="first")["labels"] == {"k": "v"}
    assert client.call("artifact.list")["artifacts"]


def test_tampering_cases_cover_every_table(original_ledger):
    names = query_rows(
        original_ledger, "SELECT name FROM sqlite_schema WHERE type = 'table' ORDER BY name"
    )
    assert [row["name"] for row in names] == ["entries", "index_pages", "pieces"]


def test_bit_flip_in_retained_values_fails_verify_and_score(start_daemon, ledger):
    contents = bytearray(ledger.read_bytes())
    contents[contents.index(np.arange(77_000.0, 77_002).tobytes())] ^= 1
    ledger.write_bytes(contents)
    client = start_daemon(ledger=ledger).connect()
    assert not client.call("verify")["ok"]
    error = client.expect_error("score", target={"ref": "large"}, prediction=np.zeros(140_000))
    assert error.code == "storage_failed"


def test_verify_detects_a_zeroed_database_page(start_daemon, ledger):
    contents = bytearray(ledger.read_bytes())
    page = contents.index(b"filler 2000") // 4096 * 4096
    contents[page : page + 4096] = bytes(4096)
    ledger.write_bytes(contents)
    assert not start_daemon(ledger=ledger).connect().call("verify")["ok"]


@parametrize_rows(
    "script",
    {
        "last entry deleted": "DELETE FROM entries WHERE id = 'last'",
        "score modified": "UPDATE entries SET score = 0.5 WHERE id = 'filler 7'",
    },
)
def test_saved_head_detects_a_truncated_or_rewritten_chain(start_daemon, ledger, script):
    saved_head = query_rows(ledger, "SELECT hash FROM entries WHERE id = 'last'")[0]["hash"].hex()
    execute_script(ledger, script)
    rewrite_chain(ledger)
    client = start_daemon(ledger=ledger).connect()
    assert_verifies(client)
    client.call("score", **PAIR)
    assert not client.call("verify", head=saved_head)["ok"]


@parametrize_rows(
    "change, id",
    {
        "status and reason": (
            "status = 'valid', reason = 'strict_inputs' WHERE id = 'minimal'",
            "minimal",
        ),
        "status only": ("status = 'valid' WHERE id = 'minimal'", "minimal"),
        "trust of a recomputed pair": ("trust = NULL WHERE id = 'retained'", "retained"),
    },
)
def test_verify_detects_a_wrong_status_in_a_rewritten_chain(start_daemon, ledger, change, id):
    execute_script(ledger, f"UPDATE entries SET {change}")
    rewrite_chain(ledger)
    result = start_daemon(ledger=ledger).connect().call("verify")
    assert not result["ok"]
    assert_has(result["damage"], id=id, seq=get_seq(ledger, id))
