"""Loads tests/cases/, with arrays as NumPy arrays and "nan" and "inf" as floats."""

import json
import struct

import numpy as np
import pytest

from harness.paths import ROOT


def get_bits(number):
    """Returns the IEEE 754 encoding, so that -0.0 differs from 0.0 and a NaN equals itself."""
    return struct.pack(">d", number).hex()


def _decode_object(fields):
    if fields.keys() == {"dtype", "values"}:
        return np.array(fields["values"], dtype=fields["dtype"])
    if isinstance(fields.get("target"), list):
        fields |= {name: np.array(fields[name]) for name in ("target", "prediction")}
    if fields.get("score") == "score_overflow":
        fields["refusal"] = fields.pop("score")
    elif "score" in fields:
        fields["score"] = float(fields["score"])
    return fields


def load_cases(*names):
    """A scoring case has `target`, `prediction`, optionally `adapt`, and `score` or `refusal`."""
    texts = [(ROOT / "tests" / "cases" / f"{name}.json").read_text() for name in names]
    return [case for text in texts for case in json.loads(text, object_hook=_decode_object)]


def parametrize_cases(*names):
    """Runs the test once per case, passed as `case`."""
    return pytest.mark.parametrize("case", load_cases(*names), ids=lambda case: case["name"])
