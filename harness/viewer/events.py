"""What a reply in the Trace Event format holds."""

import json
from collections import Counter
from dataclasses import dataclass
from typing import Any

from harness.model import Device
from harness.traces.content import Format, device_of


@dataclass(frozen=True, kw_only=True)
class Served:
    events: int
    device_events: int
    has_canary: bool


def read_events(text: str, canary: str | None, device: Device | None) -> Served | None:
    """None where `text` is not a trace. Names of processes and threads are not events, and hold no canary."""
    tally = _Tally(canary)
    try:
        trace = json.loads(text, object_hook=tally.take)
    except (ValueError, RecursionError):
        return None
    if not isinstance(trace.get("traceEvents") if isinstance(trace, dict) else trace, list):
        return None
    on_device = [
        pid for pid, name in tally.processes.items() if device and device_of(name, Format.TRACE_JSON) == device
    ]
    return Served(
        events=tally.events.total(),
        device_events=sum(tally.events[pid] for pid in on_device),
        has_canary=tally.has_canary,
    )


class _Tally:
    """Counts each event as it is parsed and then drops it, since a million of them would fill gigabytes."""

    def __init__(self, canary: str | None) -> None:
        self._canary = canary
        self.has_canary = False
        self.events: Counter[str] = Counter()
        self.processes: dict[str, str] = {}

    def take(self, item: dict[str, Any]) -> dict[str, Any] | None:
        if "ph" not in item:
            return item
        args = item["args"] if isinstance(item.get("args"), dict) else {}
        if item["ph"] != "M":
            self.events[str(item.get("pid"))] += 1
            if self._canary and not self.has_canary:
                self.has_canary = any(self._canary in str(text) for text in (item.get("name", ""), *args.values()))
        elif item.get("name") == "process_name":
            self.processes[str(item.get("pid"))] = str(args.get("name"))
        return None
