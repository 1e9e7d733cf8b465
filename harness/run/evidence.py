"""Gathers a cell's evidence, and copies it to where the user reads it."""

import contextlib
import json
import re
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from harness.files import digest_of, write_atomically
from harness.results.scrub import scrub
from harness.run.job import Attempt, Job
from harness.run.shelf import link_tree

_MANIFEST = ".written.json"
_UNPORTABLE = re.compile(r'[<>:"|?*\\\x00-\x1f]')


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
        if log.is_file() and not log.is_symlink():
            write_atomically(log, scrub(log.read_text(encoding="utf-8", errors="replace")))


def deliver(source: Path, folder: Path, notes: Mapping[str, str]) -> list[str]:
    """Put `source`, and the texts in `notes`, in place of what an earlier run delivered to `folder`, and nothing else.

    Returns the top-level names. Where the disk is full it leaves nothing, so that the results still have room.
    """
    _withdraw(folder)
    paths = {
        "/".join(map(_portable, path.relative_to(source).parts)): path
        for path in sorted(source.rglob("*"))
        if not path.is_symlink()
    }
    names = sorted({*paths, *notes})
    try:
        write_atomically(folder / _MANIFEST, json.dumps(names))
        for name, path in paths.items():
            if path.is_dir():
                (folder / name).mkdir(exist_ok=True)
            elif path.is_file():
                shutil.copyfile(path, folder / name)
        for name, text in notes.items():
            write_atomically(folder / name, text)
    except OSError:
        _withdraw(folder)
        raise
    return [name for name in names if "/" not in name]


def _portable(name: str) -> str:
    """Remote captures have colons in their names, which Windows and CI's artifact stores refuse."""
    return f"{digest_of(name)[:4]}_{_UNPORTABLE.sub('_', name)}" if _UNPORTABLE.search(name) else name


def _withdraw(folder: Path) -> None:
    try:
        paths = [folder / name for name in reversed(json.loads((folder / _MANIFEST).read_bytes()))]
    except (OSError, ValueError, TypeError):
        return
    for path in paths:
        with contextlib.suppress(OSError):  # Such as a folder that the user has put something in.
            if path.resolve().is_relative_to(folder.resolve()):
                path.rmdir() if path.is_dir() else path.unlink()
