"""Turns stacks into locks, and keeps the answers on disk, refusals too."""

import time
from dataclasses import asdict, dataclass, field, replace
from datetime import date
from pathlib import Path

from harness.envs.builds import Builds
from harness.envs.dates import dating_of, day_for, today_for
from harness.envs.failures import NO_SOLUTION
from harness.envs.interpreters import Interpreters
from harness.envs.locking import Turns
from harness.envs.locks import lock_text
from harness.envs.records import HOUR, read_record, write_record
from harness.envs.releases import Index, today
from harness.envs.requirements import exact_version, in_force, parse_requirements
from harness.envs.resolver import Resolver, Solution
from harness.envs.tags import platform_tags
from harness.envs.uv import Uv
from harness.errors import BadInput, Finding
from harness.files import digest_of
from harness.model import Lock, Stack, StackRecord, Stage, Verdict

_FORMAT = 1
"""Raise it when a change here would resolve a stack differently."""


@dataclass(frozen=True, kw_only=True)
class _Answer:
    day: str
    python: str
    full_python: str
    expires: float | None = None
    packages: dict[str, str] = field(default_factory=dict)
    exempt: list[str] = field(default_factory=list)
    builds: dict[str, str] = field(default_factory=dict)
    """The digest of each candidate, by package, in the stack's order."""
    refusal: list[str] | None = None
    """Detail, reason and log."""


class Resolutions:
    def __init__(self, cache: Path, index: Index, interpreters: Interpreters, builds: Builds, uv: Uv) -> None:
        self._folder = cache / "resolutions"
        self._index = index
        self._interpreters = interpreters
        self._builds = builds
        self._resolver = Resolver(index, interpreters, builds, uv)
        self._answers: dict[str, _Answer] = {}  # Within one run, a stack never changes.
        self._turns = Turns()

    def lock(self, stack: Stack) -> Lock:
        if not stack.packages and not stack.overrides:
            raise BadInput(f"{stack.name} names no packages")
        answer = self._answer(stack)
        if answer.refusal:
            raise Finding(Verdict.UNINSTALLABLE, Stage.RESOLVE, *answer.refusal)
        key = digest_of(answer.full_python, platform_tags(stack.platform)[0], answer.packages, answer.builds)
        text = lock_text(answer.full_python, answer.packages, answer.exempt, answer.builds)
        return Lock(key=key, record=_record(stack, answer), text=text)

    def describe(self, stack: Stack) -> StackRecord:
        """Says only what is known already, and so downloads nothing."""
        answer = self._answers.get(self._key(stack))
        return _record(stack, answer) if answer else plain_record(stack)

    def _answer(self, stack: Stack) -> _Answer:
        key = self._key(stack)
        with self._turns(key):
            if key not in self._answers:
                self._answers[key] = self._kept(key, stack) or self._work_out(key, stack)
        return self._answers[key]

    def _key(self, stack: Stack) -> str:
        asked = (stack.packages, stack.overrides, stack.python, stack.as_of, [vars(each) for each in stack.candidates])
        today = stack.today if dating_of(stack) != "date" else None
        return digest_of(_FORMAT, asked, today, stack.platform, platform_tags("host")[0], self._index.sources.identity)

    def _kept(self, key: str, stack: Stack) -> _Answer | None:
        try:
            answer = _Answer(**read_record(self._folder / f"{key}.json") or {})
        except TypeError:
            return None
        if answer.expires is not None and not 0 < answer.expires - time.time() <= HOUR:
            return None
        if self._interpreters.get(answer.python, stack.platform).version != answer.full_python:
            return None
        # A pin may stand for a new build at any moment, and a gate must never pass on the old one.
        builds = (self._builds.fetch(each, answer.python, stack.platform) for each in stack.candidates)
        return answer if {each.package: each.digest for each in builds} == answer.builds else None

    def _work_out(self, key: str, stack: Stack) -> _Answer:
        day = day_for(stack, self._index)
        python = self._resolver.python_for(stack, day)
        full_python = self._interpreters.get(python, stack.platform).version
        answer = _Answer(day=day.isoformat(), python=python, full_python=full_python)
        try:
            builds = [self._builds.fetch(each, python, stack.platform) for each in stack.candidates]
            answer = replace(answer, builds={each.package: each.digest for each in builds})
            if builds:
                solution = self._resolver.solve_with(builds, stack, python, day, self._dated)
            else:
                solution = self._resolver.solve(stack, python, day)
            answer = replace(answer, packages=solution.packages, exempt=solution.exempt)
        except Finding as refusal:
            answer = replace(answer, refusal=[refusal.outcome.detail, refusal.outcome.reason or "", refusal.log])
        if not _is_final(stack, answer):
            answer = replace(answer, expires=time.time() + HOUR)
        if len(answer.builds) == len(stack.candidates):
            write_record(self._folder / f"{key}.json", asdict(answer))
        return answer

    def _dated(self, stack: Stack) -> Solution:
        answer = self._answer(stack)
        return Solution(packages=answer.packages, exempt=answer.exempt)


def plain_record(stack: Stack) -> StackRecord:
    """A stack that is not resolved, with its exact pins as its packages."""
    try:
        asked = in_force(parse_requirements(stack.packages), parse_requirements(stack.overrides))
    except BadInput:
        asked = []
    undated = stack.image or stack.interpreter or stack.as_of == "release"
    return StackRecord(
        name=stack.name,
        python=stack.python,
        as_of=None if undated else today_for(stack).isoformat() if stack.as_of == "today" else stack.as_of,
        dating=dating_of(stack),
        packages={each.name: str(version) for each in asked if (version := exact_version(each))},
        requested=stack.packages,
        overrides=stack.overrides,
        image=stack.image,
        interpreter=stack.interpreter,
        candidates=stack.candidates,
        platform=stack.platform,
    )


def _record(stack: Stack, answer: _Answer) -> StackRecord:
    plain = plain_record(stack)
    digested = [replace(c, digest=digest) for c, digest in zip(stack.candidates, answer.builds.values(), strict=False)]
    return replace(
        plain,
        python=answer.python,
        as_of=answer.day,
        packages=dict(answer.packages or plain.packages),
        candidates=tuple(digested) or stack.candidates,
    )


def _is_final(stack: Stack, answer: _Answer) -> bool:
    """Whether no later upload, and no repair of this machine, can change the answer."""
    if stack.candidates or date.fromisoformat(answer.day) >= today():
        return False
    if answer.refusal and (answer.refusal[1] != NO_SOLUTION or "was not found" in answer.refusal[2]):
        return False
    exact = {each.name for each in parse_requirements(stack.packages + stack.overrides) if exact_version(each)}
    return exact >= {*answer.exempt, *(each.name for each in parse_requirements(stack.overrides))}
