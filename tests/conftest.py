"""Fixtures for every Python test. The programs come from $PAIRSCORE_BUILD, by default build/."""

import contextlib
import os
import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness")

from harness.certificates import make_certificate  # noqa: E402
from harness.cli import CommandLine  # noqa: E402
from harness.daemon import Daemon, wait_until  # noqa: E402
from harness.paths import BUILD, SANITIZE, SHARED_DATA  # noqa: E402
from harness.samples import make_import  # noqa: E402


def pytest_addoption(parser):
    parser.addoption("--long", action="store_true", help="run crash and load tests at full length")


def pytest_configure():
    # No test may use a server or ledger from the developer's environment.
    for name in list(os.environ):
        if name.startswith("PAIRSCORE_") and name not in ("PAIRSCORE_BUILD", "PAIRSCORE_SANITIZE"):
            del os.environ[name]
    os.environ["PATH"] = f"{BUILD}{os.pathsep}{os.environ['PATH']}"


def pytest_sessionfinish(session):
    """A daemon that was started on demand reports its leaks as it exits, so wait for that."""

    def list_running_programs():
        for link in Path("/proc").glob("[0-9]*/exe"):
            with contextlib.suppress(OSError):
                yield link.readlink()

    # An xdist worker would also wait for the daemons of other workers.
    if SANITIZE and not hasattr(session.config, "workerinput"):
        wait_until(
            lambda: BUILD / "pairscored" not in list_running_programs(), "every daemon has exited"
        )


@contextlib.contextmanager
def manage_daemons():
    with contextlib.ExitStack() as stack:
        # Not under tmp_path, which can be too long for a socket's address.
        directory = stack.enter_context(tempfile.TemporaryDirectory(prefix="pairscore-"))

        def start(*options, ledger=None, **keywords):
            ledger = ledger or Path(tempfile.mkdtemp(dir=directory)) / "ledger.db"
            daemon = Daemon(ledger, *options, **keywords)
            stack.callback(daemon.stop)
            return daemon.start()

        yield start


@pytest.fixture
def start_daemon():
    """start_daemon(*options, ledger=a new one, certificate=None). Each must exit with status 0."""
    with manage_daemons() as start:
        yield start


@pytest.fixture(scope="module")
def start_module_daemon():
    """Like start_daemon, for daemons that the tests of one module share."""
    with manage_daemons() as start:
        yield start


@pytest.fixture
def daemon(start_daemon):
    """A daemon on a new ledger."""
    return start_daemon()


@pytest.fixture
def rpc(daemon):
    """A raw connection to `daemon`."""
    return daemon.connect()


@pytest.fixture(scope="module")
def shared_daemon(start_module_daemon):
    return start_module_daemon()


@pytest.fixture
def shared_rpc(shared_daemon):
    """A raw connection, for tests that do not depend on the ledger's other entries."""
    with shared_daemon.connect() as client:
        yield client


@pytest.fixture
def cli(daemon, tmp_path):
    """The command line, run in tmp_path and connected to `daemon`."""
    return CommandLine(tmp_path, PAIRSCORE_SERVER=daemon.url)


@pytest.fixture(scope="session")
def certificate(tmp_path_factory):
    """For 127.0.0.1 and localhost."""
    return make_certificate(tmp_path_factory.mktemp("certificate"))


@pytest.fixture
def tls_daemon(start_daemon, certificate):
    """A daemon that also listens at `tls_url`. `token(role)` makes a token for it."""
    return start_daemon(certificate=certificate)


@pytest.fixture(scope="session")
def shared_data():
    """The directory of third-party test files. Without it, CI fails and other runs skip."""
    if not SHARED_DATA.is_dir():
        stop_test = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        stop_test(f"{SHARED_DATA} is missing")
    return SHARED_DATA


@pytest.fixture
def long_run(request):
    return request.config.getoption("--long")


@pytest.fixture(scope="module")
def large_daemon(start_module_daemon, certificate):
    """A TLS daemon with enough artifacts that `verify` calls overlap."""
    daemon = start_module_daemon(certificate=certificate)
    with daemon.connect() as client:
        client.call("artifact.import", artifacts=[make_import(str(i)) for i in range(60_000)])
    return daemon


@pytest.fixture(scope="module")
def read_token(large_daemon):
    """A `read` token for `large_daemon`."""
    return large_daemon.add_token("read")
