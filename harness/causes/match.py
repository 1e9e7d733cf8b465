"""Finds the known causes of a failure."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache, lru_cache

from packaging.specifiers import SpecifierSet

from harness.causes.entries import Cause, Sign, Strength, known_causes
from harness.model import CellResult, Outcome, Role, Verdict
from harness.results.products import TENSORFLOW, VIEWERS, stack_of, version_order

_ALIASES = {
    "tensorflow": tuple(TENSORFLOW),
    "tensorboard": tuple(name for name, product in VIEWERS.items() if product == "TensorBoard"),
    "plugin": tuple(name for name, product in VIEWERS.items() if product != "TensorBoard"),
}


@dataclass(frozen=True, kw_only=True)
class Symptoms:
    """What is known of a failure."""

    text: str
    outcome: Outcome | None = None
    scenario: str | None = None
    packages: Mapping[Role, Mapping[str, str]] = field(default_factory=dict)
    measured: bool = True
    """False for someone's log, where only signs with text count and `packages` is what it happens to show."""


@dataclass(frozen=True, kw_only=True)
class Match:
    cause: Cause
    strength: Strength


def cause_of(result: CellResult) -> Cause | None:
    if result.verdict is Verdict.REAL or not result.verdict.measured:
        return None
    packages = {role: stack_of(result, role).packages for role in Role}
    symptoms = Symptoms(text=result.detail, outcome=result.outcome, scenario=result.scenario, packages=packages)
    return next((match.cause for match in matches(symptoms)), None)


def matches(symptoms: Symptoms) -> list[Match]:
    """The causes with the strongest signs."""
    outcome = symptoms.outcome
    facts = {"verdict": outcome.verdict, "stage": outcome.stage, "reason": outcome.reason} if outcome else {}
    known = (*facts.items(), *([("scenario", symptoms.scenario)] if symptoms.scenario else ()))
    held = [
        (cause, sign.strength)
        for cause, sign in _signs_in(symptoms.text, known)
        if (sign.strength is not Strength.POSSIBLE if symptoms.measured else sign.text)
        and _versions_fit(sign, symptoms)
    ]
    best = max((strength for _, strength in held), default=Strength.FIRM)
    return [Match(cause=cause, strength=best) for cause in dict.fromkeys(c for c, each in held if each is best)]


_Facts = tuple[tuple[str, str | None], ...]


@lru_cache(maxsize=4096)  # The cells of a large table share a few decisive lines.
def _signs_in(text: str, facts: _Facts) -> list[tuple[Cause, Sign]]:
    line = " ".join(text.split())
    return [
        (cause, sign)
        for cause, sign in _signs_for(facts)
        if (not sign.text or sign.text.search(line)) and not (sign.unless and sign.unless.search(line))
    ]


@cache
def _signs_for(facts: _Facts) -> list[tuple[Cause, Sign]]:
    known = dict(facts)
    return [
        (cause, sign)
        for cause in known_causes()
        for sign in cause.signs
        if all(known[name] in allowed if name in known else sign.text for name, allowed in sign.facts.items())
    ]


def _versions_fit(sign: Sign, symptoms: Symptoms) -> bool:
    for role, wanted in sign.versions:
        packages = symptoms.packages.get(role, {})
        version = next((packages[name] for name in _ALIASES.get(wanted.name, [wanted.name]) if name in packages), None)
        if not (_allows(wanted.specifier, version) if version else not symptoms.measured):
            return False
    return True


@cache
def _allows(specifier: SpecifierSet, version: str) -> bool:
    # A nightly counts as the release that it leads to.
    return specifier.contains(version_order(version).base_version)
