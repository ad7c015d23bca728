"""The pairing of rows from files, in score, diagnose, manifests, amend, array put."""

import hashlib
import json

import msgpack
import numpy as np
import pandas as pd
import pytest
from harness.daemon import run_daemon

TARGET = pd.DataFrame({"id": [12, 10, 11], "y": [9.0, 1.0, 4.0]})
PREDICTION = pd.DataFrame({"id": [10, 11, 12], "p": [1.0, 5.0, 9.0]})
WEIGHTS = pd.DataFrame({"id": [12, 10, 11], "w": [1.0, 1.0, 2.0]})
SCORE_BY_ID, SCORE_BY_POSITION, WEIGHTED_SCORE_BY_ID = 1 / 3, 35.0, 0.5
ALIGN = ("--adapt", "align")
WEIGHTED = ("--metric", "weighted-mse", "--weights")


def write_npz(frame, path):
    with open(path, "wb") as file:
        np.savez(file, **{name: np.array(column.tolist()) for name, column in frame.items()})


WRITERS = {
    "csv": lambda frame, path: frame.to_csv(path, index=False),
    "jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "npz": write_npz,
}


@pytest.fixture
def write_files(tmp_path):
    """Writes each keyword's frame or text to a CSV file of that name."""

    def write(**tables):
        for name, table in tables.items():
            text = table if isinstance(table, str) else table.to_csv(index=False)
            (tmp_path / f"{name}.csv").write_text(text)

    write(t=TARGET, p=PREDICTION, w=WEIGHTS)
    return write


def get_score(cli, *arguments, **keywords):
    return cli.run_json("score", *arguments, **keywords)["score"]


def get_refusal(cli, *arguments, status=1):
    return " ".join(cli(*arguments, status=status).stderr.split())


def compute_ids_digest(ids):
    return hashlib.sha256(msgpack.packb(ids)).hexdigest()


@pytest.mark.parametrize("target_format", WRITERS)
@pytest.mark.parametrize("prediction_format", WRITERS)
@pytest.mark.parametrize(
    ("name", "ids"), [("Id", {}), ("customer", {10: "a", 11: "bb", 12: "c"})], ids=["id", "shared"]
)
def test_reordered_rows_are_refused_in_any_formats(
    cli, tmp_path, target_format, prediction_format, name, ids
):
    def write(frame, format_name, path):
        renamed = frame.assign(id=[ids.get(x, x) for x in frame.id]).rename(columns={"id": name})
        WRITERS[format_name](renamed.iloc[:, ::-1], tmp_path / path)

    write(TARGET, target_format, "t")
    write(PREDICTION, prediction_format, "p")
    for command in ("score", "diagnose"):
        refusal = get_refusal(cli, command, "t:y", "p:p")
        assert f"--key {name}" in refusal
        assert "--by-position" in refusal
    assert get_score(cli, "t:y", "p:p", "--key", name, *ALIGN) == SCORE_BY_ID
    assert get_score(cli, "t:y", "p:p", "--by-position") == SCORE_BY_POSITION
    write(PREDICTION.iloc[[2, 0, 1]], prediction_format, "p")
    assert get_score(cli, "t:y", "p:p") == SCORE_BY_ID


@pytest.mark.parametrize(
    ("target", "prediction"),
    [
        ("id,y\n1,1\n2,2\n", "ID,y\n3,1\n4,4\n"),
        ("id,y\n007,1\n7,2\n", "id,y\n7,1\n007,4\n"),
        ("id,y\n1.1,1\n1.10,2\n", "id,y\n1.10,1\n1.1,4\n"),
        (f"id,y\n{2**60},1\n{2**60 + 1},2\n", f"id,y\n{2**60 + 1},1\n{2**60},4\n"),
        (",y\n7,1\n5,2\n", "index,y\n5,1\n7,4\n"),
        (",y\n0,1\n1,2\n", "y,id\n1,1\n4,0\n"),
        (",id,y\n0,a,1\n1,b,2\n", ",id,y\n0,b,1\n1,a,4\n"),
        (",day,y\n0,a,1\n1,b,2\n", ",day,y\n0,b,1\n1,a,4\n"),
        ("id,day,y\nA,1,1\nA,2,2\n", "id,day,y\nA,2,1\nA,1,4\n"),
        ("y,x\n1,1\n2,2.5\n", "y,x\n1,2.50\n4,1.0\n"),
        ("y,x\n1,1700000000.25\n2,1700000000.5\n", "y,x\n1,1700000000.5\n4,1700000000.25\n"),
        ("y,x\n1,\n2,a\n", "y,x\n1,a\n4,\n"),
        ("shop,y\na,1\nb,2\n", "shop_name,y\nb,1\na,4\n"),
    ],
)
def test_evidence_of_another_order_is_refused(cli, write_files, target, prediction):
    write_files(t=target, p=prediction)
    assert "--by-position" in get_refusal(cli, "score", "t.csv:y", "p.csv:y")
    assert "--by-position" in get_refusal(cli, "score", "t.csv:y", "p.csv:y", *ALIGN)
    assert get_score(cli, "t.csv:y", "p.csv:y", "--by-position") == 2


