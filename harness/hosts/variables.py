"""The environment variables that code under test gets: a short allowed list, so no setting or token leaks in."""

import os
import sys
from pathlib import Path

OWNER = "PROFMATRIX_OWNER"
"""Marks every process and container of a job, so that they can be found after the harness is killed."""

LIBRARY_PATHS = ("LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH")

_MACHINE = (*LIBRARY_PATHS, "CUDA_VISIBLE_DEVICES", "CUDA_HOME", "CUDA_PATH", OWNER)
_WINDOWS = ("SYSTEMROOT", "SYSTEMDRIVE", "WINDIR", "COMSPEC", "PATHEXT", "PROGRAMFILES", "PROCESSOR_ARCHITECTURE")


def clean_variables(workdir: Path) -> dict[str, str]:
    """Variables for a process whose home and temporary folders lie under `workdir`."""
    home, temporary = workdir / "home", workdir / "tmp"
    for folder in (home, temporary):
        folder.mkdir(parents=True, exist_ok=True)
    kept = (*_MACHINE, *_WINDOWS) if sys.platform == "win32" else _MACHINE
    return {
        **{name: os.environ[name] for name in kept if name in os.environ},
        **dict.fromkeys(("HOME", "USERPROFILE"), str(home)),
        **dict.fromkeys(("TMPDIR", "TEMP", "TMP"), str(temporary)),
        "PATH": os.environ.get("PATH", os.defpath),
        "LC_ALL": "en_US.UTF-8" if sys.platform == "darwin" else "C.UTF-8",
        "PYTHONIOENCODING": "utf-8",
        "PYTHONNOUSERSITE": "1",
        "PYTHONUNBUFFERED": "1",
    }
