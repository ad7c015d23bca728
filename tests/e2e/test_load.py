"""Concurrent clients of every kind, and long request sequences."""

import random
import signal
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from harness.daemon import wait_until
from harness.ledger import download_backup
from harness.paths import SANITIZE
from harness.rpc import compute_sha256, encode_request
from harness.samples import (
    PAIR,
    PAIRED,
    RETAINED,
    TARGET,
    assert_verifies,
    make_import,
    register_versions,
)

LARGE = np.arange(150_000.0)


def test_mixed_load(start_daemon, certificate, tmp_path):
    daemon = start_daemon("--threads", 4, certificate=certificate)
    owner, token = register_versions(daemon.connect()), daemon.add_token("admin")
    owner.call("array.put", name="holdout", array=LARGE, shared=True)

    def score_small(client, k):
        assert [a["score"] for a in client.pipeline([("score", PAIR)] * 100)] == [PAIRED] * 100

    def score_large(client, k):
        for target in (LARGE, {"ref": "holdout"}):
            scored = client.call("score", target=target, prediction=LARGE + k)
            assert (scored["score"], scored["evidence"]["prediction_sha256"]) == (
                k * k,
                compute_sha256(LARGE + k),
            )

    def merge_parts(client, k):
        parts = client.pipeline(
            [("part", {"target": LARGE[:9000], "prediction": LARGE[:9000] + k})] * 3
        )
        assert client.call("merge", parts=parts, n=27_000)["score"] == k * k

    def repair_history(client, k):
        facts = RETAINED | {"prediction": TARGET + k}
        client.call(
            "artifact.import", artifacts=[make_import(f"{k}.{i}", 0.5, **facts) for i in range(30)]
        )
        client.call("artifact.recompute")
        client.call("artifact.amend", id=f"{k}.0", reason="r", set={"trusted": False})
        client.call("artifact.retract", id=f"{k}.1", reason="r")
        client.call("array.drop", sha256=compute_sha256(TARGET + k), force=True)

    def change_version(client, k):
        client.call("artifact.import", artifacts=[make_import(f"v{k}", version="disputed")])
        client.call("version.add", names="disputed", affected=k % 2 == 0, note="again")

    def read_history(client, k):
        for artifact in client.call("artifact.list", newest=True, status="valid")["artifacts"][:5]:
            assert client.call("artifact.get", id=artifact["id"])["score"] == artifact["score"]
        client.call("log")
        client.call("status")

    def verify_backup(client, k):
        if k % 4 == 0:
            assert_verifies(client, head=download_backup(client, tmp_path / "copy.db")["head"])

    def score_remotely(client, k):
        daemon.process.send_signal(signal.SIGHUP)
        with daemon.connect_remote(daemon.add_token("score", f"guest {k}")) as remote:
            score_large(remote, k)
            client.call("token.revoke", name=f"guest {k}")
            assert remote.expect_error("ping").code == "unauthorized"

    def disconnect_early(client, k):
        data = encode_request("score", {"target": LARGE, "prediction": LARGE}) + encode_request(
            "verify", {}
        )
        for size in (len(data), random.Random(k).randrange(len(data))):
            with daemon.connect() if k % 2 else daemon.connect_remote(token) as peer:
                peer.send(data[:size])

    def repeat_step(step):
        with daemon.connect() as client:
            for k in range(1, 13):
                step(client, k)

    steps = [
        score_small,
        score_small,
        score_large,
        merge_parts,
        repair_history,
        change_version,
        read_history,
        verify_backup,
        score_remotely,
        disconnect_early,
    ]
    with ThreadPoolExecutor(len(steps)) as pool:
        list(pool.map(repeat_step, steps))
    wait_until(lambda: owner.call("status")["connections"] == 1, "every connection is released")
    assert owner.call("status")["buffered_bytes"] < 1 << 20
    assert_verifies(owner)


@pytest.mark.skipif(bool(SANITIZE), reason="sanitizers quarantine freed memory")
def test_memory_and_descriptor_counts_do_not_grow(daemon, long_run):
    per_connection, total = 2_000, 5_000_000 if long_run else 120_000

    def generate_calls(k):
        for i in range(0, per_connection, 100):
            yield from [
                ("score", {"target": [0.0], "prediction": [k + j / 1e4], "labels": {"k": "v"}})
                for j in range(i, i + 95)
            ]
            yield "score", PAIR | {"target": []}
            yield "score", PAIR | {"id": f"{k}.{i}"}
            yield "artifact.get", {"id": f"{k}.{i}"}
            yield "artifact.list", {"newest": True, "limit": 3}
            yield "scroe", {}

    samples = []
    for k in range(total // per_connection):
        with daemon.connect() as client:
            assert (
                sum(
                    isinstance(outcome, dict)
                    for outcome in client.pipeline(list(generate_calls(k)))
                )
                == 1_960
            )
            samples.append((daemon.get_memory_bytes("RssAnon"), daemon.count_descriptors()))

    # Caches fill during the first half.
    third_quarter, last_quarter = np.array_split(samples[len(samples) // 2 :], 2)
    before, after = third_quarter.max(axis=0), np.median(last_quarter, axis=0)
    print(
        f"{total:,} requests; bytes and descriptors:", *samples[:: len(samples) // 5], samples[-1]
    )
    assert after[0] < before[0] + 2e6 and after[1] <= before[1]
