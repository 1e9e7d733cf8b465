"""The account of what environments share: the downloads that they caused, and bytecode."""

import contextlib
import time
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from harness.envs.locking import locked
from harness.envs.records import read_record, write_record


@dataclass(frozen=True, kw_only=True)
class Holding:
    kind: Literal["download", "bytecode"]
    path: Path
    distribution: str
    """The name of the `.dist-info` folder that it serves."""
    size: int
    used: float = 0.0


class Ledger:
    def __init__(self, cache: Path) -> None:
        self._path = cache / "ledger.json"
        self._lock = cache / "locks" / "ledger.lock"

    def holdings(self) -> list[Holding]:
        return [Holding(**entry, path=Path(path)) for path, entry in self._read()["holdings"].items()]

    def peak(self) -> int:
        """The most bytes that were in use after any build."""
        return int(self._read()["peak"])

    def add(self, gains: Iterable[Holding], used: Collection[str] = ()) -> None:
        """Enter new holdings and growth, and mark those of the `used` distributions as just used."""
        now = time.time()
        with self._changing() as account:
            holdings = account["holdings"]
            for gain in gains:
                # Bytecode grows, while two builds may both see one download arrive.
                earlier = holdings.get(str(gain.path), {}).get("size", 0) if gain.kind == "bytecode" else 0
                entry = vars(replace(gain, size=earlier + gain.size, used=now))
                holdings[str(entry.pop("path"))] = entry
            for entry in holdings.values():
                if entry["distribution"] in used:
                    entry["used"] = now

    def drop(self, holdings: Iterable[Holding]) -> None:
        with self._changing() as account:
            for each in holdings:
                account["holdings"].pop(str(each.path), None)

    def note_use(self, size: int) -> None:
        if size > self.peak():
            with self._changing() as account:
                account["peak"] = max(size, account["peak"])

    @contextlib.contextmanager
    def _changing(self) -> Iterator[dict[str, Any]]:
        with locked(self._lock):
            account = self._read()
            yield account
            write_record(self._path, account)

    def _read(self) -> dict[str, Any]:
        return {"holdings": {}, "peak": 0} | (read_record(self._path) or {})
