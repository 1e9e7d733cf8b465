"""Multiplies the entries of a suite into cells."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import product
from typing import Any

from harness.errors import BadInput
from harness.matrix import limits
from harness.matrix.cells import assemble
from harness.matrix.mistakes import Mistakes, unknown
from harness.matrix.pairwise import pairwise_rows
from harness.matrix.rules import Rule
from harness.matrix.spec import Discovered, Entry, KnownRule, Matrix
from harness.model import Cell, Role, Stack

DEFAULT_SUITE = "default"


def choose_suite(matrix: Matrix, name: str | None) -> str:
    """With no name, the suite called `default`, or the only one."""
    if not matrix.suites:
        raise BadInput(f"{matrix.path}:1: there are no suites; add one under `suites`")
    if name is None and len(matrix.suites) == 1:
        return next(iter(matrix.suites))
    if name is None and DEFAULT_SUITE not in matrix.suites:
        raise BadInput(f"{matrix.path}: no suite is called 'default'; give --suite one of {', '.join(matrix.suites)}")
    if name is not None and name not in matrix.suites:
        raise BadInput(f"{matrix.path}: {unknown('suite', name, matrix.suites)}")
    return name or DEFAULT_SUITE


def expand_suite(matrix: Matrix, suite: str) -> list[Cell]:
    """The suite's cells in the file's order, each once, with their known failures."""
    mistakes = Mistakes(matrix.path)
    cells: dict[str, Cell] = {}
    stacks: dict[str, Stack] = {}
    for entry, axes in _sized(matrix, matrix.suites[suite], mistakes):
        with mistakes.at(entry.line):
            _claim_names(stacks, (stack for axis in axes[: len(Role)] for stack in axis if stack))
            for cell in _cells(entry, axes):
                cells[cell.id] = _joined(cells[cell.id], cell) if cell.id in cells else cell
    mistakes.raise_any()
    for failure in matrix.known:
        if not _mark(cells, failure) and not _matches_elsewhere(matrix, suite, failure):
            mistakes.note(failure.line, "this known failure matches no cell of any suite; correct it, or remove it")
    mistakes.raise_any()
    return list(cells.values())


def _sized(matrix: Matrix, entries: Sequence[Entry], mistakes: Mistakes) -> list[tuple[Entry, list[Sequence[Any]]]]:
    """Each entry with its axes, once it is certain that all of them together are within the limit."""
    sized = []
    total = 0
    for entry in entries:
        with mistakes.at(entry.line):
            axes = _axes(matrix, entry)
            total += _size(entry, axes)
            sized.append((entry, axes))
        if total > limits.CELLS:
            message = f"the suite reaches {total:,} cells here, past the limit of {limits.CELLS:,}"
            raise BadInput(f"{matrix.path}:{entry.line}: {message}; split it, or narrow an axis")
    return sized


def _size(entry: Entry, axes: Sequence[Sequence[Any]]) -> int:
    lengths = sorted(map(len, axes))
    return math.prod(lengths[-2:] if entry.pairwise else lengths)


def _axes(matrix: Matrix, entry: Entry) -> list[Sequence[Any]]:
    """The target, client and viewer, with None for one that is not given, and then the options."""
    roles = [[stack for each in entry.stacks.get(role, ()) for stack in _stacks(matrix, each)] for role in Role]
    return [*(tuple(dict.fromkeys(stacks)) or (None,) for stacks in roles), *entry.options]


def _stacks(matrix: Matrix, source: Stack | Discovered) -> Sequence[Stack]:
    if isinstance(source, Stack):
        return [source]
    members = matrix.discovery.members(source.family)
    if source.member is None:
        return members
    if chosen := [stack for stack in members if stack.name == source.member]:
        return chosen
    raise BadInput(unknown("stack", source.member, [*matrix.stacks, *(stack.name for stack in members)]))


def _claim_names(claimed: dict[str, Stack], stacks: Iterable[Stack]) -> None:
    for stack in stacks:
        if claimed.setdefault(stack.name, stack) != stack:
            raise BadInput(f"two different stacks are called {stack.name!r}; rename one, with name= if it is in words")


def _cells(entry: Entry, axes: Sequence[Sequence[Any]]) -> Iterator[Cell]:
    def cell_of(row: Sequence[Any]) -> Cell:
        target, client, viewer, *choices = row
        return assemble(entry.scenario, entry.declared, choices, target, client, viewer)

    def kept(cell: Cell) -> bool:
        return not any(rule.matches(cell) for rule in entry.exclude)

    allowed = (lambda row: kept(cell_of(row))) if entry.exclude else None
    for cell in filter(kept, map(cell_of, pairwise_rows(axes, allowed) if entry.pairwise else product(*axes))):
        yield replace(
            cell,
            expect=entry.expect,
            required=entry.required,
            required_fidelity=entry.fidelity,
            browser=entry.browser,
            timeout=entry.timeout,
        )


def _joined(first: Cell, second: Cell) -> Cell:
    """One cell that two entries reach gets all that either asks."""
    if first.options != second.options:
        raise BadInput(f"two cells with different files have the id {first.id}; rename one of the files")
    for one, other in ((first.expect, second.expect), (first.required_fidelity, second.required_fidelity)):
        if one and other and one != other:
            raise BadInput(f"{first.id} must be {other} here, but {one} in an earlier entry; exclude it from one")
    return replace(
        first,
        expect=first.expect or second.expect,
        required=first.required or second.required,
        required_fidelity=first.required_fidelity or second.required_fidelity,
        browser=first.browser or second.browser,
        timeout=max(first.timeout or 0, second.timeout or 0) or None,
    )


def _mark(cells: dict[str, Cell], failure: KnownRule) -> bool:
    """Whether the failure matches any cell. Where several match one cell, the first holds."""
    matched = [cell for rule in failure.rules for cell in cells.values() if rule.matches(cell)]
    cells.update((cell.id, replace(cell, known=failure.known)) for cell in matched if not cell.known)
    return bool(matched)


def _matches_elsewhere(matrix: Matrix, suite: str, failure: KnownRule) -> bool:
    """An entry that is large or would need the index is not expanded, and gets the benefit of the doubt."""
    others = {entry for entries in matrix.suites.values() for entry in entries} - set(matrix.suites[suite])
    for entry, rule in product(sorted(others, key=lambda entry: entry.line), failure.rules):
        if _may_match(rule, entry):
            if entry.needs_index or entry.pairwise or _size(entry, axes := _axes(matrix, entry)) > limits.CELLS:
                return True
            if any(map(rule.matches, _cells(entry, axes))):
                return True
    return False


def _may_match(rule: Rule, entry: Entry) -> bool:
    """Judged from names and options alone."""
    target, client, viewer = (entry.stacks.get(role, ()) for role in Role)
    sources = {Role.TARGET: target, Role.CLIENT: client or viewer or target, Role.VIEWER: viewer or client or target}
    options = {option.name: [option.fallback] for option in entry.declared if option.fallback}
    options |= {axis[0].option: [choice.value for choice in axis] for axis in entry.options}
    return (
        rule.scenario.match(entry.scenario)
        and all(any(map(patterns.match, options.get(name, ()))) for name, patterns in rule.options.items())
        and any(rule.id.may_begin(f"{entry.scenario}/{_name_begins(each)}") for each in target)
        and all(
            any(patterns.may_begin(_name_begins(each)) for each in sources[role])
            for role, patterns in rule.stacks.items()
        )
    )


def _name_begins(source: Stack | Discovered) -> str:
    return source.name if isinstance(source, Stack) else source.member or f"{source.family.name}-"
