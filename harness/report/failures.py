"""Groups the cells that failed by their cause."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from harness.causes.match import cause_of
from harness.model import CellResult, Verdict

# Paths, addresses, ids and versions differ between cells that fail for one reason.
_PARTICULAR = re.compile(r"[/\\\d]")


@dataclass(frozen=True, kw_only=True)
class Failure:
    title: str
    explanation: str = ""
    """Empty, as is the remedy, where the cause is not a known one."""
    remedy: str = ""
    cells: Sequence[CellResult]


def group_failures(cells: Iterable[CellResult]) -> list[Failure]:
    """By known cause, or else by decisive line; the largest group first. A skipped cell is no failure."""
    known, unknown = defaultdict(list), defaultdict(list)
    causes = {}
    for cell in cells:
        if cell.verdict in (Verdict.REAL, Verdict.SKIPPED):
            continue
        if cell.verdict.measured and (cause := cause_of(cell)):
            causes[cause.id] = cause
            known[cause.id].append(cell)
        else:
            line = " ".join("#" if _PARTICULAR.search(word) else word for word in cell.detail.split())
            unknown[cell.verdict, cell.stage, cell.reason, line].append(cell)
    failures = [
        Failure(title=cause.title, explanation=cause.explanation, remedy=cause.remedy, cells=known[cause.id])
        for cause in causes.values()
    ]
    failures += [Failure(title=group[0].detail or group[0].verdict, cells=group) for group in unknown.values()]
    return sorted(failures, key=lambda failure: -len(failure.cells))
