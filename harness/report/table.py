"""Everything that the reports show, worked out once from scrubbed results."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from harness.model import Results
from harness.report.failures import Failure, group_failures
from harness.report.grids import Grid, lay_out
from harness.report.labels import Figures, figures_of
from harness.results.recommend import Recommendation, recommendations
from harness.results.scrub import scrub, scrub_cell


@dataclass(frozen=True, kw_only=True)
class Table:
    results: Results
    figures: Figures
    recommended: Sequence[Recommendation]
    grids: Sequence[Grid]
    failures: Sequence[Failure]


def scrubbed(results: Results) -> Results:
    return replace(results, cells=tuple(map(scrub_cell, results.cells)), suite=results.suite and scrub(results.suite))


def table_of(results: Results) -> Table:
    results = scrubbed(results)
    return Table(
        results=results,
        figures=figures_of(results),
        recommended=recommendations(results),
        grids=lay_out(results.cells),
        failures=group_failures(results.cells),
    )
