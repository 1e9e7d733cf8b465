"""Lays cells out in grids, by what varies among them.

Cells with the same options that pair many releases with many get a grid of release by release. All others of a scenario
share a grid of stacks by options. Each cell is in exactly one grid, and a place in a grid can hold several.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from harness.model import CellResult, Role, StackRecord
from harness.report.headings import (
    UNSET,
    Heading,
    joined,
    option_headings,
    role_heading,
    told_apart,
    usual_options,
    with_pins,
)
from harness.report.labels import SCENARIOS
from harness.results.products import framework_of, stack_of

Key = TypeVar("Key", bound=Hashable)

# Beyond this many places for each cell a grid is mostly holes, and its size would grow with the square of the cells.
SPARSEST = 12
DATINGS = {"today": ", with today's dependencies", "release": ", as of their release", "date": ""}
CROSSINGS = {Role.VIEWER: "Captured here, viewed there", Role.CLIENT: "Server by client"}


@dataclass(frozen=True, kw_only=True)
class Grid:
    scenario: str
    title: str
    options: str
    """Those of its cells, where no heading says otherwise."""
    axes: tuple[str, str] | None
    """What the rows are, and the columns, where the headings do not say."""
    rows: Sequence[Heading]
    columns: Sequence[Heading]
    places: Mapping[tuple[int, int], Sequence[CellResult]]

    @property
    def sparse(self) -> bool:
        return len(self.rows) * len(self.columns) > SPARSEST * len(self.places)


def lay_out(cells: Sequence[CellResult]) -> list[Grid]:
    """By scenario, and then the largest first, however the cells are ordered."""
    known = list(SCENARIOS)

    def place(grid: Grid) -> tuple[int, str, int]:
        return known.index(grid.scenario) if grid.scenario in known else len(known), grid.scenario, -len(grid.places)

    return sorted((grid for group in _grouped(cells, _family).values() for grid in _family_grids(group)), key=place)


def summary_of(cell: CellResult) -> str:
    """The releases in a cell, in a few words."""
    return _stacks_heading(cell).text


def _family(cell: CellResult) -> tuple[str, bool]:
    framework = framework_of(cell)
    return cell.scenario, framework is not None and framework.name == "JAX"


def _family_grids(cells: Sequence[CellResult]) -> Iterator[Grid]:
    rest: list[CellResult] = []
    for alike in _grouped(cells, _options).values():
        for (role, dating), sheet in _sheets(alike).items():
            grid = _crossed(sheet, role) if role else _together(sheet, dating)
            if len(grid.places) >= 1.5 * max(len(grid.rows), len(grid.columns)) and not grid.sparse:
                yield grid
            else:
                rest += sheet
    if rest:
        grid = _by_options(rest)
        yield from map(_by_options, _grouped(rest, _options).values()) if grid.sparse else [grid]


def _sheets(cells: Sequence[CellResult]) -> dict[tuple[Role | None, str], list[CellResult]]:
    """Splits cells by the role that another stack plays, or else by how their one stack is dated."""
    crossed = {stack_of(cell, Role.TARGET).name: roles[0] for cell in cells if (roles := _other_roles(cell))}

    def sheet(cell: CellResult) -> tuple[Role | None, str]:
        target = stack_of(cell, Role.TARGET)
        # A stack that is paired with others is the diagonal of their grid when it is paired with itself.
        role = next(iter(_other_roles(cell)), crossed.get(target.name))
        return role, "" if role else target.dating

    return _grouped(cells, sheet)


def _other_roles(cell: CellResult) -> list[Role]:
    """The roles that bring a stack of their own. One stack that both asks and shows is the client of a server."""
    target, client, viewer = (stack_of(cell, role) for role in Role)
    roles = [] if _one_stack(target, viewer) else [Role.VIEWER]
    if _one_stack(target, client):
        return roles
    if not _one_stack(client, viewer):
        return [Role.CLIENT, *roles]
    return [Role.CLIENT] if cell.scenario in ("tpu", "serving") else roles


def _one_stack(one: StackRecord, other: StackRecord) -> bool:
    # Under Wine the viewer is the same pins, resolved for the host.
    return one.name == other.name or (one.platform != other.platform and one.requested == other.requested)


def _crossed(cells: Sequence[CellResult], role: Role) -> Grid:
    rows = [with_pins(role_heading(cell, Role.TARGET), stack_of(cell, Role.TARGET)) for cell in cells]
    columns = [with_pins(role_heading(cell, role), stack_of(cell, role)) for cell in cells]
    rows = told_apart(rows, [stack_of(cell, Role.TARGET) for cell in cells], columns)
    for side in dict.fromkeys((role, Role.VIEWER)):
        columns = told_apart(columns, [stack_of(cell, side) for cell in cells], rows)
    axes = ("server", "client") if role is Role.CLIENT else ("captured with", "viewed with")
    return _grid(cells, CROSSINGS[role], axes, rows, columns)


def _together(cells: Sequence[CellResult], dating: str) -> Grid:
    records = [stack_of(cell, Role.TARGET) for cell in cells]
    rows = [with_pins(role_heading(cell, Role.TARGET), record) for cell, record in zip(cells, records, strict=True)]
    columns = [role_heading(cell, Role.VIEWER) for cell in cells]
    title = f"Installed together{DATINGS[dating]}"
    return _grid(cells, title, ("framework", "viewer"), told_apart(rows, records, columns), columns)


def _by_options(cells: Sequence[CellResult]) -> Grid:
    rows, columns = list(map(_stacks_heading, cells)), option_headings(cells)
    for role in Role:
        rows = told_apart(rows, [stack_of(cell, role) for cell in cells], columns)
    title = "JAX stacks" if _family(cells[0])[1] else "Stack by stack"
    return _grid(cells, title, None, rows, columns)


def _stacks_heading(cell: CellResult) -> Heading:
    if others := _other_roles(cell):
        return joined(_role_headings(cell, [Role.TARGET, *others]), " → ")
    # The dialog belongs to the plugin, so that comes first.
    roles = (Role.VIEWER, Role.TARGET) if cell.scenario == "dialog" else (Role.TARGET, Role.VIEWER)
    return joined(list({heading.text: heading for heading in _role_headings(cell, roles)}.values()), " · ")


def _role_headings(cell: CellResult, roles: Iterable[Role]) -> list[Heading]:
    return [with_pins(role_heading(cell, role), stack_of(cell, role)) for role in roles]


def _grid(
    cells: Sequence[CellResult],
    title: str,
    axes: tuple[str, str] | None,
    rows: Sequence[Heading],
    columns: Sequence[Heading],
) -> Grid:
    row_at, column_at = _positions(rows), _positions(columns)
    places = defaultdict(list)
    for cell, row, column in zip(cells, rows, columns, strict=True):
        places[row_at[row], column_at[column]].append(cell)
    return Grid(
        scenario=cells[0].scenario,
        title=title,
        options=" ".join(f"{name}={value}" for name, value in usual_options(cells).items() if value != UNSET),
        axes=axes,
        rows=list(row_at),
        columns=list(column_at),
        places=dict(places),
    )


def _positions(headings: Iterable[Heading]) -> dict[Heading, int]:
    def order(heading: Heading) -> tuple[object, ...]:
        # Padding the numbers puts Python 3.9 before 3.10.
        return heading.order, heading.text, re.sub(r"\d+", lambda number: number[0].zfill(8), heading.note)

    return {heading: position for position, heading in enumerate(sorted(dict.fromkeys(headings), key=order))}


def _options(cell: CellResult) -> frozenset[tuple[str, str]]:
    return frozenset(cell.options.items())


def _grouped(cells: Iterable[CellResult], key: Callable[[CellResult], Key]) -> dict[Key, list[CellResult]]:
    groups = defaultdict(list)
    for cell in cells:
        groups[key(cell)].append(cell)
    return groups
