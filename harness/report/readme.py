"""The parts of a README that come from results."""

import re

from harness.errors import BadInput
from harness.report.markdown import figures_markdown, recommended_markdown
from harness.report.table import Table

PARTS = ("recommended", "figures")


def has_generated_parts(readme: str) -> bool:
    return any(marker in readme for part in PARTS for marker in _markers(part))


def refreshed_readme(readme: str, table: Table, constraints: str) -> str:
    """Replaces what lies between each part's markers. `constraints` is the link to that folder."""
    newline = "\r\n" if "\r\n" in readme else "\n"
    contents = (recommended_markdown(table.recommended, constraints), figures_markdown(table.figures))
    for part, content in zip(PARTS, contents, strict=True):
        start, end = _markers(part)
        pieces = re.split(f"({start}|{end})", readme)
        if len(pieces) == 1:
            continue
        if pieces[1::2] != [start, end] or has_generated_parts(pieces[2]):
            raise BadInput(f"needs one {start} and then one {end}, with no other marker between them")
        pieces[2] = f"\n\n{content}\n\n".replace("\n", newline)
        readme = "".join(pieces)
    return readme


def _markers(part: str) -> tuple[str, str]:
    return f"<!-- {part}:start -->", f"<!-- {part}:end -->"
