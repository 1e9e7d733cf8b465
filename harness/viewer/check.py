"""The viewer check: judges many captures with as few viewer processes as gives each its own verdict."""

import shutil
import tempfile
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from harness.errors import Finding
from harness.files import write_atomically
from harness.hosts.base import Host
from harness.hosts.deadline import Deadline
from harness.model import Stage
from harness.viewer.assets import check_assets
from harness.viewer.layout import can_share, place
from harness.viewer.request import ViewRequest, ViewResult
from harness.viewer.routes import Routes
from harness.viewer.server import Viewer, start_viewer
from harness.viewer.session import LOG, UNSEEN, Session

__all__ = ["ViewRequest", "ViewResult", "check_views"]

Judged = tuple[ViewRequest, ViewResult]
Batch = list[ViewRequest]


def check_views(
    host: Host, requests: Sequence[ViewRequest], *, args: Sequence[str], browser: bool, timeout: float
) -> Iterator[Judged]:
    """Yields each request once, as it is judged. `timeout` is for the viewer's start, and again for each capture."""
    shared: Batch = []
    batches = deque([shared])
    for request in requests:
        # A page opens whichever run it likes, so a browser gets a viewer with one capture.
        if not browser and can_share(request):
            shared.append(request)
        else:
            batches.append([request])
    check = _Check(host=host, args=args, browser=browser, timeout=timeout)
    while batches:
        if batch := batches.popleft():
            batches.extend((yield from check.judge(batch)))


@dataclass(kw_only=True)
class _Check:
    host: Host
    args: Sequence[str]
    browser: bool
    timeout: float
    assets_passed: bool = False
    """They are the same in every process, and a viewer takes seconds to compress them."""

    def judge(self, batch: Batch) -> Generator[Judged, None, list[Batch]]:
        """Start one viewer. Returns the batches that are still to be judged."""
        waiting = list(batch)
        alone: list[Batch] = []
        with self._scratch() as (logdir, log):
            captures = place(batch, logdir)
            try:
                with self._viewer(logdir, log) as viewer:
                    session = Session(viewer=viewer, workdir=logdir.parent, timeout=self.timeout, browser=self.browser)
                    for capture, result in session.judge_all(captures):
                        waiting.remove(capture.request)
                        if result:
                            yield capture.request, result
                        else:
                            alone.append([capture.request])
            except Finding as finding:
                if len(batch) > 1 and not self._is_the_viewers_own(finding):
                    return [*alone, waiting[::2], waiting[1::2]]
                for request in waiting:
                    write_atomically(request.evidence / LOG, log.read_bytes())
                    yield request, ViewResult(outcome=finding.outcome, views=dict(UNSEEN))
                return alone
        return [waiting, *alone]

    def _is_the_viewers_own(self, finding: Finding) -> bool:
        """Whether a failure that came before any one capture's turn also comes with no capture at all."""
        if finding.outcome.stage is Stage.PLUGIN_LOAD and finding.outcome.reason in ("no-plugin", "bad-page"):
            return True  # Loading a plugin and serving its files do not read the logdir.
        try:
            with self._scratch() as (logdir, log), self._viewer(logdir, log) as viewer:
                Routes(viewer, Deadline(self.timeout)).runs()
        except Finding as control:
            return control.outcome.stage is finding.outcome.stage
        return False

    @contextmanager
    def _viewer(self, logdir: Path, log: Path) -> Iterator[Viewer]:
        with start_viewer(self.host, logdir, args=self.args, log=log, deadline=Deadline(self.timeout)) as viewer:
            if not self.assets_passed:
                check_assets(viewer, Deadline(self.timeout))
                self.assets_passed = True
            yield viewer

    @contextmanager
    def _scratch(self) -> Iterator[tuple[Path, Path]]:
        """An empty logdir, and a place for a log."""
        folder = Path(tempfile.mkdtemp(prefix="view-", dir=self.host.workdir))
        try:
            folder.chmod(0o755)  # An image may run as another user.
            (folder / "logdir").mkdir()
            yield folder / "logdir", folder / LOG
        finally:
            shutil.rmtree(folder, ignore_errors=True)
