"""What the package index has released, and the Pythons that those releases support."""

import datetime
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from packaging.requirements import Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.tags import Tag
from packaging.utils import canonicalize_name
from packaging.version import Version

from harness.envs import web
from harness.envs.listing import File
from harness.envs.locking import Turns
from harness.envs.records import HOUR, read_record, write_record
from harness.envs.requirements import exact_version, parse_requirements
from harness.envs.sources import Source, Sources, read_sources
from harness.envs.tags import minors_out_by, platform_tags, ranks, tags_of
from harness.files import digest_of
from harness.model import Platform

_SETTLING = datetime.timedelta(days=365)
"""How long a new Python takes to get wheels of the usual dependencies."""


def today() -> datetime.date:
    """In UTC, as upload dates are."""
    return datetime.datetime.now(datetime.UTC).date()


@dataclass(frozen=True, kw_only=True)
class Release:
    version: Version
    date: datetime.date | None = None
    """Of the first upload. None where the index gives no dates."""
    yanked: bool = False
    requires_python: str | None = None
    files: tuple[File, ...] = ()

    @property
    def wheels(self) -> tuple[str, ...]:
        return tuple(each.name for each in self.files if each.name.endswith(".whl"))

    @cached_property
    def tags(self) -> frozenset[Tag]:
        return frozenset(tag for wheel in self.wheels for tag in tags_of(wheel))

    def supports(self, minor: int, platform: Platform) -> bool:
        if not self._allows(minor):
            return False
        # A pure wheel beside native ones is a fallback that lacks the native library.
        native = {tag for tag in self.tags if tag.platform in platform_tags(platform)}
        usable = native or {tag for tag in self.tags if tag.platform == "any"}
        if usable:
            return not usable.isdisjoint(ranks(minor, platform))
        return len(self.wheels) < len(self.files)

    def best_file(self, minor: int, platform: Platform) -> File | None:
        """The file that an installer would take."""
        rank = ranks(minor, platform)
        wheels = [each for each in self.files if each.name.endswith(".whl")]
        fitting = [(rank[tag], each) for each in wheels for tag in tags_of(each.name) if tag in rank]
        fitting += [(len(rank) * 2, each) for each in self.files if each not in wheels]
        return min(fitting, key=lambda pair: pair[0])[1] if fitting and self._allows(minor) else None

    def _allows(self, minor: int) -> bool:
        try:
            allowed = SpecifierSet(self.requires_python or "")
        except InvalidSpecifier:
            return True
        return f"3.{minor}.0" in allowed or f"3.{minor}.99" in allowed


class Index:
    """All of the user's package sources as one. Remote answers are kept for an hour."""

    def __init__(self, cache: Path) -> None:
        self._folder = cache / "index"
        self._known: dict[str, list[Release]] = {}
        self._turns = Turns()

    @cached_property
    def sources(self) -> Sources:
        return read_sources()

    def releases(self, package: str) -> list[Release]:
        """Oldest first, and none for an unknown package. Raises MachineError where the index does not answer."""
        package = canonicalize_name(package)
        with self._turns(package):
            if package not in self._known:
                self._known[package] = _releases(package, self._files(package))
        return list(self._known[package])

    def forget(self, package: str) -> None:
        """Ask the index anew next time."""
        with self._turns(package):
            self._known.pop(package, None)
            for source in self.sources.indexes:
                self._kept(f"{source.url}/{package}/").unlink(missing_ok=True)

    def files_at(self, source: Source, package: str) -> list[File]:
        return [each for each in self._page(f"{source.url}/{package}/", package) if each.version_of(package)]

    def linked_files(self, package: str) -> list[File]:
        """The package's files in find-links folders and pages."""
        pages = (self._page(source.url, package) for source in self.sources.links)
        return [each for page in pages for each in page if each.version_of(package)]

    def _files(self, package: str) -> list[File]:
        files: list[File] = []
        for source in self.sources.indexes:
            files += self.files_at(source, package)
            if files and self.sources.strategy == "first-index":
                break
        return files + self.linked_files(package)

    def _page(self, url: str, package: str) -> list[File]:
        if url.startswith("file:"):
            return web.list_files(self.sources, url, package)
        kept = read_record(self._kept(url))
        if kept and (self.sources.offline or 0 <= time.time() - kept["at"] < HOUR):
            return [File(**each) for each in kept["files"]]
        files = web.list_files(self.sources, url, package)
        write_record(self._kept(url), {"at": time.time(), "files": [vars(each) for each in files]})
        return files

    def _kept(self, url: str) -> Path:
        return self._folder / f"{digest_of(url)}.json"


def matching(index: Index, requirement: Requirement, as_of: datetime.date | None = None) -> list[Release]:
    """The releases that an installer would choose from, oldest first."""
    fitting = [each for each in index.releases(requirement.name) if requirement.specifier.contains(each.version, True)]
    if exact_version(requirement):
        return fitting
    live = [each for each in fitting if not each.yanked and (not as_of or (each.date and each.date <= as_of))]
    finals = [each for each in live if not each.version.is_prerelease]
    return live if requirement.specifier.prereleases else finals or live


def pythons_for(
    index: Index, pins: Iterable[str], platform: Platform = "host", *, as_of: datetime.date | None = None
) -> list[str]:
    """The Pythons that the wheels of all exact pins support, oldest first.

    A looser requirement narrows them to those of its newest release, as far as that leaves any.
    """
    minors = minors_out_by(today())
    unreleased = minors[-1] + 2
    minors.append(unreleased)
    dates = []
    for requirement in sorted(parse_requirements(pins), key=lambda each: exact_version(each) is None):
        for newest in matching(index, requirement, as_of)[-1:]:
            supported = [minor for minor in minors if newest.supports(minor, platform)]
            minors = supported if supported or exact_version(requirement) else minors
            dates.append(newest.date or today())
    if unreleased in minors:
        # These wheels would claim any Python, so only their age tells which ones their dependencies are built for.
        settled = minors_out_by(max(dates, default=as_of or today()) - _SETTLING)
        minors = [minor for minor in minors if minor in settled] or minors[:1]
    return [f"3.{minor}" for minor in minors]


def _releases(package: str, files: Sequence[File]) -> list[Release]:
    by_version: dict[Version, dict[str, File]] = {}
    for file in files:
        if version := file.version_of(package):
            by_version.setdefault(version, {}).setdefault(file.name, file)
    return [_release(version, list(by_version[version].values())) for version in sorted(by_version)]


def _release(version: Version, files: list[File]) -> Release:
    # A local copy knows nothing of a yank, so the files with dates speak for the release.
    dated = [each for each in files if each.uploaded]
    return Release(
        version=version,
        date=min((datetime.date.fromisoformat(each.uploaded[:10]) for each in files if each.uploaded), default=None),
        yanked=all(each.yanked for each in dated or files),
        requires_python=next((each.requires_python for each in files if each.requires_python), None),
        files=tuple(files),
    )
