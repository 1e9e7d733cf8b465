"""Writes `results.json` and each cell's evidence while a run goes on."""

import contextlib
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from filelock import FileLock, Timeout

from harness import __version__
from harness.errors import BadInput, MachineError
from harness.files import digest_of, portable_name, write_atomically
from harness.hosts.leftovers import remove_drafts, runs_folder
from harness.model import Cell, CellResult, Results
from harness.results.file import RESULTS_FILE, read_results, write_results
from harness.results.scrub import scrub_cell
from harness.run.evidence import deliver
from harness.run.settings import Settings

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
            remove_drafts([settings.out, *settings.out.glob("constraints"), *settings.out.glob("cells/*")])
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
            with _writing_to(self._settings.out):
                names = deliver(evidence, self._settings.out / place, {"repro.txt": f"{result.repro}\n"})
            result = replace(result, evidence=tuple(f"{place}/{name}" for name in names))
        self._finished[result.id] = result
        return result

    def flush_if_due(self) -> None:
        if time.monotonic() >= self._due:
            self.flush()

    def flush(self) -> None:
        if self._settings.out and self._written != len(self._finished):
            started = time.monotonic()
            with _writing_to(self._settings.out):
                write_results(self.results, self._settings.out / RESULTS_FILE)
            self._written = len(self._finished)
            self._due = started + (time.monotonic() - started) / _WRITING_SHARE


@contextlib.contextmanager
def open_outputs(cells: Sequence[Cell], settings: Settings, report: Callable[[str], None]) -> Iterator[Outputs]:
    """However it is left, `settings.out` then holds the cells that finished; after bad input, what it held before."""
    if not settings.out:
        yield Outputs(cells, settings)
        return
    with _turn_at(settings.out, report):
        path = settings.out / RESULTS_FILE
        earlier = path.read_bytes() if path.is_file() else None
        outputs = Outputs(cells, settings)
        try:
            yield outputs
        except BadInput:
            if earlier:
                write_atomically(path, earlier)
            else:
                path.unlink()
            raise
        except BaseException:
            outputs.flush()
            raise
        outputs.flush()


@contextlib.contextmanager
def _turn_at(out: Path, report: Callable[[str], None]) -> Iterator[None]:
    """Two runs that wrote at once would mix their evidence."""
    runs_folder().mkdir(parents=True, exist_ok=True)
    turn = FileLock(runs_folder() / f"out-{digest_of(out.resolve())}.lock")
    while not turn.is_locked:
        try:
            turn.acquire(timeout=1)
        except Timeout:
            report(f"waiting for another run, which writes to {out}")
    try:
        yield
    finally:
        with contextlib.suppress(OSError):  # While it is held, so that whoever waits for it makes a new one.
            Path(turn.lock_file).unlink()
        turn.release()


@contextlib.contextmanager
def _writing_to(out: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise MachineError(
            f"could not write to {out} ({error.strerror or error}). Mend that, or choose another --out; "
            "stored verdicts will be reused"
        ) from error


def _check_folder(out: Path) -> None:
    if out.exists() and not out.is_dir():
        raise BadInput(f"--out: {out} is not a folder")
    if (out / RESULTS_FILE).exists():
        try:
            read_results(out / RESULTS_FILE)
        except BadInput as refusal:
            raise BadInput(f"{refusal}\nIt was left as it is; move it, or choose another --out.") from refusal
