"""Hands batches to the workers that can take them, one at a time each, until every cell has a result."""

import time
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Protocol

from harness.envs.resolutions import plain_record
from harness.errors import Lacking, MachineError, ProfmatrixError
from harness.matrix.shards import environment_of
from harness.model import Cell, CellResult, Stage, Verdict
from harness.run.cluster.abilities import Abilities
from harness.run.cluster.batches import make_batches
from harness.run.cluster.luggage import brought_home, names_of
from harness.run.cluster.orders import Measured, Order, Worker
from harness.run.job import Job, failed
from harness.run.scenario import Setup
from harness.run.settings import Settings
from harness.run.settling import result_of

PATIENCE = 30.0
"""Seconds to wait for a worker to join, or to come back after a restart."""
MOST_TRIES = 3
"""A batch may itself be what kills its workers."""
_BATCHES_FOR_A_WORKER = 2
_TICK = 0.5


class Cluster(Protocol):
    def workers(self) -> list[Worker]: ...

    def start(self, order: Order, address: str) -> "Future[Measured]": ...

    def abandon(self, address: str) -> None: ...


@dataclass(kw_only=True, eq=False)
class _Batch:
    cells: list[Cell]
    tries: int = 0
    failure: str = ""
    """What became of the last try."""
    avoid: frozenset[str] = frozenset()
    """Workers on which these cells gave `error`."""
    able: dict[Worker, bool] = field(default_factory=dict)
    alone_since: float | None = None

    @cached_property
    def environments(self) -> set[Hashable]:
        return {environment_of(stack) for cell in self.cells for stack in cell.stacks.values()}


