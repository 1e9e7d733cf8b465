"""The published table, as it ships with the package."""

from pathlib import Path

import harness
from harness.errors import BadInput
from harness.model import Results
from harness.results.file import RESULTS_FILE, read_results

_PACKAGE = Path(harness.__file__).parent
PLACES = (_PACKAGE / "data" / RESULTS_FILE, _PACKAGE.parent / "reports" / RESULTS_FILE)
"""In a wheel, and in a checkout."""


def published_table() -> Results:
    """With no table that can be read, there is only less advice."""
    for place in PLACES:
        try:
            return read_results(place)
        except BadInput:
            continue
    return Results(cells=())
