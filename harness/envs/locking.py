"""Locks between threads and between runs. The system frees a file lock when its holder is killed."""

import contextlib
import secrets
import shutil
import threading
from collections.abc import Hashable, Iterator
from pathlib import Path


@contextlib.contextmanager
def locked(path: Path, *, wait: bool = True) -> Iterator[bool]:
    """Gives whether the lock is held, which it always is with `wait`."""
    import filelock  # Slow to import, and a run with nothing to build needs no lock.

    path.parent.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(path, thread_local=False)
    with contextlib.suppress(filelock.Timeout):
        lock.acquire(blocking=wait, poll_interval=0.01)
    try:
        yield lock.is_locked
    finally:
        lock.release()


@contextlib.contextmanager
def work_folder(parent: Path) -> Iterator[Path]:
    """A private folder that is removed afterwards, along with those that killed runs left."""
    for left in parent.glob("[0-9a-f]" * 20):
        with locked(left.with_suffix(".lock"), wait=False) as abandoned:
            if abandoned:
                shutil.rmtree(left, ignore_errors=True)
        if abandoned:
            remove_lock(left.with_suffix(".lock"))
    folder = parent / secrets.token_hex(10)
    with contextlib.ExitStack() as held:
        held.callback(remove_lock, folder.with_suffix(".lock"))
        held.enter_context(locked(folder.with_suffix(".lock")))
        held.callback(shutil.rmtree, folder, ignore_errors=True)
        folder.mkdir(mode=0o700)
        yield folder


def remove_lock(path: Path) -> None:
    """Only for a lock whose name is never used again."""
    with contextlib.suppress(OSError):  # Windows refuses while another run has it open.
        path.unlink()


class Turns:
    """A thread lock for each key, so that work wanted by many threads is done by the first."""

    def __init__(self) -> None:
        self._locks: dict[Hashable, threading.Lock] = {}

    def __call__(self, key: Hashable) -> threading.Lock:
        return self._locks.setdefault(key, threading.Lock())
