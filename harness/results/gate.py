"""Compares results with their expectations and a baseline. Silence never passes."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, date, datetime

from harness.errors import Exit
from harness.model import CellResult, Results, Verdict
from harness.results.judge import Kind, Note, judge
from harness.results.labels import describe, labels
from harness.text import count_of


@dataclass(frozen=True, kw_only=True)
class Comparison:
    results: Results
    notes: tuple[Note, ...]
    gaps: tuple[str, ...] = ()
    """Why the results as a whole give no answer."""
    outside: int = 0
    """How many cells of the baseline lie outside the scope, and were not compared."""

    @property
    def exit_code(self) -> Exit:
        codes = {note.exit_code for note in self.notes}
        if Exit.FINDING in codes:
            return Exit.FINDING
        return Exit.NO_ANSWER if self.gaps or Exit.NO_ANSWER in codes else Exit.GOOD

    def of_kind(self, kind: Kind) -> list[Note]:
        """Those that stop the gate come first."""
        return sorted((note for note in self.notes if note.kind is kind), key=lambda note: not note.exit_code)

    @property
    def tally(self) -> str:
        """Such as `5 cells: 3 real, 1 real [stand-in], 1 empty`."""
        counts = Counter((cell.verdict, labels(cell)) for cell in self.results.cells)
        parts = [
            f"{counts[verdict, marks]} {verdict}" + (f" [{', '.join(marks)}]" if marks else "")
            for verdict, marks in sorted(counts, key=lambda key: (list(Verdict).index(key[0]), key[1]))
        ]
        total = count_of(counts.total(), "cell")
        return f"{total}: {', '.join(parts)}" if parts else total

    @property
    def conclusion(self) -> str:
        stops = Counter(note.kind for note in self.notes if note.exit_code)
        reasons = [*(f"{stops[kind]} {kind}" for kind in Kind if kind in stops), *self.gaps]
        word = {Exit.GOOD: "Passed", Exit.FINDING: "Failed"}.get(self.exit_code, "No answer")
        return f"{word}: {'; '.join(reasons)}" if reasons else word


def compare(
    results: Results,
    baseline: Results | None,
    *,
    scope: Collection[str] | None = None,
    allow_fixes: bool = False,
    allow_shard: bool = True,
    today: date | None = None,
) -> Comparison:
    """The defaults are the rules of `run`.

    `scope` holds the ids that were asked for, where they are a part of the baseline on purpose; see `planned_ids`.
    `allow_fixes` passes a cell that is real though it was expected to fail. `allow_shard` lets one shard pass alone.
    """
    today = today or datetime.now(UTC).date()
    everything = baseline.cells if baseline else ()
    wanted = None if scope is None else {*scope, *planned_ids(results)}
    earlier = {cell.id: cell for cell in everything if wanted is None or cell.id in wanted}
    notes: list[Note] = []
    for cell in results.cells:
        before = earlier.get(cell.id)
        notes += judge(cell, before, today=today, allow_fixes=allow_fixes)
        if baseline and cell.verdict.measured and not (before and before.verdict.measured):
            notes.append(Note(kind=Kind.NEW, id=cell.id, message=describe(cell), cell=cell))
    notes += _absent(results, earlier)
    gaps = _gaps(results, allow_shard=allow_shard, unrelated=bool(everything) and not earlier)
    return Comparison(results=results, notes=tuple(notes), gaps=tuple(gaps), outside=len(everything) - len(earlier))


def planned_ids(results: Results) -> set[str]:
    """The scope of a run that is a part on purpose: a shard, or a selection of cells."""
    return {*(cell.id for cell in results.cells), *results.missing}


def surprise(result: CellResult, baseline_cell: CellResult | None) -> str | None:
    """Why this verdict is unexpected, and so has to be measured again before it counts."""
    for note in judge(result, baseline_cell, today=date.min):
        if note.kind in (Kind.REGRESSED, Kind.FIXED, Kind.CHANGED):
            return note.message
    return None


def _absent(results: Results, earlier: Mapping[str, CellResult]) -> Iterator[Note]:
    for name in results.missing:
        yield Note(kind=Kind.MISSING, id=name, message="planned, but it did not finish", exit_code=Exit.NO_ANSWER)
    planned = planned_ids(results)
    for name, before in earlier.items():
        required = before.verdict is Verdict.REAL or before.required or before.required_fidelity is not None
        if name not in planned and (required or before.verdict.measured):
            message = f"not in these results; was {describe(before)}" + (", and is required" if required else "")
            yield Note(kind=Kind.MISSING, id=name, message=message, exit_code=Exit.NO_ANSWER if required else Exit.GOOD)


def _gaps(results: Results, *, allow_shard: bool, unrelated: bool) -> Iterator[str]:
    if not any(cell.verdict.measured for cell in results.cells):
        yield "nothing was measured"
    elif unrelated and not results.shard:
        yield "the baseline holds none of these cells"
    if results.shard and results.shard.count > 1 and not allow_shard:
        yield f"this is only shard {results.shard.index}/{results.shard.count}, so merge the shards first"
