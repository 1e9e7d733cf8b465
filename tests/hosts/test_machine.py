import pickle

from harness.errors import Lacking
from harness.hosts.machine import Machine
from harness.model import Ability


def test_a_machine_travels_with_what_it_found():
    machine = pickle.loads(pickle.dumps(Machine({Ability.GPU: Lacking("buy one"), Ability.WINE: "Wine 8"})))
    assert (machine.lacks(Ability.GPU), machine.describe(Ability.GPU)) == ("buy one", None)
    assert (machine.lacks(Ability.WINE), machine.describe(Ability.WINE)) == (None, "Wine 8")


def test_hardware_can_be_assumed(monkeypatch):
    monkeypatch.setenv("PROFMATRIX_ASSUME", "gpu,tpu")
    assert Machine().describe(Ability.TPU) == "assumed"


def test_namespaces_can_be_turned_off(monkeypatch):
    monkeypatch.setenv("PROFMATRIX_NAMESPACES", "off")
    assert not Machine().has_namespaces
