"""The words in which the terminal, JUnit and CI pages explain a note of the gate."""

import re

from harness.results.judge import Kind, Note
from harness.results.scrub import scrub, scrub_command
from harness.text import one_line, without_ansi

MAX_LINE = 1000
MAX_CHANGES = 12

# Control characters, those that reorder text, and those that XML or UTF-8 cannot hold.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def plain_line(text: str, limit: int = MAX_LINE) -> str:
    """Log text as one bounded line, free of escape sequences and of anything private."""
    return _UNPRINTABLE.sub("?", one_line(scrub(without_ansi(text)), limit))


def plain_id(text: str) -> str:
    """An id is neither scrubbed nor cut, so that it can be given to `--id`."""
    return _UNPRINTABLE.sub("?", text)


def particulars(note: Note) -> list[str]:
    """The lines that go under a note's message: what was seen, what changed, and how to repeat it."""
    lines = []
    if note.cell and note.cell.detail and (note.exit_code or note.kind is Kind.CHANGED):
        lines.append(f"seen: {plain_line(note.cell.detail)}")
    lines += [f"changed: {plain_line(str(change))}" for change in note.changes[:MAX_CHANGES]]
    if len(note.changes) > MAX_CHANGES:
        lines.append(f"changed: {len(note.changes) - MAX_CHANGES} more packages, which `gate --json` lists")
    if note.cell and note.cell.repro and note.exit_code:
        lines.append(f"repeat: {plain_id(scrub_command(note.cell.repro))}")
    return lines
