"""Every limit at and past its boundary, and clients that are slow or use too much memory."""

import contextlib
import resource
import socket
import sqlite3
import struct
from concurrent.futures import ThreadPoolExecutor

import msgpack
import numpy as np
import pytest
from harness.daemon import wait_until
from harness.paths import SANITIZE
from harness.rpc import RpcError, encode_request, pack
from harness.samples import PAIR, PAIRED, make_import
from harness.tables import parametrize_rows

MIB = 1 << 20
ADDRESS_SPACE_LIMIT = ("sh", "-c", 'ulimit -v 2000000; exec "$@"', "sh")
measures_memory = pytest.mark.skipif(bool(SANITIZE), reason="sanitizers add memory overhead")


def make_names(count):
    return [str(i) for i in range(count)]


def encode_zeros_request(n):
    """The three chunks of a score request around its two arrays of n zeros."""
    array = {"type": "<f8", "shape": [n], "data": b"?"}
    before, between, after = encode_request("score", {"target": array, "prediction": array}).split(
        pack(b"?")
    )
    header = struct.pack(">BI", 0xC6, 8 * n)
    return before + header, between + header, after


def send_zeros(client, n, zeros):
    before, between, after = encode_zeros_request(n)
    for chunk in (before, zeros, between, zeros, after):
        client.send(chunk)
    return client.receive()[1]


def get_buffered_bytes(client):
    return client.call("status")["buffered_bytes"]


def assert_served(daemon):
    with daemon.connect() as client:
        assert client.call("score", **PAIR)["score"] == PAIRED


@parametrize_rows(
    "limit, method, params",
    {
        "bytes of an id": (512, "score", lambda n: PAIR | {"id": "x" * n}),
        "bytes of an evaluation": (512, "score", lambda n: PAIR | {"evaluation": "x" * n}),
        "bytes of a label's key": (512, "score", lambda n: PAIR | {"labels": {"x" * n: "v"}}),
        "bytes of a label's value": (16_384, "score", lambda n: PAIR | {"labels": {"k": "x" * n}}),
        "bytes of an array's name": (512, "array.put", lambda n: {"name": "x" * n, "array": [1]}),
        "bytes of a token's name": (512, "token.add", lambda n: {"name": "x" * n, "role": "read"}),
        "bytes of a version": (512, "version.add", lambda n: {"names": "x" * n, "affected": True}),
        "bytes of a note": (
            16_384,
            "version.add",
            lambda n: {"names": "v", "affected": True, "note": "x" * n},
        ),
        "labels": (128, "score", lambda n: PAIR | {"labels": dict.fromkeys(make_names(n), "v")}),
        "axes": (8, "array.put", lambda n: {"name": "deep", "array": np.ones((1,) * n).tolist()}),
        "outputs": (
            65_536,
            "score",
            lambda n: {
                "target": np.ones((1, n)),
                "prediction": np.ones((1, n)),
                "metric": "multi-output-mse",
            },
        ),
        "artifacts": (
            100_000,
            "artifact.import",
            lambda n: {"artifacts": list(map(make_import, make_names(n))), "dry_run": True},
        ),
        "ids": (100_000, "gate", lambda n: {"ids": make_names(n)}),
        "names": (100_000, "version.add", lambda n: {"names": ["same"] * n, "affected": True}),
        "values of a filter": (1000, "artifact.list", lambda n: {"evaluation": make_names(n)}),
        "a page of artifacts": (10_000, "artifact.list", lambda n: {"limit": n}),
        "a page of events": (10_000, "log", lambda n: {"limit": n}),
        "a page of arrays": (10_000, "array.list", lambda n: {"limit": n}),
    },
)
def test_parameter_limit(shared_rpc, limit, method, params):
    error = shared_rpc.expect_error(method, **params(limit + 1))
    assert error.code == "too_large" and not error.details.get("retry")
    assert str(limit) in error.message.replace(",", "")
    shared_rpc.call(method, **params(limit))


def assert_refused_and_closed(client, msgid=7):
    reply_msgid, error = client.receive()
    assert (reply_msgid, error.code) == (msgid, "too_large")
    assert client.is_closed()


