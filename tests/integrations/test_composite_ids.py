"""The command line and Python give one digest for the same composite ids."""

import pairscore
import pandas as pd
import pytest

KEY_COLUMNS = {
    "integers": [3, -1, 2**40],
    "escaped strings": ["a,b", "c\\", 'é"'],
    "dates": pd.date_range("2026-01-01", periods=3),
    "date objects": pd.date_range("2026-01-01", periods=3).date,
    "hours": pd.date_range("2026-01-01", periods=3, freq="h"),
    "milliseconds": pd.date_range("2026-01-01", periods=3, freq="500ms"),
    "microseconds": pd.date_range("2026-01-01", periods=3, freq="7us"),
    "UTC": pd.date_range("2026-01-01", periods=3, freq="h", tz="UTC"),
}


@pytest.mark.parametrize("file_format", ["csv", "parquet"])
@pytest.mark.parametrize("kind", KEY_COLUMNS)
def test_composite_key_has_the_digest_of_a_multi_index(daemon, cli, tmp_path, kind, file_format):
    frame = pd.DataFrame({"series": ["A", "A", "B"], "day": KEY_COLUMNS[kind], "y": [1.5, 2, 4]})
    target = frame.set_index(["series", "day"])
    prediction = target[::-1] + 2
    paths = tmp_path / f"target.{file_format}", tmp_path / f"prediction.{file_format}"
    for table, path in zip((target, prediction), paths, strict=True):
        getattr(table, f"to_{file_format}")(path)

    inputs = [f"{path}:y" for path in paths]
    from_files = cli.run_json("score", *inputs, "--key", "series,day", "--adapt", "align")
    with pairscore.connect(server=daemon.url) as client:
        from_python = client.score(target.y, prediction.y, adapt="align")
    assert from_files["score"] == from_python.score == 4
    for key in ("ids_sha256", "prediction_ids_sha256"):
        assert from_files["evidence"][key] == from_python.evidence[key] is not None
