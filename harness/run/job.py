"""A cell on its way through the engine."""

import traceback
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from harness.errors import Finding, Lacking, ProfmatrixError
from harness.model import Cell, Device, Lock, Outcome, Role, StackRecord, Stage, Verdict
from harness.run.scenario import Setup


@dataclass(frozen=True, kw_only=True)
class Attempt:
    """One try at a cell, or the part of it that is the capture."""

    outcome: Outcome
    events: int = 0
    views: Mapping[str, str] = field(default_factory=dict)
    facts: Mapping[str, str] = field(default_factory=dict)
    seconds: float = 0.0
    folders: tuple[Path, ...] = ()
    """Their contents are the evidence."""
    log: str = ""
    """Output that no folder holds, such as the resolver's."""


@dataclass(frozen=True, kw_only=True)
class Sighting:
    """What the files hold, and a viewer must now serve."""

    canary: str | None
    device: Device | None
    run: str | None


@dataclass(frozen=True, kw_only=True)
class Captured:
    attempt: Attempt
    sighting: Sighting | None = None
    """None where the capture has already decided the verdict."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Job:
    cell: Cell
    setup: Setup
    records: Mapping[Role, StackRecord]
    locks: Mapping[Role, Lock] = field(default_factory=dict)
    ended: Attempt | None = None
    """Set where the cell is skipped, or a stack did not resolve."""


def failed(error: BaseException, stage: Stage) -> Attempt:
    """The attempt that an exception stands for. `stage` is for those that do not name one."""
    if isinstance(error, Finding):
        return Attempt(outcome=error.outcome, log=error.log)
    verdict = Verdict.SKIPPED if isinstance(error, Lacking) else Verdict.ERROR
    detail = str(error) if isinstance(error, ProfmatrixError) else f"{type(error).__name__}: {error}"
    log = "" if isinstance(error, ProfmatrixError | OSError) else "".join(traceback.format_exception(error))
    return Attempt(outcome=Outcome(verdict=verdict, stage=stage, detail=detail), log=log)
