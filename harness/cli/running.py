"""What the commands that run cells share."""

import argparse
from collections.abc import Sequence

from harness.cli.progress import show_progress
from harness.cli.terminal import note
from harness.model import Cell, Results
from harness.run.engine import run_cells
from harness.run.settings import Settings, default_jobs


def add_running_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--jobs", type=_count, default=default_jobs(), metavar="N", help="default: one for each core")
    parser.add_argument("--fresh", action="store_true", help="ignore stored verdicts and captures")


def run_with_progress(cells: Sequence[Cell], settings: Settings) -> Results:
    with show_progress(len(cells)) as progress:
        return run_cells(cells, settings, progress.finished, progress.busy)


def run_on_scheduler(address: str, cells: Sequence[Cell], settings: Settings, jobs: int | None) -> Results:
    from harness.run.cluster.engine import run_on_cluster

    with show_progress(len(cells)) as progress:
        return run_on_cluster(
            address, cells, settings, jobs=jobs, on_result=progress.finished, on_activity=progress.busy, warn=note
        )


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 1 up")
    return int(text)
