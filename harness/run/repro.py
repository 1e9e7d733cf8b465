"""The command that repeats a cell."""

import shlex
from collections.abc import Mapping
from dataclasses import replace

from harness.matrix.words import stack_words
from harness.model import Cell, Role, Stack, StackRecord
from harness.run.registry import ScenarioOptions
from harness.text import minor_of


def repro_command(cell: Cell, records: Mapping[Role, StackRecord]) -> str:
    defaults = {option.name: option.fallback for option in ScenarioOptions()[cell.scenario]}
    words = ["profmatrix", "check", cell.scenario]
    for name, value in cell.options.items():
        if value != defaults.get(name):
            words += ["--set", f"{name}={value}"]
    for role in _roles_to_name(cell, records):
        words += [f"--{role}", stack_words(_as_measured(cell.stacks[role], records.get(role)))]
    for source in dict.fromkeys(each.source for stack in cell.stacks.values() for each in stack.candidates):
        words += ["--candidate", source]
    if cell.browser:
        words.append("--browser")
    if cell.timeout:
        words += ["--timeout", f"{cell.timeout:g}"]
    return shlex.join(words)


def _roles_to_name(cell: Cell, records: Mapping[Role, StackRecord]) -> list[Role]:
    """A client or a viewer that is named alone plays both parts."""
    others = [role for role in (Role.CLIENT, Role.VIEWER) if role in records]
    stacks = {cell.stacks[role] for role in others}
    if stacks == {cell.stacks[Role.TARGET]}:
        return [Role.TARGET]
    return [Role.TARGET, *others[: len(stacks)]]


def _as_measured(stack: Stack, record: StackRecord | None) -> Stack:
    """With the date and the Python that were chosen, so that the command means the same next year."""
    if record is None or stack.image or stack.interpreter:
        return stack
    python = record.python and minor_of(record.python)
    return replace(stack, as_of=record.as_of or stack.as_of, python=stack.python or python)
