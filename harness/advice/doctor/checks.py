"""Real captures in a stack, each opened in that stack's viewer."""

import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from harness.files import cache_folder, portable_name
from harness.hosts.machine import Machine
from harness.matrix.cells import make_cell
from harness.model import Ability, Outcome, Stack, Stage, Verdict
from harness.results.products import JAX, TENSORFLOW, product_in
from harness.run.engine import run_cells
from harness.run.registry import ScenarioOptions
from harness.run.settings import Settings

Tick = Callable[[], None]
"""Called now and then during a check, which it can end by raising."""


@dataclass(frozen=True, kw_only=True)
class Check:
    subject: str
    """What was tried, in words."""
    outcome: Outcome
    scenario: str | None = None
    log: str = ""
    """The output of the process that failed."""
    evidence: Path | None = None

    @property
    def passed(self) -> bool:
        return self.outcome.verdict is Verdict.REAL

    @property
    def reach(self) -> int:
        """How many stages it passed."""
        return len(Stage) if self.passed else [*Stage].index(self.outcome.stage or Stage.RESOLVE)

    @property
    def stopped_in_viewer(self) -> bool:
        return self.outcome.verdict is Verdict.UNVIEWABLE

    @property
    def is_up_to_packages(self) -> bool:
        """Other packages may mend any capture of ours, but of the user's own trace only how it is viewed."""
        if self.scenario:
            return self.outcome.verdict.measured and self.outcome.verdict not in (Verdict.REAL, Verdict.UNSUPPORTED)
        return self.stopped_in_viewer and self.outcome.stage is not Stage.RUN_LIST


class Test(Protocol):
    def __call__(self, stack: Stack, tick: Tick) -> Check: ...


@dataclass(frozen=True, kw_only=True)
class CaptureTest:
    subject: str
    scenario: str
    options: Mapping[str, str] = field(default_factory=dict)

    def __call__(self, stack: Stack, tick: Tick) -> Check:
        if stack.interpreter:
            return self._run(
                stack, cache_folder() / "checks" / portable_name(f"{self.scenario} {stack.interpreter}"), tick
            )
        with tempfile.TemporaryDirectory(prefix="profmatrix-", ignore_cleanup_errors=True) as folder:
            return self._run(stack, Path(folder), tick)

    def _run(self, stack: Stack, out: Path, tick: Tick) -> Check:
        cell = make_cell(self.scenario, ScenarioOptions()[self.scenario], self.options, stack)
        [result] = run_cells([cell], Settings(out=out, jobs=1), on_activity=lambda _: tick()).cells
        name = "viewer.log" if result.verdict is Verdict.UNVIEWABLE else "target.log"
        logs = [out / path for path in result.evidence if path.endswith(f"/{name}")]
        return Check(
            subject=self.subject,
            outcome=result.outcome,
            scenario=self.scenario,
            log="".join(log.read_text(encoding="utf-8", errors="replace") for log in logs),
            evidence=(out / result.evidence[0]).parent if stack.interpreter and result.evidence else None,
        )


def capture_tests(
    packages: Mapping[str, str], machine: Machine, spelling: str | None, *, cpu: bool
) -> list[CaptureTest]:
    """The captures that speak for this user. `spelling` is their logdir as they typed it."""
    on_gpu = not cpu and not machine.lacks(Ability.GPU) and product_in(packages, TENSORFLOW, JAX)
    tests = [
        CaptureTest(subject="A capture on the GPU", scenario="gpu")
        if on_gpu
        else CaptureTest(subject="A capture on the CPU", scenario="local")
    ]
    if machine.system == "win32" and spelling and product_in(packages, TENSORFLOW):
        options = {"path": "own", "spelling": spelling}
        tests.append(
            CaptureTest(subject="A capture with your spelling of the path", scenario="windows", options=options)
        )
    return tests
