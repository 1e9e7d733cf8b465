"""A TF1 timeline, held whole, with the times of its events counted from the first."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from harness.traces import limits
from harness.traces.chrome import arguments, entries, is_event, is_time
from harness.traces.content import Undecodable, as_text

_MOST_PICOSECONDS = 2**63 - 1


@dataclass(frozen=True, kw_only=True, slots=True)
class Span:
    name: str
    start_ps: int
    duration_ps: int
    arguments: Mapping[str, str]


@dataclass(frozen=True, kw_only=True)
class Thread:
    name: str
    spans: Sequence[Span]


@dataclass(frozen=True, kw_only=True)
class Process:
    name: str
    threads: Sequence[Thread]


@dataclass(frozen=True, kw_only=True)
class Timeline:
    processes: Sequence[Process]
    """Those that have events."""
    origin_us: float
    """When the first event began. Picoseconds since 1970 would not fit the 64 bits that the protos have."""
    entries: Sequence[Mapping[str, Any]]
    """Everything in the file, as it was: also labels, dataflow arrows and memory counters."""

    @property
    def events(self) -> int:
        return sum(len(thread.spans) for process in self.processes for thread in process.threads)


def load_timeline(data: bytes) -> Timeline:
    """Raises Undecodable, or BadInput past a limit."""
    everything = list(entries(data, limits.TIMELINE_BYTES))
    events = [entry for entry in everything if entry.get("ph") == "X"]
    if not all(is_event(event) and is_time(event.get("dur", 0)) for event in events):
        raise Undecodable("an event lacks its name, or a number for its time")
    origin = min((event["ts"] for event in events), default=0)
    origin_ps = _picoseconds(origin)
    spans: dict[str, dict[str, list[Span]]] = {}
    for event in events:
        threads = spans.setdefault(str(event.get("pid", 0)), {})
        threads.setdefault(str(event.get("tid", 0)), []).append(_span(event, origin_ps))
    limits.check_tracks(len(spans))
    labels = _labels(everything)
    processes = [_process(pid, threads, labels) for pid, threads in spans.items()]
    return Timeline(processes=processes, origin_us=origin, entries=everything)


def _labels(everything: Sequence[Mapping[str, Any]]) -> dict[tuple[str, str | None], str]:
    """Names by process and thread; a process's own is under None."""
    labels: dict[tuple[str, str | None], str] = {}
    for entry in everything:
        if entry.get("ph") == "M" and (kind := entry.get("name")) in ("process_name", "thread_name"):
            thread = str(entry.get("tid", 0)) if kind == "thread_name" else None
            labels[str(entry.get("pid", 0)), thread] = as_text(arguments(entry).get("name"))
    return labels


def _process(pid: str, threads: Mapping[str, list[Span]], labels: Mapping[tuple[str, str | None], str]) -> Process:
    return Process(
        name=labels.get((pid, None)) or f"Process {pid}",
        threads=[
            # Of two that begin together the longer goes first, which is how viewers tell that it holds the other.
            Thread(
                name=labels.get((pid, tid)) or f"Thread {tid}",
                spans=sorted(threads[tid], key=lambda span: (span.start_ps, -span.duration_ps)),
            )
            for tid in sorted(threads, key=lambda tid: (len(tid), tid))
        ],
    )


def _span(event: Mapping[str, Any], origin_ps: int) -> Span:
    start, duration = _picoseconds(event["ts"]) - origin_ps, _picoseconds(event.get("dur", 0))
    if duration < 0:
        raise Undecodable(f"the event '{event['name']}' ends before it begins")
    if start + duration > _MOST_PICOSECONDS:
        raise Undecodable(f"the event '{event['name']}' ends over 106 days after the first, too late for a profile")
    texts = {key: value if isinstance(value, str) else json.dumps(value) for key, value in arguments(event).items()}
    return Span(name=event["name"] or "unnamed", start_ps=start, duration_ps=duration, arguments=texts)


def _picoseconds(microseconds: float) -> int:
    """Exact, where multiplying a float since 1970 would be off by a fraction of a microsecond."""
    return microseconds * 10**6 if isinstance(microseconds, int) else round(Fraction(repr(microseconds)) * 10**6)
