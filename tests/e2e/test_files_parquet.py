"""Parquet files and directories, from the command line to the ledger's evidence."""

import gzip
import hashlib
import shutil
import subprocess

import numpy as np
import pytest
from harness.parquet import write_parquet
from harness.paths import BUILD, ROOT
from harness.tables import parametrize_rows

CASES = ROOT / "tests/cases/parquet"
COLUMNS = ("--target", "y", "--prediction", "p")
TABLE = "SELECT y::DOUBLE y, p::DOUBLE p FROM (VALUES (1, 2), (2, 2), (3, 1)) t(y, p)"


def assert_reads(cli, spec, expected, **options):
    """The stored array has the shape, dtype and bytes of `expected`."""
    digest = hashlib.sha256(expected.tobytes()).hexdigest()
    stored = cli.run_json("array", "put", digest, spec, "--by-position", **options)
    assert stored["shape"] == list(expected.shape)
    assert (stored["dtype"], stored["sha256"]) == (expected.dtype.name, digest)


def get_error(cli, spec, **options):
    return cli("score", spec, spec, status=2, **options).stderr


def get_pairing_refusal(cli, *arguments):
    result = cli("score", *arguments, status=None)
    assert result.returncode in (1, 2) and "--by-position" in result.stderr
    return result.stderr


@pytest.mark.parametrize("name", ["pandas.parquet", "polars.parquet", "dask"])
def test_files_of_each_writer_are_scored(cli, name):
    assert cli.run_json("score", CASES / name, *COLUMNS)["score"] == 5 / 3


def test_piped_and_compressed_files_are_scored(cli, tmp_path):
    contents = (CASES / "pandas.parquet").read_bytes()
    (tmp_path / "t").write_bytes(gzip.compress(contents))
    assert cli.run_json("score", "t:y", "-:p", input=contents, text=False)["score"] == 5 / 3


@parametrize_rows(
    "sql_type, dtype",
    {
        dtype: (sql_type, dtype)
        for sql_type, dtype in [
            ("FLOAT", "float32"),
            ("DOUBLE", "float64"),
            ("TINYINT", "int8"),
            ("SMALLINT", "int16"),
            ("INTEGER", "int32"),
            ("BIGINT", "int64"),
            ("UTINYINT", "uint8"),
            ("USMALLINT", "uint16"),
            ("UINTEGER", "uint32"),
            ("UBIGINT", "uint64"),
        ]
    },
)
def test_the_stored_dtype_is_kept(cli, tmp_path, sql_type, dtype):
    query = f"SELECT (range % 100)::{sql_type} a, 7::{sql_type} b FROM range(5000)"
    write_parquet(tmp_path / "t", query, ", ROW_GROUP_SIZE 2048")
    expected = np.column_stack([np.full(5000, 7), np.arange(5000) % 100]).astype(dtype)
    assert_reads(cli, "t:a", expected[:, 1])
    assert_reads(cli, "t:b,a", expected)


def test_float16_and_names_that_differ_in_case_are_kept(cli):
    path = CASES / "types.parquet"
    assert_reads(cli, f"{path}:half", np.array([0.1, 65504], "float16"))
    assert_reads(cli, f"{path}:Y", np.array([1, 2], "uint8"))
    assert_reads(cli, f"{path}:y", np.array([0.1, 0.2], "float32"))


@parametrize_rows(
    "selector, expected_message",
    {
        "list": ("list", 'column "list": the type is DOUBLE[], a list'),
        "struct": ("struct", 'column "struct": the type is STRUCT('),
        "decimal": ("decimal", 'column "decimal": the type is DECIMAL(2,1)'),
        "null": ("nan", 'column "nan": the value at index 1 is null'),
        "duration": ("duration", 'column "duration": the type is TIMEDELTA'),
        "text": ("text", 'column "text": the type is VARCHAR'),
        "mixed dtypes": ("y,half", 'column "half": the dtype is float16'),
    },
)
def test_unusable_columns_are_refused_by_name(cli, selector, expected_message):
    assert expected_message in get_error(cli, f"{CASES}/types.parquet:{selector}")


def test_a_position_is_refused_only_where_pandas_has_hidden_an_index(cli):
    assert_reads(cli, f"{CASES}/polars.parquet:#1", np.array([2.0, 2.0, 1.0]))
    for position in "#0", "#1":
        assert "by name" in get_error(cli, f"{CASES}/pandas.parquet:{position}")


