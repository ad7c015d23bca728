"""The CLI: usage errors, scoring, output formats, stored arrays and maintenance commands."""

import csv
import hashlib
import io
import re
import shlex
import sqlite3
import stat
import subprocess

import numpy as np
import pytest
from harness.cli import CommandLine
from harness.exact import compute_exact_score
from harness.paths import BUILD

TARGET, PREDICTION = np.array([1.0, 2.0, 3.0]), np.array([2.0, 2.0, 1.0])
UNSAFE_TEXT = "a\x1b[31m\x9b\u202e\r\n'$(touch x)\"<b>"


@pytest.fixture(autouse=True)
def input_files(tmp_path):
    np.save(tmp_path / "y.npy", TARGET)
    np.save(tmp_path / "p.npy", PREDICTION)
    np.save(tmp_path / "column.npy", PREDICTION.astype("f4")[:, None])


def find_last_suggestion(output):
    return re.findall(r"^  (pairscore .*)$", output, re.MULTILINE)[-1]


def test_every_command_has_help(tmp_path):
    cli = CommandLine(tmp_path)
    names = re.findall(r"^  ([a-z]+(?: [a-z]+)?)  ", cli("--help").stdout, re.MULTILINE)
    assert len(names) == 27
    for name in names:
        assert cli(*name.split(), "--help").stdout.startswith(f"Usage: pairscore {name} ")
    assert cli("help", "gate").stdout == cli("gate", "-h").stdout
    assert "array drop" in cli("array", status=2).stderr
    assert re.fullmatch(r"pairscore \d+\.\d+\.\d+\n", cli("--version").stdout)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "Usage"),
        ("frobnicate", 'unknown command "frobnicate"'),
        ("score y.npy", "second input"),
        ("score y.npy p.npy p.npy", 'extra operand "p.npy"'),
        ("score y.npy absent.npy", "absent.npy"),
        ("score y.npy p.npy --bogus", "unknown option --bogus"),
        ("score y.npy p.npy --id", "requires a value"),
        ("score y.npy p.npy --id --retain", "--id requires a value"),
        ("recompute --reason --dry-run", "write --reason=--dry-run"),
        ("report -o --json", "--output requires a value"),
        ("report -o -", "cannot write to standard output"),
        ("score y.npy p.npy --id a --id b", "--id is specified more than once"),
        ("score y.npy p.npy --csv", "does not accept --csv"),
        ("score y.npy p.npy --adapt squeeze", "column,widen,align"),
        ("score y.npy p.npy --label seed", "KEY=VALUE"),
        ("score y.npy p.npy --timeout soon", "seconds"),
        ("score y.npy p.npy --server localhost:80", "tls://HOST:PORT"),
        ("score y.npy p.npy --server unix:a --ledger b", "not both"),
        ("score @y p.npy --target y", "stored array"),
        ("version add v1", "--affected or --unaffected"),
        ("retract a", "--reason"),
        ("list --status hold valid", "only options"),
        ("list --limit 0", "an integer of at least 1"),
        ("list --csv --json", "only one of"),
        ("token add ci", "--role"),
        ("array drop", "exactly one"),
        ("import absent.jsonl", "absent.jsonl"),
    ],
)
def test_usage_error_is_reported_and_creates_no_file(tmp_path, arguments, message):
    before = set(tmp_path.iterdir())
    assert message in CommandLine(tmp_path)(*arguments.split(), status=2).stderr
    assert set(tmp_path.iterdir()) == before


def test_score_line_has_shortest_digits_for_any_option_order(cli):
    before = cli("--id", "a", "--label", "k=v=w", "score", "y.npy", "p.npy")
    after = cli("score", "y.npy", "--label=k=v=w", "p.npy", "--id", "a")
    assert before.stdout == after.stdout
    assert before.stdout.split()[:3] == ["mse", repr(5 / 3), "a"]
    assert cli.run_json("list")["labels"] == {"k": "v=w"}
    assert "conflict" in cli("--json", "score", "y.npy", "y.npy", "--id", "a", status=2).stdout


def test_json_output_equals_rpc_result(cli, rpc):
    cli("score", "y.npy", "p.npy", "--id", UNSAFE_TEXT, "--retain")
    assert cli.run_json("show", UNSAFE_TEXT) == rpc.call("artifact.get", id=UNSAFE_TEXT)
    assert cli.run_json("contracts") == rpc.call("contracts")


def test_json_error_has_code_message_location_and_details(cli):
    not_found = cli.run_json("show", UNSAFE_TEXT, status=2)["error"]
    assert list(not_found) == ["code", "message", "details"]
    assert not_found["code"] == "not_found"

    manifest = "id,score,metric\na,1,mse\nb,1,accuracy\n"
    invalid_row = cli.run_json("import", "-", input=manifest, status=2)["error"]
    assert invalid_row["where"].startswith("-, line 3")
    assert (invalid_row["details"]["index"], invalid_row["details"]["field"]) == (1, "metric")


