"""Stacks that are an interpreter which already exists. It is looked at and never changed."""

import shutil
from dataclasses import replace
from pathlib import Path
from typing import Any

from packaging.utils import canonicalize_name

from harness.envs.children import Children
from harness.envs.interpreters import ask_python
from harness.envs.locks import lock_text
from harness.envs.records import read_record, stamp_of, write_record
from harness.errors import BadInput, Lacking, MachineError
from harness.files import digest_of
from harness.model import Environment, Lock, StackRecord
from harness.text import minor_of


def lock_existing(record: StackRecord, cache: Path, children: Children) -> Lock:
    said = _look(record, cache, children)
    # Where a package is there twice, the first on the path is the one that is imported.
    packages = {str(canonicalize_name(each["name"])): each["version"] for each in reversed(said["packages"])}
    packages = dict(sorted(packages.items()))
    python = minor_of(said["version"])
    record = replace(record, python=python, as_of=None, packages=packages)
    return Lock(key=_key(said), record=record, text=lock_text(said["version"], packages))


def existing_environment(lock: Lock, cache: Path, children: Children) -> Environment:
    said = _look(lock.record, cache, children)
    if _key(said) != lock.key:
        raise MachineError(f"the packages of {lock.record.interpreter} changed during the run; run again")
    return Environment(
        lock=lock,
        python=Path(said["executable"]),
        root=Path(said["prefix"]),
        site_packages=Path(said["site_packages"]),
        base=Path(said["base"]),
    )


def _key(said: dict[str, Any]) -> str:
    return digest_of(said["executable"], said["version"], said["packages"])


def _look(record: StackRecord, cache: Path, children: Children) -> dict[str, Any]:
    python = _executable(record.interpreter or "")
    note = cache / "interpreters" / f"{digest_of(python)}.json"
    if (kept := read_record(note)) and kept["stamps"] == _stamps(kept):
        return kept
    if not (said := ask_python(python, children, packages=True)):
        raise BadInput(f"{record.interpreter} does not run as Python 3.6 or later")
    if Path(said["executable"]) == python:  # A launcher, such as pyenv's shim, may pick another Python next time.
        write_record(note, said | {"stamps": _stamps(said)})
    return said


def _stamps(said: dict[str, Any]) -> list[object]:
    return [stamp_of(each) for each in (said["executable"], Path(said["prefix"], "pyvenv.cfg"), *said["folders"])]


def _executable(given: str) -> Path:
    """Links are not followed, since a virtual environment's Python is a link to one without its packages."""
    path = Path(given).expanduser()
    for each in (path, path / "bin" / "python", path / "Scripts" / "python.exe", path / "python.exe"):
        if each.is_file():
            return each.absolute()
    if found := shutil.which(given):
        return Path(found).absolute()
    raise Lacking(f"this machine has no interpreter at {given}; give the path of a Python that exists")
