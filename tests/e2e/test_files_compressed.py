"""gzip, zstd and zip: concatenation, truncation and the decompression limit."""

import bz2
import gzip
import io
import json
import lzma
import struct
import subprocess
import tarfile
import zipfile

import numpy as np
import pytest

TABLE = b"y,p\n1,2\n2,2\n3,1\n"
COLUMNS = ("--target", "y", "--prediction", "p")
LIMIT_VARIABLE = "PAIRSCORE_MAX_DECOMPRESSED"


def compress_zstd(contents, program="zstd"):
    return subprocess.run([program, "-qc"], input=contents, capture_output=True, check=True).stdout


def save_to_bytes(save, *arrays, **named_arrays):
    stream = io.BytesIO()
    save(stream, *arrays, **named_arrays)
    return stream.getvalue()


def make_npz(member):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("y.npy", member)
    return stream.getvalue()


def make_tar():
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode="w") as archive:
        archive.addfile(tarfile.TarInfo("t.csv"))
    return stream.getvalue()


def get_refusal(cli, contents, *arguments, **options):
    command = ("array", "put", "a", *(arguments or ["-"]))
    return cli(*command, input=contents, text=False, status=2, **options).stderr.decode()


@pytest.fixture(params=[gzip.compress, compress_zstd], ids=["gzip", "zstd"])
def compress(request):
    return request.param


def test_compressed_inputs_and_manifests_are_read(cli, tmp_path, compress):
    (tmp_path / "t").write_bytes(compress(b"\xef\xbb\xbf" + TABLE))
    (tmp_path / "y").write_bytes(compress(save_to_bytes(np.save, [1.0, 2.0, 3.0])))
    assert cli.run_json("score", "y", "t:p")["score"] == 5 / 3

    row = {"id": "a", "score": 5 / 3, "metric_version": "v1"}
    row |= {"target_file": "y", "prediction_file": "t:p"}
    (tmp_path / "manifest").write_bytes(compress(json.dumps(row).encode()))
    cli("version", "add", "v1", "--affected")
    cli("import", "manifest", "--trust")
    assert cli.run_json("show", "a")["reason"] == "retained_pair"


def test_concatenated_members_are_all_read(cli, tmp_path, compress):
    (tmp_path / "t").write_bytes(compress(TABLE[:10]) + compress(b"") + compress(TABLE[10:]))
    assert cli.run_json("score", "t", *COLUMNS)["score"] == 5 / 3


def test_a_leading_skippable_frame_is_detected_as_zstd(cli, tmp_path):
    (tmp_path / "t").write_bytes(compress_zstd(TABLE, "pzstd"))
    assert cli.run_json("score", "t", *COLUMNS)["score"] == 5 / 3


@pytest.mark.parametrize("row_count", [32_767, 32_768, 32_769])
def test_output_that_ends_at_a_block_boundary_is_complete(cli, tmp_path, compress, row_count):
    (tmp_path / "t").write_bytes(compress(b"7\n" * row_count))
    assert cli.run_json("array", "put", "a", "t")["shape"] == [row_count]


def test_every_truncation_is_refused(cli, compress):
    first, second = compress(b"y\n1\n"), compress(b"2\n3\n")
    for size in range(1, len(second)):
        assert "stream is truncated" in get_refusal(cli, first + second[:size]), size


def test_a_wrong_checksum_and_trailing_text_are_refused(cli, compress):
    contents = compress(b"y\n1\n")
    for corrupt in contents[:-1] + bytes([contents[-1] ^ 1]), contents + b"2\n3\n4\n5\n":
        assert "copy the file again" in get_refusal(cli, corrupt)


def test_the_decompression_limit_is_inclusive(cli, tmp_path, compress):
    npy = save_to_bytes(np.save, np.zeros(20_000))
    for index, contents in enumerate([compress(npy), make_npz(npy)]):
        (tmp_path / "a").write_bytes(contents)
        cli("array", "put", f"a{index}", "a", env={LIMIT_VARIABLE: str(len(npy))})
        message = get_refusal(cli, contents, env={LIMIT_VARIABLE: str(len(npy) - 1)})
        assert f"limit of {len(npy) - 1:,} bytes" in message and LIMIT_VARIABLE in message
    assert "must be a number of bytes" in get_refusal(cli, contents, env={LIMIT_VARIABLE: "8G"})


