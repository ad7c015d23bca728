"""Writes seeds for the file readers into the corpus directory, sys.argv[1]."""

import gzip
import json
import struct
import sys
from pathlib import Path

import numpy as np

inputs, manifests = (Path(sys.argv[1], name) for name in ("formats_input", "formats_manifest"))
inputs.mkdir(parents=True, exist_ok=True)
manifests.mkdir(parents=True, exist_ok=True)

np.save(inputs / "fortran.npy", np.arange(6, dtype=">f4").reshape(2, 3).T)
np.save(inputs / "text.npy", np.array(["a", "bc"], dtype=">U2"))
np.savez(inputs / "stored.npz", y=np.ones(2), id=np.arange(2))
np.savez_compressed(inputs / "deflated.npz", y=np.ones(2), id=np.array(["a", "b"]))
header = json.dumps({"y": {"dtype": "BF16", "shape": [2], "data_offsets": [0, 4]}}).encode()
(inputs / "y.safetensors").write_bytes(struct.pack("<Q", len(header)) + header + bytes(4))
(inputs / "commas.csv").write_text('Title\n,id,y\n0,"a\nb",1.5\n# note\n1,c,"1,234.5"\nTotal,,3\n')
(inputs / "semicolons.csv").write_text("id;y\r\n#1;1,5\r\n\r\n#2;NA\r\n")
(inputs / "spaces.txt").write_text("# id y\n1 2e+03\n3   tensor([4.0])\n")

(inputs / "rows.jsonl").write_text('{"id": "\\u00e9", "y": [1.5]}\n{"y": [NaN], "id": 2}\n')
(inputs / "lists.json").write_text("[[1, 2e3], [-Infinity, 4]]")
(inputs / "columns.json.gz").write_bytes(gzip.compress(b'{"id": [1, 2], "y": [3, 4]}'))

(manifests / "rows.jsonl").write_text(
    '{"id": 1, "score": NaN, "target": [1, -Infinity], "labels": {"a": true}, "n": 2}\n'
    '{"id": "b", "score": 0.5, "target_shape": [2, 1], "recorded_at": 1772357400500}\n'
)
(manifests / "rows.csv").write_text(
    "ID;Score;label.a;labels;trusted;target_file;target_ids_file\n"
    '1;0,5;x;"{""b"": 1}";yes;input:score;input:id\n'
)
