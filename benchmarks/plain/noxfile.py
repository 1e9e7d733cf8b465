"""The harness as most people would write it: one parallel session a cell, which builds and starts all that it needs.

BENCHMARK_JOB names a JSON file with the `stacks`, the `cells`, the `installer`, and a folder for the `verdicts`.
"""

import json
import os
from pathlib import Path

import nox

from benchmarks.plain.checks import capture, view

JOB = json.loads(Path(os.environ["BENCHMARK_JOB"]).read_bytes())
STACKS = JOB["stacks"]
USES_UV = JOB["installer"] == "uv"


def install(session: nox.Session, name: str, *where: str) -> None:
    stack = STACKS[name]
    if USES_UV:
        session.install(*where, f"--exclude-newer={stack['cutoff']}", *stack["pins"])
    else:  # These versions of pip know no dates, so they get the whole lock.
        session.install("--no-index", "--no-deps", f"--find-links={stack['wheels']}", *stack["locked"])


def add_session(target: str, viewer: str) -> None:
    @nox.session(
        name=f"{target}+{viewer}",
        python=STACKS[target]["python"],
        venv_backend="uv" if USES_UV else "venv",
        allow_parallel=True,
    )
    def cell(session: nox.Session) -> None:
        folder = Path(session.create_tmp()).absolute()
        capturing = viewing = Path(session.virtualenv.location)
        install(session, target)
        if viewer != target:
            viewing = folder / "viewer"
            session.run_install("uv", "venv", f"--python={STACKS[viewer]['python']}", str(viewing), external=True)
            install(session, viewer, f"--python={viewing}")
        if "install-only" not in session.posargs:
            verdicts = view(viewing, {target: capture(capturing, folder / "capture")}, folder / "logdir")
            Path(JOB["verdicts"], f"{target}+{viewer}").write_text(verdicts[target], encoding="utf-8")


for pair in JOB["cells"]:
    add_session(*pair)
