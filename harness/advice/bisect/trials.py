"""Runs one cell with release after release, and keeps what each gave."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from packaging.version import Version

from harness.advice.bisect.fitting import fit, hold_date
from harness.advice.bisect.releases import Pin, releases_between
from harness.advice.bisect.search import search
from harness.envs.families import family_of
from harness.envs.releases import Index
from harness.envs.store import EnvStore
from harness.errors import BadInput, Finding, Lacking, MachineError
from harness.files import cache_folder
from harness.hosts.machine import Machine
from harness.matrix.cells import make_cell
from harness.model import Cell, CellResult, Role, Stack, Verdict
from harness.run.planning import plan_cell, why_skipped
from harness.run.registry import ScenarioOptions


@dataclass(frozen=True, kw_only=True)
class Question:
    cell: Cell
    package: str
    start: Version
    end: Version
    roles: tuple[Role, ...]
    """The role whose stack changes, and then those that the same stack plays."""


@dataclass(frozen=True, kw_only=True)
class Trial:
    pin: Pin
    result: CellResult
    notes: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Change:
    before: Trial
    """The older release, whichever way the search went."""
    after: Trial
    between: tuple[Trial, ...]
    """Releases that gave no answer. Any of them may be the one that brought the change."""
    also_changed: Mapping[str, tuple[str | None, str | None]]
    """Python and the other packages that differ between the two, with both versions."""


@dataclass(frozen=True, kw_only=True)
class Bisection:
    trials: tuple[Trial, ...]
    """Oldest release first."""
    ends: tuple[Trial, ...]
    """The oldest and the newest that answered, or none where fewer than two did."""
    changes: tuple[Change, ...]
    """The one nearest to the start comes first."""


Measure = Callable[[Cell, Pin], CellResult]


def bisect(question: Question, measure: Measure, on_trial: Callable[[Trial], None]) -> Bisection:
    machine, index, role = Machine(), Index(cache_folder()), question.roles[0]
    _check(question, machine)
    stack = hold_date(question.cell.stacks[role], question.package, index)
    pins = releases_between(index, question.package, stack, question.start, question.end)
    store = EnvStore(cache_folder())
    trials: dict[int, Trial] = {}

    def solve(tried: Stack) -> Mapping[str, str] | None:
        try:
            return store.resolve(plan_cell(_cell_with(question, tried), machine).stacks[role]).record.packages
        except (Finding, Lacking):
            return None

    def verdict_at(place: int) -> Verdict:
        try:
            fitted = fit(stack, pins[place], solve)
        except MachineError:  # It says nothing about the pins, so none gives way. The run meets it too, or gets by.
            fitted = fit(stack, pins[place], lambda _: None)
        result = measure(_cell_with(question, fitted.stack), pins[place])
        trials[place] = Trial(pin=pins[place], result=result, notes=fitted.notes)
        on_trial(trials[place])
        return result.verdict

    try:
        found = search(len(pins), verdict_at)
    finally:
        store.cancel()
    return Bisection(
        trials=_in_order(list(trials.values())),
        ends=_in_order([trials[place] for place in found.ends or ()]),
        changes=tuple(_change([trials[at] for at in range(low, high + 1)], role) for low, high in found.changes),
    )


def _check(question: Question, machine: Machine) -> None:
    role, setup = question.roles[0], plan_cell(question.cell, machine)
    stack = question.cell.stacks[role]
    if role not in setup.stacks:
        raise BadInput(f"this cell has no {role}; use --role {' or --role '.join(setup.stacks)}")
    if stack.image or stack.interpreter:
        raise BadInput(f"no release can be put into the {role}, {stack.name}; name its packages, or use another --role")
    if any(each.replaces == family_of(question.package) for each in stack.candidates):
        raise BadInput(f"the candidate would take the place of every release of {question.package}; leave it out")
    if why := why_skipped(setup, machine):
        raise Lacking(f"no release can be tried here: {why}")


def _cell_with(question: Question, stack: Stack) -> Cell:
    cell = question.cell
    stacks = [stack if role in question.roles else cell.stacks[role] for role in Role]
    named = make_cell(cell.scenario, ScenarioOptions()[cell.scenario], cell.options, *stacks)
    return replace(cell, id=named.id, stacks=named.stacks)


def _in_order(trials: Sequence[Trial]) -> tuple[Trial, ...]:
    return tuple(sorted(trials, key=lambda trial: trial.pin.version))


def _change(trials: Sequence[Trial], role: Role) -> Change:
    before, *between, after = _in_order(trials)
    old, new = (_other_versions(each, role) for each in (before, after))
    moved = {name: (old.get(name), new.get(name)) for name in sorted({*old, *new}) if old.get(name) != new.get(name)}
    return Change(before=before, after=after, between=tuple(between), also_changed=moved)


def _other_versions(trial: Trial, role: Role) -> dict[str, str | None]:
    record = trial.result.stacks[role]
    others = {name: each for name, each in record.packages.items() if family_of(name) != family_of(trial.pin.package)}
    return {"python": record.python, **others}
