"""The reports that programs read: CSV, a shields.io badge and constraints files."""

import csv
import io
import json
import re
from functools import cache

from harness.model import CellResult, Fidelity, Results, Role, Verdict
from harness.report.labels import CAVEATS, Figures, caveats_of, state_of
from harness.results.products import extra_pins, stack_of
from harness.results.recommend import Install, Recommendation
from harness.results.stacks import is_main_package

CSV_SIGNATURE = "id,scenario,options,verdict,fidelity,caveats,stage,reason,detail,events,measured_at,"
BADGE_LABEL = "profiler traces"

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_is_main = cache(is_main_package)
_PIN = re.compile(r"[\w.][\w.-]*==[\w.!+-]+")


def cells_csv(results: Results) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    roles = (f"{role}{part}" for role in Role for part in ("", "_python", "_as_of"))
    writer.writerow((*CSV_SIGNATURE.split(",")[:-1], *roles))
    writer.writerows(map(_inert, _row(cell)) for cell in results.cells)
    return text.getvalue()


def badge_json(figures: Figures) -> str:
    real = figures.states[Verdict.REAL]
    parts = [f"{real:,} of {figures.measured:,} real" if figures.measured else "nothing measured"]
    counts = {
        **{caveat: figures.caveats[caveat] for caveat in CAVEATS},
        "error": figures.states[Verdict.ERROR],
        "unfinished": figures.unfinished,
    }
    parts += [f"{count:,} {word}" for word, count in counts.items() if count]
    if not figures.measured or counts["error"] or counts["unfinished"]:
        color = "lightgrey"
    else:
        color = "brightgreen" if real == figures.measured else "blue" if real else "red"
    return json.dumps({"schemaVersion": 1, "label": BADGE_LABEL, "message": ", ".join(parts), "color": color}) + "\n"


def constraints_signature(name: str) -> str:
    return f"# {name}, written by profmatrix."


def constraints_text(advice: Recommendation, install: Install) -> str:
    record = install.record
    comments = (f"{advice.framework} {advice.minor} on Python {record.python}, as of {record.as_of}.", install.line)
    pins = (f"{name}=={version}" for name, version in sorted(record.packages.items()))
    # pip obeys options in this file, so nothing but comments and plain pins may come from a results file.
    lines = (*(f"# {' '.join(comment.split())}" for comment in comments), *filter(_PIN.fullmatch, pins))
    return "\n".join((constraints_signature(install.constraints), *lines, ""))


def _row(cell: CellResult) -> list[str]:
    row = [
        cell.id,
        cell.scenario,
        " ".join(f"{name}={value}" for name, value in cell.options.items()),
        state_of(cell),
        cell.fidelity,
        " ".join(caveats_of(cell)),
        cell.stage or "",
        cell.reason or "",
        cell.detail,
        str(cell.events),
        cell.measured_at,
    ]
    for role in Role:
        record = stack_of(cell, role)
        pins = [f"{name}=={record.packages[name]}" for name in filter(_is_main, record.packages)]
        if role is Role.TARGET and cell.fidelity is Fidelity.STAND_IN:
            words = ["stand-in", *pins]
        else:
            words = [record.image] if record.image else [*pins, *extra_pins(record)]
        row += [" ".join(words), record.python or "", record.as_of or ""]
    return row


def _inert(value: str) -> str:
    """Text that a spreadsheet does not take for a formula."""
    value = value.replace("\r", "\n").replace("\x00", "")
    return f"'{value}" if _FORMULA.match(value) else value
