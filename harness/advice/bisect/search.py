"""The search itself, over places in a list of releases."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from harness.model import Verdict


@dataclass(frozen=True, kw_only=True)
class Search:
    ends: tuple[int, int] | None
    """The outermost places that answered, or None where fewer than two did."""
    changes: tuple[tuple[int, int], ...] = ()
    """Pairs of places with different verdicts, in order. Every place between a pair was tried, and gave no answer."""


def answers(verdict: Verdict) -> bool:
    """Whether a release with this verdict ran, and so lies on one side of a change."""
    return verdict.measured and verdict != Verdict.UNINSTALLABLE


def search(count: int, verdict_at: Callable[[int], Verdict]) -> Search:
    """Tries both ends first and no place twice. A third verdict between the ends has both of its edges found."""
    tried = {place: verdict_at(place) for place in dict.fromkeys((0, count - 1))}

    def first_answer(places: Iterable[int]) -> int | None:
        for place in places:
            if place not in tried:
                tried[place] = verdict_at(place)
            if answers(tried[place]):
                return place
        return None

    def changes_within(low: int, high: int) -> list[tuple[int, int]]:
        if tried[low] == tried[high]:
            return []
        middle = first_answer(sorted(range(low + 1, high), key=lambda place: abs(2 * place - low - high)))
        return [(low, high)] if middle is None else changes_within(low, middle) + changes_within(middle, high)

    if (first := first_answer(range(count))) is None or (last := first_answer(range(count - 1, first, -1))) is None:
        return Search(ends=None)
    return Search(ends=(first, last), changes=tuple(changes_within(first, last)))
