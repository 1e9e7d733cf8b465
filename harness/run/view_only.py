"""The viewer's stages alone, for captures that already exist."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial

from harness.envs.store import EnvStore
from harness.errors import BadInput, ProfmatrixError
from harness.files import cache_folder
from harness.hosts.machine import Machine
from harness.hosts.worker import Workers
from harness.model import Stack, Stage
from harness.run.job import Attempt, failed
from harness.run.scratch import open_scratch
from harness.run.steps import VIEWER_TIMEOUT
from harness.run.viewing import view_captures
from harness.viewer.check import ViewRequest


def view_only(stack: Stack, requests: Sequence[ViewRequest]) -> list[Attempt]:
    """What the stack's viewer makes of each request, with its log. Not while this process runs cells."""
    store = EnvStore(cache_folder())
    try:
        with open_scratch() as scratch, ExitStack() as held:
            environment, workdir = held.enter_context(store.use(store.resolve(stack))), scratch.new_folder()
            work = partial(view_captures, environment, requests, workdir, (), False, VIEWER_TIMEOUT)
            workers = Workers(scratch.owner, namespaces=Machine().has_namespaces)
            seen = dict(workers.stream(work, workdir, limit=VIEWER_TIMEOUT * (4 * len(requests) + 2), network=False))
    except BadInput:
        raise
    except ProfmatrixError as error:
        return [failed(error, Stage.VIEWER_START)] * len(requests)
    return [replace(seen[place], log=_log_of(request)) for place, request in enumerate(requests)]


def _log_of(request: ViewRequest) -> str:
    return "".join(log.read_text(encoding="utf-8", errors="replace") for log in request.evidence.glob("*.log"))