@pytest.mark.parametrize(
    ("target", "prediction"),
    [
        ("id,y\nb,1\na,2\n", "y\n1\n4\n"),
        ("id,y\nb,1\na,2\n", ",y\n0,1\n1,4\n"),
        ("id,y\n7,1\n7,2\n", "id,y\n7.0,1\n7.0,4\n"),
        ("id,y\n,1\na,2\n", "id,y\n,1\na,4\n"),
        (",y\n2026-01-02,1\n2026-01-01,2\n", ",y\n2026-01-02 00:00:00,1\n2026-01-01 00:00:00,4\n"),
        ("y,x\n1,1\n2,2\n", "y,x\n1,3\n4,1\n"),
    ],
)
def test_rows_are_paired_by_position_without_evidence(cli, write_files, target, prediction):
    write_files(t=target, p=prediction)
    assert get_score(cli, "t.csv:y", "p.csv:y") == 2


def test_headerless_tables_are_compared_by_column_position(cli, write_files):
    write_files(t="b,1.5\na,2.5\nc,3.5\n", p="a,2.5\nb,1.5\nc,3.5\n")
    assert "--key '#0'" in get_refusal(cli, "score", "t.csv:#1", "p.csv:#1")
    assert get_score(cli, "t.csv:#1", "p.csv:#1", "--key", "#0", *ALIGN) == 0


def test_one_swap_in_a_large_table_is_found(cli, write_files):
    frame = pd.DataFrame({"y": 1.5, "x": np.random.default_rng(0).random(100_000)})
    write_files(t=frame, p=frame)
    assert get_score(cli, "t.csv:y", "p.csv:y") == 0
    frame.loc[[70_000, 99_000], "x"] = frame.x[[99_000, 70_000]].to_numpy()
    write_files(p=frame)
    assert "different orders" in get_refusal(cli, "score", "t.csv:y", "p.csv:y")


def test_float32_column_equals_its_printed_form(cli, tmp_path, write_files):
    write_files(t="y,x\n1,0.1\n2,0.7\n")
    np.savez(tmp_path / "same.npz", y=[1.0, 4.0], x=np.float32([0.1, 0.7]))
    np.savez(tmp_path / "other.npz", y=[1.0, 4.0], x=np.float32([0.7, 0.1]))
    assert get_score(cli, "t.csv:y", "same.npz:y") == 2
    assert "different orders" in get_refusal(cli, "score", "t.csv:y", "other.npz:y")


def test_archive_members_are_compared_only_if_they_describe_rows(cli, tmp_path):
    def save(**members):
        for i, name in enumerate("tp"):
            np.savez(tmp_path / name, y=[1.0, 2.0], **{k: v[i] for k, v in members.items()})

    save(id=(1, 2), classes=([1, 2, 3], [3, 2, 1]), options=({"a": 1}, {"a": 2}))
    assert get_score(cli, "t.npz:y", "p.npz:y") == 0
    save(features=([[1, 2], [3, 4]], [[3, 4], [1, 2]]))
    assert "features" in get_refusal(cli, "score", "t.npz:y", "p.npz:y")
    save(id=(np.array(["a", "b"], object), np.array(["b", "a"], object)))
    assert "astype(str)" in get_refusal(cli, "score", "t.npz:y", "p.npz:y")


@pytest.mark.parametrize(
    ("target", "prediction"),
    [
        (",y\n2,3\n0,1\n1,2\n", ",y\n0,1\n1,2\n2,3\n"),
        ('"","y"\n"3",3\n"1",1\n"2",2\n', '"","y"\n"1",1\n"2",2\n"3",3\n'),
    ],
    ids=["pandas", "R"],
)
def test_row_counter_aligns_only_as_a_named_key(cli, write_files, target, prediction):
    write_files(t=target, p=prediction)
    for files in (("t.csv", "p.csv"), ("p.csv", "t.csv")):
        refusal = get_refusal(cli, "score", *files, *ALIGN)
        assert refusal.index("--by-position") < refusal.index("--key '#0'")
        assert get_score(cli, *files, "--key", "#0", *ALIGN) == 0


