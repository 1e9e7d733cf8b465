"""`profmatrix report`: the site and the tables for a results file."""

import argparse
from pathlib import Path

from harness.cli.terminal import say
from harness.errors import Exit
from harness.report.write import write_reports
from harness.results.file import read_results, results_file


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("results", type=Path, metavar="RESULTS", help="a results.json")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="the folder to write into")


def run(args: argparse.Namespace) -> Exit:
    results = read_results(args.results)
    write_reports(results, args.out, source=results_file(args.results).parent)
    say(f"Wrote the table of {len(results.cells):,} cells. Open {args.out / 'index.html'}")
    return Exit.GOOD
