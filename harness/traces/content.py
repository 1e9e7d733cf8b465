"""What a reader finds in one trace file, and the rules that all formats share."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import StrEnum

from harness.model import Device


class Format(StrEnum):
    XPLANE = "xplane"
    TRACE = "trace"
    TRACE_JSON = "trace-json"
    TIMELINE = "v1-timeline"


class Undecodable(ValueError):
    """The bytes are not a whole file of the format. Never leaves this package."""


@dataclass(frozen=True, kw_only=True)
class Content:
    events: Counter[str] = field(default_factory=Counter)
    """By the name of the plane, device or process that holds them, empty ones included."""
    canary: bool = False
    step_markers: bool | None = None
    """None for a format that does not keep them."""
    errors: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()


_DEVICE = re.compile(r"/(?:device:)?(gpu|tpu):(\d+)", re.IGNORECASE)
_EXECUTOR = re.compile(r"/job:(?!.*/(?:stream|memcpy))")
_ABSOLUTE_PATH = re.compile(r"(?:^|(?<=[\s='\"(]))(?:/|[A-Za-z]:[\\/]|\\\\)\S[^\n]*")
_SOURCE_LINE = re.compile(r"(?<!\S)\S*\.py(?::\d+|(?!\S))")


def device_of(label: str, format: Format) -> Device | None:
    """The kind of accelerator whose work is listed under `label`."""
    found = _DEVICE.search(label)
    # Under `/job:.../device:GPU:0` the host lists what it launched, even if CUPTI failed. Timelines may hold no more.
    if not found or (_EXECUTOR.search(label) and format is not Format.TIMELINE):
        return None
    return "gpu" if found[1].lower() == "gpu" else "tpu"


def device_name(label: str) -> str | None:
    """The accelerator that `label` mentions, as an xplane names it."""
    found = _DEVICE.search(label)
    return f"/device:{found[1].upper()}:{found[2]}" if found else None


def carries(canary: str, texts: Iterable[object]) -> bool:
    """Whether one of an event's names or arguments holds the canary, outside any path."""
    return any(canary in text and canary in _without_paths(text) for text in map(as_text, texts))


def may_carry(canary: str, data: memoryview) -> bool:
    """A quick test of undecoded bytes, which can only say no."""
    return canary.encode("utf-8", "replace") in bytes(data)


def as_text(value: object) -> str:
    """Names are read as bytes, since real captures hold some that are not UTF-8."""
    if isinstance(value, bytes):
        return value.decode("utf-8", "replace")
    return value if isinstance(value, str) else ""


def _without_paths(text: str) -> str:
    return _SOURCE_LINE.sub("\n", _ABSOLUTE_PATH.sub("\n", text))
