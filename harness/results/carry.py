"""Copies a cell's evidence to lie beside merged results. It never replaces or deletes anything."""

import itertools
import shutil
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath

from harness.files import digest_of_files


def carry(evidence: Sequence[str], source: Path, out: Path) -> tuple[str, ...]:
    """Returns the paths, now relative to `out`, of those that were found under `source`. Both folders are resolved."""
    found = [path for path in evidence if _lies_in(source, path) and not out.is_relative_to(source / path)]
    if source == out:
        return tuple(found)
    prefixes = itertools.chain([""], (f"merged-{number}/" for number in itertools.count(2)))
    prefix = next(each for each in prefixes if all(_has_room(source / path, out / (each + path)) for path in found))
    for path in found:
        _copy(source / path, out / (prefix + path))
    return tuple(prefix + path for path in found)


def _lies_in(folder: Path, path: str) -> bool:
    """A results file may come from anywhere, so its paths and links must not reach other files of this machine."""
    spelled = PureWindowsPath(path)
    if spelled.anchor or ".." in spelled.parts:
        return False
    try:
        return (folder / path).resolve(strict=True) == folder / path
    except (OSError, ValueError, RuntimeError):
        return False


def _has_room(source: Path, place: Path) -> bool:
    nearest = next(each for each in (place, *place.parents) if each.exists() or each.is_symlink())
    if nearest.is_symlink() or nearest.resolve() != nearest:
        return False
    return digest_of_files(source) == digest_of_files(place) if nearest == place else nearest.is_dir()


def _copy(source: Path, place: Path) -> None:
    if source.is_symlink() or place.exists():
        return
    if source.is_dir():
        place.mkdir(parents=True)
        for child in source.iterdir():
            _copy(child, place / child.name)
    elif source.is_file():
        place.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, place)
