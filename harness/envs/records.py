"""Small JSON files in the cache. One that is missing or damaged reads as absent."""

import json
from pathlib import Path
from typing import Any

from harness.files import write_atomically

HOUR = 3600.0


def read_record(path: Path) -> dict[str, Any] | None:
    try:
        record = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return None
    return record if isinstance(record, dict) else None


def write_record(path: Path, record: dict[str, Any]) -> None:
    write_atomically(path, json.dumps(record, default=str))


def stamp_of(path: str | Path) -> list[int] | None:
    """Changes whenever the file, or the list of a folder's entries, does."""
    try:
        status = Path(path).stat()
    except OSError:
        return None
    return [status.st_mtime_ns, status.st_size, status.st_ino]
