"""Runs the command line as a user would."""

import json
import os
import subprocess

from harness.paths import BUILD
from harness.rpc import TIMEOUT_SECONDS


class CommandLine:
    """Runs in `directory`, with `environment` added to the process's own."""

    def __init__(self, directory, **environment):
        self.directory, self.environment = directory, environment

    def __call__(self, *arguments, status=0, env=None, **keywords):
        """Requires the exit status, unless that is None. Other keywords go to subprocess.run."""
        result = subprocess.run(
            [BUILD / "pairscore", *map(str, arguments)],
            env={**os.environ, **self.environment, **(env or {})},
            capture_output=True,
            timeout=TIMEOUT_SECONDS,
            **{"cwd": self.directory, "text": True, **keywords},
        )
        assert status in (None, result.returncode), (
            result.returncode,
            result.stdout,
            result.stderr,
        )
        return result

    def run_json_lines(self, *arguments, **keywords):
        output = self("--json", *arguments, **keywords).stdout
        return [json.loads(line) for line in output.splitlines()]

    def run_json(self, *arguments, **keywords):
        (result,) = self.run_json_lines(*arguments, **keywords)
        return result
