"""Manifests, from the command line to the ledger."""

import json

import numpy as np
import pandas as pd
import pytest

COMMON_FIELDS = {"metric_version": "v1", "recorded_at": "2026-03-01T09:30:00Z", "label.model": "m"}
ROWS = [
    {"id": "007", "score": 0.25, "target_shape": "(3,)", "prediction_shape": "(3, 1)", "n": 3},
    {"id": "arrays", "score": 4 / 3, "target_file": "y.npy", "prediction_file": "p.npy"},
    {
        "id": "columns",
        "score": 4 / 3,
        "target_shape": "(3,)",
        "prediction_shape": "torch.Size([3, 1])",
        "prediction_dtype": "float32",
        "target_file": "t.csv:y",
        "prediction_file": "t.csv:p",
    },
]
FRAME = pd.DataFrame([{**row, **COMMON_FIELDS} for row in ROWS])

WRITERS = {
    "json.dumps": lambda: "".join(json.dumps(row) + "\n" for row in FRAME.to_dict("records")),
    "JSON list": lambda: json.dumps([{**row, **COMMON_FIELDS} for row in ROWS], indent=2),
    "to_csv": FRAME.to_csv,
    "spreadsheet": lambda: (
        "\ufeffOld scores\r\n\r\n"
        + FRAME.rename(columns=lambda name: name if "." in name else name.replace("_", " ").title())
        .to_csv(sep=";", decimal=",", index=False)
        .replace("\n", "\r\n")
    ),
}


@pytest.fixture
def manifest_directory(cli, tmp_path):
    """A directory of retained files, distinct from the working directory."""
    directory = tmp_path / "old runs"
    directory.mkdir()
    np.save(directory / "y.npy", [1.0, 2.0, 3.0])
    np.save(directory / "p.npy", [[1.0], [2.0], [3.0]])
    (directory / "t.csv").write_text("y,p\n1,1\n2,2\n3,3\n")
    cli("version", "add", "v1", "--affected")
    return directory


@pytest.mark.parametrize("writer", WRITERS)
def test_every_manifest_format_imports_the_same_artifacts(cli, rpc, manifest_directory, writer):
    (manifest_directory / "manifest").write_bytes(WRITERS[writer]().encode())
    cli("import", manifest_directory / "manifest", "--trust")
    artifacts = rpc.call("artifact.list")["artifacts"]
    assert [(artifact["id"], artifact["score"], artifact["reason"]) for artifact in artifacts] == [
        ("007", 0.25, "unpaired_shapes"),
        ("arrays", 4 / 3, "retained_pair"),
        ("columns", 4 / 3, "retained_pair"),
    ]
    for artifact in artifacts:
        assert artifact["labels"] == {"model": "m"}
        assert artifact["recorded_at"] == "2026-03-01T09:30:00.000000Z"


def test_an_invalid_last_row_is_reported_and_nothing_is_imported(cli, rpc, manifest_directory):
    (manifest_directory / "m.csv").write_text(FRAME.to_csv().replace("t.csv:p", "t.csv:q"))
    message = cli("import", manifest_directory / "m.csv", status=2).stderr
    assert "m.csv: line 4: prediction_file: " in message and 'the file has "y", "p"' in message
    assert rpc.call("artifact.list")["artifacts"] == []


def test_stdin_and_amend_resolve_paths_against_the_working_directory(cli, manifest_directory):
    cli("import", "-", input=FRAME.to_csv(), cwd=manifest_directory)
    assert cli.run_json("show", "columns")["reason"] == "unpaired_shapes"
    fields = ("target_file=old runs/y.npy", "prediction_file=old runs/p.npy", "trusted=yes", "n=")
    assert cli.run_json("amend", "007", "--reason", "found", *fields)["reason"] == "retained_pair"


def test_numeric_timestamps_are_parsed_and_an_error_names_the_field_once(cli):
    cli("import", "-", input="id,score,recorded_at\na,1,202503041030\nb,1,1741084200000\n")
    assert {artifact["recorded_at"] for artifact in cli.run_json_lines("list")} == {
        "2025-03-04T10:30:00.000000Z"
    }
    message = cli("import", "-", input="id,score,recorded_at\nc,1,soon\n", status=2).stderr
    assert "line 2" in message and message.count("recorded_at") == 1
