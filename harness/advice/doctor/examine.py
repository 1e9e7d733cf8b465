"""The doctor's visit, step by step. Nothing of the user's is ever written to."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from harness.advice.doctor.active import active_python
from harness.advice.doctor.checks import Check, Test, capture_tests
from harness.advice.doctor.diagnosis import Diagnosis, deciding, measured_matches, suspects_of
from harness.advice.doctor.ideas import Ideas, framework_in, known_pins
from harness.advice.doctor.installed import read_installed
from harness.advice.doctor.logdir import LogdirTest, logdir_test
from harness.advice.doctor.pasted import Pasted
from harness.advice.doctor.search import Fix, Search
from harness.advice.doctor.table import published_table
from harness.advice.doctor.workshop import Plan, Workshop, what_matters
from harness.causes.entries import Cause
from harness.envs.children import Children
from harness.envs.interpreters import ask_python
from harness.envs.store import EnvStore
from harness.errors import BadInput, Lacking, MachineError
from harness.files import cache_folder
from harness.hosts.machine import Machine
from harness.model import Environment, Outcome, Stack, Verdict
from harness.results.recommend import nearest

Report = Callable[[str], None]


@dataclass(frozen=True, kw_only=True)
class Visit:
    logdir: str | None = None
    """As it was typed."""
    expect_op: str | None = None
    python: str | None = None
    log: Pasted | None = None
    cpu: bool = False
    fix: bool = False
    seconds: float = 0.0
    known_causes: bool = True


def examine(visit: Visit, report: Report) -> Diagnosis:
    if visit.log and not (visit.logdir or visit.python or visit.fix):
        return _advised(Diagnosis(python=visit.log.python, packages=visit.log.packages), visit)
    logdir = _logdir(visit)
    try:
        stack, environment = _their_environment(visit.python)
    except Lacking as lack:
        unseen = Check(subject="Your viewer", outcome=Outcome(verdict=Verdict.SKIPPED, detail=str(lack)))
        return _advised(Diagnosis(checks=[*([logdir.on_disk] if logdir else []), unseen], logdir=logdir), visit)
    record = environment.lock.record
    report(f"Examining {environment.python}")
    results = _run_tests(_tests(visit, record.packages, logdir), stack)
    checks = [check for _, check in results]
    seen = Diagnosis(
        interpreter=str(environment.python),
        python=record.python,
        packages=record.packages,
        checks=checks,
        logdir=logdir,
    )
    diagnosis = _advised(seen, visit)
    return replace(diagnosis, fix=_search(visit, environment, results, report)) if visit.fix else diagnosis


def _logdir(visit: Visit) -> LogdirTest | None:
    if visit.logdir is None:
        return None
    # On Windows, the failure under study may be that the logdir cannot be made.
    is_url = re.match(r"\w{2,}://", visit.logdir)
    if Machine().system == "win32" and not is_url and not Path(visit.logdir).expanduser().exists():
        return LogdirTest.absent(Path(visit.logdir))
    return logdir_test(Path(visit.logdir), visit.expect_op)


def _their_environment(python: str | None) -> tuple[Stack, Environment]:
    stack, store = Stack(name="yours", interpreter=python or str(active_python())), EnvStore(cache_folder())
    try:
        lock = store.resolve(stack)
    except Lacking as lack:
        raise BadInput(f"--python: {lack}") from lack
    with store.use(lock) as environment:
        return stack, environment


def _tests(visit: Visit, packages: Mapping[str, str], logdir: LogdirTest | None) -> list[Test]:
    """An environment with no framework may be one that is only for viewing."""
    captures = capture_tests(packages, Machine(), visit.logdir, cpu=visit.cpu)
    return [*(captures if framework_in(packages) or not logdir else ()), *([logdir] if logdir else ())]


def _run_tests(tests: Sequence[Test], stack: Stack) -> list[tuple[Test, Check]]:
    results = [(test, test(stack, lambda: None)) for test in tests]
    # A release without the API that the spelling is tried with says nothing about the spelling.
    return [each for each in results if (each[1].scenario, each[1].outcome.verdict) != ("windows", Verdict.UNSUPPORTED)]


def _advised(seen: Diagnosis, visit: Visit) -> Diagnosis:
    suspects = suspects_of(seen.checks, seen.packages, seen.logdir, visit.log) if visit.known_causes else []
    python, packages = seen.python, seen.packages
    if visit.log and not seen.interpreter:
        python, packages = visit.log.python, visit.log.packages
    in_doubt = not seen.interpreter or any(check.is_up_to_packages for check in seen.checks)
    advice = nearest(published_table(), packages, python) if in_doubt and framework_in(packages) else []
    guesses = known_pins([suspect.cause for suspect in suspects[:1]], packages)
    fix = Fix(requirements=tuple(guesses[0].split()) if guesses else ())
    return replace(seen, python=python, packages=packages, suspects=suspects, nearest=next(iter(advice), None), fix=fix)


def _search(visit: Visit, theirs: Environment, results: Sequence[tuple[Test, Check]], report: Report) -> Fix:
    record = theirs.lock.record
    failure = deciding([check for _, check in results if check.is_up_to_packages])
    if not failure:
        return Fix(note="Nothing that was measured calls for other packages.")

    def causes(check: Check, packages: Mapping[str, str]) -> list[Cause]:
        return [match.cause for match in measured_matches(check, packages)] if visit.known_causes else []

    def ideas(base: Plan, check: Check) -> Ideas:
        return Ideas(workshop=workshop, base=base, failure=check, causes=causes(check, base.packages), table=table)

    if any(cause.beyond_packages for cause in causes(failure, record.packages)):
        return Fix(note="No choice of packages mends this cause, so none was tried.")
    workshop, table = _workshop(theirs, failure), published_table()
    relevant = [(test, check) for test, check in results if check.passed or check.is_up_to_packages]
    tests = [test for test, check in sorted(relevant, key=lambda each: each[1] is not failure)]
    return Search(workshop, tests, ideas, seconds=visit.seconds, report=report).run(failure)


def _workshop(theirs: Environment, failure: Check) -> Workshop:
    if not (theirs.python and (said := ask_python(theirs.python, Children(), packages=True))):
        raise MachineError(f"{theirs.python} no longer runs")
    installed = read_installed(said["version"], said["folders"])
    packages = what_matters(installed, failure.log)
    copied = replace(installed, packages={name: installed.packages[name] for name in packages})
    return Workshop(theirs.lock.record.python or "", packages, copied.unmet())
