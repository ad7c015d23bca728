"""Writes small valid inputs into CORPUS/TARGET/, for each fuzzer to start from."""

import subprocess
import sys
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1]))

from harness.rpc import encode_request
from harness.samples import MIXED, PAIR, RETAINED, TARGET, make_import

IDS = {"target_ids": np.array(["a", "é", "c"]), "prediction_ids": ["c", "a", "é"]}
TAGS = {"id": "run", "evaluation": "e", "labels": {"k": "v", "epoch": 3, "rate": 0.5}}
EVIDENCE = MIXED | {"target_sha256": "ab" * 32, "prediction_sha256": "cd" * 32}
PART = {"id": "p", "metric": "mse", "n": 3, "sums": b"\0", "ids": [1, 2, 3], "evidence": EVIDENCE}
FACTS = EVIDENCE | {"residual_shape": "torch.Size([3, 1])", "recorded_at": "1 March 2026 9:30 PM"}
FILTERS = {"status": ["hold"], "label": "k=v", "sha256": "ab" * 32, "since": 1.5, "newest": True}

CALLS = [
    ("score", PAIR | IDS | TAGS | {"adapt": ["align"], "metric": ["mse", "r2"], "retain": True}),
    ("score", {"target": {"ref": "a"}, "prediction": [[1], [2.5]], "supersedes": "a"}),
    ("part", PAIR | {"weights": TARGET.astype(">f4"), "metric": "weighted-mse"}),
    ("merge", {"parts": [PART], "n": 3}),
    ("diagnose", PAIR | {"target_ids": np.arange(3), "prediction_ids": [0, 1, 2]}),
    ("array.put", {"name": "a", "array": TARGET}),
    ("array.get", {"id": "a", "input": "target"}),
    ("array.drop", {"sha256": "ab" * 32, "reason": "r"}),
    ("version.add", {"names": ["v"], "affected": True, "accept": "column,widen", "note": "n"}),
    ("artifact.import", {"artifacts": [make_import("a", **FACTS, **RETAINED)], "dry_run": True}),
    ("artifact.amend", {"id": "a", "reason": "r", "set": FACTS | {"n": None}}),
    ("artifact.recompute", {"ids": "a", "adapt": "widen", "limit": 5, "after": 2}),
    ("artifact.list", FILTERS | {"decision": "rejected", "as_of": "2026-03-01T09:30:00+01:00"}),
    ("gate", {"ids": ["a", b"b"]}),
    ("verify", {"head": "ab" * 32}),
    ("token.add", {"name": "t", "role": "read"}),
    ("auth", {"token": "t"}),
    ("backup.read", {"offset": 0}),
]

corpus = Path(sys.argv[1])
for target in ("frame", "request"):
    (corpus / target).mkdir(parents=True, exist_ok=True)
    for number, call in enumerate(CALLS):
        (corpus / target / f"seed-{number}").write_bytes(encode_request(*call))
for script in Path(__file__).parent.glob("*_seeds.py"):
    subprocess.run([sys.executable, script, corpus], check=True)
