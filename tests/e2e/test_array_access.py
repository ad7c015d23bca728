"""Who may use a named array, and what others learn about it."""

import contextlib
import getpass
import hashlib
import lzma
import pwd
import sqlite3

import pytest
from harness.cli import CommandLine
from harness.ledger import query_rows
from harness.paths import ROOT
from harness.rpc import compute_sha256, decode_array
from harness.samples import PAIR, PREDICTION, TARGET, assert_verifies, get_head_hash
from harness.tables import assert_has, parametrize_rows

REF = {"ref": "holdout"}
IDS = ["ann@example.org", "bob@example.org", "eve@example.org"]
ROUTES = {
    "score target": ("score", PAIR | {"target": REF}),
    "score prediction": ("score", PAIR | {"prediction": REF}),
    "score weights": ("score", PAIR | {"weights": REF, "metric": "weighted-mse"}),
    "score with ids": ("score", PAIR | {"target": REF, "prediction_ids": IDS}),
    "score with retain": ("score", PAIR | {"target": REF, "retain": True}),
    "part": ("part", PAIR | {"target": REF}),
    "part weights": ("part", PAIR | {"weights": REF, "metric": "weighted-mse"}),
    "diagnose target": ("diagnose", PAIR | {"target": REF}),
    "diagnose prediction": ("diagnose", PAIR | {"prediction": REF}),
    "get": ("array.get", {"name": "holdout"}),
    "put": ("array.put", {"name": "holdout", "array": TARGET, "ids": IDS}),
}


def connect_token(daemon, name, role="score"):
    return daemon.connect_remote(daemon.add_token(role, name))


@pytest.fixture
def creator(tls_daemon):
    client = connect_token(tls_daemon, "creator")
    assert client.call("array.put", name="holdout", array=TARGET, ids=IDS)["shared"] is False
    return client


@parametrize_rows("method, params", ROUTES)
def test_array_is_private_until_shared(tls_daemon, creator, method, params):
    other, admin = connect_token(tls_daemon, "other"), connect_token(tls_daemon, "root", "admin")
    for authorized in (creator, admin, tls_daemon.connect(), creator):
        head_hash = get_head_hash(creator)
        assert other.expect_error(method, **params).code == "forbidden"
        assert get_head_hash(creator) == head_hash
        authorized.call(method, **params)  # Fills the cache before the next attempt.
    assert_has(creator.call("array.share", name="holdout"), shared=True, created_by="token:creator")
    other.call(method, **params)


def test_denial_is_independent_of_the_array_and_the_request(tls_daemon, creator):
    other, owner = connect_token(tls_daemon, "other"), tls_daemon.connect()

    def collect_messages():
        errors = [
            other.expect_error("array.put", name="holdout", array=TARGET, ids=IDS, shared=True),
            other.expect_error("array.put", name="holdout", array=[7]),
            other.expect_error("array.share", name="holdout"),
            other.expect_error("score", target=REF, prediction=[7]),
        ]
        return {(error.code, error.message) for error in errors}

    ((code, message),) = collect_messages()
    assert code == "forbidden" and compute_sha256(TARGET) not in message
    owner.call("array.drop", name="holdout")
    assert collect_messages() == {(code, message)}


def test_list_omits_metadata_of_inaccessible_arrays(tls_daemon, creator):
    reader = connect_token(tls_daemon, "reader", "read")
    hidden = dict.fromkeys(["shape", "dtype", "sha256", "ids_sha256", "bytes"])
    assert_has(reader.call("array.list")["arrays"][0], name="holdout", shared=False, **hidden)
    assert creator.call("array.list")["arrays"][0]["sha256"] == compute_sha256(TARGET)
    shared = tls_daemon.connect().call("array.share", name="holdout")
    assert reader.call("array.list")["arrays"] == [shared]
    assert reader.expect_error("array.get", name="holdout").code == "forbidden"


def test_sharing_is_permanent_and_applies_to_one_name(tls_daemon, creator):
    token = tls_daemon.add_token("score", "other")
    assert creator.call("array.put", name="public", array=TARGET, shared=True)["shared"]
    head_hash = get_head_hash(creator)
    assert creator.call("array.put", name="public", array=TARGET)["shared"]
    assert creator.call("array.share", name="public")["shared"]
    assert get_head_hash(creator) == head_hash
    other = tls_daemon.restart().connect_remote(token)
    assert list(decode_array(other.call("array.get", name="public")["array"])) == list(TARGET)
    assert other.expect_error("array.get", name="holdout").code == "forbidden"
    assert_verifies(other)


def test_restoring_dropped_values_preserves_the_creator(tls_daemon, creator):
    owner = tls_daemon.connect()
    owner.call("array.drop", name="holdout")
    owner.call("array.put", name="holdout", array=TARGET, ids=IDS)
    assert creator.call("score", target=REF, prediction=PREDICTION)["status"] == "valid"


