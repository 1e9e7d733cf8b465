"""What a cell needs, and whether a machine has it."""

from dataclasses import replace

from harness.errors import BadInput
from harness.hosts.machine import Machine
from harness.model import Ability, Cell
from harness.run.registry import find_scenario
from harness.run.scenario import Setup


def plan_cell(cell: Cell, machine: Machine) -> Setup:
    """The scenario's set-up, with what the cell's own stacks and settings add to it."""
    try:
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