@pytest.mark.parametrize(
    "path", ["a[1].parquet", "a?.parquet", "*.parquet", "y=5/t", "~/t", "s3:/t", "it's'); --"]
)
def test_a_path_is_taken_literally(cli, tmp_path, path):
    write_parquet(tmp_path / "a1.parquet", "SELECT 9::DOUBLE y, 0::DOUBLE p")
    write_parquet(tmp_path / path, TABLE)
    assert cli.run_json("score", path, *COLUMNS)["score"] == 5 / 3


def test_names_and_partition_values_are_not_sql(cli, tmp_path):
    name = "y\"'), error('x') --"
    quoted_name = name.replace('"', '""')
    write_parquet(tmp_path / f"d/k={name}/t", f'SELECT 1.5::DOUBLE "{quoted_name}"')
    (tmp_path / "p.csv").write_text(f'k;p\n"{quoted_name}";2.5\n')
    assert cli.run_json("score", f"d:{name}", "p.csv:p", "--key", "k")["score"] == 1

    write_parquet(tmp_path / "m", f"""SELECT 'a' id, 1 score, 'b' "label.{quoted_name}" """)
    cli("import", "m")
    assert cli.run_json("show", "a")["labels"] == {name: "b"}


def test_corruption_after_the_first_rows_is_reported(cli, tmp_path):
    path = tmp_path / "t"
    write_parquet(path, "SELECT sqrt(range) y FROM range(2000000)", ", COMPRESSION zstd")
    contents = bytearray(path.read_bytes())
    last_page = contents.rindex(b"\x28\xb5\x2f\xfd")
    contents[last_page : last_page + 4] = bytes(4)
    path.write_bytes(contents)
    assert "cannot decode the Parquet data" in get_error(cli, "t")
    path.write_bytes(contents[:-1])
    assert "truncated" in get_error(cli, "t")


def test_concatenated_files_are_refused(cli, tmp_path):
    (tmp_path / "t").write_bytes((CASES / "polars.parquet").read_bytes() * 2)
    assert "concatenation of Parquet files" in get_error(cli, "t:y")


def test_the_decompression_limit_applies_to_the_selected_columns(cli, tmp_path):
    write_parquet(tmp_path / "t", "SELECT 0::DOUBLE y, 0::DOUBLE unused FROM range(5000)")
    assert_reads(cli, "t:y", np.zeros(5000), env={"PAIRSCORE_MAX_DECOMPRESSED": "40000"})
    message = cli("array", "put", "a", "t:y", env={"PAIRSCORE_MAX_DECOMPRESSED": "39999"}, status=2)
    assert "limit of 39,999 bytes" in message.stderr


def test_reading_installs_no_extension_and_writes_no_file(cli, tmp_path):
    # GeoParquet metadata is what makes DuckDB look for its spatial extension.
    metadata = '{"version": "1.0.0", "primary_column": "g", "columns": {}}'
    write_parquet(tmp_path / "t", TABLE, f", KV_METADATA {{geo: '{metadata}'}}")
    assert cli.run_json("score", "t", *COLUMNS, env={"HOME": str(tmp_path)})["score"] == 5 / 3
    assert [path.name for path in tmp_path.iterdir()] == ["t"]


def test_duckdb_is_loaded_only_for_parquet(cli, tmp_path):
    (tmp_path / "t.csv").write_text("y,p\n1,2\n")
    for path, is_loaded in ("t.csv", False), (CASES / "polars.parquet", True):
        trace = cli("score", path, *COLUMNS, env={"LD_DEBUG": "files"}).stderr
        assert ("libduckdb" in trace) == is_loaded


def test_duckdb_is_found_only_relative_to_the_executable(daemon, tmp_path):
    (tmp_path / "prefix/bin").mkdir(parents=True)
    program = shutil.copy(BUILD / "pairscore", tmp_path / "prefix/bin")
    (tmp_path / "duckdb").symlink_to(BUILD / "duckdb")
    (tmp_path / "libduckdb.so").symlink_to(BUILD / "duckdb/libduckdb.so")
    command = [program, "--server", daemon.url, "score", CASES / "polars.parquet", *COLUMNS]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 2 and "`make duckdb`" in result.stderr

    (tmp_path / "prefix/lib").mkdir()
    (tmp_path / "prefix/lib/pairscore").symlink_to(BUILD / "duckdb")
    subprocess.run(command, check=True, capture_output=True)


