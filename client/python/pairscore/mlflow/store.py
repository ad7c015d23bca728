"""Opens an MLflow tracking store, and reads what both `import` and `sync` need from it."""

import contextlib
import sqlite3
import urllib.parse
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import mlflow
from mlflow import MlflowClient
from mlflow.entities import Experiment, LoggedModel
from mlflow.utils.file_utils import local_file_uri_to_path


def _is_sqlite_store(uri: str) -> bool:
    from sqlalchemy import make_url  # mlflow-skinny has no SQL stores, and does not install it.

    path = Path(make_url(uri).database or "").resolve()
    try:
        with contextlib.closing(sqlite3.connect(f"{path.as_uri()}?mode=rw", uri=True)) as database:
            database.execute("SELECT 1 FROM experiments")
    except sqlite3.DatabaseError:
        return False
    return True


def _is_file_store(uri: str) -> bool:
    return any(Path(local_file_uri_to_path(uri)).glob("*/meta.yaml"))


def open_store(uri: str | None = None) -> MlflowClient:
    """Raises ValueError for a local path without a store, where MlflowClient would create one."""
    uri = uri or mlflow.get_tracking_uri()
    scheme = urllib.parse.urlsplit(uri).scheme.partition("+")[0]
    is_store = {"sqlite": _is_sqlite_store, "file": _is_file_store, "": _is_file_store}.get(scheme)
    if is_store and not uri.startswith("databricks") and not is_store(uri):
        remedy = "specify sqlite:///FILE or a directory with --tracking-uri or $MLFLOW_TRACKING_URI"
        raise ValueError(f"cannot open an existing MLflow store at {uri}; {remedy}")
    return MlflowClient(uri)


def iterate_pages(search: Callable[..., Any], **arguments: Any) -> Iterator[Any]:
    token = None
    while True:
        page = search(page_token=token, **arguments)
        yield from page
        if not (token := page.token):
            return


def list_experiments(tracking: MlflowClient) -> list[Experiment]:
    return list(iterate_pages(tracking.search_experiments))


def list_logged_models(tracking: MlflowClient) -> list[LoggedModel]:
    """Searches all experiments, because a run may evaluate a model of another experiment."""
    ids = [experiment.experiment_id for experiment in list_experiments(tracking)]
    return list(iterate_pages(tracking.search_logged_models, experiment_ids=ids)) if ids else []
