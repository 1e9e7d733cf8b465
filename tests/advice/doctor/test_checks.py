import pytest

from harness.advice.doctor.checks import capture_tests
from harness.errors import Lacking
from harness.hosts.machine import Machine
from harness.model import Ability

TENSORFLOW = {"tensorflow": "2.1.0"}


@pytest.mark.parametrize(
    ("gpu", "cpu", "scenario"), [("a card", False, "gpu"), ("a card", True, "local"), (Lacking("none"), False, "local")]
)
def test_the_gpu_is_used_where_there_is_one(gpu, cpu, scenario):
    tests = capture_tests(TENSORFLOW, Machine({Ability.GPU: gpu}, "linux"), "logs/fit", cpu=cpu)
    assert [test.scenario for test in tests] == [scenario]


def test_on_windows_the_logdir_is_tried_as_it_was_typed():
    _, spelled = capture_tests(TENSORFLOW, Machine(system="win32"), "logs/fit\\run/", cpu=True)
    assert (spelled.scenario, spelled.options) == ("windows", {"path": "own", "spelling": "logs/fit\\run/"})
