"""The profile plugin's data routes, in every era."""

import contextlib
from collections.abc import Mapping

from harness.errors import Finding, MachineError, TimeUp
from harness.hosts.deadline import Deadline
from harness.hosts.output import machine_fault
from harness.model import Stage
from harness.viewer.logs import complaint
from harness.viewer.replies import Reply
from harness.viewer.server import PLUGIN, Viewer, explain, unviewable

Listing = Mapping[str, list[str] | None]
"""Each run with its tools, or with None where the release names them only when asked."""

_SECONDS_FOR_THE_LOG = 0.1
"""A reply can overtake the line that was logged before it, as another thread reads the log."""


class Routes:
    """Questions that share one deadline. A failure quotes only what the viewer logged for the last of them."""

    def __init__(self, viewer: Viewer, deadline: Deadline) -> None:
        self.viewer = viewer
        self.deadline = deadline
        self._since = viewer.process.output()

    def runs(self) -> Listing:
        reply = self._get("runs", Stage.RUN_LIST)
        if reply.status == 404:  # Until plugin 2.8, one route gives runs and tools together.
            reply = self._get("tools", Stage.RUN_LIST)
        match reply.json() if reply.ok else None:
            case list(names):
                return dict.fromkeys(map(str, names))
            case dict(tools) if all(isinstance(each, list) for each in tools.values()):
                return tools
        raise self.failure(Stage.RUN_LIST, "the viewer cannot list its runs", reply)

    def tools(self, run: str, listing: Listing) -> list[str]:
        if (tools := listing[run]) is not None:
            return tools
        reply = self._get("run_tools", Stage.TOOL_LIST, run=run)
        if not reply.ok or not isinstance(names := reply.json(), list):
            raise self.failure(Stage.TOOL_LIST, "the viewer cannot list the run's tools", reply)
        return [str(name) for name in names]

    def hosts(self, run: str, tag: str) -> list[str]:
        """A file with no host in its name, as old remote clients write, is served for the empty host."""
        reply = self._get("hosts", Stage.TRACE_DATA, run=run, tag=tag)
        if not reply.ok or not isinstance(hosts := reply.json(), list):
            raise self.failure(Stage.TRACE_DATA, f"the viewer cannot list the hosts for {tag}", reply)
        return [str(host.get("hostname") if isinstance(host, dict) else host) for host in hosts] or [""]

    def data(self, run: str, tag: str, host: str) -> Reply:
        reply = self._get("data", Stage.TRACE_DATA, run=run, tag=tag, host=host)
        if not reply.ok:
            raise self.failure(Stage.TRACE_DATA, f"{tag} failed", reply)
        return reply

    def failure(self, stage: Stage, what: str, reply: Reply | None = None) -> Finding:
        """Raises MachineError where the log shows that the machine is to blame."""
        why = explain(self.viewer, reply, self._since) if reply else self._complaint()
        self.viewer.process.blame_machine()
        if fault := machine_fault(why or ""):
            raise MachineError(f"the viewer failed because of this machine: {fault}")
        return unviewable(stage, f"{what}: {why}" if why else what)

    def _complaint(self) -> str | None:
        with contextlib.suppress(TimeUp):
            late = Deadline(_SECONDS_FOR_THE_LOG)
            return late.wait_for(lambda: complaint(self.viewer.news(self._since)), "a complaint", interval=0.01)
        return None

    def _get(self, route: str, stage: Stage, **query: str) -> Reply:
        self._since = self.viewer.process.output()
        return self.viewer.get(PLUGIN + route, stage, self.deadline, query)
