"""Turns cells into jobs: plans each, and resolves every distinct stack once."""

import contextlib
import queue
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence

from harness.envs.store import EnvStore
from harness.errors import BadInput, Lacking
from harness.hosts.machine import Machine
from harness.model import Cell, Lock, Stack, StackRecord, Stage, Verdict
from harness.run.job import Attempt, Job, failed
from harness.run.planning import plan_cell, why_skipped
from harness.run.scenario import Setup

Resolved = tuple[StackRecord, Lock | Attempt]

_TIME_TO_END = 1.0


def prepare_jobs(
    cells: Sequence[Cell], machine: Machine, store: EnvStore, threads: int, report: Callable[[str], None]
) -> list[Job]:
    setups = [plan_cell(cell, machine) for cell in cells]
    skips = [why_skipped(setup, machine) for setup in setups]
    runnable = (setup for setup, skip in zip(setups, skips, strict=True) if not skip)
    stacks = list(dict.fromkeys(stack for setup in runnable for stack in setup.stacks.values()))
    resolved = _resolve_all(stacks, store, threads, report)
    return [
        _skipped(cell, setup, skip, store) if skip else _job(cell, setup, resolved)
        for cell, setup, skip in zip(cells, setups, skips, strict=True)
    ]


def _resolve_all(
    stacks: Sequence[Stack], store: EnvStore, threads: int, report: Callable[[str], None]
) -> dict[Stack, Resolved]:
    waiting, resolved = deque(stacks), dict[Stack, Resolved]()
    answers: queue.SimpleQueue[tuple[Stack, Resolved] | BaseException] = queue.SimpleQueue()

    def work() -> None:
        with contextlib.suppress(IndexError):
            while True:
                stack = waiting.popleft()
                try:
                    answers.put((stack, _resolve(stack, store)))
                except BaseException as error:
                    answers.put(error)

    # Python would not exit while an executor's threads wait for a slow index.
    pool = [threading.Thread(target=work, daemon=True) for _ in stacks[:threads]]
    try:
        for thread in pool:
            thread.start()
        while len(resolved) < len(stacks):
            with contextlib.suppress(queue.Empty):
                if isinstance(answer := answers.get(timeout=1), BaseException):
                    raise answer
                resolved.update([answer])
            report(f"resolved {len(resolved)} of {len(stacks)} stacks")
    except BaseException:
        waiting.clear()
        store.cancel()
        end = time.monotonic() + _TIME_TO_END
        for thread in filter(threading.Thread.is_alive, pool):
            thread.join(max(0, end - time.monotonic()))
        raise
    return resolved


def _resolve(stack: Stack, store: EnvStore) -> Resolved:
    try:
        if stack.image:
            from harness.hosts.docker.images import resolve_image  # The docker package is slow to import.

            lock = resolve_image(stack)
        else:
            lock = store.resolve(stack)
    except BadInput:
        raise
    except Exception as error:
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