def test_score_with_multiple_metrics_weights_and_outputs(cli, tmp_path):
    metrics = ["mse", "rmse", "mae", "r2"]
    artifacts = cli.run_json_lines("score", "y.npy", "p.npy", "--metric", ",".join(metrics))
    assert [a["score"] for a in artifacts] == [
        compute_exact_score(m, TARGET, PREDICTION) for m in metrics
    ]

    (tmp_path / "t.csv").write_text("y,p,w\n1,2,1\n2,2,1\n3,1,2\n")
    columns = ["t.csv", "--target", "y", "--prediction", "p", "--weights", "w"]
    assert cli.run_json("score", *columns, "--metric", "weighted-mse")["score"] == 9 / 4
    assert cli.run_json("score", "-:y", "-:p", input="y,p\n1,2\n2,4\n")["score"] == 2.5
    outputs = cli("score", "t.csv:y,w", "t.csv:p,w", "--metric", "multi-output-mse").stdout
    assert re.search(rf"output 0 +{5 / 3}\n +output 1 +0.0\n", outputs)


def test_command_suggested_after_refusal_succeeds(cli, tmp_path):
    np.save(tmp_path / "my targets.npy", np.zeros(612))
    np.save(tmp_path / "-p.npy", np.ones((612, 1), "f4"))
    options = ["--label", f"k={UNSAFE_TEXT}", "--evaluation=--odd name"]
    refused = cli("score", *options, "--", "my targets.npy", "-p.npy", status=1)
    for fragment in ("(612,)", "(612, 1)", "374,544", "--adapt column,widen"):
        assert fragment in refused.stderr
    assert refused.stdout == ""

    server = cli.environment["PAIRSCORE_SERVER"]
    command = f"PAIRSCORE_SERVER={server} {find_last_suggestion(refused.stderr)}"
    subprocess.run(["bash", "-c", command], cwd=tmp_path, check=True, capture_output=True)
    scored = cli.run_json("list")
    assert (scored["score"], scored["labels"]) == (1.0, {"k": UNSAFE_TEXT})
    assert scored["evaluation"] == "--odd name"
    refusal = cli.run_json("list", "--refusals")
    assert refusal["id"] in refused.stderr
    assert "bad_shape" in cli("show", refusal["id"]).stdout


def test_key_checks_ids_and_align_reorders_rows(cli, tmp_path):
    (tmp_path / "solution.csv").write_text("id,y\na,1\nb,2\nc,3\n")
    (tmp_path / "submission.csv").write_text("id,y\nc,1\na,2\nb,2\n")
    refused = cli("score", "solution.csv", "submission.csv", "--key", "id", status=1)
    assert "id_mismatch" in refused.stderr
    aligned = cli.run_json(*shlex.split(find_last_suggestion(refused.stderr))[1:])
    assert (aligned["score"], aligned["evidence"]["ids_checked"]) == (5 / 3, True)

    np.save(tmp_path / "up.npy", [1, 2, 3])
    np.save(tmp_path / "down.npy", [3, 2, 1])
    ids = ["--target-ids", "up.npy", "--prediction-ids", "down.npy", "--adapt", "align"]
    assert cli.run_json("score", "y.npy", "p.npy", *ids)["score"] == 1 / 3


def test_diagnose_prints_paired_and_all_pairs_scores(cli):
    text = cli("diagnose", "y.npy", "column.npy").stdout
    assert re.search(rf"paired mse +{5 / 3}\nall-pairs mse +1.0\n", text)
    assert re.search(r"\[1\] +0 +-1\n", text)
    assert "--adapt column,widen" in text
    assert cli.run_json("status")["refusals"] == 0


def test_array_put_get_list_and_drop(cli, tmp_path):
    digest = hashlib.sha256(TARGET.tobytes()).hexdigest()
    cli("array", "put", "holdout", "y.npy")
    cli("array", "put", "holdout", "p.npy", status=2)
    assert digest in cli("array", "list").stdout
    assert cli.run_json("score", "@holdout", "p.npy", "--id", "a", "--retain")["score"] == 5 / 3
    assert cli.run_json("list", "--input", "@holdout")["id"] == "a"

    written = cli.run_json("array", "get", "holdout", "-o", "stored.npy")
    assert written == {"dtype": "float64", "shape": [3]}
    cli("array", "get", "--id", "a", "--input", "prediction", "-o", "retained.npy")
    cli("array", "get", "holdout", "-o", "retained.npy", status=2)
    assert np.load(tmp_path / "stored.npy").tolist() == TARGET.tolist()
    assert np.load(tmp_path / "retained.npy").tolist() == PREDICTION.tolist()

    cli("array", "drop", "holdout", "--reason", "private", "--force")
    assert "dropped" in cli("array", "list").stdout
    cli("array", "get", "holdout", "-o", "dropped.npy", status=2)
    assert not list(tmp_path.glob("dropped*"))


