"""Small inputs that many tests use."""

import numpy as np

METRICS = ["mse", "rmse", "mae", "r2", "weighted-mse", "multi-output-mse"]

TARGET = np.array([1.0, 2.0, 3.0])
PREDICTION = np.array([2.0, 2.0, 1.0])
PAIR = {"target": TARGET, "prediction": PREDICTION}
PAIRED = 5 / 3
ALL_PAIRS = 1.0  # The mean of the nine squares that broadcasting compares.

# Logged facts of old scores.
STRICT = {
    "target_shape": [3],
    "prediction_shape": [3],
    "target_dtype": "float64",
    "prediction_dtype": "float64",
}
MIXED = STRICT | {"prediction_shape": [3, 1]}
RETAINED = PAIR | {"trusted": True}


def make_random_inputs(metric, n, seed):
    """Inputs that pass the metric's contract, with magnitudes over twelve powers of ten."""
    random = np.random.default_rng(seed)
    shape = (n, 3) if metric == "multi-output-mse" else (n,)
    inputs = {
        name: random.normal(size=shape) * 10 ** random.uniform(-6, 6, shape)
        for name in ("target", "prediction")
    }
    return inputs | ({"weights": random.uniform(0, 2, n)} if metric == "weighted-mse" else {})


def select_rows(inputs, rows):
    return {name: values[rows] for name, values in inputs.items()}


def make_import(id, score=ALL_PAIRS, version="broken", **facts):
    """An artifact to import."""
    return {"id": id, "score": score, "metric_version": version, **facts}


def register_versions(client):
    client.call("version.add", names="broken", affected=True)
    client.call("version.add", names="sound", affected=False)
    return client


def get_classification(client, id):
    artifact = client.call("artifact.get", id=id)
    return artifact["status"], artifact["reason"]


def get_head_hash(client):
    """Changes whenever anything is written."""
    return client.call("status")["head"]


def assert_verifies(client, **params):
    result = client.call("verify", **params)
    assert result["ok"], result
