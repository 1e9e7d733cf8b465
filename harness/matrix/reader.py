"""Takes checked values out of a document, and notes each mistake under its line."""

from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import TypeVar

from harness.matrix.document import Node
from harness.matrix.mistakes import Mistakes, unknown

T = TypeVar("T")
Table = Mapping[str, Node]


class Reader:
    """Each method takes None for a key that is absent, and gives an empty answer for a value that is wrong."""

    def __init__(self, folder: Path, mistakes: Mistakes) -> None:
        self.folder = folder
        """Where relative paths start."""
        self.mistakes = mistakes

    def named(self, node: Node | None) -> Table:
        """A mapping whose keys the user chooses."""
        if node is None or node.value is None:
            return {}
        if not isinstance(node.value, dict):
            self.mistakes.note(node.line, "expected `key: value` pairs here; mind the space after each colon")
            return {}
        return node.value

    def table(self, node: Node, keys: Collection[str], needs: Collection[str] = ()) -> Table:
        """A mapping with fixed keys, in which `-` and `_` are alike."""
        table: dict[str, Node] = {}
        sound = node.value is None or isinstance(node.value, dict)
        for written, child in self.named(node).items():
            key = written.replace("-", "_")
            if key not in keys:
                self.mistakes.note(child.line, unknown("key", written, keys))
                sound = False
            elif key in table:
                self.mistakes.note(child.line, f"duplicate key {written!r}, also on line {table[key].line}")
            else:
                table[key] = child
        # After a misspelt key, "is missing" would only say the same again.
        if sound and (missing := [key for key in needs if key not in table]):
            self.mistakes.note(node.line, f"add the missing key {' and '.join(map(repr, missing))}")
        return table

    def items(self, node: Node | None) -> tuple[Node, ...]:
        """A list, for which one value may stand. Lists within it, as aliases make them, are flattened."""
        items: list[Node] = []
        waiting = [] if node is None or node.value is None else [node]
        while waiting:
            item = waiting.pop()
            if isinstance(item.value, tuple):
                waiting += reversed(item.value)
            else:
                items.append(item)
        return tuple(items)

    def value(self, node: Node | None, parse: Callable[[str], T]) -> T | None:
        if node is None:
            return None
        if isinstance(node.value, str):
            with self.mistakes.at(node.line):
                return parse(node.value.strip())
        elif node.value is None:
            self.mistakes.note(node.line, "a value is missing; give one, or remove the key")
        else:
            self.mistakes.note(node.line, "expected one value here, not a list or `key: value` pairs")
        return None

    def values(self, node: Node | None, parse: Callable[[str], T]) -> tuple[T, ...]:
        parsed = (self.value(item, parse) for item in self.items(node))
        return tuple(dict.fromkeys(value for value in parsed if value is not None))

    def axis(self, node: Node | None, parse: Callable[[str], T]) -> tuple[T, ...]:
        """Values of which there must be at least one, if the key is there."""
        if node is not None and not self.items(node):
            self.mistakes.note(node.line, "a value is missing; give one, or remove the key")
        return self.values(node, parse)
