"""The ledger that release 0.1.0 wrote, and a model of what rules revision 2 changes in it."""

import functools
import json
import lzma
import math
import sys

from harness.ledger import execute_script, rewrite_chain
from harness.paths import ROOT

CASES = ROOT / "tests" / "cases"
INPUTS = ("target", "prediction")
WRAPPING_DTYPES = {"int8", "int16", "uint8", "uint16", "uint32", "uint64"}


@functools.cache
def read_fixture(suffix):
    return lzma.decompress((CASES / f"ledger-format-1.{suffix}.xz").read_bytes())


def write_released_ledger(directory):
    ledger = directory / "ledger.db"
    ledger.write_bytes(read_fixture("db"))
    return ledger


@functools.cache
def load_released_data():
    """What the release returned for the ledger. Callers must not modify the result."""
    return json.loads(read_fixture("json"))


def matches_score(old, computed):
    """The fixture has no 16-bit floats, so the tolerance is always 1e-5."""
    if computed is None or not math.isfinite(old):
        return False
    digit_count = next(count for count in range(2, 18) if float(f"{old:.{count}g}") == old)
    return (
        abs(old - computed) <= 1e-5 * abs(computed) or float(f"{computed:.{digit_count}g}") == old
    )


def predict_import_reason(artifact):
    """For an import that is valid under revision 1."""
    evidence, score = artifact["evidence"], float(artifact["score"])
    shapes = [evidence[f"{input}_shape"] for input in INPUTS]
    sizes = [math.prod(shape) for shape in shapes if shape is not None and -1 not in shape]
    if abs(score) == sys.float_info.max or len(set(sizes)) > 1 or 0 in [*sizes, evidence["n"]]:
        return "contradicted"

    pair = evidence.get("retained", {})
    has_pair = all(pair.get(f"{input}_sha256") for input in INPUTS)
    is_confirmed = has_pair and matches_score(score, pair["score"])
    if has_pair and not is_confirmed:
        is_disowned = not pair["trusted"] and any(
            "trusted" in (event["fields"] or []) for event in artifact["history"]
        )
        if not is_disowned or matches_score(score, pair["all_pairs"]):
            return "contradicted"

    is_widened = any(item["adapter"] == "widen" for item in evidence["normalization"])
    may_wrap = {evidence[f"{input}_dtype"] for input in INPUTS} <= WRAPPING_DTYPES
    return "outside_contract" if may_wrap and not is_widened and not is_confirmed else None


def predict_recomputation_reason(artifact, artifacts):
    source = artifacts[artifact["lineage"]["ancestors"][-1]["id"]]
    evidence = source["evidence"]
    has_matching_digests = all(
        evidence[f"{input}_sha256"] == evidence["retained"][f"{input}_sha256"] for input in INPUTS
    )
    is_justified = artifact["explains"] != "neither" or has_matching_digests or "note" in artifact
    return None if is_justified and source["reason"] != "retracted" else "source_in_doubt"


@functools.cache
def predict_upgrade():
    """Maps each id that the upgrade puts on hold, in ledger order, to its new reason."""
    artifacts, reasons = load_released_data()["artifacts"], {}
    for artifact in sorted(artifacts.values(), key=lambda artifact: artifact["seq"]):
        if artifact["kind"] == "import" and artifact["status"] == "valid":
            reasons[artifact["id"]] = predict_import_reason(artifact)
        elif artifact["reason"] == "recomputed":
            reasons[artifact["id"]] = predict_recomputation_reason(artifact, artifacts)
    return {id: reason for id, reason in reasons.items() if reason}


def apply_upgrade(value):
    """Returns a copy in which every record about a reclassified artifact has its new status."""
    if isinstance(value, list):
        return [apply_upgrade(item) for item in value]
    if not isinstance(value, dict):
        return value
    reason = predict_upgrade().get(value.get("id"))
    changes = {"status": "hold", "reason": reason, "publishable": 0} if reason else {}
    return {key: changes.get(key, apply_upgrade(item)) for key, item in value.items()}


def link_successor(ledger, id, successor_id):
    """Records `supersedes` without comparing the metrics, as release 0.1.0 does."""
    execute_script(
        ledger,
        f"UPDATE entries SET supersedes = '{id}', source = (SELECT seq FROM entries WHERE id = "
        f"'{id}') WHERE id = '{successor_id}'",
    )
    rewrite_chain(ledger)
