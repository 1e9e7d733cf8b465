"""Finds the Python that the user works in, which is seldom the one that runs profmatrix."""

import importlib.util
import os
import sys
from collections.abc import Iterator
from pathlib import Path

from harness.errors import Lacking

_PROGRAMS = ("python.exe", "python3.exe") if sys.platform == "win32" else ("python", "python3")


def active_python() -> Path:
    for folder in _folders():
        if folder.is_absolute() and not _is_only_ours(folder):
            for program in (folder / name for name in _PROGRAMS):
                if os.path.isfile(program) and os.access(program, os.X_OK):  # noqa: PTH113 (it never raises)
                    return program
    raise Lacking("found no Python of yours to examine; activate your environment, or name it with --python")


def _folders() -> Iterator[Path]:
    for prefix in filter(None, map(os.environ.get, ("VIRTUAL_ENV", "CONDA_PREFIX"))):
        yield from (Path(prefix, "bin"), Path(prefix, "Scripts"), Path(prefix))
    yield from map(Path, os.get_exec_path())


def _is_only_ours(folder: Path) -> bool:
    """uvx and pipx put profmatrix's own environment first on the path. One that has something to profile is kept."""
    if sys.prefix == sys.base_prefix or os.path.realpath(folder.parent) != os.path.realpath(sys.prefix):
        return False
    return not any(map(importlib.util.find_spec, ("tensorflow", "jax", "tensorboard", "xprof")))
