"""Yields the entries of a Chrome trace one at a time, since `json.load` needs ten times the file's size."""

import io
import json
import re
from collections.abc import Iterator
from typing import IO, Any

from harness.errors import BadInput
from harness.traces import limits
from harness.traces.content import Undecodable

_CHUNK = 2**18
_SPACE = re.compile(r"[ \t\r\n]*")
# Old releases write names into JSON unescaped, control characters included.
_DECODER = json.JSONDecoder(strict=False)


def trace_entries(file: IO[bytes]) -> Iterator[dict[str, Any]]:
    """The objects in `traceEvents`, or in a bare list. Raises at the end if the rest of the file is not whole."""
    with io.TextIOWrapper(file, encoding=json.detect_encoding(_head(file)), errors="replace", newline="") as text:
        stream = _Stream(text)
        yield from _entries(stream) if stream.peek() == "[" else _entries_in_object(stream)
        if stream.peek():
            raise Undecodable("more text follows the end of its JSON")


def _head(file: IO[bytes]) -> bytes:
    head = file.read(4)
    file.seek(0)
    return head


class _Stream:
    def __init__(self, file: IO[str]) -> None:
        self._file = file
        self._text = ""
        self._position = 0

    def peek(self) -> str:
        """The next character that is not a space, or nothing at the end."""
        while True:
            if space := _SPACE.match(self._text, self._position):
                self._position = space.end()
            if self._position < len(self._text) or not self._read(_CHUNK):
                return self._text[self._position : self._position + 1]

    def take(self, allowed: str) -> str:
        found = self.peek()
        if not found or found not in allowed:
            raise Undecodable("it is not valid JSON" if found else "it is cut short")
        self._position += 1
        return found

    def items(self, opening: str, closing: str) -> Iterator[None]:
        """Pauses at the start of each item of a list or an object."""
        self.take(opening)
        if self.peek() == closing:
            self.take(closing)
            return
        yield
        while self.take("," + closing) == ",":
            yield

    def value(self) -> Any:
        self.peek()
        if len(self._text) - self._position < _CHUNK // 4:
            self._read(_CHUNK)  # Otherwise a number could be cut in two, and its first half would decode.
        while True:
            try:
                value, self._position = _DECODER.raw_decode(self._text, self._position)
            except RecursionError:
                raise BadInput("its JSON is nested too deeply; 500 levels can always be read") from None
            except ValueError as error:
                self._read_on_after(error)
            else:
                return value

    def _read_on_after(self, error: ValueError) -> None:
        held = len(self._text) - self._position
        wants_more = isinstance(error, json.JSONDecodeError) and (
            error.pos > len(self._text) - len("-Infinity") or error.msg.startswith("Unterminated string")
        )
        if not wants_more:
            raise Undecodable("it is not valid JSON")
        if held >= limits.JSON_VALUE_CHARACTERS:
            limit = limits.size_in_words(limits.JSON_VALUE_CHARACTERS)
            raise BadInput(f"one value in its JSON is larger than the limit of {limit}")
        if not self._read(min(max(held, _CHUNK), limits.JSON_VALUE_CHARACTERS - held)):
            raise Undecodable("it is cut short")

    def _read(self, size: int) -> bool:
        if more := self._file.read(size):
            self._text, self._position = self._text[self._position :] + more, 0
        return bool(more)


def _entries(stream: _Stream) -> Iterator[dict[str, Any]]:
    for _ in stream.items("[", "]"):
        if not isinstance(entry := stream.value(), dict):
            raise Undecodable("its JSON is not a list of trace events")
        yield entry


def _entries_in_object(stream: _Stream) -> Iterator[dict[str, Any]]:
    lists = 0
    for _ in stream.items("{", "}"):
        key = stream.value()
        stream.take(":")
        if not isinstance(key, str):
            raise Undecodable("it is not valid JSON")
        if key == "traceEvents" and stream.peek() == "[":
            lists += 1
            yield from _entries(stream)
        else:
            stream.value()
    if lists != 1:
        raise Undecodable("its JSON does not have one list of `traceEvents`")
