"""`compatibility.md`, and the parts of it that a README quotes."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from harness.model import CellResult, Fidelity, Verdict
from harness.report.failures import Failure
from harness.report.grids import Grid
from harness.report.labels import CAVEATS, JOINS, SCENARIOS, STATES, Figures, caveats_of, state_of
from harness.report.table import Table
from harness.results.recommend import Install, Recommendation

SIGNATURE = "<!-- Written by profmatrix. -->"
WORDY_COLUMNS = 6
"""Grids up to this wide spell their verdicts out."""

_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;"}
# The last three keep GitHub from making links of addresses.
_ACTIVE = re.compile(r"[&<>\\`*_\[\]|~$#]|:(?=//)|(?<=www)\.|@")
_CONTROL = re.compile(r"[\s\x00-\x1f\x7f-\x9f]+")


def compatibility_markdown(table: Table) -> str:
    return "\n\n".join(_blocks(table)) + "\n"


def figures_markdown(figures: Figures) -> str:
    states = [f"{figures.states[state]:,} {state}" for state in STATES if figures.states[state]]
    wine, stand_ins = figures.caveats[Fidelity.WINE], figures.caveats[Fidelity.STAND_IN]
    sentences = [
        f"**{figures.measured:,} of {figures.cells:,} cells measured**{_text(figures.dates and f', {figures.dates}')}"
        + (f": {', '.join(states)}." if states else "."),
        f"Native: {figures.measured - wine - stand_ins:,}. Under Wine: {wine:,}. With a stand-in: {stand_ins:,}.",
        f"Skipped: {figures.states[Verdict.SKIPPED]:,}.",
    ]
    if figures.unfinished:
        sentences.append(f"**Not finished: {figures.unfinished:,} more.**")
    return " ".join(sentences)


def recommended_markdown(recommended: Sequence[Recommendation], folder: str = "constraints") -> str:
    """`folder` is where the constraints files are, as a link from the document."""
    rows = (
        (
            _text(f"{advice.framework} {advice.minor}"),
            "<br>".join(_text(install.record.python or "") for install in advice.installs),
            "<br>".join((*(_line(install, advice) for install in advice.installs), *map(_text, advice.notes))),
            "<br>".join(f"[{install.constraints}]({folder}/{install.constraints})" for install in advice.installs),
            _text(advice.cell.measured_at[:10]) if advice.cell else "",
        )
        for advice in recommended
    )
    return _table(("Version", "Python", "Measured to work", "Constraints", "Date"), rows)


def _blocks(table: Table) -> Iterator[str]:
    yield from (SIGNATURE, "# Profiler compatibility", figures_markdown(table.figures))
    yield "[index.html](index.html) has each cell's decisive line, versions and repeat command."
    if table.recommended:
        yield from ("## What to install", recommended_markdown(table.recommended))
    yield from ("## Key", _key(table.figures), _text(JOINS))
    for scenario, grids in groupby(table.grids, key=lambda grid: grid.scenario):
        yield f"## {_text(SCENARIOS.get(scenario, scenario))}"
        for grid in grids:
            yield from (f"### {_text(grid.title)}", _text(f"Scenario {grid.scenario} {grid.options}"), _grid(grid))
    if table.failures:
        yield from (
            "## Failures by cause",
            _table(("Cells", "Verdict", "Cause", "Remedy"), map(_cause, table.failures)),
        )


def _key(figures: Figures) -> str:
    rows = [(symbol, state, meaning) for state, (symbol, meaning) in STATES.items() if figures.states[state]]
    rows += [(f"({letter})", caveat, meaning) for caveat, (letter, meaning) in CAVEATS.items()]
    return _table(("Symbol", "Word", "Meaning"), rows)


def _line(install: Install, advice: Recommendation) -> str:
    purpose = "" if len(advice.installs) == 1 else "To profile: " if install is advice.installs[0] else "To view: "
    return purpose + (_text(install.line) if re.search(r"[`|\x00-\x1f]", install.line) else f"`{install.line}`")


def _grid(grid: Grid) -> str:
    wordy = len(grid.columns) <= WORDY_COLUMNS
    rows = (
        (
            _text(str(heading)),
            *(
                " ".join(_mark(cell, wordy) for cell in grid.places.get((row, column), ()))
                for column in range(len(grid.columns))
            ),
        )
        for row, heading in enumerate(grid.rows)
    )
    corner = " ↓ ".join(grid.axes) + " →" if grid.axes else "stack"
    return _table((corner, *(_text(str(heading)) for heading in grid.columns)), rows)


def _mark(cell: CellResult, wordy: bool) -> str:
    state, caveats = state_of(cell), caveats_of(cell)
    if wordy:
        return f"{STATES[state][0]} {state}" + (f" ({', '.join(caveats)})" if caveats else "")
    return STATES[state][0] + "".join(f"({CAVEATS[caveat][0]})" for caveat in caveats)


def _cause(failure: Failure) -> tuple[str, ...]:
    marks = ", ".join(dict.fromkeys(_mark(cell, wordy=True) for cell in failure.cells))
    return f"{len(failure.cells):,}", marks, _text(failure.title), _text(failure.remedy)


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))


def _text(text: str) -> str:
    """One line that Markdown shows as it is."""
    return _ACTIVE.sub(lambda found: _ENTITIES.get(found[0], f"\\{found[0]}"), _CONTROL.sub(" ", text).strip())
