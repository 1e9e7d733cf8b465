import os

import pytest

from harness.hosts.machine import Machine
from harness.model import Ability
from tests.support.stacks import TF

pytestmark = pytest.mark.e2e

# The wrapt of these dates has no Windows wheel.
TF_2_0 = f"{TF['2.0']} override=wrapt==1.13.3"
TF_2_1 = "tensorflow-cpu==2.1.4 tensorboard==2.1.1 python=3.7 as-of=2021-06-15 override=wrapt==1.13.3"
TF_2_2 = f"{TF['2.2']} override=wrapt==1.13.3"


@pytest.fixture
def check(profmatrix):
    machine = Machine()
    native = machine.system == "win32"
    if not native and (lack := machine.lacks(Ability.WINE)):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(lack)

    def run(target, *options):
        cell = profmatrix(
            "check", "windows", *(f"--set={each}" for each in options), "--target", target, "--fresh", "--json"
        ).json
        assert cell["fidelity"] == ("native" if native else "wine")
        return cell

    return run


def test_forward_slashes_fail_the_save_and_the_retry_hides_why(check):
    cell = check(TF_2_0, "path=forward")
    assert (cell["verdict"], cell["stage"]) == ("crashed", "capture"), cell["detail"]
    assert cell["facts"]["first_error"].startswith("NotFoundError: Failed to create a directory")
    assert cell["facts"]["retry"].startswith("ProfilerNotRunningError")
    assert "ProfilerNotRunningError" in cell["detail"]


def test_backslashes_give_a_trace_that_opens(check):
    cell = check(TF_2_0, "path=backslash")
    assert cell["verdict"] == "real", cell["detail"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("target", "options", "verdict"),
    [
        (TF_2_0, "path=mixed", "crashed"),
        (TF_2_1, "path=forward", "crashed"),
        (TF_2_1, "path=mixed", "crashed"),
        (TF_2_1, "path=backslash", "real"),
        (TF_2_2, "path=forward", "real"),
        (TF_2_2, "path=mixed", "real"),
        (TF_2_2, "path=backslash", "real"),
        (TF["2.22"], "api=keras path=non-ascii", "empty"),
        (TF["2.22"], "api=keras path=plain", "real"),
        (TF["2.22"], "api=experimental path=non-ascii", "real"),
    ],
)
def test_known_paths(check, target, options, verdict):
    cell = check(target, *options.split())
    assert cell["verdict"] == verdict, cell["detail"]
