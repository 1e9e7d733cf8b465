"""Reads the known causes from `known/*.toml`, whose format `known/README.md` describes."""

import re
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cache
from pathlib import Path
from typing import Any

from packaging.requirements import Requirement

from harness.model import Role, Stage, Verdict


class Strength(IntEnum):
    """Only the strongest signs that hold are heeded."""

    GENERAL = 0
    """It says what went wrong, and little of why."""
    POSSIBLE = 1
    """Other causes look the same."""
    FIRM = 2


@dataclass(frozen=True, kw_only=True)
class Sign:
    """One way in which a cause shows. All of its parts must hold."""

    text: re.Pattern[str] | None = None
    unless: re.Pattern[str] | None = None
    facts: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """The values allowed for `verdict`, `stage`, `reason` and `scenario`."""
    versions: tuple[tuple[Role, Requirement], ...] = ()
    strength: Strength = Strength.FIRM


@dataclass(frozen=True, kw_only=True, eq=False)
class Cause:
    id: str
    title: str
    explanation: str
    remedy: str
    stage: Stage
    """Where it usually stops a profile."""
    signs: tuple[Sign, ...]
    pins: tuple[str, ...] = ()
    """Changes for `doctor --fix` to try, each one or more requirements."""
    beyond_packages: bool = False
    """No choice of packages mends it."""


@cache
def known_causes() -> tuple[Cause, ...]:
    files = sorted(Path(__file__).with_name("known").glob("*.toml"))
    tables = (tomllib.loads(file.read_text(encoding="utf-8")) for file in files)
    return tuple(_cause(name, **entry) for table in tables for name, entry in table.items())


def _cause(name: str, *, stage: str, signs: list[dict[str, Any]], pins: Sequence[str] = (), **words: Any) -> Cause:
    words |= {key: " ".join(words[key].split()) for key in ("explanation", "remedy")}
    return Cause(id=name, stage=Stage(stage), signs=tuple(_sign(**sign) for sign in signs), pins=tuple(pins), **words)


def _sign(*, text: str = "", unless: str = "", strength: str = "firm", **conditions: str) -> Sign:
    versions = [(role, Requirement(each)) for role in Role for each in conditions.pop(role, "").split()]
    kinds = {"verdict": Verdict, "stage": Stage, "reason": str, "scenario": str}
    return Sign(
        text=re.compile(text) if text else None,
        unless=re.compile(unless) if unless else None,
        facts={name: tuple(map(kinds[name], words.split())) for name, words in conditions.items()},
        versions=tuple(versions),
        strength=Strength[strength.upper()],
    )
