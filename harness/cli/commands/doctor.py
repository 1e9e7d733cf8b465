"""`profmatrix doctor`: find why the user's own profile is empty, and a fix."""

import argparse

from harness.advice.doctor.diagnosis import Diagnosis
from harness.advice.doctor.examine import Visit, examine
from harness.advice.doctor.pasted import read_log
from harness.cli.diagnosis import diagnosis_to_json, show_diagnosis
from harness.cli.terminal import note, say_json
from harness.errors import BadInput, Exit
from harness.matrix import values


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("logdir", nargs="?", metavar="LOGDIR", help="your logdir, as you give it to your program or your viewer")
    add("--python", metavar="PATH", help="the interpreter or environment to examine; default: the active one")
    add("--log", metavar="FILE", help="console output to read, or - for standard input; on its own, nothing is run")
    add("--expect-op", metavar="TEXT", help="require an event in LOGDIR that carries this text")
    add("--cpu", action="store_true", help="capture on the CPU even where there is a GPU")
    add("--fix", action="store_true", help="search for the smallest change that works, in scratch copies")
    add("--time-budget", default="900", metavar="SECONDS", help="how long --fix may search; default: 900")
    add("--no-known-causes", action="store_true", help="go by measurements alone")
    add("--json", action="store_true", help="print one JSON object")


def run(args: argparse.Namespace) -> Exit:
    for name, given in (("LOGDIR", args.logdir), ("--python", args.python), ("--log", args.log)):
        if given is not None and not given.strip():
            raise BadInput(f"{name} is blank; give a path, or leave it out")
    if args.expect_op is not None and not args.logdir:
        raise BadInput("--expect-op needs a LOGDIR to look in")
    visit = Visit(
        logdir=args.logdir,
        expect_op=args.expect_op,
        python=args.python,
        log=read_log(args.log) if args.log else None,
        cpu=args.cpu,
        fix=args.fix,
        seconds=values.seconds(args.time_budget),
        known_causes=not args.no_known_causes,
    )
    diagnosis = examine(visit, note)
    if args.json:
        say_json(diagnosis_to_json(diagnosis))
    else:
        show_diagnosis(diagnosis, searched=args.fix)
    return _exit_code(diagnosis)


def _exit_code(diagnosis: Diagnosis) -> Exit:
    if (check := diagnosis.deciding) and check.outcome.verdict.measured:
        return Exit.GOOD if check.passed else Exit.FINDING
    return Exit.FINDING if any(not suspect.measured for suspect in diagnosis.suspects) else Exit.NO_ANSWER
