"""The stack to recommend for each TensorFlow and JAX minor, and the `pip install` line that gives it."""

import re
import shlex
import textwrap
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from harness.model import CellResult, Fidelity, Results, Role, StackRecord, Verdict
from harness.results.products import (
    JAX,
    TENSORFLOW,
    VIEWERS,
    Product,
    extra_pins,
    framework_of,
    package_of,
    product_in,
    stack_of,
    version_order,
)
from harness.results.stacks import is_main_package, main_packages

# Only these profile the process that the line installs; the other scenarios say nothing of a reader's own script.
SCENARIOS = ("local", "gpu")


@dataclass(frozen=True, kw_only=True)
class Install:
    """One environment to make."""

    record: StackRecord
    constraints: str
    """The name of the file that pins every package."""
    dated: bool
    """Whether it was measured with the dependencies of an earlier day, so that the line needs the constraints."""

    @property
    def requirements(self) -> tuple[str, ...]:
        overridden = {package_of(pin) for pin in self.record.overrides}
        kept = [pin for pin in _asked(self.record) if package_of(pin) not in overridden]
        return tuple(_as_measured(pin, self.record.packages) for pin in (*kept, *self.record.overrides))

    @property
    def line(self) -> str:
        words = (*self.requirements, *(("-c", self.constraints) if self.dated else ()))
        return " ".join(("pip install", *map(_quoted, words)))


@dataclass(frozen=True, kw_only=True)
class Recommendation:
    framework: str
    minor: str
    cell: CellResult | None = None
    """The measurement behind it."""
    installs: tuple[Install, ...] = ()
    """One environment; or the one to profile in and the one to view in; or none."""
    notes: tuple[str, ...] = ()
    """What else the reader must know, or why there is no line."""


def recommendations(results: Results) -> list[Recommendation]:
    """One for each minor that was profiled: TensorFlow and then JAX, newest first."""
    minors = _by_minor(results.cells)
    order = sorted(minors, key=lambda key: (key[0], version_order(key[1])), reverse=True)
    return [_recommend(*key, minors[key]) for key in order]


def nearest(results: Results, packages: Mapping[str, str], python: str | None) -> list[Recommendation]:
    """The working stacks for an environment that has `packages` (canonical name to version), nearest first.

    All are of its own TensorFlow or JAX minor, or else of the closest minor that has any, the newer on a tie.
    Use their `requirements`: reports hold constraints files only for what `recommendations` gives.
    """
    own = product_in(packages, TENSORFLOW, JAX)
    working = _by_minor(filter(_trusted, results.cells))
    minors = [minor for name, minor in working if own and name == own.name]
    if not own or not minors:
        return []
    minor = min(minors, key=lambda other: _distance(own.minor, other))

    def remoteness(cell: CellResult) -> tuple[bool, bool, bool, int]:
        target = stack_of(cell, Role.TARGET)
        changes = sum(packages.get(name) != target.packages.get(name) for name in map(package_of, _asked(target)))
        return not _together(cell), _minor_of(target.python) != _minor_of(python), _dated(cell), changes

    found: dict[object, Recommendation] = {}
    for cell in sorted(_best_first(working[own.name, minor]), key=remoteness):
        installs = _installs(own.name, minor, cell)
        advice = Recommendation(framework=own.name, minor=minor, cell=cell, installs=installs)
        found.setdefault(tuple((install.line, install.record.python) for install in installs), advice)
    return list(found.values())


def _by_minor(cells: Iterable[CellResult]) -> dict[tuple[str, str], list[CellResult]]:
    minors = defaultdict(list)
    for cell in cells:
        if cell.scenario in SCENARIOS and (framework := framework_of(cell)):
            minors[framework.name, framework.minor].append(cell)
    return minors


def _recommend(framework: str, minor: str, cells: Sequence[CellResult]) -> Recommendation:
    working = _best_first(filter(_trusted, cells))
    if not working:
        return Recommendation(framework=framework, minor=minor, notes=(f"No line is recommended: {_account(cells)}",))
    installs = _installs(framework, minor, working[0])
    notes = (*_conditions(working[0], installs, cells), *dict.fromkeys(_exceptions(working[0], cells)))
    return Recommendation(framework=framework, minor=minor, cell=working[0], installs=installs, notes=notes)


def _installs(framework: str, minor: str, cell: CellResult) -> tuple[Install, ...]:
    stem = re.sub(r"[^a-z0-9.]+", "-", f"{framework}-{minor}".lower())
    files = {Role.TARGET: f"{stem}.txt"} | ({} if _together(cell) else {Role.VIEWER: f"{stem}-viewer.txt"})
    return tuple(
        Install(record=stack_of(cell, role), constraints=file, dated=_dated(cell, role)) for role, file in files.items()
    )


def _dated(cell: CellResult, role: Role = Role.TARGET) -> bool:
    record = stack_of(cell, role)
    return record.dating != "today" and record.as_of != cell.measured_at[:10]


def _trusted(cell: CellResult) -> bool:
    return cell.verdict is Verdict.REAL and not _doubt(cell)


def _doubt(cell: CellResult) -> str | None:
    """Why a cell cannot speak for what pip installs, whatever its verdict."""
    records = [stack_of(cell, role) for role in (Role.TARGET, Role.VIEWER)]
    viewer = product_in(records[1].packages, VIEWERS)
    doubts = {
        "flaky": cell.flaky,
        f"not native ({cell.fidelity})": cell.fidelity is not Fidelity.NATIVE,
        "with an injected fault": cell.injected,
        "with a candidate build": any(record.candidates for record in records),
        "not installed by pip": any(record.image or record.interpreter for record in records),
        "blank in a browser": cell.views.get("page") == "blank",
        "served by TensorBoard's built-in viewer, which today's browsers leave blank": (
            viewer and viewer.name == "TensorBoard" and cell.views.get("page") != "ok"
        ),
    }
    return next((doubt for doubt, holds in doubts.items() if holds), None)


