"""Paths as they must be typed in a command."""

import shlex
import sys
from pathlib import Path


def quoted(path: Path) -> str:
    if sys.platform == "win32":
        return f'"{path}"' if any(character in str(path) for character in " &^(),;=") else str(path)
    return shlex.quote(str(path))
