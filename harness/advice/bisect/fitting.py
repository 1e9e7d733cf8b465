"""Puts one release into a stack, and changes as little else as lets it resolve."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import date

from packaging.requirements import Requirement

from harness.advice.bisect.releases import Pin, builds_named
from harness.envs.dates import MONTH, day_for, today_for
from harness.envs.families import family_of, siblings_of
from harness.envs.releases import Index
from harness.envs.requirements import exact_version, parse_requirement, parse_requirements
from harness.model import Stack

Solve = Callable[[Stack], Mapping[str, str] | None]
"""The versions that a stack resolves to, or None where it has no solution."""


@dataclass(frozen=True, kw_only=True)
class Fit:
    stack: Stack
    notes: tuple[str, ...] = ()
    """Whatever was changed besides the pin."""


def hold_date(stack: Stack, package: str, index: Index) -> Stack:
    """Under `as-of=release`, pinning a mere dependency would move the date, and with it every other package."""
    is_dated_by_others = any(map(exact_version, parse_requirements(stack.packages)))
    if stack.as_of == "release" and is_dated_by_others and not builds_named(stack, package):
        return replace(stack, as_of=day_for(stack, index).isoformat())
    return stack


def fit(stack: Stack, pin: Pin, solve: Solve) -> Fit:
    """Where nothing helps, this is the plainest try, so that the resolver's refusal is about the user's own pins."""
    pinned = replace(_with_pin(stack, pin), name=f"{pin.package}-{pin.version}")
    plain = _dated_for(pinned, pin)
    for freed in _pins_to_free(plain.stack, pin, solve):
        loose = replace(pinned, packages=tuple(_bare(each) if each in freed else each for each in pinned.packages))
        notes = tuple(f"{each} was unpinned, as this release does not install with it" for each in freed)
        dated = _dated_for(loose, pin)
        chosen = (_exempted(loose, pin, solve) if dated.notes else None) or dated
        if solve(chosen.stack) is not None:
            return replace(chosen, notes=chosen.notes + notes)
    return plain


def _with_pin(stack: Stack, pin: Pin) -> Stack:
    """A package that the stack overrides stays overridden, which is how to force releases that others forbid."""
    packages, overrides = (tuple(_pinned(each, pin) for each in part) for part in (stack.packages, stack.overrides))
    added = () if builds_named(stack, pin.package) else (str(pin),)
    return replace(stack, packages=tuple(dict.fromkeys(packages + added)), overrides=tuple(dict.fromkeys(overrides)))


def _pinned(text: str, pin: Pin) -> str:
    if family_of((asked := parse_requirement(text)).name) != family_of(pin.package):
        return text
    pinned = Requirement(str(pin))
    pinned.extras, pinned.marker = asked.extras, asked.marker
    return str(pinned)


def _bare(text: str) -> str:
    asked = parse_requirement(text)
    bare = Requirement(asked.name)
    bare.extras, bare.marker = asked.extras, asked.marker
    return str(bare)


def _dated_for(stack: Stack, pin: Pin) -> Fit:
    """The stack on a day when the release existed."""
    is_exempt = any(each.name == pin.package for each in parse_requirements(stack.overrides))
    if is_exempt or stack.as_of in ("today", "release") or not pin.date or pin.date <= date.fromisoformat(stack.as_of):
        return Fit(stack=stack)
    day = min(pin.date + MONTH, today_for(stack)).isoformat()
    return Fit(stack=replace(stack, as_of=day), notes=(f"as-of moved from {stack.as_of} to {day}, after this release",))


def _exempted(stack: Stack, pin: Pin, solve: Solve) -> Fit | None:
    """The release among the other packages of the stack's own day, where they accept it."""
    exempt = replace(stack, overrides=(*stack.overrides, str(pin)))
    # A scenario may install another build in the pin's place, and the override would then add a second one.
    if (versions := solve(exempt)) is None or siblings_of(pin.package) & versions.keys():
        return None
    # An override also silences the packages that forbid the release, and no installer would give the user that.
    same = tuple(f"{name}=={version}" for name, version in versions.items())
    if solve(replace(stack, packages=same, as_of="today")) is None:
        return None
    return Fit(stack=exempt, notes=(f"exempt from as-of={stack.as_of}, which is before this release",))


def _pins_to_free(stack: Stack, pin: Pin, solve: Solve) -> Iterator[Collection[str]]:
    """None, then each one, then all. Only the release's own dependencies count: what depends on it never gives way."""
    yield ()
    needed = set(solve(replace(stack, packages=(str(pin),))) or ()) - {pin.package}
    named = zip(stack.packages, parse_requirements(stack.packages), strict=True)
    companions = [text for text, each in named if each.specifier and each.name in needed]
    yield from ((each,) for each in companions)
    if len(companions) > 1:
        yield companions
