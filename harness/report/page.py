"""`index.html`: one file that holds its styles, its scripts and the results."""

import json
from collections.abc import Callable, Hashable, Sequence
from pathlib import Path
from string import Template
from typing import Any, Generic, TypeVar

from harness.model import CellResult, Role, StackRecord, Stage
from harness.report.grids import Grid, summary_of
from harness.report.headings import Heading
from harness.report.labels import CAVEATS, JOINS, SCENARIOS, STATES, caveats_of, state_of
from harness.report.table import Table
from harness.results.recommend import Recommendation
from harness.results.stacks import is_main_package

SIGNATURE = '<meta name="generator" content="profmatrix">'
SITE = Path(__file__).with_name("site")
STYLES = ("base.css", "answer.css", "grids.css", "cell.css")
SCRIPTS = ("data.js", "dom.js", "answer.js", "filters.js", "grids.js", "failures.js", "cell.js", "main.js")

Value = TypeVar("Value", bound=Hashable)
Links = Callable[[CellResult], Sequence[str]]
"""Gives a cell's evidence as paths relative to the page."""

# Nothing in the data may end its script element, or open a comment in it.
_ESCAPES = {"<": "\\u003c", "\u2028": "\\u2028", "\u2029": "\\u2029"}


class _Pool(Generic[Value]):
    """Keeps each distinct value once, and gives its position. Most of what cells hold is shared with others."""

    def __init__(self) -> None:
        self.positions: dict[Value, int] = {}

    def __call__(self, value: Value) -> int:
        return self.positions.setdefault(value, len(self.positions))


def index_html(table: Table, links: Links) -> str:
    data = json.dumps(_data(table, links), ensure_ascii=False, separators=(",", ":"))
    for character, escape in _ESCAPES.items():
        data = data.replace(character, escape)
    return Template(_read("index.html")).substitute(styles=_read(*STYLES), scripts=_read(*SCRIPTS), data=data)


def _read(*names: str) -> str:
    return "\n".join((SITE / name).read_text(encoding="utf-8") for name in names)


def _data(table: Table, links: Links) -> dict[str, Any]:
    cells = table.results.cells
    position = {id(cell): index for index, cell in enumerate(cells)}
    values, pins, stacks = _Pool[Hashable](), _Pool[tuple[str, str]](), _Pool[Hashable]()
    packed: dict[int, int] = {}

    def stack(record: StackRecord) -> int:
        if id(record) not in packed:
            packed[id(record)] = stacks(_stack(record, pins))
        return packed[id(record)]

    rows = [
        [*map(values, _cell(cell, links)), *(stack(cell.stacks[role]) if role in cell.stacks else -1 for role in Role)]
        for cell in cells
    ]
    return {
        "suite": table.results.suite,
        "harness": table.results.harness,
        "dates": table.figures.dates,
        "unfinished": table.figures.unfinished,
        "words": {"states": STATES, "caveats": CAVEATS, "scenarios": SCENARIOS, "stages": list(Stage), "joins": JOINS},
        "mainPackages": sorted(filter(is_main_package, {name for name, _ in pins.positions})),
        "values": list(values.positions),
        "pins": list(pins.positions),
        "stacks": list(stacks.positions),
        "cells": rows,
        "recommended": [_recommendation(advice, position) for advice in table.recommended],
        "grids": [_grid(grid, position) for grid in table.grids],
        "failures": [
            [failure.title, failure.explanation, failure.remedy, [position[id(cell)] for cell in failure.cells]]
            for failure in table.failures
        ],
    }


def _cell(cell: CellResult, links: Links) -> tuple[Hashable, ...]:
    """In the order of CELL_FIELDS in data.js."""
    known = cell.known and (cell.known.reason, cell.known.link)
    return (
        cell.id,
        cell.scenario,
        tuple(cell.options.items()),
        summary_of(cell),
        state_of(cell),
        cell.verdict,
        cell.stage,
        cell.reason,
        cell.detail,
        caveats_of(cell),
        cell.injected,
        cell.events,
        tuple(cell.views.items()),
        tuple(cell.facts.items()),
        cell.expect,
        known,
        tuple((attempt.verdict, attempt.stage, attempt.detail) for attempt in cell.attempts),
        cell.platform,
        cell.measured_at,
        cell.repro,
        tuple(links(cell)),
    )


def _stack(record: StackRecord, pins: _Pool[tuple[str, str]]) -> tuple[Hashable, ...]:
    """In the order of STACK_FIELDS in data.js."""
    return (
        record.python,
        record.as_of,
        record.dating,
        record.requested,
        record.overrides,
        record.image,
        record.digest,
        tuple(" ".join(filter(None, (candidate.source, candidate.digest))) for candidate in record.candidates),
        record.platform,
        tuple(map(pins, record.packages.items())),
    )


def _recommendation(advice: Recommendation, position: dict[int, int]) -> dict[str, Any]:
    return {
        "framework": advice.framework,
        "minor": advice.minor,
        "notes": advice.notes,
        "cell": position[id(advice.cell)] if advice.cell else None,
        "installs": [
            {"line": each.line, "python": each.record.python, "dated": each.dated, "constraints": each.constraints}
            for each in advice.installs
        ],
    }


def _grid(grid: Grid, position: dict[int, int]) -> dict[str, Any]:
    return {
        "scenario": grid.scenario,
        "title": grid.title,
        "options": grid.options,
        "axes": grid.axes,
        "rows": list(map(_heading, grid.rows)),
        "columns": list(map(_heading, grid.columns)),
        "places": [[*place, position[id(cell)]] for place, cells in grid.places.items() for cell in cells],
    }


def _heading(heading: Heading) -> tuple[str, str, str]:
    return heading.text, heading.note, heading.group