def test_indexes_align_rows_read_from_standard_input(cli, write_files):
    write_files(t=",x,y\n3,c,3\n1,a,1\n2,b,2\n")
    assert get_score(cli, "t.csv:y", "-:y", *ALIGN, input=",x,y\n1,a,1\n2,b,2\n3,c,3\n") == 0


def test_scored_column_is_not_accepted_as_the_key(cli, write_files):
    write_files(t="y\n1\n2\n3\n", p="p\n3\n1\n2\n")
    arguments = ("score", "t.csv:y", "p.csv:p", "--key", "#0", *ALIGN)
    assert "scored column" in get_refusal(cli, *arguments, status=2)


def test_composite_key_has_one_encoding_in_every_format(cli, tmp_path):
    frame = pd.DataFrame({"a": ["x,1", "x", "\\"], "b": [2, -1, 2], "y": [1.0, 2.0, 3.0]})
    for write in WRITERS.values():
        write(frame, tmp_path / "t")
        frame[::-1].to_csv(tmp_path / "p", index=False)
        result = cli.run_json("score", "t", "p", "--key", "a,b", *ALIGN)
        assert result["score"] == 0
        assert result["evidence"]["ids_sha256"] == compute_ids_digest(["x\\,1,2", "x,-1", "\\\\,2"])


def test_key_has_at_most_eight_columns(cli, write_files):
    write_files(t="a,b,c,d,e,f,g,h,i,y\n1,1,1,1,1,1,1,1,1,2\n")
    arguments = ("t.csv:y", "t.csv:y", *WEIGHTED, "t.csv:y", "--key")
    assert get_score(cli, *arguments, "a,b,c,d,e,f,g,h") == 0
    assert "at most 8" in get_refusal(cli, "score", *arguments, "a,b,c,d,e,f,g,h,i", status=2)


def test_weights_must_be_in_the_targets_order(cli, write_files):
    keyed = ("t.csv:y", "p.csv:p", "--key", "id", *ALIGN, *WEIGHTED)
    write_files(p=PREDICTION.assign(w=[1.0, 2.0, 1.0]), bare=WEIGHTS[["w"]], r=WEIGHTS[::-1])
    assert get_score(cli, *keyed, "w.csv:w") == WEIGHTED_SCORE_BY_ID
    assert get_score(cli, *keyed, "bare.csv") == WEIGHTED_SCORE_BY_ID
    assert "r.csv" in get_refusal(cli, "score", *keyed, "r.csv:w")
    assert "never reordered" in get_refusal(cli, "score", *keyed, "p.csv:w")

    ids = ("--target-ids", "t.csv:id", "--prediction-ids", "p.csv:id", *ALIGN, *WEIGHTED)
    assert get_score(cli, "bare.csv", "p.csv:p", *ids, "w.csv:w") == 20.5
    for weights in ("r.csv:w", "p.csv:w"):
        assert "never reordered" in get_refusal(cli, "score", "bare.csv", "p.csv:p", *ids, weights)
    for files in (("t.csv:y", "bare.csv"), ("bare.csv", "t.csv:y")):
        assert get_score(cli, *files, *WEIGHTED, "w.csv:w") == 18
        assert "r.csv" in get_refusal(cli, "score", *files, *WEIGHTED, "r.csv:w")
        assert get_score(cli, *files, *WEIGHTED, "r.csv:w", "--by-position") == 33


def import_row(cli, tmp_path, status=0, **fields):
    row = {"id": "old", "score": 1.0, "target_file": "t.csv:y", "prediction_file": "p.csv:p"}
    (tmp_path / "old.jsonl").write_text(json.dumps({**row, **fields}))
    return cli("import", "old.jsonl", status=status)


def get_retained_score(cli):
    return cli.run_json("show", "old")["evidence"]["retained"]["score"]


@pytest.mark.parametrize("header", ["id", ""])
@pytest.mark.parametrize(
    ("fields", "expected"), [({"key": "#0"}, SCORE_BY_ID), ({"by_position": True}, 35.0)]
)
def test_manifest_needs_key_or_by_position(cli, tmp_path, write_files, header, fields, expected):
    write_files(
        t=TARGET.rename(columns={"id": header}), p=PREDICTION.rename(columns={"id": header})
    )
    refusal = import_row(cli, tmp_path, status=2).stderr
    assert "key=" in refusal
    assert "by_position=true" in refusal
    import_row(cli, tmp_path, **fields)
    assert get_retained_score(cli) == expected


