"""The releases from one version to another."""

import bisect
import datetime
from collections.abc import Sequence
from dataclasses import dataclass

from packaging.version import Version

from harness.envs.families import family_of
from harness.envs.releases import Index
from harness.envs.requirements import parse_requirements
from harness.errors import BadInput
from harness.model import Stack


@dataclass(frozen=True, kw_only=True)
class Pin:
    package: str
    version: Version
    date: datetime.date | None

    def __str__(self) -> str:
        return f"{self.package}=={self.version}"


def builds_named(stack: Stack, package: str) -> list[str]:
    """The stack's own names for the package, such as `tensorflow-cpu` for `tensorflow`."""
    named = parse_requirements(stack.packages + stack.overrides)
    return [each.name for each in named if family_of(each.name) == family_of(package)]


def releases_between(index: Index, package: str, stack: Stack, start: Version, end: Version) -> list[Pin]:
    """From `start` to `end`, either of which may be the older.

    Each is of the build that was asked for or that the stack names, and else of the project's ordinary one:
    `tensorflow-cpu` has no 2.0. Yanked releases count only as an end, and pre-releases only where an end is one.
    """
    if start == end:
        raise BadInput(f"--from and --to are both {start}; give two different releases")
    family = family_of(package)
    builds = dict.fromkeys([package] * (package != family) + builds_named(stack, package) + [family])
    with_previews = start.is_prerelease or end.is_prerelease
    pins: dict[Version, Pin] = {}
    for build in builds:
        for each in index.releases(build):
            if each.version in (start, end) or (not each.yanked and (with_previews or not each.version.is_prerelease)):
                pins.setdefault(each.version, Pin(package=build, version=each.version, date=each.date))
    if not pins:
        raise BadInput(f"--package: the index has no release of {package}")
    versions = sorted(pins)
    if absent := [_no_such(package, each, versions) for each in (start, end) if each not in pins]:
        raise BadInput("\n".join(absent))
    between = [pins[each] for each in versions if min(start, end) <= each <= max(start, end)]
    return between if start < end else between[::-1]


def _no_such(package: str, version: Version, versions: Sequence[Version]) -> str:
    place = bisect.bisect(versions, version)
    nearest = " or ".join(map(str, versions[max(place - 1, 0) : place + 1]))
    return f"the index has no {package} {version}; did you mean {nearest}?"
