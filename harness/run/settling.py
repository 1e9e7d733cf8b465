"""Decides when a cell has been tried enough, and what its attempts add up to."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime

from harness.model import CellResult, Outcome, Stage, Verdict
from harness.run.job import Attempt, Job
from harness.run.repro import repro_command

MAX_ATTEMPTS = 3


def needs_repeat(outcomes: Sequence[Outcome], *, surprising: bool) -> bool:
    """An error is tried once more, and a verdict in doubt until it has been measured twice."""
    if not any(outcome.verdict.measured for outcome in outcomes):
        return len(outcomes) == 1 and outcomes[0].verdict == Verdict.ERROR
    return _in_doubt(outcomes, surprising) and len(outcomes) < MAX_ATTEMPTS


def settled(attempts: Sequence[Attempt], *, surprising: bool) -> list[Attempt]:
    """The attempts that count. A verdict in doubt that no repeat could confirm is no answer."""
    if not _in_doubt([attempt.outcome for attempt in attempts], surprising):
        return list(attempts)
    lone = deciding(attempts)
    why = next(each.outcome.detail for each in reversed(attempts) if each is not lone)
    detail = f"it was {lone.outcome.verdict} once, and could not be measured again: {why}"
    unconfirmed = replace(lone, outcome=Outcome(verdict=Verdict.ERROR, stage=attempts[-1].outcome.stage, detail=detail))
    return [*(each for each in attempts if each is not lone), unconfirmed]


def _in_doubt(outcomes: Sequence[Outcome], surprising: bool) -> bool:
    """No clock can tell a hang from a first start off a slow disk, so a hang is in doubt even where it is expected."""
    measured = [outcome for outcome in outcomes if outcome.verdict.measured]
    return len(measured) == 1 and (surprising or measured[0].reason == "hung")


def deciding(attempts: Sequence[Attempt]) -> Attempt:
    """A failure outweighs a success, so that a cell which works only sometimes is never `real`."""
    measured = [attempt for attempt in attempts if attempt.outcome.verdict.measured]
    return next((each for each in measured if each.outcome.verdict != Verdict.REAL), (measured or attempts)[-1])


def result_of(job: Job, attempts: Sequence[Attempt], platform: str) -> CellResult:
    attempt = deciding(attempts)
    outcomes = tuple(each.outcome for each in attempts)
    ways: set[tuple[Verdict, Stage | None]] = {(each.verdict, each.stage) for each in outcomes if each.verdict.measured}
    measured = CellResult(
        id=job.cell.id,
        scenario=job.cell.scenario,
        options=job.cell.options,
        stacks=job.records,
        verdict=attempt.outcome.verdict,
        stage=attempt.outcome.stage,
        reason=attempt.outcome.reason,
        detail=attempt.outcome.detail,
        events=attempt.events,
        views={"page": "unchecked", **attempt.views},
        facts=attempt.facts,
        flaky=len(ways) > 1,
        attempts=outcomes if len(outcomes) > 1 else (),
        platform=platform,
        measured_at=datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
        seconds=round(sum(each.seconds for each in attempts), 2),
    )
    return as_asked(job, measured)


def as_asked(job: Job, measured: CellResult) -> CellResult:
    """A measurement, which may have been stored for another name or date, under this cell's names and expectations."""
    return replace(
        measured,
        id=job.cell.id,
        options=job.cell.options,
        stacks=job.records,
        fidelity=job.setup.fidelity,
        injected=job.setup.injected,
        expect=job.cell.expect,
        known=job.cell.known,
        required=job.cell.required,
        required_fidelity=job.cell.required_fidelity,
        repro=repro_command(job.cell, job.records),
    )
