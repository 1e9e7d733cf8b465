"""What an environment's packages need and hold, read from their metadata. Nothing is imported."""

import contextlib
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import Distribution, distributions
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from harness.results.products import version_order
from harness.text import minor_of

_FRAME = re.compile(r'File "[^"\n]*?(?:site|dist)-packages[/\\]([^"\n]+)"')


@dataclass(frozen=True, kw_only=True)
class Package:
    version: str
    requires: Sequence[str] = ()
    files: str = ""
    """Its RECORD: a path at the start of each line."""


@dataclass(frozen=True, kw_only=True)
class Installed:
    python: str
    packages: Mapping[str, Package]

    def needs(self, name: str, extras: Iterable[str] = ()) -> Iterator[Requirement]:
        machine = {"python_version": minor_of(self.python), "python_full_version": self.python}
        for text in self.packages[name].requires:
            with contextlib.suppress(InvalidRequirement):
                need = Requirement(text)
                if not need.marker or any(need.marker.evaluate(machine | {"extra": x}) for x in ("", *extras)):
                    need.name, need.marker, need.url = canonicalize_name(need.name), None, None
                    yield need

    def closure(self, names: Iterable[str]) -> dict[str, str]:
        """The versions of these packages and of all that they need, as far as it is installed."""
        seen: set[tuple[str, frozenset[str]]] = set()
        waiting = [(name, frozenset[str]()) for name in names]
        while waiting:
            if (each := waiting.pop()) not in seen and each[0] in self.packages:
                seen.add(each)
                waiting += [(need.name, frozenset(need.extras)) for need in self.needs(*each)]
        return {name: self.packages[name].version for name in sorted({name for name, _ in seen})}

    def unmet(self) -> list[Requirement]:
        """What `pip check` would complain of."""
        return [need for name in self.packages for need in self.needs(name) if not self._meets(need)]

    def provider_of(self, module: str) -> str | None:
        path = module.replace(".", "/")
        return self._owner(f"{path}/") or self._owner(f"{path}.")

    def in_traceback(self, log: str) -> list[str]:
        """The packages in the log's last traceback, from the one that raised outwards."""
        frames = _FRAME.findall(log.rpartition("Traceback (most recent call last)")[2])
        owners = (self._owner(path.replace("\\", "/")) for path in dict.fromkeys(reversed(frames)))
        return list(dict.fromkeys(filter(None, owners)))

    def _meets(self, need: Requirement) -> bool:
        found = self.packages.get(need.name)
        return found is not None and need.specifier.contains(version_order(found.version), prereleases=True)

    def _owner(self, start: str) -> str | None:
        return next((name for name, package in self.packages.items() if f"\n{start}" in package.files), None)


def read_installed(python: str, folders: Iterable[str | Path]) -> Installed:
    """`folders` is in the order of import, so the first copy of a package counts."""
    packages: dict[str, Package] = {}
    for each in distributions(path=[*map(str, folders)]):
        with contextlib.suppress(OSError, ValueError, KeyError):  # A half-removed package has no metadata.
            if (each.read_text("METADATA") or each.read_text("PKG-INFO")) and "Name" in (metadata := each.metadata):
                packages.setdefault(canonicalize_name(metadata["Name"]), _package(each))
    return Installed(python=python, packages=packages)


def _package(each: Distribution) -> Package:
    return Package(version=each.version, requires=each.requires or (), files=f"\n{each.read_text('RECORD') or ''}")