def test_retained_input_requires_admin(tls_daemon, creator):
    creator.call("score", target=REF, prediction=PREDICTION, id="run", retain=True)
    other = connect_token(tls_daemon, "other")
    assert other.expect_error("array.get", id="run", input="target").code == "forbidden"


def test_refusal_message_is_visible_only_to_its_creator_and_admins(tls_daemon, creator):
    error = creator.expect_error("score", target=REF, prediction=[1.0])
    id = error.details["id"]
    reader = connect_token(tls_daemon, "reader", "read")
    replies = [reader.call("artifact.get", id=id), *reader.list_artifacts(decision="rejected")]
    assert [reply["reason"] for reply in replies] == ["length_mismatch"] * 2
    assert error.message not in str(replies)
    for client in (creator, tls_daemon.connect()):
        assert client.call("artifact.get", id=id)["note"] == error.message


def test_token_cannot_use_array_of_local_user_with_same_name(tls_daemon):
    tls_daemon.connect().call("array.put", name="holdout", array=TARGET)
    client = connect_token(tls_daemon, getpass.getuser())
    assert client.expect_error("array.get", name="holdout").code == "forbidden"


def append_format_1_entries(ledger, entries):
    """Appends to the hash chain as docs/ledger.md specifies."""
    with contextlib.closing(sqlite3.connect(ledger)) as database, database:
        columns = [row[1] for row in database.execute("PRAGMA table_info(entries)")]
        last_seq, head, created_at = database.execute(
            "SELECT seq, hash, created_at FROM entries ORDER BY seq DESC"
        ).fetchone()
        for seq, entry in enumerate(entries, last_seq + 1):
            row = entry | {"hash": None, "seq": seq, "created_at": created_at}
            for index, value in enumerate(map(row.get, columns)):
                if isinstance(value, int):
                    head += bytes([index, 1]) + value.to_bytes(8, "little")
                elif value is not None:
                    kind, data = (3, value.encode()) if isinstance(value, str) else (4, value)
                    head += bytes([index, kind]) + len(data).to_bytes(4, "little") + data
            head = row["hash"] = hashlib.sha256(head).digest()
            placeholders = ",".join("?" * len(columns))
            database.execute(
                f"INSERT INTO entries VALUES ({placeholders})", list(map(row.get, columns))
            )


def test_format_1_array_is_accessible_only_to_an_unambiguous_creator(
    start_daemon, certificate, tmp_path
):
    ledger = tmp_path / "ledger.db"
    ledger.write_bytes(lzma.decompress((ROOT / "tests/cases/ledger-format-1.db.xz").read_bytes()))
    (template, *_) = query_rows(ledger, "SELECT * FROM entries WHERE kind = 'array'")
    account = pwd.getpwuid(0).pw_name

    def make_token(name):
        digest = hashlib.sha256(name.encode()).digest()
        identity = {"name": name, "created_by": "former-owner"}
        return identity | {"kind": "token", "note": "score", "fingerprint": digest}

    def make_array(created_by):
        return template | {"name": f"by {created_by}", "created_by": created_by}

    names = ["trainer", "former-owner", account, "token:trainer"]
    entries = [make_array("late"), *map(make_token, [*names, "late"]), *map(make_array, names)]
    append_format_1_entries(ledger, entries)
    daemon = start_daemon(ledger=ledger, certificate=certificate)

    def list_accessible_names(token):
        arrays = daemon.connect_remote(token).call("array.list")["arrays"]
        return [array["name"] for array in arrays if array["sha256"]]

    assert_verifies(daemon.connect())
    assert {name: list_accessible_names(name) for name in [*names, "late"]} == {
        "trainer": ["by trainer"],
        "token:trainer": ["by token:trainer"],
        "former-owner": [],
        account: [],
        "late": [],
    }
    daemon.connect_remote("trainer").call("array.put", name="new", array=TARGET)
    assert list_accessible_names("token:trainer") == ["by token:trainer"]


def test_command_line_shares_arrays(tls_daemon, tmp_path):
    (tmp_path / "y.csv").write_text("y\n1\n2\n3\n")
    owner = CommandLine(tmp_path, PAIRSCORE_SERVER=tls_daemon.url)
    other = CommandLine(
        tmp_path,
        PAIRSCORE_SERVER=tls_daemon.tls_url,
        PAIRSCORE_CA=str(tls_daemon.certificate.file),
        PAIRSCORE_TOKEN=tls_daemon.add_token("score"),
    )
    assert "private" in owner("array", "put", "a", "y.csv").stdout
    assert "shared" in owner("array", "put", "b", "y.csv", "--shared").stdout
    _, first, second = other("array", "list").stdout.splitlines()
    assert first.endswith("private") and second.endswith("shared")
    assert "array share" in other("score", "@a", "y.csv", status=2).stderr
    owner("array", "share", "a")
    assert other.run_json("score", "@a", "y.csv")["score"] == 0
