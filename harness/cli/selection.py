"""The arguments that say which cells a command is about."""

import argparse
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from harness.errors import BadInput
from harness.matrix import values
from harness.matrix.cells import make_cell
from harness.matrix.expand import choose_suite, expand_suite
from harness.matrix.frozen import thaw
from harness.matrix.load import find_matrix, load_matrix
from harness.matrix.mistakes import unknown
from harness.matrix.rules import Patterns
from harness.matrix.shards import parse_shard, take_shard
from harness.matrix.words import is_name, parse_stack
from harness.model import Cell, Role, Shard
from harness.run.registry import ScenarioOptions


@dataclass(frozen=True, kw_only=True)
class Selection:
    cells: tuple[Cell, ...]
    suite: str | None
    shard: Shard | None = None


def add_selection_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    _add_matrix(parser)
    add("--suite", metavar="NAME", help="the suite (default: the one called default, or the only one)")
    add("--scenario", action="append", default=[], metavar="NAME", help="only this scenario's cells; can be repeated")
    add("--id", action="append", default=[], metavar="PATTERN", help="only cells whose id matches, as in 'local/tf-*'")
    add("--shard", metavar="I/N", help="only the I-th of N parts, balanced by environment")
    add("--plan", type=Path, metavar="FILE", help="take the cells from a file that `plan --freeze` wrote")
    _add_candidate(parser)


def select_cells(args: argparse.Namespace) -> Selection:
    part = None if args.shard is None else parse_shard(args.shard)
    cells, suite = _all_cells(args)
    if not cells:
        raise BadInput(f"the suite {suite!r} excludes all of its cells")
    cells = _narrowed(cells, "scenario", args.scenario, suite)
    cells = _narrowed(cells, "id", args.id, suite)
    # Candidates go in before sharding, since one that matches only another shard's stacks is no mistake.
    cells = _with_candidates(cells, args.candidate)
    shard = None
    if part:
        cells, shard = take_shard(cells, *part)
    return Selection(cells=tuple(cells), suite=suite, shard=shard)


def add_cell_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("scenario", metavar="SCENARIO", help=f"one of {', '.join(ScenarioOptions())}")
    add("--set", action="append", default=[], metavar="KEY=VALUE", help="an option of the scenario; can be repeated")
    add(
        "--target",
        required=True,
        metavar="STACK",
        help="what is profiled: a name from the matrix file, or words such as 'tensorflow-cpu==2.15.1 as-of=release'",
    )
    add("--client", metavar="STACK", help="what asks for the capture (default: the viewer, else the target)")
    add("--viewer", metavar="STACK", help="what shows the capture (default: the client, else the target)")
    add("--browser", action="store_true", help="also look at the Profile tab in a browser")
    add("--timeout", metavar="SECONDS", help="the time limit of the capture")
    _add_matrix(parser)
    _add_candidate(parser)


def cell_from(args: argparse.Namespace) -> Cell:
    scenarios = ScenarioOptions()
    if args.scenario not in scenarios:
        raise BadInput(unknown("scenario", args.scenario, scenarios))
    texts = {role: text for role in Role if (text := getattr(args, role)) is not None}
    needs_matrix = args.matrix or any(map(is_name, texts.values()))
    matrix = load_matrix(find_matrix(args.matrix), scenarios) if needs_matrix else None
    stacks = {role: parse_stack(text, matrix) for role, text in texts.items()}
    cell = make_cell(
        args.scenario,
        scenarios[args.scenario],
        _settings(args.set),
        stacks[Role.TARGET],
        stacks.get(Role.CLIENT),
        stacks.get(Role.VIEWER),
        browser=args.browser,
        timeout=None if args.timeout is None else values.seconds(args.timeout),
    )
    return _with_candidates([cell], args.candidate)[0]


def _add_matrix(parser: argparse.ArgumentParser) -> None:
    summary = "the matrix file (default: matrix.yaml in this folder, else the one that comes with profmatrix)"
    parser.add_argument("--matrix", type=Path, metavar="FILE", help=summary)


def _add_candidate(parser: argparse.ArgumentParser) -> None:
    summary = "a build to put in place of its package or image in every stack; can be repeated"
    parser.add_argument("--candidate", action="append", default=[], metavar="WHEEL|PIN|IMAGE", help=summary)


def _all_cells(args: argparse.Namespace) -> tuple[list[Cell], str | None]:
    if args.plan:
        if args.matrix or args.suite:
            raise BadInput("a frozen plan already has its cells; leave out --matrix and --suite")
        return thaw(args.plan)
    matrix = load_matrix(find_matrix(args.matrix), ScenarioOptions())
    suite = choose_suite(matrix, args.suite)
    return expand_suite(matrix, suite), suite


def _narrowed(cells: list[Cell], field: str, patterns: Sequence[str], suite: str | None) -> list[Cell]:
    """Every pattern must match something, or a misspelt one would quietly leave its cells out."""
    if not patterns:
        return cells
    present = dict.fromkeys(getattr(cell, field) for cell in cells)
    idle = [pattern for pattern in patterns if not any(map(Patterns((pattern,)).match, present))]
    if idle:
        raise BadInput("\n".join(f"no cell of {suite!r} is selected: {unknown(field, each, present)}" for each in idle))
    wanted = Patterns(tuple(patterns))
    return [cell for cell in cells if wanted.match(getattr(cell, field))]


def _with_candidates(cells: list[Cell], texts: Sequence[str]) -> list[Cell]:
    if not texts:
        return cells
    from harness.envs.candidates import apply_candidates, parse_candidate

    return apply_candidates(cells, [parse_candidate(text) for text in texts])


def _settings(texts: Sequence[str]) -> dict[str, str]:
    settings: dict[str, str] = {}
    for text in texts:
        key, equals, value = text.partition("=")
        if not equals:
            raise BadInput(f"--set {text}: write KEY=VALUE, as in api=keras")
        if settings.setdefault(key.replace("_", "-"), value) != value:
            raise BadInput(f"--set {key} is given twice; one cell has one value, and a suite can have several")
    return settings
