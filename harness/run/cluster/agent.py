"""The code that runs inside a Dask worker."""

import asyncio
import math
import pickle
import secrets
import tempfile
import threading
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from distributed import Status, get_worker

from harness.errors import ProfmatrixError
from harness.hosts.machine import Machine
from harness.hosts.worker import Workers
from harness.run.cluster.orders import Order, Worker, measure
from harness.run.cluster.parcels import Parcel
from harness.run.registry import ScenarioOptions
from harness.run.settings import default_jobs

_ONE_BATCH = threading.Lock()
"""A batch fills all of a worker's threads, so two runs on one cluster take turns."""
_WATCH_SECONDS = 0.25


async def survey(dask_worker: Any) -> bytes:
    machine = await asyncio.to_thread(Machine().surveyed)  # The worker's event loop must go on meanwhile.
    jobs = min(dask_worker.state.nthreads, default_jobs())
    scenarios = frozenset(ScenarioOptions())
    return pickle.dumps(Worker(address=dask_worker.address, machine=machine, scenarios=scenarios, jobs=jobs))


def carry_out(order: Order, luggage: Mapping[str, bytes]) -> bytes:
    """Gives what was measured, or the error that ended the batch, pickled."""
    parcels: dict[str, Parcel] = {place: pickle.loads(packed) for place, packed in luggage.items()}
    children, ended = Workers(secrets.token_hex(4), namespaces=False), threading.Event()
    worker: Any = get_worker()
    watch = partial(_stop_when_unwanted, worker, worker.get_current_task(), children, ended)
    threading.Thread(target=watch, daemon=True).start()
    try:
        with _ONE_BATCH, tempfile.TemporaryDirectory(prefix="profmatrix-", ignore_cleanup_errors=True) as folder:
            # Building needs the network. The engine isolates, and sets time limits for, all that it runs.
            [measured] = children.stream(partial(measure, order, parcels), Path(folder), limit=math.inf, network=True)
    except ProfmatrixError as error:
        return pickle.dumps(error)
    finally:
        ended.set()
    return pickle.dumps(measured)


def _stop_when_unwanted(worker: Any, key: str, children: Workers, ended: threading.Event) -> None:
    """Dask cannot stop a running task. It only marks it, whether the client cancelled it or was killed."""
    while not ended.wait(_WATCH_SECONDS):
        task = worker.state.tasks.get(key)
        if task is None or task.state == "cancelled" or worker.status in (Status.closing, Status.closed):
            children.stop()
            return