class Dispatcher:
    def __init__(self, cluster: Cluster, workers: Sequence[Worker], settings: Settings, jobs: int | None) -> None:
        self._cluster = cluster
        self._workers = list(workers)
        self._abilities = Abilities(workers)
        self._settings = settings
        self._jobs = jobs
        self._baseline = {cell.id: cell for cell in settings.baseline.cells} if settings.baseline else {}
        self._waiting: list[_Batch] = []
        self._flying: dict[Worker, tuple[_Batch, Future[Measured]]] = {}
        self._built: dict[Worker, set[Hashable]] = defaultdict(set)

    @property
    def activity(self) -> list[str]:
        lines = [f"{len(batch.cells)} cells on {worker.address}" for worker, (batch, _) in self._flying.items()]
        return lines or ["waiting for a worker"]

    def results(self, cells: Sequence[Cell]) -> Iterator[Measured]:
        """Results as they arrive, and an empty list now and then while none does."""
        yield self._admit(cells)
        while self._waiting or self._flying:
            self._hand_out()
            if flights := [flight for _, flight in self._flying.values()]:
                wait(flights, _TICK, FIRST_COMPLETED)
            else:
                time.sleep(_TICK)
            yield self._landed()
            try:
                self._workers = self._cluster.workers()
            except MachineError as error:
                left = [*self._waiting, *(batch for batch, _ in self._flying.values())]
                yield [each for batch in left for each in self._unmeasured(batch.cells, error)]
                return
            yield self._lost() + self._stranded()

    def _admit(self, cells: Sequence[Cell]) -> Measured:
        """Cells that the same workers can take are batched together. Returns those that none can take."""
        groups: dict[tuple[Worker, ...], list[tuple[Cell, Setup]]] = defaultdict(list)
        skipped: Measured = []
        for cell in cells:
            refusals = {worker: self._abilities.why_not(cell, worker) for worker in self._abilities.examples}
            if able := tuple(worker for worker, why in refusals.items() if not why):
                groups[able].append((cell, self._abilities.setup(cell, able[0])))
            else:
                why = "; ".join(dict.fromkeys(map(str, refusals.values())))
                skipped += self._unmeasured([cell], Lacking(f"no worker can take it: {why}"))
        for planned in groups.values():
            count = sum(not self._abilities.why_not(planned[0][0], worker) for worker in self._workers)
            wanted = count * _BATCHES_FOR_A_WORKER if count > 1 else 1
            self._waiting += [_Batch(cells=batch) for batch in make_batches(planned, wanted)]
        return skipped

    def _can_take(self, worker: Worker, batch: _Batch) -> bool:
        if worker not in batch.able:
            refusals = (self._abilities.why_not(cell, worker) for cell in batch.cells)
            batch.able[worker] = worker.address not in batch.avoid and not any(refusals)
        return batch.able[worker]

    def _takers(self, batch: _Batch) -> int:
        return sum(self._can_take(worker, batch) for worker in self._workers)

    def _hand_out(self) -> None:
        for worker in self._workers:
            if worker not in self._flying and (batch := self._best_for(worker)):
                self._waiting.remove(batch)
                self._built[worker] |= batch.environments
                self._flying[worker] = batch, self._cluster.start(self._order(batch, worker), worker.address)

    def _best_for(self, worker: Worker) -> _Batch | None:
        """What the fewest others can take, and then what needs the most environments that it has built."""
        offers = (batch for batch in self._waiting if self._can_take(worker, batch))
        built = self._built[worker]
        return min(offers, key=lambda batch: (self._takers(batch), -len(batch.environments & built)), default=None)

    def _order(self, batch: _Batch, worker: Worker) -> Order:
        earlier = tuple(self._baseline[cell.id] for cell in batch.cells if cell.id in self._baseline)
        baseline = self._settings.baseline and replace(self._settings.baseline, cells=earlier, missing={})
        settings = replace(
            self._settings, out=None, jobs=min(self._jobs or worker.jobs, worker.jobs), baseline=baseline
        )
        return Order(cells=batch.cells, settings=settings, names=names_of(batch.cells))

    def _landed(self) -> Measured:
        finished: Measured = []
        for worker, (batch, flight) in list(self._flying.items()):
            if flight.done():
                del self._flying[worker]
                try:
                    finished += self._accepted(batch, worker, flight.result())
                except MachineError as error:
                    finished += self._again(batch, worker, str(error))
        return finished

    def _accepted(self, batch: _Batch, worker: Worker, measured: Measured) -> Measured:
        """An error may be that worker's alone, such as a full disk, so another gets a try."""
        cells = {cell.id: cell for cell in batch.cells}
        errors = {result.id: result.detail for result, _ in measured if result.verdict == Verdict.ERROR}
        rest = _Batch(cells=[cells[id] for id in errors], tries=batch.tries + 1, avoid=batch.avoid | {worker.address})
        if errors and rest.tries < MOST_TRIES and self._takers(rest):
            self._waiting.append(replace(rest, failure=next(iter(errors.values()))))
            measured = [each for each in measured if each[0].id not in errors]
        return [(brought_home(result, cells[result.id]), evidence) for result, evidence in measured]

    def _again(self, batch: _Batch, worker: Worker, failure: str) -> Measured:
        retry = _Batch(cells=batch.cells, tries=batch.tries + 1, failure=failure, avoid=batch.avoid)
        if retry.tries >= MOST_TRIES:
            return self._unmeasured(batch.cells, MachineError(f"its batch was tried {retry.tries} times: {failure}"))
        elsewhere = replace(retry, avoid=retry.avoid | {worker.address}, able={})
        self._waiting.append(elsewhere if self._takers(elsewhere) else retry)
        return []

    def _lost(self) -> Measured:
        ended: Measured = []
        for worker, (batch, flight) in list(self._flying.items()):
            if worker not in self._workers and not flight.done():
                del self._flying[worker]
                self._cluster.abandon(worker.address)
                ended += self._again(batch, worker, "its worker was lost")
        return ended

    def _stranded(self) -> Measured:
        ended: Measured = []
        for batch in list(self._waiting):
            batch.alone_since = None if self._takers(batch) else batch.alone_since or time.monotonic()
            if batch.alone_since and time.monotonic() - batch.alone_since >= PATIENCE:
                self._waiting.remove(batch)
                why = "; ".join(filter(None, (batch.failure, "no worker that can take it is left")))
                ended += self._unmeasured(batch.cells, MachineError(why))
        return ended

    def _unmeasured(self, cells: Sequence[Cell], error: ProfmatrixError) -> Measured:
        return [(self._result(cell, error), {}) for cell in cells]

    def _result(self, cell: Cell, error: ProfmatrixError) -> CellResult:
        worker = min(self._abilities.examples, key=lambda each: bool(self._abilities.why_not(cell, each)))
        setup = self._abilities.setup(cell, worker)
        job = Job(cell=cell, setup=setup, records={role: plain_record(stack) for role, stack in setup.stacks.items()})
        return result_of(job, [failed(error, Stage.RESOLVE)], worker.machine.platform)
