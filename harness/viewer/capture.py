"""Asks a viewer for a remote capture, through the route behind its Capture Profile button."""

from urllib.parse import urlencode

from harness.errors import Finding
from harness.hosts.deadline import Deadline
from harness.model import Stage, Verdict
from harness.text import one_line
from harness.viewer.replies import fetch
from harness.viewer.server import PLUGIN, Viewer, explain


def request_capture(viewer: Viewer, address: str, *, seconds: float, deadline: Deadline) -> str:
    """What the client said, which is no evidence of a trace. Raises TimeUp where it hangs."""
    query = {
        "service_addr": address,
        "duration": round(seconds * 1000),
        "is_tpu_name": "false",
        "worker_list": "",
        "num_retry": 0,
    }
    target = f"{viewer.prefix}{PLUGIN}capture_profile?{urlencode(query)}"
    since = viewer.process.output()
    try:
        reply = fetch(viewer.local_port, target, deadline)
        if reply.status == 405:  # The newest releases take only POST.
            reply = fetch(viewer.local_port, target, deadline, "POST")
    except ConnectionError as error:
        return viewer.explain_silence(error, since)
    if reply.status == 404:
        raise Finding(Verdict.UNSUPPORTED, Stage.CAPTURE, "this TensorBoard has no capture_profile route")
    said = reply.json()
    if isinstance(said, dict) and (message := said.get("error") or said.get("result")):
        return one_line(str(message))
    return explain(viewer, reply, since)
