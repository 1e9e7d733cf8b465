"""JUnit XML, in the subset that both GitLab and Jenkins read: no properties, and no two cases with one name."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from io import BytesIO

from junitparser import Error, Failure, JUnitXml, Skipped, TestCase, TestSuite

from harness.errors import Exit
from harness.model import CellResult, Results, Verdict
from harness.results.account import MAX_LINE, particulars, plain_id, plain_line
from harness.results.gate import Comparison, compare, planned_ids
from harness.results.judge import Note
from harness.results.labels import describe, labels

MAX_BYTES = 29_000_000
"""GitLab reads no file of 30 MB or more."""

_GATE = "gate"
_BRIEF = 100


def junit_xml(results: Results, baseline: Results | None = None) -> str:
    """A shard is compared with its own part of the baseline only."""
    return comparison_xml(compare(results, baseline, scope=planned_ids(results) if results.shard else None))


def comparison_xml(comparison: Comparison) -> str:
    """The report holds a failure or an error exactly when the comparison does not pass."""
    document = _document(comparison, brief=False)
    if len(document) > MAX_BYTES:
        document = _document(comparison, brief=True)
    return document.decode()


def _document(comparison: Comparison, *, brief: bool) -> bytes:
    suites: dict[str, list[TestCase]] = defaultdict(list)
    for scenario, case in _cases(comparison, brief):
        case.classname = f"profmatrix.{scenario}"
        suites[scenario].append(case)
    report = JUnitXml("profmatrix")
    for scenario, cases in suites.items():
        suite = TestSuite(f"profmatrix.{scenario}")
        suite.add_testcases(cases)
        report.add_testsuite(suite)
    report.update_statistics()  # type: ignore[no-untyped-call]
    # Jenkins's schema has no count of skipped cases at the top.
    report._elem.attrib.pop("skipped", None)
    buffer = BytesIO()
    report.write(buffer)
    return buffer.getvalue()


def _cases(comparison: Comparison, brief: bool) -> Iterator[tuple[str, TestCase]]:
    notes: dict[str, list[Note]] = defaultdict(list)
    for note in comparison.notes:
        notes[note.id].append(note)
    for cell in comparison.results.cells:
        yield plain_id(cell.scenario), _cell_case(cell, notes.pop(cell.id, []), brief)
    for name, (note, *_) in notes.items():
        yield _GATE, _case(name, (Error if note.exit_code else Skipped)(plain_line(note.message), note.kind.value))
    for gap in comparison.gaps:
        yield _GATE, _case(gap, Error(gap, "no-answer"))


def _cell_case(cell: CellResult, notes: Sequence[Note], brief: bool) -> TestCase:
    name = f"{cell.id} [{', '.join(marks)}]" if (marks := labels(cell)) else cell.id
    limit = _BRIEF if brief else MAX_LINE
    result: Failure | Error | Skipped | None = None
    if stops := sorted((note for note in notes if note.exit_code), key=lambda note: note.exit_code):
        kind = Failure if stops[0].exit_code is Exit.FINDING else Error
        result = kind(plain_line(stops[0].message, limit), stops[0].kind.value)
        if not brief:
            result.text = "\n".join([*(plain_line(note.message) for note in stops), *particulars(stops[0])])
    elif cell.verdict is not Verdict.REAL:
        # A failure that is expected or only recorded must not show as a pass; pytest reports an xfail in the same way.
        result = Skipped(plain_line(f"{describe(cell)}: {cell.detail}" if cell.detail else describe(cell), limit))
    case = _case(name, result)
    case.time = round(cell.seconds, 3)
    if notes and not stops and not brief:
        case.system_out = "\n".join(plain_line(f"{note.kind}: {note.message}") for note in notes)
    return case


def _case(name: str, result: Failure | Error | Skipped | None) -> TestCase:
    case = TestCase(plain_id(name))
    if result is not None:
        case.result = [result]
    return case
