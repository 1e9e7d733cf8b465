from dataclasses import replace
from datetime import date

import pytest

from harness.errors import BadInput
from harness.matrix.frozen import freeze, thaw
from harness.model import Role
from tests.support.matrix import SCENARIOS, cells_of, write

TEXT = """
stacks:
  ours: {packages: ['a; os_name == "nt"', b==1], overrides: c==2, python: 3.9}
  venv: {interpreter: an env/bin/python}
suites:
  s:
    - {scenario: local, target: venv, viewer: ours, options: {workload: train.py}, expect: real, fidelity: wine}
    - {scenario: serving, target: image=serving:1, client: ours, browser: true, timeout: 7}
known:
  - {match: serving/*, verdict: empty, stage: file, reason: why, expires: 2030-01-02}
"""


def _checkout(folder, monkeypatch):
    write(folder, "", "train.py")
    monkeypatch.chdir(folder)
    return cells_of(folder, TEXT)


def test_another_checkout_gets_the_same_cells_with_today_fixed(tmp_path, monkeypatch):
    freeze(tmp_path / "plan.json", _checkout(tmp_path / "here", monkeypatch), "s", SCENARIOS)
    there = _checkout(tmp_path / "there", monkeypatch)
    cells, suite = thaw(tmp_path / "plan.json")
    today = cells[0].stacks[Role.VIEWER].today
    assert abs(date.fromisoformat(today) - date.today()).days <= 1
    assert suite == "s"
    assert cells == [
        replace(cell, stacks={role: replace(stack, today=today) for role, stack in cell.stacks.items()})
        for cell in there
    ]


@pytest.mark.parametrize(
    "damage", [lambda text: text[:200], lambda text: text.replace("b==1", "b==2"), lambda _: "[]", lambda _: "{}"]
)
def test_a_damaged_plan_is_refused_by_name(tmp_path, monkeypatch, damage):
    path = tmp_path / "plan.json"
    freeze(path, _checkout(tmp_path, monkeypatch), "s", SCENARIOS)
    path.write_text(damage(path.read_text(encoding="utf-8")), encoding="utf-8")
    with pytest.raises(BadInput, match=r"plan\.json: is not a whole frozen plan"):
        thaw(path)