def test_message_size_limit(start_daemon):
    client = start_daemon("--max-message", MIB).connect()
    assert client.call("ping")["message_bytes_max"] == MIB

    def encode_put(n):
        return encode_request("array.put", {"name": "a", "array": np.zeros(n, "u1")}, 7)

    n = 2 * MIB - len(encode_put(MIB))
    assert len(encode_put(n)) == MIB
    client.send(encode_put(n))
    assert client.receive()[1]["bytes"] == n
    client.send(encode_put(n + 1)[:200])  # The header is enough.
    assert_refused_and_closed(client)


def test_nesting_limit(shared_rpc):
    def encode_nested(depth):
        return encode_request("ping", None, 7)[:-1] + b"\x91" * (depth - 2) + b"\0"

    shared_rpc.send(encode_nested(16))
    assert shared_rpc.receive()[1].code == "bad_request"
    shared_rpc.send(encode_nested(17))
    assert_refused_and_closed(shared_rpc)


def test_element_count_limit(shared_rpc):
    def encode_header(elements):
        """The message has five elements besides those of its last list."""
        return encode_request("unknown", None, 7)[:-1] + msgpack.Packer().pack_array_header(
            elements - 5
        )

    shared_rpc.send(encode_header(2**25) + bytes(2**25 - 5))
    assert shared_rpc.receive()[1].code == "unknown_method"
    shared_rpc.send(encode_header(2**25 + 1))
    assert_refused_and_closed(shared_rpc)


def test_connection_limit(start_daemon):
    daemon = start_daemon("--max-connections", 3)
    clients = [daemon.connect() for _ in range(4)]
    assert all(client.call("ping") for client in clients[:3])
    error = clients[3].expect_error("ping")
    assert (error.code, error.details["retry"]) == ("too_large", True)
    for client in clients[2:]:
        client.close()
    wait_until(lambda: clients[0].call("status")["connections"] == 2, "two are closed")
    assert_served(daemon)


def test_only_64_excess_connections_get_an_error_reply(start_daemon):
    daemon = start_daemon("--max-connections", 1)
    served, *excess, last = (daemon.connect() for _ in range(1 + 64 + 1))
    assert last.is_closed()
    assert {client.expect_error("ping").code for client in excess} == {"too_large"}
    assert served.call("ping")


def test_unauthenticated_peers_cannot_exhaust_the_connection_limit(start_daemon, certificate):
    daemon = start_daemon("--max-connections", 4, certificate=certificate)
    token = daemon.add_token("read")
    with contextlib.ExitStack() as unauthenticated_peers:
        for _ in range(8):
            unauthenticated_peers.enter_context(
                socket.create_connection(("127.0.0.1", daemon.port))
            )
        assert daemon.connect_remote(token).call("ping")


