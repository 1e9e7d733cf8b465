"""Judges a logdir, a run folder or one file: every capture is listed, and the newest decides."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from harness.errors import BadInput, MachineError
from harness.model import Device, Outcome, Stage, Verdict
from harness.text import count_of
from harness.traces.content import Format
from harness.traces.find import Capture, Found, find_captures, local_path
from harness.traces.judge import Evidence, judge
from harness.traces.read import Reading, read_file


@dataclass(frozen=True, kw_only=True)
class TraceFile:
    path: str
    """POSIX, relative to what was inspected; just the name, if that was the file itself."""
    format: Format
    events: int
    device_events: int
    problem: str | None = None
    """Why nothing in it was counted."""


@dataclass(frozen=True, kw_only=True)
class Inspection:
    """`files` and `runs` cover every capture, oldest first. The rest speaks of the deciding one."""

    verdict: Verdict
    stage: Stage | None = None
    reason: str | None = None
    detail: str = ""
    files: tuple[TraceFile, ...] = ()
    runs: tuple[str, ...] = ()
    run: str | None = None
    """The capture's folder: POSIX, and relative to what was inspected."""
    logdir: Path | None = None
    """The `--logdir` under which every viewer lists it."""
    events: int = 0
    device_events: int = 0
    step_markers: bool | None = None
    """Whether steps are marked as the overview page needs. Only an xplane can tell."""
    errors: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    unchecked: tuple[str, ...] = ()

    @property
    def outcome(self) -> Outcome:
        return Outcome(verdict=self.verdict, stage=self.stage, reason=self.reason, detail=self.detail)


def inspect(path: Path, *, expect_op: str | None = None, expect_device: Device | None = None) -> Inspection:
    """Raises BadInput for a path that cannot be used, and MachineError if what decides could not be read."""
    if expect_op is not None and not expect_op.strip():
        raise BadInput("the expected op is blank; give text from the name of an op or an annotation")
    path = local_path(path)
    found = find_captures(path)
    if not found.captures:
        return _nothing_found(found)
    base, alone = (path, False) if path.is_dir() else (path.parent, True)
    *older, newest = found.captures
    readings = _read(newest, expect_op)
    deciding = [reading for reading in readings if reading.format is not Format.TIMELINE] or readings
    evidence = Evidence(readings=[reading for reading in deciding if not reading.problem])
    if evidence.readings:
        outcome = judge(evidence, op=expect_op, device=expect_device, misplaced=not (alone or newest.logdir))
    else:
        outcome = _nothing_decoded(newest, deciding)
    outcome = _allow_for_problems(outcome, deciding)
    listed = [_listed(reading, base) for capture in older for reading in _read(capture, None)]
    return Inspection(
        verdict=outcome.verdict,
        stage=outcome.stage,
        reason=outcome.reason,
        detail=outcome.detail,
        files=(*listed, *(_listed(reading, base) for reading in readings)),
        runs=tuple(capture.folder.relative_to(base).as_posix() for capture in found.captures),
        run=newest.folder.relative_to(base).as_posix(),
        logdir=newest.logdir if any(reading.format is not Format.TIMELINE for reading in deciding) else None,
        events=evidence.events,
        device_events=evidence.device_events(),
        step_markers=evidence.step_markers,
        errors=evidence.errors,
        warnings=evidence.warnings,
        unchecked=tuple(_unchecked(found, outcome, expect_op, expect_device)),
    )


def _read(capture: Capture, canary: str | None) -> list[Reading]:
    return [read_file(path, format, canary) for path, format in capture.files.items()]


def _listed(reading: Reading, base: Path) -> TraceFile:
    return TraceFile(
        path=reading.path.relative_to(base).as_posix(),
        format=reading.format,
        events=reading.events,
        device_events=reading.device_events(),
        problem=reading.problem,
    )


def _nothing_found(found: Found) -> Inspection:
    if found.unreadable:
        raise MachineError(f"found no trace file, but could not read {found.unreadable[0]}; check its permissions")
    detail = "there is no trace file"
    if found.markers:
        detail += ", only a .profile-empty marker, which is written whether or not a capture works"
    return Inspection(verdict=Verdict.EMPTY, stage=Stage.FILE, reason="no-trace-file", detail=detail)


def _nothing_decoded(capture: Capture, readings: Sequence[Reading]) -> Outcome:
    if capture.unreadable:
        raise MachineError(f"cannot read the newest capture, {capture.folder}: {capture.unreadable}")
    if readings:
        return Outcome(verdict=Verdict.CORRUPT, stage=Stage.FILE)
    detail = "the newest run folder holds no trace file"
    return Outcome(verdict=Verdict.EMPTY, stage=Stage.FILE, reason="no-trace-file", detail=detail)


def _allow_for_problems(outcome: Outcome, readings: Sequence[Reading]) -> Outcome:
    """A file that was not read may hold what is missing, so then there is no verdict against the capture."""
    troubled = [reading for reading in readings if reading.problem]
    for reading in troubled:
        if reading.refusal and outcome.stage is Stage.FILE:
            raise reading.refusal(f"cannot read {reading.path}: {reading.problem}")
    if not troubled:
        return outcome
    others = f" (and {count_of(len(troubled) - 1, 'other file')})" if troubled[1:] else ""
    problem = f"cannot decode {troubled[0].path.name}{others}: {troubled[0].problem}"
    return replace(outcome, detail=f"{outcome.detail}; {problem}" if outcome.detail else problem)


def _unchecked(found: Found, outcome: Outcome, op: str | None, device: Device | None) -> Iterator[str]:
    if outcome.verdict is Verdict.REAL:
        yield "whether your viewer opens it (profmatrix doctor tries that)"
        if not op:
            yield "whether the events come from your workload (--expect-op)"
        if not device:
            yield "whether a GPU or TPU was traced (--expect-device)"
        if not found.captures[-1].logdir:
            yield "where the file lies: viewers look only in LOGDIR/plugins/profile/RUN/"
    for path in found.unreadable:
        yield f"{path}, which could not be read"
