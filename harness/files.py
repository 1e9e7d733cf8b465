"""File handling that several layers need."""

import hashlib
import json
import os
import re
import secrets
from pathlib import Path

import platformdirs

DRAFT = ".profmatrix.tmp"
"""Ends the name of a file that is still being written. The writer's process id comes before it."""


def cache_folder() -> Path:
    """Where environments and stored verdicts live."""
    return Path(os.environ.get("PROFMATRIX_CACHE") or platformdirs.user_cache_dir("profmatrix")).expanduser().absolute()


def write_atomically(path: Path, content: str | bytes) -> None:
    """Replace `path` in one step, so that a reader or a crash never meets half of it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{secrets.token_hex(4)}.{os.getpid()}{DRAFT}")
    try:
        draft.write_bytes(content.encode("utf-8", "backslashreplace") if isinstance(content, str) else content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def digest_of(*parts: object) -> str:
    """A short, stable key for values that JSON can hold."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:20]


def digest_of_files(path: Path) -> str:
    """The SHA-256 of a file, or of the names and contents of all files in a folder, bytecode aside."""
    if path.is_file():
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    whole = hashlib.sha256()
    for child in sorted(path.rglob("*")):
        if child.is_file() and "__pycache__" not in child.parts:
            whole.update(os.fsencode(child.relative_to(path).as_posix()) + digest_of_files(child).encode())
    return whole.hexdigest()


def portable_name(text: str) -> str:
    """A file name for `text` that is legal on every system, and distinct even where case is ignored."""
    readable = re.sub(r"[^a-z0-9]+", "-", text.lower()).strip("-")[:60].rstrip("-")
    return f"{readable or 'x'}-{digest_of(text)[:8]}"
