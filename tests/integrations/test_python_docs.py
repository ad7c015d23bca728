"""The examples in docs/python.md run as written, in order."""

import re
import subprocess
import sys

from harness.paths import ROOT


def test_documented_examples_run(tmp_path):
    documentation = (ROOT / "docs" / "python.md").read_text()
    program = "\n".join(re.findall(r"```python\n(.*?)```", documentation, re.DOTALL))
    process = subprocess.run(
        [sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True
    )
    assert process.returncode == 0, process.stderr
    assert f"# {process.stdout.splitlines()[-1]}\n" in documentation
