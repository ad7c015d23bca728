"""Checks that includes follow the layers of docs/architecture.md, and that they form no cycle.

A module is X.c together with X.h. Run from the root of the checkout.
"""

import graphlib
import re
import sys
from collections.abc import Iterator
from pathlib import Path

# A layer may include itself, the layers listed for it, and whatever those may include.
DEPENDENCIES: dict[str, list[str]] = {
    "schema": [],
    "daemon/base": ["schema"],
    "daemon/numeric": ["daemon/base"],
    "daemon/metric": ["daemon/numeric"],
    "daemon/recovery": ["daemon/base"],
    "daemon/ledger": ["daemon/base"],
    "daemon/service": ["daemon/metric", "daemon/recovery", "daemon/ledger"],
    "daemon/methods": ["daemon/service"],
    "daemon/rpc": ["daemon/methods"],
    "daemon/net": ["daemon/rpc"],
    "daemon": ["daemon/net"],
    "client/lib": ["schema"],
    "client/formats": ["schema"],
    "client/cli": ["client/lib", "client/formats"],
}
SOURCE_SUFFIXES = {".c", ".cpp", ".h", ".def"}
INCLUDE_PATTERN = re.compile(r'^\s*#\s*include\s*["<](.+?)[">]', re.MULTILINE)

IncludeGraph = dict[Path, list[Path]]


def read_includes(source: Path) -> list[Path]:
    """Returns the project's files that `source` includes, searched for as the compiler does."""
    return [
        (directory / name).resolve().relative_to(Path.cwd())
        for name in INCLUDE_PATTERN.findall(source.read_text())
        for directory in {source.parent, Path(), Path("client/lib")}
        if (directory / name).is_file()
    ]


def get_layer(path: Path) -> str:
    """Returns the first two directories of `path`, or only the first for a file directly in it."""
    return "/".join(path.parent.parts[:2])


def may_include(layer: str, included_layer: str) -> bool:
    return layer == included_layer or any(
        may_include(dependency, included_layer) for dependency in DEPENDENCIES.get(layer, [])
    )


def find_layer_violations(includes: IncludeGraph) -> Iterator[str]:
    for source, headers in includes.items():
        for header in headers:
            layer, included_layer = get_layer(source), get_layer(header)
            if not may_include(layer, included_layer):
                yield f"{source} includes {header}, but {layer} may not depend on {included_layer}"


def find_cycles(includes: IncludeGraph) -> Iterator[str]:
    modules: dict[Path, set[Path]] = {}
    for source, headers in includes.items():
        module = source.with_suffix("")
        included_modules = {header.with_suffix("") for header in headers} - {module}
        modules.setdefault(module, set()).update(included_modules)
    while True:
        try:
            graphlib.TopologicalSorter(modules).prepare()
            return
        except graphlib.CycleError as error:
            cycle = error.args[1][::-1]
            yield "include cycle: " + " -> ".join(map(str, cycle))
            modules[cycle[0]].remove(cycle[1])


def main() -> int:
    includes = {
        source: read_includes(source)
        for directory in ("schema", "daemon", "client")
        for source in sorted(Path(directory).rglob("*"))
        if source.suffix in SOURCE_SUFFIXES
    }
    errors = [*find_layer_violations(includes), *find_cycles(includes)]
    for error in errors:
        print(error, file=sys.stderr)
    return 1 if errors else 0


if __name__ == "__main__":
    sys.exit(main())
