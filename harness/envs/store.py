"""The environment store: resolves stacks, and lends out one environment for each lock."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from harness.envs.builds import Builds
from harness.envs.children import Children
from harness.envs.existing import existing_environment, lock_existing
from harness.envs.installer import Installer
from harness.envs.interpreters import Interpreters
from harness.envs.releases import Index
from harness.envs.resolutions import Resolutions, plain_record
from harness.envs.shelf import Shelf
from harness.envs.uv import Uv
from harness.model import Environment, Lock, Stack, StackRecord


class EnvStore:
    def __init__(self, cache: Path, *, budget: int | None = None) -> None:
        self._cache = cache = cache.absolute()
        self._children = Children()
        self.index = Index(cache)
        interpreters, builds = Interpreters(cache, self._children), Builds(cache, self.index)
        uv = Uv(self.index, self._children)
        self._resolutions = Resolutions(cache, self.index, interpreters, builds, uv)
        self._installer = Installer(interpreters, builds, uv)
        self._shelf = Shelf(cache)

    def resolve(self, stack: Stack) -> Lock:
        if stack.interpreter:
            return lock_existing(plain_record(stack), self._cache, self._children)
        return self._resolutions.lock(stack)

    def describe(self, stack: Stack) -> StackRecord:
        return self._resolutions.describe(stack)

    def has(self, lock: Lock) -> bool:
        return bool(lock.record.interpreter or self._shelf.find(lock.key))

    def release(self, lock: Lock) -> None:
        self._shelf.release(lock.key)

    def cancel(self) -> None:
        self._children.cancelled = True

    @contextlib.contextmanager
    def use(self, lock: Lock) -> Iterator[Environment]:
        if lock.record.interpreter:
            yield existing_environment(lock, self._cache, self._children)
            return
        with self._shelf.lease(lock.key, lambda root: self._installer.install(lock, root) or 0, Path.is_dir) as built:
            yield self._installer.layout(lock, built.root)
