"""Writes Parquet with the build's DuckDB library, because Debian's Python has no pyarrow."""

import ctypes
import functools
import tempfile
from pathlib import Path

from harness.paths import BUILD


@functools.cache
def connect_duckdb():
    library = ctypes.CDLL(BUILD / "duckdb/libduckdb.so")
    database, connection = ctypes.c_void_p(), ctypes.c_void_p()
    assert library.duckdb_open(None, ctypes.byref(database)) == 0
    assert library.duckdb_connect(database, ctypes.byref(connection)) == 0
    return library, connection


def write_parquet(path, query, options=""):
    """Writes the result of `query` to `path`. `options` are those of COPY, each after a comma."""
    library, connection = connect_duckdb()
    with tempfile.NamedTemporaryFile() as output:
        sql = f"COPY ({query}) TO '{output.name}' (FORMAT parquet{options})"
        assert library.duckdb_query(connection, sql.encode(), None) == 0, sql
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(Path(output.name).read_bytes())