def test_manifest_checks_weights(cli, tmp_path, write_files):
    write_files(r=WEIGHTS[::-1])
    fields = {"key": "id", "metric": "weighted-mse"}
    assert "r.csv" in import_row(cli, tmp_path, 2, weights_file="r.csv:w", **fields).stderr
    import_row(cli, tmp_path, weights_file="w.csv:w", **fields)
    assert get_retained_score(cli) == WEIGHTED_SCORE_BY_ID


def test_key_of_a_row_without_files_is_a_label(cli, tmp_path):
    import_row(cli, tmp_path, key="k", target_file=None, prediction_file=None)
    assert cli.run_json("show", "old")["labels"] == {"key": "k"}


def test_amendment_pairs_its_files(cli, tmp_path, write_files):
    amend = ("amend", "old", "--reason", "found")
    files = ("target_file=t.csv:y", "prediction_file=p.csv:p")
    write_files(r=PREDICTION[::-1], bare=PREDICTION[["p"]])
    import_row(cli, tmp_path, by_position=True)
    assert "key=id" in get_refusal(cli, *amend, *files, status=2)
    assert "by_position=true" in get_refusal(cli, *amend, "prediction_file=r.csv:p", status=2)
    assert "target_file" in get_refusal(cli, *amend, "key=id", status=2)
    cli(*amend, *files, "key=id")
    cli(*amend, "prediction_file=r.csv:p", "key=id")
    assert get_retained_score(cli) == SCORE_BY_ID

    # The retained ids are in the order of r.csv, and must not be applied to another file.
    assert "prediction_ids" in get_refusal(cli, *amend, "prediction_file=bare.csv", status=2)
    cli(*amend, "prediction_file=bare.csv", "by_position=true")
    assert get_retained_score(cli) == SCORE_BY_POSITION


def test_amendment_cannot_reorder_the_target_under_retained_weights(cli, tmp_path, write_files):
    write_files(r=TARGET[::-1], rw=WEIGHTS[::-1])
    import_row(cli, tmp_path, key="id", metric="weighted-mse", weights_file="w.csv:w")
    amend = ("amend", "old", "--reason", "found", "key=id", "target_file=r.csv:y")
    assert "weights" in get_refusal(cli, *amend, status=2)
    cli(*amend, "weights_file=rw.csv:w")
    assert get_retained_score(cli) == WEIGHTED_SCORE_BY_ID


@pytest.mark.parametrize("options", [(), ("--key", "id")])
@pytest.mark.parametrize("format_name", ["csv", "npz"])
def test_stored_ids_are_checked(cli, tmp_path, write_files, options, format_name):
    WRITERS[format_name](TARGET, tmp_path / "t")
    write_files(bare=PREDICTION[["p"]], same=PREDICTION.iloc[[2, 0, 1]])
    assert "with ids" in cli("array", "put", "t", "t:y", *options).stdout
    assert "another order" in get_refusal(cli, "score", "@t", "p.csv:p", *options)
    assert get_score(cli, "@t", "p.csv:p", *options, *ALIGN) == SCORE_BY_ID
    assert get_score(cli, "p.csv:p", "@t", *options, *ALIGN) == SCORE_BY_ID
    assert get_score(cli, "@t", "same.csv:p", *options) == SCORE_BY_ID
    assert get_score(cli, "@t", "p.csv:p", "--by-position") == SCORE_BY_POSITION
    assert get_score(cli, "@t", "bare.csv") == SCORE_BY_POSITION


def test_stored_key_selects_the_columns_of_the_other_file(cli, write_files):
    write_files(t="shop,day,y\na,1,1\na,2,2\n", p="id,Day,shop,y\n5,2,a,2\n6,1,a,1\n")
    assert cli.run_json("array", "put", "t", "t.csv", "--key", "shop,#1")["key"] == "shop,day"
    assert "another order" in get_refusal(cli, "score", "@t", "p.csv:y")
    assert get_score(cli, "@t", "p.csv:y", *ALIGN) == 0


def test_stored_arrays_and_weights_are_checked_against_each_other(cli, write_files):
    write_files(r=WEIGHTS[::-1], bare=PREDICTION[["p"]])
    for name, spec in {"t": "t.csv:y", "p": "p.csv:p", "w": "w.csv:w", "r": "r.csv:w"}.items():
        cli("array", "put", name, spec)
    assert "another order" in get_refusal(cli, "score", "@t", "@p")
    assert get_score(cli, "@t", "@p", "--by-position") == SCORE_BY_POSITION
    for weights in ("@w", "w.csv:w"):
        assert get_score(cli, "@t", "@p", *ALIGN, *WEIGHTED, weights) == WEIGHTED_SCORE_BY_ID
    for target, weights in (("@t", "@r"), ("@t", "r.csv:w"), ("t.csv:y", "@r")):
        refusal = get_refusal(cli, "score", target, "bare.csv", *WEIGHTED, weights)
        assert "never reordered" in refusal


