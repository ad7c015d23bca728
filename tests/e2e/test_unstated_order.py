"""Evidence about rows and columns that is lost when an array is stored or changes its format."""

import io

import numpy as np
import pairscore
import pandas as pd
import pytest

KEYS = {
    "text": ["ann", "bob", "cy"],
    "integer": [7, 3, 5],
    "repeating": ["a", "a", "b"],
}
ORDER = [2, 0, 1]
VALUES = [1.5, 2.5, 4.5]
MULTI_OUTPUT = ("--metric", "multi-output-mse")


def get_refusal(cli, *arguments, status=1, **keywords):
    return " ".join(cli(*arguments, status=status, **keywords).stderr.split())


def write_npz(frame, path):
    with open(path, "wb") as file:
        np.savez(file, **{name: column.to_numpy() for name, column in frame.items()})


@pytest.mark.parametrize("has_index", [False, True])
@pytest.mark.parametrize("kind", KEYS)
def test_put_refuses_to_discard_a_possible_key(cli, tmp_path, kind, has_index):
    frame = pd.DataFrame({"y": VALUES, "customer": KEYS[kind]})
    frame.to_csv(tmp_path / "t.csv", index=has_index)
    refusal = get_refusal(cli, "array", "put", "t", "t.csv:y")
    assert all(text in refusal for text in ("column customer", "--key", "--by-position"))
    assert cli.run_json("array", "put", "t", "t.csv:y", "--by-position")["ids_sha256"] is None
    cli("array", "put", "keyed", "t.csv:y", "--key", "customer")
    frame.iloc[ORDER].to_csv(tmp_path / "p.csv", index=False)
    assert "id_mismatch" in get_refusal(cli, "score", "@keyed", "p.csv:y")


@pytest.mark.parametrize(
    "table",
    [
        "y,p\n1,2\n2,2.5\n",
        "y,model\n1,a\n2,a\n",
        "y,id,shop\n1,0,a\n2,1,b\n",
        "y,index\n1,0\n2,1\n",
    ],
    ids=["fractions", "constant", "id", "counter"],
)
def test_put_accepts_other_columns(cli, table):
    assert cli.run_json("array", "put", "t", "-:y", input=table)["shape"] == [2]


def test_put_inspects_the_members_of_an_archive(cli, tmp_path):
    np.savez(tmp_path / "a.npz", y=VALUES, features=np.eye(3, dtype=int), seeds=[1, 2])
    np.savez(tmp_path / "b.npz", y=VALUES, customer=KEYS["text"])
    assert cli.run_json("array", "put", "a", "a.npz:y")["shape"] == [3]
    assert "column customer" in get_refusal(cli, "array", "put", "b", "b.npz:y")


def test_amend_refuses_one_file_with_a_possible_key(cli, tmp_path):
    (tmp_path / "t.csv").write_text("customer,y\na,1\nb,2\n")
    (tmp_path / "p.csv").write_text("customer,y\nb,2\na,1\n")
    manifest = "id,score,target_file,prediction_file\nold,0,t.csv:y,t.csv:y\n"
    cli("import", "-", "--trust", input=manifest)
    amend = ("amend", "old", "--reason", "other file", "prediction_file=p.csv:y")
    assert "column customer" in get_refusal(cli, *amend, status=2)
    cli(*amend, "by_position=true")


