"""Reading needs no writable disk, and never modifies the ledger."""

import json
import lzma
import os
import shutil
import subprocess
import sys

import pairscore
import pytest
from harness.cli import CommandLine
from harness.daemon import list_kernels, run_daemon, wait_until
from harness.ledger import download_backup, query_rows
from harness.paths import ROOT
from harness.rpc import TIMEOUT_SECONDS, Client
from harness.samples import PAIR, get_head_hash
from harness.tables import assert_has

CASES = ROOT / "tests" / "cases"
NAMESPACE_COMMAND = ["unshare", "--map-root-user", "--mount"]


@pytest.fixture(params=["stopped", "killed", "backup", "format 1"])
def ledger(request, start_daemon, tmp_path):
    """A ledger alone in its directory, its head, and the id of a score that passes the gate."""
    path = tmp_path / "data" / "ledger.db"
    path.parent.mkdir()
    if request.param == "format 1":
        path.write_bytes(lzma.decompress((CASES / "ledger-format-1.db.xz").read_bytes()))
        released = json.loads(lzma.decompress((CASES / "ledger-format-1.json.xz").read_bytes()))
        scores = released["views"]["scores"]
        id = next(row["id"] for row in scores if row["publishable"] and row["reason"] == "scored")
        return path, released["head"], id
    # Another kernel than the default, so that the ledger lacks the reader's runtime entry.
    daemon = start_daemon(
        "--kernel", list_kernels()[-1], ledger=None if request.param == "backup" else path
    )
    client = daemon.connect()
    client.call("score", **PAIR, id="a")
    head = get_head_hash(client)
    if request.param == "backup":
        download_backup(client, path)
    if request.param == "killed":
        daemon.kill()
    daemon.stop()
    return path, head, "a"


def read_files(directory):
    files = (file for file in directory.iterdir() if file.is_file())
    return {file.name: (file.read_bytes(), file.stat().st_mtime_ns) for file in files}


def test_reading_modifies_no_file(ledger, tmp_path):
    path, head, id = ledger
    before, names = read_files(path.parent), {*os.listdir(path.parent)}
    (tmp_path / "tmp").mkdir()
    cli = CommandLine(tmp_path, PAIRSCORE_LEDGER=str(path), TMPDIR=str(tmp_path / "tmp"))
    assert_has(cli.run_json("verify"), ok=True, head=head)
    assert_has(cli.run_json("status"), ledger=str(path), head=head)
    cli("gate", id)
    cli("backup", "copy.db")
    cli("verify", "--ledger", "copy.db", "--head", head)
    with pairscore.connect(ledger=path) as client:
        assert client.verify(head=head)
    wait_until(
        lambda: {*os.listdir(path.parent)} == names and not os.listdir(tmp_path / "tmp"),
        "the daemons have exited",
    )
    assert read_files(path.parent) == before


@pytest.mark.parametrize(
    "restriction",
    ["mount -o remount,ro disk", "! cat /dev/zero >disk/filler 2>/dev/null; export TMPDIR=disk"],
    ids=["read-only", "full"],
)
def test_reading_needs_no_writable_disk(ledger, tmp_path, restriction):
    if subprocess.run([*NAMESPACE_COMMAND, "true"]).returncode != 0:
        pytest.skip("mount namespaces are unavailable")
    _, head, id = ledger
    script = f"""
        mkdir disk
        mount -t tmpfs -o size=16m tmpfs disk
        cp -a data/. disk
        {restriction}
        export PAIRSCORE_LEDGER=disk/ledger.db
        pairscore gate "$1"
        pairscore list --json | grep -q -F "$1"
        pairscore verify --head {head}
        pairscore backup copy.db
        python_program='import pairscore, sys; assert pairscore.connect().gate(sys.argv[1])'
        "$2" -c "$python_program" "$1"
        cmp data/ledger.db disk/ledger.db
        pairscore retract "$1" --reason r || echo "retract: $?"
    """
    result = subprocess.run(
        [*NAMESPACE_COMMAND, "sh", "-ec", script, "sh", id, sys.executable],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        timeout=TIMEOUT_SECONDS,
    )
    assert result.returncode == 0 and result.stdout.endswith("retract: 3\n"), result.stderr
    CommandLine(tmp_path)("verify", "--ledger", "copy.db", "--head", head)


def test_reader_sees_a_later_write(ledger, tmp_path):
    path, _, id = ledger
    with pairscore.connect(ledger=path) as reader:
        assert reader.gate(id)
        CommandLine(tmp_path)("--ledger", path, "retract", id, "--reason", "wrong")
        assert not reader.gate(id)


def test_write_after_a_read_reaches_the_ledger(ledger, tmp_path):
    path, head, _ = ledger
    with pairscore.connect(ledger=path) as client:
        assert client.verify()
        client.score(**PAIR, id="new")
    cli = CommandLine(tmp_path, PAIRSCORE_LEDGER=str(shutil.copy(path, tmp_path / "copy.db")))
    cli("gate", "new")
    cli("verify", "--head", head)
    sql = "SELECT runtime_record FROM evidence WHERE id = 'new'"
    assert json.loads(query_rows(path, sql)[0]["runtime_record"])["kernel"] == list_kernels()[0]


def test_temporary_copy_refuses_writes(rpc, tmp_path):
    download_backup(rpc, tmp_path / "a.db")
    result = run_daemon("--ledger", tmp_path / "a.db", "--on-demand", "--read-only")
    with Client.local(result.stdout.strip()) as client:
        assert client.expect_error("score", **PAIR).code == "storage_failed"


def test_empty_file_does_not_verify(tmp_path):
    (tmp_path / "pairscore.db").touch()
    assert "is empty" in CommandLine(tmp_path)("verify", status=2).stderr
    assert (tmp_path / "pairscore.db").read_bytes() == b""
