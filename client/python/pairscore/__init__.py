"""Exact, shape-checked regression scores, with a ledger of evidence.

with pairscore.connect() as client:
    result = client.score(y, model(x), adapt=["column", "widen"])
    print(result.score, result.id)
"""

from pairscore.batches import Batches
from pairscore.client import Client, connect
from pairscore.errors import ContractError, Error, UnavailableError
from pairscore.inputs import ref
from pairscore.loss import LossReport, check_loss
from pairscore.results import Artifact, ArtifactList, Record, Verdict

__all__ = [
    "Artifact",
    "ArtifactList",
    "Batches",
    "Client",
    "ContractError",
    "Error",
    "LossReport",
    "Record",
    "UnavailableError",
    "Verdict",
    "check_loss",
    "connect",
    "ref",
]
