import os
import sys

import pytest

from harness.advice.doctor.active import active_python
from harness.errors import Lacking


@pytest.fixture
def pythons(tmp_path, monkeypatch):
    """As under uvx: profmatrix's own environment comes first on the path."""
    made = {}
    for name in ("ours", "path", "conda", "venv"):
        made[name] = tmp_path / name / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")
        made[name].parent.mkdir(parents=True)
        made[name].touch(0o755)
    monkeypatch.setattr(sys, "prefix", str(tmp_path / "ours"))
    monkeypatch.setenv("PATH", os.pathsep.join(str(made[name].parent) for name in ("ours", "path")))
    for name in ("VIRTUAL_ENV", "CONDA_PREFIX"):
        monkeypatch.delenv(name, raising=False)
    return made


def test_a_venv_outranks_conda_and_conda_the_path(pythons, tmp_path, monkeypatch):
    assert active_python() == pythons["path"]
    for variable, name in (("CONDA_PREFIX", "conda"), ("VIRTUAL_ENV", "venv")):
        monkeypatch.setenv(variable, str(tmp_path / name))
        assert active_python() == pythons[name]


def test_our_own_environment_is_examined_only_if_it_has_something_to_profile(pythons, tmp_path, monkeypatch):
    monkeypatch.setenv("VIRTUAL_ENV", str(tmp_path / "ours"))
    pythons["path"].unlink()
    with pytest.raises(Lacking, match="--python"):
        active_python()
    (tmp_path / "ours" / "jax.py").touch()
    monkeypatch.syspath_prepend(tmp_path / "ours")
    assert active_python() == pythons["ours"]
