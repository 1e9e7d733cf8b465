"""One viewer process, and as many of its captures as it can be trusted to judge."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from harness.errors import Finding, MachineError, TimeUp
from harness.files import write_atomically
from harness.hosts.deadline import Deadline
from harness.model import Outcome, Stage, Verdict
from harness.viewer.layout import Placed
from harness.viewer.replies import TooLarge
from harness.viewer.request import ViewResult
from harness.viewer.routes import Listing, Routes
from harness.viewer.server import Viewer, ViewerLost, unviewable
from harness.viewer.tools import check_overview, check_trace

UNSEEN = {"overview": "failed", "page": "unchecked"}
LOG = "viewer.log"

_SECONDS_TO_LOAD = 12
"""Two of TensorBoard's reloads. An event file that it cannot read never shows up."""


@dataclass(kw_only=True)
class Session:
    viewer: Viewer
    workdir: Path
    timeout: float
    browser: bool
    lost: bool = False
    """Whether the viewer has died or hung."""

    def judge_all(self, captures: Sequence[Placed]) -> Iterator[tuple[Placed, ViewResult | None]]:
        """Stops once the viewer is lost. None stands for a capture that has to be judged alone.

        Raises Finding where the listing fails, which may be any capture's doing.
        """
        start_log = self.viewer.process.output()
        listing = self._first_listing()
        # Those that are listed go first, which gives TensorBoard the time to load the others.
        waited = False
        for capture in sorted(captures, key=lambda capture: capture.listed_as(listing) is None):
            if capture.listed_as(listing) is None and not waited:
                listing, waited = self._final_listing(captures), True
            since = self.viewer.process.output()
            result = self._judge(capture, listing)
            in_doubt = self.lost or (capture.lost_root_events and result.outcome.stage is Stage.RUN_LIST)
            if len(captures) > 1 and in_doubt and result.outcome.verdict is Verdict.UNVIEWABLE:
                yield capture, None
            else:
                own_log = self.viewer.process.output().removeprefix(since)
                write_atomically(capture.request.evidence / LOG, start_log + own_log)
                yield capture, result
            if self.lost:
                return

    def _routes(self) -> Routes:
        return Routes(self.viewer, Deadline(self.timeout))

    def _first_listing(self) -> Listing:
        try:
            return self._routes().runs()
        except ViewerLost:
            raise
        except Finding:  # TensorBoard may still be loading, so only the final listing counts against it.
            return {}

    def _final_listing(self, captures: Sequence[Placed]) -> Listing:
        """The plugin looks in the folders that TensorBoard has loaded, so its listing is whole once they all are."""
        folders = {folder for capture in captures for folder in capture.event_folders}
        routes = self._routes()

        def loaded() -> bool | None:
            runs = self.viewer.get("/data/runs", Stage.RUN_LIST, routes.deadline).json()
            return (isinstance(runs, list) and folders <= {str(run).replace("\\", "/") for run in runs}) or None

        if not self.viewer.standalone:
            with contextlib.suppress(TimeUp):
                Deadline(min(_SECONDS_TO_LOAD, self.timeout / 2)).wait_for(loaded, "event files", interval=0.1)
        return routes.runs()

    def _judge(self, capture: Placed, listing: Listing) -> ViewResult:
        run, tools = capture.listed_as(listing), []
        result = ViewResult(outcome=Outcome(verdict=Verdict.REAL), views=dict(UNSEEN))
        routes = self._routes()
        try:
            if run is None:
                raise _not_listed(capture)
            tools = routes.tools(run, listing)
            result.facts.update(check_trace(routes, run, tools, capture.request))
            if self.browser:
                self._look(run, result.views, capture.request.evidence)
        except Finding as finding:
            self.lost = isinstance(finding, ViewerLost)
            detail = capture.in_own_words(finding.outcome.detail)
            result = replace(result, outcome=replace(finding.outcome, detail=detail))
        except TooLarge as limit:
            self.lost = True
            result = replace(result, outcome=Outcome(verdict=Verdict.ERROR, stage=Stage.TRACE_DATA, detail=str(limit)))
        if run and tools and not self.lost:
            self._add_overview(result, capture, run, tools)
        return result

    def _look(self, run: str, views: dict[str, str], evidence: Path) -> None:
        from harness.viewer.browser.look import look  # Playwright is slow to import.

        look(self.viewer, run, views, workdir=self.workdir, evidence=evidence, timeout=self.timeout)

    def _add_overview(self, result: ViewResult, capture: Placed, run: str, tools: Sequence[str]) -> None:
        """It comes last, and no failure of it escapes, so that it cannot touch the verdict."""
        try:
            result.views["overview"] = check_overview(self._routes(), run, tools)
        except (Finding, MachineError) as failure:
            self.lost = isinstance(failure, ViewerLost | MachineError)
            result.facts["overview"] = capture.in_own_words(str(failure))


def _not_listed(capture: Placed) -> Finding:
    folder = capture.request.run or "."
    if "plugins/profile/" not in folder:
        return unviewable(Stage.RUN_LIST, "the viewer lists no run: the trace is not in plugins/profile/RUN/")
    parent = folder.rpartition("plugins/profile/")[0]
    bare = parent and f"{capture.folder}{parent}".rstrip("/") not in capture.event_folders
    where = ", which is in a sub-folder" + (" with no event file" if bare else "") if parent else ""
    return unviewable(Stage.RUN_LIST, f"the viewer does not list the run{where}")
