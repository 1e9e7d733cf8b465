"""The three set-ups of the TPU scenario."""

import os
import re
from pathlib import Path

from harness.errors import TimeUp
from harness.hosts.local import free_port
from harness.model import Role, Stage
from harness.run.context import Context
from harness.run.probe import Probe
from harness.run.scenario import Capture
from harness.text import one_line
from scenarios.common import KIT, NO_GPU

PROBES = Path(__file__).parent / "probes"
PROFILER_PORT = 8466
WORKER_PORT = 8470
"""What `--tpu` is given. The client turns it into the profiler's port."""

_USAGE = re.compile(r"^usage: .*capture_tpu_profile")
# The first that matches a line of the client's output is what the client is taken to have said.
_TELLING_LINES = (
    re.compile(r"Check failed|Non-OK-status"),
    re.compile(r"No trace event"),
    re.compile(r"Profile session succeed|Dumped "),
)


def capture_from_stand_in(context: Context) -> Capture:
    by_flag = context.options["via"] == "tpu-flag"
    port = PROFILER_PORT if by_flag else free_port()
    request = {"port": port, "canary": context.canary, **({"inner_port": free_port()} if by_flag else {})}
    server = context.probe(Role.TARGET, PROBES / "tpu_server.py", request, kit=KIT, env=NO_GPU)
    server.wait_for("ready", context.deadline)
    said = _run_client(context, f"localhost:{WORKER_PORT if by_flag else context.host(Role.TARGET).reach(port)}")
    if server.process.poll() is not None:
        server.process.blame_machine()
        said += f"; {server.process.last_words()}"
    if unserved := server.answer().get("unserved"):
        said += f"; it called {unserved[0]}, but the server has only {' and '.join(server.answer()['served'])}"
    return Capture(canary=context.canary, empty_detail=said)


def capture_from_address(context: Context) -> Capture:
    said = _run_client(context, context.options["address"].removeprefix("grpc://"))
    return Capture(canary=None, device="tpu", empty_detail=said)


def capture_on_host(context: Context) -> Capture:
    request = {"logdir": context.host(Role.TARGET).path(context.logdir), "canary": context.canary}
    # With no way to the metadata server, libtpu learns the shape of the TPU from these.
    shape = {name: value for name, value in os.environ.items() if name.startswith(("TPU_", "LIBTPU_"))}
    probe = context.probe(
        Role.TARGET, PROBES / "tpu_on_host.py", request, kit=KIT, env={"TPU_SKIP_MDS_QUERY": "1", **shape}
    )
    devices = probe.finish(context.deadline)["devices"]
    context.facts["tpus"] = str(len(devices))
    return Capture(canary=context.canary, device="tpu", empty_detail=None if devices else "the framework saw no TPU")


def _run_client(context: Context, address: str) -> str:
    """However the client ends, the logdir decides. Returns a line on what it said."""
    logdir = context.host(Role.CLIENT).path(context.logdir)
    via, duration_ms = context.options["via"], max(1, round(1000 * float(context.options["duration"])))
    request: dict[str, object] = {"address": f"grpc://{address}", "logdir": logdir, "duration_ms": duration_ms}
    if via != "client-api":
        target = f"--tpu=grpc://{address}" if via == "tpu-flag" else f"--service_addr={address}"
        request = {"argv": [target, f"--logdir={logdir}", f"--duration_ms={duration_ms}"]}
    client = context.probe(Role.CLIENT, PROBES / "tpu_client.py", request, kit=KIT, env=NO_GPU)
    try:
        code = client.process.wait(context.deadline)
    except TimeUp as late:
        client.fail(late)
    if client.answer().get("stage", Stage.IMPORT) == Stage.IMPORT or "unsupported" in client.answer():
        client.fail()
    client.process.blame_machine()
    context.facts["client"] = said = f"the client exited {code} and {_words_of(client)}"
    return said


def _words_of(client: Probe) -> str:
    lines = client.process.output().splitlines()
    if error := client.answer().get("error"):
        return f"raised {one_line(error)}"
    if any(_USAGE.search(line) for line in lines):
        return "printed its usage text"
    telling = (line[found.start() :] for each in _TELLING_LINES for line in lines if (found := each.search(line)))
    return f"said: {one_line(line, 200)}" if (line := next(telling, None)) else "reported neither a trace nor an error"
