"""Finds the known cause of a failure."""

import re
import tomllib
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from harness.model import CellResult


@dataclass(frozen=True, kw_only=True)
class Cause:
    id: str
    title: str
    signature: str
    explanation: str
    remedy: str


@cache
def known_causes() -> tuple[Cause, ...]:
    entries = tomllib.loads(Path(__file__).with_name("causes.toml").read_text(encoding="utf-8"))
    return tuple(Cause(id=name, **entry) for name, entry in entries.items())


def cause_of(result: CellResult) -> Cause | None:
    return next((cause for cause in known_causes() if re.search(cause.signature, result.detail)), None)
