"""Reads the `Trace` proto of `local.trace`, `HOST.trace` and `trace`."""

from collections import Counter

from harness.traces import wire
from harness.traces.content import Content, Undecodable, as_text, carries, may_carry
from harness.traces.limits import check_tracks
from harness.traces.schema import message

_Trace = message("Trace")


def read_trace(data: bytes, canary: str | None) -> Content:
    names: dict[int, str] = {}
    counts: Counter[int] = Counter()
    found = named = False
    for trace, piece in wire.pieces(_Trace, memoryview(data)):
        names.update((entry.key, as_text(entry.value.name)) for entry in trace.devices)
        counts.update(event.device_id for event in trace.events)
        check_tracks(max(len(names), len(counts)))
        named = named or any(event.name for event in trace.events)
        if canary and not found and may_carry(canary, piece):
            found = any(carries(canary, [event.name, *(arg.value for arg in event.args)]) for event in trace.events)
    if data and not names:
        raise Undecodable("it names no device, as every Trace proto does")
    if counts and (not named or names.keys().isdisjoint(counts)):
        raise Undecodable("its events have no names, or belong to none of its devices")
    events: Counter[str] = Counter()
    for device in names.keys() | counts.keys():
        events[names.get(device, "")] += counts[device]
    return Content(events=events, canary=found)
