"""python -m pairscore.mlflow import|sync"""

import argparse
import functools
import sys
from collections import Counter
from typing import Any

from mlflow import MlflowClient
from mlflow.exceptions import MlflowException

from pairscore import Client, Error, UnavailableError, connect
from pairscore.errors import escape_unprintable
from pairscore.mlflow.evidence import LOGGED_FACTS
from pairscore.mlflow.importing import import_runs
from pairscore.mlflow.store import open_store
from pairscore.mlflow.syncing import sync_runs

_EXIT_BAD_INPUT, _EXIT_DAEMON_FAILED = 2, 3


def _print_line(line: str, *, is_error: bool = False) -> None:
    """Escapes control characters, because `line` contains untrusted names from the store."""
    print(escape_unprintable(line), file=sys.stderr if is_error else sys.stdout)


def _report_problems(problems: list[str]) -> int:
    """Returns the exit status."""
    for problem in problems:
        _print_line(problem, is_error=True)
    return _EXIT_BAD_INPUT if problems else 0


def _parse_table_option(name: str, value: str) -> tuple[str, str]:
    return name, value


def _add_import_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--metric",
        action="append",
        default=[],
        metavar="KEY[=METRIC]",
        help="such as val_loss=mse, or neg_mse=-mse to negate; may be repeated (default: keys that "
        "are metric names, and those of autolog and evaluate)",
    )
    add("--experiment", action="append", default=[], metavar="NAME", help="default: all")
    add("--filter", default="", help="an MLflow search filter, such as \"tags.team = 'pricing'\"")
    add("--all-steps", action="store_true", help="import every value, not only the last")
    add("--evaluation", metavar="NAME", help="the evaluation that these scores belong to")
    for fact in LOGGED_FACTS:
        option = f"--{fact.replace('_', '-')}-param"
        add(option, dest=fact, metavar="PARAM", help=f"the param that contains the logged {fact}")
    for side in ("target", "prediction"):
        description = f"the {side}, in .pt or any format that pairscore reads"
        add(f"--{side}-artifact", metavar="FILE[:MEMBER]", help=description)
    add("--key", metavar="COLUMN,...", help="the id columns of both files")
    add("--by-position", action="store_true", help="pair the rows by position, and ignore ids")
    table_option: dict[str, Any] = {"dest": "table_options", "default": []}
    for name in ("header-row", "delimiter", "decimal", "skip-footer"):
        add(
            f"--{name}",
            action="append",
            type=functools.partial(_parse_table_option, name),
            metavar="[FILE=]VALUE",
            help="as for pairscore score",
            **table_option,
        )
    add(
        "--no-header",
        action="append_const",
        const=("header-row", "none"),
        help="same as --header-row none",
        **table_option,
    )
    add("--trust", action="store_true", help="declare that the files contain the scored values")
    add(
        "--trust-commits",
        action="store_true",
        help="declare that each run executed its commit without uncommitted changes",
    )
    add("--amend", metavar="REASON", help="replace the facts of values that are already imported")
    add("--dry-run", action="store_true", help="print the statuses without writing")


def _parse_arguments() -> argparse.Namespace:
    common_options = argparse.ArgumentParser(add_help=False, argument_default=argparse.SUPPRESS)
    common_options.add_argument(
        "--tracking-uri", metavar="URI", help="default: $MLFLOW_TRACKING_URI"
    )
    common_options.add_argument(
        "--ledger", metavar="FILE", help="default: $PAIRSCORE_LEDGER, pairscore.db"
    )
    common_options.add_argument("--server", metavar="URL", help="default: $PAIRSCORE_SERVER")
    common_options.add_argument("--ca", metavar="FILE", help="default: $PAIRSCORE_CA")

    settings: dict[str, Any] = {"parents": [common_options], "allow_abbrev": False}
    parser = argparse.ArgumentParser(prog="python -m pairscore.mlflow", **settings)
    commands = parser.add_subparsers(dest="command", required=True)
    epilog = "PARAM and FILE[:MEMBER] may contain {key} and {step}."
    _add_import_options(
        commands.add_parser("import", help="import historical metrics", epilog=epilog, **settings)
    )
    commands.add_parser("sync", help="write statuses back to the runs and models", **settings)
    defaults = argparse.Namespace(tracking_uri=None, ledger=None, server=None, ca=None)
    return parser.parse_args(namespace=defaults)