@pytest.mark.parametrize("name", ["id", "when"])
@pytest.mark.parametrize(
    ("column", "format_name"),
    [
        (pd.date_range("2026-03-01", periods=3), "json"),
        (pd.date_range("2026-03-01", periods=3), "npz"),
        (pd.date_range("2026-03-01", periods=3, freq="1500ms"), "json"),
        (pd.date_range("2026-03-01", periods=3, freq="1500ms").astype("M8[ms]"), "npz"),
        (pd.date_range("2026-03-01", periods=3, freq="h", tz="Europe/Paris"), "json"),
        (pd.date_range("2024-02-28", periods=3, freq="20h", tz="America/St_Johns"), "json"),
        (pd.date_range("1900-02-28", periods=3), "npz"),
        ([True, True, False], "json"),
        ([True, True, False], "npz"),
    ],
)
def test_times_and_booleans_are_compared_across_formats(cli, tmp_path, name, column, format_name):
    frame = pd.DataFrame({"y": VALUES, name: column})
    frame.to_csv(tmp_path / "t", index=False)
    for path, rows in (tmp_path / "same", frame), (tmp_path / "reordered", frame.iloc[ORDER]):
        if format_name == "json":
            rows.to_json(path, orient="records", date_format="iso")
        else:
            write_npz(rows, path)
    assert cli.run_json("score", "t:y", "same:y")["score"] == 0
    assert f"--key {name}" in get_refusal(cli, "score", "t:y", "reordered:y")


def test_times_that_differ_by_a_nanosecond_are_distinct(cli, tmp_path):
    frame = pd.DataFrame({"y": VALUES, "when": pd.date_range("2026-03-01", periods=3, freq="ns")})
    frame.to_csv(tmp_path / "t", index=False)
    frame.iloc[ORDER].to_csv(tmp_path / "p", index=False)
    assert "--key when" in get_refusal(cli, "score", "t:y", "p:y")


@pytest.mark.parametrize("row_count", [2, 100_000])
@pytest.mark.parametrize("options", [(), ("--header-row", "1")])
def test_numeric_header_is_refused_when_it_repeats_among_integers(cli, row_count, options):
    table = ("2025,2026\n" + "2000,2003\n" * row_count) * 2
    score = ("score", "-", "--target", "2025", "--prediction", "2026", *options)
    refusal = get_refusal(cli, *score, input=table, status=2)
    assert f"line {row_count + 2} repeats the header" in refusal
    assert cli.run_json(*score, "--repeated-header", "skip", input=table)["score"] == 9
    expected = (9 * 2 * row_count + 1) / (2 * row_count + 1)
    assert cli.run_json(*score, "--repeated-header", "data", input=table)["score"] == expected


def test_column_order_of_a_stored_array_is_checked(cli, daemon, tmp_path):
    table = "a,b\n1.5,2.5\n3.5,5.5\n"
    (tmp_path / "t.csv").write_text(table)
    frame = pd.read_csv(io.StringIO(table))
    assert cli.run_json("array", "put", "t", "t.csv:a,b")["axis_names"] == {"columns": ["a", "b"]}
    cli("array", "put", "swapped", "t.csv:b,a")
    assert cli.run_json("score", "@t", "t.csv:a,b", *MULTI_OUTPUT)["score"] == 0
    for pair in ("@t", "t.csv:b,a"), ("t.csv:b,a", "@t"), ("@t", "@swapped"):
        assert "same order" in get_refusal(cli, "score", *pair, *MULTI_OUTPUT)
    with (
        pairscore.connect(server=daemon.url) as client,
        pytest.raises(pairscore.ContractError, match="columns in different orders"),
    ):
        client.score(pairscore.ref("t"), frame[["b", "a"]], metric="multi-output-mse")


def test_aligning_by_index_must_also_align_a_shared_column(cli, tmp_path):
    frame = pd.DataFrame({"y": VALUES, "customer": KEYS["text"]}, index=[1, 2, 0])
    frame.to_csv(tmp_path / "t")
    frame.iloc[[1, 0, 2]].to_csv(tmp_path / "reordered")
    frame.iloc[ORDER].set_axis([1, 0, 2]).to_csv(tmp_path / "renumbered")
    align = ("--adapt", "align")
    assert cli.run_json("score", "t:y", "reordered:y", *align)["score"] == 0
    assert "--key customer" in get_refusal(cli, "score", "t:y", "renumbered:y", *align)
    assert cli.run_json("score", "t:y", "renumbered:y", *align, "--key", "customer")["score"] == 0
