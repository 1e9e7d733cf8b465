"""What this machine can do."""

import importlib
import os
import platform
import subprocess
import sys
from functools import cached_property
from typing import Self

from harness.errors import Lacking, MachineError
from harness.hosts import isolation
from harness.hosts.process import OUTSIDE_SIGNALS
from harness.hosts.variables import LIBRARY_PATHS
from harness.model import Ability

# Each function describes what it found in one line, or raises Lacking. They are imported only when a cell asks.
_FINDERS = {
    Ability.GPU: ("harness.hosts.devices", "describe_gpu"),
    Ability.TPU: ("harness.hosts.devices", "describe_tpu"),
    Ability.ENGINE: ("harness.hosts.docker.engine", "describe_engine"),
    Ability.BROWSER: ("harness.hosts.browser", "describe_browser"),
    Ability.WINE: ("harness.hosts.wine", "describe_wine"),
}


class Machine:
    """Looks for each ability once, when first asked. After `surveyed`, it can be sent to another machine."""

    def __init__(self, known: dict[Ability, str | Lacking] | None = None, system: str = sys.platform) -> None:
        self.system = system
        self.platform = f"{platform.system()}-{platform.machine()}".lower()
        self.build = " ".join(platform.libc_ver() if sys.platform == "linux" else [platform.release()])
        """The C library or the system's release, which decides whether a wheel's native code loads."""
        self.library_paths = [os.environ.get(name) for name in LIBRARY_PATHS]
        assumed = os.environ.get("PROFMATRIX_ASSUME", "").split(",")
        self._found: dict[Ability, str | Lacking] = {each: "assumed" for each in Ability if each in assumed}
        self._found |= known or {}

    def lacks(self, ability: Ability) -> str | None:
        """How to get the ability, or None where the machine has it."""
        found = self._find(ability)
        return str(found) if isinstance(found, Lacking) else None

    def describe(self, ability: Ability) -> str | None:
        """What provides the ability, with its version, or None."""
        found = self._find(ability)
        return None if isinstance(found, Lacking) else found

    @cached_property
    def has_namespaces(self) -> bool:
        if sys.platform != "linux":
            return False
        trial = subprocess.run([sys.executable, "-I", "-S", isolation.__file__], capture_output=True, check=False)
        if -trial.returncode in OUTSIDE_SIGNALS:  # Taking that for a no would run everything with the network.
            raise MachineError("the test for network namespaces was ended from outside")
        return trial.returncode == 0

    def surveyed(self) -> Self:
        for ability in Ability:
            self._find(ability)
        _ = self.has_namespaces
        return self

    def _find(self, ability: Ability) -> str | Lacking:
        if ability not in self._found:
            module, function = _FINDERS[ability]
            try:
                self._found[ability] = getattr(importlib.import_module(module), function)()
            except Lacking as lack:
                self._found[ability] = lack
        return self._found[ability]
