"""Cuts a protobuf message into parts without copying it, so that a large file is never decoded whole."""

import itertools
import re
from collections.abc import Iterator
from typing import Any

from google.protobuf.message import DecodeError

from harness.traces.content import Undecodable
from harness.traces.limits import check_tracks

_PIECE_BYTES = 2**18
_GUESSES = 8
_FIXED_SIZES = {1: 8, 5: 4}
# How an event or a table's entry starts: field 4 or 5, a length, an id, then a field that an event's stat lacks.
_LIKELY_START = re.compile(
    rb"[\x22\x2a][\x80-\xff]{0,2}[\x01-\x7f](?:\x08[\x80-\xff]{0,9}[\x00-\x7f][\x10\x12\x1a]|\x10)"
)


def fields(data: memoryview) -> Iterator[tuple[int, memoryview, memoryview]]:
    """The number and bytes of each text or message field, and all that follows it."""
    position = count = 0
    while position < len(data):
        check_tracks(count := count + 1)
        number, start, position = _field_at(data, position)
        if start is not None:
            yield number, data[start:position], data[position:]


def pieces(kind: Any, data: memoryview) -> Iterator[tuple[Any, memoryview]]:
    """A message with many events as several small ones of the same kind, each with its bytes."""
    while data:
        decoded, size = _guess_piece(kind, data) or _walk_piece(kind, data)
        yield decoded, data[:size]
        data = data[size:]


def decode(kind: Any, data: memoryview) -> Any:
    try:
        return kind.FromString(data)
    except DecodeError as error:
        if "alloc failed" in str(error):  # protobuf has no other error for a lack of memory.
            raise MemoryError from None
        raise Undecodable("it is not valid protobuf") from None


def _guess_piece(kind: Any, data: memoryview) -> tuple[Any, int] | None:
    """Stepping over events in Python is slow. A guessed cut is safe, since only whole fields decode."""
    if len(data) <= _PIECE_BYTES:
        return decode(kind, data), len(data)
    for cut in itertools.islice(_LIKELY_START.finditer(data, _PIECE_BYTES, 2 * _PIECE_BYTES), _GUESSES):
        try:
            return decode(kind, data[: cut.start()]), cut.start()
        except Undecodable:
            continue
    return None


def _walk_piece(kind: Any, data: memoryview) -> tuple[Any, int]:
    size = 0
    while size < min(_PIECE_BYTES, len(data)):
        *_, size = _field_at(data, size)
    return decode(kind, data[:size]), size


def _field_at(data: memoryview, position: int) -> tuple[int, int | None, int]:
    """A field's number, where its bytes start (None for a number), and where it ends."""
    tag, position = _varint_at(data, position)
    number, wire_type, start = tag >> 3, tag & 7, None
    if number and wire_type == 2:
        size, start = _varint_at(data, position)
        end = start + size
    elif number and wire_type == 0:
        _, end = _varint_at(data, position)
    elif number and wire_type in _FIXED_SIZES:
        end = position + _FIXED_SIZES[wire_type]
    else:
        raise Undecodable("it is not valid protobuf")
    if end > len(data):
        raise Undecodable("it is cut short")
    return number, start, end


def _varint_at(data: memoryview, position: int) -> tuple[int, int]:
    value = shift = 0
    for byte in data[position : position + 10]:
        value |= (byte & 0x7F) << shift
        shift += 7
        if byte < 0x80:
            return value, position + shift // 7
    raise Undecodable("it is cut short")
