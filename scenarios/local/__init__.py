"""A program profiles itself on the CPU."""

from pathlib import Path

from harness.hosts.machine import Machine
from harness.model import Cell, Option, Role
from harness.run.context import Context
from harness.run.scenario import EXPECT_OP, WORKLOAD, Capture, Setup
from scenarios.common import KIT, NO_GPU
from scenarios.common.workload import check_workload, expected_canary, workload_folder, workload_request

PROBE = Path(__file__).parent / "probes" / "local_capture.py"
TIMESTAMP_FOLDER = "20200101-120000"


class Local:
    name = "local"
    options = (
        Option(
            name="api",
            choices=("auto", "experimental", "eager", "keras", "summary-trace", "v1-timeline", "jax"),
            help="how the program profiles itself; auto takes the newest way that the release has",
        ),
        Option(name="layout", choices=("flat", "nested"), help="nested captures into a folder under the logdir"),
        WORKLOAD,
        EXPECT_OP,
    )

    def plan(self, cell: Cell, machine: Machine) -> Setup:
        check_workload(cell.options)
        return Setup(stacks={role: cell.stacks[role] for role in (Role.TARGET, Role.VIEWER)})

    def capture(self, context: Context) -> Capture:
        logdir = context.logdir / TIMESTAMP_FOLDER if context.options["layout"] == "nested" else context.logdir
        request = {
            "api": context.options["api"],
            "logdir": context.host(Role.TARGET).path(logdir),
            **workload_request(context),
        }
        probe = context.probe(Role.TARGET, PROBE, request, kit=KIT, env=NO_GPU, cwd=workload_folder(context))
        answer = probe.finish(context.deadline)
        context.facts["api"] = answer["api"]
        return Capture(canary=expected_canary(context, answer))


SCENARIO = Local()
