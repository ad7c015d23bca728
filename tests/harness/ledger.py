"""Accesses a ledger's files directly, bypassing the daemon."""

import contextlib
import hashlib
import sqlite3
import struct


@contextlib.contextmanager
def open_read_transaction(ledger):
    """Yields a read-only connection that holds a snapshot of the ledger."""
    with contextlib.closing(sqlite3.connect(f"file:{ledger}?mode=ro", uri=True)) as database:
        database.execute("BEGIN").execute("SELECT count(*) FROM sqlite_schema").fetchall()
        yield database


def query_rows(ledger, sql, *values):
    """Returns the result rows as dictionaries."""
    with open_read_transaction(ledger) as database:
        database.row_factory = sqlite3.Row
        return [dict(row) for row in database.execute(sql, values)]


def execute_script(ledger, script):
    with contextlib.closing(sqlite3.connect(ledger)) as database:
        database.executescript(script)


def find_files_containing(ledger, data):
    """Returns the names of the files in the ledger's directory that contain `data`."""
    files = (file for file in ledger.parent.iterdir() if file.is_file())
    return [file.name for file in files if data in file.read_bytes()]


def download_backup(client, path):
    """Writes a backup to `path`, and returns the result of the `backup` call."""
    result = client.call("backup")
    with path.open("wb") as file:
        while data := client.call("backup.read", offset=file.tell())["data"]:
            assert len(data) <= 4 << 20
            file.write(data)
    return result


def rewrite_chain(ledger):
    """Recomputes every hash, following the specification in docs/ledger.md."""

    def encode_cell(position, value):
        if isinstance(value, int | float):
            is_integer = isinstance(value, int)
            return struct.pack(
                "<BBq" if is_integer else "<BBd", position, 1 if is_integer else 2, value
            )
        tag, data = (3, value.encode()) if isinstance(value, str) else (4, value)
        return struct.pack("<BBI", position, tag, len(data)) + data

    previous = bytes(32)
    with contextlib.closing(sqlite3.connect(ledger)) as database, database:
        for row in database.execute("SELECT * FROM entries ORDER BY seq").fetchall():
            cells = [
                encode_cell(i, value) for i, value in enumerate(row) if i != 1 and value is not None
            ]
            previous = hashlib.sha256(previous + b"".join(cells)).digest()
            database.execute("UPDATE entries SET hash = ? WHERE seq = ?", (previous, row[0]))
