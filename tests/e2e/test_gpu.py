import pytest

from harness.envs.store import EnvStore
from harness.files import cache_folder
from harness.hosts.machine import Machine
from harness.matrix.words import parse_stack
from harness.model import Ability
from tests.support.stacks import JAX, TF

pytestmark = pytest.mark.e2e


@pytest.mark.parametrize(
    ("words", "api"),
    [
        (TF["2.15"], "auto"),
        pytest.param(TF["2.15"], "keras", marks=pytest.mark.slow),
        pytest.param(TF["1.15"], "auto", marks=pytest.mark.slow),
        pytest.param(JAX, "jax", marks=pytest.mark.slow),
    ],
)
def test_a_cpu_build_gives_no_device_events(profmatrix, words, api):
    store = EnvStore(cache_folder())
    with store.use(store.resolve(parse_stack(words, None))) as built:
        target = f"interpreter='{built.python}'"
        ran = profmatrix(
            "check", "gpu", f"--set=api={api}", "--target", target, "--json", env={"PROFMATRIX_ASSUME": "gpu"}
        )
    cell = ran.json
    assert (ran.code, cell["verdict"], cell["reason"]) == (1, "empty", "no-device-events"), cell["detail"]
    assert cell["detail"].startswith("the framework saw no GPU")
    assert cell["events"] > 0
    assert {"card", "driver", "cuda", "cupti"} <= cell["facts"].keys()


def test_without_a_card_nothing_is_installed(profmatrix, tmp_path):
    hidden = {"CUDA_VISIBLE_DEVICES": "-1", "PROFMATRIX_CACHE": str(tmp_path / "cache")}
    ran = profmatrix("check", "gpu", "--target", TF["2.15"], "--json", env=hidden)
    assert (ran.code, ran.json["verdict"]) == (3, "skipped")
    assert "tensorflow[and-cuda]==2.15.1" in ran.json["stacks"]["target"]["requested"]
    assert not list((tmp_path / "cache").rglob("pyvenv.cfg"))


@pytest.mark.slow
@pytest.mark.parametrize("words", [TF["2.22"], JAX])
def test_a_card_gives_a_real_trace(profmatrix, words):
    if lack := Machine().lacks(Ability.GPU):
        pytest.skip(lack)
    cell = profmatrix("check", "gpu", "--target", words, "--fresh", "--json").json
    assert cell["verdict"] == "real", cell["detail"]
