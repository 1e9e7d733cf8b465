"""Checks, with no browser, that a viewer serves its page and the scripts that the page names."""

import re
from urllib.parse import urljoin, urlsplit

from harness.errors import Finding
from harness.hosts.deadline import Deadline
from harness.hosts.javascript import syntax_error
from harness.model import Stage
from harness.viewer.replies import Reply
from harness.viewer.server import PLUGIN, Viewer, explain, plugin_entry, unviewable

# Matches a script tag and an assignment alike: the plugin's page adds its bundle from code.
_SCRIPT = re.compile(rb"""src ?= ?["']([\w./-]+\.js(?:\?[\w=&-]*)?)["']""")
TRACE_PAGE = "trace_viewer_index.html"


def check_assets(viewer: Viewer, deadline: Deadline) -> None:
    """Raises Finding at `plugin-load`."""
    if viewer.standalone:
        page, scripts = "/", {}
    elif module := plugin_module(viewer, deadline):
        page, scripts = PLUGIN + "index.html", {module: _script(viewer, module, deadline)}
        _page(viewer, "/", deadline)
    else:  # Until TensorBoard 2.1 the plugin is part of its page.
        page, scripts = "/", {}
    files = _page(viewer, page, deadline)
    if not any(b"trace_viewer" in body for body in files.values()):
        raise _bad_page("the profile page and its scripts hold no code for the trace viewer")
    files |= _page(viewer, (PLUGIN if viewer.standalone or scripts else "/") + TRACE_PAGE, deadline)
    scripts |= {path: body for path, body in files.items() if urlsplit(path).path.endswith(".js")}
    if error := syntax_error({_name(path): body for path, body in scripts.items()}):
        raise _bad_page(f"the page's script is cut short or damaged: {error}")


def plugin_module(viewer: Viewer, deadline: Deadline) -> str | None:
    """The script that starts the plugin's frame, or None where the plugin is built into TensorBoard."""
    match plugin_entry(viewer, deadline):
        case {"loading_mechanism": {"module_path": str(path)}}:
            return path.removeprefix(viewer.prefix)
    return None


def _page(viewer: Viewer, path: str, deadline: Deadline) -> dict[str, bytes]:
    """A page and its scripts, by path."""
    page = _file(viewer, path, deadline)
    if not page.is_html:
        raise _bad_page(f"the page {_name(path)} is not HTML: {page}")
    names = [name.decode() for name in dict.fromkeys(_SCRIPT.findall(page.body)) if not name.startswith(b"//")]
    paths = [urljoin(path, name) for name in names]
    return {path: page.body} | {each: _script(viewer, each, deadline) for each in paths}


def _script(viewer: Viewer, path: str, deadline: Deadline) -> bytes:
    script = _file(viewer, path, deadline)
    if script.is_html:
        raise _bad_page(f"the viewer serves HTML in place of the script {_name(path)}")
    return script.body


def _file(viewer: Viewer, path: str, deadline: Deadline) -> Reply:
    since = viewer.process.output()
    reply = viewer.get(path, Stage.PLUGIN_LOAD, deadline)
    if not reply.ok or not reply.body.strip():
        why = explain(viewer, reply, since)
        viewer.process.blame_machine()
        raise _bad_page(f"the viewer does not serve {_name(path)}: {why}")
    return reply


def _name(path: str) -> str:
    return urlsplit(path).path.removeprefix(PLUGIN)


def _bad_page(detail: str) -> Finding:
    return unviewable(Stage.PLUGIN_LOAD, detail, "bad-page")
