"""Decides what one capture amounts to, from the files that were read."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from harness.model import Device, Outcome, Stage, Verdict
from harness.text import count_of
from harness.traces.content import Format, device_of
from harness.traces.formats import split_name
from harness.traces.read import Reading


@dataclass(frozen=True, kw_only=True)
class Evidence:
    """The files of one capture that could be decoded."""

    readings: Sequence[Reading]

    @property
    def events(self) -> int:
        return self._sum_over_hosts(lambda reading: reading.events)

    def device_events(self, device: Device | None = None) -> int:
        return self._sum_over_hosts(lambda reading: reading.device_events(device))

    @property
    def step_markers(self) -> bool | None:
        told = [reading.content.step_markers for reading in self.readings if reading.content.step_markers is not None]
        return any(told) if told else None

    @property
    def errors(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(error for reading in self.readings for error in reading.content.errors))

    @property
    def warnings(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(warning for reading in self.readings for warning in reading.content.warnings))

    def _sum_over_hosts(self, count: Callable[[Reading], int]) -> int:
        """A host's files hold the same events in several formats, so only its fullest counts."""
        fullest: dict[str, int] = {}
        for reading in self.readings:
            host, _ = split_name(reading.path.name)
            fullest[host] = max(fullest.get(host, 0), count(reading))
        return sum(fullest.values())


def judge(evidence: Evidence, *, op: str | None, device: Device | None, misplaced: bool) -> Outcome:
    counted = count_of(evidence.events, "event")
    if not evidence.events:
        return _empty("zero-events", "the trace has no events", evidence)
    if op and not any(reading.content.canary for reading in evidence.readings):
        return _empty("no-workload-events", f"the trace has {counted}, and none carries '{op}'", evidence)
    if device and not evidence.device_events(device):
        return _empty("no-device-events", f"the trace has {counted}, and {_absence(evidence, device)}", evidence)
    if evidence.readings[0].format is Format.TIMELINE:
        return _unviewable("v1-timeline", f"{counted} in a TF1 timeline, a format that no viewer lists")
    if misplaced:
        return _unviewable("misplaced", f"{counted} outside plugins/profile/RUN/, where no viewer looks")
    on_device = f", {evidence.device_events(device):,} on a {device.upper()}" if device else ""
    return Outcome(verdict=Verdict.REAL, detail=counted + on_device + (f", with '{op}'" if op else ""))


def _absence(evidence: Evidence, device: Device) -> str:
    idle = {
        label
        for reading in evidence.readings
        for label in reading.content.events
        if device_of(label, reading.format) == device
    }
    return f"none on its {count_of(len(idle), device.upper())}" if idle else f"lists no {device.upper()}"


def _empty(reason: str, detail: str, evidence: Evidence) -> Outcome:
    if evidence.errors:
        detail += f"; the capture reports: {' '.join(evidence.errors[0].split())}"
    return Outcome(verdict=Verdict.EMPTY, stage=Stage.FILE, reason=reason, detail=detail)


def _unviewable(reason: str, detail: str) -> Outcome:
    return Outcome(verdict=Verdict.UNVIEWABLE, stage=Stage.RUN_LIST, reason=reason, detail=detail)
