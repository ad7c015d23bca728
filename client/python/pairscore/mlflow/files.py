"""Finds and downloads a run's files. `pairscore import` reads them, so this module parses none.

The exception is a PyTorch file, which only PyTorch can load. It is converted to safetensors.
"""

import json
import posixpath
import struct
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
from mlflow import MlflowClient
from mlflow.entities import Run

from pairscore.arrays import convert_array
from pairscore.wire import BFLOAT16

_LISTED_NAMES_MAX = 10


class ArrayLocation(NamedTuple):
    file: str
    member: str | None  # A column of a table, or a key of an archive.


class MissingFileError(Exception):
    """The run has no such file. The message says what the run has instead."""


def _convert_torch_file(path: Path, member: str | None) -> Path:
    import torch

    content = torch.load(path, map_location="cpu", weights_only=True)
    if isinstance(content, Mapping):
        if member is None and len(content) == 1:
            (member,) = content
        if member not in content:
            raise ValueError(f"select one of the keys {list(content)} with FILE:KEY")
        content = content[member]
    elif member is not None:
        raise ValueError(f"the file contains a single array; omit {':' + member!r}")

    array = np.asarray(convert_array(member or path.name, content))
    name = "BF16" if array.dtype == BFLOAT16 else f"{array.dtype.kind.upper()}{array.itemsize * 8}"
    entry = {"dtype": name, "shape": array.shape, "data_offsets": [0, array.nbytes]}
    header = json.dumps({"array": entry}).encode()
    with tempfile.NamedTemporaryFile(dir=path.parent, prefix=f"{path.name}.", delete=False) as file:
        file.write(struct.pack("<Q", len(header)) + header)
        file.write(array.tobytes())
    return Path(file.name)


class RunFiles:
    """The files of one run. Each directory is listed at most once."""

    def __init__(self, tracking: MlflowClient, run: Run) -> None:
        self._tracking = tracking
        self._run_id: str = run.info.run_id
        self._artifact_uri: str = run.info.artifact_uri
        self._listings: dict[str, dict[str, None]] = {}  # Each is an ordered set of paths.

    def _list_directory(self, directory: str) -> dict[str, None]:
        if directory not in self._listings:
            entries = self._tracking.list_artifacts(self._run_id, directory or None)
            self._listings[directory] = dict.fromkeys(entry.path for entry in entries)
        return self._listings[directory]

    def _explain_missing_file(self, file: str) -> str:
        directory = posixpath.dirname(file)
        if paths := list(self._list_directory(directory) or self._list_directory("")):
            return f"the run has no file {file!r}; its files include {paths[:_LISTED_NAMES_MAX]}"
        return (
            f"the run has no files at {self._artifact_uri}; if it had some and the store was "
            "moved, restore that location or replace it with a symbolic link"
        )

    def find_array(self, spec: str) -> ArrayLocation:
        """Resolves FILE[:MEMBER]. Both may contain colons, so the longest existing FILE is used."""
        parts = spec.split(":")
        for count in range(len(parts), 0, -1):
            file = posixpath.normpath(":".join(parts[:count]))
            if file in self._list_directory(posixpath.dirname(file)):
                return ArrayLocation(file, ":".join(parts[count:]) or None)
        raise MissingFileError(self._explain_missing_file(file))

    def download_file(self, file: str, directory: Path) -> Path:
        """MLflow keeps only the base name, so each source directory has its own destination."""
        destination = directory / self._run_id / posixpath.dirname(file)
        destination.mkdir(parents=True, exist_ok=True)
        return Path(self._tracking.download_artifacts(self._run_id, file, str(destination)))


class Downloads:
    """The files of one batch, in `directory`. Each is downloaded once."""

    def __init__(self, directory: Path) -> None:
        self._directory, self.byte_count = directory, 0
        self._paths: dict[tuple[RunFiles, str], Path] = {}

    def fetch_input(self, files: RunFiles, location: ArrayLocation) -> str:
        """Returns the input for `pairscore`. Raises ValueError on any failure."""
        try:
            if (path := self._paths.get((files, location.file))) is None:
                path = files.download_file(location.file, self._directory)
                self._paths[files, location.file] = path
                self.byte_count += sum(part.stat().st_size for part in (path, *path.rglob("*")))
            if path.suffix.lower() in (".pt", ".pth"):
                return str(_convert_torch_file(path, location.member))
        except Exception as cause:  # Exception types vary by artifact store and file.
            raise ValueError(f"cannot read {location.file}: {cause}") from cause
        return f"{path}:{location.member}" if location.member else str(path)
