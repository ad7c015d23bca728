"""Imports historical MLflow metrics into the ledger, and writes their statuses back to the runs."""

from pairscore.mlflow.importing import ImportSummary, import_runs
from pairscore.mlflow.syncing import SyncSummary, sync_runs

__all__ = ["ImportSummary", "SyncSummary", "import_runs", "sync_runs"]
