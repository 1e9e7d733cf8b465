"""Reads the requirements out of a pip requirements file. Nothing else in it reaches an installer."""

import logging
import os
import re
from collections.abc import Iterator
from pathlib import Path

from harness.errors import BadInput
from harness.matrix import limits, values
from harness.matrix.mistakes import Mistakes
from harness.matrix.source import read_source

_COMMENT = re.compile(r"(^|\s)#.*")
_OPTION = re.compile(r"(--[\w-]+|-\w)[\s=]*(.*)")
_TRAILING_OPTIONS = re.compile(r"\s--(hash|config-settings|global-option|install-option)\b.*")
# To leave these out would measure other packages than the file asks for.
_REFUSED = {
    ("-e", "--editable"): "an editable install cannot be locked; build a wheel, and give it with --candidate",
    ("-c", "--constraint"): "constraints are not read; give the output of `pip freeze` or `uv pip compile` instead",
}


def read_requirements(path: Path) -> tuple[str, ...]:
    if not (found := tuple(dict.fromkeys(_read(path, set(), 0)))):
        raise BadInput(f"{path}: names no package")
    return found


def _read(path: Path, seen: set[str], depth: int) -> list[str]:
    if (real := os.path.realpath(path)) in seen:
        return []
    seen.add(real)
    if depth > limits.NESTING:
        raise BadInput(f"{path}: included deeper than the limit of {limits.NESTING} levels")
    found: list[str] = []
    mistakes = Mistakes(path)
    for number, line in _logical_lines(read_source(path)):
        with mistakes.at(number):
            if not (option := _OPTION.fullmatch(line)):
                found.append(values.requirement(_TRAILING_OPTIONS.sub("", line).strip()))
            elif option[1] in ("-r", "--requirement"):
                found += _read(values.path(option[2].strip("\"'"), path.parent), seen, depth + 1)
            else:
                _pass_over(option[1], f"{path}:{number}")
    mistakes.raise_any()
    return found


def _pass_over(option: str, place: str) -> None:
    for spellings, why in _REFUSED.items():
        if option in spellings:
            raise BadInput(why)
    # Its value is not shown, as an index address may hold a password.
    logging.getLogger(__name__).warning("%s: %s is ignored; pip's and uv's own settings apply", place, option)


def _logical_lines(text: str) -> Iterator[tuple[int, str]]:
    """Lines without their comments, joined where they end in a backslash, each with the number at which it begins."""
    parts: list[str] = []
    for number, written in enumerate([*text.split("\n"), ""], 1):
        line = _COMMENT.sub("", written).rstrip()
        parts.append(line.removesuffix("\\"))
        if not line.endswith("\\"):
            if whole := " ".join("".join(parts).split()):
                yield number - len(parts) + 1, whole
            parts = []
