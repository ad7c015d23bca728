"""`pairscore.torch.Metric` in a Lightning Trainer, and in two processes."""

import contextlib
import hashlib
import json
import os
import re
import subprocess
import sys

import pairscore
import pytest

pytest.importorskip("lightning", reason="only the latest environment has Lightning")

from harness import lightning_model
from harness.exact import compute_exact_score
from harness.lightning_model import Model, make_dataset, make_trainer
from harness.paths import ROOT
from pairscore.torch import Metric
from torch.utils.data import DataLoader

pytestmark = pytest.mark.filterwarnings("ignore:::lightning")


@pytest.fixture
def client(daemon):
    with pairscore.connect(server=daemon.url, adapt="widen") as client:
        yield client


def compute_expected_score(row_count, metric="mse"):
    _, target, prediction = make_dataset(row_count).tensors
    return compute_exact_score(metric, target.double().numpy(), prediction.double().numpy())


def test_trainer_records_one_artifact_per_epoch_and_none_for_the_sanity_check(client):
    first_seq = client.score([1], [2]).seq
    loader, trainer = DataLoader(make_dataset(21), batch_size=4), make_trainer(max_epochs=2)
    model = Model(Metric(client, n=21, evaluation="fit"), has_ids=True)
    trainer.fit(model, loader, loader)
    artifacts = client.list_artifacts(evaluation="fit")
    assert [(a.seq - first_seq, a.labels) for a in artifacts] == [
        (1, {"stage": "validate", "epoch": "0", "step": "6"}),
        (2, {"stage": "validate", "epoch": "1", "step": "12"}),
    ]
    assert {a.score for a in artifacts} == {compute_expected_score(21)}
    assert trainer.callback_metrics["score"].item() == artifacts[1].score
    assert model.metric.result.id == artifacts[1].id


def test_training_steps_are_logged_but_only_the_epoch_is_recorded(client):
    class TrainingModel(Model):
        def training_step(self, batch, batch_index):
            self.metric(batch[2], batch[1])
            self.log("score", self.metric, on_step=True, on_epoch=True)
            return self.offset**2

    dataset, trainer = make_dataset(21), make_trainer(max_epochs=1, limit_val_batches=0)
    trainer.fit(TrainingModel(Metric(client, "mae")), DataLoader(dataset, batch_size=4))
    (artifact,) = client.list_artifacts()
    assert (artifact.score, artifact.labels["stage"]) == (
        compute_expected_score(21, "mae"),
        "train",
    )
    _, target, prediction = dataset[20]
    assert trainer.callback_metrics["score_step"].item() == abs(prediction.item() - target.item())


def test_rows_of_the_sanity_check_are_discarded_without_reset(client):
    class ManualModel(Model):
        def validation_step(self, batch, batch_index):
            self.metric.update(batch[2], batch[1])

        def on_validation_epoch_end(self):
            self.log("score", self.metric.compute())

    loader = DataLoader(make_dataset(21), batch_size=4)
    make_trainer(max_epochs=1).fit(ManualModel(Metric(client)), loader, loader)
    assert [artifact.score for artifact in client.list_artifacts()] == [compute_expected_score(21)]


def test_documented_example_runs(daemon, tmp_path, monkeypatch):
    documentation = (ROOT / "docs" / "python.md").read_text()
    (example,) = re.findall(r"```py\n(.*?)```", documentation, re.DOTALL)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PAIRSCORE_SERVER", daemon.url)
    exec(example, {})
    (artifact,) = daemon.connect().list_artifacts(evaluation="validation")
    assert artifact["evidence"]["n"] == 9


def test_two_processes_give_the_single_process_score_or_a_refusal(client, daemon, tmp_path):
    command = [sys.executable, lightning_model.__file__, daemon.url, tmp_path / "store"]
    environment = os.environ | {"MASTER_ADDR": "127.0.0.1", "GLOO_SOCKET_IFNAME": "lo"}
    with contextlib.ExitStack() as stack:
        processes = []
        for rank in "01":
            options = {"env": environment | {"LOCAL_RANK": rank}, "cwd": tmp_path}
            process = subprocess.Popen(command, stdout=subprocess.PIPE, **options)
            processes.append(stack.enter_context(process))
            stack.callback(process.kill)
        outcomes = [json.loads(process.communicate(timeout=300)[0]) for process in processes]

    scores = {
        "trainer, even": compute_expected_score(22),
        "trainer, padded, ids": compute_expected_score(21),
        "loop, even, n": compute_expected_score(22),
        "loop, padded, ids": compute_expected_score(21),
        "loop, padded, median": compute_expected_score(21, "median-ae"),
    }
    refusals = {
        "trainer, padded": "id_mismatch",
        "trainer, padded, n": "length_mismatch",
        "loop, even": "id_mismatch",
        "loop, even, duplicate id": "id_mismatch",
    }
    assert outcomes == [scores | refusals] * 2
    artifacts = client.list_artifacts(decision="accepted")
    assert [(artifact.evaluation, artifact.score) for artifact in artifacts] == list(scores.items())
    target_bytes = make_dataset(21).tensors[1].numpy().tobytes()
    assert artifacts[1].evidence.target_sha256 == hashlib.sha256(target_bytes).hexdigest()
