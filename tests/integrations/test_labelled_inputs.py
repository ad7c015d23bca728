"""The labels and dtypes of pyarrow, polars, xarray and torch inputs."""

import datetime

import numpy as np
import pairscore
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import torch
import xarray as xr

COLUMNS = {"a": [1.0, 2.0], "b": [10.0, 20.0]}
MULTI_OUTPUT = {"metric": "multi-output-mse"}
TABLE_TYPES = {
    "pandas": pd.DataFrame,
    "polars": pl.DataFrame,
    "polars struct": lambda columns: pl.DataFrame(columns).to_struct(),
    "pyarrow": pa.table,
    "pyarrow batch": pa.record_batch,
    "pyarrow struct": lambda columns: pa.table(columns).to_struct_array(),
    "xarray": lambda columns: xr.DataArray(pd.DataFrame(columns)),
}


@pytest.fixture
def client(shared_daemon):
    with pairscore.connect(server=shared_daemon.url) as client:
        yield client


@pytest.mark.parametrize("target_type", TABLE_TYPES)
@pytest.mark.parametrize("prediction_type", TABLE_TYPES)
def test_columns_in_another_order_are_refused(client, target_type, prediction_type):
    target, make_prediction = TABLE_TYPES[target_type](COLUMNS), TABLE_TYPES[prediction_type]
    prediction = {"a": [2.0, 3.0], "b": [13.0, 23.0]}
    assert client.score(target, make_prediction(prediction), **MULTI_OUTPUT).outputs == [1, 9]
    with pytest.raises(pairscore.ContractError, match="columns in different orders"):
        client.score(target, make_prediction(dict(reversed(prediction.items()))), **MULTI_OUTPUT)


def test_pandas_index_in_a_pyarrow_table_is_ids_and_not_values(client):
    frame = pd.DataFrame(COLUMNS, index=[7.0, 5.0])
    pair = pa.Table.from_pandas(frame), pa.Table.from_pandas(frame[::-1] + 1)
    with pytest.raises(pairscore.ContractError, match="align"):
        client.score(*pair, **MULTI_OUTPUT)
    assert client.score(*pair, adapt="align", **MULTI_OUTPUT).outputs == [1, 1]


@pytest.mark.parametrize("make_table", [pl.DataFrame, pa.table])
def test_key_tables_give_the_digest_of_a_multi_index(client, make_table):
    keys = {"series": ["a,b", "c"], "day": [datetime.date(2026, 1, 2)] * 2, "number": [1, 2]}
    index = pd.MultiIndex.from_frame(pd.DataFrame(keys).astype({"day": "datetime64[ns]"}))
    result = client.score([1, 2], [1, 4], target_ids=index, prediction_ids=make_table(keys))
    assert result.score == 2 and result.evidence.ids_checked


@pytest.mark.parametrize(
    ("make_prediction", "message"),
    [
        (lambda: pl.Series([1, 2], dtype=pl.Int128), "bad_dtype.*Int128"),
        (lambda: pl.DataFrame({"p": pl.Series([1, 2], dtype=pl.UInt128)}), "bad_dtype.*UInt128"),
        (lambda: pl.Series([[1], [2]], dtype=pl.Array(pl.Int128, 1)), "bad_dtype.*Int128"),
        (lambda: pl.Series([{"p": 1.0}, None]), "not_finite.*1 null"),
        (lambda: pa.array([{"p": 1.0}, None]), "not_finite.*1 null"),
        (lambda: pa.chunked_array([[1], [None]], pa.int64()), "not_finite.*1 null"),
        (lambda: pa.table({"a": [2**53 + 1, 2], "b": [1.0, 2.0]}), "bad_dtype.*float64 and int64"),
        (lambda: torch.ones(2).to_sparse(), "bad_dtype.*sparse_coo.*to_dense"),
        (lambda: torch.ones(2, dtype=torch.bfloat16).to_sparse(), "bad_dtype.*to_dense"),
        (lambda: torch.ones(2).to(torch.float8_e5m2), "bad_dtype.*float8_e5m2"),
        (lambda: torch.ones(2, device="meta"), "bad_dtype.*meta"),
    ],
)
def test_inputs_without_a_numpy_equivalent_are_refused(client, make_prediction, message):
    with pytest.raises(pairscore.ContractError, match=message):
        client.score([1, 2], make_prediction(), adapt=["column", "widen"])


def test_xarray_dimensions_in_another_order_are_refused(client):
    target = xr.DataArray(np.arange(4.0).reshape(2, 2), dims=["time", "station"])
    assert client.score(target, target + 2, **MULTI_OUTPUT).score == 4
    with pytest.raises(pairscore.ContractError, match="dimensions in different orders"):
        client.score(target, target.T, **MULTI_OUTPUT)


def test_xarray_row_coordinate_is_an_index(client):
    target = xr.DataArray([1.0, 2.0, 3.0], {"time": pd.date_range("2026-01-01", periods=3)})
    for prediction in (target[::-1] + 2, target.to_series()[::-1] + 2):
        with pytest.raises(pairscore.ContractError, match="align"):
            client.score(target, prediction)
        assert client.score(target, prediction, adapt="align").score == 4
    with pytest.raises(pairscore.ContractError, match="index of weights"):
        client.score(target, target, weights=target[::-1], metric="weighted-mse")


def test_other_xarray_coordinates_are_checked(client):
    coordinates = {"station": ["a", "b"], "site": ("row", [7, 8])}
    target = xr.DataArray(np.arange(4.0).reshape(2, 2), coordinates, dims=["row", "station"])
    for prediction, name in [
        (target.assign_coords(station=["c", "d"]), "station"),
        (target[::-1], "site"),
    ]:
        with pytest.raises(pairscore.ContractError, match=f"coordinate '{name}' differs"):
            client.score(target, prediction, **MULTI_OUTPUT)
    ids = {"target_ids": target.site, "prediction_ids": target[::-1].site}
    assert client.score(target, target[::-1], adapt="align", **ids, **MULTI_OUTPUT).score == 0


def test_index_in_an_arrow_table_of_groups_is_not_a_key_column(client):
    frame = pd.DataFrame({"y": [1.0, 2.0, 4.0], "region": ["a", "a", "b"]}, index=[30, 10, 20])
    groups = frame[["region"]]
    result = client.score(frame.y, 2 * frame.y, groups=pa.Table.from_pandas(groups))
    assert {group.group: group.score for group in result.groups} == {"a": 2.5, "b": 16}
    with pytest.raises(pairscore.ContractError, match="index of groups"):
        client.score(frame.y, 2 * frame.y, groups=pa.Table.from_pandas(groups[::-1]))


def test_reordered_coordinate_of_groups_is_refused(client):
    target = xr.DataArray([1.0, 2.0], dims="row", coords={"station": ("row", [7, 8])})
    groups = target.astype(int)
    assert [group.score for group in client.score(target, 2 * target, groups=groups).groups] == [
        1,
        4,
    ]
    with pytest.raises(pairscore.ContractError, match="between target and groups"):
        client.score(target, 2 * target, groups=groups[::-1])
