"""The environment store: resolves stacks, and lends out one environment for each lock."""

import contextlib
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from harness.envs.budget import Budget
from harness.envs.builds import Builds
from harness.envs.bytecode import share_bytecode
from harness.envs.children import Children
from harness.envs.contents import Distribution, distributions_in, own_size
from harness.envs.downloads import noting_downloads
from harness.envs.existing import existing_environment, lock_existing
from harness.envs.installer import Installer
from harness.envs.interpreters import Interpreters
from harness.envs.ledger import Ledger
from harness.envs.releases import Index
from harness.envs.resolutions import Resolutions, plain_record
from harness.envs.shelf import Shelf
from harness.envs.uv import Uv
from harness.errors import Finding, Lacking, MachineError, ProfmatrixError
from harness.model import Environment, Lock, Stack, StackRecord


class EnvStore:
    """Safe for many threads, and for several runs on one cache. Make one for each run."""

    def __init__(self, cache: Path, *, budget: int | None = None) -> None:
        self._cache = cache = cache.absolute()
        self._children = Children()
        index = Index(cache)
        interpreters, builds = Interpreters(cache, self._children), Builds(cache, index)
        self._uv = Uv(cache, index, self._children)
        self._resolutions = Resolutions(cache, index, interpreters, builds, self._uv)
        self._installer = Installer(interpreters, builds, self._uv)
        self._shelf = Shelf(cache)
        self._ledger = Ledger(cache)
        self._budget = Budget(cache, budget)
        self._unbuildable: dict[str, Finding | Lacking] = {}
        self._swept = False

    def resolve(self, stack: Stack) -> Lock:
        """For packages or an interpreter. Raises Finding (uninstallable), Lacking, MachineError or BadInput."""
        with _blaming_machine(f"resolve {stack.name}"):
            if stack.interpreter:
                return lock_existing(plain_record(stack), self._cache, self._children)
            return self._resolutions.lock(stack)

    def describe(self, stack: Stack) -> StackRecord:
        """What is known of a stack without downloading anything. Never raises."""
        try:
            return self._resolutions.describe(stack)
        except (ProfmatrixError, OSError):
            return plain_record(stack)

    def has(self, lock: Lock) -> bool:
        return bool(lock.record.interpreter or self._shelf.find(lock.key))

    @contextlib.contextmanager
    def use(self, lock: Lock) -> Iterator[Environment]:
        """The lock's environment, built if need be, and safe from eviction meanwhile."""
        if lock.record.interpreter:
            yield existing_environment(lock, self._cache, self._children)
            return
        with contextlib.ExitStack() as held:
            with _blaming_machine(f"install {lock.record.name}"):
                root = self._lease(lock, held)
                site_packages = self._installer.site_packages(lock, root)
                share = partial(self._share, lock, site_packages, distributions_in(site_packages))
            share()
            held.callback(share)
            yield self._installer.layout(lock, root)

    def release(self, lock: Lock) -> None:
        """Say that this run is done with an environment, which makes it the first to be evicted."""
        self._shelf.release(lock.key)

    def cancel(self) -> None:
        """End every resolution and build, now and later, with a MachineError."""
        self._children.cancelled = True

    def _lease(self, lock: Lock, held: contextlib.ExitStack) -> Path:
        if not self._swept:
            self._swept = True
            self._shelf.clear_leftovers()
        is_new = not self.has(lock)
        usable = partial(self._installer.is_usable, lock)
        built = held.enter_context(self._shelf.lease(lock.key, partial(self._build, lock), usable))
        if is_new:
            self._budget.enforce()
        return built.root

    def _build(self, lock: Lock, root: Path) -> int:
        if failure := self._unbuildable.get(lock.key):
            raise failure
        self._budget.wait_for_eviction()
        try:
            with noting_downloads(self._uv.cache_folder, lock.record.packages, self._ledger):
                self._installer.install(lock, root)
        except (Finding, Lacking) as error:
            self._unbuildable[lock.key] = error
            raise
        return own_size(distributions_in(self._installer.site_packages(lock, root)))

    def _share(self, lock: Lock, site_packages: Path, distributions: Sequence[Distribution]) -> None:
        if not self._children.cancelled:
            with contextlib.suppress(OSError):  # It only saves time.
                gains = share_bytecode(self._cache, site_packages, distributions, lock.record.python or "")
                self._ledger.add(gains, used={each.name for each in distributions})


@contextlib.contextmanager
def _blaming_machine(doing: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise MachineError(f"could not {doing}: {error}") from error
