"""The CLI's recovery and provenance commands, and the examples in their documentation."""

import csv
import io
import json
import os
import re
import shutil
import subprocess

import pytest
from harness.paths import BUILD, ROOT

DEMO_DIR = ROOT / "docs" / "demo"


@pytest.fixture
def demo_cli(cli):
    """The CLI, with the demo's versions registered and its history imported."""
    cli("version", "add", "v1.0", "--unaffected")
    cli("version", "add", "v1.1", "--affected")
    cli("import", DEMO_DIR / "history.jsonl")
    return cli


def write_manifest(directory, rows):
    (directory / "m.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return "m.jsonl"


def make_manifest_rows(count):
    return [{"id": f"run-{i}", "score": i / 7, "metric_version": "v"} for i in range(count)]


def list_ids(cli, arguments):
    return [artifact["id"] for artifact in cli.run_json_lines("list", *arguments.split())]


def test_demo_runs_and_shows_every_status(tmp_path):
    for program in ("pairscore", "pairscored"):
        (tmp_path / program).symlink_to(BUILD / program)
    result = subprocess.run(
        [DEMO_DIR / "demo.sh", tmp_path], capture_output=True, text=True, check=True
    )
    for status in ("valid", "recomputable", "hold", "quarantined"):
        assert re.search(rf"^  \d +{status} ", result.stdout, re.MULTILINE)


@pytest.mark.parametrize("page", ["cli.md", "recovery.md"])
def test_documentation_examples_run(daemon, tmp_path, page):
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)
    directory = shutil.copytree(DEMO_DIR, tmp_path / "demo")
    environment = {**os.environ, "PAIRSCORE_SERVER": daemon.url}
    assert len(blocks) > 3
    subprocess.run(["sh", "-ec", "".join(blocks)], cwd=directory, env=environment, check=True)


def test_each_recovery_step_suggests_the_next(cli):
    def run_first_suggestion(output):
        command = re.findall(r"^  pairscore (.*)$", output, re.MULTILINE)[0]
        return command, cli(*command.split()).stdout

    output = cli("import", DEMO_DIR / "history.jsonl", "--dry-run").stdout
    assert list_ids(cli, "") == []
    steps = []
    for _ in range(5):
        command, output = run_first_suggestion(output)
        steps.append(command)
    assert steps[1:] == [
        "version add --affected v1.1 v1.0",
        "recompute",
        "recompute --adapt column,widen",
        "report -o report.html",
    ]


def test_recompute_suggests_registering_unknown_versions(cli):
    cli("import", DEMO_DIR / "history.jsonl")
    assert cli("recompute").stdout.endswith("pairscore version add --affected v1.1 v1.0\n")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"target_shape": "three"}, r"line 1201: target_shape: expected a shape"),
        ({"metric": "accuracy"}, r"line 1201, field metric"),
        ({"score": "high"}, r"line 1201.*score"),
        ({"target_file": "absent.npy"}, r"line 1201.*absent\.npy"),
        ({"id": "run-3"}, r"line 1201, field id: line 4 "),
        ({"id": "run-1199"}, r"line 1201"),
    ],
)
def test_manifest_is_fully_validated_before_import(cli, tmp_path, change, message):
    rows = make_manifest_rows(1300)
    rows[1200] |= change
    assert re.search(message, cli("import", write_manifest(tmp_path, rows), status=2).stderr)
    assert list_ids(cli, "") == []


def test_rerun_completes_partial_import(cli, tmp_path):
    rows = make_manifest_rows(2600)
    cli("import", write_manifest(tmp_path, rows[:700]))
    counts = [{"status": "hold", "reason": "unknown_version", "count": 2601}]
    manifest = write_manifest(tmp_path, [*rows, rows[900]])
    assert cli.run_json("import", manifest) == {
        "imported": 1900,
        "unchanged": 701,
        "counts": counts,
    }
    entry_count = cli.run_json("status")["entries"]
    assert cli.run_json("import", "-", input=(tmp_path / manifest).read_text())["imported"] == 0
    assert cli.run_json("status")["entries"] == entry_count
    assert [(a["id"], a["score"]) for a in cli.run_json_lines("list")] == [
        (row["id"], row["score"]) for row in rows
    ]
    assert len(cli.run_json_lines("log")) == 2600


