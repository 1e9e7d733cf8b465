"""Reads `HOST.xplane.pb`, one small piece at a time."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from harness.traces import wire
from harness.traces.content import Content, Undecodable, as_text, carries, may_carry
from harness.traces.limits import check_tracks
from harness.traces.schema import message

_PLANES, _ERRORS, _WARNINGS, _HOSTS = 1, 2, 3, 4
_NAME, _LINES = 2, 3
_Tables, _Line = message("XPlaneTables"), message("XLine")
_LineCount, _LineColumns = message("XLineCount"), message("XLineColumns")
# The overview page wants a root event with a step number, or one that the profiler has already named as a step.
_STEP_MARKERS = ({b"_r", b"step_num"}, {b"step_name"})
_STEP_STATS = frozenset().union(*_STEP_MARKERS)


@dataclass(kw_only=True)
class _Plane:
    """What is gathered from a plane's tables before its events are read. Metadata alone proves nothing."""

    name: str = ""
    described: bool = False
    lines: list[memoryview] = field(default_factory=list)
    canary_events: set[int] = field(default_factory=set)
    canary_references: set[int] = field(default_factory=set)
    step_stats: dict[bytes, int] = field(default_factory=dict)


def read_xplane(data: bytes, canary: str | None) -> Content:
    events: Counter[str] = Counter()
    notes: dict[int, dict[str, None]] = {_ERRORS: {}, _WARNINGS: {}, _HOSTS: {}}
    found = steps = False
    for number, part, _ in wire.fields(memoryview(data)):
        if number == _PLANES:
            plane = _read_plane(part, None if found else canary)
            events[plane.name] += 0
            for count, piece in _pieces_of_lines(plane):
                events[plane.name] += count
                found = found or bool(canary and _has_canary(plane, piece, canary))
                steps = steps or _has_step_marker(plane, piece)
        elif number in notes:
            notes[number][as_text(bytes(part))] = None
    if data and not events and not any(notes.values()):
        raise Undecodable("it holds nothing that an xplane has")
    errors, warnings = tuple(notes[_ERRORS]), tuple(notes[_WARNINGS])
    return Content(events=events, canary=found, step_markers=steps, errors=errors, warnings=warnings)


def _read_plane(data: memoryview, canary: str | None) -> _Plane:
    """Writers put the name and the lines first. Those are only sliced, and protobuf reads all that follows."""
    plane, rest = _Plane(), data
    for number, part, after in wire.fields(data):
        if number > _LINES:
            break
        rest = after
        if number == _NAME:
            plane.name = as_text(bytes(part))
        elif number == _LINES and part:
            plane.lines.append(part)
    pieces = []
    for tables, piece in wire.pieces(_Tables, rest):
        plane.name = as_text(tables.name) or plane.name
        plane.lines += map(memoryview, filter(None, tables.lines))
        check_tracks(len(plane.lines))
        plane.described = plane.described or bool(tables.event_metadata)
        _note_stats(plane, tables.stat_metadata, canary)
        pieces.append(piece)
    if canary:
        _note_events(plane, pieces, canary)
    return plane


def _note_stats(plane: _Plane, table: Any, canary: str | None) -> None:
    """This table holds the names of stats, and also text that several stats share as their value."""
    for entry in table:
        name = entry.value.name
        if name in _STEP_STATS:
            plane.step_stats[name] = entry.key
        if canary and carries(canary, [name]):
            plane.canary_references.add(entry.key)


def _note_events(plane: _Plane, tables: Sequence[memoryview], canary: str) -> None:
    for piece in tables:
        if not plane.canary_references and not may_carry(canary, piece):
            continue
        for entry in wire.decode(_Tables, piece).event_metadata:
            kind = entry.value
            texts = [kind.name, kind.display_name, *kind.stats.texts]
            if carries(canary, texts) or not plane.canary_references.isdisjoint(kind.stats.references):
                plane.canary_events.add(entry.key)


def _pieces_of_lines(plane: _Plane) -> list[tuple[int, memoryview]]:
    """Each piece that has events, with their number. The starts of all lines come first, so that a search ends soon."""
    found = []
    for line in plane.lines:
        for place, (decoded, piece) in enumerate(wire.pieces(_LineCount, line)):
            if decoded.events and not plane.described:
                raise Undecodable("its events have no names")
            if decoded.events:
                found.append((place, len(decoded.events), piece))
    return [(count, piece) for _, count, piece in sorted(found, key=lambda each: each[0])]


def _has_canary(plane: _Plane, piece: memoryview, canary: str) -> bool:
    spelled_out = may_carry(canary, piece)
    if not (spelled_out or plane.canary_events or plane.canary_references):
        return False
    events = wire.decode(_LineColumns, piece).events
    return (
        _overlap(plane.canary_events, events.metadata_ids)
        # Writers leave out an id of 0, so the column does not show it.
        or (0 in plane.canary_events and any(not event.metadata_id for event in wire.decode(_LineCount, piece).events))
        or _overlap(plane.canary_references, events.stats.references)
        or (spelled_out and carries(canary, events.stats.texts))
    )


def _has_step_marker(plane: _Plane, piece: memoryview) -> bool:
    markers = [
        {plane.step_stats[name] for name in names} for names in _STEP_MARKERS if names <= plane.step_stats.keys()
    ]
    if not markers:
        return False
    present = set(wire.decode(_LineColumns, piece).events.stats.metadata_ids)
    return any(
        marker <= {stat.metadata_id for stat in event.stats}
        for marker in markers
        if marker <= present
        for event in wire.decode(_Line, piece).events
    )


def _overlap(wanted: set[int], column: Sequence[int]) -> bool:
    return bool(wanted) and not wanted.isdisjoint(column)