def test_an_uncompressed_npz_has_no_limit(cli, tmp_path):
    np.savez(tmp_path / "a.npz", np.zeros(100))
    cli("array", "put", "a", "a.npz", env={LIMIT_VARIABLE: "1"})


@pytest.mark.parametrize("array", [np.zeros(3), np.array(["a", "bc"])], ids=["float", "string"])
def test_an_oversized_npz_member_is_refused_before_it_is_inflated(cli, tmp_path, array):
    # More than 16 MiB of output would need the temporary directory, which does not exist.
    options = {"env": {"TMPDIR": str(tmp_path / "absent")}}
    npy = save_to_bytes(np.save, array)
    padded = npy + bytes(20 << 20)
    archive = make_npz(padded)
    assert f"expected {array.nbytes} bytes" in get_refusal(cli, archive, **options)

    understated = archive.replace(struct.pack("<I", len(padded)), struct.pack("<I", len(npy)))
    assert "declared size" in get_refusal(cli, understated, **options)


def test_two_archives_in_one_npz_are_refused(cli):
    first, second = (save_to_bytes(np.savez, y=[value]) for value in (1.0, 2.0))
    stream = io.BytesIO()
    np.savez(stream, y=[1.0])
    np.savez(stream, y=[2.0])
    longer = save_to_bytes(np.savez, y=np.ones(20_000))
    for contents in first + second, first + longer, longer + first, stream.getvalue():
        assert "several zip archives" in get_refusal(cli, contents)


def test_an_npz_with_a_comment_or_zip64_end_records_is_read(cli, tmp_path, monkeypatch):
    np.savez(tmp_path / "comment.npz", y=[1.0])
    with zipfile.ZipFile(tmp_path / "comment.npz", "a") as archive:
        archive.comment = b"fold 3"
    monkeypatch.setattr(zipfile, "ZIP_FILECOUNT_LIMIT", 0)
    np.savez(tmp_path / "zip64.npz", y=[3.0])
    assert b"PK\6\6" in (tmp_path / "zip64.npz").read_bytes()
    assert cli.run_json("score", "comment.npz", "zip64.npz")["score"] == 4


def test_safetensors_metadata_may_contain_nul(cli, tmp_path):
    tensor = {"dtype": "F64", "shape": [1], "data_offsets": [0, 8]}
    header = json.dumps({"__metadata__": {"a\0": "b\0", "c": "\\u0000"}, "y": tensor}).encode()
    (tmp_path / "y").write_bytes(struct.pack(f"<Q{len(header)}sd", len(header), header, 3.0))
    np.save(tmp_path / "p.npy", [1.0])
    assert cli.run_json("score", "y", "p.npy")["score"] == 4


def test_unsupported_formats_are_named_with_conversion_advice(cli):
    for contents, name, advice in [
        (lzma.compress(TABLE), "with xz", "xzcat"),
        (bz2.compress(TABLE), "with bzip2", "bzcat"),
        (b"\x04\x22\x4d\x18\x64", "with LZ4", "lz4cat"),
        (gzip.compress(make_tar()), "tar archive", "extract"),
        (b"ARROW1\0\0", "Feather", "to_parquet"),
        (b"FEA1\0\0\0\0", "Feather", "to_parquet"),
        (b"\xff\xff\xff\xff\x78\0\0\0", "Arrow stream", "write_parquet"),
        (b"\xd0\xcf\x11\xe0", "Excel", "to_parquet"),
    ]:
        message = get_refusal(cli, contents)
        assert name in message and advice in message


def test_a_header_that_starts_like_a_signature_is_text(cli):
    for name in "BZh9", "FEA1", "PAR1":
        assert cli.run_json("array", "put", name, "-", input=f"{name}\n1.5\n")["shape"] == [1]
