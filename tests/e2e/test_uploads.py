"""Large arrays are written in several commits, but become visible atomically."""

import itertools
import resource
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from harness.daemon import wait_until
from harness.faulty_disk import FaultyDisk
from harness.ledger import execute_script, find_files_containing, open_read_transaction, query_rows
from harness.rpc import compute_sha256, decode_array, encode_request
from harness.samples import PAIR, assert_verifies, make_import, register_versions
from harness.tables import parametrize_rows

VALUES_PER_MIB = 2**17
LARGE_ARRAY = np.random.default_rng(3).normal(size=9 * VALUES_PER_MIB + 1)
MARKER_BYTES = LARGE_ARRAY[3 * VALUES_PER_MIB + 1000 :][:2].tobytes()  # Within the first batch.


def get_entry_kinds(daemon):
    return [
        row["kind"] for row in query_rows(daemon.ledger, "SELECT kind FROM entries ORDER BY seq")
    ]


def wait_until_discarded(daemon):
    wait_until(
        lambda: not query_rows(daemon.ledger, "SELECT 1 FROM pieces"), "the upload is discarded"
    )


@parametrize_rows(
    "value_count",
    {
        "4 MiB": 4 * VALUES_PER_MIB,
        "4 MiB and one value": 4 * VALUES_PER_MIB + 1,
        "9 MiB": 9 * VALUES_PER_MIB,
    },
)
def test_large_array_round_trips(daemon, value_count):
    client = daemon.connect()
    client.call("array.put", name="large", array=LARGE_ARRAY[:value_count])
    assert compute_sha256(
        decode_array(client.call("array.get", name="large")["array"])
    ) == compute_sha256(LARGE_ARRAY[:value_count])
    assert get_entry_kinds(daemon).count("upload") == (value_count > 4 * VALUES_PER_MIB)
    assert_verifies(client)


def test_each_retained_array_is_uploaded_once(daemon):
    client = register_versions(daemon.connect())
    pair = {"target": LARGE_ARRAY, "prediction": LARGE_ARRAY + 1}
    client.call("artifact.import", artifacts=[make_import("a", **pair)], dry_run=True)
    client.expect_error("score", target=LARGE_ARRAY, prediction=LARGE_ARRAY[1:], retain=True)
    assert "upload" not in get_entry_kinds(daemon)

    client.call("score", target=LARGE_ARRAY, prediction=LARGE_ARRAY, retain=True)
    client.call("artifact.import", artifacts=[make_import("a", **pair)])
    client.call(
        "artifact.amend", id="a", reason="r", set={"prediction": -LARGE_ARRAY, "trusted": True}
    )
    assert get_entry_kinds(daemon).count("upload") == get_entry_kinds(daemon).count("values") == 3
    (recomputation,) = client.call("artifact.recompute", ids="a", reason="r")["recomputed"]
    assert recomputation["score"] == pytest.approx(np.mean(4 * LARGE_ARRAY**2), rel=1e-12)
    assert_verifies(client)


def test_upload_does_not_block_other_writes(daemon):
    score_client, upload_client = daemon.connect(), daemon.connect()
    with ThreadPoolExecutor() as pool:
        future = pool.submit(
            upload_client.call, "array.put", name="large", array=np.tile(LARGE_ARRAY, 8)
        )
        while not future.done():
            score_client.call("score", **PAIR)
    assert future.result()["bytes"] == 8 * LARGE_ARRAY.nbytes
    entry_kinds = get_entry_kinds(daemon)
    assert "score" in entry_kinds[entry_kinds.index("upload") : entry_kinds.index("array")]


def test_concurrent_uploads_of_one_array_store_it_once(daemon):
    def put_array(name):
        return daemon.connect().call("array.put", name=name, array=LARGE_ARRAY)["sha256"]

    with ThreadPoolExecutor() as pool:
        assert set(pool.map(put_array, "abcd")) == {compute_sha256(LARGE_ARRAY)}
    assert get_entry_kinds(daemon).count("values") == 1
    assert_verifies(daemon.connect())


def test_failed_request_erases_its_upload(daemon):
    client = daemon.connect()
    client.call("score", **PAIR, id="existing")
    error = client.expect_error(
        "score", target=LARGE_ARRAY, prediction=LARGE_ARRAY, id="existing", retain=True
    )
    assert error.code == "conflict"
    wait_until_discarded(daemon)
    assert_verifies(client)
    daemon.stop()
    assert find_files_containing(daemon.ledger, MARKER_BYTES) == []


def test_erasure_blocked_by_a_reader_completes_after_a_later_write(daemon, rpc):
    rpc.call("score", **PAIR, id="existing")
    with open_read_transaction(daemon.ledger):
        rpc.expect_error(
            "score", target=LARGE_ARRAY, prediction=LARGE_ARRAY, id="existing", retain=True
        )
        wait_until_discarded(daemon)
        rpc.call("score", **PAIR)
        assert find_files_containing(daemon.ledger, MARKER_BYTES) != []
    rpc.call("score", **PAIR)
    wait_until(
        lambda: not find_files_containing(daemon.ledger, MARKER_BYTES), "the bytes are erased"
    )


