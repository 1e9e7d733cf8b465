"""Encodes a timeline in each format that some viewer opens."""

import gzip
import json
from collections.abc import Mapping, Sequence
from typing import Any

from harness.traces.chrome import is_time
from harness.traces.content import device_name
from harness.traces.schema import message
from harness.traces.timeline import Span, Timeline

_HOST_PLANE = "/host:CPU"


def as_trace_proto(timeline: Timeline) -> bytes:
    trace = message("Trace")()
    for device_id, process in enumerate(timeline.processes, 1):
        device = trace.devices.add(key=device_id, value={"id": device_id, "name": _bytes(process.name)}).value
        for resource_id, thread in enumerate(process.threads, 1):
            device.resources.add(key=resource_id, value={"id": resource_id, "name": _bytes(thread.name)})
            for span in thread.spans:
                trace.events.add(
                    device_id=device_id,
                    resource_id=resource_id,
                    name=_bytes(span.name),
                    timestamp_ps=span.start_ps,
                    duration_ps=span.duration_ps,
                    args=[{"key": _bytes(key), "value": _bytes(value)} for key, value in span.arguments.items()],
                )
    return bytes(trace.SerializeToString())


def as_trace_json(timeline: Timeline) -> bytes:
    """The one format that also keeps dataflow arrows and memory counters."""
    shifted = [
        {**entry, "ts": entry["ts"] - timeline.origin_us} if is_time(entry.get("ts")) else entry
        for entry in timeline.entries
    ]
    text = json.dumps({"displayTimeUnit": "ns", "traceEvents": shifted}, separators=(",", ":"))
    return gzip.compress(text.encode(), compresslevel=6, mtime=0)


def as_xplane(timeline: Timeline, host: str) -> bytes:
    """Viewers show only the host's plane and those of devices, so a process's name moves into those of its lines."""
    planes: dict[str, list[tuple[str, Sequence[Span]]]] = {_HOST_PLANE: []}
    for process in timeline.processes:
        lines = planes.setdefault(device_name(process.name) or _HOST_PLANE, [])
        lines += [(f"{process.name}, {thread.name}", thread.spans) for thread in process.threads]
    space = message("XSpace")(hosts=[_bytes(host)])
    for number, name in enumerate(sorted(planes, key=lambda name: (name == _HOST_PLANE, len(name), name))):
        _fill_plane(space.planes.add(id=number, name=_bytes(name)), planes[name])
    if 0 < (origin_ns := timeline.origin_us * 1000) < 2**64:
        # Where TensorFlow itself notes when a capture began.
        plane = space.planes.add(name=b"Task Environment", stats=[{"metadata_id": 1, "number": round(origin_ns)}])
        _fill_table(plane.stat_metadata, {"profile_start_time": 1})
    return bytes(space.SerializeToString())


def _fill_plane(plane: Any, lines: Sequence[tuple[str, Sequence[Span]]]) -> None:
    event_ids: dict[str, int] = {}
    stat_ids: dict[str, int] = {}
    for line_id, (name, spans) in enumerate(lines, 1):
        line = plane.lines.add(id=line_id, name=_bytes(name))
        for span in spans:
            line.events.add(
                metadata_id=event_ids.setdefault(span.name, len(event_ids) + 1),
                offset_ps=span.start_ps,
                duration_ps=span.duration_ps,
                stats=[
                    {"metadata_id": stat_ids.setdefault(key, len(stat_ids) + 1), "text": _bytes(value)}
                    for key, value in span.arguments.items()
                ],
            )
    _fill_table(plane.event_metadata, event_ids)
    _fill_table(plane.stat_metadata, stat_ids)


def _fill_table(table: Any, ids: Mapping[str, int]) -> None:
    for name, key in ids.items():
        table.add(key=key, value={"id": key, "name": _bytes(name)})


def _bytes(text: str) -> bytes:
    """Always valid UTF-8, as the viewers' protos demand."""
    return text.encode("utf-8", "replace")
