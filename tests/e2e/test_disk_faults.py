"""A full or failing disk causes `storage_failed`, never a wrong result, and the daemon recovers."""

import itertools
import resource

import numpy as np
import pytest
from harness.daemon import DaemonExited
from harness.faulty_disk import FaultyDisk
from harness.rpc import RpcError
from harness.samples import (
    PAIR,
    PAIRED,
    RETAINED,
    TARGET,
    assert_verifies,
    get_head_hash,
    make_import,
    register_versions,
)
from harness.tables import parametrize_rows


@pytest.fixture
def disk(tmp_path):
    return FaultyDisk(tmp_path)


def create_records(client, name):
    """Creates an array, a version and an import, all called `name`, for one call to modify."""
    values = np.frombuffer(f"{name:>24}".encode(), np.uint8).astype(float)
    client.call("array.put", name=name, array=values)
    client.call("version.add", names=name, affected=True)
    client.call(
        "artifact.import",
        artifacts=[
            make_import(name, version=name, trusted=True, target=values, prediction=values + 1)
        ],
    )
    return name


def make_reason_getter(id):
    return lambda client, name: client.call("artifact.get", id=id.format(name))["reason"]


@pytest.mark.parametrize("failure_count", [1, 10**9], ids=["transient", "persistent"])
@parametrize_rows(
    "method, params, get_actual, expected",
    {
        "score": (
            "score",
            lambda name: PAIR | {"id": f"{name}+", "retain": True},
            make_reason_getter("{}+"),
            "scored",
        ),
        "import": (
            "artifact.import",
            lambda name: {"artifacts": [make_import(f"{name}+", version=name, **RETAINED)]},
            make_reason_getter("{}+"),
            "retained_pair",
        ),
        "version": (
            "version.add",
            lambda name: {"names": name, "affected": False, "note": "n"},
            make_reason_getter("{}"),
            "unaffected_version",
        ),
        "amend": (
            "artifact.amend",
            lambda name: {"id": name, "reason": "r", "set": {"n": 1}},
            make_reason_getter("{}"),
            "conflicting_evidence",
        ),
        "drop": (
            "array.drop",
            lambda name: {"name": name, "force": True},
            make_reason_getter("{}"),
            "no_evidence",
        ),
        "recompute": (
            "artifact.recompute",
            lambda name: {"ids": name},
            lambda client, name: len(
                client.call("artifact.get", id=name)["lineage"]["descendants"]
            ),
            1,
        ),
    },
)
def test_write_can_be_retried_after_any_io_error(
    start_daemon, disk, method, params, get_actual, expected, failure_count
):
    daemon = start_daemon(**disk.daemon_options)
    client, error_count = daemon.connect(), 0
    for nth in itertools.count(1):
        name = create_records(client, f"round {nth}")
        with disk.inject_failures(nth, failure_count):
            outcome = client.try_call(method, **params(name))
        if isinstance(outcome, RpcError):
            assert outcome.code == "storage_failed", (nth, outcome)
            error_count += 1
            client.call(method, **params(name))
        assert get_actual(client, name) == expected, nth
        if not disk.has_injected_failure:
            break
    assert error_count >= 3
    assert_verifies(client)
    before = client.call("status")
    daemon.kill()
    after = daemon.start().connect().call("status")
    assert (after["head"], after["counts"]) == (before["head"], before["counts"])


@parametrize_rows(
    "method, params",
    {
        "get": ("artifact.get", {"id": "a"}),
        "list": ("artifact.list", {"status": "recomputable", "label": "k=v"}),
        "gate": ("gate", {"ids": "fresh"}),
        "log": ("log", {}),
        "array": ("array.get", {"name": "a"}),
        "verify": ("verify", {}),
        "dry run": ("artifact.recompute", {"dry_run": True}),
    },
)
def test_read_is_correct_or_fails_on_any_io_error(start_daemon, disk, method, params):
    daemon = start_daemon(**disk.daemon_options)
    client = register_versions(daemon.connect())
    client.call("array.put", name="a", array=TARGET)
    client.call("artifact.import", artifacts=[make_import("a", **RETAINED, labels={"k": "v"})])
    client.call("score", **PAIR, id="fresh")
    expected = client.call(method, **params)
    for nth in itertools.count(1):
        client = daemon.restart().connect()  # Empties the caches.
        with disk.inject_failures(nth):
            outcome = client.try_call(method, **params)
        assert outcome == expected or getattr(outcome, "code", None) == "storage_failed", (
            nth,
            outcome,
        )
        assert client.call(method, **params) == expected
        if not disk.has_injected_failure:
            break
    assert nth > 1


def test_ledger_survives_any_io_error_during_creation_and_shutdown(start_daemon, disk, tmp_path):
    for nth in itertools.count(1):
        ledger, outcome = tmp_path / f"{nth}.db", None
        with disk.inject_failures(nth):
            try:
                daemon = start_daemon(ledger=ledger, **disk.daemon_options)
                outcome = daemon.connect().try_call("score", **PAIR, id="a")
                daemon.stop()
            except DaemonExited as daemon_exit:
                assert daemon_exit.status == 3, (nth, daemon_exit.log)
        daemon = start_daemon(ledger=ledger)
        client = daemon.connect()
        assert not isinstance(outcome, dict) or client.list_artifacts() == [outcome]
        assert_verifies(client)
        daemon.stop()
        if not disk.has_injected_failure:
            break


@pytest.mark.parametrize("limit", ["no space", "file size"])
def test_full_disk_fails_writes_until_space_is_freed(start_daemon, disk, limit):
    daemon = start_daemon(**disk.daemon_options)
    client = daemon.connect()
    client.call("score", **PAIR, id="early")

    def set_full(is_full):
        if limit == "no space":
            disk.control.is_full = is_full
        else:
            size = 300_000 if is_full else resource.RLIM_INFINITY
            resource.prlimit(
                daemon.process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY)
            )

    set_full(True)
    calls = [
        ("score", PAIR | {"id": str(i), "labels": {"padding": "x" * 9000}}) for i in range(600)
    ]
    outcomes = client.pipeline(calls)
    assert {outcome.code for outcome in outcomes if isinstance(outcome, RpcError)} == {
        "storage_failed"
    }
    assert client.list_artifacts()[1:] == [
        outcome for outcome in outcomes if isinstance(outcome, dict)
    ]
    assert client.call("gate", ids="early")["passed"]
    error = client.expect_error(
        "score", target=[], prediction=[], labels={str(i): "x" * 16_000 for i in range(100)}
    )
    assert (error.code, error.details) == ("storage_failed", {})
    assert_verifies(client, head=get_head_hash(client))

    set_full(False)
    assert [artifact["score"] for artifact in client.pipeline(calls)] == [PAIRED] * 600
    assert client.call("status")["counts"][0]["count"] == 601
    assert_verifies(client)
