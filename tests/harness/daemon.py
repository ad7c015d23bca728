"""Runs a real pairscored, and observes its log, memory and exit status."""

import re
import signal
import subprocess
import threading
import time
from pathlib import Path

from harness.paths import BUILD
from harness.rpc import TIMEOUT_SECONDS, Client


def wait_until(condition, description):
    deadline = time.monotonic() + TIMEOUT_SECONDS / 4
    while not condition():
        assert time.monotonic() < deadline, f"timed out waiting until {description}"
        time.sleep(0.01)


def run_daemon(*arguments, **keywords):
    """Runs pairscored with arguments that make it exit."""
    command = [BUILD / "pairscored", *map(str, arguments)]
    return subprocess.run(
        command, capture_output=True, text=True, timeout=TIMEOUT_SECONDS, **keywords
    )


def list_kernels():
    """The kernels that this machine can run."""
    return re.findall(
        r"\w+", run_daemon("--version").stdout.partition("kernels:")[2].split("\n")[0]
    )


class DaemonExited(Exception):
    def __init__(self, status, log):
        super().__init__(f"pairscored exited with {status}:\n{log}")
        self.status, self.log = status, log


class Daemon:
    """`certificate` adds a TLS listener on loopback. `wrapper` is a command to run it under."""

    def __init__(self, ledger, *options, certificate=None, program="pairscored", wrapper=()):
        self.ledger, self.certificate = Path(ledger), certificate
        if certificate:
            options += ("--listen", "127.0.0.1:0", "--cert", certificate.file)
            options += ("--key", certificate.key)
        self._command = [*wrapper, BUILD / program, "--ledger", ledger, *options]
        self._clients = []
        self.process = None

    def start(self):
        self.process = subprocess.Popen(
            list(map(str, self._command)),
            stdin=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
            errors="replace",
        )
        self._lines = []
        started = threading.Event()
        self._reader = threading.Thread(target=self._read_log, args=(started,), daemon=True)
        self._reader.start()
        assert started.wait(TIMEOUT_SECONDS), self.log
        if not re.search(r"\bready\b", self.log):
            raise DaemonExited(self.wait(), self.log)
        self.socket = re.search(r"listening on unix:(.*)", self.log)[1]
        self.url = f"unix:{self.socket}"
        if self.certificate:
            self.port = int(re.search(r"listening on tls://.*:(\d+)", self.log)[1])
            self.tls_url = f"tls://127.0.0.1:{self.port}"
        return self

    def _read_log(self, started):
        with self.process.stderr as log:
            for line in log:
                self._lines.append(line)
                if re.search(r"\bready\b", line):
                    started.set()
        started.set()

    @property
    def log(self):
        return "".join(self._lines)

    def connect(self):
        """A local connection, closed when the daemon exits."""
        self._clients.append(Client.local(self.socket))
        return self._clients[-1]

    def connect_remote(self, token=None):
        client = Client.remote(self.port, self.certificate.file)
        self._clients.append(client)
        if token:
            client.call("auth", token=token)
        return client

    def add_token(self, role, name=None):
        with self.connect() as client:
            return client.call("token.add", name=name or role, role=role)["token"]

    def wait(self):
        """Returns the exit status."""
        process = self.process
        try:
            status = process.wait(TIMEOUT_SECONDS)
        finally:
            process.kill()
        self._reader.join()
        self.process = None
        while self._clients:
            self._clients.pop().close()
        return status

    def stop(self):
        """Sends SIGTERM, and requires a clean exit."""
        if self.process:
            self.process.terminate()
            status = self.wait()
            if status != 0:
                raise DaemonExited(status, self.log)

    def kill(self):
        self.process.kill()
        status = self.wait()
        if status != -signal.SIGKILL:
            raise DaemonExited(status, self.log)

    def restart(self):
        self.stop()
        return self.start()

    def get_memory_bytes(self, measure="VmRSS"):
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.search(rf"{measure}:\s+(\d+) kB", status)[1]) * 1024

    def count_reads(self):
        """The number of read system calls so far."""
        return int(re.search(r"syscr: (\d+)", Path(f"/proc/{self.process.pid}/io").read_text())[1])

    def count_descriptors(self):
        return len(list(Path(f"/proc/{self.process.pid}/fd").iterdir()))
