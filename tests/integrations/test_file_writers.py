"""The command line reads what pandas, polars, pyarrow and Dask write."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from harness.exact import compute_exact_score

TARGET, PREDICTION = np.random.default_rng(3).normal(size=(2, 3000))
FRAME = pd.DataFrame({"y": TARGET, "p": PREDICTION})
SCORE = compute_exact_score("mse", TARGET, PREDICTION)

WRITERS = {
    **{
        f"pandas, {codec}": lambda path, codec=codec: FRAME.to_parquet(path, compression=codec)
        for codec in (None, "snappy", "gzip", "brotli", "lz4", "zstd")
    },
    "pyarrow, split bytes": lambda path: pq.write_table(
        pa.table(FRAME), path, row_group_size=700, use_dictionary=False, use_byte_stream_split=True
    ),
    "polars": lambda path: pl.from_pandas(FRAME).write_parquet(path),
    "polars, JSON Lines": lambda path: pl.from_pandas(FRAME).write_ndjson(path),
    "polars, JSON": lambda path: pl.from_pandas(FRAME).write_json(path),
    "pandas, gzip": lambda path: FRAME.to_csv(path, compression="gzip"),
    "Dask": lambda path: dd.from_pandas(FRAME, npartitions=12).to_parquet(path),
}


@pytest.mark.parametrize("writer", WRITERS)
def test_values_are_read_exactly_and_in_order(cli, tmp_path, writer):
    WRITERS[writer](tmp_path / "t")
    np.save(tmp_path / "y.npy", TARGET)
    assert cli.run_json("score", "y.npy", "t:p")["score"] == SCORE


@pytest.mark.parametrize(
    "index",
    [
        pd.Index([f"s{i}" for i in range(3000)], name="sample"),
        pd.RangeIndex(9000, 0, -3),
        pd.CategoricalIndex(range(5, 3005)),
        *[pd.date_range("2026-01-01", periods=3000, freq=step) for step in ("D", "h", "ms", "us")],
        pd.date_range("2026-01-01", periods=3000, freq="500ms", tz="UTC"),
        pd.MultiIndex.from_product([["a,b", "c"], pd.date_range("2026-01-01", periods=1500)]),
    ],
    ids=lambda index: str(index[1]),
)
def test_a_parquet_index_matches_the_same_index_in_csv(cli, tmp_path, index):
    frame = FRAME.set_axis(index)
    frame[["y"]].to_parquet(tmp_path / "y")
    frame[["p"]].sample(frac=1, random_state=0).to_csv(tmp_path / "p")
    assert "--by-position" in cli("score", "y:y", "p:p", status=None).stderr
    key = ("--key", index.name) if index.name else ()
    assert cli.run_json("score", "y:y", "p:p", *key, "--adapt", "align")["score"] == SCORE


def test_an_index_that_restarts_in_each_dask_part_is_not_ids(cli, tmp_path):
    FRAME.to_parquet(tmp_path / "y")
    dd.from_pandas(FRAME, npartitions=3).reset_index(drop=True).to_parquet(tmp_path / "p")
    assert cli.run_json("score", "y:y", "p:p")["score"] == SCORE


def test_a_partitioned_dataset_is_paired_by_its_key(cli, tmp_path):
    frame = FRAME.assign(series=["a b", "c/d", "é"] * 1000, step=np.arange(3000) // 3)
    frame.drop(columns="p").to_parquet(tmp_path / "y")
    frame.drop(columns="y").to_parquet(tmp_path / "p", partition_cols=["series"])
    assert "--by-position" in cli("score", "y:y", "p:p", status=None).stderr
    options = ("--key", "series,step", "--adapt", "align")
    assert cli.run_json("score", "y:y", "p:p", *options)["score"] == SCORE


def test_the_advice_for_feather_keeps_float32(cli, tmp_path):
    FRAME.astype("float32").to_feather(tmp_path / "t")
    advice = cli("score", "t:y", "t:p", status=2).stderr
    assert "pandas.read_feather(...).to_parquet(...)" in advice
    pd.read_feather(tmp_path / "t").to_parquet(tmp_path / "t")
    expected = compute_exact_score("mse", TARGET.astype("float32"), PREDICTION.astype("float32"))
    assert cli.run_json("score", "t:y", "t:p", "--adapt", "widen")["score"] == expected


def test_a_pandas_manifest_is_imported_with_its_named_index(cli, tmp_path):
    recorded_at = pd.Timestamp("2026-03-01 09:30:00.25")
    rows = {"id": ["007"], "score": [0.1], "recorded_at": [recorded_at], "model": ["m"]}
    pd.DataFrame(rows).set_index("id").to_parquet(tmp_path / "m")
    cli("import", "m")
    artifact = cli.run_json("show", "007")
    assert (artifact["score"], artifact["labels"]) == (0.1, {"model": "m"})
    assert artifact["recorded_at"] == "2026-03-01T09:30:00.250000Z"
