"""Messages, malformed parameters, and third-party clients."""

import re
import subprocess
import sys

import msgpack
import msgpack_numpy
import numpy as np
import pytest
from harness.paths import ROOT
from harness.rpc import RpcError, encode_array, encode_request, pack
from harness.samples import PAIR, PAIRED, PREDICTION, TARGET, get_head_hash, make_import
from harness.tables import assert_has, parametrize_rows
from pynvim.msgpack_rpc import socket_session


@parametrize_rows(
    "message",
    {
        "the usual form": [0, 7, "ping", [{}]],
        "no params": [0, 7, "ping", []],
        "the method as bin": [0, 7, b"ping", []],
        "the largest msgid": [0, 2**32 - 1, "ping", []],
        "a nil value": [0, 7, "status", [{"as_of": None}]],
    },
)
def test_valid_request_forms_are_accepted(shared_rpc, message):
    shared_rpc.send(pack([2, "any notification", []]) + pack(message))
    msgid, result = shared_rpc.receive()
    assert msgid == message[1] and result["version"]


def test_a_request_may_arrive_byte_by_byte(shared_daemon, shared_rpc):
    other_client = shared_daemon.connect()
    for byte in encode_request("score", PAIR):
        shared_rpc.send(bytes([byte]))
        other_client.call("ping")  # Makes the daemon read that byte separately.
    assert shared_rpc.receive()[1]["score"] == PAIRED


@parametrize_rows(
    "data, msgid",
    {
        "not MessagePack": (b"\xc1", 0),
        "HTTP": (b"GET / HTTP/1.1\r\n\r\n", 0),
        "a map": (pack({"method": "ping"}), 0),
        "a reply": (pack([1, 7, None, None]), 0),
        "too few items": (pack([0, 7, "ping"]), 7),
        "too many items": (pack([0, 7, "ping", [], []]), 7),
        "a negative msgid": (pack([0, -1, "ping", []]), 0),
        "a msgid past 32 bits": (pack([0, 2**32, "ping", []]), 0),
        "a number for a method": (pack([0, 7, 5, []]), 7),
        "a bad byte after the msgid": (b"\x94\x00\x07\xc1", 7),
    },
)
def test_malformed_message_is_answered_in_order_and_closes_the_connection(shared_rpc, data, msgid):
    shared_rpc.send(encode_request("score", PAIR) + data + encode_request("ping", {}))
    assert shared_rpc.receive()[1]["score"] == PAIRED
    reply_msgid, error = shared_rpc.receive()
    assert (reply_msgid, error.code) == (msgid, "bad_request")
    assert shared_rpc.is_closed()


def test_replies_are_sent_after_a_half_close(shared_rpc):
    shared_rpc.send(encode_request("score", PAIR) * 50)
    shared_rpc.socket.shutdown(1)
    assert [shared_rpc.receive()[1]["score"] for _ in range(50)] == [PAIRED] * 50
    assert shared_rpc.is_closed()


def test_an_unknown_method_leaves_the_connection_open(shared_rpc):
    error = shared_rpc.expect_error("scroe")
    assert (error.code, type(error.details)) == ("unknown_method", dict)
    assert_has(shared_rpc.call("ping"), protocol=1, message_bytes_max=2**30)


def test_a_repeated_key_is_refused(shared_rpc):
    packer = msgpack.Packer()
    pair = [("target", [1]), ("prediction", [1])]
    labels = packer.pack_map_pairs([("k", "a"), ("k", "b")])
    for params in (
        packer.pack_map_pairs([*pair, (b"target", [2])]),
        packer.pack_map_pairs([*pair, ("labels", None)])[:-1] + labels,
    ):
        shared_rpc.send(encode_request("score", None)[:-1] + params)
        assert shared_rpc.receive()[1].code == "bad_request"


def make_score_case(field, value):
    return "score", PAIR | {field: value}, field


