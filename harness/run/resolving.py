"""Turns cells into jobs: plans each, and resolves every distinct stack once."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

from harness.envs.store import EnvStore
from harness.errors import BadInput, Lacking, ProfmatrixError
from harness.hosts.machine import Machine
from harness.model import Cell, Lock, Stack, StackRecord, Stage, Verdict
from harness.run.job import Attempt, Job, failed
from harness.run.planning import plan_cell, why_skipped
from harness.run.scenario import Setup

Resolved = tuple[StackRecord, Lock | Attempt]


def prepare_jobs(
    cells: Sequence[Cell], machine: Machine, store: EnvStore, threads: int, report: Callable[[str], None]
) -> list[Job]:
    setups = [plan_cell(cell, machine) for cell in cells]
    skips = [why_skipped(setup, machine) for setup in setups]
    runnable = (setup for setup, skip in zip(setups, skips, strict=True) if not skip)
    stacks = list(dict.fromkeys(stack for setup in runnable for stack in setup.stacks.values()))
    resolved: dict[Stack, Resolved] = {}
    pool = ThreadPoolExecutor(threads)
    try:
        for stack, answer in zip(stacks, pool.map(lambda stack: _resolve(stack, store), stacks), strict=True):
            resolved[stack] = answer
            report(f"resolved {len(resolved)} of {len(stacks)} stacks")
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
    return [
        _skipped(cell, setup, skip, store) if skip else _job(cell, setup, resolved)
        for cell, setup, skip in zip(cells, setups, skips, strict=True)
    ]


def _resolve(stack: Stack, store: EnvStore) -> Resolved:
    try:
        if stack.image:
            from harness.hosts.docker.images import resolve_image  # The docker package is slow to import.

            lock = resolve_image(stack)
        else:
            lock = store.resolve(stack)
    except BadInput:
        raise
    except (ProfmatrixError, OSError) as error:
        return store.describe(stack), failed(error, Stage.RESOLVE)
    return lock.record, lock


def _skipped(cell: Cell, setup: Setup, why: str, store: EnvStore) -> Job:
    records = {role: store.describe(stack) for role, stack in setup.stacks.items()}
    return Job(cell=cell, setup=setup, records=records, ended=failed(Lacking(why), Stage.RESOLVE))


def _job(cell: Cell, setup: Setup, resolved: dict[Stack, Resolved]) -> Job:
    answers = {role: resolved[stack] for role, stack in setup.stacks.items()}
    refusals = [answer for _, answer in answers.values() if isinstance(answer, Attempt)]
    return Job(
        cell=cell,
        setup=setup,
        records={role: record for role, (record, _) in answers.items()},
        locks={role: answer for role, (_, answer) in answers.items() if isinstance(answer, Lock)},
        # One stack that cannot be installed settles the cell, whatever became of the others.
        ended=min(refusals, key=lambda each: each.outcome.verdict != Verdict.UNINSTALLABLE, default=None),
    )