def _together(cell: CellResult) -> bool:
    return _same(stack_of(cell, Role.TARGET), stack_of(cell, Role.VIEWER))


def _same(one: StackRecord, other: StackRecord) -> bool:
    return one.python == other.python and one.packages == other.packages


def _best_first(cells: Iterable[CellResult]) -> list[CellResult]:
    def effort(cell: CellResult) -> tuple[int, ...]:
        records = [stack_of(cell, role) for role in (Role.TARGET, Role.VIEWER)]
        return (
            not _together(cell),
            _dated(cell) + _dated(cell, Role.VIEWER),
            bool(cell.options.get("viewer-args")),
            sum(len(extra_pins(record)) for record in records),
            sum(len(record.overrides) for record in records),
            SCENARIOS.index(cell.scenario),
        )

    def newness(cell: CellResult) -> tuple[object, ...]:
        viewer = product_in(stack_of(cell, Role.VIEWER).packages, VIEWERS) or Product(name="TensorBoard", version="")
        framework = framework_of(cell)
        return (
            viewer.name != "TensorBoard",
            version_order(viewer.version),
            version_order(framework.version if framework else ""),
            version_order(stack_of(cell, Role.TARGET).python or ""),
            cell.options.get("api", "auto") == "auto",
            cell.id,
        )

    return sorted(sorted(cells, key=newness, reverse=True), key=effort)


def _conditions(cell: CellResult, installs: Sequence[Install], cells: Sequence[CellResult]) -> Iterable[str]:
    """What the line depends on, and why nothing simpler is offered."""
    together = [other for other in cells if _together(other)]
    if len(installs) > 1:
        yield f"View the trace from a second environment. In a single one, {_account(together)}"
    elif installs[0].dated:
        today = [other for other in together if not _dated(other)]
        yield f"It pins the dependencies of {installs[0].record.as_of}. With today's, {_account(today)}"
    for install in installs:
        if overrides := ", ".join(install.record.overrides):
            yield (
                f"It overrides what other packages ask for with {overrides}. If pip reports a conflict, "
                f"pip install --no-deps -r {install.constraints} gives what was measured."
            )
    if arguments := cell.options.get("viewer-args"):
        yield f"Start the viewer with {arguments}."


def _exceptions(best: CellResult, cells: Sequence[CellResult]) -> Iterable[str]:
    """The ways of capturing that were seen to fail on the very stack that is recommended."""
    for cell in cells:
        failed = cell.verdict.measured and cell.verdict not in (Verdict.REAL, Verdict.UNSUPPORTED) and not _doubt(cell)
        if failed and all(_same(stack_of(cell, role), stack_of(best, role)) for role in (Role.TARGET, Role.VIEWER)):
            differences = [f"{name}={value}" for name, value in cell.options.items() if best.options.get(name) != value]
            yield f"On the same stack, a {' '.join((cell.scenario, *differences))} capture ended as {cell.verdict}."


def _account(cells: Sequence[CellResult]) -> str:
    """The end of a sentence on why none of these cells can be recommended."""
    measured = [cell for cell in cells if cell.verdict.measured]
    if not measured:
        return "no pairing was measured."
    if real := [cell for cell in measured if cell.verdict is Verdict.REAL]:
        return f"the only real traces were {' or '.join(sorted({str(_doubt(cell)) for cell in real}))}."
    verdicts = Counter(cell.verdict for cell in measured).most_common()
    tally = ", ".join(f"{count} {verdict}" for verdict, count in verdicts)
    # What stops the pairings that install says more than the conflicts of those that do not.
    telling = [cell for cell in measured if cell.verdict is not Verdict.UNINSTALLABLE] or measured
    detail = Counter(cell.detail for cell in telling).most_common(1)[0][0]
    example = f" For example: {textwrap.shorten(detail, 160, placeholder='…')}" if detail else ""
    return f"no pairing gave a real trace ({tally}).{example}"


def _asked(record: StackRecord) -> Sequence[str]:
    # A results file need not say what was requested.
    return record.requested or list(main_packages(record))


def _as_measured(requirement: str, packages: Mapping[str, str]) -> str:
    """A main package at the version that ran, with its extras; any other pin as the stack wrote it."""
    name = package_of(requirement)
    if not is_main_package(name) or name not in packages:
        return requirement
    extras = re.match(r"\[.*?\]", requirement[len(name) :])
    return f"{name}{extras[0] if extras else ''}=={packages[name]}"


def _quoted(word: str) -> str:
    quoted = shlex.quote(word)
    # Double quotes also work in Windows shells, and are safe where nothing in them expands.
    return f'"{word}"' if quoted != word and re.fullmatch(r"(?:[\w.,<>=~*+\[\]-]|!=)+", word) else quoted


def _minor_of(version: str | None) -> tuple[int, ...]:
    return (*version_order(version or "").release, 0)[:2]


def _distance(own: str, other: str) -> tuple[int, int, bool]:
    (own_major, own_minor), (major, minor) = _minor_of(own), _minor_of(other)
    steps = abs(minor - own_minor) if major == own_major else minor if major > own_major else -minor
    return abs(major - own_major), steps, minor < own_minor
