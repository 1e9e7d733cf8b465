"""A run's own folder, and the clearing of what killed runs left."""

import contextlib
import itertools
import os
import secrets
from collections.abc import Iterator
from pathlib import Path

from filelock import FileLock, Timeout

from harness.files import cache_folder
from harness.hosts.leftovers import remove_drafts, remove_folder, runs_folder, sweep
from harness.hosts.variables import OWNER

_LEASE = ".lease"


class Scratch:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.owner = folder.name
        self._numbers = itertools.count()

    def new_folder(self) -> Path:
        """Its name is short, since Unix sockets and Windows paths have little room."""
        folder = self.folder / str(next(self._numbers))
        folder.mkdir()
        return folder


@contextlib.contextmanager
def open_scratch() -> Iterator[Scratch]:
    """While it is open, every process that this one starts is marked as the run's. So: one at a time in a process."""
    runs_folder().mkdir(parents=True, exist_ok=True)
    folder = runs_folder() / secrets.token_hex(4)
    lease = FileLock(folder.with_suffix(_LEASE))
    with FileLock(runs_folder() / "clearing.lock"):
        _clear_dead_runs()
        lease.acquire()
    outer = os.environ.get(OWNER)
    os.environ[OWNER] = folder.name
    try:
        folder.mkdir()
        yield Scratch(folder)
    finally:
        del os.environ[OWNER]
        if outer:
            os.environ[OWNER] = outer
        _clear(lease)


def _clear_dead_runs() -> None:
    for path in runs_folder().glob("[0-9a-f]" * 8 + _LEASE):
        with contextlib.suppress(Timeout, PermissionError):
            lease = FileLock(path)
            lease.acquire(blocking=False)
            _clear(lease)
            remove_drafts([cache_folder(), *cache_folder().iterdir()])


def _clear(lease: FileLock) -> None:
    folder = Path(lease.lock_file).with_suffix("")
    sweep(folder.name)
    remove_folder(folder)
    lease.release()
    if folder.exists():
        Path(lease.lock_file).touch()  # So that the next run tries again.
    else:
        with contextlib.suppress(OSError):
            Path(lease.lock_file).unlink()
