"""The `profmatrix` command: picks a subcommand, and is the one place that turns an error into an exit code."""

import argparse
import importlib
import io
import os
import sys
from collections.abc import Sequence
from typing import TextIO

from harness import __version__
from harness.errors import Exit, ProfmatrixError
from harness.hosts.program import interruptible, restart_in_utf8

# Only the module of the chosen command is imported, which keeps `inspect` and `gate` quick to start.
COMMANDS = {
    "run": "run a suite of the matrix file",
    "plan": "show a suite's cells and environments, and what this machine will skip",
    "check": "run one cell, with no matrix file",
    "inspect": "judge the profile files in a folder, with no TensorFlow",
    "doctor": "find why your own profile is empty, and a fix",
    "bisect": "find the release at which a verdict changes",
    "convert": "turn a TF1 timeline into a profile that viewers open",
    "report": "write the site and the tables for a results file",
    "publish": "refresh the committed table from a results file",
    "merge": "join the results of several shards",
    "gate": "compare results with their expectations and a baseline",
    "cache": "show or prune stored environments and verdicts",
}


def main(argv: Sequence[str] | None = None) -> int:
    if argv is None:
        restart_in_utf8()
    _print_any_text()
    with interruptible():
        return _run(list(sys.argv[1:] if argv is None else argv))


def _run(argv: list[str]) -> int:
    try:
        args = _parse(argv)
        code = int(args.run(args))
        sys.stdout.flush()
    except ProfmatrixError as error:
        return _fail(str(error), error.exit_code)
    except KeyboardInterrupt:
        return _fail("interrupted", Exit.NO_ANSWER)
    except BrokenPipeError:
        _discard(sys.stdout)
        _discard(sys.stderr)
        return Exit.NO_ANSWER
    except (OSError, MemoryError) as error:
        return _fail(str(error) or "out of memory", Exit.NO_ANSWER)
    except Exception:
        # Python would exit with 1, which a gate would read as a finding.
        sys.excepthook(*sys.exc_info())
        return _fail("this is a fault in profmatrix; please report it with the traceback above", Exit.NO_ANSWER)
    return code


def _parse(argv: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="profmatrix",
        description="With these versions, does profiling give a trace that a person can open?",
        epilog="Exit codes: 0 good, 1 a finding, 2 bad input, 3 no answer.",
    )
    parser.add_argument("--version", action="version", version=f"profmatrix {__version__}")
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        subparser = subparsers.add_parser(name, help=summary, description=summary)
        if argv[:1] == [name]:
            module = importlib.import_module(f"harness.cli.commands.{name}")
            module.add_arguments(subparser)
            subparser.set_defaults(run=module.run)
    return parser.parse_args(argv)


def _print_any_text() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")


def _fail(message: str, code: Exit) -> int:
    try:
        print(f"profmatrix: {message}", file=sys.stderr, flush=True)
    except OSError:  # The terminal has gone, or the log's disk is full.
        _discard(sys.stderr)
    try:
        sys.stdout.flush()
    except OSError:
        _discard(sys.stdout)
    return code


def _discard(stream: TextIO) -> None:
    """Python would try again to write what is left as it exits, and change the exit code."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