def test_buffered_bytes_limit(start_daemon):
    daemon = start_daemon("--max-buffered", 10 * MIB)
    incomplete, client = daemon.connect(), daemon.connect()
    permanent_error = send_zeros(client, 5 * MIB // 8, bytes(5 * MIB))
    assert (permanent_error.code, permanent_error.details.get("retry")) == ("too_large", None)

    n, zeros = 4 * MIB // 8, bytes(4 * MIB)
    before, between, after = encode_zeros_request(n)
    incomplete.send(before + zeros)
    wait_until(lambda: get_buffered_bytes(client) >= 4 * MIB, "the first array is buffered")
    retryable_error = send_zeros(client, n, zeros)
    assert (retryable_error.code, retryable_error.details["retry"]) == ("too_large", True)
    assert_served(daemon)

    incomplete.send(between + zeros + after)
    assert incomplete.receive()[1]["score"] == send_zeros(client, n, zeros)["score"] == 0
    assert len(client.list_artifacts()) == 3


def test_declared_but_unsent_bytes_are_not_charged(start_daemon):
    daemon = start_daemon("--max-buffered", 10 * MIB)
    daemon.connect().send(encode_zeros_request(9 * MIB // 8)[0])
    client = daemon.connect()
    client.call("ping")
    assert send_zeros(client, MIB // 8, bytes(MIB))["score"] == 0


@parametrize_rows(
    "limit, pair",
    {
        "1,024 requests": (1024, PAIR),
        "64 MiB": (4, {"target": np.zeros(MIB), "prediction": np.ones(MIB)}),
    },
)
def test_in_flight_request_limit(daemon, rpc, limit, pair):
    """Holds the ledger's write lock, so that every accepted request stays in flight."""
    observer, message = daemon.connect(), encode_request("score", pair)
    idle = get_buffered_bytes(observer)
    with (
        ThreadPoolExecutor() as pool,
        contextlib.closing(sqlite3.connect(daemon.ledger, isolation_level=None)) as lock,
    ):
        lock.execute("BEGIN IMMEDIATE")
        rpc.send(message)
        wait_until(
            lambda: get_buffered_bytes(observer) - idle > len(message) + 12_000, "one is in flight"
        )
        request_cost = get_buffered_bytes(observer) - idle
        pool.submit(rpc.send, message * (limit + 1))
        wait_until(
            lambda: get_buffered_bytes(observer) - idle >= limit * request_cost,
            "the limit is reached",
        )
        assert [get_buffered_bytes(observer) - idle for _ in range(20)] == [
            limit * request_cost
        ] * 20
        lock.execute("ROLLBACK")
        assert all(rpc.receive()[1]["status"] == "valid" for _ in range(limit + 2))


def test_merge_part_count_limit(shared_rpc):
    part = shared_rpc.call("part", **PAIR)
    digests = {key: value for key, value in part["evidence"].items() if key.endswith("_sha256")}
    parts = [part | {"id": name, "evidence": digests} for name in make_names(100_001)]
    assert shared_rpc.expect_error("merge", parts=parts, n=300_003).code == "too_large"
    assert shared_rpc.call("merge", parts=parts[1:], n=300_000)["score"] == PAIRED


def test_oversized_pipeline_gets_backpressure_not_errors(start_daemon):
    client = start_daemon("--max-buffered", 8 * MIB).connect()
    large = {"target": np.zeros(100_000), "prediction": np.ones(100_000)}
    outcomes = client.pipeline([("score", PAIR)] * 3000 + [("score", large)] * 30)
    assert [artifact["score"] for artifact in outcomes] == [PAIRED] * 3000 + [1] * 30


def flood_without_reading(client):
    """Returns how many requests were sent completely before the daemon stopped reading."""
    message, count = encode_request("contracts", {}), 0
    client.socket.settimeout(0.5)
    with pytest.raises(TimeoutError):
        for _ in range(10_000):
            client.send(message * 100)
            count += 100
    client.socket.settimeout(60)
    return count


def test_slow_reader_receives_every_reply(daemon, rpc):
    count = flood_without_reading(rpc)
    assert get_buffered_bytes(daemon.connect()) < 32 * MIB
    assert_served(daemon)
    assert all(rpc.receive()[1]["contracts"] for _ in range(count))


def test_unread_replies_are_bounded_by_the_buffer_limit(start_daemon):
    daemon = start_daemon("--max-buffered", 8 * MIB)
    observer = daemon.connect()
    observer.call("array.put", name="a", array=np.zeros(3 * MIB, "u1"))
    clients = [daemon.connect() for _ in range(20)]
    for client in clients:
        client.send(encode_request("array.get", {"name": "a"}))
    for client in clients:
        client.socket.recv(1, socket.MSG_PEEK)
    assert get_buffered_bytes(observer) < 24 * MIB
    refusals = [
        outcome for client in clients if isinstance(outcome := client.receive()[1], RpcError)
    ]
    assert 0 < len(refusals) < 20 and all(error.details["retry"] for error in refusals)
    assert observer.call("array.get", name="a")


def test_stalled_connections_time_out(start_daemon):
    daemon = start_daemon("--stall-seconds", 2)
    idle, slow, stalled, non_reading = (daemon.connect() for _ in range(4))
    stalled.send(encode_request("score", PAIR)[:30])
    flood_without_reading(non_reading)

    before, between, after = encode_zeros_request(MIB)
    slow.send(before)
    sent = 0

    def are_stalled_clients_closed():
        nonlocal sent
        slow.send(bytes(1024))
        sent += 1024
        return idle.call("status")["connections"] == 2

    wait_until(are_stalled_clients_closed, "the stalled and non-reading clients are closed")
    assert stalled.is_closed()
    slow.send(bytes(8 * MIB - sent) + between + bytes(8 * MIB) + after)
    assert slow.receive()[1]["score"] == 0


@measures_memory
def test_large_request_memory_is_released(daemon, rpc):
    assert send_zeros(rpc, 10_000_000, bytes(80_000_000))["score"] == 0
    assert daemon.get_memory_bytes("VmHWM") < 1.2 * 160e6 + 32e6
    rpc.call("score", target=[0.5] * 1_000_000, prediction=[0.5] * 1_000_000)
    wait_until(lambda: daemon.get_memory_bytes() < 25e6, "the memory is released")


@measures_memory
@parametrize_rows(
    "method, params",
    {
        "gate": ("gate", {"ids": ["0"] * 3000}),
        "recompute": ("artifact.recompute", {"ids": ["0"] * 3000}),
        "list": ("artifact.list", {"limit": 100}),
    },
)
def test_small_request_memory_is_bounded(start_daemon, method, params):
    """Each score supersedes the last, and has long labels."""
    daemon = start_daemon(wrapper=ADDRESS_SPACE_LIMIT)
    rpc = daemon.connect()
    labels = dict.fromkeys(make_names(4), "x" * 16_000)
    ids = make_names(100)
    rpc.pipeline(
        [
            ("score", PAIR | {"id": id, "supersedes": last, "labels": labels})
            for last, id in zip([None, *ids], ids, strict=False)
        ]
    )
    rpc.call(method, **params)
    assert daemon.get_memory_bytes("VmHWM") < 100e6


@measures_memory
class TestWith2GbAddressSpaceLimit:
    @pytest.fixture(scope="class")
    def limited_daemon(self, start_module_daemon):
        return start_module_daemon(wrapper=ADDRESS_SPACE_LIMIT)

    @parametrize_rows(
        "data",
        {
            "a list of four billion": b"\xdd\xff\xff\xff\xff",
            "a map of four billion": b"\xdf\xff\xff\xff\xff",
            "four billion bytes": b"\xc6\xff\xff\xff\xff",
            "deep nesting": b"\x91" * 100_000,
        },
    )
    def test_oversized_header_is_refused(self, limited_daemon, data):
        with limited_daemon.connect() as client:
            client.send(data)
            assert_refused_and_closed(client, msgid=0)
        assert_served(limited_daemon)

    def test_truncated_frames_release_their_memory(self, limited_daemon):
        message = encode_request("score", PAIR)
        prefixes = [message[:size] for size in range(len(message))]
        for data in [
            *prefixes,
            *[encode_zeros_request(100_000_000)[0]] * 5,
            b"\xdd\x01\xff\xff\xff",
        ]:
            with limited_daemon.connect() as client:
                client.send(data)
        with limited_daemon.connect() as client:
            wait_until(lambda: get_buffered_bytes(client) < MIB, "the buffers are released")
        assert_served(limited_daemon)

    def test_non_reading_client_does_not_block_others(self, limited_daemon):
        with limited_daemon.connect() as client:
            flood_without_reading(client)
            assert_served(limited_daemon)

    def test_thousand_connections_are_served(self, limited_daemon):
        _, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard_limit, hard_limit))
        with contextlib.ExitStack() as stack:
            clients = [stack.enter_context(limited_daemon.connect()) for _ in range(1000)]
            for client in clients:
                client.send(encode_request("score", PAIR))
            assert_served(limited_daemon)
            assert {client.receive()[1]["score"] for client in clients} == {PAIRED}

    def test_concurrent_large_requests_succeed_or_are_retryable(self, limited_daemon):
        zeros = bytes(100_000_000)

        def send_request(_):
            with limited_daemon.connect() as client:
                return send_zeros(client, len(zeros) // 8, zeros)

        with ThreadPoolExecutor(20) as pool:
            pending = pool.map(send_request, range(20))
            assert_served(limited_daemon)
            outcomes = list(pending)
        refusals = [outcome for outcome in outcomes if isinstance(outcome, RpcError)]
        assert all(
            (error.code, error.details["retry"]) == ("too_large", True) for error in refusals
        )
        assert {outcome["score"] for outcome in outcomes if outcome not in refusals} == {0}
