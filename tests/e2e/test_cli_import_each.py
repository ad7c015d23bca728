"""`import --each`, which prints the classification of every row."""

import json


def test_each_row_is_printed_once_in_manifest_order(cli, tmp_path):
    ids = [f"run-{index}" for index in range(501)]  # More than one batch.
    (tmp_path / "scores.csv").write_text("id,score\n" + "".join(f"{id},0.5\n" for id in ids))
    expected = [{"id": id, "status": "hold", "reason": "unknown_version"} for id in ids]

    for options in (["--dry-run"], []):
        output = cli("import", "scores.csv", "--each", "--json", *options).stdout
        *rows, totals = map(json.loads, output.splitlines())
        assert (rows, totals["imported"]) == (expected, 501)
    output = cli("import", "scores.csv", "--each").stdout
    assert output.startswith("run-0 is hold (unknown_version).\nrun-1 is hold")
