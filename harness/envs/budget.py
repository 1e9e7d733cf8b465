"""Keeps the cache, and the downloads that it caused, within a disk budget."""

import contextlib
import os
import re
import shutil
import time
from pathlib import Path

from harness.envs.downloads import CacheBusy, remove_download
from harness.envs.ledger import Holding, Ledger
from harness.envs.locking import locked
from harness.envs.records import read_record, write_record
from harness.envs.shelf import Built, Shelf
from harness.envs.sizes import disk_use, parse_size
from harness.errors import BadInput

SETTING = "PROFMATRIX_DISK_BUDGET"
DEFAULT = "20GB"

MOST_ENVIRONMENTS = 64
"""Each is some 20,000 links, and building one again takes a second."""

OTHER_FOLDERS = (
    *("pythons", "candidates", "verdicts", "captures", "checks", "wine", "runs"),
    *("resolutions", "index", "interpreters", "images"),
)

_HEADROOM = 0.15
"""The share of the budget that is kept free, since the size of a download is known only once it is there."""
_REMEASURE_SECONDS = 120.0
_CANDIDATE_SECONDS = 24 * 3600.0


def configured_budget() -> int:
    try:
        return parse_size(os.environ.get(SETTING) or DEFAULT)
    except BadInput as error:
        raise BadInput(f"{SETTING}: {error}") from None


class Budget:
    def __init__(self, cache: Path, limit: int | None = None) -> None:
        self.limit = configured_budget() if limit is None else limit
        self._cache = cache
        self._shelf = Shelf(cache)
        self._ledger = Ledger(cache)
        self._lock = cache / "locks" / "budget.lock"

    def wait_for_eviction(self) -> None:
        """Call it before each build. Downloads go only while no installer runs, so builds would outpace eviction."""
        with locked(self._lock):
            pass

    def enforce(self) -> None:
        """Call it after each build. Where another thread or run is evicting, that one does the work."""
        with locked(self._lock, wait=False) as mine:
            if mine:
                use = self._use(_REMEASURE_SECONDS)
                self._ledger.note_use(use)
                self._evict(use, int(self.limit * (1 - _HEADROOM)))

    def shrink_to(self, size: int) -> int:
        """Evict until at most `size` bytes are in use, or nothing more can go. Returns the bytes in use."""
        with locked(self._lock):
            return self._evict(self._use(0), size)

    def _use(self, oldest: float) -> int:
        note = self._cache / "other-use.json"
        other = read_record(note)
        if not other or not 0 <= time.time() - other["at"] < oldest:
            self._drop_old_candidates()
            seen: set[int] = set()
            other = {"at": time.time(), "size": sum(disk_use(self._cache / name, seen) for name in OTHER_FOLDERS)}
            write_record(note, other)
        return int(other["size"]) + sum(each.size for each in self._evictable())

    def _evictable(self) -> list[Built | Holding]:
        """The least recently used first. A download is used with its environments, and so comes after them."""
        everything: list[Built | Holding] = [*self._shelf.all(), *self._ledger.holdings()]
        return sorted(everything, key=lambda each: each.used)

    def _evict(self, use: int, goal: int) -> int:
        waiting = self._evictable()
        surplus = sum(isinstance(each, Built) for each in waiting) - MOST_ENVIRONMENTS
        gone: list[Holding] = []
        for each in waiting:
            if use <= goal and (surplus <= 0 or isinstance(each, Holding)):
                continue
            try:
                removed = self._remove(each)
            except CacheBusy:
                goal = use  # Emptying the shelf would free little. The next build tries again.
                continue
            use -= each.size * removed
            if isinstance(each, Built):
                surplus -= removed
            elif removed:
                gone.append(each)
        if gone:
            self._ledger.drop(gone)
        return use

    def _remove(self, each: Built | Holding) -> bool:
        if isinstance(each, Built):
            return self._shelf.remove(each.key)
        if each.kind == "bytecode":
            # By name, so that a copied cache never reaches into its original.
            shutil.rmtree(self._cache / "bytecode" / each.path.name, ignore_errors=True)
            return True
        with contextlib.suppress(OSError):
            return remove_download(each)
        return False

    def _drop_old_candidates(self) -> None:
        for folder in (self._cache / "candidates").glob("*"):
            with contextlib.suppress(OSError):
                if re.fullmatch(r"[0-9a-f]{20,64}", folder.name) and (
                    time.time() - folder.stat().st_mtime > _CANDIDATE_SECONDS
                ):
                    shutil.rmtree(folder)
