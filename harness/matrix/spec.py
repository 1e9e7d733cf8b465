"""A matrix file once it is read and checked. Nothing here has asked the index yet."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from harness.matrix.cells import Choice
from harness.matrix.discover import Discovery
from harness.matrix.families import Family
from harness.matrix.rules import Rule
from harness.model import Fidelity, Known, Option, Role, Stack, Verdict


@dataclass(frozen=True, kw_only=True)
class Discovered:
    """Stands for the stacks of a family, or for one of them, until the index is asked."""

    family: Family
    member: str | None = None


@dataclass(frozen=True, kw_only=True, eq=False)
class Entry:
    """One item of a suite, whose axes multiply into cells."""

    line: int
    scenario: str
    declared: Sequence[Option]
    options: tuple[tuple[Choice, ...], ...]
    stacks: Mapping[Role, tuple[Stack | Discovered, ...]]
    """Only the roles that were given."""
    exclude: tuple[Rule, ...]
    pairwise: bool
    expect: Verdict | None
    required: bool
    fidelity: Fidelity | None
    browser: bool
    timeout: float | None

    @property
    def needs_index(self) -> bool:
        return any(isinstance(each, Discovered) for axis in self.stacks.values() for each in axis)


@dataclass(frozen=True, kw_only=True)
class KnownRule:
    line: int
    rules: tuple[Rule, ...]
    """One of them must match."""
    known: Known


@dataclass(frozen=True, kw_only=True)
class Matrix:
    path: Path
    stacks: Mapping[str, Stack]
    families: Mapping[str, Family]
    suites: Mapping[str, tuple[Entry, ...]]
    """With the entries of the suites that each includes."""
    known: tuple[KnownRule, ...]
    discovery: Discovery

    def find_stack(self, name: str) -> Stack | None:
        """A stack of the file, or else a member of one of its families."""
        if name in self.stacks:
            return self.stacks[name]
        family = family_with(name, self.families)
        members = self.discovery.members(family) if family else ()
        return next((stack for stack in members if stack.name == name), None)


def family_with(name: str, families: Mapping[str, Family]) -> Family | None:
    """The family that a member called `name` would belong to: a member's name goes on with a version."""
    owners = [each for each in families if name.startswith(f"{each}-") and name[len(each) + 1 :][:1].isdigit()]
    return families[max(owners, key=len)] if owners else None
