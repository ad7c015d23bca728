"""Lines of a table that are not data, and the options that state a table's layout."""

import numpy as np
import pandas as pd
import pytest
from harness.exact import compute_exact_score

TARGET, PREDICTION = np.random.default_rng(3).normal(50, 10, size=(2, 12))
SCORE = compute_exact_score("mse", TARGET, PREDICTION)
FRAME = pd.DataFrame({"y": TARGET, "p": PREDICTION})
BY_NAME = ("--target", "y", "--prediction", "p")
BY_POSITION = ("--target", "#0", "--prediction", "#1")
AFTER_INDEX = ("--target", "#1", "--prediction", "#2")


def score_table(cli, table, *options):
    return cli.run_json("score", "-", *options, input=table)["score"]


def get_refusal(cli, table, *options):
    return cli("score", "-", *options, input=table, status=2).stderr


@pytest.mark.parametrize("names", [(2025, 2026), (1, 2), (0, 1), (0.1, 0.9), (7, 3)])
@pytest.mark.parametrize("index_name", [None, "shop"])
def test_numeric_names_are_refused_or_read_as_the_header(cli, names, index_name):
    frame = FRAME.set_axis(names, axis=1)
    if index_name:
        frame.index = pd.Index(list("abcdefghijkl"), name=index_name)
    table, columns = (
        frame.to_csv(index=bool(index_name)),
        AFTER_INDEX if index_name else BY_POSITION,
    )
    assert "line 1 could be a header or data" in get_refusal(cli, table, *columns)
    assert score_table(cli, table, *columns, "--header-row", "1") == SCORE
    assert score_table(cli, FRAME.set_axis(names, axis=1).to_csv(), *AFTER_INDEX) == SCORE


@pytest.mark.parametrize(
    "first, others, is_refused",
    [
        ("3", ["1.5"] * 9, False),
        ("3", ["1.5"] * 10, True),
        ("3", ["1.5"] * 10 + ["2"], False),
        ("12", ["1.5", "2.5"], False),
        ("13", ["1.5", "2.5"], True),
        ("3", ["14.5", "20.5"], False),
        ("3", ["15.5", "20.5"], True),
        ("3.0", ["1.25"] * 20, False),
    ],
)
def test_an_integer_above_decimals_needs_evidence_to_be_refused(cli, first, others, is_refused):
    table, put = "\n".join([first, *others]), ("array", "put", "a", "-")
    if is_refused:
        assert "--no-header" in cli(*put, input=table, status=2).stderr
        put += ("--no-header",)
    assert cli.run_json(*put, input=table)["shape"] == [1 + len(others)]


@pytest.mark.parametrize("level", [("a", "b"), (1, 2), (0, 0)])
@pytest.mark.parametrize("level_names", [None, ("kind", "horizon")])
@pytest.mark.parametrize("index", ["none", "unnamed", "named"])
def test_multiindex_columns_are_refused_until_their_lines_are_stated(
    cli, level, level_names, index
):
    frame = FRAME.set_axis(
        pd.MultiIndex.from_arrays([["y", "p"], level], names=level_names), axis=1
    )
    table = frame.rename_axis("id" if index == "named" else None).to_csv(index=index != "none")
    assert "--header-row 1-2" in get_refusal(cli, table, *BY_NAME)
    lines = "1-3" if index == "named" else "1-2"
    assert score_table(cli, table, *BY_NAME, "--header-row", lines) == SCORE


@pytest.mark.parametrize("row_count", [6, 100_000])
def test_a_repeated_header_is_found_in_any_chunk(cli, row_count):
    shard = "1.25,3.25\n" * row_count
    line = row_count + 2
    for header in "y,p\n", "0,1\n", "2025,2026\n":
        target, prediction = header.strip().split(",")
        table, columns = (header + shard) * 3, ("--target", target, "--prediction", prediction)
        assert f"line {line} repeats the header on line 1" in get_refusal(cli, table, *columns)
        if target == "y":
            result = cli("score", "-", *columns, "--header-row", "1", input=table)
            assert f"{3 * row_count:,} rows" in result.stdout
            assert f"skipped lines: {line}, {2 * line - 1}\n" in result.stderr
        else:
            assert "repeats the header" in get_refusal(cli, table, *columns, "--header-row", "1")


def test_integer_labels_may_equal_the_default_names(cli):
    table, columns = "0,1\n1,1\n0,1\n0,0\n1,0\n", ("--target", "0", "--prediction", "1")
    assert "--repeated-header data" in get_refusal(cli, table, *columns)
    assert score_table(cli, table, *columns, "--repeated-header", "data") == 0.5


