"""Ledgers and manifests that release 0.1.0 accepted have a working upgrade path."""

import csv
import io

import pytest
from harness.cli import CommandLine
from harness.ledger import execute_script, query_rows
from harness.released import link_successor, write_released_ledger
from harness.samples import (
    PAIR,
    PAIRED,
    RETAINED,
    assert_verifies,
    make_import,
    register_versions,
)
from harness.tables import assert_has, parametrize_rows


def test_added_tables_views_and_indexes_survive_the_upgrade(start_daemon, tmp_path):
    ledger = write_released_ledger(tmp_path)
    execute_script(
        ledger,
        """CREATE INDEX user_index ON entries (score);
        CREATE VIEW user_view AS SELECT id FROM evidence;
        CREATE TABLE user_table (id TEXT PRIMARY KEY, owner TEXT);
        CREATE UNIQUE INDEX user_table_by_owner ON user_table (owner)""",
    )
    client = start_daemon(ledger=ledger).connect()
    client.call("score", id="new", **PAIR)
    assert client.call("gate", ids="new")["passed"]
    assert_verifies(client)
    assert query_rows(ledger, "SELECT id FROM user_view WHERE id = 'new'") == [{"id": "new"}]


@parametrize_rows(
    "kind, name, definition",
    {
        "a unique index": ("UNIQUE INDEX", "extra", "ON entries (hash)"),
        "a trigger": ("TRIGGER", "extra", "AFTER INSERT ON ENTRIES BEGIN SELECT 1; END"),
        "a trigger with a table's name": (
            "TRIGGER",
            "pieces",
            "AFTER INSERT ON entries BEGIN SELECT 1; END",
        ),
    },
)
def test_object_that_affects_writes_blocks_the_upgrade_until_dropped(
    start_daemon, tmp_path, kind, name, definition
):
    ledger, object_type = write_released_ledger(tmp_path), kind.split()[-1].lower()
    execute_script(ledger, f"CREATE {kind} {name} {definition}")
    daemon = start_daemon(ledger=ledger)
    client = daemon.connect()
    assert "pairscore verify" in str(client.expect_error("gate", ids="s5"))
    assert f'{object_type} "{name}" was added' in client.call("verify")["damage"]["message"]
    daemon.stop()
    execute_script(ledger, f"DROP {object_type} {name}")
    assert start_daemon(ledger=ledger).connect().call("gate", ids="s5")["passed"]


@pytest.fixture
def daemon_with_mixed_lineage(start_daemon):
    """The R² "r2" supersedes the imported MSE "old"."""
    daemon = start_daemon()
    client = register_versions(daemon.connect())
    client.call("artifact.import", artifacts=[make_import("old", **RETAINED)])
    client.call("score", id="r2", metric="r2", **PAIR)
    daemon.stop()
    link_successor(daemon.ledger, "old", "r2")
    return start_daemon(ledger=daemon.ledger)


def test_successor_of_another_metric_is_not_a_replacement(daemon_with_mixed_lineage, tmp_path):
    client = daemon_with_mixed_lineage.connect()
    old = client.call("artifact.get", id="old")
    assert old["superseded_by"] == "r2" and "replacement" not in old
    assert "previous_score" not in client.call("artifact.get", id="r2")
    assert_has(client.call("status"), repaired=[], unresolved=1)
    (result,) = client.call("gate", ids="old")["results"]
    assert not result["passed"] and "another metric" in result["explanation"]

    cli = CommandLine(tmp_path, PAIRSCORE_SERVER=daemon_with_mixed_lineage.url)
    assert "another metric" in " ".join(cli("show", "old").stdout.split())
    old_row, _ = csv.DictReader(io.StringIO(cli("list", "--csv").stdout))
    assert_has(old_row, id="old", new_score="", new_id="")


def test_recompute_repairs_a_score_with_a_successor_of_another_metric(daemon_with_mixed_lineage):
    client = daemon_with_mixed_lineage.connect()
    client.call("artifact.recompute")
    assert_has(client.call("artifact.get", id="old")["replacement"], score=PAIRED, status="valid")
    assert client.call("status")["unresolved"] == 0
    assert_verifies(client)


@parametrize_rows(
    "name, value, file_specs",
    {
        "batch_size": ("batch_size", "32", ","),
        "a key that is a column": ("key", "row", "pair.csv:y,pair.csv:p"),
        "a key that is no column": ("key", "val_mse", "pair.csv:y,pair.csv:p"),
    },
)
def test_import_of_a_former_label_names_the_remedy(cli, name, value, file_specs):
    def import_column(column, **keywords):
        text = f"id,score,target_file,prediction_file,{column}\na,1,{file_specs},{value}\n"
        (cli.directory / "old.csv").write_text(text)
        return cli("import", "old.csv", **keywords)

    (cli.directory / "pair.csv").write_text("row,y,p\na,1,2\nb,2,2\n")
    import_column(f"label.{name}")
    message = import_column(name, status=2).stderr
    assert name in message and "label." in message
    assert "already has 1" in import_column(f"label.{name}").stdout


def test_list_of_ids_suggests_no_next_page(cli, rpc):
    rpc.call("artifact.import", artifacts=[make_import("a"), make_import("b")])
    result = cli("list", "--ids", "--limit", "1")
    assert (result.stdout, result.stderr) == ("a\n", "")
    assert "More rows match" in cli("list", "--limit", "1").stderr
