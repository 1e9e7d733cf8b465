"""The stages from `import` to `file`, which run in a worker."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from harness.errors import Finding, MachineError, ProfmatrixError, TimeUp
from harness.hosts.capacity import memory_kills
from harness.hosts.machine import Machine
from harness.model import Environment, Outcome, Role, Stage, Verdict
from harness.run.blame import rule_out_machine
from harness.run.context import Context
from harness.run.job import Attempt, Captured, Sighting, failed
from harness.run.registry import find_scenario
from harness.run.scenario import Capture
from harness.text import one_line
from harness.traces.inspect import inspect


def capture_and_judge(
    scenario: str,
    options: Mapping[str, str],
    environments: Mapping[Role, Environment],
    workdir: Path,
    machine: Machine,
    timeout: float,
) -> Iterator[Captured]:
    context = Context(options=options, environments=environments, workdir=workdir, machine=machine, timeout=timeout)
    kills = memory_kills()
    try:
        with context:
            capture = find_scenario(scenario).capture(context)
        captured = _judge(capture, context.logdir)
    except TimeUp as late:
        captured = _ended(Finding(Verdict.CRASHED, Stage.CAPTURE, f"hung: {late}", reason="hung"), context.logdir)
    except ProfmatrixError as error:
        captured = _ended(error, context.logdir)
    if not captured.sighting and captured.attempt.outcome.verdict.measured:
        if context.interference:
            raise context.interference
        rule_out_machine(context.evidence, kills)
    yield replace(captured, attempt=replace(captured.attempt, views=context.views, facts=context.facts))


def _judge(capture: Capture, logdir: Path) -> Captured:
    if not (capture.canary or capture.device):
        raise MachineError("the scenario named neither a canary nor a device, so no trace could be told from noise")
    logdir.mkdir(exist_ok=True)
    found = inspect(logdir, expect_op=capture.canary, expect_device=capture.device)
    outcome = Outcome(verdict=found.verdict, stage=Stage.FILE, reason=found.reason, detail=found.detail)
    if found.verdict in (Verdict.REAL, Verdict.UNVIEWABLE):
        # Whether a viewer shows it is for the viewer to say, even where the layout makes that unlikely.
        sighting = Sighting(canary=capture.canary, device=capture.device, run=found.run)
        return Captured(attempt=Attempt(outcome=outcome, events=found.events), sighting=sighting)
    if found.verdict == Verdict.EMPTY:
        reason, detail = capture.empty_reason or found.reason, capture.empty_detail or found.detail
        outcome = replace(outcome, reason=reason, detail=one_line(detail, 600))
    return Captured(attempt=Attempt(outcome=outcome, events=found.events))


def _ended(error: ProfmatrixError, logdir: Path) -> Captured:
    """A capture can raise after it has written a trace, and the count shows that."""
    events = inspect(logdir).events if isinstance(error, Finding) and logdir.is_dir() else 0
    return Captured(attempt=replace(failed(error, Stage.CAPTURE), events=events))
