"""What is sent to a worker, and what it does with it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from harness.hosts.machine import Machine
from harness.model import Cell, CellResult
from harness.run.cluster.luggage import relocated
from harness.run.cluster.parcels import Parcel, pack, unpack
from harness.run.engine import run_cells
from harness.run.scratch import open_scratch
from harness.run.settings import Settings

Measured = list[tuple[CellResult, Parcel]]
"""Results, each with its evidence."""


@dataclass(frozen=True, kw_only=True)
class Worker:
    address: str
    machine: Machine
    scenarios: frozenset[str]
    jobs: int
    """As many as its threads and its memory allow."""


@dataclass(frozen=True, kw_only=True)
class Order:
    cells: Sequence[Cell]
    settings: Settings
    names: dict[str, str]
    """The name of each of the user's files, by its path."""


def measure(order: Order, luggage: Mapping[str, Parcel]) -> Iterator[Measured]:
    """Runs in a process of its own, as a process holds one engine, and marks all that it starts as that engine's."""
    with open_scratch() as scratch:
        files, out = scratch.new_folder(), scratch.new_folder()
        for place, parcel in luggage.items():
            unpack(parcel, files / place)
        cells = [relocated(cell, order.names, files) for cell in order.cells]
        seen: dict[bytes, bytes] = {}
        results = run_cells(cells, replace(order.settings, out=out))
        measured = [(result, _evidence(result, out, seen)) for result in results.cells]
    yield measured


def _evidence(result: CellResult, out: Path, seen: dict[bytes, bytes]) -> Parcel:
    tops = [out / name for name in result.evidence]
    return pack(tops[0].parent, (path for top in tops for path in (top, *top.rglob("*"))), seen) if tops else {}
