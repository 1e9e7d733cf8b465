"""Gathers the mistakes in a file, so that they are reported together."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

from harness.errors import BadInput
from harness.matrix import limits

_LISTED = 14
_COMPARED = 2000


class Mistakes:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._found: set[tuple[int, str]] = set()

    def note(self, line: int, message: str) -> None:
        self._found.update((line, each) for each in message.split("\n"))
        if len(self._found) >= limits.MISTAKES_SHOWN:
            raise BadInput(f"{self._report()}\n{self._path}: stopped after {len(self._found)} mistakes")

    @contextmanager
    def at(self, line: int) -> Iterator[None]:
        """Notes a BadInput from the block under `line`, and carries on after the block."""
        try:
            yield
        except BadInput as error:
            if len(self._found) >= limits.MISTAKES_SHOWN:
                raise
            self.note(line, str(error))

    def raise_any(self) -> None:
        if self._found:
            raise BadInput(self._report())

    def _report(self) -> str:
        return "\n".join(f"{self._path}:{line}: {message}" for line, message in sorted(self._found))


def unknown(what: str, word: str, choices: Iterable[str]) -> str:
    """Says that `word` is none of `choices`, with the nearest one or else the first few."""
    known = list(islice(choices, _COMPARED))
    if nearest := difflib.get_close_matches(word[:100].lower(), known, n=1):
        return f"unknown {what} {word!r}; did you mean {nearest[0]!r}?"
    if not known:
        return f"unknown {what} {word!r}; none is defined"
    return f"unknown {what} {word!r}; choose from {', '.join(known[:_LISTED])}{', ...' * (len(known) > _LISTED)}"
