"""A Lightning module with known predictions, and a program that validates it in two processes.

Usage: lightning_model.py SERVER STORE_FILE, with the rank in $LOCAL_RANK. It prints one JSON object
that maps each case to its score or error code.
"""

import json
import os
import sys

import lightning
import pairscore
import torch
from pairscore.torch import Metric
from torch.utils.data import DataLoader, DistributedSampler, TensorDataset


def make_dataset(row_count):
    """Each row is (id, target, prediction). The first has a large error, so its copy matters."""
    generator = torch.Generator().manual_seed(0)
    target, prediction = torch.randn(2, row_count, generator=generator)
    prediction[0] += 100
    return TensorDataset(torch.arange(row_count), target, prediction)


class Model(lightning.LightningModule):
    def __init__(self, metric, has_ids=False):
        super().__init__()
        self.metric, self.has_ids = metric, has_ids
        self.offset = torch.nn.Parameter(torch.zeros(()))

    def training_step(self, batch, batch_index):
        return self.offset**2

    def validation_step(self, batch, batch_index):
        ids, target, prediction = batch
        self.metric.update(prediction, target, ids=ids if self.has_ids else None)
        self.log("score", self.metric)

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.1)


def make_trainer(**options):
    disabled = ("logger", "enable_checkpointing", "enable_progress_bar", "enable_model_summary")
    return lightning.Trainer(accelerator="cpu", **dict.fromkeys(disabled, False), **options)


def run_trainer(metric, row_count, has_ids):
    loader = DataLoader(make_dataset(row_count), batch_size=4)
    trainer = make_trainer(devices=2, strategy="ddp", max_epochs=1)
    trainer.fit(Model(metric, has_ids), loader, loader)
    return trainer.callback_metrics["score"]


def run_loop(metric, row_count, make_ids):
    dataset = make_dataset(row_count)
    for ids, target, prediction in DataLoader(dataset, 4, sampler=DistributedSampler(dataset)):
        metric.update(prediction, target, ids=make_ids(ids))
    return metric.compute()


def run_cases(client):
    outcomes = {}
    for name, run, row_count, ids, options in [
        ("trainer, even", run_trainer, 22, False, {}),
        ("trainer, padded, ids", run_trainer, 21, True, {}),
        ("trainer, padded", run_trainer, 21, False, {}),
        ("trainer, padded, n", run_trainer, 21, False, {"n": 21}),
        ("loop, even", run_loop, 22, lambda ids: None, {}),
        ("loop, even, n", run_loop, 22, lambda ids: None, {"n": 22}),
        ("loop, padded, ids", run_loop, 21, lambda ids: [f"row {i}" for i in ids], {"n": 21}),
        ("loop, padded, median", run_loop, 21, lambda ids: ids, {"metric": "median-ae"}),
        ("loop, even, duplicate id", run_loop, 22, lambda ids: ids.clamp(max=20), {}),
    ]:
        try:
            metric = Metric(client, evaluation=name, **options)
            outcomes[name] = run(metric, row_count, ids).item()
        except pairscore.ContractError as error:
            outcomes[name] = error.code
    return outcomes


if __name__ == "__main__":
    server, store_file = sys.argv[1:]
    rank = int(os.environ["LOCAL_RANK"])
    torch.distributed.init_process_group("gloo", f"file://{store_file}", rank=rank, world_size=2)
    with pairscore.connect(server=server, adapt="widen") as client:
        print(json.dumps(run_cases(client)))
    torch.distributed.destroy_process_group()
