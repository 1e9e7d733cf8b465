"""Works out what a stack installs: the day, the Python and the version of every package."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import date

from packaging.requirements import Requirement

from harness.envs import web
from harness.envs.builds import Build, Builds, requirement_of
from harness.envs.dates import NO_DATES
from harness.envs.failures import NO_SOLUTION, packages_in
from harness.envs.families import family_of, siblings_of
from harness.envs.interpreters import Interpreters
from harness.envs.releases import Index, matching, pythons_for, today
from harness.envs.requirements import in_force, parse_requirements
from harness.envs.uv import Aim, Uv, Wishes
from harness.errors import Finding, Lacking, MachineError
from harness.model import Stack
from harness.text import minor_of


@dataclass(frozen=True, kw_only=True)
class Solution:
    packages: dict[str, str]
    exempt: list[str]
    """The packages that the date was not applied to."""


class Resolver:
    def __init__(self, index: Index, interpreters: Interpreters, builds: Builds, uv: Uv) -> None:
        self._index = index
        self._interpreters = interpreters
        self._builds = builds
        self._uv = uv

    def python_for(self, stack: Stack, day: date) -> str:
        """The newest Python that the wheels support and that can be had."""
        if stack.python:
            return stack.python
        failure: Lacking | MachineError | None = None
        for python in reversed(self._supported(stack, day)):
            try:
                self._interpreters.get(python, stack.platform)
            except (Lacking, MachineError) as lack:
                failure = failure or lack
            else:
                return python
        raise failure or Lacking(f"no Python suits {stack.name}")

    def solve(self, stack: Stack, python: str, day: date) -> Solution:
        """Leaves the stack's candidates out."""
        packages, overrides = parse_requirements(stack.packages), parse_requirements(stack.overrides)
        is_now = stack.as_of == "today" and day >= today()
        aim = replace(self._aim(stack, python), day=None if is_now else day, exempt={each.name for each in overrides})
        overrides = [_with_extras(each, packages) for each in overrides]
        wishes = Wishes(packages=[*map(str, packages + overrides)], overrides=[*map(str, overrides)])
        return self._solve(wishes, aim, packages + overrides)

    def solve_with(
        self, builds: Sequence[Build], stack: Stack, python: str, day: date, dated: Callable[[Stack], Solution]
    ) -> Solution:
        """Resolves with no date, and holds each package at its dated version unless a candidate needs it moved."""
        replaced = {family_of(each.package) for each in builds}
        asked = parse_requirements(stack.packages)
        packages = [each for each in asked if family_of(each.name) not in replaced]
        overrides = [each for each in parse_requirements(stack.overrides) if family_of(each.name) not in replaced]
        before = dated(replace(stack, candidates=()))
        if not before.packages and packages:  # The candidate may be what mends the stack.
            before = dated(replace(stack, candidates=(), packages=tuple(map(str, packages)), as_of=day.isoformat()))
        named = {each.name for each in packages + overrides} | {each.package for each in builds}
        files = [f"{_with_extras(Requirement(each.package), asked)} @ {each.path.as_uri()}" for each in builds]
        forced = [*(str(_with_extras(each, packages)) for each in overrides), *files]
        wishes = Wishes(
            packages=[*map(str, packages), *forced],
            overrides=forced,
            excludes=sorted({sibling for name in named for sibling in siblings_of(name)} - named),
            preferred=before.packages,
        )
        found = self._solve(wishes, self._aim(stack, python), packages + overrides).packages
        found |= {each.package: each.version for each in builds}
        moved = (name for name in found if name in before.exempt or found[name] != before.packages.get(name))
        return Solution(packages=found, exempt=sorted(moved))

    def _aim(self, stack: Stack, python: str) -> Aim:
        on_host = python if stack.platform == "host" else minor_of(python)
        return Aim(python=self._interpreters.get(on_host).executable, platform=stack.platform, day=None)

    def _supported(self, stack: Stack, day: date) -> list[str]:
        replaced = {family_of(requirement_of(each).name) for each in stack.candidates}
        asked = in_force(parse_requirements(stack.packages), parse_requirements(stack.overrides))
        pins = [str(each) for each in asked]
        # Where no Python suits all pins, the resolver explains why on one that suits the first.
        tries = (pythons_for(self._index, some, stack.platform, as_of=day) for some in (pins, pins[:1]))
        pythons = next(filter(None, tries), [f"3.{sys.version_info.minor}"])
        if not replaced:
            return pythons
        # The Python of the baseline is kept if the candidates allow it, so that they are the only change.
        rest = [str(each) for each in asked if family_of(each.name) not in replaced]
        newest = [release for each in stack.candidates for release in self._builds.releases(each)[-1:]]
        for options in (pythons, pythons_for(self._index, rest, stack.platform)):
            if fit := [p for p in options if all(each.supports(int(p[2:]), stack.platform) for each in newest)]:
                return fit
        return pythons

    def _solve(self, wishes: Wishes, aim: Aim, asked: Sequence[Requirement]) -> Solution:
        refresh: set[str] = set()
        while True:
            try:
                packages = self._uv.resolve(wishes, aim, refresh=refresh) if wishes.packages else {}
            except Finding as refusal:
                if refusal.outcome.reason != NO_SOLUTION:
                    raise
                scarce = packages_in(refusal.log)
                undated = self._undated(scarce, asked) - set(aim.exempt) if aim.cutoff else set()
                # What is missing may have been uploaded since uv last asked the index.
                stale = set(scarce) - refresh if not aim.day or aim.day >= today() else set()
                if not undated and not stale:
                    self._check_index(scarce)
                    raise
                aim, refresh = replace(aim, exempt={*aim.exempt, *undated}), refresh | stale
            else:
                return Solution(packages=packages, exempt=sorted(packages.keys() & set(aim.exempt)))

    def _undated(self, names: Sequence[str], asked: Sequence[Requirement]) -> set[str]:
        """Those that only a side source without dates has, such as a team's own wheels."""
        undated = set()
        default = self._index.sources.default
        for name in names:
            releases = matching(self._index, next((each for each in asked if each.name == name), Requirement(name)))
            if releases and not any(each.date for each in releases):
                files = self._index.files_at(default, name) if default else []
                if not default or (files and not any(each.uploaded for each in files)):
                    raise MachineError(NO_DATES.format(name))
                undated.add(name)
        return undated

    def _check_index(self, names: Sequence[str]) -> None:
        """To uv, an index that refuses entry or is not at its address looks like one without the package."""
        if all(self._index.releases(name) for name in names) or not (default := self._index.sources.default):
            return
        if not self._index.files_at(default, "pip") and not web.answers(self._index.sources, f"{default.url}/"):
            raise MachineError("there is no package index at the configured address; check your uv and pip settings")


def _with_extras(replacement: Requirement, packages: Sequence[Requirement]) -> Requirement:
    """What takes the place of `tensorflow[and-cuda]` still needs CUDA."""
    widened = Requirement(str(replacement))
    family = family_of(replacement.name)
    widened.extras = {*widened.extras, *(x for each in packages if family_of(each.name) == family for x in each.extras)}
    return widened
