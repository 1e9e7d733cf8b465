"""Ends whatever a job left running, even after the harness itself was killed."""

import contextlib
import os
import shutil
import stat
import time
from collections.abc import Iterable
from pathlib import Path

import psutil

from harness.files import DRAFT, cache_folder
from harness.hosts.process import kill_all
from harness.hosts.variables import OWNER

_ENGINE_USED = "engine-used"
_ROUNDS = 20


def runs_folder() -> Path:
    """Holds a scratch folder for each live run, named by its id."""
    return cache_folder() / "runs"


def note_engine_use() -> None:
    """Call it before making a container, so that only runs that used the engine ask it for leftovers."""
    if (owner := os.environ.get(OWNER)) and _engine_note(owner).parent.is_dir():
        _engine_note(owner).touch()


def sweep(owner: str) -> None:
    """`owner` is a run's id, or `RUN/JOB`."""
    for _ in range(_ROUNDS):  # One of them may start another before it dies.
        if not (alive := [process for process in psutil.process_iter() if _belongs(process, owner)]):
            break
        kill_all(alive)
        time.sleep(0.05)
    if _engine_note(owner).exists():
        from harness.hosts.docker.sweep import remove_leftovers  # The docker package is slow to import.

        remove_leftovers(owner)


def remove_folder(folder: Path) -> None:
    """Remove scratch space, read-only parts included. What cannot be removed now is left for the next run."""
    shutil.rmtree(folder, ignore_errors=True)
    if not folder.exists():
        return
    for parent, folders, files in os.walk(folder):
        # Only Windows minds a read-only file; elsewhere it may be a hard link whose mode others share.
        for path in (Path(parent, name) for name in ([*folders, *files] if os.name == "nt" else folders)):
            with contextlib.suppress(OSError):
                if not path.is_symlink():
                    path.chmod(stat.S_IRWXU)
    shutil.rmtree(folder, ignore_errors=True)


def remove_drafts(folders: Iterable[Path]) -> None:
    """Remove the files that `write_atomically` was writing in these folders when its process was killed."""
    for folder in folders:
        with contextlib.suppress(OSError, ValueError, OverflowError):
            for draft in folder.glob(f".*{DRAFT}"):
                if not psutil.pid_exists(int(draft.name.removesuffix(DRAFT).rpartition(".")[2])):
                    draft.unlink()


def _engine_note(owner: str) -> Path:
    return runs_folder() / owner.partition("/")[0] / _ENGINE_USED


def _belongs(process: psutil.Process, owner: str) -> bool:
    try:
        mark = process.environ().get(OWNER, "")
    except (psutil.Error, OSError):
        return False
    return process.pid != os.getpid() and f"{mark}/".startswith(f"{owner}/")
