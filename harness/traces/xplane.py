"""Reads `HOST.xplane.pb`, one small piece at a time."""

from collections import Counter
from dataclasses import dataclass, field

from harness.traces import wire
from harness.traces.content import STEP_ARGUMENT, Content, Undecodable, as_text, carries
from harness.traces.limits import check_tracks
from harness.traces.schema import message

_PLANES, _ERRORS, _WARNINGS, _HOSTS = 1, 2, 3, 4
_NAME, _LINES, _EVENT_METADATA, _STAT_METADATA = 2, 3, 4, 5
_EventEntry, _StatEntry = message("XEventEntry"), message("XStatEntry")
_LineCount, _LineColumns = message("XLineCount"), message("XLineColumns")


@dataclass(frozen=True, kw_only=True)
class _Plane:
    """What is gathered from a plane's tables before its events are read. Metadata alone proves nothing."""

    name: str
    described: bool
    lines: list[memoryview] = field(default_factory=list)
    canary_events: set[int] = field(default_factory=set)
    canary_references: set[int] = field(default_factory=set)
    step_stats: set[int] = field(default_factory=set)


def read_xplane(data: bytes, canary: str | None) -> Content:
    events: Counter[str] = Counter()
    notes: dict[int, dict[str, None]] = {_ERRORS: {}, _WARNINGS: {}, _HOSTS: {}}
    found = steps = False
    for number, part in wire.fields(memoryview(data)):
        if number == _PLANES:
            plane = _read_tables(part, None if found else canary)
            count, found_here, steps = _read_events(plane, None if found else canary, steps)
            events[plane.name] += count
            found = found or found_here
            check_tracks(len(events))
        elif number in notes:
            notes[number][as_text(bytes(part))] = None
    if data and not events and not any(notes.values()):
        raise Undecodable("it holds nothing that an xplane has")
    return Content(
        events=events, canary=found, step_markers=steps, errors=tuple(notes[_ERRORS]), warnings=tuple(notes[_WARNINGS])
    )


def _read_tables(data: memoryview, canary: str | None) -> _Plane:
    parts: dict[int, list[memoryview]] = {_NAME: [], _LINES: [], _EVENT_METADATA: [], _STAT_METADATA: []}
    for number, part in wire.fields(data):
        if part and number in parts:
            parts[number].append(part)
    name = as_text(bytes(parts[_NAME][-1])) if parts[_NAME] else ""
    plane = _Plane(name=name, described=bool(parts[_EVENT_METADATA]), lines=parts[_LINES])
    for part in parts[_STAT_METADATA]:
        entry = wire.decode(_StatEntry, part)
        if entry.value.name == STEP_ARGUMENT.encode():
            plane.step_stats.add(entry.key)
        if canary and carries(canary, [entry.value.name]):
            plane.canary_references.add(entry.key)
    for part in parts[_EVENT_METADATA]:
        entry = wire.decode(_EventEntry, part)
        kind = entry.value
        if canary and (
            carries(canary, [kind.name, kind.display_name, *(stat.text for stat in kind.stats)])
            or any(stat.HasField("reference") and stat.reference in plane.canary_references for stat in kind.stats)
        ):
            plane.canary_events.add(entry.key)
    return plane


def _read_events(plane: _Plane, canary: str | None, steps: bool) -> tuple[int, bool, bool]:
    """How many events there are, whether one carries the canary, and whether a step marker has been seen."""
    count, found = 0, False
    for line in plane.lines:
        for decoded, piece in wire.pieces(_LineCount, line):
            count += len(decoded.events)
            found = found or bool(canary and _has_canary(plane, piece, canary))
            steps = steps or _has_step(plane, piece)
    if count and not plane.described:
        raise Undecodable("its events have no names")
    return count, found, steps


def _has_canary(plane: _Plane, piece: memoryview, canary: str) -> bool:
    spelled_out = canary.encode("utf-8", "replace") in bytes(piece)
    if not (spelled_out or plane.canary_events or plane.canary_references):
        return False
    events = wire.decode(_LineColumns, piece).events
    return (
        not plane.canary_events.isdisjoint(events.metadata_ids)
        # Writers leave out an id of 0, so the column does not show it.
        or (0 in plane.canary_events and any(not event.metadata_id for event in wire.decode(_LineCount, piece).events))
        or not plane.canary_references.isdisjoint(events.stats.references)
        or (spelled_out and carries(canary, events.stats.texts))
    )


def _has_step(plane: _Plane, piece: memoryview) -> bool:
    return bool(plane.step_stats) and not plane.step_stats.isdisjoint(
        wire.decode(_LineColumns, piece).events.stats.metadata_ids
    )