def test_array_exceeding_the_file_size_limit_consumes_no_space(daemon, rpc):
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (14 << 20, resource.RLIM_INFINITY))
    assert (
        rpc.expect_error("array.put", name="a", array=np.tile(LARGE_ARRAY, 4)).code
        == "storage_failed"
    )
    assert "upload" not in get_entry_kinds(daemon)
    rpc.call("array.put", name="b", array=LARGE_ARRAY)
    assert rpc.expect_error("array.put", name="c", array=-LARGE_ARRAY).code == "storage_failed"
    rpc.call("array.drop", name="b")
    rpc.call("array.put", name="c", array=-LARGE_ARRAY)
    assert_verifies(rpc)


def test_remainder_of_a_rejected_request_is_discarded_in_large_reads(start_daemon):
    daemon = start_daemon("--max-buffered", 12 << 20)
    rejected_client, buffering_client, status_client = (daemon.connect() for _ in range(3))
    message = encode_request("array.put", {"name": "large", "array": LARGE_ARRAY})

    def send_prefix(client, size, buffered_bytes):
        client.send(message[:size])
        wait_until(
            lambda: status_client.call("status")["buffered_bytes"] >= buffered_bytes,
            "the bytes are buffered",
        )

    send_prefix(rejected_client, 1 << 20, buffered_bytes=1 << 20)
    send_prefix(buffering_client, 9 << 20, buffered_bytes=10 << 20)
    read_count = daemon.count_reads()
    rejected_client.send(message[1 << 20 :])
    assert rejected_client.receive()[1].details["retry"]
    rejected_client.call("ping")
    assert daemon.count_reads() - read_count < 1000


@pytest.fixture
def disk(tmp_path):
    return FaultyDisk(tmp_path)


def interrupt_upload(daemon, disk):
    client, upload_count = daemon.connect(), get_entry_kinds(daemon).count("upload")
    for nth in itertools.count(1000, 1000):
        with disk.inject_failures(nth, count=10**9):
            assert (
                client.expect_error("array.put", name="large", array=LARGE_ARRAY).code
                == "storage_failed"
            )
            client.expect_error("score", **PAIR)  # Queued after the discard job.
        if get_entry_kinds(daemon).count("upload") > upload_count:
            break
    assert query_rows(daemon.ledger, "SELECT count(*) AS n FROM pieces") == [{"n": 4}]


@pytest.fixture
def daemon_with_failed_upload(start_daemon, disk):
    """A daemon whose disk failed during an upload and has since recovered."""
    daemon = start_daemon(**disk.daemon_options)
    interrupt_upload(daemon, disk)
    return daemon


def test_incomplete_upload_is_invisible_and_can_be_retried(daemon_with_failed_upload):
    client = daemon_with_failed_upload.connect()
    assert_verifies(client)
    assert client.expect_error("array.drop", sha256=compute_sha256(LARGE_ARRAY)).code == "not_found"
    client.call("array.put", name="large", array=LARGE_ARRAY)
    assert compute_sha256(
        decode_array(client.call("array.get", name="large")["array"])
    ) == compute_sha256(LARGE_ARRAY)
    assert_verifies(client)


def test_startup_discards_an_incomplete_upload(daemon_with_failed_upload):
    daemon_with_failed_upload.kill()
    client = daemon_with_failed_upload.start().connect()
    wait_until_discarded(daemon_with_failed_upload)
    assert get_entry_kinds(daemon_with_failed_upload)[-2:] == ["upload", "drop"]
    assert_verifies(client)


def test_drop_erases_an_incomplete_upload(start_daemon, disk):
    daemon = start_daemon(**disk.daemon_options)
    client = daemon.connect()
    client.call("array.put", name="large", array=LARGE_ARRAY)
    client.call("array.drop", name="large")
    interrupt_upload(daemon, disk)
    assert client.call("array.drop", name="large")["bytes"] == 0
    assert find_files_containing(daemon.ledger, MARKER_BYTES) == []
    assert_verifies(client)


@parametrize_rows(
    "script",
    {
        "chunk renumbered to 0": "UPDATE pieces SET piece = 0 WHERE piece = 1",
        "digest replaced": "UPDATE pieces SET sha256 = zeroblob(32), piece = piece - 1",
    },
)
def test_verify_detects_a_modified_incomplete_upload(daemon_with_failed_upload, script):
    # A checkpoint by another process would stop the daemon.
    execute_script(daemon_with_failed_upload.ledger, f"PRAGMA wal_autocheckpoint = 0; {script}")
    assert not daemon_with_failed_upload.connect().call("verify")["ok"]


def test_verify_detects_complete_values_whose_entries_were_deleted(daemon, rpc):
    rpc.call("array.put", name="large", array=LARGE_ARRAY)
    daemon.stop()
    execute_script(daemon.ledger, "DELETE FROM entries WHERE kind IN ('array', 'values')")
    assert not daemon.start().connect().call("verify")["ok"]
