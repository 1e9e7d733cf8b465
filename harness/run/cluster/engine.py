"""As the engine, but the cells run on a scheduler's workers."""

import importlib.util
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from harness.envs.releases import today
from harness.errors import Lacking, MachineError
from harness.model import Cell, CellResult, Results, Stack
from harness.run.cluster import dispatch
from harness.run.cluster.luggage import pack_pieces
from harness.run.cluster.orders import Worker
from harness.run.cluster.parcels import Parcel, unpack
from harness.run.engine import OnActivity, OnResult
from harness.run.outputs import Outputs, open_outputs
from harness.run.settings import Settings

if TYPE_CHECKING:
    from harness.run.cluster.connection import Connection


def run_on_cluster(
    address: str,
    cells: Sequence[Cell],
    settings: Settings,
    *,
    jobs: int | None,
    on_result: OnResult,
    on_activity: OnActivity,
    warn: Callable[[str], None],
) -> Results:
    """`jobs` is the most for each worker. If it is interrupted, `settings.out` holds the batches that finished."""
    if not importlib.util.find_spec("distributed"):
        raise Lacking("--scheduler needs Dask; install it with `pip install 'profmatrix[cluster]'`")
    from harness.run.cluster.connection import connect

    cells = _on_one_day(cells)
    luggage = pack_pieces(cells, settings.out)
    with (
        open_outputs(cells, settings, lambda line: on_activity([line])) as outputs,
        connect(address, luggage, warn) as cluster,
    ):
        dispatcher = dispatch.Dispatcher(cluster, _first_workers(cluster, address), settings, jobs)
        for measured in dispatcher.results(cells):
            for result, evidence in measured:
                on_result(_write(outputs, result, evidence))
            outputs.flush_if_due()
            on_activity(dispatcher.activity)
    return outputs.results


def _on_one_day(cells: Sequence[Cell]) -> list[Cell]:
    """Batches that start after midnight still resolve as of the day on which the run began."""
    day = today().isoformat()

    @cache
    def dated(stack: Stack) -> Stack:
        return replace(stack, today=stack.today or day)

    return [replace(cell, stacks={role: dated(stack) for role, stack in cell.stacks.items()}) for cell in cells]


def _first_workers(cluster: "Connection", address: str) -> list[Worker]:
    end = time.monotonic() + dispatch.PATIENCE
    while not (workers := cluster.workers()):
        if cluster.has_unfit_workers:
            raise MachineError(f"no worker of the scheduler at {address} can run this version of profmatrix")
        if time.monotonic() >= end:
            raise MachineError(f"the scheduler at {address} has no workers; start some with `dask worker {address}`")
        time.sleep(0.2)
    return workers


def _write(outputs: Outputs, result: CellResult, evidence: Parcel) -> CellResult:
    with tempfile.TemporaryDirectory(prefix="profmatrix-", ignore_cleanup_errors=True) as folder:
        unpack(evidence, Path(folder))
        return outputs.add(result, Path(folder))
