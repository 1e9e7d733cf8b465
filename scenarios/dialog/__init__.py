"""A person captures from a profiler server with the viewer's Capture Profile dialog."""

import shlex

from harness.errors import BadInput
from harness.hosts.local import free_port
from harness.hosts.machine import Machine
from harness.model import Ability, Cell, Option, Role
from harness.run.context import Context
from harness.run.registry import VIEWER_ARGS
from harness.run.scenario import DURATION, Capture, Setup
from harness.viewer.server import start_viewer
from scenarios.common import KIT, NO_GPU

SERVER = KIT[0] / "profiler_server.py"
FAULTS = {"localize": "$localize taken out of the page's script"}


class Dialog:
    name = "dialog"
    options = (
        Option(name="fault", choices=("none", *FAULTS), help="a fault to put into the page on purpose"),
        DURATION,
    )

    def plan(self, cell: Cell, machine: Machine) -> Setup:
        for role in (Role.TARGET, Role.CLIENT):
            if cell.stacks[role].image:
                raise BadInput(f"dialog needs the {role} on this machine's loopback; only its viewer can be an image")
        return Setup(
            stacks=cell.stacks,
            capture_roles=(Role.TARGET, Role.CLIENT),
            needs=(Ability.BROWSER,),
            injected=FAULTS.get(cell.options["fault"]),
            browser=True,
            timeout=180,
        )

    def capture(self, context: Context) -> Capture:
        from scenarios.dialog.steps import capture_with_dialog  # Imports Playwright, which `plan` can do without.

        port = free_port()
        server = context.probe(Role.TARGET, SERVER, {"port": port, "canary": context.canary}, env=NO_GPU)
        server.wait_for("ready", context.deadline)
        client, log = context.host(Role.CLIENT), context.evidence / "client.log"
        args = shlex.split(context.options.get(VIEWER_ARGS.name, ""))
        with start_viewer(client, context.logdir, args=args, log=log, deadline=context.deadline) as viewer:
            context.facts["client"] = capture_with_dialog(context, viewer, f"localhost:{port}")
        if server.process.poll() is not None:
            server.process.blame_machine()
            context.facts["server"] = server.process.last_words()
        return Capture(canary=context.canary)


SCENARIO = Dialog()
