"""`profmatrix check`: one cell."""

import argparse
from pathlib import Path

from harness.cli.running import add_running_arguments, run_with_progress
from harness.cli.selection import add_cell_arguments, cell_from
from harness.cli.terminal import say, say_json
from harness.cli.verdicts import describe_cell
from harness.errors import Exit
from harness.files import cache_folder, portable_name
from harness.model import Verdict
from harness.results.file import cell_to_json
from harness.run.settings import Settings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_cell_arguments(parser)
    add_running_arguments(parser)
    parser.add_argument("--out", type=Path, metavar="DIR", help="where the evidence goes; default: in the cache")
    parser.add_argument("--json", action="store_true", help="print the cell as results.json holds it")


def run(args: argparse.Namespace) -> int:
    cell = cell_from(args)
    out = args.out or cache_folder() / "checks" / portable_name(cell.id)
    [result] = run_with_progress([cell], Settings(out=out, jobs=args.jobs, fresh=args.fresh)).cells
    if args.json:
        say_json({**cell_to_json(result), "out": str(out)})
    else:
        say(describe_cell(result, out))
    if not result.verdict.measured:
        return Exit.NO_ANSWER
    return Exit.GOOD if result.verdict == Verdict.REAL else Exit.FINDING