def test_control_characters_in_stored_text_are_escaped(cli):
    text_options = ["--evaluation", UNSAFE_TEXT, "--label", f"{UNSAFE_TEXT}={UNSAFE_TEXT}"]
    commands = [
        ["score", "y.npy", "p.npy", "--id", UNSAFE_TEXT, *text_options],
        ["score", "y.npy", UNSAFE_TEXT],
        ["version", "add", UNSAFE_TEXT, "--affected", "--note", UNSAFE_TEXT],
        ["array", "put", UNSAFE_TEXT, "y.npy"],
        ["retract", UNSAFE_TEXT, "--reason", UNSAFE_TEXT],
        ["show", UNSAFE_TEXT],
        ["show", UNSAFE_TEXT * 2],
        ["gate", UNSAFE_TEXT],
        *(c.split() for c in ["list", "list --csv", "log", "version list", "array list"]),
    ]
    for command in commands:
        for format_options in [[]] if "--csv" in command else [[], ["--json"]]:
            result = cli(*command, *format_options, status=None, text=False)
            output = (result.stdout + result.stderr).decode()
            assert output
            assert not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]|\n'", output), command


def test_csv_escapes_spreadsheet_formulas(cli):
    cli("score", "p.npy", "y.npy", "--metric", "r2", "--id", "=1+1", "--evaluation", ' @a;"+b,c')
    (row,) = csv.DictReader(io.StringIO(cli("list", "--csv").stdout))
    assert (row["id"], row["evaluation"]) == ("'=1+1", " '@a;\"'+b,c")
    assert float(row["new_score"]) == compute_exact_score("r2", PREDICTION, TARGET) < 0


def test_status_as_text_and_prometheus_format(cli):
    cli("score", "y.npy", "p.npy")
    cli("score", "y.npy", "column.npy", status=1)
    assert cli.run_json("status")["head"] in cli("status").stdout
    lines = cli("status", "--prometheus").stdout.splitlines()
    samples = dict(line.split(" ") for line in lines if not line.startswith("#"))
    assert all(re.fullmatch(r'\w+(\{(\w+="[^"]*",?)+\})?', name) for name in samples)
    values = {name: float(value) for name, value in samples.items()}
    assert values['pairscore_artifacts{status="valid",reason="scored"}'] == 1
    assert values['pairscore_request_seconds_count{method="score"}'] == 2
    assert values['pairscore_request_errors_total{method="score"}'] == 1
    assert values["pairscore_refusals_total"] == 1


def test_backup_is_private_complete_and_never_overwrites(cli, start_daemon, tmp_path):
    np.save(
        tmp_path / "big.npy", np.arange(1_200_000.0)
    )  # The snapshot spans more than two chunks.
    cli("score", "big.npy", "big.npy", "--retain", "--id", "retained")
    head = cli.run_json("backup", "copy.db")["head"]
    copy = tmp_path / "copy.db"
    assert stat.S_IMODE(copy.stat().st_mode) == 0o600
    for command in (["backup"], ["report", "-o"]):
        assert "exists" in cli(*command, copy, status=2).stderr
    assert [path.name for path in tmp_path.glob("copy*")] == ["copy.db"]

    restored = CommandLine(tmp_path, PAIRSCORE_SERVER=start_daemon(ledger=copy).url)
    assert "intact" in restored("verify", "--head", head).stdout
    restored("gate", "retained")


def test_verify_fails_on_unknown_head_and_on_corruption(cli, daemon):
    cli("score", "y.npy", "p.npy", "--id", "a", "--evaluation", "holdout")
    cli("verify", "--head", "ab" * 32, status=1)
    daemon.stop()
    daemon.ledger.write_bytes(daemon.ledger.read_bytes().replace(b"holdout", b"holdoff"))
    daemon.start()
    assert re.search(r"failed at entry \d+ \(a\)", cli("verify", status=1).stdout)


def test_stdout_write_error_exits_with_status_3(daemon):
    with open("/dev/full", "w") as full_device:
        command = [BUILD / "pairscore", "--server", daemon.url, "status"]
        assert subprocess.run(command, stdout=full_device, stderr=subprocess.PIPE).returncode == 3


def test_non_ledger_database_is_not_modified(tmp_path):
    with sqlite3.connect(tmp_path / "other.db") as database:
        database.execute("CREATE TABLE runs (id)")
    before = (tmp_path / "other.db").read_bytes()
    for command in (["score", "y.npy", "p.npy"], ["contracts"]):
        assert "ledger" in CommandLine(tmp_path)("--ledger", "other.db", *command, status=2).stderr
    assert (tmp_path / "other.db").read_bytes() == before
