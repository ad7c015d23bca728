"""The Python client's methods for recovery, stored arrays, provenance and administration."""

import datetime

import numpy as np
import pairscore
import pytest


@pytest.fixture
def client(daemon):
    with pairscore.connect(server=daemon.url) as client:
        yield client


def test_recovery_from_import_to_gate(client):
    target = np.array([1.0, 2, 3])
    historical = {"id": "old", "score": np.float64(4 / 3), "metric_version": "v1"}
    historical |= {"prediction_shape": (3, 1), "target_dtype": target.dtype}
    historical |= {"recorded_at": datetime.date(2026, 3, 1), "prediction_dtype": np.float64}
    assert client.add_version("v1", affected=True).added == 1
    assert [version.name for version in client.list_versions()] == ["v1"]
    assert client.import_artifacts([historical], dry_run=True).imported == 1
    assert client.import_artifacts([historical]).artifacts[0].status == "hold"

    pair = {"target": target, "prediction": target[:, None], "trusted": True}
    amended = client.amend("old", reason="found", target_dtype=None, **pair)
    assert amended.status == "recomputable" and amended.evidence.target_dtype is None
    assert client.recompute().skipped[0].needs == ["column"]
    assert client.recompute([], adapt="column").recomputed == []
    (row,) = client.recompute(adapt="column").recomputed
    assert (row.score, row.explains) == (0, "all_pairs")

    assert client.gate(row.replacement) and not client.gate([row.replacement, "old"])
    replacement = client.get(row.replacement)
    assert replacement.lineage.ancestors[0].id == "old"
    time_before_retraction = datetime.datetime.now()
    assert client.retract(replacement, reason="wrong checkpoint").reason == "retracted"
    assert not client.gate(replacement) and client.gate(replacement, as_of=time_before_retraction)
    events = client.log()
    assert events[-1].reason == "retracted" and client.log(after=events[-1].seq) == []


def test_stored_arrays_can_be_referenced_read_and_dropped(client):
    values = np.arange(50_000, dtype="f4").reshape(-1, 1)
    assert client.put_array("holdout", values).shape == [50_000, 1]
    np.testing.assert_array_equal(client.get_array("holdout"), values)
    result = client.score(
        pairscore.ref("holdout"), values + 2, adapt=["column", "widen"], retain=True
    )
    assert result.score == 4
    np.testing.assert_array_equal(client.get_array(id=result, input="prediction"), values + 2)
    assert client.drop_array(id=result).dropped == [result.evidence.prediction_sha256]
    client.drop_array("holdout")
    assert [(array.name, array.dropped) for array in client.list_arrays()] == [("holdout", True)]


def test_part_merge_diagnose_and_contracts(client):
    parts = [client.part([1, 2], [2, 2]), client.part([3], [1])]
    assert client.merge(parts, 3).score == 5 / 3
    diagnosis = client.diagnose([1, 2, 3], [[1], [2], [3]])
    assert diagnosis.all_pairs == 4 / 3 and diagnosis.refusal.message.endswith('adapt=["column"]')
    assert client.contracts().contracts[0].metric == "mse"


def test_list_methods_fetch_every_page(client):
    pairs = [{"prediction": [i], "labels": {"odd": i % 2 == 1}} for i in range(2500)]
    artifacts = client.score_many(pairs, target=[0])
    assert client.list_artifacts() == artifacts
    assert client.list_artifacts(labels={"odd": True}, limit=1100) == artifacts[1::2][:1100]
    assert client.list_artifacts(newest=True, limit=1) == artifacts[-1:]
    assert [event.id for event in client.log()] == [artifact.id for artifact in artifacts]


def test_backup_is_complete_private_and_never_overwrites(client, start_daemon, tmp_path):
    client.put_array("several chunks", np.arange(1_200_000.0))
    head, path = client.status().head, tmp_path / "backup.db"
    assert client.backup(path).bytes == path.stat().st_size
    assert path.stat().st_mode & 0o777 == 0o600 and list(tmp_path.iterdir()) == [path]
    with pytest.raises(FileExistsError):
        client.backup(path)
    with pairscore.connect(server=start_daemon(ledger=path).url) as restored:
        assert restored.verify(head=head) and not restored.verify(head="0" * 64)
