"""JSON and JSON Lines as inputs."""

import hashlib
import json

import numpy as np
import pandas as pd
import pytest
from harness.tables import parametrize_rows


@parametrize_rows(
    "contents, selector, expected",
    {
        "lines": ('{"y": 1.5, "p": 2}\r\n\r\n{"p": 3, "y": -2e0}', "y", [1.5, -2]),
        "list of objects": ('[\n {"y": 1},\n {"y": 2}\n]\n', "", [1, 2]),
        "one row": ('{"y": 1, "p": 2}\n', "p", [2]),
        "several columns": ('{"a": 1, "b": 2}\n{"a": 3, "b": 4}', "b,a", [[2, 1], [4, 3]]),
        "list in each row": ('{"p": [1]}\n{"p": [2]}', "p", [[1], [2]]),
        "list of numbers": ("[1, 2.5, 3]", "", [1, 2.5, 3]),
        "list of one number": ("[1.5]\n", "", [1.5]),
        "nested lists": ("[[[1, 2]], [[3, 4]]]", "", [[[1, 2]], [[3, 4]]]),
        "column vector": ("[[1], [2]]", "", [[1], [2]]),
        "lines of lists": ("[1, 2]\n[3, 4]\n", "", [[1, 2], [3, 4]]),
        "empty list": ("[]", "", []),
        "object of lists": ('{"model": "m", "y": [1, 2], "p": [3, 4]}', "p", [3, 4]),
        "Python's literals": ("[Infinity, -Infinity]", "", [np.inf, -np.inf]),
        "escaped name": ('{"gr\\u00f6\\u00dfe": 1}\n{"größe": 2}', "größe", [1, 2]),
        "other members": ('{"a": {"y": [NaN, "\\"}"]}, "y": 1}\n{"y": 2, "b": null}', "y", [1, 2]),
        "CSV with units": ("[kg],[m]\n1,2\n", "[m]", [2]),
        "CSV with a numbered title": ("[1] Results\ny,p\n1,2\n", "p", [2]),
    },
)
def test_each_layout_is_read_with_its_shape(cli, contents, selector, expected):
    stored = cli.run_json("array", "put", "a", f"-:{selector}", "--by-position", input=contents)
    array = np.array(expected, float)
    assert stored["shape"] == list(array.shape)
    assert stored["sha256"] == hashlib.sha256(array.tobytes()).hexdigest()


@parametrize_rows(
    "contents, selector, expected_message",
    {
        "null": ('{"y": 1}\n{"y": null}', "y", 'line 2: column "y": expected a number, got null'),
        "missing member": ('{"y": 1}\n{"p": 1}', "y", 'line 2: column "y": the object has no'),
        "duplicate member": ('{"y": 1}\n{"y": 1, "y": 2}', "y", "line 2: the object has two"),
        "string": ('["1.5"]', "", 'got the string "1.5"'),
        "boolean": ("[true]", "", "got true"),
        "ragged": ("[[1, 2],\n [3]]", "", "line 2: the lists differ"),
        "deeper": ("[1, [2]]", "", "the lists differ"),
        "shallower": ("[[1], 2]", "", "the lists differ"),
        "empty after a number": ("[1, []]", "", "the lists differ"),
        "nine axes": ("[" * 9 + "1" + "]" * 9, "", "more than 8 axes"),
        "too deep": ('{"a": ' + "[" * 256 + "]" * 256 + "}", "", "more than 256 levels"),
        "no comma": ("[1.5 2.5]", "", "expected ',' or ']'"),
        "trailing comma": ("[1, 2,]", "", "expected a number"),
        "number among objects": ('{"y": 1}\n2\n', "y", "line 2: expected a JSON object"),
        "pandas' default": ('{"y": {"0": 1.5}}', "y", "got an object"),
        "unequal columns": ('{"a": [1, 2], "b": [3]}', "a,b", 'column "b": the shape is (1,)'),
        "printed rows": ("[1.23]\n[4.56]\n", "", "printed"),
    },
)
def test_invalid_json_is_refused_with_its_location(cli, contents, selector, expected_message):
    result = cli("array", "put", "a", f"-:{selector}", "--by-position", input=contents, status=2)
    assert expected_message in result.stderr


def test_the_deepest_values_are_accepted(cli):
    contents = f'{{"a": {"[" * 255}{"]" * 255}, "y": {"[" * 8}1{"]" * 8}}}'
    assert cli.run_json("array", "put", "a", "-:y", input=contents)["shape"] == [1] * 8


@pytest.mark.parametrize("value", [[1.5, 2.5], [{"y": 1.5}, {"y": 2}], {"y": [[1], [2]]}], ids=str)
def test_every_truncation_of_one_value_is_refused(cli, value):
    contents = json.dumps(value, indent=0)
    for size in range(1, len(contents)):
        cli("array", "put", "a", "-", input=contents[:size], status=2)


def test_numbers_are_rounded_correctly(cli):
    values = np.random.default_rng(1).integers(0, 0x7FF << 52, 5000).view("<f8")
    stored = cli.run_json("array", "put", "a", "-", input=json.dumps(values.tolist()))
    assert stored["sha256"] == hashlib.sha256(values.tobytes()).hexdigest()


@pytest.mark.parametrize("ids", [[2**64 - 1, 2**64 - 2], ['é"', "b"]], ids=["integers", "strings"])
@pytest.mark.parametrize("name", ["id", "sample"])
def test_ids_are_checked_against_another_format(cli, tmp_path, name, ids):
    pd.DataFrame({name: ids, "y": [1.0, 2.0]}).to_csv(tmp_path / "y.csv", index=False)
    rows = [{name: ids[1], "p": 2.0}, {name: ids[0], "p": 1.0}]
    (tmp_path / "p.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    result = cli("score", "y.csv:y", "p.jsonl:p", status=None)
    assert result.returncode in (1, 2) and "--by-position" in result.stderr
    options = ("--key", name, "--adapt", "align")
    assert cli.run_json("score", "y.csv", "p.jsonl", *options)["score"] == 0


def test_a_null_id_is_refused(cli):
    contents = '{"id": 1, "y": 1}\n{"id": null, "y": 2}\n'
    result = cli("score", "-:y", "-:y", "--key", "id", input=contents, status=2)
    assert 'line 2: column "id": the id is null' in result.stderr


def test_a_truncated_manifest_list_is_refused(cli, rpc):
    message = cli("import", "-", input='[{"id": "a", "score": 1},\n', status=2).stderr
    assert "the JSON list is truncated" in message
    assert rpc.call("artifact.list")["artifacts"] == []


def test_key_columns_of_different_lengths_are_refused(cli):
    contents = '{"a": [1, 2], "b": [1], "y": [1, 2]}'
    result = cli("score", "-:y", "-:y", "--key", "a,b", input=contents, status=2)
    assert "lengths 2 and 1" in result.stderr