def _run_import(client: Client, tracking: MlflowClient, options: argparse.Namespace) -> int:
    summary = import_runs(
        client,
        tracking,
        metrics={text.partition("=")[0]: text.rpartition("=")[2] for text in options.metric},
        experiments=options.experiment,
        filter=options.filter,
        all_steps=options.all_steps,
        params={fact: param for fact in LOGGED_FACTS if (param := getattr(options, fact))},
        target_artifact=options.target_artifact,
        prediction_artifact=options.prediction_artifact,
        key=options.key,
        by_position=options.by_position,
        table_options=options.table_options,
        trust=options.trust,
        trust_commits=options.trust_commits,
        evaluation=options.evaluation,
        amend=options.amend,
        dry_run=options.dry_run,
    )
    totals = f"{summary.imported} imported, {summary.unchanged} unchanged"
    totals += f", {summary.amended} amended" if options.amend else ""
    totals += f", {summary.pairs} with a pair" if options.target_artifact else ""
    _print_line(f"Runs: {summary.runs}. Values: {totals}{' (dry run)' if options.dry_run else ''}")
    counts = Counter((artifact.status, artifact.reason) for artifact in summary.artifacts)
    for (status, reason), count in sorted(counts.items()):
        _print_line(f"{count:8}  {status:13} {reason}")

    for param in sorted(summary.unseen_params):
        _print_line(f"note: no run has the param {param!r}", is_error=True)
    if summary.pairs and (missing := summary.missing_pairs):
        _print_line(f"note: {len(missing)} without a pair, such as {missing[0]}", is_error=True)
    if any(artifact.reason == "unconfirmed_version" for artifact in summary.artifacts):
        _print_line(
            "note: MLflow does not record uncommitted changes; if the runs had none, repeat the "
            "command with --trust-commits --amend REASON",
            is_error=True,
        )

    # `pairscore import` names these options as manifest fields.
    problems = [
        problem.replace(" by_position=true", " --by-position").replace(" key=", " --key ")
        for problem in summary.problems
    ]
    if not problems and not summary.artifacts:
        keys = sorted(summary.other_keys)
        remedy = f"select from {keys} with --metric KEY=METRIC" if keys else "check --tracking-uri"
        problems = [f"found no metric to import; {remedy}"]
    return _report_problems(problems)


def _run_sync(client: Client, tracking: MlflowClient) -> int:
    summary = sync_runs(client, tracking)
    absent = f", {summary.absent} deleted or not in this store" if summary.absent else ""
    models = f". Models: {summary.updated_models} updated" if summary.updated_models else ""
    _print_line(f"Runs: {summary.updated} updated, {summary.unchanged} unchanged{absent}{models}")
    return _report_problems(summary.problems)


def main() -> int:
    options = _parse_arguments()
    try:
        with connect(options.ledger, server=options.server, ca=options.ca) as client:
            tracking = open_store(options.tracking_uri)
            if options.command == "import":
                return _run_import(client, tracking, options)
            return _run_sync(client, tracking)
    except (Error, MlflowException, OSError, ValueError) as error:
        _print_line(f"pairscore.mlflow: {error}", is_error=True)
        is_storage_failure = isinstance(error, Error) and error.code == "storage_failed"
        is_daemon_failure = is_storage_failure or isinstance(error, UnavailableError)
        return _EXIT_DAEMON_FAILED if is_daemon_failure else _EXIT_BAD_INPUT


if __name__ == "__main__":
    sys.exit(main())
