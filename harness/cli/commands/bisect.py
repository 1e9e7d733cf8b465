"""`profmatrix bisect`: the release at which a cell's verdict changes."""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from packaging.utils import InvalidName, canonicalize_name
from packaging.version import InvalidVersion, Version

from harness.advice.bisect.releases import Pin, builds_named
from harness.advice.bisect.trials import Bisection, Change, Question, Trial, bisect
from harness.cli.running import add_running_arguments
from harness.cli.selection import add_cell_arguments, cell_from
from harness.cli.terminal import note, say, say_json, say_table
from harness.envs.families import family_of
from harness.errors import Exit
from harness.files import cache_folder, portable_name
from harness.model import Cell, CellResult, Role, Verdict
from harness.results.account import plain_line
from harness.results.file import cell_to_json
from harness.results.labels import describe
from harness.results.stacks import is_main_package
from harness.run.engine import run_cells
from harness.run.settings import Settings
from harness.text import first_few

_VIEWERS = ("tensorboard", "tensorboard-plugin-profile", "xprof")
_DETAIL_WIDTH = 100
_CHANGES_SHOWN = 8


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_cell_arguments(parser)
    add = parser.add_argument
    add("--package", required=True, type=_package, metavar="NAME", help="any package, dependencies included")
    add("--from", dest="start", required=True, type=_version, metavar="VERSION", help="one end of the search")
    add("--to", dest="end", required=True, type=_version, metavar="VERSION", help="the other end, older or newer")
    add("--role", choices=[*map(str, Role)], help="whose stack changes (default: one that names the package)")
    add_running_arguments(parser)
    add("--out", type=Path, metavar="DIR", help="gets a folder of evidence for each release; default: in the cache")
    add("--json", action="store_true", help="print one JSON value")


def run(args: argparse.Namespace) -> Exit:
    cell = cell_from(args)
    question = Question(cell=cell, package=args.package, start=args.start, end=args.end, roles=_roles(args, cell))
    out = args.out or cache_folder() / "checks" / portable_name(f"bisect {args.package} {cell.id}")

    def measure(tried: Cell, pin: Pin) -> CellResult:
        note(f"Trying {pin} in the {question.roles[0]}")
        return run_cells([tried], Settings(out=out / str(pin.version), jobs=args.jobs, fresh=args.fresh)).cells[0]

    found = bisect(question, measure, _show_trial)
    if args.json:
        say_json(_as_json(question, found, out))
    else:
        say()
        say_table(("RELEASE", "VERDICT", "DETAIL"), map(_row, found.trials))
        say("\n".join(["", *_conclusion(found), f"Evidence: {out}"]))
    if not found.changes or any(each.result.verdict == Verdict.ERROR for each in found.changes[0].between):
        return Exit.NO_ANSWER
    return Exit.GOOD


def _roles(args: argparse.Namespace, cell: Cell) -> tuple[Role, ...]:
    """The chosen role, and those that its stack plays for want of one of their own."""
    given = [role for role in Role if getattr(args, role) is not None]
    likely = given[::-1] if family_of(args.package) in _VIEWERS else given
    role = Role(
        args.role or next((each for each in likely if builds_named(cell.stacks[each], args.package)), likely[0])
    )
    if role == Role.TARGET:
        return tuple(Role) if given == [role] else (role,)
    other = Role.CLIENT if role == Role.VIEWER else Role.VIEWER
    return (role,) if other in given else (role, other)


def _show_trial(trial: Trial) -> None:
    verdict = ": ".join(filter(None, _row(trial)[1:]))
    note("\n".join(f"  {line}" for line in (*trial.notes, verdict)))


def _row(trial: Trial) -> tuple[str, ...]:
    return str(trial.pin), describe(trial.result), plain_line(trial.result.detail, _DETAIL_WIDTH)


def _conclusion(found: Bisection) -> Iterator[str]:
    if not found.ends:
        yield "Fewer than two of these releases could be run, so there is nothing to compare."
        return
    oldest, newest = found.ends
    if (oldest, newest) != (found.trials[0], found.trials[-1]):
        yield f"An end gave no answer, so the search covers {oldest.pin.version} to {newest.pin.version}."
    if not found.changes:
        yield (
            f"{oldest.pin.version} and {newest.pin.version} are both {oldest.result.verdict}, "
            "so there is no change to look for. No release between them was tried."
        )
    elif len(found.changes) > 1:
        yield f"Another verdict lies between the ends, so there are {len(found.changes)} changes."
    for change in found.changes:
        yield from _account_of(change)


def _account_of(change: Change) -> Iterator[str]:
    before, after = change.before, change.after
    yield (
        f"The verdict changes between {before.pin.version} and {after.pin.version}: "
        f"from {describe(before.result)} to {describe(after.result)}."
    )
    if change.between:
        silent = ", ".join(f"{each.pin.version} ({each.result.verdict})" for each in change.between)
        yield f"  It cannot be narrowed further, as these gave no answer: {silent}"
    yield from (f"  {trial.pin.version}: {line}" for trial in (before, after) for line in trial.notes)
    moved = sorted(change.also_changed.items(), key=lambda each: (each[0] != "python", not is_main_package(each[0])))
    if words := [f"{name} {old or 'none'} -> {new or 'none'}" for name, (old, new) in moved]:
        yield f"  Also changed: {', '.join(first_few(words, _CHANGES_SHOWN))}"


def _as_json(question: Question, found: Bisection, out: Path) -> dict[str, Any]:
    changes = [
        {
            "before": str(change.before.pin.version),
            "after": str(change.after.pin.version),
            "verdicts": {"before": change.before.result.verdict, "after": change.after.result.verdict},
            "between": [str(each.pin.version) for each in change.between],
            "also_changed": {name: {"before": old, "after": new} for name, (old, new) in change.also_changed.items()},
        }
        for change in found.changes
    ]
    trials = [
        {"package": each.pin.package, "version": str(each.pin.version), "verdict": each.result.verdict}
        | {"notes": each.notes, "cell": cell_to_json(each.result)}
        for each in found.trials
    ]
    unchanged: dict[str, Any] = {"before": None, "after": None, "verdicts": None, "between": [], "also_changed": {}}
    asked = {"package": question.package, "role": question.roles[0]}
    return {**(changes[0] if changes else unchanged), **asked, "changes": changes, "trials": trials, "out": str(out)}


def _package(text: str) -> str:
    try:
        return canonicalize_name(text, validate=True)
    except InvalidName:
        raise argparse.ArgumentTypeError(f"{text!r} is not a package's name, such as tensorflow") from None


def _version(text: str) -> Version:
    try:
        return Version(text)
    except InvalidVersion:
        raise argparse.ArgumentTypeError(f"{text!r} is not a version, such as 2.3.0") from None
