"""`profmatrix run`: a suite."""

import argparse
import re
from dataclasses import replace
from pathlib import Path

from harness.cli.running import add_running_arguments, run_on_scheduler, run_with_progress
from harness.cli.selection import add_selection_arguments, select_cells
from harness.cli.summary import show_comparison
from harness.cli.terminal import note, say
from harness.cli.verdicts import show_table
from harness.envs.sizes import parse_size
from harness.errors import BadInput
from harness.model import Results
from harness.report.write import check_out, write_reports
from harness.results.file import RESULTS_FILE, read_results, results_file
from harness.results.gate import compare
from harness.run.settings import Settings, default_jobs


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_selection_arguments(parser)
    add_running_arguments(parser)
    add = parser.add_argument
    add("--out", type=Path, default=Path("reports/latest"), metavar="DIR", help="default: reports/latest")
    add("--baseline", type=Path, metavar="RESULTS", help="earlier results; a cell that was real there must stay real")
    add("--disk-budget", metavar="SIZE", help="for environments and their downloads, as in 20GB")
    add("--no-share", action="store_true", help="give every cell a capture and a viewer process of its own")
    add("--scheduler", type=_address, metavar="ADDRESS", help="run on the workers of this dask.distributed scheduler")
    parser.set_defaults(jobs=None)  # A scheduler's workers have cores of their own.


def run(args: argparse.Namespace) -> int:
    selection = select_cells(args)
    settings = Settings(
        out=args.out,
        jobs=args.jobs or default_jobs(),
        fresh=args.fresh,
        share=not args.no_share,
        budget=parse_size(args.disk_budget) if args.disk_budget else None,
        baseline=_read_baseline(args.baseline, args.out) if args.baseline else None,
        suite=selection.suite,
        shard=selection.shard,
    )
    scope = {cell.id for cell in selection.cells} if _is_part(args, settings) else None
    reported_against = _within(scope, settings)
    check_out(args.out)
    (args.out / "junit.xml").unlink(missing_ok=True)  # Should this run be killed, CI must not read an earlier pass.
    try:
        if args.scheduler:
            results = run_on_scheduler(args.scheduler, selection.cells, settings, args.jobs)
        else:
            results = run_with_progress(selection.cells, settings)
    except KeyboardInterrupt:
        _report_what_finished(args.out, reported_against)
        raise
    write_reports(results, args.out, reported_against)
    show_table(results)
    say(f"Reports and evidence: {args.out / 'index.html'}")
    comparison = compare(results, settings.baseline, scope=scope)
    show_comparison(comparison)
    return comparison.exit_code


def _address(text: str) -> str:
    found = re.fullmatch(r"(?:\w+://)?[^\s/]+:(\d{1,5})(?:/\S*)?", text)
    if not found or not 0 < int(found[1]) < 2**16:
        raise argparse.ArgumentTypeError(f"{text!r} is not an address such as tcp://HOST:8786")
    return text


def _read_baseline(path: Path, out: Path) -> Results:
    if results_file(path).resolve() == (out / RESULTS_FILE).resolve():
        # A regression would become the baseline, and pass the next time.
        raise BadInput(f"this run would replace its own baseline, {path}; copy that elsewhere, or choose another --out")
    return read_results(path)


def _is_part(args: argparse.Namespace, settings: Settings) -> bool:
    """Whether the run leaves out cells of the baseline on purpose."""
    other_suite = settings.baseline is not None and settings.baseline.suite not in (None, settings.suite)
    return bool(args.shard or args.id or args.scenario or other_suite)


def _within(scope: set[str] | None, settings: Settings) -> Results | None:
    """The baseline, less the cells that were left out on purpose, so that JUnit agrees with the exit code."""
    if scope is None or settings.baseline is None:
        return settings.baseline
    cells = tuple(cell for cell in settings.baseline.cells if cell.id in scope)
    # A baseline with none of these cells gives no answer, unless this is a shard, and JUnit must not pass then.
    return replace(settings.baseline, cells=cells) if cells or settings.shard else settings.baseline


def _report_what_finished(out: Path, baseline: Results | None) -> None:
    if (out / RESULTS_FILE).exists():
        results = read_results(out / RESULTS_FILE)
        write_reports(results, out, baseline)
        note(f"{len(results.cells)} cells finished, and are in {out}. The same command goes on from there.")
