"""Writes `results.json` and each cell's evidence while a run goes on."""

import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from harness import __version__
from harness.errors import BadInput
from harness.files import portable_name, write_atomically
from harness.model import Cell, CellResult, Results
from harness.results.file import read_results, write_results
from harness.results.scrub import scrub_cell
from harness.run.evidence import deliver
from harness.run.settings import Settings

RESULTS_FILE = "results.json"
_WRITING_SHARE = 0.03
"""A large results file is rewritten less often, so that writing never takes more of the run than this."""


class Outputs:
    def __init__(self, cells: Sequence[Cell], settings: Settings) -> None:
        self._cells = cells
        self._settings = settings
        self._finished: dict[str, CellResult] = {}
        self._written = -1
        self._due = 0.0
        if settings.out:
            _check_folder(settings.out)
        self.flush()  # An earlier run's results must not pass for this one's, should it die.

    @property
    def results(self) -> Results:
        return Results(
            cells=tuple(self._finished[cell.id] for cell in self._cells if cell.id in self._finished),
            missing={cell.id: cell.required for cell in self._cells if cell.id not in self._finished},
            suite=self._settings.suite,
            shard=self._settings.shard,
            harness=__version__,
        )

    def add(self, result: CellResult, evidence: Path | None) -> CellResult:
        """`evidence` is a scratch folder with the cell's files. Returns the result as it is written."""
        result = scrub_cell(replace(result, evidence=()))
        if self._settings.out and evidence:
            place = f"cells/{portable_name(result.id)}"
            write_atomically(evidence / "repro.txt", f"{result.repro}\n")
            names = deliver(evidence, self._settings.out / place)
            result = replace(result, evidence=tuple(f"{place}/{name}" for name in names))
        self._finished[result.id] = result
        return result

    def flush_if_due(self) -> None:
        if time.monotonic() >= self._due:
            self.flush()

    def flush(self) -> None:
        if self._settings.out and self._written != len(self._finished):
            started = time.monotonic()
            write_results(self.results, self._settings.out / RESULTS_FILE)
            self._written = len(self._finished)
            self._due = started + (time.monotonic() - started) / _WRITING_SHARE


def _check_folder(out: Path) -> None:
    if out.exists() and not out.is_dir():
        raise BadInput(f"--out: {out} is not a folder")
    if (out / RESULTS_FILE).exists():
        try:
            read_results(out / RESULTS_FILE)
        except BadInput as refusal:
            raise BadInput(f"{refusal}\nIt was left as it is; move it, or choose another --out.") from refusal
