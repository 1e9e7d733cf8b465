"""Says why a capture left no canary in the logdir. It is given what was seen, and never the options."""

import re
from dataclasses import dataclass
from typing import Literal

from harness.errors import MachineError
from harness.hosts.docker.container import Mount
from harness.model import Verdict
from harness.text import one_line
from harness.traces.inspect import Inspection
from scenarios.serving.server import PORTS
from scenarios.serving.traffic import Tally

Listener = Literal["rest", "tensorboard"]

_REFUSED_WRITE = re.compile(r"Read-only file system|Permission denied")
_WRONG_PROTOCOL = re.compile(r"Invalid HTTP version \(2\.0\)|Trying to connect an http1\.x server")
_MOUNT = '-v "$LOGDIR:$LOGDIR"'


@dataclass(frozen=True, kw_only=True)
class Observed:
    said: str
    """The client's answer to the capture."""
    client_log: str
    """From the start of the capture on, as is `server_log`."""
    server_log: str
    logdir: str
    on_disk: Inspection
    in_container: Inspection | None
    """What the server wrote under the logdir's path on its own disk, if anything."""
    mount: Mount | None
    """Of the logdir, in the server's container."""
    listener: Listener | None
    """What answered plain HTTP at the address that the client was given."""
    server_trouble: str | None
    """How the server died, or why it stopped answering."""
    requests: Tally
    seconds: float


@dataclass(frozen=True, kw_only=True)
class Cause:
    detail: str
    reason: str | None = None


def name_cause(seen: Observed) -> Cause:
    """Raises MachineError where the traffic stalled, so that the window may have missed it."""
    if seen.in_container and seen.in_container.verdict in (Verdict.REAL, Verdict.UNVIEWABLE):
        return Cause(reason="stranded", detail=_stranded(seen, seen.in_container))
    for explain in (_wrong_port, _refused_write, _failed_server, _no_traffic, _nobody_wrote, _misplaced, _stalled):
        if detail := explain(seen):
            return Cause(detail=detail)
    answered = f"{seen.requests.during} requests were answered during the capture"
    return Cause(detail=f"{seen.on_disk.detail}, though {answered}; {_client_said(seen)}")


def _stranded(seen: Observed, found: Inspection) -> str:
    mount = f"is mounted at {seen.mount.target}, not at its own path" if seen.mount else "is not mounted"
    return (
        f"the trace ({found.events:,} events) is on the server's own disk, inside its container, because TensorBoard's"
        f" logdir {mount}; start the server with {_MOUNT}; {_client_said(seen)}"
    )


def _wrong_port(seen: Observed) -> str | None:
    if not seen.listener:
        return None
    whose = "Serving's REST port" if seen.listener == "rest" else "TensorBoard's own port"
    logged = _WRONG_PROTOCOL.search(seen.client_log)
    sign = f" ({logged[0]})" if logged else ""
    return f"the address is {whose}, which does not speak gRPC{sign}; aim at the server's gRPC port, {PORTS['grpc']}"


def _refused_write(seen: Observed) -> str | None:
    lines = "\n".join((seen.said, seen.client_log, seen.server_log)).splitlines()
    for line in lines:
        if seen.logdir in line and (refusal := _REFUSED_WRITE.search(line)):
            if refusal[0] == "Permission denied":
                return f"the logdir could not be written ({refusal[0]}); run the server and TensorBoard as one user"
            who = "the server" if seen.mount and not seen.mount.writable else "TensorBoard"
            return f"{who} could not write to the logdir ({refusal[0]}); give it a writable mount: {_MOUNT}"
    return None


def _failed_server(seen: Observed) -> str | None:
    return seen.server_trouble and f"the server failed during the capture: {seen.server_trouble}"


def _no_traffic(seen: Observed) -> str | None:
    if seen.requests.before or seen.requests.during:
        return None
    if seen.requests.after:
        return "requests reached the server only after the capture had ended; send them while it runs"
    return "no request reached the server, so its model never ran; send requests while the capture runs"


def _nobody_wrote(seen: Observed) -> str | None:
    if "success" not in seen.said or seen.on_disk.files or seen.in_container:
        return None
    return (
        f"{_client_said(seen)}, but neither it nor the server wrote a trace; each leaves that to the other, so use a"
        " client of the server's release"
    )


def _misplaced(seen: Observed) -> str | None:
    if not seen.on_disk.files or seen.on_disk.logdir:
        return None
    return (
        f"the server wrote a file outside plugins/profile/, and {seen.on_disk.detail}; use a client of the server's"
        f" release; {_client_said(seen)}"
    )


def _stalled(seen: Observed) -> str | None:
    if seen.requests.widest_gap < seen.seconds:
        return None
    gap = f"for {seen.requests.widest_gap:.2g} s no request ran from start to end, and the window is {seen.seconds:g} s"
    raise MachineError(f"the capture may have missed the traffic: {gap}; set a longer duration, or use fewer --jobs")


def _client_said(seen: Observed) -> str:
    return f'the client said "{one_line(seen.said.replace(seen.logdir, "LOGDIR"), 200)}"'
