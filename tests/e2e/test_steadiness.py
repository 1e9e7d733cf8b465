"""One cell of each scenario, again and again. Run it with `-s`, while other work keeps every core busy."""

import time

import psutil
import pytest

from tests.support.stacks import TF

pytestmark = [pytest.mark.e2e, pytest.mark.slow]

REPEATS = 20
CELLS = {
    "local": ["--target", TF["1.15"]],
    "tpu": ["--target", TF["1.14"], "--client", f"{TF['1.14']} cloud-tpu-profiler==1.14.0"],
    "serving": ["--set=engine=docker", "--target", TF["2.4"], "--client", TF["2.4"]],
    "dialog": ["--target", TF["2.4"]],
    "windows": ["--set=path=backslash", "--target", f"{TF['2.0']} override=wrapt==1.13.3"],
}


@pytest.mark.parametrize("scenario", CELLS)
def test_a_repeated_cell_never_changes_its_verdict(profmatrix, tmp_path, scenario):
    """With no expectation, the harness repeats no verdict by itself."""
    verdicts = []
    psutil.cpu_percent()
    for number in range(REPEATS):
        started, out = time.monotonic(), tmp_path / str(number)
        cell = profmatrix("check", scenario, *CELLS[scenario], "--fresh", "--jobs=1", "--json", "--out", out).json
        if cell["verdict"] == "skipped":
            pytest.skip(cell["detail"])
        verdicts.append(cell["verdict"])
        print(
            f"{scenario} {number + 1}: {cell['verdict']} in {time.monotonic() - started:.0f} s,",
            f"{len(cell['attempts']) or 1} attempt(s), cores {psutil.cpu_percent():.0f}% busy,",
            f"load {psutil.getloadavg()[0]:.1f}",
            cell["detail"],
            flush=True,
        )
    assert verdicts == ["real"] * REPEATS