def test_import_batches_respect_message_limit(start_daemon, cli, tmp_path):
    pair = {"target": [0.5] * 8000, "prediction": [1.5] * 8000}
    manifest = write_manifest(tmp_path, [row | pair for row in make_manifest_rows(20)])
    server = start_daemon("--max-message", 2**20).url
    assert cli.run_json("--server", server, "import", manifest)["imported"] == 20


def test_non_finite_scores_are_json_strings(cli, tmp_path):
    rows = [{"id": name, "score": float(name)} for name in ("nan", "inf", "-inf")]
    cli("import", write_manifest(tmp_path, rows))
    assert [a["score"] for a in cli.run_json_lines("list")] == ["nan", "inf", "-inf"]


def test_suggested_amendments_of_trusted_take_effect(cli, tmp_path):
    (row,) = make_manifest_rows(1)
    manifest = write_manifest(tmp_path, [row | {"target": [1, 2], "prediction": [5, 9]}])
    cli("version", "add", "v", "--affected")
    cli("import", manifest)
    assert "amend it with trusted=true" in cli("import", manifest, "--trust", status=2).stderr
    cli("amend", "run-0", "--reason", "ours", "trusted=true")

    skipped = " ".join(cli("recompute").stdout.split())
    assert "Skipped as unexplained ID OLD PAIR GIVES run-0 0.0 32.5 " in skipped
    assert "requires a reason" in cli("recompute", "--unexplained", status=2).stderr
    assert "Still need work: 1 " in cli("status").stdout
    cli("recompute", "--unexplained", "--reason", "the files are correct")
    assert re.search(r"retained_pair +1 repaired\n.*Still need work: 0 ", cli("status").stdout)
    replacement = cli.run_json("show", "run-0")["superseded_by"]
    cli("gate", replacement)
    cli("amend", "run-0", "--reason", "wrong file", "trusted=false")
    cli("gate", replacement, status=1)


def test_recompute_processes_every_page(cli, tmp_path):
    rows = [
        row | {"score": i * i / 2, "target": [0, i], "prediction": [[0], [0]]}
        for i, row in enumerate(make_manifest_rows(450))
    ]
    cli("version", "add", "v", "--affected")
    cli("import", write_manifest(tmp_path, rows), "--trust")
    assert len(cli.run_json("recompute")["skipped"]) == 450
    assert "and 400 more" in cli("recompute", "--adapt", "column", "--dry-run").stdout
    cli("recompute", "run-0", "--adapt", "column")
    result = cli.run_json("recompute", "--adapt", "column")
    assert [item["score"] for item in result["recomputed"]] == [i * i / 2 for i in range(1, 450)]
    assert (result["skipped"], result["already"], result["next"]) == ([], 1, None)
    assert "Recomputed 0 scores" in cli("recompute", "--adapt", "column").stdout


def test_list_applies_each_filter(demo_cli):
    demo_cli(
        "score",
        DEMO_DIR / "targets.npy",
        DEMO_DIR / "forest.npy",
        "--id",
        "new",
        "--label",
        "seed=1",
    )
    demo_cli(
        "score",
        DEMO_DIR / "targets.npy",
        DEMO_DIR / "targets.npy",
        "--id",
        "r",
        "--metric",
        "rmse",
    )
    digest = demo_cli.run_json("show", "mlp-wide")["evidence"]["prediction_sha256"]
    for arguments, expected in {
        "--status hold,quarantined": "knn cnn boosted",
        "--status hold --status recomputable": "mlp-small mlp-wide boosted",
        "--reason no_evidence": "knn",
        "--metric rmse": "r",
        "--version v1.0": "ridge",
        "--evaluation prices --status valid": "ridge forest",
        "--label seed=1 --label seed=2": "new",
        "--decision accepted": "new r",
        "--since 2026-03-09 --until 2026-03-20": "mlp-wide cnn",
        "--until 1768262400": "ridge",
        "--until 1768262400000": "ridge",
        "--until 202601130000": "ridge",
        f"--sha256 {digest.upper()}": "mlp-wide",
        f"--input {DEMO_DIR}/mlp-small.npy --input {DEMO_DIR}/forest.npy": "mlp-small new",
        "--newest --limit 2": "r new",
        "--as-of 2020-01-01": "",
    }.items():
        assert list_ids(demo_cli, arguments) == expected.split(), arguments
    assert "valid" in demo_cli("list", "--status", "fine", status=2).stderr


