"""Sends manifest rows to the ledger: through `pairscore` if they name files, otherwise directly."""

import json
import os
import re
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pairscore.client import Client
from pairscore.endpoints import LocalLedger, TlsServer
from pairscore.errors import Error, UnavailableError
from pairscore.results import Record
from pairscore.wire import Params, omit_none

_EXIT_FAULT = 3
_CONNECTION_VARIABLES = {f"PAIRSCORE_{name}" for name in ("SERVER", "LEDGER", "CA", "TOKEN_FILE")}

# These errors concern the daemon or the caller, so every remaining row would also fail.
FATAL_CODES = frozenset(
    {"unavailable", "timeout", "untrusted_server", "unauthorized", "forbidden", "storage_failed"}
)


@dataclass(frozen=True)
class Submitter:
    client: Client
    directory: Path  # Contains the files, and receives the manifest.
    table_options: Sequence[tuple[str, str]]

    def _run_cli(self, arguments: list[str]) -> list[Any]:
        """Returns the JSON lines that `pairscore` prints. Errors omit `directory` from paths."""
        if (program := shutil.which("pairscore")) is None:
            remedy = "install it with `make install`, or from the package that `make deb` builds"
            raise UnavailableError(
                "unavailable", f"reading files requires pairscore on PATH; {remedy}"
            )
        endpoint, timeout = self.client.session.endpoint, self.client.session.timeout
        environment = {key: os.environ[key] for key in os.environ.keys() - _CONNECTION_VARIABLES}
        environment[f"PAIRSCORE_{'LEDGER' if isinstance(endpoint, LocalLedger) else 'SERVER'}"] = (
            str(endpoint)
        )
        if isinstance(
            endpoint, TlsServer
        ):  # Unlike arguments, the environment is private to the user.
            environment |= omit_none(
                {"PAIRSCORE_TOKEN": endpoint.token, "PAIRSCORE_CA": endpoint.ca_path}
            )
        options = [f"--timeout={timeout}"] if timeout else []
        for name, value in self.table_options:  # Without FILE=, an option applies to the manifest.
            options.append(f"--{name}={value if '=' in value[1:] else f'*={value}'}")
        process = subprocess.run(
            [program, "--json", *arguments, *options],
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
        )
        lines = [json.loads(line) for line in process.stdout.split("\n")[:-1]]
        if process.returncode == 0:
            return lines
        code = lines[-1].get("error", {}).get("code") if lines else None
        code = code or ("unavailable" if process.returncode == _EXIT_FAULT else "bad_request")
        message = (
            process.stderr.strip().removeprefix("pairscore: ").replace(f"{self.directory}/", "")
        )
        raise (UnavailableError if process.returncode == _EXIT_FAULT else Error)(
            code, message or f"pairscore exited with status {process.returncode}"
        )

    def _import_manifest(self, rows: list[Params], dry_run: bool) -> Record:
        """Like Client.import_artifacts. An error has `details["index"]` if its row is known."""
        path = self.directory / "manifest.jsonl"
        path.write_text("".join(f"{json.dumps(row)}\n" for row in rows))
        arguments = ["import", str(path), "--each", *(["--dry-run"] if dry_run else [])]
        try:
            *artifacts, totals = self._run_cli(arguments)
        except Error as error:
            if match := re.match(r"manifest\.jsonl[,:] line (\d+)[,:] ", error.message):
                error.details["index"] = int(match[1]) - 1
                error.message = error.message[match.end() :].removesuffix(". Nothing was imported")
            raise
        return Record(totals, artifacts=artifacts)

    def import_rows(
        self, rows: list[Params], dry_run: bool
    ) -> Iterator[Record | tuple[str, Error]]:
        """Yields the result of each import, and the id and the error of each row that fails.

        An import is atomic, so a failed one is repeated for the rows before and after the one that
        caused the error, or in halves if that row is unknown.
        """
        batches = [
            [row for row in rows if ("target_file" in row) == flag] for flag in (True, False)
        ]
        while batches:
            if not (batch := batches.pop()):
                continue
            try:
                if "target_file" in batch[0]:
                    yield self._import_manifest(batch, dry_run)
                else:
                    yield self.client.call("artifact.import", artifacts=batch, dry_run=dry_run)
            except Error as error:
                if error.code in FATAL_CODES:
                    raise
                index = error.details.get("index", 0 if len(batch) == 1 else None)
                if index is None:
                    batches += [batch[len(batch) // 2 :], batch[: len(batch) // 2]]
                else:
                    yield batch[index]["id"], error
                    batches += [batch[index + 1 :], batch[:index]]

    def amend_artifact(self, id: str, facts: Params, reason: str) -> None:
        if "target_file" not in facts:
            self.client.amend(id, reason=reason, **facts)
            return
        fields = {name: value for name, value in facts.items() if name != "labels"}
        fields |= {f"label.{name}": value for name, value in facts["labels"].items()}
        assignments = [f"{name}={value}" for name, value in fields.items()]
        self._run_cli(["amend", id, f"--reason={reason}", *assignments])
