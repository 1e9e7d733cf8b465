"""Cells as the terminal shows them."""

from pathlib import Path

from harness.causes.match import cause_of
from harness.cli.terminal import say, say_table
from harness.model import CellResult, Results, StackRecord
from harness.results.account import plain_line
from harness.results.labels import describe, expectation
from harness.results.stacks import main_packages

_TABLE_ROWS = 200
_DETAIL_WIDTH = 100


def describe_cell(cell: CellResult, out: Path) -> str:
    lines = {
        "detail": plain_line(cell.detail),
        **_advice(cell),
        **{role.value: _stack_line(record) for role, record in cell.stacks.items()},
        "events": str(cell.events) if cell.verdict.measured else "",
        "views": ", ".join(f"{view} {state}" for view, state in cell.views.items()),
        **{name: plain_line(fact) for name, fact in cell.facts.items() if name not in cell.stacks},
        "measured": cell.measured_at if cell.verdict.measured else "",
        "evidence": str((out / cell.evidence[0]).parent) if cell.evidence else "",
    }
    width = max(map(len, lines))
    return "\n".join([describe(cell), *(f"  {name:<{width}}  {text}" for name, text in lines.items() if text)])


def show_table(results: Results) -> None:
    """A run too large to read here has its table in the reports."""
    if 0 < len(results.cells) <= _TABLE_ROWS:
        say()
        say_table(("CELL", "VERDICT", "EXPECTED", "DETAIL"), map(_row, results.cells))
        say()


def _row(cell: CellResult) -> tuple[str, ...]:
    return cell.id, describe(cell), expectation(cell), plain_line(cell.detail, _DETAIL_WIDTH)


def _advice(cell: CellResult) -> dict[str, str]:
    cause = cause_of(cell)
    return {"cause": cause.title, "remedy": cause.remedy} if cause else {}


def _stack_line(record: StackRecord) -> str:
    words = [record.image or "", *(f"{name}=={version}" for name, version in main_packages(record).items())]
    words += [f"override={pin}" for pin in record.overrides]
    words += [f"{key}={value}" for key, value in (("python", record.python), ("as-of", record.as_of)) if value]
    return " ".join(filter(None, words))
