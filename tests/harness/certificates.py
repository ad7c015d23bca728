"""Self-signed certificates for servers on loopback."""

import subprocess
from pathlib import Path
from typing import NamedTuple


class Certificate(NamedTuple):
    file: Path  # Also the authority that a client must trust.
    key: Path


def make_certificate(directory, name="server", subject_names="IP:127.0.0.1,DNS:localhost"):
    certificate = Certificate(directory / f"{name}.pem", directory / f"{name}.key")
    command = ["openssl", "req", "-x509", "-nodes", "-days", "2", "-subj", f"/CN={name}"]
    command += ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"]
    command += ["-addext", f"subjectAltName={subject_names}"]
    command += ["-out", certificate.file, "-keyout", certificate.key]
    subprocess.run(command, check=True, capture_output=True)
    return certificate
