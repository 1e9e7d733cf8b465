"""One cell in the results file."""

from collections.abc import Callable
from typing import Any

from harness.model import CellResult, Fidelity, Known, Outcome, Role, StackRecord, Stage, Verdict
from harness.results.fields import Fields
from harness.results.stacks import StackReader, stack_to_json

EXTRAS = ("injected", "facts", "known", "required_fidelity", "flaky", "attempts", "seconds", "evidence")
"""The keys that a compact file leaves out where they are empty."""


def cell_to_json(cell: CellResult, stack: Callable[[StackRecord], object] = stack_to_json) -> dict[str, Any]:
    return {
        "id": cell.id,
        **_outcome_to_json(cell.outcome),
        "scenario": cell.scenario,
        "options": dict(cell.options),
        "fidelity": cell.fidelity.value,
        "injected": cell.injected,
        "events": cell.events,
        "views": dict(cell.views),
        "facts": dict(cell.facts),
        "expect": cell.expect and cell.expect.value,
        "known": cell.known and _known_to_json(cell.known),
        "required": cell.required,
        "required_fidelity": cell.required_fidelity and cell.required_fidelity.value,
        "flaky": cell.flaky,
        "attempts": [_outcome_to_json(attempt) for attempt in cell.attempts],
        "platform": cell.platform,
        "measured_at": cell.measured_at,
        "seconds": cell.seconds,
        "repro": cell.repro,
        "evidence": list(cell.evidence),
        "stacks": {role.value: stack(cell.stacks[role]) for role in Role if role in cell.stacks},
    }


def cell_from_json(raw: object) -> CellResult:
    return read_cell(Fields(raw, "cell"), StackReader())


def read_cell(fields: Fields, stack: StackReader) -> CellResult:
    outcome, stacks, known = _outcome(fields), fields.child("stacks"), fields.child("known")
    return CellResult(
        id=fields.need("id", str),
        scenario=fields.get("scenario", "unknown"),
        options=fields.table("options", str),
        stacks={role: stack(found) for role in Role if stacks and (found := stacks.child(role))},
        verdict=outcome.verdict,
        stage=outcome.stage,
        reason=outcome.reason,
        detail=outcome.detail,
        fidelity=fields.member("fidelity", Fidelity) or Fidelity.NATIVE,
        injected=fields.maybe("injected", str),
        events=fields.get("events", 0),
        views=fields.table("views", str),
        facts=fields.table("facts", str),
        expect=fields.member("expect", Verdict),
        known=_known(known) if known else None,
        required=fields.get("required", False),
        required_fidelity=fields.member("required_fidelity", Fidelity),
        flaky=fields.get("flaky", False),
        attempts=tuple(map(_outcome, fields.children("attempts"))),
        platform=fields.get("platform", ""),
        measured_at=fields.get("measured_at", ""),
        seconds=fields.get("seconds", 0.0),
        repro=fields.get("repro", ""),
        evidence=fields.texts("evidence"),
    )


def _outcome_to_json(outcome: Outcome) -> dict[str, Any]:
    return {
        "verdict": outcome.verdict.value,
        "stage": outcome.stage and outcome.stage.value,
        "reason": outcome.reason,
        "detail": outcome.detail,
    }


def _outcome(fields: Fields) -> Outcome:
    return Outcome(
        verdict=fields.present("verdict", fields.member("verdict", Verdict)),
        stage=fields.member("stage", Stage),
        reason=fields.maybe("reason", str),
        detail=fields.get("detail", ""),
    )


def _known_to_json(known: Known) -> dict[str, Any]:
    return {
        "reason": known.reason,
        "verdict": known.verdict.value,
        "stage": known.stage and known.stage.value,
        "detail": known.detail,
        "link": known.link,
        "expires": known.expires and known.expires.isoformat(),
    }


def _known(fields: Fields) -> Known:
    return Known(
        reason=fields.get("reason", ""),
        verdict=fields.present("verdict", fields.member("verdict", Verdict)),
        stage=fields.member("stage", Stage),
        detail=fields.maybe("detail", str),
        link=fields.maybe("link", str),
        expires=fields.day("expires"),
    )
