"""Controls the I/O fault injection of pairscored-faulty; see tests/faults/faulty_disk.c."""

import contextlib
import ctypes
import mmap
import shutil


class Control(ctypes.Structure):
    _fields_ = [
        (name, ctypes.c_int64)
        for name in ("call_count", "first_failure", "last_failure", "is_full")
    ]


class FaultyDisk:
    def __init__(self, directory):
        self._synced_directory = directory / "synced"
        (directory / "control").write_bytes(bytes(Control()))
        with (directory / "control").open("r+b") as file:
            self.control = Control.from_buffer(mmap.mmap(file.fileno(), 0))
        # Keyword arguments for start_daemon.
        self.daemon_options = {
            "program": "pairscored-faulty",
            "wrapper": ("env", f"FAULTY_DISK={directory}"),
        }

    @contextlib.contextmanager
    def inject_failures(self, nth, count=1):
        """Fails `count` I/O calls, starting with the `nth` call in the block (1-based).

        On exit, `has_injected_failure` is whether that call was reached.
        """
        self.control.first_failure = self.control.call_count + nth
        self.control.last_failure = self.control.first_failure + count - 1
        try:
            yield
        finally:
            self.has_injected_failure = self.control.call_count >= self.control.first_failure
            self.control.last_failure = 0

    def track_syncs(self):
        self._synced_directory.mkdir()

    def simulate_power_failure(self, daemon):
        """Kills the daemon, and reverts every write that it had not synced."""
        daemon.kill()
        for file in daemon.ledger.parent.iterdir():
            file.unlink()
        for file in self._synced_directory.glob("[!.]*"):
            shutil.copy(file, daemon.ledger.parent)


def make_clock_offset_options(directory, offset_seconds):
    """Keyword arguments for start_daemon that shift its clock; see tests/faults/faulty_clock.c."""
    options = FaultyDisk(directory).daemon_options
    options["wrapper"] += (f"FAULTY_CLOCK_OFFSET_SECONDS={offset_seconds}",)
    return options
