"""Amounts of disk: reading them, showing them and measuring them."""

import contextlib
import os
import re
from pathlib import Path

from harness.errors import BadInput

_PREFIXES = ("", "k", "m", "g", "t")


def parse_size(text: str) -> int:
    """Bytes, from text such as `20GB`, `1.5 g` or `512MiB`."""
    found = re.fullmatch(r"(\d{1,15}(?:\.\d+)?) *(?:([kmgt])(i)?)?b?", text.strip().lower())
    if not found:
        raise BadInput(f"{text!r} is not a size such as 20GB or 500MB")
    return int(float(found[1]) * (1024 if found[3] else 1000) ** _PREFIXES.index(found[2] or ""))


def show_size(size: int) -> str:
    power = min((len(str(size)) - 1) // 3, len(_PREFIXES) - 1)
    return f"{size / 1000**power:.1f} {_PREFIXES[power].upper()}B" if power else f"{size} B"


def disk_use(path: Path, seen: set[int] | None = None, *, shared: bool = True) -> int:
    """The bytes that a tree takes. Files in `seen` are not counted again, nor hard-linked ones unless `shared`."""
    seen = set() if seen is None else seen
    total, waiting = 0, [str(path)]
    while waiting:
        with contextlib.suppress(OSError):  # Another run may be removing it.
            status = os.lstat(each := waiting.pop())
            is_folder = status.st_mode & 0o170000 == 0o040000
            if is_folder or status.st_nlink == 1 or (shared and status.st_ino not in seen):
                total += status.st_blocks * 512 if hasattr(status, "st_blocks") else status.st_size
            if is_folder:
                with os.scandir(each) as entries:
                    waiting += [entry.path for entry in entries]
            elif status.st_nlink > 1:
                seen.add(status.st_ino)
    return total
