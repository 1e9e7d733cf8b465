"""Paths and commands as they must be typed."""

import shlex
import sys
from pathlib import Path

from harness.traces.content import Format
from harness.traces.inspect import Inspection


def quoted(path: Path) -> str:
    if sys.platform == "win32":
        return f'"{path}"' if any(character in str(path) for character in " &^(),;=") else str(path)
    return shlex.quote(str(path))


def convert_command(inspection: Inspection, inspected: Path) -> str:
    """For the last timeline that was found at the path."""
    base = inspected if inspected.is_dir() else inspected.parent
    timeline = [file for file in inspection.files if file.format is Format.TIMELINE and file.events][-1]
    return f"profmatrix convert {quoted(base / timeline.path)} --logdir {quoted(base)}"