@parametrize_rows(
    "method, params, field",
    {
        "a typo": make_score_case("adpat", ["column"]),
        "no target": make_score_case("target", None),
        "text for an array": make_score_case("target", "1,2,3"),
        "data shorter than its shape": make_score_case(
            "target", encode_array(TARGET) | {"shape": [4]}
        ),
        "a shape that wraps": make_score_case(
            "target", encode_array(TARGET) | {"shape": [2**61 + 3]}
        ),
        "a negative axis": make_score_case("target", encode_array(TARGET) | {"shape": [-1]}),
        "an unknown type": make_score_case("target", encode_array(TARGET) | {"type": "<f7"}),
        "strides": make_score_case("target", encode_array(TARGET) | {"strides": [8]}),
        "a ref with more keys": make_score_case("target", {"ref": "a", "shape": [3]}),
        "an unknown adapter": make_score_case("adapt", ["squeeze"]),
        "an unknown metric": make_score_case("metric", "accuracy"),
        "no metric in the list": make_score_case("metric", []),
        "a metric twice": make_score_case("metric", ["mse", "mse"]),
        "an empty id": make_score_case("id", ""),
        "NUL in text": make_score_case("id", "a\0b"),
        "bytes that are not UTF-8": make_score_case("evaluation", b"\xff"),
        "an encoded surrogate": make_score_case("evaluation", b"\xed\xa0\x80"),
        "labels as a list": make_score_case("labels", ["k=v"]),
        "= in a label's key": make_score_case("labels", {"a=b": "c"}),
        "a nested label": make_score_case("labels", {"k": {"a": 1}}),
        "a label that is not UTF-8": make_score_case("labels", {"k": b"\xc3"}),
        "text for a flag": make_score_case("retain", "no"),
        "mixed ids": make_score_case("target_ids", [1, "b", 3]),
        "float ids": make_score_case("target_ids", TARGET),
        "retain on a part": ("part", PAIR | {"retain": True}, "retain"),
        "a merge without n": ("merge", {"parts": []}, "n"),
        "params for ping": ("ping", {"x": 1}, "x"),
        "no id": ("artifact.get", {}, "id"),
        "an unknown status": ("artifact.list", {"status": "vaild"}, "status"),
        "an unknown reason": ("artifact.list", {"reason": "scroed"}, "reason"),
        "an unknown decision": ("artifact.list", {"decision": "refused"}, "decision"),
        "a label without =": ("artifact.list", {"label": "model"}, "label"),
        "a short digest": ("artifact.list", {"sha256": "abc"}, "sha256"),
        "an ambiguous date": ("artifact.list", {"since": "01/03/2026"}, "since"),
        "a negative page": ("artifact.list", {"limit": -1}, "limit"),
        "a gate without ids": ("gate", {"ids": []}, "ids"),
        "affected omitted": ("version.add", {"names": "v"}, "affected"),
        "accept align": (
            "version.add",
            {"names": "v", "affected": True, "accept": "align"},
            "accept",
        ),
        "an unknown role": ("token.add", {"name": "t", "role": "root"}, "role"),
        "a retraction without a reason": ("artifact.retract", {"id": "a"}, "reason"),
        "a path for the backup": ("backup", {"path": "copy.db"}, "path"),
        "a head that is not a digest": ("verify", {"head": "latest"}, "head"),
    },
)
def test_invalid_parameter_is_named_in_the_error(shared_rpc, method, params, field):
    before = get_head_hash(shared_rpc)
    error = shared_rpc.expect_error(method, **params)
    assert (error.code, error.details.get("field")) == ("bad_request", field), error
    assert get_head_hash(shared_rpc) == before


@parametrize_rows(
    "method, params",
    {
        "ids on one side": ("score", PAIR | {"target_ids": [1, 2, 3]}),
        "weights that would be ignored": ("score", PAIR | {"weights": [1, 1, 1]}),
        "no weights": ("score", PAIR | {"metric": "weighted-mse"}),
        "nothing to drop": ("array.drop", {}),
        "two things to drop": ("array.drop", {"name": "a", "id": "b"}),
        "weights without a pair": (
            "artifact.import",
            {"artifacts": [make_import("a", weights=TARGET)]},
        ),
    },
)
def test_incompatible_parameters_are_refused(shared_rpc, method, params):
    before = get_head_hash(shared_rpc)
    assert shared_rpc.expect_error(method, **params).code == "bad_request"
    assert get_head_hash(shared_rpc) == before


