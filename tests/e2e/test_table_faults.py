"""Small tables that are easy to misread or to pair wrongly, each with its correct result."""

import json
from pathlib import Path

import pytest

CASES = json.loads((Path(__file__).parents[1] / "cases" / "table-faults.json").read_text())


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_table_is_scored_correctly_or_refused(cli, tmp_path, case):
    for name, contents in case["files"].items():
        (tmp_path / name).write_text(contents)
    if "score" in case:
        assert cli.run_json("score", *case["arguments"])["score"] == case["score"]
        return
    result = cli("score", *case["arguments"], status=None)
    assert result.returncode in (1, 2)
    assert case["refusal_mentions"] in result.stderr
    assert cli.run_json_lines("list") == []
