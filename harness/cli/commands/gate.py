"""`profmatrix gate`: results against their expectations and a baseline."""

import argparse
from pathlib import Path

from harness.cli.summary import comparison_to_json, show_comparison, tell_github
from harness.cli.terminal import say_json
from harness.results.file import read_results
from harness.results.gate import compare, planned_ids


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("results", type=Path, metavar="RESULTS", help="a results.json, or the folder that holds it")
    parser.add_argument("--baseline", type=Path, metavar="RESULTS", help="earlier results; its real cells are required")
    parser.add_argument(
        "--partial", action="store_true", help="RESULTS is a shard or a selection on purpose: judge only its own cells"
    )
    parser.add_argument("--strict", action="store_true", help="also fail a cell that was expected to fail and is real")
    parser.add_argument("--json", action="store_true", help="print the comparison as JSON")


def run(args: argparse.Namespace) -> int:
    results = read_results(args.results)
    comparison = compare(
        results,
        read_results(args.baseline) if args.baseline else None,
        scope=planned_ids(results) if args.partial else None,
        allow_fixes=not args.strict,
        allow_shard=args.partial,
    )
    if args.json:
        say_json(comparison_to_json(comparison))
        tell_github(comparison)
    else:
        show_comparison(comparison)
    return comparison.exit_code
