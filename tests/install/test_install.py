"""Tests each installation method, built from a clone of HEAD that is deleted before the tests."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from harness.paths import ROOT

SYSTEM_PATH = "/usr/bin:/bin"
COMPILER_PATH = f"{Path(shutil.which('cc')).parent}:{SYSTEM_PATH}"
MAKE = f"make -j{len(os.sched_getaffinity(0))}"
PIP_OFFLINE_OPTIONS = "--no-index --no-build-isolation --disable-pip-version-check"

EXPECTED_SCORE = 5 / 3
PYTHON_PROGRAM = "import pairscore; print(pairscore.connect().score([1, 2, 3], [2, 2, 1]).score)"
C_PROGRAM = Path(__file__).with_name("score.c")
BINARIES = ["bin/pairscore", "bin/pairscored", "lib/libpairscore.so.0"]


def run_shell(script, directory, expected_status=0, stderr=subprocess.STDOUT, **environment):
    """Does not inherit the environment, whose PATH and PYTHONPATH point into the checkout."""
    process = subprocess.run(
        ["bash", "-ec", script],
        cwd=directory,
        env={"PATH": SYSTEM_PATH, "HOME": directory, "LANG": "C.UTF-8", **environment},
        stdout=subprocess.PIPE,
        stderr=stderr,
        text=True,
        timeout=900,
    )
    assert process.returncode == expected_status, process.stdout
    return process.stdout


def list_files(directory):
    return {str(path.relative_to(directory)) for path in directory.rglob("*") if not path.is_dir()}


@pytest.fixture(scope="module")
def outputs(tmp_path_factory):
    """A directory with two installed trees, an uninstalled tree, a .deb, a wheel and a git repo."""
    directory = tmp_path_factory.mktemp("outputs")
    run_shell(
        f"""
        git clone --quiet '{ROOT}' clone
        git clone --quiet --bare clone pairscore.git
        cd clone
        {MAKE} install PREFIX={directory}/prefix
        make install DESTDIR='{directory}/staging area'
        # As under sudo, whose PATH may lack the compiler.
        PATH={SYSTEM_PATH} make install DESTDIR={directory}/uninstalled
        touch {directory}/uninstalled/usr/local/bin/unrelated
        make uninstall DESTDIR={directory}/uninstalled
        make deb
        mv build/pairscore_*.deb ../pairscore.deb
        {sys.executable} -m pip wheel {PIP_OFFLINE_OPTIONS} --no-deps -w .. ./client/python
        """,
        directory,
        PATH=COMPILER_PATH,
        # The cache has DuckDB, so the build needs neither npm nor its configuration.
        XDG_CACHE_HOME=os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache",
    )
    shutil.rmtree(directory / "clone")
    return directory


@pytest.fixture
def prefix(outputs):
    return outputs / "prefix"


@pytest.fixture
def run_script(prefix, tmp_path):
    """Runs a script in an empty directory, with `prefix` on the search paths."""
    environment = {
        "PATH": f"{prefix}/bin:{SYSTEM_PATH}",
        "PKG_CONFIG_PATH": f"{prefix}/lib/pkgconfig",
    }
    return lambda script, **keywords: run_shell(script, tmp_path, **environment | keywords)


def score_with_cli(run_script, program, **keywords):
    script = f"printf 'y,p\\n1,2\\n2,2\\n3,1\\n' >t.csv; {program} score t.csv:y t.csv:p"
    return float(run_script(script, stderr=None, **keywords).split()[1])


@pytest.mark.parametrize("compiler", ["cc -U__GNUC__ -D__GNUC__=15 -U__clang_major__", "missing"])
def test_unsupported_compiler_is_reported_once(tmp_path, compiler):
    command = f"{MAKE} -C '{ROOT}' BUILD={tmp_path} CC='{compiler}'"
    output = run_shell(command, tmp_path, expected_status=2, PATH=COMPILER_PATH)
    assert output.count("requires GCC 16") == 1
    assert ".ci/install-gcc" in output and "error:" not in output


def test_unoptimized_build_has_no_warnings(tmp_path):
    command = f"{MAKE} -s -C '{ROOT}' BUILD={tmp_path} CFLAGS=-O0 CXXFLAGS=-O0"
    assert run_shell(command, tmp_path, PATH=COMPILER_PATH) == ""
    assert (tmp_path / "pairscored").is_file()


def test_installed_cli_scores_a_pair(run_script):
    assert score_with_cli(run_script, "pairscore") == EXPECTED_SCORE


def test_installed_cli_and_deb_read_parquet(outputs, prefix, run_script, tmp_path):
    run_script(f"dpkg-deb --extract {outputs}/pairscore.deb root")
    table = ROOT / "tests/cases/parquet/polars.parquet"
    for directory in prefix, tmp_path / "root/usr":
        output = run_script(f"{directory}/bin/pairscore score '{table}:y' '{table}:p'", stderr=None)
        assert float(output.split()[1]) == EXPECTED_SCORE
        assert "DuckDB Foundation" in (directory / "share/doc/pairscore/LICENSE.duckdb").read_text()


def test_duckdb_download_with_another_checksum_is_discarded(tmp_path):
    npm = tmp_path / "npm"
    npm.write_text('#!/bin/sh\necho altered >"$4/a.tgz" && echo a.tgz\n')
    npm.chmod(0o755)
    command = f"'{ROOT}/.ci/install-duckdb' link"
    output = run_shell(command, tmp_path, expected_status=1, PATH=f"{tmp_path}:{SYSTEM_PATH}")
    assert "SHA-256" in output and list_files(tmp_path) == {"npm"}


def test_example_files_are_installed(prefix, run_script):
    manifest = prefix / "share/doc/pairscore/docs/demo/history.jsonl"
    assert "Imported 7 scores" in run_script(f"pairscore import {manifest}")


def test_destdir_does_not_appear_in_installed_files(outputs, prefix):
    staged = outputs / "staging area/usr/local"
    assert list_files(staged) == list_files(prefix)
    assert "libdir=/usr/local/lib\n" in (staged / "lib/pkgconfig/pairscore.pc").read_text()
    for name in list_files(staged):
        assert b"staging area" not in (staged / name).read_bytes(), name


def test_uninstall_removes_only_installed_files(outputs):
    assert list_files(outputs / "uninstalled") == {"usr/local/bin/unrelated"}


@pytest.mark.parametrize("binary", BINARIES)
def test_binary_is_hardened(prefix, binary):
    headers = run_shell(f"readelf --wide --program-headers --dynamic {binary}", prefix)
    symbols = run_shell(f"nm --dynamic --undefined-only {binary}", prefix)
    assert "Elf file type is DYN" in headers and "TEXTREL" not in headers, "position-independent"
    assert "GNU_RELRO" in headers and "BIND_NOW" in headers, "full RELRO"
    assert re.search(r"GNU_STACK .* RW  ", headers), "non-executable stack"
    assert "__stack_chk_fail" in symbols, "stack protector"
    assert re.search(r"\b__\w+_chk@", symbols), "_FORTIFY_SOURCE"


@pytest.mark.parametrize("binary", BINARIES)
def test_binary_needs_only_debian_libraries(prefix, binary):
    dynamic_section = run_shell(f"readelf --dynamic {binary}", prefix)
    assert "(RPATH)" not in dynamic_section and "(RUNPATH)" not in dynamic_section
    libraries = re.findall(r"\(NEEDED\).*\[(.+)\]", dynamic_section)
    assert "libc.so.6" in libraries
    for library in libraries:
        package = run_shell(f"dpkg-query --search '*/{library}'", prefix).split(":")[0]
        source = run_shell(f"dpkg-query --show -f '${{source:Package}}' {package}", prefix)
        # Debian's compiler runtimes are older than the ones that GCC 16 links against.
        assert not source.startswith("gcc-"), library


def test_deb_is_installable_and_scores_a_pair(outputs, run_script):
    package = outputs / "pairscore.deb"
    assert "Inst pairscore" in run_script(f"apt-get install --simulate --reinstall {package}")
    dependencies = run_script(f"dpkg-deb --field {package} Depends")
    assert "libsqlite3" in dependencies and "libstdc++" in dependencies, "the latter for DuckDB"
    run_script(f"dpkg-deb --extract {package} root")
    assert score_with_cli(run_script, "root/usr/bin/pairscore", PATH=SYSTEM_PATH) == EXPECTED_SCORE


def test_system_compiler_links_the_shared_library(prefix, run_script):
    flags = "$(pkg-config --cflags --libs pairscore)"
    run_script(f"cc -std=c11 -Wall -Werror '{C_PROGRAM}' {flags} -o score")
    assert "libpairscore.so.0" in run_script("readelf -d score")
    assert (
        float(run_script("./score", stderr=None, LD_LIBRARY_PATH=prefix / "lib")) == EXPECTED_SCORE
    )


def test_system_compiler_links_the_static_library(run_script):
    flags = "$(pkg-config --static --cflags --libs pairscore)"
    run_script(f"cc -static '{C_PROGRAM}' {flags} -o score")
    assert float(run_script("./score", stderr=None)) == EXPECTED_SCORE


@pytest.mark.parametrize("library", ["-D libpairscore.so", "-g libpairscore.a"])
def test_only_public_symbols_are_exported(prefix, library):
    command = f"nm --defined-only --format=just-symbols {library}"
    symbols = run_shell(command, prefix / "lib").split()
    header = (prefix / "include/pairscore.h").read_text()
    assert "pairscore_score" in symbols
    assert set(symbols) <= set(re.findall(r"\b(pairscore_\w+)\(", header))


@pytest.mark.parametrize(
    "source", ["{}/pairscore-*.whl", "'git+file://{}/pairscore.git#subdirectory=client/python'"]
)
def test_pip_installs_the_python_client(outputs, run_script, source):
    run_script(f"{sys.executable} -m venv --system-site-packages --without-pip venv")
    run_script(f"venv/bin/python -m pip install {PIP_OFFLINE_OPTIONS} {source.format(outputs)}")
    command = f"venv/bin/python -c '{PYTHON_PROGRAM}'"
    assert "make install" in run_script(f"PATH=/nonexistent {command}", expected_status=1)
    assert float(run_script(command, stderr=None)) == EXPECTED_SCORE


@pytest.mark.parametrize("program", ["pairscore", "pairscored"])
def test_man_page_lists_every_command_and_option(prefix, run_script, program):
    page = run_script(f"man --warnings -l {prefix}/share/man/man1/{program}.1", MANWIDTH="200")
    terms = re.findall(r"^  (\S+(?: \S+)?)  ", run_script(f"{program} --help"), re.MULTILINE)
    assert "--ledger FILE" in terms and all(term in page for term in terms)
    assert "warning" not in page and not re.search(r"@[A-Z]+@", page)
    assert ("--adapt" in page) == (program == "pairscore")


@pytest.mark.parametrize(
    ("line", "expected_completions"),
    [
        ("pairscore rec", ["recompute"]),
        ("pairscore --ledger x.db --json arr", ["array"]),
        ("pairscore token ", ["add", "list", "revoke"]),
        ("pairscore version add v1 --aff", ["--affected"]),
        ("pairscore score --ad", ["--adapt"]),
        ("pairscore score ", []),
        ("pairscore --ledger s", []),
        ("pairscored --lis", ["--listen"]),
    ],
)
def test_bash_completion(prefix, run_script, line, expected_completions):
    words = [f"'{word}'" for word in line.split(" ")]
    script = f"""
        source {prefix}/share/bash-completion/completions/{words[0]}
        COMP_WORDS=({" ".join(words)}) COMP_CWORD={len(words) - 1}
        _pairscore {words[0]} {words[-1]} {words[-2]}
        echo "${{COMPREPLY[@]}}"
    """
    assert run_script(script).split() == expected_completions


def test_systemd_accepts_the_unit(prefix, run_script):
    unit = prefix / "lib/systemd/system/pairscored.service"
    assert run_script(f"systemd-analyze verify --man=no {unit}") == ""
