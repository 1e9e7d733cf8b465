"""Puts together what was measured and what was only matched."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from harness.advice.doctor.checks import Check
from harness.advice.doctor.logdir import SUBJECT, LogdirTest
from harness.advice.doctor.pasted import Pasted
from harness.advice.doctor.search import Fix
from harness.causes.entries import Cause, Strength
from harness.causes.match import Match, Symptoms, matches
from harness.model import Outcome, Role, Verdict
from harness.results.recommend import Recommendation

NO_STEPS = Outcome(verdict=Verdict.REAL, reason="no-steps")


@dataclass(frozen=True, kw_only=True)
class Suspect:
    cause: Cause
    strength: Strength
    measured: bool
    """False where only the user's log shows it."""
    harmless: bool = False
    """The trace opens all the same."""


@dataclass(frozen=True, kw_only=True)
class Diagnosis:
    interpreter: str | None = None
    """None where no environment was examined, and so the versions come from the log."""
    python: str | None = None
    packages: Mapping[str, str] = field(default_factory=dict)
    checks: Sequence[Check] = ()
    logdir: LogdirTest | None = None
    suspects: Sequence[Suspect] = ()
    nearest: Recommendation | None = None
    fix: Fix = field(default_factory=Fix)

    @property
    def deciding(self) -> Check | None:
        return deciding(self.checks)


def deciding(checks: Sequence[Check]) -> Check | None:
    """The failure at the first stage; or else a check with no answer; or else the last."""
    failed = [check for check in checks if not check.passed]
    return min(failed or checks[-1:], key=lambda check: (not check.outcome.verdict.measured, check.reach), default=None)


def measured_matches(check: Check, packages: Mapping[str, str]) -> list[Match]:
    """By the decisive line, or else by the rest of the output."""
    if check.passed or not check.outcome.verdict.measured:
        return []
    # A logdir may come from any environment.
    roles = dict.fromkeys([Role.VIEWER] if check.subject == SUBJECT else Role, packages)
    found = [
        matches(Symptoms(text=text, outcome=check.outcome, scenario=check.scenario, packages=roles))
        for text in (check.outcome.detail, check.log)
    ]
    return max(found, key=lambda each: each[0].strength if each else -1)


def suspects_of(
    checks: Sequence[Check], packages: Mapping[str, str], logdir: LogdirTest | None, log: Pasted | None
) -> list[Suspect]:
    """Those of the deciding check first. What a log tells of an empty logdir replaces what the files alone suggest."""
    from_log = _log_matches(log, logdir) if log else []
    told = any(match.strength is not Strength.GENERAL for match in from_log)
    found: list[tuple[Match, bool]] = []
    for check in sorted(checks, key=lambda check: check is not deciding(checks)):
        own = measured_matches(check, packages)
        vague = check.subject == SUBJECT and all(match.strength is Strength.GENERAL for match in own)
        found += [(match, False) for match in from_log] if told and vague and own else [(match, True) for match in own]
    found += [(match, False) for match in from_log]
    measured = {match.cause for match, was_measured in found if was_measured}
    unique = {match.cause: match.strength for match, _ in found}
    notes = _notes(logdir) if logdir else {}
    suspects = {
        cause: Suspect(cause=cause, strength=each, measured=cause in measured) for cause, each in unique.items()
    }
    return list((suspects | notes).values())


def _notes(logdir: LogdirTest) -> dict[Cause, Suspect]:
    if logdir.found.verdict is not Verdict.REAL or logdir.found.step_markers is not False:
        return {}
    found = matches(Symptoms(text="", outcome=NO_STEPS))
    return {
        each.cause: Suspect(cause=each.cause, strength=each.strength, measured=True, harmless=True) for each in found
    }


def _log_matches(log: Pasted, logdir: LogdirTest | None) -> list[Match]:
    """The logdir's files rule causes in and out; what they show by themselves is told as measured elsewhere."""
    outcome = logdir.found.outcome if logdir else None
    return matches(Symptoms(text=log.text, outcome=outcome, packages=dict.fromkeys(Role, log.packages), measured=False))
