"""Array files and tables, from the command line to the ledger's evidence."""

import csv
import hashlib
import io
import json
import os
import pickle
import struct
import zipfile

import numpy as np
import pandas as pd
import pytest
from harness.exact import compute_exact_score

TARGET, PREDICTION = np.random.default_rng(7).normal(size=(2, 50))
SCORE = compute_exact_score("mse", TARGET, PREDICTION)


def read_tsv(path):
    return list(csv.DictReader(path.read_text().splitlines(), delimiter="\t"))


def describe_array(array):
    """Returns the shape, dtype and SHA-256 digest that the ledger must record for `array`."""
    little_endian = array.astype(array.dtype.newbyteorder("<"))
    return list(array.shape), array.dtype.name, hashlib.sha256(little_endian.tobytes()).hexdigest()


def store_and_describe(cli, spec, name="a", **run_options):
    stored = cli.run_json("array", "put", name, spec, "--by-position", **run_options)
    return stored["shape"], stored["dtype"], stored["sha256"]


def encode_safetensors(**tensors):
    header, data = {"__metadata__": {"format": "pt"}}, b""
    for name, (dtype, array) in tensors.items():
        offsets = [len(data), len(data) + array.nbytes]
        header[name] = {"dtype": dtype, "shape": array.shape, "data_offsets": offsets}
        data += array.tobytes()
    text = json.dumps(header).encode() + b"   "
    return struct.pack("<Q", len(text)) + text + data


def save_to_bytes(save, *arrays, **named_arrays):
    stream = io.BytesIO()
    save(stream, *arrays, **named_arrays)
    return stream.getvalue()


def make_zip_archive(name):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        archive.writestr(name, "")
    return stream.getvalue()


def test_real_predictions_are_scored_exactly(cli, shared_data):
    for row in read_tsv(shared_data / "predictions/expected.tsv"):
        path = shared_data / "predictions" / row["files"]
        by_spec = cli.run_json("score", f"{path}:{row['target']}", f"{path}:{row['prediction']}")
        by_option = cli.run_json(
            "score", path, "--target", row["target"], "--prediction", row["prediction"]
        )
        for artifact in by_spec, by_option:
            assert artifact["score"] == float(row["mse"]), row
            assert artifact["evidence"]["n"] == int(row["rows"]), row


@pytest.mark.filterwarnings("ignore:Reading `.npy`")
def test_real_arrays_preserve_shape_and_dtype(cli, shared_data):
    for index, row in enumerate(read_tsv(shared_data / "npy/contents.tsv")):
        spec = shared_data / "npy" / row["file"]
        array = np.load(spec)
        if row["member"] != "-":
            spec, array = f"{spec}:{row['member']}", array[row["member"]]
        assert (array.dtype.str, str(array.shape)) == (row["dtype"], row["shape"].replace("L", ""))
        if array.dtype.kind in "SU":
            refusal = cli("score", spec, spec, status=1).stderr
            assert {"S": "bytes", "U": "str"}[array.dtype.kind] in refusal, row
        else:
            assert store_and_describe(cli, spec, f"a{index}") == describe_array(array), row


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_npy_is_read_in_every_version_and_layout(cli, tmp_path, version):
    source = np.arange(24).reshape(2, 3, 4)
    arrays = [source.astype(dtype, order) for dtype in ("<f8", ">f4", ">i2") for order in "CF"]
    for index, array in enumerate([*arrays, np.array(1.5), np.zeros((0, 3))]):
        (tmp_path / "a").write_bytes(save_to_bytes(np.lib.format.write_array, array, version))
        assert store_and_describe(cli, "a", f"a{index}") == describe_array(array)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_npz_array_is_selected_by_name_or_by_default(cli, tmp_path, save):
    ids = np.array([f"é{i}" for i in range(len(TARGET))])
    save(tmp_path / "y.npz", y=TARGET, id=ids)
    save(tmp_path / "p.npz", PREDICTION[::-1], id=ids[::-1].astype(">U4"))
    assert (
        cli.run_json("score", "y.npz:y", "p.npz", "--key", "id", "--adapt", "align")["score"]
        == SCORE
    )
    assert 'the file has "y", "id"' in cli("score", "y.npz", "p.npz", status=2).stderr


