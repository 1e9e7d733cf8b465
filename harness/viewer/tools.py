"""Judges the two tools that matter for one listed run: the trace viewer, and the overview page."""

from collections.abc import Sequence

from harness.errors import Finding
from harness.model import Stage
from harness.viewer.events import Served, read_events
from harness.viewer.request import ViewRequest
from harness.viewer.routes import Routes
from harness.viewer.server import ViewerLost, unviewable

_TRACE_FILES = ("xplane.pb", "trace.json.gz", "trace")
_NO_STEPS = ("No step marker observed", "No step time measured")


def offered(tools: Sequence[str], name: str) -> list[str]:
    """The tags for one tool. Each era adds its own suffix; a page takes the streaming one, with `@`, first."""
    return sorted((tag for tag in tools if tag.rstrip("@^#") == name), key=lambda tag: "@" not in tag)


def check_trace(routes: Routes, run: str, tools: Sequence[str], request: ViewRequest) -> dict[str, str]:
    """Facts about the trace that was served. Raises Finding unless one of the run's hosts has what is wanted."""
    if not (tags := offered(tools, "trace_viewer")):
        raise routes.failure(Stage.TOOL_LIST, f"the viewer lists the run, but no trace tool for {_formats(request)}")
    failures = []
    for host in routes.hosts(run, tags[0]):
        try:
            served = _check_host(routes, run, tags[0], host, request)
        except ViewerLost:
            raise
        except Finding as failure:
            failures.append(failure)
        else:
            on_device = {"served-device-events": str(served.device_events)} if request.device else {}
            return {"trace-tool": tags[0], "served-events": str(served.events), **on_device}
    raise failures[0]


def check_overview(routes: Routes, run: str, tools: Sequence[str]) -> str:
    """`ok` or `no-steps`. Raises Finding where there is no overview."""
    if not (tags := offered(tools, "overview_page")):
        raise unviewable(Stage.TOOL_LIST, "the viewer offers no overview for this run")
    reply = routes.data(run, tags[0], routes.hosts(run, tags[0])[0])
    if not (tables := reply.json()) or not isinstance(tables, list):
        raise routes.failure(Stage.TRACE_DATA, f"{tags[0]} answered with no tables", reply)
    return "no-steps" if any(sign in reply.text for sign in _NO_STEPS) else "ok"


def _formats(request: ViewRequest) -> str:
    names = [path.name for path in (request.logdir / (request.run or "")).glob("*")]
    found = [f".{ending}" for ending in _TRACE_FILES if any(name.endswith(ending) for name in names)]
    return f"its {' or '.join(found) or 'other'} files"


def _check_host(routes: Routes, run: str, tag: str, host: str, request: ViewRequest) -> Served:
    served = _events(routes, run, tag, host, request)
    if _lack(served, request) and "@" in tag:
        # The streaming tool drops the names of ops, and thins events out.
        tag = tag.replace("@", "")
        served = _events(routes, run, tag, host, request)
    if lack := _lack(served, request):
        raise unviewable(Stage.TRACE_DATA, f"{tag} serves events, but {lack}")
    return served


def _events(routes: Routes, run: str, tag: str, host: str, request: ViewRequest) -> Served:
    reply = routes.data(run, tag, host)
    served = read_events(reply.text, request.canary, request.device)
    if served is None:
        raise routes.failure(Stage.TRACE_DATA, f"{tag} answered with something that is not a trace", reply)
    if not served.events:
        raise routes.failure(Stage.TRACE_DATA, f"{tag} serves no events")
    return served


def _lack(served: Served, request: ViewRequest) -> str | None:
    if request.canary and not served.has_canary:
        return "not the canary"
    if request.device and not served.device_events:
        return f"none from a {request.device.upper()}"
    return None