@pytest.mark.parametrize("aggregate", ["sum", "mean"])
@pytest.mark.parametrize("label", ["All", "Gesamt", "", None])
@pytest.mark.parametrize("comment", ["", "# end\n"])
def test_a_summary_row_is_refused_until_it_is_skipped_or_accepted(cli, aggregate, label, comment):
    frame = pd.concat([FRAME, FRAME.agg(aggregate).to_frame(label or "").T])
    table = frame.to_csv(index=label is not None) + comment
    footer = str(2 if comment else 1)
    refusal = get_refusal(cli, table, *BY_NAME)
    assert "line 14 looks like a summary" in refusal and f"--skip-footer {footer} to" in refusal
    assert score_table(cli, table, *BY_NAME, "--skip-footer", footer) == SCORE
    expected = compute_exact_score("mse", frame.y.to_numpy(), frame.p.to_numpy())
    assert score_table(cli, table, *BY_NAME, "--skip-footer", "0") == expected


@pytest.mark.parametrize(
    "table",
    [
        "y,p\n1,2\n2,2\n3,1\n6,5\n",
        "id,y,p\na,1,2\nb,2,2\n,3,4\n",
        "id,y,p\n1,1,2\n2,3,2\nMittel,2,2\n",
        "y,p\n10.33,1.67\n20.33,2.67\n30.33,3.67\n61,8\n",
        "y,p\n" + "1,0\n0,1\n0,0\n" * 20 + "20,20\n",
    ],
)
def test_small_and_rounded_totals_are_refused(cli, table):
    assert "equals their sum or mean" in get_refusal(cli, table, *BY_NAME)


@pytest.mark.parametrize(
    "target, prediction",
    [
        ([1, 2, 3], [1.1, 2.2, 3.3]),
        ([1, 3, 2], [2, 4, 3]),
        ([1, 2, 3, 6], [1, 2, 3, 5]),
        ([0, 0, 1, 0, 1], [0, 1, 0, 0, 1]),
        ([1, -1] * 50 + [1, 1], [-1, 1] * 50 + [1, 1]),
        ([0.123456789] * 9, [0.987654321] * 9),
        ([10, 20, 30, 40, 25], [11, 19, 31, 39, 25]),
    ],
)
def test_a_last_row_that_equals_a_sum_or_mean_by_chance_is_data(cli, target, prediction):
    frame = pd.DataFrame({"y": target, "p": prediction}, dtype=float)
    expected = compute_exact_score("mse", frame.y.to_numpy(), frame.p.to_numpy())
    assert score_table(cli, frame.to_csv(index=False), *BY_NAME) == expected


@pytest.mark.parametrize(
    "table",
    [
        '"y" "p"\n"7" 1.5 2\n"3" 2.5 2\n"4" 3.5 1\n',
        '"y","p"\n"a",1.5,2\n"b",2.5,2\n"c",3.5,1\n',
        '"y";"p"\n"1";1,5;2\n"2";2,5;2\n"3";3,5;1\n',
        "y\tp\n1\t1.5\t2\n2\t2.5\t2\n3\t3.5\t1\n",
        'Results\n\n"y" "p"\n"1" 1.5 2\n"2" 2.5 2\n"3" 3.5 1\n',
    ],
)
def test_r_row_names_are_read_as_an_index(cli, table):
    assert score_table(cli, table, *BY_NAME) == 2.25
    assert score_table(cli, table, *AFTER_INDEX) == 2.25


def test_r_row_names_are_read_above_integers_separated_by_commas(cli):
    assert score_table(cli, '"y","p"\n"1",1,2\n"2",2,5\n', *BY_NAME) == 5


def test_a_short_header_without_evidence_of_row_names_is_refused(cli):
    table = "y p\n7 1.5 2\n3 2.5 2\n4 3.5 1\n"
    assert "row names, specify --header-row 1" in get_refusal(cli, table, *BY_NAME)
    assert score_table(cli, table, *BY_NAME, "--header-row", "1") == 2.25
    decimal_commas = "y,p\n1,2,5\n2,3,5\n"
    assert "has 3 cells" in get_refusal(cli, decimal_commas, *BY_NAME, "--header-row", "1")


