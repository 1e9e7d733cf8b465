"""Divides cells into batches that are small enough to balance and to lose, and still share their work."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

from harness.matrix.shards import environment_of
from harness.model import Cell, Role
from harness.run.registry import VIEWER_ARGS
from harness.run.scenario import Setup

MOST_STARTS = 48
"""Captures and viewers that one batch may start: minutes of work, which is what a lost worker costs."""
FEWEST_STARTS = 4
"""A batch of this size is not halved for the sake of balance, as its halves would repeat most of its work."""


@dataclass(frozen=True, kw_only=True)
class _Item:
    cell: Cell
    capture: tuple[int, ...]
    """Equal where cells can share a capture. It sorts captures of one environment together."""
    viewer: tuple[int, ...]


def make_batches(planned: Sequence[tuple[Cell, Setup]], wanted: int) -> list[list[Cell]]:
    """At least `wanted` batches, where there is that much work. A grid falls into blocks."""
    done: list[list[_Item]] = []
    large = [_items(planned)] if planned else []
    while large:
        large.sort(key=len)
        items = large.pop()
        is_enough = len(done) + len(large) + 1 >= wanted
        if _starts(items) <= (MOST_STARTS if is_enough else FEWEST_STARTS):
            done.append(items)
        else:
            large += _halves(items)
    return [[item.cell for item in items] for items in done]


def _items(planned: Sequence[tuple[Cell, Setup]]) -> list[_Item]:
    numbers: dict[Hashable, int] = {}

    def numbered(*parts: Hashable) -> tuple[int, ...]:
        return tuple(numbers.setdefault(part, len(numbers)) for part in parts)

    items = []
    for cell, setup in planned:
        options = dict(cell.options)
        arguments = options.pop(VIEWER_ARGS.name, None)
        stacks = (environment_of(setup.stacks[role]) for role in setup.capture_roles)
        capture = numbered(*stacks, (cell.scenario, frozenset(options.items())))
        viewer = numbered(environment_of(setup.stacks[Role.VIEWER]), (arguments, setup.browser))
        items.append(_Item(cell=cell, capture=capture, viewer=viewer))
    return items


def _starts(items: Sequence[_Item]) -> int:
    return len({item.capture for item in items}) + len({item.viewer for item in items})


def _halves(items: Sequence[_Item]) -> list[list[_Item]]:
    """Parted by capture or by viewer, whichever repeats fewer starts."""
    cuts = [_parted(items, [item.capture for item in items]), _parted(items, [item.viewer for item in items])]
    return min(filter(all, cuts), key=lambda halves: sum(map(_starts, halves)))


def _parted(items: Sequence[_Item], keys: Sequence[tuple[int, ...]]) -> list[list[_Item]]:
    distinct = sorted(set(keys))
    middle = distinct[len(distinct) // 2]
    halves: list[list[_Item]] = [[], []]
    for item, key in zip(items, keys, strict=True):
        halves[key >= middle].append(item)
    return halves
