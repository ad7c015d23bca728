"""The margin of a pandas pivot table is not scored as a row of a Parquet file."""

import pandas as pd
import pytest


@pytest.mark.parametrize("index", [["shop"], ["shop", "day"]])
@pytest.mark.parametrize("row_count", [2, 5000])
def test_margin_is_refused_unless_it_is_declared_as_data(cli, tmp_path, index, row_count):
    shops = [f"shop {number}" for number in range(row_count)]
    frame = pd.DataFrame({"shop": shops, "day": "monday", "y": 1.0, "p": 2.0})
    table = frame.pivot_table(["y", "p"], index, aggfunc="sum", margins=True)
    table.to_parquet(tmp_path / "margin")
    table.iloc[:-1].to_parquet(tmp_path / "plain")
    assert "summary" in cli("score", "margin:y", "margin:p", status=2).stderr
    assert cli.run_json("score", "plain:y", "plain:p")["score"] == 1
    expected = (row_count + row_count**2) / (row_count + 1)
    assert cli.run_json("score", "margin:y", "margin:p", "--skip-footer", "0")["score"] == expected
