"""What a cell needs, and whether a machine has it."""

import shlex
from collections.abc import Mapping
from dataclasses import replace

from harness.errors import BadInput
from harness.hosts.machine import Machine
from harness.model import Ability, Cell
from harness.run.registry import VIEWER_ARGS, find_scenario
from harness.run.scenario import EXPECT_OP, Setup


def plan_cell(cell: Cell, machine: Machine) -> Setup:
    """The scenario's set-up, with what the cell's own stacks and settings add to it."""
    try:
        _check_options(cell.options)
        setup = find_scenario(cell.scenario).plan(cell, machine)
    except BadInput as mistake:
        raise BadInput(f"{cell.id}: {mistake}") from mistake
    needs = list(setup.needs)
    if any(stack.image for stack in setup.stacks.values()):
        needs.append(Ability.ENGINE)
    if browser := cell.browser or setup.browser:
        needs.append(Ability.BROWSER)
    return replace(setup, needs=tuple(dict.fromkeys(needs)), browser=browser, timeout=cell.timeout or setup.timeout)


def why_skipped(setup: Setup, machine: Machine) -> str | None:
    return setup.skip or next(filter(None, map(machine.lacks, setup.needs)), None)


def _check_options(options: Mapping[str, str]) -> None:
    if not options.get(EXPECT_OP.name, "unset").strip():
        raise BadInput(f"{EXPECT_OP.name} is blank, and would match any event; give the name of an op or annotation")
    try:
        shlex.split(options.get(VIEWER_ARGS.name, ""))
    except ValueError as error:
        raise BadInput(f"{VIEWER_ARGS.name} cannot be split into words ({error}); quote as for a shell") from None
