"""Text handling that several layers need."""

import re
from collections.abc import Sequence

_ANSI = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\))")


def without_ansi(text: str) -> str:
    return _ANSI.sub("", text)


def one_line(text: str, limit: int = 400) -> str:
    line = " ".join(without_ansi(text).split())
    return line if len(line) <= limit else f"{line[: limit - 3]}..."


def count_of(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def first_few(lines: Sequence[str], most: int, indent: str = "") -> list[str]:
    """At most that many of the lines, and then one that counts the rest."""
    rest = len(lines) - most
    return [*lines[:most], f"{indent}and {rest:,} more"] if rest > 0 else list(lines)


def minor_of(version: str) -> str:
    """`3.11` for `3.11.7`."""
    return ".".join(version.split(".")[:2])