def test_safetensors_bfloat16_is_scored_and_exported_as_float32(cli, tmp_path):
    upper_halves = (PREDICTION.astype("<f4").view("<u4") >> 16).astype("<u2")
    values = (upper_halves.astype("<u4") << 16).view("<f4")
    (tmp_path / "f").write_bytes(encode_safetensors(p=("BF16", upper_halves), y=("F64", TARGET)))
    artifact = cli.run_json("score", "f:y", "f:p", "--adapt", "widen")
    assert artifact["evidence"]["prediction_dtype"] == "bfloat16"
    assert artifact["score"] == compute_exact_score("mse", TARGET, values)

    cli("array", "put", "p", "f:p")
    cli("array", "get", "p", "-o", "back.npy")
    assert describe_array(np.load(tmp_path / "back.npy")) == describe_array(values)


def test_arrays_and_tables_are_read_from_standard_input(cli):
    assert store_and_describe(
        cli, "-", input=save_to_bytes(np.save, TARGET), text=False
    ) == describe_array(TARGET)
    table = pd.DataFrame({"y": TARGET, "p": PREDICTION}).to_csv()
    assert (
        cli.run_json("score", "-", "--target", "y", "--prediction", "p", input=table)["score"]
        == SCORE
    )


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"sep": ";", "decimal": ",", "encoding": "utf-8-sig", "index": False},
        {"decimal": ",", "quoting": csv.QUOTE_ALL},
        {"sep": "\t", "float_format": "%.17e"},
        {"sep": " ", "index": False},
    ],
    ids=str,
)
def test_pandas_csv_dialects_are_read(cli, tmp_path, options):
    frame = pd.DataFrame({"Name": 'a, "b";\nc', "Größe: kg": TARGET, "y hat": PREDICTION})
    frame.to_csv(tmp_path / "12:30.csv", **options)
    assert cli.run_json("score", "12:30.csv:GRÖßE: KG", "12:30.csv:y hat")["score"] == SCORE


def test_numbers_are_rounded_correctly(cli, tmp_path):
    doubles = np.random.default_rng(1).integers(0, 0x7FF << 52, 5000).view("<f8").tolist()
    cells = [f"{value:.{digits}e}" for value in doubles for digits in (14, 16, 30)]
    cells += ["9007199254740993", "9007199254740993." + "0" * 800 + "1", "2.4703282292062328e-324"]
    (tmp_path / "a.txt").write_text("\n".join(cells))
    assert store_and_describe(cli, "a.txt") == describe_array(
        np.array([float(cell) for cell in cells])
    )


def test_several_columns_are_read_as_a_matrix(cli, tmp_path):
    np.savetxt(tmp_path / "y.txt", TARGET.reshape(-1, 2))
    pd.DataFrame(PREDICTION.reshape(-1, 2), columns=["a", "b"])[["b", "a"]].to_csv(
        tmp_path / "p.csv"
    )
    metric = ("--metric", "multi-output-mse")
    assert cli.run_json("score", "y.txt", "p.csv:a,b", *metric)["score"] == SCORE
    assert "FILE:A,B,C" in cli("score", "y.txt", "p.csv", *metric, status=2).stderr


def test_integer_ids_are_compared_with_text_ids_as_strings(cli, tmp_path):
    (tmp_path / "y.csv").write_text("id,y\n7,1\n8,2\n")
    (tmp_path / "padded.csv").write_text("id,p\n007,1\n8,2\n")
    np.savez(tmp_path / "p.npz", p=[2.0, 4.0], id=np.array([8, 7], "i4"))
    options = ("--key", "id", "--adapt", "align")
    assert cli.run_json("score", "y.csv", "p.npz", *options)["score"] == 4.5
    assert "--key" in cli("score", "y.csv:y", "padded.csv:p", *options[2:], status=1).stderr
    assert "007" in cli("score", "y.csv", "padded.csv", *options, status=1).stderr


