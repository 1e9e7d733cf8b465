"""Runs cells: resolves them, reuses stored verdicts, measures the rest, and repeats what is unexpected."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace

from harness.envs.store import EnvStore
from harness.files import cache_folder
from harness.hosts.leftovers import remove_folder
from harness.hosts.machine import Machine
from harness.model import Cell, CellResult, Results, Role, Stage
from harness.results.file import cell_from_json, cell_to_json
from harness.results.gate import surprise
from harness.run.evidence import gather
from harness.run.job import Attempt, Job, failed
from harness.run.keys import can_be_stored, verdict_key
from harness.run.outputs import Outputs, open_outputs
from harness.run.resolving import prepare_jobs
from harness.run.scheduler import Scheduler
from harness.run.scratch import Scratch, open_scratch
from harness.run.settings import Settings
from harness.run.settling import as_asked, deciding, needs_repeat, result_of, settled
from harness.run.shelf import Shelf
from harness.run.steps import Steps

OnResult = Callable[[CellResult], None]
OnActivity = Callable[[Sequence[str]], None]

_RESOLVERS_FOR_A_JOB = 2
"""Resolving waits on the index for about half of its time."""


def run_cells(
    cells: Sequence[Cell], settings: Settings, on_result: OnResult | None = None, on_activity: OnActivity | None = None
) -> Results:
    """A process may run one of these at a time. If it is interrupted, `settings.out` holds the cells that finished."""
    machine, store = Machine(), EnvStore(cache_folder(), budget=settings.budget)
    show = on_activity or (lambda _: None)
    with open_outputs(cells, settings, lambda line: show([line])) as outputs, open_scratch() as scratch:
        steps = Steps(machine, store, scratch)
        jobs = prepare_jobs(cells, machine, store, settings.jobs * _RESOLVERS_FOR_A_JOB, lambda line: show([line]))
        _Run(settings, steps, scratch, outputs, on_result or (lambda _: None)).measure(_by_environment(jobs), show)
    return outputs.results


def _by_environment(jobs: Sequence[Job]) -> list[Job]:
    """Cells on one framework release, and then on one lock, come together, so that each is fetched once and freed."""
    groups: dict[object, dict[object, list[Job]]] = defaultdict(lambda: defaultdict(list))
    for job in jobs:
        lock = job.locks.get(Role.TARGET)
        groups[job.records[Role.TARGET].requested[:1]][lock and lock.key].append(job)
    return [job for locks in groups.values() for same in locks.values() for job in same]


class _Run:
    def __init__(
        self, settings: Settings, steps: Steps, scratch: Scratch, outputs: Outputs, on_result: OnResult
    ) -> None:
        self._settings = settings
        self._machine = steps.machine
        self._scratch = scratch
        self._outputs = outputs
        self._on_result = on_result
        self._scheduler = Scheduler(steps, settings.jobs)
        self._verdicts = Shelf(cache_folder() / "verdicts", scratch)
        self._baseline = {cell.id: cell for cell in settings.baseline.cells} if settings.baseline else {}
        self._attempts: dict[Job, list[Attempt]] = defaultdict(list)

    def measure(self, jobs: Sequence[Job], show: OnActivity) -> None:
        for job in jobs:
            self._admit(job)
        try:
            for finished in self._scheduler.attempts():
                if finished:
                    self._weigh(*finished)
                self._outputs.flush_if_due()
                show(self._scheduler.activity)
        finally:
            self._scheduler.stop()

    def _admit(self, job: Job) -> None:
        if self._reuse(job):
            return
        if job.ended:
            self._finish(job, [job.ended])
        else:
            self._scheduler.add(job, fresh=self._settings.fresh, share=self._settings.share)

    def _reuse(self, job: Job) -> bool:
        unmeasured = job.ended and not job.ended.outcome.verdict.measured
        if self._settings.fresh or unmeasured or not can_be_stored(job):
            return False
        if not (stored := self._verdicts.get(verdict_key(job, self._machine))):
            return False
        entry, evidence = stored
        result = as_asked(job, cell_from_json(entry))
        if not job.ended and self._needs_repeat(result):
            return False
        self._on_result(self._outputs.add(result, evidence))
        remove_folder(evidence)
        return True

    def _weigh(self, job: Job, attempt: Attempt) -> None:
        self._attempts[job].append(attempt)
        result = result_of(job, self._attempts[job], self._machine.platform)
        if self._needs_repeat(result):
            self._scheduler.repeat(job)
        else:
            self._finish(job, settled(self._attempts.pop(job), surprising=self._is_surprising(result)))

    def _is_surprising(self, result: CellResult) -> bool:
        return surprise(result, self._baseline.get(result.id)) is not None

    def _needs_repeat(self, result: CellResult) -> bool:
        return needs_repeat(result.attempts or [result.outcome], surprising=self._is_surprising(result))

    def _finish(self, job: Job, attempts: Sequence[Attempt]) -> None:
        result = result_of(job, attempts, self._machine.platform)
        try:
            evidence = self._scratch.new_folder()
            gather(job, attempts, deciding(attempts), evidence)
            if result.verdict.measured and can_be_stored(job):
                self._verdicts.put(verdict_key(job, self._machine), cell_to_json(result), evidence)
        except OSError as error:
            lost = replace(failed(error, result.stage or Stage.TRACE_DATA), events=result.events)
            written = self._outputs.add(result_of(job, [lost], self._machine.platform), None)
        else:
            written = self._outputs.add(result, evidence)
            remove_folder(evidence)
        if written.verdict.measured and not can_be_stored(job):
            self._outputs.flush()  # Nothing else would hold it if the run were killed now.
        self._outputs.flush_if_due()
        self._on_result(written)
