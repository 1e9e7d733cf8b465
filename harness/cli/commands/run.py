"""`profmatrix run`: a suite."""

import argparse
from pathlib import Path

from harness.cli.running import add_running_arguments, run_with_progress
from harness.cli.selection import add_selection_arguments, select_cells
from harness.cli.summary import show_comparison
from harness.cli.terminal import note, say
from harness.cli.verdicts import show_table
from harness.envs.budget import parse_size
from harness.model import Results
from harness.report.write import check_out, write_reports
from harness.results.file import read_results
from harness.results.gate import compare, planned_ids
from harness.run.outputs import RESULTS_FILE
from harness.run.settings import Settings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_selection_arguments(parser)
    add_running_arguments(parser)
    add = parser.add_argument
    add("--out", type=Path, default=Path("reports/latest"), metavar="DIR", help="default: reports/latest")
    add("--baseline", type=Path, metavar="RESULTS", help="earlier results; a cell that was real there must stay real")
    add("--disk-budget", metavar="SIZE", help="for environments and their downloads, as in 20GB")
    add("--no-share", action="store_true", help="give every cell a capture and a viewer process of its own")


def run(args: argparse.Namespace) -> int:
    selection = select_cells(args)
    settings = Settings(
        out=args.out,
        jobs=args.jobs,
        fresh=args.fresh,
        share=not args.no_share,
        budget=parse_size(args.disk_budget) if args.disk_budget else None,
        baseline=read_results(args.baseline) if args.baseline else None,
        suite=selection.suite,
        shard=selection.shard,
    )
    check_out(args.out)
    try:
        results = run_with_progress(selection.cells, settings)
    except KeyboardInterrupt:
        _report_what_finished(args.out, settings.baseline)
        raise
    write_reports(results, args.out, settings.baseline)
    show_table(results)
    say(f"Reports and evidence: {args.out / 'index.html'}")
    comparison = compare(results, settings.baseline, scope=planned_ids(results) if _is_part(args, settings) else None)
    show_comparison(comparison)
    return comparison.exit_code


def _is_part(args: argparse.Namespace, settings: Settings) -> bool:
    """Whether the run leaves out cells of the baseline on purpose."""
    other_suite = settings.baseline is not None and settings.baseline.suite not in (None, settings.suite)
    return bool(args.shard or args.id or args.scenario or other_suite)


def _report_what_finished(out: Path, baseline: Results | None) -> None:
    if (out / RESULTS_FILE).exists():
        results = read_results(out / RESULTS_FILE)
        write_reports(results, out, baseline)
        note(f"{len(results.cells)} cells finished, and are in {out}. The same command goes on from there.")