def test_differing_pandas_indexes_are_used_as_ids(cli, tmp_path):
    target = pd.Series([1.0, 2.0, 3.0], index=[12, 10, 11], name="y")
    target.to_csv(tmp_path / "y.csv")
    target.sort_index().to_csv(tmp_path / "p.csv")
    np.save(tmp_path / "p.npy", target.sort_index())
    assert "--by-position" in cli("score", "y.csv", "p.csv", status=1).stderr
    assert cli.run_json("score", "y.csv:y", "p.csv:y", "--adapt", "align")["score"] == 0
    assert cli.run_json("score", "y.csv", "p.csv", "--by-position")["score"] == 2
    assert cli.run_json("score", "y.csv", "p.npy")["score"] == 2

    repeated = pd.DataFrame({"y": [1.0, 2.0]}, index=[0, 0])
    repeated.to_csv(tmp_path / "y.csv")
    (repeated + 1).to_csv(tmp_path / "p.csv")
    assert cli.run_json("score", "y.csv", "p.csv")["score"] == 1


def test_large_inputs_are_spooled_to_an_unlinked_file(cli, tmp_path):
    array = np.arange(2_200_000, dtype=">f8").reshape(2, -1).T
    np.savez(tmp_path / "a.npz", array)
    assert store_and_describe(cli, "a.npz", env={"TMPDIR": str(tmp_path)}) == describe_array(array)
    assert os.listdir(tmp_path) == ["a.npz"]
    absent = {"TMPDIR": str(tmp_path / "absent")}
    assert "set TMPDIR" in cli("array", "put", "a", "a.npz", env=absent, status=2).stderr


def test_unsupported_and_corrupt_files_are_reported_with_the_cause(cli, tmp_path):
    npy, npz = save_to_bytes(np.save, TARGET), save_to_bytes(np.savez, TARGET)
    for contents, expected_message in [
        (pickle.dumps([1.0]), "a Python pickle"),
        (save_to_bytes(np.save, np.array([1.0, None])), "dtype is object"),
        (save_to_bytes(np.save, np.zeros(2, [("y", "f8")])), "dtype is structured"),
        (make_zip_archive("archive/data.pkl"), "a PyTorch pickle"),
        (make_zip_archive("xl/workbook.xml"), "an Excel workbook"),
        (b"PAR1\x15\x04", "the Parquet file is truncated"),
        (b"version https://git-lfs.github.com/spec/v1\nsize 12\n", "git lfs pull"),
        ("y\n1\n".encode("utf-16"), "save it as UTF-8"),
        (b"\x01\x00\x02", "neither UTF-8 text nor a supported binary format"),
        (make_zip_archive("notes.txt"), '"notes.txt" is not a .npy file'),
        (b"", "empty"),
        (npy[:-1], "truncated"),
        (npy + npy, "several arrays"),
        (npz[:-30], "truncated"),
        (npz.replace(TARGET[3].tobytes(), bytes(8)), "CRC"),
        (encode_safetensors(y=("F64", TARGET))[:-1], "truncated"),
        (encode_safetensors(y=("F32", TARGET)), "does not match shape"),
        (encode_safetensors(y=("F8_E4M3", TARGET)), "F8_E4M3"),
    ]:
        (tmp_path / "input").write_bytes(contents)
        message = cli("score", "input", "input", status=2).stderr
        assert "input: " in message and expected_message in message


def test_a_directory_is_rejected_as_an_input_and_as_a_manifest(cli, tmp_path):
    (tmp_path / "runs").mkdir()
    for arguments in ("score", "runs", "runs"), ("import", "runs"):
        assert "runs: the file is a directory" in cli(*arguments, status=2).stderr
