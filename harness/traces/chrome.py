"""Reads Chrome's trace format, which `HOST.trace.json.gz` and TF1 timelines share."""

import gzip
import io
import zlib
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import IO, Any, cast

from harness.errors import BadInput
from harness.traces import limits
from harness.traces.content import Content, Undecodable, as_text, carries
from harness.traces.json_stream import trace_entries

GZIP_MAGIC = b"\x1f\x8b"
_BEST_COMPRESSION = 1032


def read_chrome(data: bytes, canary: str | None) -> Content:
    names: dict[str, str] = {}
    counts: Counter[str] = Counter()
    found = malformed = False
    for entry in entries(data, limits.DECOMPRESSED_BYTES):
        if is_event(entry):
            counts[str(entry.get("pid"))] += 1
            found = found or bool(canary and carries(canary, [entry["name"], *arguments(entry).values()]))
        elif entry.get("ph") == "X":
            malformed = True
        elif entry.get("ph") == "M" and entry.get("name") == "process_name":
            names[str(entry.get("pid"))] = as_text(arguments(entry).get("name"))
        limits.check_tracks(max(len(names), len(counts)))
    if malformed and not counts:
        raise Undecodable("none of its events has a name, and a number for its time")
    events: Counter[str] = Counter()
    for process in names.keys() | counts.keys():
        events[names.get(process, "")] += counts[process]
    return Content(events=events, canary=found)


def is_event(entry: Mapping[str, Any]) -> bool:
    """Whether the entry is a span of work, and not a label, a counter or an arrow."""
    return entry.get("ph") == "X" and isinstance(entry.get("name"), str) and is_time(entry.get("ts"))


def is_time(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) < 2**64


def arguments(entry: Mapping[str, Any]) -> Mapping[str, Any]:
    args = entry.get("args")
    return args if isinstance(args, dict) else {}


def entries(data: bytes, limit: int) -> Iterator[dict[str, Any]]:
    """The entries of a plain or gzipped file, which may unpack to `limit` bytes."""
    try:
        if data.startswith(GZIP_MAGIC):
            _check_unpacked_size(data, limit)
            yield from trace_entries(_unpacked(data))
        elif data:
            yield from trace_entries(io.BytesIO(data))
    except EOFError:
        raise Undecodable("it is cut short") from None
    except (gzip.BadGzipFile, zlib.error):
        raise Undecodable("its gzip data is damaged") from None


def _unpacked(data: bytes) -> IO[bytes]:
    return cast("IO[bytes]", gzip.GzipFile(fileobj=io.BytesIO(data)))


def _check_unpacked_size(data: bytes, limit: int) -> None:
    """Unpacking is far quicker than parsing, so the refusal comes first."""
    if len(data) * _BEST_COMPRESSION <= limit:
        return
    with _unpacked(data) as file:
        while file.read(2**20):
            if file.tell() > limit:
                raise BadInput(f"it unpacks to more than the limit of {limits.size_in_words(limit)}")
