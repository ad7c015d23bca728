"""Rewrites the files in this directory, for tests that run without pyarrow.

Run it with the Python of the `latest` environment. In each table of y and p, the MSE is 5/3.
"""

import datetime
import decimal
import shutil
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl

directory = Path(__file__).parent
frame = pd.DataFrame({"y": [1.0, 2.0, 3.0], "p": [2.0, 2.0, 1.0]})

frame.to_parquet(directory / "pandas.parquet")
frame.set_axis(pd.RangeIndex(100, 106, 2)).to_parquet(directory / "pandas-range.parquet")
frame.iloc[[2, 0, 1]].to_parquet(directory / "pandas-shuffled.parquet")
frame.set_axis([7, 7, 8]).to_parquet(directory / "pandas-repeated.parquet")
pl.from_pandas(frame).write_parquet(directory / "polars.parquet")

shutil.rmtree(directory / "dask", ignore_errors=True)
dd.from_pandas(frame, chunksize=1).to_parquet(directory / "dask", write_metadata_file=True)

pd.DataFrame(
    {
        "struct": [{"a": 1, "b": {"c": 2}}] * 2,
        "half": np.array([0.1, 65504], "float16"),
        "Y": np.array([1, 2], "uint8"),
        "y": np.array([0.1, 0.2], "float32"),
        "list": [[1.0], [2.0]],
        "decimal": [decimal.Decimal("1.5")] * 2,
        "nan": [1.0, np.nan],
        "duration": [datetime.timedelta(1)] * 2,
        "text": ["1", "2"],
    }
).to_parquet(directory / "types.parquet", index=False)
