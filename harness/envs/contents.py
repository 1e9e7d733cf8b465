"""The distributions in an environment, as their RECORD files tell."""

import csv
import os
from dataclasses import dataclass
from pathlib import Path

_BLOCK = 4096


@dataclass(frozen=True, kw_only=True)
class Distribution:
    name: str
    """Of its `.dist-info` folder."""
    origin: tuple[int, int] | None
    """Equal in all environments that are linked to one unpacked wheel. None where the files are copies."""
    files: list[list[str]]
    """Path, hash and size."""


def distributions_in(site_packages: Path) -> list[Distribution]:
    found = []
    for record in site_packages.glob("*.dist-info/RECORD"):
        status = record.with_name("METADATA").stat()
        rows = csv.reader(record.read_text(encoding="utf-8", errors="surrogateescape").splitlines())
        origin = (status.st_ino, status.st_mtime_ns) if status.st_nlink > 1 else None
        found.append(Distribution(name=record.parent.name, origin=origin, files=[row for row in rows if len(row) == 3]))
    return found


def own_size(distributions: list[Distribution]) -> int:
    """The bytes of folders and of copied files. Asking the disk about 20,000 links would take much longer."""
    folders = {os.path.dirname(row[0]) for each in distributions for row in each.files}  # noqa: PTH120
    copied = (int(row[2]) for each in distributions if not each.origin for row in each.files if row[2].isdigit())
    # Most folders have a parent or a `__pycache__` that RECORD does not show.
    return _BLOCK * len(folders) * 3 // 2 + sum(map(in_blocks, copied))


def in_blocks(size: int) -> int:
    return -(-size // _BLOCK) * _BLOCK
