"""Gathers a cell's evidence, and copies it to where the user reads it."""

import contextlib
import json
import shutil
from collections.abc import Sequence
from pathlib import Path

from harness.files import write_atomically
from harness.results.scrub import scrub
from harness.run.job import Attempt, Job
from harness.run.shelf import link_tree

_MANIFEST = ".written.json"


def gather(job: Job, attempts: Sequence[Attempt], deciding: Attempt, folder: Path) -> None:
    """The deciding attempt's files go at the top of `folder`, and the others' in `attempt-N`."""
    for number, attempt in enumerate(attempts, 1):
        place = folder if attempt is deciding else folder / f"attempt-{number}"
        for source in attempt.folders:
            link_tree(source, place)
        if attempt.log:
            write_atomically(place / f"{attempt.outcome.stage}.log", attempt.log)
    for role, lock in job.locks.items():
        if lock.text:
            write_atomically(folder / f"{role}.lock.txt", lock.text)
    for log in list(folder.rglob("*.log")):
        write_atomically(log, scrub(log.read_text(encoding="utf-8", errors="replace")))


def deliver(source: Path, folder: Path) -> list[str]:
    """Copy `source` over what an earlier run delivered to `folder`, and nothing else. Returns the top-level names."""
    _withdraw(folder)
    paths = [path for path in sorted(source.rglob("*")) if not path.is_symlink()]
    names = [path.relative_to(source).as_posix() for path in paths]
    write_atomically(folder / _MANIFEST, json.dumps(names))
    for path, name in zip(paths, names, strict=True):
        if path.is_dir():
            (folder / name).mkdir(exist_ok=True)
        elif path.is_file():
            shutil.copyfile(path, folder / name)
    return [name for name in names if "/" not in name]


def _withdraw(folder: Path) -> None:
    try:
        names = json.loads((folder / _MANIFEST).read_bytes())
    except (OSError, ValueError):
        return
    for path in (folder / name for name in reversed(names)):
        with contextlib.suppress(OSError):  # Such as a folder that the user has put something in.
            if path.resolve().is_relative_to(folder.resolve()):
                path.rmdir() if path.is_dir() else path.unlink()
