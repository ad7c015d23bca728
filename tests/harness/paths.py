"""Where the checkout, the programs under test and the third-party data are."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("PAIRSCORE_BUILD", ROOT / "build")).resolve()
SHARED_DATA = ROOT.parent / "shared" / "data"

# The sanitizers that the programs were built with, such as "address,undefined".
SANITIZE = os.environ.get("PAIRSCORE_SANITIZE", "")
