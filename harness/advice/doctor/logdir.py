"""Judges the user's own logdir: first its files, and then what their viewer makes of a copy."""

import contextlib
import shutil
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

from harness.advice.doctor.checks import Check, Tick
from harness.model import Device, Outcome, Stack, Stage, Verdict
from harness.run.view_only import view_only
from harness.traces.find import local_path
from harness.traces.inspect import Inspection, inspect
from harness.viewer.check import ViewRequest

SUBJECT = "Your logdir"
WRONG_LEVEL = "wrong-level"
_EVENT_FILE_HEAD = 2**16
"""A viewer needs only to see that a folder has an event file, and those can be gigabytes."""


@dataclass(frozen=True, kw_only=True)
class LogdirTest:
    given: Path
    """What the user passes as `--logdir`, or one file."""
    found: Inspection
    expect_op: str | None = None

    @classmethod
    def absent(cls, path: Path) -> "LogdirTest":
        nothing = Inspection(
            verdict=Verdict.EMPTY, stage=Stage.FILE, reason="no-trace-file", detail="it does not exist"
        )
        return cls(given=path, found=nothing)

    @property
    def on_disk(self) -> Check:
        return Check(subject=SUBJECT, outcome=self.found.outcome)

    @property
    def run_folder(self) -> Path:
        return (self.given if self.given.is_dir() else self.given.parent) / (self.found.run or "")

    def __call__(self, stack: Stack, tick: Tick) -> Check:
        if self.found.verdict is not Verdict.REAL:
            return self.on_disk
        right = self.found.logdir or self.given.parent
        levels = dict.fromkeys([self.given if self.given.is_dir() else right, right])
        with tempfile.TemporaryDirectory(prefix="profmatrix-", ignore_cleanup_errors=True) as folder:
            requests = [self._request(level, Path(folder, str(number))) for number, level in enumerate(levels)]
            seen = view_only(stack, requests)
        tick()
        as_given, at_right_level = seen[0], seen[-1]
        if as_given.outcome.stage is not Stage.RUN_LIST:
            return Check(subject=SUBJECT, outcome=self._counted(as_given.outcome), log=as_given.log)
        if at_right_level.outcome.verdict is not Verdict.REAL:
            return Check(subject=SUBJECT, outcome=at_right_level.outcome, log=at_right_level.log)
        detail = "your viewer does not list the run from this folder, and opens it from the right one"
        return Check(subject=SUBJECT, outcome=replace(as_given.outcome, reason=WRONG_LEVEL, detail=detail))

    def _counted(self, outcome: Outcome) -> Outcome:
        return replace(outcome, detail=self.found.detail) if outcome.verdict is Verdict.REAL else outcome

    def _request(self, level: Path, folder: Path) -> ViewRequest:
        """Copies the newest run and the event files on the way to it, and none of the checkpoints beside them."""
        run, copy = self.run_folder.relative_to(level), folder / "logdir"
        (copy / run).mkdir(parents=True)
        for step in run.parents:
            for events in sorted((level / step).glob("*tfevents*"))[-3:]:
                with contextlib.suppress(OSError), events.open("rb") as file:
                    (copy / step / events.name).write_bytes(file.read(_EVENT_FILE_HEAD))
        for path in self.run_folder.iterdir() if self.found.logdir else [self.given]:
            with contextlib.suppress(PermissionError, FileNotFoundError):  # Their viewer could not read it either.
                if path.is_file():
                    shutil.copyfile(path, copy / run / path.name)
        return ViewRequest(logdir=copy, run=run.as_posix(), canary=self.expect_op, evidence=folder)


def logdir_test(path: Path, expect_op: str | None = None) -> LogdirTest:
    given = local_path(path)
    found = inspect(given, expect_op=expect_op)
    if found.verdict is Verdict.REAL and not found.device_events:
        found = _lost_device(given, expect_op, "gpu") or _lost_device(given, expect_op, "tpu") or found
    return LogdirTest(given=given, found=found, expect_op=expect_op)


def _lost_device(path: Path, expect_op: str | None, device: Device) -> Inspection | None:
    """A trace from a machine with no accelerator is whole. One that lists a device, or CUPTI's complaint, is not."""
    found = inspect(path, expect_op=expect_op, expect_device=device)
    expected = f"lists no {device.upper()}" not in found.detail or "cupti" in " ".join(found.errors).lower()
    return found if expected else None
