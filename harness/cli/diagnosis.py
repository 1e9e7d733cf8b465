"""A diagnosis as the terminal and `--json` show it."""

import textwrap
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

from harness.advice.doctor.checks import Check
from harness.advice.doctor.diagnosis import Diagnosis, Suspect
from harness.advice.doctor.logdir import WRONG_LEVEL
from harness.advice.doctor.search import Fix
from harness.causes.entries import Strength
from harness.cli.quoting import convert_command, quoted
from harness.cli.terminal import say
from harness.model import Verdict
from harness.results.account import plain_line
from harness.results.labels import describe_outcome
from harness.results.recommend import Recommendation
from harness.results.stacks import is_main_package


def show_diagnosis(diagnosis: Diagnosis, *, searched: bool) -> None:
    parts = [
        [*_versions(diagnosis), *(line for check in diagnosis.checks for line in _check(check))],
        *map(_suspect, diagnosis.suspects),
        _unexplained(diagnosis),
        _logdir(diagnosis) if diagnosis.logdir else (),
        _nearest(diagnosis.nearest) if diagnosis.nearest and not diagnosis.fix.verified else (),
        _fix(diagnosis, searched=searched),
    ]
    say("\n\n".join(filter(None, map("\n".join, parts))))


def diagnosis_to_json(diagnosis: Diagnosis) -> dict[str, object]:
    check, fix, logdir, nearest = diagnosis.deciding, diagnosis.fix, diagnosis.logdir, diagnosis.nearest
    first = next((each for each in diagnosis.suspects if not each.harmless), None)
    outcome = asdict(check.outcome) if check else {"verdict": None, "stage": first and first.cause.stage}
    return {
        "reason": None,
        "detail": "",
        **outcome,
        "cause": first.cause.title if first else check.outcome.detail if check and not check.passed else None,
        "remedy": first and first.cause.remedy,
        "measured": first.measured if first else bool(check and check.outcome.verdict.measured),
        "causes": [_suspect_to_json(each) for each in diagnosis.suspects],
        "fix": {
            "requirements": fix.requirements,
            "verified": fix.verified,
            "python": fix.python,
            "remove": fix.removed,
            "commands": _commands(fix, diagnosis.interpreter) if fix.verified else [],
            "note": fix.note,
            "trials": [
                {"requirements": each.plan.requirements, "python": each.plan.python, **asdict(each.check.outcome)}
                for each in fix.trials
            ],
        },
        "interpreter": diagnosis.interpreter,
        "python": diagnosis.python,
        "packages": dict(diagnosis.packages),
        "checks": [{"subject": each.subject, **asdict(each.outcome)} for each in diagnosis.checks],
        "logdir": str(logdir.found.logdir) if logdir and logdir.found.logdir else None,
        "nearest": [
            {"requirements": each.requirements, "python": each.record.python, "as_of": each.record.as_of}
            for each in (nearest.installs if nearest else ())
        ],
    }


def _suspect_to_json(suspect: Suspect) -> dict[str, object]:
    words = {name: getattr(suspect.cause, name) for name in ("id", "title", "stage", "explanation", "remedy")}
    return words | {
        "measured": suspect.measured,
        "harmless": suspect.harmless,
        "strength": suspect.strength.name.lower(),
    }


def _versions(diagnosis: Diagnosis) -> Iterator[str]:
    words = [f"Python {diagnosis.python}"] if diagnosis.python else []
    words += [f"{name} {version}" for name, version in diagnosis.packages.items() if is_main_package(name)]
    if words:
        yield f"{'Your environment has' if diagnosis.interpreter else 'The log shows'} {', '.join(words)}."


def _check(check: Check) -> Iterator[str]:
    yield f"{check.subject}: {describe_outcome(check.outcome)}"
    if check.outcome.detail:
        yield f"  {plain_line(check.outcome.detail)}"
    if check.evidence and not check.passed:
        yield f"  Logs: {check.evidence}"


def _suspect(suspect: Suspect) -> Iterator[str]:
    lead = "Note" if suspect.harmless else "Possible cause" if suspect.strength is Strength.POSSIBLE else "Cause"
    yield f"{lead}{'' if suspect.measured else ', matched in your log and not measured'}: {suspect.cause.title}"
    yield _wrapped(suspect.cause.explanation)
    yield _wrapped(f"Remedy: {suspect.cause.remedy}")


def _unexplained(diagnosis: Diagnosis) -> Iterator[str]:
    if not diagnosis.checks:
        lead = "" if diagnosis.suspects else "The log shows no known cause. "
        yield f"{lead}Nothing was measured: for that, run profmatrix doctor LOGDIR in the environment that failed."


def _logdir(diagnosis: Diagnosis) -> Iterator[str]:
    assert diagnosis.logdir is not None
    found, reasons = diagnosis.logdir.found, [check.outcome.reason for check in diagnosis.checks]
    if found.reason == "v1-timeline":
        yield f"Convert it: {convert_command(found, diagnosis.logdir.given)}"
    elif found.logdir and (WRONG_LEVEL in reasons or diagnosis.logdir.given != found.logdir) and found.events:
        yield f"Open it with --logdir {quoted(found.logdir)}"
    if len(found.runs) > 1:
        yield f"The newest of {len(found.runs):,} captures was judged: {found.run}"
    if found.verdict is Verdict.REAL and not diagnosis.logdir.expect_op:
        yield "Not checked: whether the events in your logdir come from your workload (--expect-op)."


def _nearest(advice: Recommendation) -> Iterator[str]:
    yield "The nearest stack that the published table has as real, not tried here:"
    for install, use in zip(advice.installs, ("", ", to view in"), strict=False):
        dated = f", with the dependencies of {install.record.as_of}" if install.dated else ""
        yield f"  {' '.join(install.requirements)} on Python {install.record.python}{dated}{use}"


def _fix(diagnosis: Diagnosis, *, searched: bool) -> Iterator[str]:
    fix = diagnosis.fix
    if fix.verified:
        yield "Fix, verified in a scratch copy:"
        yield from (f"  {command}" for command in _commands(fix, diagnosis.interpreter))
    if fix.note:
        yield plain_line(fix.note)
    if not searched and any(check.is_up_to_packages for check in diagnosis.checks):
        yield "Add --fix to search for a change that works, in scratch copies."


def _commands(fix: Fix, interpreter: str | None) -> list[str]:
    pins = " ".join(pin if "[" not in pin else f'"{pin}"' for pin in fix.requirements)
    if fix.python:
        return [f"uv venv --python {fix.python} profiling", f"uv pip install --python profiling {pins}"]
    python = Path(interpreter or "python")
    # An environment that uv made has no pip.
    has_pip = any(python.parent.glob("pip*")) or any(python.parent.glob("Scripts/pip*"))
    remove, install = (
        (f"{quoted(python)} -m pip uninstall", f"{quoted(python)} -m pip install")
        if has_pip
        else (f"uv pip uninstall --python {quoted(python)}", f"uv pip install --python {quoted(python)}")
    )
    return [*([f"{remove} {' '.join(fix.removed)}"] if fix.removed else []), f"{install} {pins}"]


def _wrapped(text: str) -> str:
    return textwrap.fill(
        text, 100, initial_indent="  ", subsequent_indent="  ", break_long_words=False, break_on_hyphens=False
    )