@parametrize_rows(
    "method, params",
    {
        "artifact": ("artifact.get", {"id": "none"}),
        "superseded artifact": ("score", PAIR | {"supersedes": "none"}),
        "amended artifact": ("artifact.amend", {"id": "none", "reason": "r", "set": {"n": 1}}),
        "retracted artifact": ("artifact.retract", {"id": "none", "reason": "r"}),
        "recomputed artifact": ("artifact.recompute", {"ids": "none"}),
        "ref": ("score", PAIR | {"target": {"ref": "none"}}),
        "array": ("array.get", {"name": "none"}),
        "dropped array": ("array.drop", {"name": "none"}),
        "token": ("token.revoke", {"name": "none"}),
    },
)
def test_unknown_name_is_not_found(shared_rpc, method, params):
    error = shared_rpc.expect_error(method, **params)
    assert error.code == "not_found" and "none" in error.message


def test_error_message_is_valid_utf8_for_any_input(shared_rpc):
    ids = {"target_ids": [b"\xff", b"b", b"c"], "prediction_ids": [b"\xfe", b"b", b"c"]}
    for message in (
        [0, 1, b"\xff\xfe", []],
        [0, 1, "ping", [{b"\xff": 1}]],
        [0, 1, "score", [PAIR | {"metric": b"\xff"}]],
        [0, 1, "score", [PAIR | {"adapt": b"\xff"}]],
        [0, 1, "score", [PAIR | {"target": {"ref": b"\xff"}}]],
        [0, 1, "score", [PAIR | ids]],
        [0, 1, "artifact.list", [{"since": b"\xff"}]],
        [0, 1, "artifact.get", [{"id": "€" * 170}]],
    ):
        shared_rpc.send(pack(message))
        assert isinstance(shared_rpc.receive()[1], RpcError)


def call_with_msgpack_numpy(client, method, **params):
    client.send(msgpack_numpy.packb([0, 1, method, [params]]))
    with client.socket.makefile("rb", buffering=0) as stream:
        return next(msgpack_numpy.Unpacker(stream))[2:]


@parametrize_rows(
    "prediction, outcome",
    {
        "contiguous": (PREDICTION, PAIRED),
        "strided": (np.repeat(PREDICTION, 2)[::2], PAIRED),
        "big-endian": (PREDICTION.astype(">f8"), PAIRED),
        "a list of NumPy scalars": (list(PREDICTION.astype(np.float32)), PAIRED),
        "pickled objects": (PREDICTION.astype(object), "bad_dtype"),
        "structured": (np.zeros(3, [("a", "f8")]), "bad_dtype"),
        "masked": (np.ma.array(PREDICTION, mask=[0, 1, 0]), "bad_request"),
    },
)
def test_msgpack_numpy_arrays_are_decoded(shared_rpc, prediction, outcome):
    error, result = call_with_msgpack_numpy(
        shared_rpc, "score", target=TARGET, prediction=prediction
    )
    assert (error[0] if error else result["score"]) == outcome


def test_msgpack_numpy_reads_a_stored_array(shared_rpc):
    matrix = np.arange(6, dtype=np.float32).reshape(2, 3).T
    call_with_msgpack_numpy(shared_rpc, "array.put", name="matrix", array=matrix)
    _, result = call_with_msgpack_numpy(shared_rpc, "array.get", name="matrix")
    assert result["array"].dtype == np.float32 and np.array_equal(result["array"], matrix)


def test_pynvim_client_can_score(shared_daemon):
    session = socket_session(shared_daemon.socket)
    session.error_wrapper = lambda error: RpcError(*error)
    try:
        assert (
            session.request("score", {"target": [1, 2, 3], "prediction": [2, 2, 1]})["score"]
            == PAIRED
        )
        with pytest.raises(RpcError, match="bad_shape"):
            session.request("score", {"target": [1, 2], "prediction": [[1], [2]]})
    finally:
        session.close()


def test_example_client_in_the_protocol_document_runs(tmp_path):
    program = re.search(r"```python\n(.*?)```", (ROOT / "schema/protocol.md").read_text(), re.S)[1]
    printed = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, timeout=60)
    assert float(printed) == PAIRED