@pytest.mark.parametrize(
    "table, column, options, expected",
    [
        ("1,5\n2,5\n", "#0", ("--decimal", ","), [1.5, 2.5]),
        ("1,5\n2,5\n", "#0", ("--decimal", "."), [1, 2]),
        ("1,5\n2,5\n", "#0", ("--delimiter", ","), [1, 2]),
        ("y;w\n1.236;1\n", "y", ("--decimal", ","), [1236]),
        ("y;w\n1.236;1\n", "y", ("--decimal", "."), [1.236]),
        ("y\tw\n1,236\t1\n", "y", ("--decimal", ".", "--delimiter", "tab"), [1236]),
        ("y:w\n1:2\n", "w", ("--delimiter", ":"), [2]),
        ("Fold 2\na 1.5\nb 2.5\n", "#1", ("--no-header",), [2, 1.5, 2.5]),
        pytest.param(
            "1,2\n" * 200 + "y,p\n3,4\n", "p", ("--header-row", "201"), [4], id="preamble"
        ),
    ],
)
def test_options_resolve_a_refusal(cli, tmp_path, table, column, options, expected):
    cli("array", "put", "a", f"-:{column}", input=table, status=2)
    cli("array", "put", "a", f"-:{column}", "--by-position", *options, input=table)
    cli("array", "get", "a", "-o", "a.npy")
    assert np.load(tmp_path / "a.npy").tolist() == expected


def test_an_option_can_be_restricted_to_one_file(cli, tmp_path):
    (tmp_path / "y.csv").write_text("y\n2025\n1.5\n2.5\n")
    (tmp_path / "p.txt").write_text("2028\n1.5\n2.5\n")
    options = ("--header-row", "1", "--header-row", "*.txt=none")
    for command in "score", "diagnose":
        cli(command, "y.csv", "p.txt", status=2)
    assert cli.run_json("score", "y.csv", "p.txt", *options)["score"] == 3
    cli("diagnose", "y.csv", "p.txt", *options)
    assert cli("list", "--input", "p.txt", "--no-header", "--json").stdout.count("\n") == 1


def test_the_options_of_a_manifest_do_not_apply_to_its_inputs(cli, tmp_path):
    (tmp_path / "y.csv").write_text("y\n1.5\n2.5\n3.5\n")
    (tmp_path / "p.csv").write_text("2026\n1.5\n2.5\n")
    (tmp_path / "m.csv").write_text(
        "Runs\nid:score:target_file:prediction_file\na:1.236:y.csv:p.csv\nall:1:y.csv:p.csv\n"
    )
    command = ("import", "m.csv", "--header-row", "2", "--delimiter", ":")
    assert "line 4 looks like a summary" in cli(*command, status=2).stderr
    command += ("--skip-footer", "1")
    assert "FILE=none" in cli(*command, status=2).stderr
    cli(*command, "--header-row", "p.csv=none")
    artifact = cli.run_json("show", "a")
    assert artifact["score"] == 1.236
    cli("amend", "a", "target_file=p.csv", "prediction_file=p.csv", "--no-header", "--reason", "r")


def test_score_reports_the_header_and_the_skipped_lines(cli, tmp_path):
    (tmp_path / "y.csv").write_text("Results\n\nid,y\nkey,kg\na,1\n# note\n\nb,2\nTotal,3")
    (tmp_path / "p.csv").write_text("# seed\n1\n" + "# note\n" * 9 + "4\n")
    options = (
        "--header-row",
        "y.csv=3-4",
        "--skip-footer",
        "y.csv=1",
        "--header-row",
        "p.csv=none",
    )
    result = cli("score", "y.csv:y", "p.csv", *options)
    assert result.stderr.splitlines()[:2] == [
        "pairscore: y.csv: header on line 3; skipped lines: 1-2, 4, 6, 7, 9",
        "pairscore: p.csv: no header; skipped lines: 1, 3, 4, 5, 6, 7, 8, 9, 10, and 1 more",
    ]
    assert "header" not in result.stdout
    assert cli("score", "y.csv:y", "p.csv", *options, "--json").stderr == ""


@pytest.mark.parametrize(
    "options, expected",
    [
        (("--header-row", "0"), "expected a line number from 1"),
        (("--header-row", "2-1"), "expected a line number from 1"),
        (("--header-row", "9"), "line 9 is empty, or after the last row"),
        (("--header-row", "1", "--no-header"), 'both "1" and "none"'),
        (("--delimiter", "ab"), "one punctuation character"),
        (("--decimal", ";"), "expected '.' or ','"),
        (("--skip-footer", "-1"), "expected a count of lines"),
        (("--skip-footer", "99"), "the file has no rows"),
    ],
)
def test_invalid_options_are_refused(cli, options, expected):
    assert expected in get_refusal(cli, "y,p\n1,2\n", *BY_NAME, *options)
