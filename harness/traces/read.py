"""Reads one trace file from disk, whatever state it is in."""

import time
from dataclasses import dataclass, field
from pathlib import Path

from harness.errors import BadInput, MachineError, ProfmatrixError
from harness.model import Device
from harness.traces import limits
from harness.traces.content import Content, Format, Undecodable, device_of
from harness.traces.formats import decode

_QUIET_SECONDS = 0.5
_PATIENCE_SECONDS = 10.0


@dataclass(frozen=True, kw_only=True)
class Reading:
    path: Path
    format: Format
    content: Content = field(default_factory=Content)
    """Empty unless the whole file was decoded."""
    problem: str | None = None
    refusal: type[ProfmatrixError] | None = None
    """Set where the problem says nothing about the capture: the file is too large, or could not be read."""

    @property
    def events(self) -> int:
        return self.content.events.total()

    def device_events(self, device: Device | None = None) -> int:
        wanted = (device,) if device else ("gpu", "tpu")
        return sum(count for label, count in self.content.events.items() if device_of(label, self.format) in wanted)


def read_file(path: Path, format: Format, canary: str | None) -> Reading:
    """Waits for a file that is still growing."""
    give_up = time.monotonic() + _PATIENCE_SECONDS
    try:
        while True:
            before = _state(path)
            reading = _read_once(path, format, canary)
            if reading.problem or not before[0]:
                _pause_if_fresh(before[1])
            if _state(path) == before:
                return reading
            if time.monotonic() > give_up:
                problem = "it is still being written; try again when the capture has ended"
                return Reading(path=path, format=format, problem=problem, refusal=MachineError)
    except BadInput as error:
        return Reading(path=path, format=format, problem=str(error), refusal=BadInput)
    except OSError as error:
        return Reading(path=path, format=format, problem=error.strerror or str(error), refusal=MachineError)
    except MemoryError:
        return Reading(path=path, format=format, problem="there is not enough memory", refusal=MachineError)


def read_bytes(path: Path, limit: int) -> bytes:
    if (size := path.stat().st_size) > limit:
        raise BadInput(f"its {size:,} bytes are over the limit of {limits.size_in_words(limit)}")
    return path.read_bytes()


def _read_once(path: Path, format: Format, canary: str | None) -> Reading:
    if path.suffix == ".riegeli":  # The newest xprof opens these, so passing over one would give a false `empty`.
        return Reading(path=path, format=format, problem="profmatrix does not read Riegeli files", refusal=MachineError)
    try:
        return Reading(path=path, format=format, content=decode(format, read_bytes(path, limits.FILE_BYTES), canary))
    except Undecodable as error:
        return Reading(path=path, format=format, problem=str(error))


def _state(path: Path) -> tuple[int, float]:
    status = path.stat()
    return status.st_size, status.st_mtime


def _pause_if_fresh(modified: float) -> None:
    if abs(age := time.time() - modified) < _QUIET_SECONDS:
        time.sleep(_QUIET_SECONDS - max(age, 0))