def test_list_table_is_paginated(cli, tmp_path):
    cli("import", write_manifest(tmp_path, make_manifest_rows(120)))
    listed_indexes, command = [], ["list"]
    while command:
        page = cli(*command)
        listed_indexes += re.findall(r"^run-(\d+)", page.stdout, re.MULTILINE)
        command = page.stderr.partition("  pairscore ")[2].split()
    assert listed_indexes == [str(i) for i in range(120)]
    assert cli("list", "--all").stdout.count("run-") == 120


@pytest.mark.parametrize("limit", [999, 1000, 1001, 2000, 2001])
def test_limit_applies_across_pages(cli, rpc, limit):
    rpc.call("artifact.import", artifacts=make_manifest_rows(2000))
    expected = [f"run-{i}" for i in range(2000)]
    for command in ("list", "log"):
        page = cli(command, "--limit", limit)
        assert re.findall(r"run-\d+", page.stdout) == expected[:limit]
        assert "--all" not in page.stderr
        next_command = page.stderr.partition("  pairscore ")[2].split()
        remaining_ids = re.findall(r"run-\d+", cli(*next_command).stdout) if next_command else []
        assert remaining_ids == expected[limit : 2 * limit]


def test_gate_csv_and_show_after_recomputation(demo_cli, rpc):
    before = rpc.call("ping")["now"]
    cursor = demo_cli.run_json_lines("log")[-1]["seq"]
    recomputed = demo_cli.run_json("recompute", "mlp-wide", "--adapt", "column,widen")["recomputed"]
    replacement = recomputed[0]["replacement"]
    demo_cli("gate", "ridge", replacement)
    assert "at that time" in demo_cli("gate", replacement, "--as-of", before, status=1).stdout
    assert "at that time" not in demo_cli("gate", "knn", "--as-of", before, status=1).stdout
    demo_cli("gate", replacement, "--as-of", "202001011200", status=1)
    failed = demo_cli("gate", "ridge", "mlp-wide", "absent", status=1).stdout
    assert re.findall(r"^(pass|FAIL) ", failed, re.MULTILINE) == ["pass", "FAIL", "FAIL"]
    assert [event["id"] for event in demo_cli.run_json_lines("log", "--after", cursor)] == [
        replacement
    ]

    rows = {row["id"]: row for row in csv.DictReader(io.StringIO(demo_cli("list", "--csv").stdout))}
    for name in ("mlp-wide", replacement):
        assert (rows[name]["old_score"], rows[name]["new_score"]) == ("10.46875", "0.09375")
    assert (rows["knn"]["new_score"], rows["knn"]["reason"]) == ("", "no_evidence")

    assert "matches the broadcast score" in demo_cli("show", replacement).stdout
    assert f"superseded by  {replacement}" in demo_cli("show", "mlp-wide").stdout
    assert rpc.call("artifact.get", id="knn")["remedy"] in demo_cli("show", "knn").stdout

    retracted = demo_cli("retract", "mlp-wide", "--reason", "wrong checkpoint").stdout
    assert "source_in_doubt" in retracted
    demo_cli("gate", replacement, status=1)

    rerun = rpc.call("score", target=[1.0], prediction=[2.0], supersedes="knn")["id"]
    retracted = demo_cli("retract", "knn", "--reason", "wrong checkpoint").stdout
    assert "still valid" in retracted
    assert retracted.rstrip().endswith(rerun)


def test_amendment_and_version_change_reclassify(demo_cli):
    facts = ["prediction_shape=(8,)", "target_dtype=<f8", "prediction_dtype=float64"]
    assert "now valid" in demo_cli("amend", "boosted", "--reason", "log", *facts).stdout
    assert "now hold" in demo_cli("amend", "boosted", "--reason", "no", "target_dtype=").stdout
    demo_cli("version", "add", "v1.0", "--affected", status=2)
    changed = demo_cli("version", "add", "v1.0", "--affected", "--note", "same bug").stdout
    assert re.search(r"1 +quarantined +no_evidence", changed)
    assert re.search(r"v1.0 +affected .* same bug", demo_cli("version", "list").stdout)
    demo_cli("gate", "ridge", status=1)
