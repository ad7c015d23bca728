"""Tensors, polars Series and the losses of torch and scikit-learn."""

import numpy as np
import pairscore
import polars as pl
import pytest
import sklearn.metrics
import torch


@pytest.fixture
def client(shared_daemon):
    with pairscore.connect(server=shared_daemon.url) as client:
        yield client


@pytest.mark.parametrize("dtype", ["float64", "float32", "float16", "bfloat16"])
@pytest.mark.parametrize("repeat_count", [1, 50_000])
def test_tensor_dtype_and_gradient_are_preserved(client, dtype, repeat_count):
    torch_dtype = getattr(torch, dtype)
    target = torch.tensor([1, 2, 3] * repeat_count, dtype=torch_dtype)
    output = torch.tensor(
        [[2, 0], [2, 0], [1, 0]] * repeat_count, dtype=torch_dtype, requires_grad=True
    )
    result = client.score(target, output[:, :1], adapt=["column", "widen"], retain=True)
    assert result.score == 5 / 3 and output.requires_grad
    assert result.evidence.prediction_dtype == dtype
    assert result.evidence.prediction_shape == [3 * repeat_count, 1]
    assert client.get_array(id=result.id, input="prediction")[:3].tolist() == [[2], [2], [1]]


def test_data_loader_batches_equal_a_single_call(client):
    torch.manual_seed(0)
    target, output = torch.randn(101), torch.randn(101, 1)
    dataset = torch.utils.data.TensorDataset(torch.arange(101), target, output)
    with client.batches(n=len(dataset), adapt=["column", "widen"]) as batches:
        for ids, y, p in torch.utils.data.DataLoader(dataset, batch_size=25, shuffle=True):
            batches.add(y, p, target_ids=ids, prediction_ids=ids)
    assert batches.result.score == client.score(target, output, adapt=["column", "widen"]).score


def test_torch_shapes_dtypes_and_scalars_are_accepted_as_facts(client):
    output = torch.zeros(3, 1)
    historical = {"id": "torch", "score": torch.tensor(0.5), "prediction_shape": output.shape}
    client.import_artifacts([historical | {"prediction_dtype": output.dtype}])
    evidence = client.get("torch").evidence
    assert (evidence.prediction_shape, evidence.prediction_dtype) == ([3, 1], "float32")


def test_polars_inputs_are_converted_and_validated(client):
    frame = pl.DataFrame({"id": ["a", "b", "c"], "y": [1, 2, 3], "p": [2.0, 2.0, 1.0]})
    reversed_frame = frame.reverse()
    ids = {"target_ids": frame["id"], "prediction_ids": reversed_frame["id"]}
    result = client.score(frame["y"], reversed_frame["p"], adapt=["widen", "align"], **ids)
    assert (result.score, result.evidence.target_dtype) == (5 / 3, "int64")
    with pytest.raises(pairscore.ContractError, match="1 null"):
        client.score(pl.Series([1, None, 3]), frame["p"], adapt="widen")
    with pytest.raises(pairscore.ContractError, match="column"):
        client.score(frame.select("p"), frame["p"])
    with pytest.raises(pairscore.ContractError, match="different orders"):
        client.score(frame.select("y", "p"), frame.select("p", "y"), metric="multi-output-mse")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "loss",
    [
        lambda y, p: np.mean((p - y) ** 2),
        torch.nn.functional.mse_loss,
        torch.nn.MSELoss(reduction="none"),
        torch.nn.HuberLoss(),
    ],
)
def test_check_loss_detects_broadcasting(loss):
    assert pairscore.check_loss(loss).pairing_faults[0].startswith("mixed shapes")


@pytest.mark.parametrize(
    "name", ["mean_squared_error", "root_mean_squared_error", "mean_absolute_error", "r2_score"]
)
def test_check_loss_finds_no_pairing_fault_in_scikit_learn(name):
    report = pairscore.check_loss(getattr(sklearn.metrics, name))
    assert report, str(report)
    assert any(finding.startswith("float32") for finding in report.policy)
