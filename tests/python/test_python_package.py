"""The package installs with pip, and works without the checkout."""

import os
import shutil
import subprocess
import sys

import pytest
from harness.paths import ROOT

PIP_COMMAND = [sys.executable, "-m", "pip", "--quiet", "--no-cache-dir"]
OFFLINE_OPTIONS = ["--no-index", "--no-deps", "--no-build-isolation"]
CHECK_INSTALLATION = """
import importlib.metadata, pathlib, pairscore
package = pathlib.Path(pairscore.__file__).parent
assert package.parent.name == "site" and (package / "py.typed").exists()
assert (package / "mlflow" / "__main__.py").exists()
with pairscore.connect() as client:
    print(client.score([1, 2, 3], [2, 2, 1]).score)
    assert importlib.metadata.version("pairscore") == client.ping().version
"""


def run_command(*command, **keywords):
    process = subprocess.run(command, capture_output=True, text=True, **keywords)
    assert process.returncode == 0, process.stderr
    return process.stdout


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_installed_package_is_self_contained(source, tmp_path):
    checkout, site = tmp_path / "checkout", tmp_path / "site"
    ignored = shutil.ignore_patterns("build", "*.egg-info", "__pycache__")
    for directory in ("client/python", "schema"):
        shutil.copytree(ROOT / directory, checkout / directory, symlinks=True, ignore=ignored)
    if source == "wheel":
        run_command(
            *PIP_COMMAND,
            "wheel",
            *OFFLINE_OPTIONS,
            "--wheel-dir",
            tmp_path,
            checkout / "client" / "python",
        )
        (requirement,) = tmp_path.glob("pairscore-*-py3-none-any.whl")
    else:
        git = ["git", "-C", checkout, "-c", "user.name=test", "-c", "user.email=test@localhost"]
        for step in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Package"]):
            run_command(*git, *step)
        requirement = f"git+{checkout.as_uri()}#subdirectory=client/python"
    run_command(*PIP_COMMAND, "install", *OFFLINE_OPTIONS, "--target", site, requirement)
    shutil.rmtree(checkout)

    method_table = site / "pairscore" / "methods.def"
    assert not method_table.is_symlink()
    assert method_table.read_bytes() == (ROOT / "schema" / "methods.def").read_bytes()

    environment = os.environ | {"PYTHONPATH": str(site)}
    output = run_command(sys.executable, "-c", CHECK_INSTALLATION, cwd=tmp_path, env=environment)
    assert output == f"{5 / 3}\n"
