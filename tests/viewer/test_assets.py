import pytest

from harness.errors import Finding
from harness.hosts.deadline import Deadline
from harness.viewer.assets import check_assets
from harness.viewer.server import start_viewer
from tests.support.viewers import MockHost


def check(tmp_path, files):
    host = MockHost(tmp_path, files=files)
    with start_viewer(host, tmp_path, log=tmp_path / "viewer.log", deadline=Deadline(60)) as viewer:
        check_assets(viewer, Deadline(60))


def test_scripts_are_parsed_and_never_run(tmp_path):
    check(tmp_path, {"bundle.js": "process.exit(1); open('trace_viewer', /[({]/, `é${1}`);"})


@pytest.mark.parametrize(
    ("name", "text", "detail"),
    [
        ("bundle.js", None, "does not serve bundle.js: HTTP 404"),
        ("bundle.js", "\n", "does not serve bundle.js: HTTP 200 with an empty body"),
        ("bundle.js", "<!doctype html><p>trace_viewer", "HTML in place of the script bundle.js"),
        ("bundle.js", "(function () { open('trace_viewer');", "cut short or damaged: bundle.js: SyntaxError"),
        ("bundle.js", "throw new Error('broken');", "no code for the trace viewer"),
        ("index.html", "broken", "index.html is not HTML"),
        ("index.js", "export async function render() {", "cut short or damaged: index.js"),
        ("trace_viewer_index.js", None, "does not serve trace_viewer_index.js"),
    ],
)
def test_a_broken_file_is_found_with_no_browser(tmp_path, name, text, detail):
    with pytest.raises(Finding, match=detail) as failure:
        check(tmp_path, {name: text})
    assert failure.value.outcome.stage == "plugin-load"
