"""Recovers MLflow scores that a broadcasting metric computed. Run it in an empty directory."""

import tempfile
from collections.abc import Callable
from pathlib import Path

import pairscore
import torch
from mlflow import MlflowClient
from pairscore.mlflow import import_runs, sync_runs

Metric = Callable[[torch.Tensor, torch.Tensor], torch.Tensor]


def compute_broadcast_mse(target: torch.Tensor, prediction: torch.Tensor) -> torch.Tensor:
    return ((prediction - target) ** 2).mean()  # (n, 1) - (n,) broadcasts to (n, n).


def compute_paired_mse(target: torch.Tensor, prediction: torch.Tensor) -> torch.Tensor:
    if prediction.shape != (len(target), 1) or target.ndim != 1:
        raise ValueError("expected one prediction for each target")
    return ((prediction[:, 0] - target) ** 2).mean()


VERSIONS: dict[str, Metric] = {"b40c3e1": compute_broadcast_mse, "5a9d207": compute_paired_mse}

# 1. Train a model.
torch.manual_seed(0)
x = torch.randn(400, 3)
y = x @ torch.tensor([2.0, -1.0, 0.5]) + 0.1 * torch.randn(400)
model = torch.nn.Linear(3, 1)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
for _ in range(100):
    optimizer.zero_grad()
    torch.autograd.backward(compute_paired_mse(y[:300], model(x[:300])))
    optimizer.step()
target, prediction = y[300:], model(x[300:]).detach()

# 2. Log its score to MLflow with each version of the metric.
tracking = MlflowClient("sqlite:///mlflow.db")
experiment = tracking.create_experiment("example", Path("artifacts").resolve().as_uri())


def log_run(name: str, commit: str, log_pair: bool) -> str:
    tags = {"mlflow.source.git.commit": commit}
    run_id: str = tracking.create_run(experiment, tags=tags, run_name=name).info.run_id
    tracking.log_metric(run_id, "val_mse", VERSIONS[commit](target, prediction).item())
    tracking.log_param(run_id, "y_shape", target.shape)
    tracking.log_param(run_id, "output_shape", prediction.shape)
    if log_pair:
        with tempfile.TemporaryDirectory() as directory:
            torch.save({"y": target, "output": prediction}, f"{directory}/pair.pt")
            tracking.log_artifact(run_id, f"{directory}/pair.pt")
    tracking.set_terminated(run_id)
    return run_id


run_ids = {
    "affected, pair retained": log_run("retained", "b40c3e1", log_pair=True),
    "affected, pair missing": log_run("missing", "b40c3e1", log_pair=False),
    "unaffected": log_run("unaffected", "5a9d207", log_pair=True),
}

with pairscore.connect("pairscore.db") as client:
    # 3. Check each version of the metric for pairing faults, and register it.
    for commit, metric in VERSIONS.items():
        report = pairscore.check_loss(metric)
        report.register(client, commit)
        print(f"{commit} is {'unaffected' if report else 'affected'}")

    # 4. Import the runs, recompute the recomputable scores, and write the statuses to MLflow.
    import_runs(
        client,
        tracking,
        metrics={"val_mse": "mse"},
        params={"target_shape": "y_shape", "prediction_shape": "output_shape"},
        target_artifact="pair.pt:y",
        prediction_artifact="pair.pt:output",
        trust=True,
        trust_commits=True,
    )
    for row in client.recompute(adapt=["column", "widen"]).recomputed:
        print(f"{row.previous_score:.2f} was {row.explains}; the paired score is {row.score:.2f}")
    sync_runs(client, tracking)

    # 5. Gate each run on the artifact ids in its tags.
    for name, run_id in run_ids.items():
        tags = tracking.get_run(run_id).data.tags
        status, original_id = tags["pairscore.val_mse.status"], tags["pairscore.val_mse.id"]
        summary = f"{name}: {status}, {'passes' if client.gate(original_id) else 'fails'} the gate"
        replacement_id = tags.get("pairscore.val_mse.replacement_id")
        if replacement_id and client.gate(replacement_id):
            summary += "; its replacement passes"
        print(summary)
