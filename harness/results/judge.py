"""The gate's rules for one cell."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from enum import StrEnum

from harness.errors import Exit
from harness.model import CellResult, Fidelity, Known, Outcome, Verdict
from harness.results.changes import Change, changes_between
from harness.results.labels import describe, describe_outcome

_CLOSENESS = (Fidelity.STAND_IN, Fidelity.WINE, Fidelity.NATIVE)


class Kind(StrEnum):
    """In the order in which they are shown."""

    REGRESSED = "regressed"
    EXPIRED = "expired"
    ERROR = "error"
    MISSING = "missing"
    FLAKY = "flaky"
    LOST_STEPS = "lost-steps"
    FIXED = "fixed"
    CHANGED = "changed"
    KNOWN = "known"
    NEW = "new"


@dataclass(frozen=True, kw_only=True)
class Note:
    """One thing that the gate has to say about a cell."""

    kind: Kind
    id: str
    message: str
    exit_code: Exit = Exit.GOOD
    cell: CellResult | None = None
    """None where the results do not hold the cell."""
    changes: tuple[Change, ...] = ()


def judge(cell: CellResult, before: CellResult | None, *, today: date, allow_fixes: bool = False) -> Iterator[Note]:
    """Everything to say about `cell`, where `before` is the same cell in the baseline."""
    if before and not before.verdict.measured:
        before = None
    if not cell.verdict.measured:
        yield from _unanswered(cell, before)
        return
    if cell.verdict is Verdict.REAL:
        yield from _success(cell, before, allow_fixes)
    elif cell.known:
        yield _known_failure(cell, cell.known, before, today)
    else:
        yield from _failure(cell, before)
    yield from _too_far_from_real_use(cell, before)
    if cell.flaky:
        attempts = ", then ".join(map(describe_outcome, cell.attempts))
        yield _note(Kind.FLAKY, cell, f"its attempts gave {attempts or 'mixed outcomes'}")


def fails_as_known(cell: CellResult, known: Known) -> bool:
    return cell.verdict is known.verdict and known.stage in (None, cell.stage) and (known.detail or "") in cell.detail


def _was_real(before: CellResult | None) -> bool:
    return before is not None and before.verdict is Verdict.REAL


def _note(kind: Kind, cell: CellResult, why: str, code: Exit = Exit.GOOD, before: CellResult | None = None) -> Note:
    changes = changes_between(before, cell) if before else ()
    return Note(kind=kind, id=cell.id, message=f"{describe(cell)}; {why}", exit_code=code, cell=cell, changes=changes)


def _unanswered(cell: CellResult, before: CellResult | None) -> Iterator[Note]:
    if cell.verdict is Verdict.ERROR:
        yield _note(Kind.ERROR, cell, "this says nothing about compatibility, so run it again", Exit.NO_ANSWER)
    elif cell.required or cell.required_fidelity:
        yield _note(Kind.MISSING, cell, "the matrix requires it", Exit.NO_ANSWER)
    elif _was_real(before):
        yield _note(Kind.MISSING, cell, "it is required, as it was real in the baseline", Exit.NO_ANSWER)


def _success(cell: CellResult, before: CellResult | None, allow_fixes: bool) -> Iterator[Note]:
    if cell.expect not in (None, Verdict.REAL):
        if cell.injected:
            yield _note(Kind.REGRESSED, cell, f"expected {cell.expect}, so the fault went unseen", Exit.FINDING, before)
        else:
            code = Exit.GOOD if allow_fixes else Exit.FINDING
            yield _note(Kind.FIXED, cell, f"expected {cell.expect}, so update the matrix", code, before)
    elif before and not _was_real(before):
        yield _note(Kind.FIXED, cell, f"was {describe(before)}", before=before)
    elif cell.known:
        yield _note(Kind.FIXED, cell, f"its known failure is gone: {cell.known.reason}", before=before)
    overview = cell.views.get("overview")
    if before and before.views.get("overview") == "ok" and overview in ("no-steps", "failed"):
        yield _note(Kind.LOST_STEPS, cell, f"the overview had steps, and is now {overview}", before=before)


def _known_failure(cell: CellResult, known: Known, before: CellResult | None, today: date) -> Note:
    reason = f"{known.reason} ({known.link})" if known.link else known.reason
    if not fails_as_known(cell, known):
        way = describe_outcome(Outcome(verdict=known.verdict, stage=known.stage))
        way += f' with "{known.detail}"' if known.detail else ""
        return _note(Kind.REGRESSED, cell, f"fails in a new way, as it is known to be {way}", Exit.FINDING, before)
    if known.expires and known.expires < today:
        return _note(Kind.EXPIRED, cell, f"was accepted only until {known.expires}: {reason}", Exit.FINDING)
    return _note(Kind.KNOWN, cell, reason)


def _failure(cell: CellResult, before: CellResult | None) -> Iterator[Note]:
    if before and _was_real(before):
        yield _note(Kind.REGRESSED, cell, f"was {describe(before)}", Exit.FINDING, before)
    elif cell.expect not in (None, cell.verdict):
        yield _note(Kind.REGRESSED, cell, f"expected {cell.expect}", Exit.FINDING, before)
    elif before and (before.verdict, before.stage, before.reason) != (cell.verdict, cell.stage, cell.reason):
        yield _note(Kind.CHANGED, cell, f"was {describe(before)}", before=before)
    elif cell.expect:
        yield _note(Kind.KNOWN, cell, "as expected")


def _too_far_from_real_use(cell: CellResult, before: CellResult | None) -> Iterator[Note]:
    """A stand-in's answer does not settle a question that was asked of the real thing."""
    closeness = _CLOSENESS.index(cell.fidelity)
    if cell.required_fidelity and closeness < _CLOSENESS.index(cell.required_fidelity):
        yield _note(Kind.MISSING, cell, f"the matrix requires fidelity {cell.required_fidelity}", Exit.NO_ANSWER)
    elif before and _was_real(before) and closeness < _CLOSENESS.index(before.fidelity):
        yield _note(Kind.MISSING, cell, f"the baseline was real with fidelity {before.fidelity}", Exit.NO_ANSWER)
