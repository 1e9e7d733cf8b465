"""Measures and prunes a whole cache. Only entries with the names that the harness gives are ever removed."""

import contextlib
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from harness.envs.budget import OTHER_FOLDERS, Budget
from harness.envs.ledger import Ledger
from harness.envs.locking import locked
from harness.envs.shelf import Shelf
from harness.envs.sizes import disk_use
from harness.results.file import RESULTS_FILE

_KEY = "[0-9a-f]{20}"
# In the order in which they go: the cheapest to get again first.
_STORED = {"captures": rf"{_KEY}(\.gone)?", "verdicts": rf"{_KEY}(\.gone)?"}
_WHEN_IDLE = {
    "checks": r"[a-z0-9-]+-[0-9a-f]{8}(\.gone)?",
    "candidates": r"[0-9a-f]{20,64}(\.gone)?",
    "bytecode": rf"{_KEY}(\.gone)?",
    "pythons": rf"({_KEY}|{_KEY}-downloads)(\.gone)?",
    **dict.fromkeys(("resolutions", "index", "interpreters", "images"), rf"{_KEY}\.json"),
}


@dataclass(frozen=True, kw_only=True)
class Part:
    name: str
    entries: int
    size: int


def measure(cache: Path) -> list[Part]:
    """Real disk use. A file with several links counts once, and not at all if the user had downloaded it."""
    seen: set[int] = set()
    downloads = [each.path for each in Ledger(cache).holdings() if each.kind == "download" and each.path.exists()]
    own = sum(disk_use(each, shared=False) for each in (cache / "envs").glob("*"))
    parts = [
        Part(name="environments", entries=len(Shelf(cache).all()), size=own),
        Part(name="downloads", entries=len(downloads), size=sum(disk_use(each, seen) for each in downloads)),
    ]
    for name in ("bytecode", *OTHER_FOLDERS):
        entries = [each for each in (cache / name).glob("*") if each.suffix not in (".lock", ".lease")]
        parts.append(Part(name=name, entries=len(entries), size=sum(disk_use(each, seen) for each in entries)))
    return parts


def prune(cache: Path, size: int) -> None:
    """Bring the cache down to `size` bytes, as far as what is in use allows."""
    shelf = Shelf(cache)
    shelf.clear_leftovers()
    excess = Budget(cache, size).shrink_to(size) - size
    idle = not shelf.all() and not _is_run_live(cache)
    for name, pattern in (_STORED | _WHEN_IDLE if idle else _STORED).items():
        for entry in _oldest_first(cache / name, pattern):
            if size and excess <= 0:
                return
            if name != "checks" or (entry / RESULTS_FILE).exists():
                excess -= disk_use(entry)
                _remove(entry)


def _oldest_first(folder: Path, pattern: str) -> list[Path]:
    found = []
    for entry in folder.glob("*"):
        with contextlib.suppress(OSError):
            if re.fullmatch(pattern, entry.name) and not entry.is_symlink() and entry.is_dir() != ("json" in pattern):
                found.append((entry.stat().st_mtime, entry))
    return [entry for _, entry in sorted(found)]


def _remove(entry: Path) -> None:
    with contextlib.suppress(FileNotFoundError):
        if entry.is_file():
            entry.unlink()
        else:  # Renamed first, so that no run meets half of it.
            aside = entry.with_suffix(".gone")
            if aside != entry:
                shutil.rmtree(aside, ignore_errors=True)
            shutil.rmtree(entry.rename(aside), ignore_errors=True)


def _is_run_live(cache: Path) -> bool:
    for lease in (cache / "runs").glob("*.lease"):
        with locked(lease, wait=False) as abandoned:
            if not abandoned:
                return True
    return False
