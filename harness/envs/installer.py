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


class Installer:
    def __init__(self, interpreters: Interpreters, builds: Builds, uv: Uv) -> None:
        self._interpreters = interpreters
        self._builds = builds
        self._uv = uv

    def layout(self, lock: Lock, root: Path) -> Environment:
        """Where the parts of the lock's environment lie, once it is installed in `root`."""
        interpreter = self._interpreters.get(lock.record.python or "", lock.record.platform)
        if lock.record.platform == "windows":
            python, site_packages = interpreter.executable, root / "site-packages"
        elif sys.platform == "win32":
            python, site_packages = root / "Scripts" / "python.exe", root / "Lib" / "site-packages"
        else:
            python, site_packages = root / "bin" / "python", root / "lib" / f"python{_minor(lock)}" / "site-packages"
        return Environment(lock=lock, python=python, root=root, site_packages=site_packages, base=interpreter.base)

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
        record, environment = lock.record, self.layout(lock, root)
        if record.platform == "windows":
            python, target = self._interpreters.get(_minor(lock)).executable, environment.site_packages
        else:
            self._uv.make_venv(self._interpreters.get(record.python or "").executable, root)
            python, target = environment.python or root, None
        # The date still counts for the tools that build source packages.
        day = date.fromisoformat(record.as_of) if record.as_of else None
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
    return ".".join((lock.record.python or "").split(".")[:2])
