"""Shared arrays, forced drops and expiring tokens in the Python client."""

import datetime

import pairscore
import pytest
from harness.samples import PAIRED, PREDICTION, TARGET


@pytest.fixture
def owner(tls_daemon):
    with pairscore.connect(server=tls_daemon.url) as client:
        yield client


def test_other_token_uses_only_shared_arrays(tls_daemon, owner):
    owner.put_array("private", TARGET)
    owner.put_array("public", TARGET, shared=True)
    token = owner.add_token("trainer", "score").token
    ca = tls_daemon.certificate.file
    with pairscore.connect(server=tls_daemon.tls_url, ca=ca, token=token) as trainer:
        assert trainer.score(pairscore.ref("public"), PREDICTION).score == PAIRED
        with pytest.raises(pairscore.Error, match="private to its creator"):
            trainer.score(pairscore.ref("private"), PREDICTION)
        assert owner.share_array("private").shared
        assert list(trainer.get_array("private")) == list(TARGET)


def test_drop_is_previewed_and_forced(owner):
    digest = owner.put_array("holdout", TARGET).sha256
    owner.score(TARGET, PREDICTION, id="run", retain=True)
    with pytest.raises(pairscore.Error, match='score "run"'):
        owner.drop_array("holdout")
    assert owner.drop_array("holdout", force=True, dry_run=True).dropped == [digest]
    assert not owner.get("run").dropped
    owner.drop_array("holdout", force=True)
    assert owner.get("run").dropped


@pytest.mark.parametrize(
    "expires",
    [
        "2100-01-01T00:00:00Z",
        4_102_444_800,
        4_102_444_800.0,
        datetime.datetime(2100, 1, 1, tzinfo=datetime.timezone.utc),
    ],
)
def test_token_expires_at_a_time(owner, expires):
    assert owner.add_token("t", "read", expires=expires).expires_at[:19] == "2100-01-01T00:00:00"


def test_token_expires_after_a_timedelta(owner):
    duration = datetime.timedelta(days=30)
    earliest = datetime.datetime.now(datetime.timezone.utc) + duration
    token = owner.add_token("t", "read", expires=duration)
    latest = datetime.datetime.now(datetime.timezone.utc) + duration
    assert earliest <= datetime.datetime.fromisoformat(token.expires_at) <= latest
