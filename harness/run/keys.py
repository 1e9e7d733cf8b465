"""Keys that are equal only where the inputs of a capture, a viewer or a verdict are identical."""

import sys
from collections.abc import Mapping
from dataclasses import asdict
from functools import cache
from pathlib import Path

import harness
from harness.files import digest_of, digest_of_files
from harness.hosts.machine import Machine
from harness.model import Ability, Role
from harness.run.job import Job
from harness.run.registry import VIEWER_ARGS, find_scenario

_JUDGING_CODE = ("hosts", "run", "traces", "viewer")


def capture_options(job: Job) -> Mapping[str, str]:
    """The viewer's arguments matter to a capture only where a client, which may be a viewer, takes part."""
    unused = () if Role.CLIENT in job.setup.capture_roles else (VIEWER_ARGS.name,)
    return {name: value for name, value in job.cell.options.items() if name not in unused}


def capture_key(job: Job, machine: Machine) -> str:
    locks = {role: job.locks[role].key for role in job.setup.capture_roles}
    return digest_of(_circumstances(job, machine), capture_options(job), locks)


def viewer_key(job: Job) -> str:
    arguments = job.cell.options.get(VIEWER_ARGS.name)
    return digest_of(job.locks[Role.VIEWER].key, arguments, job.setup.browser, job.cell.timeout)


def verdict_key(job: Job, machine: Machine) -> str:
    stacks = {role: job.locks[role].key if role in job.locks else asdict(each) for role, each in job.records.items()}
    refusal = job.ended and job.ended.outcome.detail
    return digest_of(_circumstances(job, machine), job.cell.options, stacks, job.setup.browser, refusal)


def can_be_stored(job: Job) -> bool:
    """No key would see a change in the user's own files or server, or in an accelerator's libraries and permissions."""
    own_files = (option.name for option in find_scenario(job.cell.scenario).options if option.kind == "path")
    return not (
        job.setup.network
        or any(need in (Ability.GPU, Ability.TPU) for need in job.setup.needs)
        or any(name in job.cell.options for name in own_files)
        or any(record.interpreter for record in job.records.values())
    )


def _circumstances(job: Job, machine: Machine) -> object:
    abilities = {need: machine.describe(need) for need in job.setup.needs}
    code = _harness_code(), _scenario_code(job.cell.scenario)
    system = machine.platform, machine.build, machine.library_paths
    return job.cell.scenario, code, system, abilities, job.setup.fidelity, job.setup.timeout


@cache
def _harness_code() -> str:
    """The version alone would let a verdict outlive a fix between releases."""
    root = Path(harness.__file__).parent
    return digest_of(harness.__version__, [digest_of_files(root / layer) for layer in _JUDGING_CODE])


@cache
def _scenario_code(name: str) -> list[str]:
    """All of the top-level package, since a scenario may use probes from anywhere in it."""
    package = sys.modules[type(find_scenario(name)).__module__.partition(".")[0]]
    return [digest_of_files(Path(path)) for path in getattr(package, "__path__", None) or [str(package.__file__)]]
