"""`doctor` on environments made as a user would make them."""

import subprocess

import pytest
from uv import find_uv_bin

from harness.envs.children import Children
from harness.envs.interpreters import Interpreters
from harness.files import cache_folder
from tests.support.doctor import snapshot
from tests.support.traces import run_folder, write_capture

pytestmark = pytest.mark.e2e

TF_2_20 = ("tensorflow-cpu==2.20.0", "tensorboard==2.20.0", "tensorboard-plugin-profile==2.20.6")


def uv(*args):
    subprocess.run([find_uv_bin(), *map(str, args), "--quiet"], check=True)


def install(folder, *pins, python="3.11"):
    if not folder.exists():
        uv("venv", "--python", Interpreters(cache_folder(), Children()).get(python).executable, folder)
    uv("pip", "install", "--python", folder, *pins)
    return folder


def examine(profmatrix, folder, *args):
    before = snapshot(folder)
    ran = profmatrix(
        "doctor", *args, "--cpu", "--json", env={"VIRTUAL_ENV": str(folder), "PYTHONDONTWRITEBYTECODE": ""}
    )
    assert snapshot(folder) == before
    return ran


def test_the_setuptools_pin_is_verified_and_leaves_a_healthy_environment(profmatrix, tmp_path):
    theirs = install(tmp_path / "their environment", *TF_2_20)
    ran = examine(profmatrix, theirs, "--fix")
    assert (ran.code, ran.json["verdict"], ran.json["stage"]) == (1, "unviewable", "viewer-start")
    assert "setuptools" in ran.json["cause"]
    [pin] = ran.json["fix"]["requirements"]
    assert pin.startswith("setuptools==81.")
    assert ran.json["fix"]["verified"] is True

    healthy = examine(profmatrix, install(theirs, pin))
    assert (healthy.code, healthy.json["verdict"], healthy.json["cause"]) == (0, "real", None)


@pytest.mark.slow
@pytest.mark.parametrize("flags", [(), ("--no-known-causes",)])
def test_an_old_plugin_is_replaced_and_tensorflow_is_kept(profmatrix, tmp_path, flags):
    theirs = install(tmp_path / "theirs", "tensorflow-cpu==2.19.0", "tensorboard-plugin-profile==2.17.0")
    fix = examine(profmatrix, theirs, "--fix", *flags).json["fix"]
    assert fix["verified"] is True
    assert {pin.partition("==")[0] for pin in fix["requirements"]} == {"setuptools", "tensorboard-plugin-profile"}
    assert examine(profmatrix, install(theirs, *fix["requirements"])).code == 0


@pytest.mark.slow
def test_their_viewer_judges_their_logdir_and_leaves_no_cache_in_it(profmatrix, tmp_path):
    theirs, logdir = install(tmp_path / "viewer", "xprof==2.24.4"), tmp_path / "logs"
    write_capture(logdir, ["MatMul"])
    before = snapshot(logdir)
    assert examine(profmatrix, theirs, logdir).code == 0
    inside = examine(profmatrix, theirs, run_folder(logdir))
    assert (inside.code, inside.json["reason"], inside.json["logdir"]) == (1, "wrong-level", str(logdir))
    assert snapshot(logdir) == before