@pytest.mark.parametrize("pattern", ["part.{}.parquet", "part-{:05}-e3f1-c000.snappy.parquet"])
def test_parts_are_read_in_numeric_order(cli, tmp_path, pattern):
    numbers = [0, 1, 2, 9, 10, 11, 99, 100]
    for number in numbers:
        columns = [f"{number}::DOUBLE y", "'a' note"]
        order = -1 if number % 2 else 1
        write_parquet(
            tmp_path / "d" / pattern.format(number), f"SELECT {', '.join(columns[::order])}"
        )
    write_parquet(tmp_path / "d" / pattern.format(3), "SELECT 'empty' y WHERE false")
    for name in "_SUCCESS", ".part.crc":
        (tmp_path / "d" / name).touch()
    np.save(tmp_path / "y.npy", np.array(numbers, float))
    assert cli.run_json("score", "y.npy", "d/:y")["score"] == 0


@parametrize_rows(
    "name, query, expected_message",
    {
        "other type": ("2", "SELECT 1::FLOAT y", "the type is DOUBLE in 1, but FLOAT in 2"),
        "other column": ("2", "SELECT 1::DOUBLE z", "2: the columns or the index differ"),
        "null": ("2", "SELECT NULL::DOUBLE y", '2: column "y": the value at index 0 is null'),
        "other format": ("2.csv", None, "2.csv: the file is not Parquet"),
        "Delta Lake": ("_delta_log/0.json", None, "contains _delta_log"),
        "unfinished Spark job": ("_temporary/0", None, "contains _temporary"),
    },
)
def test_an_inconsistent_directory_is_refused(cli, tmp_path, name, query, expected_message):
    write_parquet(tmp_path / "d/1", "SELECT 1::DOUBLE y")
    path = tmp_path / "d" / name
    write_parquet(path, query or "SELECT 1")
    if not query:
        path.write_text("y\n2\n")
    assert expected_message in get_error(cli, "d:y")


@pytest.mark.parametrize("names", [("b/0", "c/0"), ("b7f0-0.parquet", "c2ea-0.parquet")])
def test_parts_without_a_defined_order_need_a_key(cli, tmp_path, names):
    write_parquet(tmp_path / "d" / names[0], "SELECT 'v' k, 2::DOUBLE p, 2::DOUBLE y")
    write_parquet(tmp_path / "d" / names[1], "SELECT 'u' k, 1::DOUBLE p, 1::DOUBLE y")
    (tmp_path / "y.csv").write_text("k,y\nu,1\nv,2\n")
    np.save(tmp_path / "y.npy", [1.0, 2.0])
    assert "--key" in get_pairing_refusal(cli, "y.npy", "d:p")
    assert cli.run_json("score", "y.npy", "d:p", "--by-position")["score"] == 1
    assert cli.run_json("score", "y.csv:y", "d:p", "--key", "k", "--adapt", "align")["score"] == 0
    assert cli.run_json("score", "d", *COLUMNS)["score"] == 0


def test_an_unscored_column_may_have_another_type_in_each_part(cli, tmp_path):
    write_parquet(tmp_path / "d/1", "SELECT 2 k, 2::DOUBLE p")
    write_parquet(tmp_path / "d/2", "SELECT 1::DOUBLE k, 1::DOUBLE p")
    (tmp_path / "same.csv").write_text("k,y\n2,2\n1,1\n")
    (tmp_path / "reversed.csv").write_text("k,y\n1,1\n2,2\n")
    assert cli.run_json("score", "same.csv:y", "d:p")["score"] == 0
    get_pairing_refusal(cli, "reversed.csv:y", "d:p")


def test_partition_directories_are_columns_of_ids(cli, tmp_path):
    write_parquet(tmp_path / "d/series=a%2Fb/0", "SELECT 1 AS day, 5::DOUBLE p")
    write_parquet(tmp_path / "d/series=c/0", "SELECT 1 AS day, 7::DOUBLE p")
    (tmp_path / "y.csv").write_text("series,day,y\nc,1,7\na/b,1,5\n")
    options = ("--key", "series,day", "--adapt", "align")
    assert cli.run_json("score", "y.csv:y", "d:p", *options)["score"] == 0


