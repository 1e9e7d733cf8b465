"""A program profiles itself on a GPU, and the trace must hold events from the card."""

import contextlib
from pathlib import Path

from packaging.requirements import Requirement

from harness.errors import Finding, Lacking
from harness.hosts.devices import find_gpus
from harness.hosts.machine import Machine
from harness.model import Ability, Cell, Option, Role, StackRecord
from harness.run.context import Context
from harness.run.scenario import EXPECT_OP, WORKLOAD, Capture, Setup
from scenarios.common import KIT
from scenarios.common.workload import check_workload, expected_canary, workload_folder, workload_request
from scenarios.gpu import builds
from scenarios.gpu.diagnosis import blame_card, explain

PROBE = Path(__file__).parent / "probes" / "gpu_capture.py"
TIMEOUT = 900.0
"""A release older than the card has the driver compile all its kernels first."""

# Both frameworks otherwise claim nearly all of the card, which fails beside any other program.
_SHARE_THE_CARD = {"TF_FORCE_GPU_ALLOW_GROWTH": "true", "XLA_PYTHON_CLIENT_PREALLOCATE": "false"}


class Gpu:
    name = "gpu"
    options = (
        Option(
            name="api",
            choices=("auto", "keras", "jax"),
            help="how the program profiles itself; auto takes the newest way that the release has",
        ),
        WORKLOAD,
        EXPECT_OP,
    )

    def plan(self, cell: Cell, machine: Machine) -> Setup:
        check_workload(cell.options)
        given, viewer = cell.stacks[Role.TARGET], cell.stacks[Role.VIEWER]
        target = builds.with_gpu_build(given, cell.options["api"])
        return Setup(
            stacks={Role.TARGET: target, Role.VIEWER: target if viewer == given else viewer},
            needs=(Ability.GPU,),
            turns=("gpu",),
            timeout=TIMEOUT,
        )

    def capture(self, context: Context) -> Capture:
        record = context.environments[Role.TARGET].lock.record
        if record.image:
            _check_containers_get_cards()
        context.facts |= _hardware() | _build(record)
        request = {
            "api": context.options["api"],
            "logdir": context.host(Role.TARGET).path(context.logdir),
            **workload_request(context),
        }
        probe = context.probe(Role.TARGET, PROBE, request, kit=KIT, env=_SHARE_THE_CARD, cwd=workload_folder(context))
        try:
            answer = probe.finish(context.deadline)
        except Finding:
            blame_card(probe.process.output())
            raise
        finally:
            context.facts |= probe.answer().get("facts", {})
        canary = expected_canary(context, answer)
        detail = explain(context.logdir, canary, answer, probe.process.output())
        return Capture(canary=canary, device="gpu", empty_detail=detail)


def _check_containers_get_cards() -> None:
    from harness.hosts.docker.container import can_pass_gpus  # The docker package is slow to import.

    if not can_pass_gpus():
        raise Lacking("containers get no GPU on this machine; install the NVIDIA Container Toolkit")


def _hardware() -> dict[str, str]:
    with contextlib.suppress(Lacking):  # The hardware check can be overridden.
        gpus = find_gpus()
        return {"card": gpus.cards, "driver": gpus.driver}
    return {"card": "none found", "driver": "none found"}


def _build(record: StackRecord) -> dict[str, str]:
    """What was installed for the GPU, where the harness installed it."""
    framework = [each for each in record.requested if Requirement(each).name in (*builds.TENSORFLOW, *builds.JAX)]
    cupti = [f"{name}=={version}" for name, version in record.packages.items() if "cupti" in name]
    return {fact: " ".join(found) for fact, found in {"build": framework, "cupti_package": cupti}.items() if found}


SCENARIO = Gpu()
