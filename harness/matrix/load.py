"""Finds, reads and checks a matrix file."""

from dataclasses import replace
from pathlib import Path

import harness
from harness.errors import BadInput
from harness.matrix import values
from harness.matrix.discover import Discovery
from harness.matrix.document import Node, parse_document
from harness.matrix.families import Family, read_family
from harness.matrix.mistakes import Mistakes
from harness.matrix.reader import Reader
from harness.matrix.rules import Scenarios, read_rule
from harness.matrix.source import read_source
from harness.matrix.spec import KnownRule, Matrix
from harness.matrix.stacks import read_stack
from harness.matrix.suites import SuiteReader, measured_verdict
from harness.matrix.words import parse_words
from harness.model import Known, Stack, Stage, Verdict

FILE_NAME = "matrix.yaml"


def find_matrix(given: Path | None) -> Path:
    """The given file; else the current folder's; else the one that comes with profmatrix, installed or checked out."""
    package = Path(harness.__file__).parent
    places = [Path(FILE_NAME), Path("matrix.yml"), package / "data" / FILE_NAME, package.parent / FILE_NAME]
    if found := given or next((place for place in places if place.exists()), None):
        return found
    raise BadInput(f"there is no {FILE_NAME} in this folder; name one with --matrix")


def load_matrix(path: Path, scenarios: Scenarios) -> Matrix:
    """Needs no network. Raises one BadInput with every mistake, each under its line."""
    mistakes = Mistakes(path)
    reader = Reader(path.parent, mistakes)
    root = _without_extensions(parse_document(read_source(path), path, mistakes))
    table = reader.table(root, ("stacks", "families", "suites", "known"))
    stacks = _read_stacks(reader, table.get("stacks"))
    families = _read_families(reader, table.get("families"), stacks)
    suites = SuiteReader(reader, scenarios, stacks, families).read(table.get("suites"))
    in_use = {entry.scenario: entry.declared for entries in suites.values() for entry in entries}
    known = [_read_known(reader, item, scenarios, in_use) for item in reader.items(table.get("known"))]
    mistakes.raise_any()
    return Matrix(path=path, stacks=stacks, families=families, suites=suites, known=tuple(known), discovery=Discovery())


def _without_extensions(root: Node) -> Node:
    """Keys that begin with `x-` or a dot only hold anchors, as in Compose and GitLab files."""
    if not isinstance(root.value, dict):
        return root
    return replace(root, value={key: node for key, node in root.value.items() if not key.startswith(("x-", "."))})


def _read_stacks(reader: Reader, node: Node | None) -> dict[str, Stack]:
    stacks = {}
    for name, child in reader.named(node).items():
        with reader.mistakes.at(child.line):
            values.name(name)
        if isinstance(child.value, str):
            words = reader.value(child, lambda text: parse_words(text, reader.folder))
            stacks[name] = replace(words, name=name) if words else Stack(name=name)
        else:
            stacks[name] = read_stack(reader, name, child)
    return stacks


def _read_families(reader: Reader, node: Node | None, stacks: dict[str, Stack]) -> dict[str, Family]:
    families = {}
    for name, child in reader.named(node).items():
        with reader.mistakes.at(child.line):
            if values.name(name) in stacks:
                raise BadInput(f"{name!r} is also the name of a stack; rename one of them")
        families[name] = read_family(reader, name, child)
    return families


def _read_known(reader: Reader, node: Node, scenarios: Scenarios, in_use: Scenarios) -> KnownRule:
    keys = ("match", "verdict", "reason", "stage", "detail", "link", "expires")
    table = reader.table(node, keys, needs=keys[:3])
    rules = tuple(read_rule(reader, item, scenarios, in_use) for item in reader.items(table.get("match")))
    known = Known(
        reason=reader.value(table.get("reason"), _sentence) or "",
        verdict=reader.value(table.get("verdict"), _failure) or Verdict.ERROR,
        stage=reader.value(table.get("stage"), values.one_of("stage", Stage)),
        detail=reader.value(table.get("detail"), _sentence),
        link=reader.value(table.get("link"), _link),
        expires=reader.value(table.get("expires"), values.day),
    )
    return KnownRule(line=node.line, rules=rules, known=known)


def _failure(text: str) -> Verdict:
    if (verdict := measured_verdict(text)) is Verdict.REAL:
        raise BadInput("a known failure cannot be `real`; give the verdict with which it fails")
    return verdict


def _sentence(text: str) -> str:
    if not text:
        raise BadInput("a value is missing; write a few words")
    return text


def _link(text: str) -> str:
    if not text.startswith(("https://", "http://")):
        raise BadInput(f"{text!r} is not a link; it must begin with https://")
    return text
