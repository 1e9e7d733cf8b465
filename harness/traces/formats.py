"""Tells a trace file's format, and picks its reader."""

import json
import re
import zlib
from pathlib import Path

from harness.traces.chrome import GZIP_MAGIC, read_chrome
from harness.traces.content import Content, Format, Undecodable
from harness.traces.trace_proto import read_trace
from harness.traces.xplane import read_xplane

_SUFFIXES = {
    "xplane.pb": Format.XPLANE,
    "xplane.riegeli": Format.XPLANE,
    "trace.json.gz": Format.TRACE_JSON,
    "trace": Format.TRACE,
}
_JSON_NAME = re.compile(r"\.json(_\d+)?(\.gz)?$|timeline", re.IGNORECASE)
_TIMELINE_SIGN = re.compile(r'"Allocators"| Compute"|"Op (scheduling|execution) threads|"cat":\s*"Op"')
_HEAD_BYTES = 8192


def decode(format: Format, data: bytes, canary: str | None) -> Content:
    """Raises Undecodable, or BadInput past a limit."""
    match format:
        case Format.XPLANE:
            return read_xplane(data, canary)
        case Format.TRACE:
            return read_trace(data, canary)
        case Format.TRACE_JSON if data and not data.startswith(GZIP_MAGIC):
            raise Undecodable("it is not gzipped, though its name says so")
        case Format.TRACE_JSON | Format.TIMELINE:
            return read_chrome(data, canary)


def split_name(name: str) -> tuple[str, Format | None]:
    """The host and the format that a file's name stands for, as viewers read it."""
    for suffix, format in _SUFFIXES.items():
        if name == suffix or name.endswith(f".{suffix}"):
            return name.removesuffix(suffix).removesuffix("."), format
    return name, None


def may_be_trace(name: str) -> bool:
    return bool(split_name(name)[1] or _JSON_NAME.search(name))


def format_of(path: Path, *, in_run: bool) -> Format | None:
    """None for a file that is something else. People give timelines any name, so those are told by their start."""
    _, format = split_name(path.name)
    if format is None:
        return Format.TIMELINE if _is_timeline(path) else None
    # Many tools write a `*.trace`. The profiler's starts with its devices, field 1.
    if format is Format.TRACE and not in_run and not _head(path).startswith(b"\n"):
        return Format.TIMELINE if _is_timeline(path) else None
    return format


def _is_timeline(path: Path) -> bool:
    head = _head(path)
    if head.startswith(GZIP_MAGIC):
        try:
            head = zlib.decompressobj(wbits=31).decompress(head, _HEAD_BYTES)
        except zlib.error:
            return False
    text = head.decode(json.detect_encoding(head), "replace").lstrip()
    is_chrome = text.startswith("{") and '"traceEvents"' in text
    return is_chrome and ("timeline" in path.name.lower() or bool(_TIMELINE_SIGN.search(text)))


def _head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_HEAD_BYTES)
