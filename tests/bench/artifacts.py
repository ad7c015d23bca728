"""A synthetic history of published scores, with every status that needs no retained pair."""

import hashlib

IS_VERSION_AFFECTED = {"sound": False, "broken": True, "rare": True}
FIRST_TIMESTAMP = 1_600_000_000


def make_digest(seed):
    return hashlib.sha256(str(seed).encode()).hexdigest()


def make_artifact(index):
    """Artifacts 1000 to 1049 have rare values, so a filter for them is fast only with an index."""
    is_rare = 1000 <= index < 1050
    version = ["sound", "broken", "broken", "unknown"][index % 4]
    artifact = {
        "id": f"run-{index:08}",
        "score": index % 9973 / 1000,
        "metric": "mae" if is_rare else "mse",
        "metric_version": "rare" if is_rare else version,
        "evaluation": "rare" if is_rare else f"holdout-{index % 20}",
        "recorded_at": FIRST_TIMESTAMP + index * 60,
        "labels": {"team": "rare" if is_rare else f"team-{index % 10}", "step": str(index)},
        "target_sha256": make_digest(f"target {index % 20}"),
        "prediction_sha256": make_digest(index),
    }
    if not is_rare:
        artifact |= {
            "target_shape": [612],
            "target_dtype": "float64",
            "prediction_dtype": "float64",
            "prediction_shape": [612, 1] if index % 4 == 1 else [612],
        }
    return artifact


def register_versions(client):
    for name, is_affected in IS_VERSION_AFFECTED.items():
        client.call("version.add", names=[name], affected=is_affected)
    return client
