"""Scoring from the CLI in batches, for inputs that are too large for one message."""

import contextlib
import os
import pty
import subprocess

import numpy as np
import pytest
from harness.cli import CommandLine
from harness.exact import compute_exact_score
from harness.paths import BUILD

ROW_COUNT = 100_001
TARGET, PREDICTION, WEIGHTS = np.random.default_rng(4).random((3, ROW_COUNT))


@pytest.fixture
def limited_cli(start_daemon, tmp_path):
    """The CLI, connected to a daemon with a message limit of 1 MiB."""
    for name, values in {"y": TARGET, "p": PREDICTION, "w": WEIGHTS}.items():
        np.save(tmp_path / name, values)
    return CommandLine(tmp_path, PAIRSCORE_SERVER=start_daemon("--max-message", 2**20).url)


def test_batched_score_is_bit_identical_to_unbatched(limited_cli, cli, tmp_path):
    np.save(tmp_path / "y3", np.c_[TARGET, WEIGHTS, PREDICTION])
    np.save(tmp_path / "p3", np.c_[PREDICTION, TARGET, WEIGHTS])
    np.save(tmp_path / "column", PREDICTION.astype("f4")[:, None])
    for arguments in (
        "y.npy p.npy --metric mse,rmse,mae,r2",
        "y.npy p.npy --metric weighted-mse --weights w.npy",
        "y3.npy p3.npy --metric multi-output-mse",
        "y.npy column.npy --adapt column,widen",
    ):
        merged, unbatched = (
            c.run_json_lines("score", *arguments.split()) for c in (limited_cli, cli)
        )
        assert [(a["score"], a.get("outputs")) for a in merged] == [
            (a["score"], a.get("outputs")) for a in unbatched
        ]
        assert len(merged[0]["evidence"]["parts"]) > 1
        assert "parts" not in unbatched[0]["evidence"]


def test_inputs_above_128_mib_are_batched_by_default(cli, tmp_path):
    row_count = 2**23 + 5
    np.save(tmp_path / "y", np.zeros(row_count))
    np.save(tmp_path / "p", np.r_[np.ones(row_count - 1), 4.0])
    merged = cli.run_json("score", "y.npy", "p.npy")
    assert merged["score"] == (row_count + 15) / row_count
    assert [part["n"] for part in merged["evidence"]["parts"]] == [2**20] * 8 + [5]


def test_batched_score_with_id_is_idempotent_after_refusal(limited_cli, tmp_path):
    np.save(tmp_path / "with_nan", np.r_[WEIGHTS[:-1], np.nan])
    refused = limited_cli("score", "y.npy", "with_nan.npy", "--id", "a", status=1).stderr
    assert "not_finite" in refused
    assert "row 98,304 of 100,001" in refused

    first = limited_cli.run_json("score", "y.npy", "p.npy", "--id", "a")
    entry_count = limited_cli.run_json("status")["entries"]
    assert first["score"] == compute_exact_score("mse", TARGET, PREDICTION)
    assert limited_cli.run_json("score", "y.npy", "p.npy", "--id", "a") == first
    assert limited_cli.run_json("status")["entries"] == entry_count
    limited_cli("score", "y.npy", "w.npy", "--id", "a", status=2)


def test_identical_batches_are_all_counted(limited_cli, tmp_path):
    np.save(tmp_path / "ones", np.ones(ROW_COUNT))
    assert (
        limited_cli.run_json("score", "ones.npy", "ones.npy", "--id", "a")["evidence"]["n"]
        == ROW_COUNT
    )


def test_oversized_inputs_that_cannot_be_batched_are_rejected(limited_cli, tmp_path):
    np.save(tmp_path / "short", PREDICTION[:-1])
    np.save(tmp_path / "ids", np.arange(ROW_COUNT))
    ids = ["--target-ids", "ids.npy", "--prediction-ids", "ids.npy"]
    assert "--retain" in limited_cli("score", "y.npy", "p.npy", "--retain", status=2).stderr
    assert "observation ids" in limited_cli("score", "y.npy", "p.npy", *ids, status=2).stderr
    assert "(100000,)" in limited_cli("score", "y.npy", "short.npy", status=1).stderr
    assert "(100000,)" in limited_cli("score", "short.npy", "y.npy", status=1).stderr
    assert limited_cli.run_json_lines("list") == []


def test_list_input_requires_every_batch_to_match(limited_cli, tmp_path):
    np.save(tmp_path / "edited", np.r_[PREDICTION[:-1], 0.0])
    limited_cli("score", "y.npy", "p.npy", "--id", "original")
    limited_cli("score", "y.npy", "edited.npy", "--id", "edited")
    for name, expected_ids in {"y": ["original", "edited"], "p": ["original"], "w": []}.items():
        matches = limited_cli.run_json_lines("list", "--input", f"{name}.npy")
        assert [artifact["id"] for artifact in matches] == expected_ids
    assert limited_cli.run_json("list", "--input", "edited.npy", "--limit", 1)["id"] == "edited"


def test_progress_is_shown_only_on_a_terminal(limited_cli):
    assert limited_cli("score", "y.npy", "p.npy").stderr == ""
    master_fd, slave_fd = pty.openpty()
    command = [BUILD / "pairscore", "score", "y.npy", "p.npy"]
    environment = {**os.environ, **limited_cli.environment}
    subprocess.run(command, cwd=limited_cli.directory, env=environment, stderr=slave_fd, check=True)
    os.close(slave_fd)
    terminal_output = b""
    with open(master_fd, "rb", buffering=0) as output, contextlib.suppress(OSError):
        while chunk := output.read(4096):
            terminal_output += chunk
    assert terminal_output.startswith(b"\rScoring [")
    assert terminal_output.endswith(b"\r\x1b[K")