def test_a_stored_pandas_index_is_ids_unless_it_repeats(cli, tmp_path):
    ordered, shuffled = f"{CASES}/pandas.parquet:y", f"{CASES}/pandas-shuffled.parquet:y"
    get_pairing_refusal(cli, ordered, shuffled)
    get_pairing_refusal(cli, ordered, f"{CASES}/pandas-range.parquet:y")
    assert cli.run_json("score", ordered, shuffled, "--key", "#0", "--adapt", "align")["score"] == 0

    (tmp_path / "y.csv").write_text(",y\n104,3\n100,1\n102,2\n")
    sliced = f"{CASES}/pandas-range.parquet:y"
    assert cli.run_json("score", "y.csv:y", sliced, "--adapt", "align")["score"] == 0

    repeated = shutil.copy(CASES / "pandas-repeated.parquet", tmp_path)
    assert (
        cli.run_json("score", f"{repeated}:y", f"{CASES}/pandas-repeated.parquet:y")["score"] == 0
    )


@parametrize_rows(
    "sql_type, ids",
    {
        "integer": ("INTEGER", ["-1", "2"]),
        "64-bit hash": ("UBIGINT", ["18446744073709551615", "2"]),
        "long string": ("VARCHAR", ["more than twelve bytes", "é"]),
        "date": ("DATE", ["2026-01-10", "2026-01-20"]),
        "midnight": ("TIMESTAMP_NS", ["2026-01-10", "2026-01-20"]),
        "seconds": ("TIMESTAMP", ["2026-01-10 00:00:00", "2026-01-10 10:00:00"]),
        "microseconds": ("TIMESTAMP", ["2026-01-10 00:00:00.000000", "2026-01-10 00:00:00.000120"]),
        "UTC": ("TIMESTAMPTZ", ["2026-01-10 00:00:00+00:00", "2026-01-11 00:00:00+00:00"]),
    },
)
def test_ids_match_their_text_in_a_csv_file(cli, tmp_path, sql_type, ids):
    rows = f"('{ids[1]}', 2), ('{ids[0]}', 1)"
    write_parquet(
        tmp_path / "p", f"SELECT k::{sql_type} k, p::DOUBLE p FROM (VALUES {rows}) t(k, p)"
    )
    (tmp_path / "y.csv").write_text(f"k,y\n{ids[0]},1\n{ids[1]},2\n")
    get_pairing_refusal(cli, "y.csv:y", "p:p")
    options = ("--key", "k", "--adapt", "align")
    assert cli.run_json("score", "y.csv:y", "p:p", *options, env={"TZ": "Asia/Tokyo"})["score"] == 0


def test_a_manifest_keeps_types_and_partition_columns(cli, tmp_path):
    shutil.copy(CASES / "polars.parquet", tmp_path / "t.parquet")
    write_parquet(
        tmp_path / "runs/metric_version=1.10/0",
        """
        SELECT *, TIMESTAMPTZ '2026-03-01 10:30:00+01' recorded_at, {'seed': 3} labels FROM (VALUES
            ('a', 5 / 3, 't.parquet:y', 't.parquet:p', NULL, NULL),
            ('b', 0.1::FLOAT, NULL, NULL, [3], [3, 1]))
            t(id, score, target_file, prediction_file, target_shape, prediction_shape)
        """,
    )
    cli("version", "add", "1.10", "--affected")
    cli("import", "runs", "--trust")
    first, second = (cli.run_json("show", name) for name in "ab")
    assert (first["score"], first["reason"]) == (5 / 3, "retained_pair")
    assert (second["score"], second["reason"]) == (float(np.float32(0.1)), "unpaired_shapes")
    assert first["recorded_at"] == "2026-03-01T09:30:00.000000Z"
    assert first["labels"] == {"seed": "3"}


@parametrize_rows(
    "expression, expected_score",
    {
        "float32": ("0.1::FLOAT", float(np.float32(0.1))),
        "decimal": ("0.12345678901234567::DECIMAL(18, 17)", 0.12345678901234567),
        "infinity": ("'inf'::DOUBLE", "inf"),
    },
)
def test_a_manifest_keeps_the_exact_score(cli, tmp_path, expression, expected_score):
    write_parquet(tmp_path / "m", f"SELECT 7 id, {expression} score")
    cli("import", "m")
    assert cli.run_json("show", "7")["score"] == expected_score