def test_stored_row_counter_aligns_only_as_a_named_key(cli, write_files):
    write_files(t=",y\n0,1\n1,2\n2,3\n", p=",y\n2,3\n0,1\n1,2\n")
    cli("array", "put", "t", "t.csv")
    assert "--by-position" in get_refusal(cli, "score", "@t", "p.csv", *ALIGN)
    assert get_score(cli, "@t", "p.csv", "--key", "#0", *ALIGN) == 0


def test_array_stored_without_ids_is_paired_by_position(cli, write_files):
    assert cli.run_json("array", "put", "t", "t.csv:y", "--by-position")["ids_sha256"] is None
    assert get_score(cli, "@t", "p.csv:p") == SCORE_BY_POSITION
    assert "without ids" in get_refusal(cli, "score", "@t", "p.csv", "--key", "id", status=2)
    assert "requires" in get_refusal(cli, "score", "@t", "p.csv:p", *ALIGN, status=2)
    assert "without ids" in cli("array", "put", "t", "t.csv:y").stderr
    assert "without ids" in get_refusal(cli, "array", "put", "t", "t.csv", "--key", "id", status=2)


def test_stored_ids_are_hidden_from_callers_who_cannot_read_the_array(tls_daemon):
    pair = {"target": {"ref": "t"}, "prediction": [2, 1], "prediction_ids": ["x", "z"]}
    with tls_daemon.connect() as owner:
        owner.call("array.put", name="t", array=[1, 2], ids=["alice", "bob"])
        refusal = owner.expect_error("score", **pair)
    assert "alice" in refusal.message
    with tls_daemon.connect_remote(tls_daemon.add_token("score")) as other:
        replies = [other.expect_error(method, **pair) for method in ("score", "part", "diagnose")]
        assert {reply.code for reply in replies} == {"forbidden"}
        record = other.call("artifact.get", id=refusal.details["id"])
        assert other.call("array.list", name="t")["arrays"][0]["ids_sha256"] is None
    assert "alice" not in repr([record, *(reply.message for reply in replies)])


def test_stored_ids_are_bound_verified_and_dropped(cli, write_files):
    digest = compute_ids_digest(["12", "10", "11"])
    write_files(other=TARGET.assign(id=[1, 2, 3]))
    assert cli.run_json("array", "put", "t", "t.csv:y")["ids_sha256"] == digest
    assert "other ids" in get_refusal(cli, "array", "put", "t", "other.csv:y", status=2)
    cli("array", "put", "w", "w.csv:w")
    assert cli.run_json("array", "drop", "t")["shared"] == [digest]
    assert digest in cli.run_json("array", "drop", "w")["dropped"]
    cli("array", "put", "t", "t.csv:y")
    assert get_score(cli, "@t", "p.csv:p", *ALIGN) == SCORE_BY_ID
    cli("array", "drop", "--sha256", digest, "--force")
    assert "dropped" in get_refusal(cli, "score", "@t", "p.csv:p", status=2)
    assert cli.run_json("verify")["ok"]


@pytest.mark.parametrize(
    ("method", "params", "field"),
    [
        ("array.put", {"name": "a", "array": [1, 2], "ids": [1]}, "ids"),
        ("array.put", {"name": "a", "array": [1, 2], "key": "id"}, "key"),
        (
            "score",
            {
                "target": [1],
                "prediction": [1],
                "target_ids": [7],
                "pair_by": "index",
                "adapt": "align",
            },
            "adapt",
        ),
        ("score", {"target": [1], "prediction": [1], "weights_ids": [1]}, "weights_ids"),
        (
            "score",
            {"target": [1], "prediction": [1], "target_ids": [1], "pair_by": "position"},
            "pair_by",
        ),
    ],
)
def test_ids_that_would_be_ignored_are_rejected(shared_rpc, method, params, field):
    error = shared_rpc.expect_error(method, **params)
    assert (error.code, error.details["field"]) == ("bad_request", field)


def test_abbreviated_options_are_rejected(cli, tmp_path, write_files):
    for option in ("--by", "--ke=id"):
        refusal = get_refusal(cli, "score", "t.csv:y", "p.csv:p", option, status=2)
        assert f"unknown option {option}" in refusal
    result = run_daemon("--led", tmp_path / "a.db", "--on-demand")
    assert result.returncode == 2
    assert "unknown option --led" in result.stderr
