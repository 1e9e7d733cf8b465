"""The gate's account of a run: for the terminal, for scripts, and for GitHub when it runs there."""

import os
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Any

from harness.cli.terminal import note, say
from harness.report.github import MAX_SUMMARY_BYTES, annotations, job_summary
from harness.results.account import particulars, plain_id, plain_line
from harness.results.gate import Comparison
from harness.results.judge import Kind, Note
from harness.results.labels import labels

SHOWN = 20
"""Of each kind. Cells that stop the gate are all shown."""


def show_comparison(comparison: Comparison) -> None:
    for kind in Kind:
        if notes := comparison.of_kind(kind):
            _show_kind(kind, notes)
    say(comparison.tally)
    if comparison.outside:
        say(f"Cells of the baseline outside this run, and not compared: {comparison.outside}")
    say(comparison.conclusion)
    tell_github(comparison)


def comparison_to_json(comparison: Comparison) -> dict[str, Any]:
    return {
        "exit_code": int(comparison.exit_code),
        "conclusion": comparison.conclusion,
        "cells": len(comparison.results.cells),
        "gaps": list(comparison.gaps),
        "outside": comparison.outside,
        **{kind.replace("-", "_"): list(map(_note_to_json, comparison.of_kind(kind))) for kind in Kind},
    }


def tell_github(comparison: Comparison) -> None:
    """Annotations go to standard error, which the runner reads too, so that `--json` keeps standard output."""
    if os.environ.get("GITHUB_ACTIONS") == "true":
        sys.stdout.flush()
        for command in annotations(comparison):
            print(command, file=sys.stderr)
    if path := os.environ.get("GITHUB_STEP_SUMMARY"):
        try:
            with Path(path).open("ab") as file:
                file.write(job_summary(comparison, MAX_SUMMARY_BYTES - file.tell()).encode())
        except OSError as error:
            note(f"The job summary was not written: {error}")


def _show_kind(kind: Kind, notes: list[Note]) -> None:
    # Thousands of cells are missing after an interrupt, all for the same reason.
    stops = sum(1 for each in notes if each.exit_code and each.cell)
    shown = notes[: max(SHOWN, stops)]
    say(f"{kind.replace('-', ' ').capitalize()} ({len(notes)})")
    for each in shown:
        say("\n    ".join([f"  {plain_id(each.id)}", plain_line(each.message), *particulars(each)]))
    if len(shown) < len(notes):
        say(f"  and {len(notes) - len(shown)} more, which `profmatrix gate --json` lists")
    say()


def _note_to_json(each: Note) -> dict[str, Any]:
    cell = each.cell
    return {
        "id": each.id,
        "message": plain_line(each.message),
        "exit_code": int(each.exit_code),
        "verdict": cell and cell.verdict,
        "stage": cell and cell.stage,
        "detail": cell and plain_line(cell.detail),
        "labels": labels(cell) if cell else (),
        "changes": [asdict(change) for change in each.changes],
    }
