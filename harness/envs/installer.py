"""Installs a lock into a folder."""

import shutil
import sys
from datetime import date
from pathlib import Path

from harness.envs.builds import Builds
from harness.envs.failures import NO_SOLUTION
from harness.envs.interpreters import Interpreters
from harness.envs.locks import builds_in, exempt_in
from harness.envs.uv import Aim, Uv
from harness.errors import Finding, MachineError, ProfmatrixError
from harness.model import Environment, Lock
from harness.text import minor_of

_PYTHON = "Scripts/python.exe" if sys.platform == "win32" else "bin/python"


class Installer:
    def __init__(self, interpreters: Interpreters, builds: Builds, uv: Uv) -> None:
        self._interpreters = interpreters
        self._builds = builds
        self._uv = uv

    def layout(self, lock: Lock, root: Path) -> Environment:
        """Where the parts of the lock's environment lie, once it is installed in `root`."""
        interpreter = self._interpreters.get(lock.record.python or "", lock.record.platform)
        python = interpreter.executable if lock.record.platform == "windows" else root / _PYTHON
        site_packages = self.site_packages(lock, root)
        return Environment(lock=lock, python=python, root=root, site_packages=site_packages, base=interpreter.base)

    def site_packages(self, lock: Lock, root: Path) -> Path:
        if lock.record.platform == "windows":
            return root / "site-packages"
        return root / ("Lib" if sys.platform == "win32" else f"lib/python{_minor(lock)}") / "site-packages"

    def is_usable(self, lock: Lock, root: Path) -> bool:
        """False once the interpreter that it links to is gone."""
        return lock.record.platform == "windows" or (root / _PYTHON).exists()

    def install(self, lock: Lock, root: Path) -> None:
        try:
            # With warm downloads this asks the index nothing, which is quicker and works while it is down.
            return self._attempt(lock, root, offline=True)
        except ProfmatrixError:
            pass
        try:
            self._attempt(lock, root)
        except MachineError:
            self._attempt(lock, root)

    def _attempt(self, lock: Lock, root: Path, *, offline: bool = False) -> None:
        shutil.rmtree(root)
        root.mkdir()
        record = lock.record
        if record.platform == "windows":
            python, target = self._interpreters.get(_minor(lock)).executable, self.site_packages(lock, root)
        else:
            self._uv.make_venv(self._interpreters.get(record.python or "").executable, root)
            python, target = root / _PYTHON, None
        # The date still counts for the tools that build source packages.
        day = date.fromisoformat(record.as_of) if record.as_of and record.dating != "today" else None
        aim = Aim(python=python, platform=record.platform, day=day, exempt=exempt_in(lock.text))
        try:
            self._uv.install(self._pins(lock), aim, target=target, offline=offline)
        except Finding as refusal:
            if refusal.outcome.reason == NO_SOLUTION and "Failed to resolve requirements from" not in refusal.log:
                raise MachineError(f"the package index no longer has what it resolved: {refusal}") from None
            raise

    def _pins(self, lock: Lock) -> list[str]:
        pins = {name: f"{name}=={version}" for name, version in lock.record.packages.items()}
        for name, digest in builds_in(lock.text).items():
            if not (path := self._builds.path_of(digest)):
                raise MachineError(f"the candidate for {name} was pruned from the cache during the run; run again")
            pins[name] = f"{name} @ {path.as_uri()}"
        return list(pins.values())


def _minor(lock: Lock) -> str:
    return minor_of(lock.record.python or "")
