import pytest

from tests.support.stacks import TF, XPROF

pytestmark = pytest.mark.e2e


def check(profmatrix, out, *args):
    """The cell, and its evidence by file name."""
    cell = profmatrix("check", "dialog", *args, "--out", out, "--json").json
    return cell, {(out / path).name: out / path for path in cell["evidence"]}


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


@pytest.mark.parametrize(
    ("target", "client", "loader"),
    [
        ("2.8", TF["2.8"], "needed"),
        ("2.8", TF["2.17"], "needed"),  # Its page never recovers from a request that failed.
        slow("2.4", TF["2.4"], "needed"),
        slow("2.15", TF["2.15"], "needed"),
        slow("2.20", TF["2.20"], "needed"),
        slow("2.22", TF["2.22"], "not-needed"),
        slow("2.22", XPROF, "not-needed"),
    ],
)
def test_the_dialog_gives_a_trace_that_the_browser_draws(profmatrix, tmp_path, target, client, loader):
    cell, evidence = check(profmatrix, tmp_path / "out", "--target", TF[target], "--client", client)
    assert cell["verdict"] == "real", cell["detail"]
    assert (cell["views"]["page"], cell["views"]["chart-loader"]) == ("ok", loader)
    assert cell["facts"]["client"].startswith("Capture profile successfully")
    assert {"dialog.png", "trace-viewer.png", "dialog-console.log"} <= set(evidence)


def test_without_localize_the_dialog_is_dead(profmatrix, tmp_path):
    cell, evidence = check(profmatrix, tmp_path / "out", "--target", TF["2.8"], "--set", "fault=localize")
    assert (cell["verdict"], cell["stage"]) == ("crashed", "capture")
    assert cell["detail"].startswith("the Capture Profile dialog does not open")
    assert "$localize" in cell["detail"]
    assert cell["injected"]
    assert evidence["dialog.png"].read_bytes().startswith(b"\x89PNG")
