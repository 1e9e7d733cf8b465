"""YAML as a tree of text that remembers its lines.

The tree is built from the parser's events. So `3.10` stays `3.10`, no tag builds an object, a repeated key is seen,
and the limits apply before anything large exists.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import yaml

from harness.errors import BadInput
from harness.matrix import limits
from harness.matrix.mistakes import Mistakes

_PARSER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_NULLS = ("", "~", "null", "Null", "NULL")


@dataclass(frozen=True, kw_only=True, slots=True)
class Node:
    value: "str | tuple[Node, ...] | dict[str, Node] | None"
    line: int
    """From 1. A value under a key has the line of its key."""
    size: int = 1
    """How many values it holds, with aliases written out."""


def parse_document(text: str, path: Path, mistakes: Mistakes) -> Node:
    """Notes the mistakes that it can read past, and raises BadInput for the others."""
    try:
        return _Builder(yaml.parse(text, Loader=_PARSER), path, mistakes).document()
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise BadInput(f"{path}:{_explain(error, text, line)}") from error
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, max(0, text.find(chr(error.character)))) + 1
        raise BadInput(
            f"{path}:{line}: YAML does not allow the character U+{error.character:04X}; remove it"
        ) from error
    except UnicodeError as error:
        raise BadInput(f"{path}: a tag or an escape is not valid Unicode") from error


def _explain(error: yaml.MarkedYAMLError, text: str, line: int) -> str:
    """A line number and a message. The parser may stumble only on the line after a no-break space."""
    lines = dict(enumerate(text.split("\n"), 1))
    if "\t" in lines.get(line, ""):
        return f"{line}: YAML does not allow a tab here; use spaces"
    for near in (line - 1, line):
        if "\xa0" in lines.get(near, "").partition("#")[0]:
            return f"{near}: this line has a no-break space, as text copied from a web page does; use plain spaces"
    begun = f" {error.context} from line {error.context_mark.line + 1}" if error.context and error.context_mark else ""
    return f"{line}: not valid YAML: {error.problem}{begun}; check the indentation, and quote a value with * : , [ or >"


class _Builder:
    def __init__(self, events: Iterator[yaml.Event], path: Path, mistakes: Mistakes) -> None:
        framing = (yaml.StreamStartEvent, yaml.DocumentStartEvent, yaml.DocumentEndEvent)
        self._events = (event for event in events if not isinstance(event, framing))
        self._path = path
        self._mistakes = mistakes
        self._anchors: dict[str | None, Node] = {}

    def document(self) -> Node:
        documents = [node for node in self._children(0) if node.value is not None]
        if len(documents) > 1:
            raise self._refusal(documents[1].line, "a second YAML document begins; remove the `---` above it")
        return documents[0] if documents else Node(value=None, line=1)

    def _children(self, depth: int) -> Iterator[Node]:
        size = 0
        for event in self._events:
            if not isinstance(event, yaml.NodeEvent):
                return
            node = self._node(event, depth)
            if (size := size + node.size) > limits.VALUES:
                raise self._refusal(node.line, f"aliases expand past the limit of {limits.VALUES:,} values")
            yield node

    def _node(self, event: yaml.NodeEvent, depth: int) -> Node:
        line = event.start_mark.line + 1 if event.start_mark else 1
        if depth > limits.NESTING:
            raise self._refusal(line, f"nested deeper than the limit of {limits.NESTING} levels")
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise self._refusal(
                    line, f"no anchor &{event.anchor} is complete above; if this is a pattern, quote it"
                )
            return replace(self._anchors[event.anchor], line=line)
        if (tag := getattr(event, "tag", None)) and tag != "tag:yaml.org,2002:str":
            self._mistakes.note(line, f"the tag {tag!r} means nothing here; remove it, or quote the value")
        if isinstance(event, yaml.ScalarEvent):
            node = Node(value=None if not event.style and event.value in _NULLS else event.value, line=line)
        else:
            children = tuple(self._children(depth + 1))
            value = self._table(children) if isinstance(event, yaml.MappingStartEvent) else children
            node = Node(value=value, line=line, size=1 + sum(child.size for child in children))
        self._anchors[event.anchor] = node
        return node

    def _table(self, children: tuple[Node, ...]) -> dict[str, Node]:
        own: dict[str, Node] = {}
        merged: dict[str, Node] = {}
        for key, value in zip(children[::2], children[1::2], strict=True):
            if not isinstance(key.value, str):
                self._mistakes.note(key.line, "a key must be a word")
            elif key.value == "<<":
                merged = self._merged(value) | merged
            elif key.value in own:
                first = own[key.value].line
                self._mistakes.note(key.line, f"duplicate key {key.value!r}, also on line {first}; keep one of them")
            else:
                own[key.value] = replace(value, line=key.line)
        return merged | own

    def _merged(self, node: Node) -> dict[str, Node]:
        merged: dict[str, Node] = {}
        for source in reversed(node.value) if isinstance(node.value, tuple) else [node]:
            if isinstance(source.value, dict):
                merged |= source.value
            else:
                self._mistakes.note(source.line, "`<<` takes an alias of a mapping, as in `<<: *base`")
        return merged

    def _refusal(self, line: int, message: str) -> BadInput:
        return BadInput(f"{self._path}:{line}: {message}")
