"""`profmatrix inspect`: judge the profile files in a folder."""

import argparse
from dataclasses import asdict
from pathlib import Path

from harness.cli.quoting import convert_command, quoted
from harness.cli.terminal import say, say_json, say_table
from harness.errors import BadInput, Exit
from harness.model import Verdict
from harness.traces.find import local_path
from harness.traces.inspect import Inspection, inspect


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("path", metavar="PATH", help="a logdir, a run folder or one trace file")
    parser.add_argument("--expect-op", metavar="TEXT", help="require an event that carries this text")
    parser.add_argument(
        "--expect-device", type=str.lower, choices=("gpu", "tpu"), help="require events on this kind of device"
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def run(args: argparse.Namespace) -> Exit:
    if not args.path:
        raise BadInput("PATH is blank; give a logdir, a run folder or one trace file")
    inspection = inspect(Path(args.path), expect_op=args.expect_op, expect_device=args.expect_device)
    if args.json:
        say_json(asdict(inspection) | {"logdir": inspection.logdir and str(inspection.logdir)})
    else:
        _show_files(inspection)
        _show_verdict(inspection)
        _show_next_step(inspection, local_path(Path(args.path)))
    return Exit.GOOD if inspection.verdict is Verdict.REAL else Exit.FINDING


def _show_files(inspection: Inspection) -> None:
    if not inspection.files:
        return
    rows = [
        (file.path, file.format, *(("-", "-") if file.problem else (f"{file.events:,}", f"{file.device_events:,}")))
        for file in inspection.files
    ]
    say_table(("file", "format", "events", "on devices"), rows)
    say()
    if len(inspection.runs) > 1:
        say(f"The newest of {len(inspection.runs):,} captures decides: {inspection.run}")


def _show_verdict(inspection: Inspection) -> None:
    reason = f" ({inspection.reason})" if inspection.reason else ""
    say(f"{inspection.verdict}{reason}: {inspection.detail}")
    for error in inspection.errors:
        say(f"Error in the capture: {error}")
    for warning in inspection.warnings:
        say(f"Warning in the capture: {warning}")
    for unchecked in inspection.unchecked:
        say(f"Not checked: {unchecked}")


def _show_next_step(inspection: Inspection, path: Path) -> None:
    base = path if path.is_dir() else path.parent
    if inspection.reason == "v1-timeline":
        say(f"Convert it: {convert_command(inspection, path)}")
    elif inspection.reason == "misplaced":
        say(f"Move its files into {base / 'plugins' / 'profile' / 'RUN'}, and pass --logdir {quoted(base)}")
    elif inspection.logdir and inspection.events:
        say(f"Open it: tensorboard --logdir {quoted(inspection.logdir)}")
