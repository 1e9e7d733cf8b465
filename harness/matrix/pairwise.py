"""Cuts a product of axes down to rows in which every two values still meet."""

import math
from collections.abc import Callable, Iterable, Sequence
from itertools import combinations, product
from typing import TypeVar

from harness.errors import BadInput
from harness.matrix import limits

T = TypeVar("T")
_Row = tuple[int, ...]
_Pair = tuple[tuple[int, int], tuple[int, int]]


def pairwise_rows(axes: Sequence[Sequence[T]], allowed: Callable[[Sequence[T]], bool] | None) -> list[Sequence[T]]:
    """Allowed rows, in the order of the product, that hold every pair which any allowed row holds."""
    sizes = [len(axis) for axis in axes]
    varied = [size for size in sizes if size > 1]
    if len(varied) <= 2:
        return [row for row in product(*axes) if not allowed or allowed(row)]
    if (pairs := sum(map(math.prod, combinations(varied, 2)))) > limits.PAIRWISE_PAIRS:
        raise BadInput(f"pairwise would cover {pairs:,} pairs, past the limit of {limits.PAIRWISE_PAIRS:,}")
    if allowed and math.prod(sizes) > limits.CELLS:
        raise BadInput(f"pairwise with exclusions is limited to {limits.CELLS:,} combinations; narrow an axis")

    def values_of(row: _Row) -> Sequence[T]:
        return [axis[index] for axis, index in zip(axes, row, strict=True)]

    rows = _covering(sizes)
    if allowed:
        candidates = (row for row in product(*map(range, sizes)) if allowed(values_of(row)))
        rows = _completed([row for row in rows if allowed(values_of(row))], candidates)
    return [values_of(row) for row in sorted(rows)]


def _covering(sizes: Sequence[int]) -> list[_Row]:
    """Made from positions alone, so that the rows do not depend on versions, paths or the process."""
    import covertable

    factors = {f"axis{axis}": list(range(size)) for axis, size in enumerate(sizes) if size > 1}
    return [tuple(row.get(f"axis{axis}", 0) for axis in range(len(sizes))) for row in covertable.make(factors)]


def _completed(rows: list[_Row], candidates: Iterable[_Row]) -> list[_Row]:
    """Wins back the pairs that went with excluded rows. An exclusion sees a whole cell, so covertable cannot ask it."""
    covered = {pair for row in rows for pair in _pairs(row)}
    useful = [row for row in candidates if not covered.issuperset(_pairs(row))]
    most = max((len(_pairs(row) - covered) for row in useful), default=0)
    for gain in range(most, 0, -1):
        for row in useful:
            if len(_pairs(row) - covered) >= gain:
                rows.append(row)
                covered |= _pairs(row)
    return rows


def _pairs(row: _Row) -> set[_Pair]:
    return set(combinations(enumerate(row), 2))
