"""Tests libpairscore by compiling, linking and running C and C++ programs."""

import os
import re
import subprocess
from pathlib import Path

import pytest
from harness.cli import CommandLine
from harness.metrics import get_expected_score, list_metrics
from harness.paths import BUILD, ROOT, SANITIZE

HEADER = ROOT / "client" / "lib" / "pairscore.h"
# The test programs call POSIX functions, which strict C11 hides.
POSIX_C11 = "cc -std=c11 -D_DEFAULT_SOURCE"


def get_output(*command, **keywords):
    return subprocess.check_output(command, text=True, **keywords)


def compile_program(compiler, source, directory):
    program = directory / source.stem
    flags = ["-Wall", "-Wextra", "-pedantic", "-Werror", f"-I{HEADER.parent}"]
    flags += [f"-fsanitize={SANITIZE}"] if SANITIZE else []
    link_flags = [f"-L{BUILD}", f"-Wl,-rpath,{BUILD}", "-lpairscore"]
    subprocess.run([*compiler.split(), *flags, source, *link_flags, "-o", program], check=True)
    return program


def make_remote_environment(daemon, role):
    return os.environ | {
        "PAIRSCORE_SERVER": daemon.tls_url,
        "PAIRSCORE_CA": str(daemon.certificate.file),
        "PAIRSCORE_TOKEN": daemon.add_token(role),
    }


def test_c11_program_records_its_scores(tmp_path):
    program = compile_program(POSIX_C11, Path(__file__).with_name("library_user.c"), tmp_path)
    subprocess.run([program], cwd=tmp_path, check=True)
    cli = CommandLine(tmp_path)
    assert cli.run_json("show", "named")["labels"] == {"model": "ridge"}
    assert sum(row["count"] for row in cli.run_json("status")["counts"]) == 1 + 4998 + 1 + 1 + 1 + 1


def test_close_in_forked_child_preserves_parent_connection(tmp_path, tls_daemon):
    program = compile_program(POSIX_C11, Path(__file__).with_name("library_forker.c"), tmp_path)
    assert get_output(program, env=make_remote_environment(tls_daemon, "admin")) == "ok\n"


def test_documentation_examples_run(tmp_path, tls_daemon):
    examples = re.findall(r"```c\n(.*?)```", (ROOT / "docs" / "library.md").read_text(), re.DOTALL)
    environment = make_remote_environment(tls_daemon, "score")
    source = tmp_path / "example.c"
    outputs = []
    for example in examples:
        source.write_text(example)
        program = compile_program("cc -std=c11", source, tmp_path)
        outputs.append(get_output(program, env=environment))
    assert outputs[0].startswith(f"{5 / 3}, recorded as ")
    assert outputs[1] == f"{5 / 3} valid\n"

    without_server = subprocess.run(
        [program], env={"PATH": str(tmp_path)}, cwd=tls_daemon.ledger.parent, capture_output=True
    )
    assert b"no ledger" in without_server.stderr


@pytest.mark.parametrize(("library", "flag"), [("libpairscore.a", "-g"), ("libpairscore.so", "-D")])
def test_exported_symbols_match_header(library, flag):
    symbols = get_output("nm", flag, "--defined-only", BUILD / library)
    exported = set(re.findall(r"^[0-9a-f]+ \w ([a-z]\w*)$", symbols, re.MULTILINE))
    assert exported == set(re.findall(r"\b(pairscore_\w+)\(", HEADER.read_text()))


@pytest.mark.parametrize(
    "compiler", ["cc -std=c99", "cc -std=c23", "c++ -xc++ -std=c++11", "c++ -xc++ -std=c++23"]
)
def test_header_is_self_contained_and_links(tmp_path, compiler):
    source = tmp_path / "main.c"
    source.write_text(
        "#include <pairscore.h>\n"
        "int main(void) { return pairscore_vector(NULL, 3).shape[0] != 3; }\n"
    )
    assert subprocess.run([compile_program(compiler, source, tmp_path)]).returncode == 0


def test_every_metric_is_scored(tmp_path, daemon, rpc):
    source = tmp_path / "metrics.c"
    source.write_text("""
#include <pairscore.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    const double target[] = {1, 2, 4}, prediction[] = {2, 2.5, 3};
    struct pairscore_error error;
    struct pairscore_result result;
    struct pairscore *client = pairscore_connect(NULL, &error);
    struct pairscore_pair pair = {.target = pairscore_vector(target, 3),
                                  .prediction = pairscore_vector(prediction, 3)};

    for (int i = 1; i < argc; i++) {
        pair.metric = argv[i];
        pairscore_score(client, &pair, &result, &error);
        printf("%.17g\\n", result.score);
    }
    pairscore_close(client);
}
""")
    metrics, inputs = list_metrics(rpc), {"target": [1, 2, 4], "prediction": [2, 2.5, 3]}
    program = compile_program("cc -std=c11", source, tmp_path)
    output = get_output(program, *metrics, env=os.environ | {"PAIRSCORE_SERVER": daemon.url})
    expected = [get_expected_score(rpc, metric, inputs) for metric in metrics]
    assert list(map(float, output.split())) == expected
