"""Creates a git repository and an MLflow store with a broadcasting bug in their history.

Run it in an empty directory. The tags `bug` and `fix` mark the commits that add and remove the bug.
"""

import subprocess
import sys
from pathlib import Path

TRAINING_SCRIPT = """\
import sys, tempfile
import mlflow, numpy as np, pandas as pd
from metric import compute_mse

random = np.random.default_rng(0)
x = random.normal(size=(400, 4))
y = x @ [2.0, -1.0, 0.5, 0.3] + 0.1 * random.normal(size=400)
for feature_count in map(int, sys.argv[1:]):
    weights = np.linalg.lstsq(x[:300, :feature_count], y[:300, None])[0]
    target, prediction = y[300:], x[300:, :feature_count] @ weights
    name = f"features-{feature_count}"
    with mlflow.start_run(run_name=name), tempfile.TemporaryDirectory() as directory:
        mlflow.log_metric("val_mse", compute_mse(target, prediction))
        pair = pd.DataFrame({"y": target, "prediction": prediction[:, 0]})
        pair.to_parquet(f"{directory}/val.parquet")
        mlflow.log_artifacts(directory)
"""


def run_git(*arguments: str) -> None:
    identity = ["-c", "user.name=Example", "-c", "user.email=example@example.com"]
    subprocess.run(["git", *identity, *arguments], check=True, stdout=subprocess.DEVNULL)


def commit_metric(tag: str, residual: str) -> None:
    source = f"def compute_mse(target, prediction):\n    return (({residual}) ** 2).mean()\n"
    Path("metric.py").write_text(source)
    run_git("add", "metric.py", "train.py")
    run_git("commit", "--message", tag)
    run_git("tag", tag)


def train_models(*feature_counts: str) -> None:
    subprocess.run([sys.executable, "-B", "train.py", *feature_counts], check=True)


run_git("init", "--initial-branch=main")
Path("train.py").write_text(TRAINING_SCRIPT)
commit_metric("start", "prediction[:, 0] - target")
train_models("1")
commit_metric("bug", "prediction - target")  # (n, 1) - (n,) broadcasts to (n, n).
train_models("2", "4")
commit_metric("fix", "prediction.ravel() - target")
commit_metric("latest", "target - prediction.ravel()")
train_models("3")
