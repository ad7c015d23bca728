"""`pairscore.torch.Metric` in a plain loop."""

import math
import pickle

import pairscore
import pytest
import torch
import torchmetrics
from harness.exact import compute_exact_score
from pairscore.torch import Metric

TARGET, PREDICTION = torch.randn(2, 101, generator=torch.Generator().manual_seed(0))


@pytest.fixture
def client(daemon):
    with pairscore.connect(server=daemon.url, adapt="widen") as client:
        yield client


def compute_expected_score(metric, *tensors):
    return compute_exact_score(metric, *(tensor.double().numpy() for tensor in tensors))


def test_collection_records_each_metric_once_per_epoch(client):
    names = ["bias", "mse", "r2", "spearman"]
    collection = torchmetrics.MetricCollection({name: Metric(client, name) for name in names})
    for shift in (0, 1):
        for target, prediction in zip(TARGET.split(25), PREDICTION.split(25), strict=True):
            collection.update(prediction + shift, target)
        expected = {
            name: compute_expected_score(name, TARGET, PREDICTION + shift) for name in names
        }
        for _ in range(2):
            assert {name: value.item() for name, value in collection.compute().items()} == expected
        collection.reset()
    assert [artifact.metric for artifact in client.list_artifacts()] == names * 2
    assert [collection[name].higher_is_better for name in names] == [None, False, True, True]


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_update_copies_its_tensors(client, dtype):
    metric, buffer = Metric(client, "weighted-mse", retain=True), torch.zeros(1, dtype=dtype)
    for value in (1, 2, 5):
        metric.update(buffer.fill_(value), torch.zeros(1), weights=buffer)
    assert metric.compute().item() == (1 + 8 + 125) / 8
    assert client.get_array(id=metric.result, input="prediction").tolist() == [1, 2, 5]
    metric.update(buffer.fill_(2), torch.zeros(1), weights=buffer)
    assert metric.compute().item() == (1 + 8 + 125 + 8) / 10


def test_forward_returns_the_unrecorded_score_of_the_batch(client):
    metric = Metric(client, "r2")
    assert math.isnan(metric(PREDICTION[:1], TARGET[:1]))
    value = metric(PREDICTION[1:].requires_grad_(), TARGET[1:])
    assert value.item() == compute_expected_score("r2", TARGET[1:], PREDICTION[1:])
    assert client.list_artifacts() == []
    for copy in (metric.clone(), pickle.loads(pickle.dumps(metric))):
        assert copy.compute().item() == compute_expected_score("r2", TARGET, PREDICTION)


@pytest.mark.parametrize(
    ("prediction", "message"),
    [
        (PREDICTION[:, None], "bad_shape: batch 1: .*column"),
        (PREDICTION[:5], "length_mismatch: batch 1: "),
        (PREDICTION.double(), r"batch 1: .*prediction float64 \(-1,\) after"),
    ],
)
def test_refused_batch_prevents_the_score_until_reset(client, prediction, message):
    metric = Metric(client)
    metric.update(PREDICTION, TARGET)
    with pytest.raises(pairscore.ContractError, match=message):
        metric.update(prediction, TARGET)
    metric.update(PREDICTION, TARGET)
    with pytest.raises(RuntimeError, match="omit rows"):
        metric.compute()
    metric.reset()
    metric.update(TARGET + 0, TARGET)
    assert metric.compute() == 0


def test_duplicate_id_in_one_process_is_refused(client):
    metric = Metric(client)
    for _ in range(2):
        metric.update(PREDICTION[:1], TARGET[:1], ids=torch.tensor([7]))
    with pytest.raises(pairscore.ContractError, match="id_mismatch"):
        metric.compute()


def test_scheduler_accepts_a_result(client):
    optimizer = torch.optim.SGD([torch.zeros(1, requires_grad=True)], lr=1)
    scheduler = torch.optim.lr_scheduler.ReduceLROnPlateau(optimizer)
    for error in (2, 1, 3):
        scheduler.step(client.score([0], [error]))
    assert (scheduler.best, scheduler.num_bad_epochs) == (1, 1)
