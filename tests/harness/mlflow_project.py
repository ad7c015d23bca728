"""A git repository whose scripts log to a real MLflow store, each from its own process."""

import multiprocessing
import runpy
import subprocess
import textwrap

import numpy as np
from mlflow import MlflowClient

TARGET, COLUMN = np.array([1.0, 2, 3]), np.array([[2.0], [2], [1]])
PAIRED, ALL_PAIRS = 5 / 3, float(np.mean((COLUMN - TARGET) ** 2))

METRIC_SOURCES = {
    "broken": "compute_mse = lambda y, p: float(((p - y) ** 2).mean())\n",
    "sound": "compute_mse = lambda y, p: float(((p[:, 0] - y) ** 2).mean())\n",
}

SCRIPT_PREFIX = """\
import os, sys, tempfile, time
import mlflow, numpy as np, pandas as pd
os.chdir(os.path.dirname(__file__))
exec(open("metric.py").read())
mlflow.set_tracking_uri({uri!r})
mlflow.set_experiment("prices")
y, p = np.array({target}), np.array({column})

def log_file(name, write):
    with tempfile.TemporaryDirectory() as directory:
        write(os.path.join(directory, os.path.basename(name)))
        mlflow.log_artifacts(directory, os.path.dirname(name) or None)

def log_pair(name="pair.npz", y=y, p=p):
    log_file(name, lambda path: np.savez(path, y=y, p=p))

def log_text(name, text):
    log_file(name, lambda path: open(path, "w").write(text))
"""

# Importing these takes seconds, so each process is forked from a server that has imported them.
PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload(
    ["git", "mlflow.store.tracking.sqlalchemy_store", "pandas.io.parquet"]
)


class Project:
    """`commits` has the hashes of "broken" and "sound". "broken" is checked out."""

    def __init__(self, directory, uri):
        self.directory, self.uri, self.commits = directory, uri, {}
        self.tracking = MlflowClient(uri)
        self.experiment = self.tracking.create_experiment("prices", (directory / "runs").as_uri())
        self.run_git("init")
        for name in ("sound", "broken"):
            self.write_metric(name)
            self.run_git("add", "metric.py")
            self.run_git("commit", "--message", name)
            self.run_git("branch", name)
            self.commits[name] = self.run_git("rev-parse", "HEAD")

    def run_git(self, *arguments):
        command = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com", *arguments]
        options = {"cwd": self.directory, "check": True, "capture_output": True, "text": True}
        return subprocess.run(command, **options).stdout.strip()

    def write_metric(self, name):
        (self.directory / "metric.py").write_text(METRIC_SOURCES[name])

    def run_script(self, source):
        script = self.directory / "train.py"
        prefix = SCRIPT_PREFIX.format(uri=self.uri, target=TARGET.tolist(), column=COLUMN.tolist())
        script.write_text(prefix + textwrap.dedent(source))
        process = PROCESSES.Process(target=runpy.run_path, args=(str(script),))
        process.start()
        process.join()
        assert process.exitcode == 0

    def log_runs(self, **source_by_name):
        """Executes each source in a new run of that name. Returns the ids of the runs."""
        self.run_script(
            "".join(
                f"with mlflow.start_run(run_name={name!r}):\n"
                f"{textwrap.indent(textwrap.dedent(source), '    ')}\n"
                for name, source in source_by_name.items()
            )
        )
        ids = {run.info.run_name: run.info.run_id for run in self.search_runs()}
        return [ids[name] for name in source_by_name]

    def log_run(self, source, name="run"):
        return self.log_runs(**{name: source})[0]

    def resume_run(self, run_id, source):
        self.run_script(f"with mlflow.start_run({run_id!r}):\n    {source}\n")

    def search_runs(self, filter="", order_by=None):
        return self.tracking.search_runs([self.experiment], filter, order_by=order_by)
