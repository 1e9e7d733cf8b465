"""The two kinds of work that fill a slot: one capture, and one viewer for many captures."""

import shlex
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from filelock import FileLock

from harness.envs.store import EnvStore
from harness.errors import MachineError
from harness.files import cache_folder, portable_name
from harness.hosts.capacity import Allowance
from harness.hosts.leftovers import remove_folder
from harness.hosts.local import is_taken
from harness.hosts.machine import Machine
from harness.hosts.worker import Workers
from harness.model import Environment, Lock, Role, Stage, Verdict
from harness.run.capturing import capture_and_judge
from harness.run.job import Attempt, Captured, Job, failed
from harness.run.keys import can_be_stored, capture_key, capture_options
from harness.run.registry import VIEWER_ARGS
from harness.run.scratch import Scratch
from harness.run.shelf import Shelf, captured_from_json, captured_to_json
from harness.run.viewing import view_captures
from harness.viewer.check import ViewRequest

VIEWER_TIMEOUT = 60.0
CAPTURE_FOLDER = "capture"
_SLACK = 120.0
"""Seconds for a worker's own set-up and judging, above the time limits of the code under test."""


class Steps:
    """No method raises: whatever goes wrong becomes the outcome of the attempt."""

    def __init__(self, machine: Machine, store: EnvStore, scratch: Scratch) -> None:
        Allowance(scratch.folder)  # A limit that is no size is bad input now, and not an error in every cell.
        self.machine = machine
        self._store = store
        self._scratch = scratch
        self._captures = Shelf(cache_folder() / "captures", scratch)
        self._workers = Workers(scratch.owner, namespaces=machine.has_namespaces)

    def capture(self, job: Job, *, fresh: bool) -> Captured:
        try:
            key, storable = capture_key(job, self.machine), can_be_stored(job)
            if storable and not fresh and (stored := self._captures.get(key)):
                return captured_from_json(*stored)
            captured = self._capture(job)
            if storable and captured.attempt.outcome.verdict.measured:
                self._captures.put(key, captured_to_json(captured), captured.attempt.folders[0])
        except Exception as error:
            return Captured(attempt=failed(error, Stage.INSTALL))
        return captured

    def view(self, waiting: Sequence[tuple[Job, Captured]]) -> Iterator[tuple[Job, Attempt]]:
        """All the jobs have one viewer key."""
        left = dict(enumerate(waiting))
        try:
            for place, seen in self._view(waiting):
                job, captured = left.pop(place)
                yield job, _joined(captured.attempt, seen)
            raise RuntimeError("the viewer check passed over a capture")
        except Exception as error:
            for job, captured in left.values():
                yield job, _joined(captured.attempt, failed(error, Stage.VIEWER_START))

    def release(self, lock: Lock) -> None:
        """This run has no more use for the environment."""
        if not lock.record.image:
            with suppress(OSError):
                self._store.release(lock)

    def stop(self) -> None:
        """Make every step that is under way end soon."""
        self._store.cancel()
        self._workers.stop()

    def _capture(self, job: Job) -> Captured:
        setup = job.setup
        with ExitStack() as held:
            environments = {role: held.enter_context(self._use(job.locks[role])) for role in setup.capture_roles}
            for turn in self._turns(job):
                held.enter_context(turn.acquire(cancel_check=self._workers.stopping.is_set))
            workdir, started = held.enter_context(self._workdir()), time.monotonic()
            options = capture_options(job)
            work = partial(
                capture_and_judge, job.cell.scenario, options, environments, workdir, self.machine, setup.timeout
            )
            limit = 2 * setup.timeout + _SLACK
            try:
                if taken := next(filter(is_taken, self._shared_ports(job)), None):
                    raise MachineError(f"another program has port {taken}; stop it, or allow network namespaces")
                [captured] = self._workers.stream(work, workdir, limit=limit, network=setup.network)
            except Exception as error:
                captured = Captured(attempt=failed(error, Stage.CAPTURE))
                remove_folder(workdir / "logdir")  # It was never judged, and may be what filled the disk.
            attempt = replace(captured.attempt, seconds=time.monotonic() - started, folders=(self._keep(workdir),))
        return replace(captured, attempt=attempt)

    def _view(self, waiting: Sequence[tuple[Job, Captured]]) -> Iterator[tuple[int, Attempt]]:
        job = waiting[0][0]
        requests = [self._request(captured) for _, captured in waiting]
        args = shlex.split(job.cell.options.get(VIEWER_ARGS.name, ""))
        timeout = max(job.cell.timeout or 0, VIEWER_TIMEOUT)
        with self._use(job.locks[Role.VIEWER]) as environment, self._workdir() as workdir:
            work = partial(view_captures, environment, requests, workdir, args, job.setup.browser, timeout)
            limit, last = 4 * timeout * len(requests) + _SLACK, time.monotonic()
            for place, seen in self._workers.stream(work, workdir, limit=limit, network=False):
                yield place, replace(seen, seconds=time.monotonic() - last, folders=(requests[place].evidence,))
                last = time.monotonic()

    def _request(self, captured: Captured) -> ViewRequest:
        assert captured.sighting is not None
        return ViewRequest(
            logdir=captured.attempt.folders[0] / CAPTURE_FOLDER,
            run=captured.sighting.run,
            canary=captured.sighting.canary,
            device=captured.sighting.device,
            evidence=self._scratch.new_folder(),
        )

    def _keep(self, workdir: Path) -> Path:
        """Move the evidence and the logdir out of a work folder that is about to go."""
        kept = self._scratch.new_folder()
        for path in (workdir / "evidence").glob("*"):
            path.rename(kept / path.name)
        if (workdir / "logdir").is_dir():
            (workdir / "logdir").rename(kept / CAPTURE_FOLDER)
        if (log := workdir / "worker.log").exists() and log.stat().st_size:
            log.rename(kept / "harness.log")
        return kept

    def _shared_ports(self, job: Job) -> tuple[int, ...]:
        return job.setup.fixed_ports if job.setup.network or not self.machine.has_namespaces else ()

    def _turns(self, job: Job) -> list[FileLock]:
        names = {*job.setup.turns, *(f"port {port}" for port in self._shared_ports(job))}
        return [FileLock(self._scratch.folder.parent / f"{portable_name(name)}.lock") for name in sorted(names)]

    @contextmanager
    def _use(self, lock: Lock) -> Iterator[Environment]:
        if lock.record.image:
            yield Environment(lock=lock)
        else:
            with self._store.use(lock) as environment:
                yield environment

    @contextmanager
    def _workdir(self) -> Iterator[Path]:
        folder = self._scratch.new_folder()
        try:
            yield folder
        finally:
            remove_folder(folder)


def _joined(captured: Attempt, seen: Attempt) -> Attempt:
    outcome, why = seen.outcome, captured.outcome
    # A client may leave an empty run folder beside the misplaced file. That is listed, and has no tools.
    unlisted = outcome.stage == Stage.RUN_LIST or (outcome.stage == Stage.TOOL_LIST and why.reason == "misplaced")
    if outcome.verdict == why.verdict == Verdict.UNVIEWABLE and unlisted:
        # The files already showed why no viewer would list them.
        outcome = replace(outcome, reason=why.reason, detail=f"{outcome.detail}; {why.detail}")
    return Attempt(
        outcome=outcome,
        events=captured.events,
        views={**captured.views, **seen.views},
        facts={**captured.facts, **seen.facts},
        seconds=captured.seconds + seen.seconds,
        folders=captured.folders + seen.folders,
        log=seen.log,
    )
