"""Turns a family into stacks, from the releases that the index lists."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cached_property
from itertools import product
from typing import TYPE_CHECKING

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from harness.errors import BadInput, MachineError
from harness.files import cache_folder
from harness.matrix import limits
from harness.matrix.families import Family, Pick, Series
from harness.matrix.stacks import check_stack
from harness.model import Stack

if TYPE_CHECKING:
    from harness.envs.releases import Index

# A release and its companions come out within weeks of one another, in either order.
_SAME_TIME = timedelta(days=30)


@dataclass(frozen=True, kw_only=True)
class _Pin:
    package: str
    version: Version
    date: date
    """The earliest possible one, where the index gives none."""

    @property
    def minor(self) -> tuple[int, int]:
        return self.version.major, self.version.minor

    def __str__(self) -> str:
        return f"{self.package}=={self.version}"


class Discovery:
    """Asks the index only when a family is used, and once for each."""

    def __init__(self) -> None:
        self._members: dict[str, tuple[Stack, ...]] = {}

    @cached_property
    def index(self) -> "Index":
        from harness.envs.releases import Index

        return Index(cache_folder())

    def members(self, family: Family) -> tuple[Stack, ...]:
        if family.name not in self._members:
            stacks = tuple(stack for name, pins in self._pinned(family) for stack in self._stacks(family, name, pins))
            if not stacks:
                raise BadInput(f"no release of the family {family.name!r} has its companions, Python and date")
            self._members[family.name] = stacks
        return self._members[family.name]

    def _pinned(self, family: Family) -> Iterator[tuple[str, list[_Pin]]]:
        """Each combination of releases with its name. The family's own release comes first."""
        everyone = (family.own, *family.companions)
        offered = [self._offered(series) for series in everyone]
        axes: list[Sequence[_Pin | None]] = [
            pins if series.pick.is_axis else [None] for series, pins in zip(everyone, offered, strict=True)
        ]
        if math.prod(map(len, axes)) * len(family.dates) * max(1, len(family.pythons)) > limits.CELLS:
            raise BadInput(f"the family {family.name!r} has more stacks than the limit of {limits.CELLS:,}")
        for picked in product(*axes):
            pins: list[_Pin] = []
            for series, choices, pin in zip(everyone, offered, picked, strict=True):
                anchor = [each.name for each in family.companions].index(series.to) + 1 if series.to else 0
                if not (pin := pin or _paired(series.pick, choices, pins[0], pins[anchor])):
                    break
                pins.append(pin)
            else:
                yield "+".join(_label(series, pin) for series, pin in zip(everyone, picked, strict=True) if pin), pins

    def _offered(self, series: Series) -> list[_Pin]:
        """Oldest version first, without yanked releases and pre-releases."""
        pins = [
            _Pin(package=package, version=release.version, date=release.date or date.min)
            for package, era in series.packages.items()
            for release in self.index.releases(package)
            if not release.yanked and not release.version.is_prerelease
            if release.version in era and _allowed(release.version, series.versions)
        ]
        if not pins:
            raise BadInput(
                f"the index has no release of {' or '.join(series.packages)} in the range of {series.name!r}"
            )
        pins = sorted({pin.version: pin for pin in pins}.values(), key=lambda pin: pin.version)
        if series.pick is Pick.MINORS:
            pins = list({pin.minor: pin for pin in pins}.values())
        return pins[-series.last :] if series.last else pins

    def _stacks(self, family: Family, name: str, pins: list[_Pin]) -> Iterator[Stack]:
        """One for each Python that the wheels support, and each date on which all the pins existed."""
        extras = [extra for extra in family.extras if _allowed(pins[0].version, extra.versions)]
        packages = (*map(str, pins), *family.packages, *(each for extra in extras for each in extra.packages))
        overrides = (*family.overrides, *(each for extra in extras for each in extra.overrides))
        pythons = [extra.python for extra in extras if extra.python][-1:] or self._supported(family.pythons, pins)
        dates = [extra.as_of for extra in extras if extra.as_of][-1:] or family.dates
        newest = max(pin.date for pin in pins).isoformat()
        for python, as_of in product(pythons, dates):
            if as_of in ("today", "release") or as_of >= newest:
                stack = Stack(
                    name=name + f"+py{python}" * (len(family.pythons) > 1) + f"@{as_of}" * (len(family.dates) > 1),
                    packages=tuple(dict.fromkeys(packages)),
                    overrides=tuple(dict.fromkeys(overrides)),
                    python=python,
                    as_of=as_of,
                )
                check_stack(stack)
                yield stack

    def _supported(self, pythons: Sequence[str], pins: list[_Pin]) -> Sequence[str | None]:
        """With none asked for, the choice is left to the resolution, as for any stack."""
        if not pythons:
            return [None]
        from harness.envs.releases import pythons_for

        supported = pythons_for(self.index, [str(pin) for pin in pins], "host")
        return [python for python in pythons if python in supported]


def _paired(pick: Pick, offered: list[_Pin], own: _Pin, anchor: _Pin) -> _Pin | None:
    """The companion that a person had at the time, or else the first to come. An earlier minor serves for a gap."""
    current = [pin for pin in offered if pin.date <= own.date + _SAME_TIME]
    if pick is Pick.CURRENT:
        if own.date == date.min:
            raise MachineError(f"the index gives no upload date for {own}, and `pick: current` needs one")
        return current[-1] if current else offered[0]
    same_minor = [pin for pin in offered if pin.minor == anchor.minor]
    if same_minor:
        return next((pin for pin in reversed(current) if pin.minor == anchor.minor), same_minor[0])
    return next((pin for pin in reversed(current) if pin.minor < anchor.minor), None)


def _allowed(version: Version, ranges: Sequence[SpecifierSet]) -> bool:
    return not ranges or any(version in each for each in ranges)


def _label(series: Series, pin: _Pin) -> str:
    version = f"{pin.version.major}.{pin.version.minor}" if series.pick is Pick.MINORS else pin.version
    return f"{series.name}-{version}"
