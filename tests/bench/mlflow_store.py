"""An MLflow tracking store on SQLite, which is the peer for recording scores."""

import contextlib
import logging

import mlflow
from measurement import make_temporary_directory

MLFLOW_NAME = f"MLflow {mlflow.__version__}"


@contextlib.contextmanager
def create_tracking_store():
    """Yields a client of a new store, and the id of an experiment in it."""
    logging.disable(logging.INFO)
    with make_temporary_directory() as directory:
        client = mlflow.MlflowClient(f"sqlite:///{directory}/mlflow.db")
        yield client, client.create_experiment("bench", str(directory / "artifacts"))
