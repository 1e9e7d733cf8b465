"""A plan written to a file, so that shards on other machines, or on another day, run the very same cells."""

import json
from collections.abc import Sequence
from dataclasses import asdict, replace
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Any

from harness.errors import BadInput
from harness.files import digest_of, write_atomically
from harness.matrix.rules import Scenarios
from harness.matrix.source import read_source
from harness.matrix.words import parse_words, stack_words
from harness.model import Cell, Fidelity, Known, Role, Stack, Stage, Verdict

_FORMAT = "profmatrix-plan-1"
_LARGEST = 256 * 1024 * 1024


def freeze(path: Path, cells: Sequence[Cell], suite: str | None, scenarios: Scenarios) -> None:
    """Paths within the current folder are kept relative to it, as each machine has its checkout elsewhere."""
    if path.exists() and not _is_replaceable(path):
        raise BadInput(f"{path}: exists and is not a frozen plan; choose another name")
    stacks = {stack.name: stack for cell in cells for stack in cell.stacks.values()}
    paths = {
        name: {option.name for option in scenarios[name] if option.kind == "path"}
        for name in {cell.scenario for cell in cells}
    }
    today = datetime.now(UTC).date().isoformat()
    plan = {
        "suite": suite,
        "today": next((stack.today for stack in stacks.values() if stack.today), today),
        "stacks": {
            name: stack_words(replace(stack, interpreter=stack.interpreter and _relative(stack.interpreter)))
            for name, stack in stacks.items()
        },
        "cells": [_cell_to_json(cell, paths[cell.scenario]) for cell in cells],
    }
    write_atomically(path, json.dumps({"format": _FORMAT, "digest": digest_of(plan), "plan": plan}, default=str) + "\n")


def thaw(path: Path) -> tuple[list[Cell], str | None]:
    """The cells, and the name of their suite."""
    text = read_source(path, _LARGEST)
    try:
        whole = json.loads(text)
        if whole["format"] != _FORMAT or whole["digest"] != digest_of(plan := whole["plan"]):
            raise ValueError("it was edited, or another version of profmatrix wrote it")
        stacks = {
            name: replace(parse_words(words, Path()), name=name, today=plan["today"])
            for name, words in plan["stacks"].items()
        }
        return [_cell_from_json(cell, stacks) for cell in plan["cells"]], plan["suite"]
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise BadInput(f"{path}: is not a whole frozen plan ({error}); write one with `plan --freeze`") from error


def _is_replaceable(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        beginning = file.read(64)
    return not beginning or b'"profmatrix-plan-' in beginning


def _relative(text: str) -> str:
    path = Path(text)
    return f"./{path.relative_to(Path.cwd()).as_posix()}" if path.is_relative_to(Path.cwd()) else text


def _cell_to_json(cell: Cell, paths: set[str]) -> dict[str, Any]:
    return {
        "id": cell.id,
        "scenario": cell.scenario,
        "options": {name: value for name, value in cell.options.items() if name not in paths},
        "paths": {name: _relative(value) for name, value in cell.options.items() if name in paths},
        "stacks": {role: stack.name for role, stack in cell.stacks.items()},
        "expect": cell.expect,
        "known": cell.known and asdict(cell.known),
        "required": cell.required,
        "fidelity": cell.required_fidelity,
        "browser": cell.browser,
        "timeout": cell.timeout,
    }


def _cell_from_json(cell: dict[str, Any], stacks: dict[str, Stack]) -> Cell:
    return Cell(
        id=cell["id"],
        scenario=cell["scenario"],
        options=cell["options"] | {name: str(Path(value).absolute()) for name, value in cell["paths"].items()},
        stacks={role: stacks[cell["stacks"][role]] for role in Role},
        expect=cell["expect"] and Verdict(cell["expect"]),
        known=cell["known"] and _known_from_json(cell["known"]),
        required=cell["required"],
        required_fidelity=cell["fidelity"] and Fidelity(cell["fidelity"]),
        browser=cell["browser"],
        timeout=cell["timeout"],
    )


def _known_from_json(known: dict[str, Any]) -> Known:
    return Known(
        reason=known["reason"],
        verdict=Verdict(known["verdict"]),
        stage=known["stage"] and Stage(known["stage"]),
        detail=known["detail"],
        link=known["link"],
        expires=known["expires"] and date.fromisoformat(known["expires"]),
    )
