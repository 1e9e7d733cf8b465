"""Stored captures and verdicts: a folder for each key, which appears whole or not at all."""

import contextlib
import json
import os
import shutil
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from harness.files import digest_of, digest_of_files
from harness.hosts.leftovers import remove_folder
from harness.model import Outcome, Stage, Verdict
from harness.run.job import Attempt, Captured, Sighting
from harness.run.scratch import Scratch


class Shelf:
    def __init__(self, root: Path, scratch: Scratch) -> None:
        self._root = root
        self._scratch = scratch

    def put(self, key: str, entry: Mapping[str, Any], files: Path) -> None:
        draft, old = self._scratch.new_folder(), self._scratch.new_folder()
        link_tree(files, draft / "files")
        sealed = {"entry": entry, "seal": _seal(key, entry, draft / "files")}
        (draft / "entry.json").write_text(json.dumps(sealed), encoding="ascii")
        self._root.mkdir(parents=True, exist_ok=True)
        with contextlib.suppress(OSError):  # There is none yet.
            (self._root / key).rename(old / key)
        with contextlib.suppress(OSError):  # Another run has just stored the same work.
            draft.rename(self._root / key)
        remove_folder(old)
        remove_folder(draft)

    def get(self, key: str) -> tuple[Any, Path] | None:
        """The entry, and a private copy of its files. One that is damaged or half removed is a miss."""
        try:
            sealed = json.loads((self._root / key / "entry.json").read_bytes())
            files = self._scratch.new_folder()
            link_tree(self._root / key / "files", files)
            whole = sealed["seal"] == _seal(key, sealed["entry"], files)
        except (OSError, ValueError, LookupError, TypeError):
            return None
        return (sealed["entry"], files) if whole else None


def _seal(key: str, entry: object, files: Path) -> str:
    return digest_of(key, entry, digest_of_files(files))


def link_tree(source: Path, destination: Path) -> None:
    try:
        shutil.copytree(source, destination, copy_function=_link, symlinks=True, dirs_exist_ok=True)
    except shutil.Error as errors:  # Its message is a list with every file.
        raise OSError(errors.args[0][0][-1]) from errors


def _link(source: str, destination: str) -> None:
    Path(destination).unlink(missing_ok=True)  # Writing through an old link would change its other names.
    try:
        os.link(source, destination)
    except OSError:
        shutil.copyfile(source, destination)


def captured_to_json(captured: Captured) -> dict[str, Any]:
    entry = asdict(captured)
    del entry["attempt"]["folders"]
    return entry


def captured_from_json(entry: Mapping[str, Any], files: Path) -> Captured:
    said = entry["attempt"]["outcome"]
    outcome = Outcome(**said | {"verdict": Verdict(said["verdict"]), "stage": Stage(said["stage"])})
    attempt = Attempt(**entry["attempt"] | {"outcome": outcome, "folders": (files,)})
    return Captured(attempt=attempt, sighting=entry["sighting"] and Sighting(**entry["sighting"]))
