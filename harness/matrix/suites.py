"""Reads the suites of a matrix file."""

from collections.abc import Mapping
from functools import partial
from graphlib import CycleError, TopologicalSorter

from harness.errors import BadInput
from harness.matrix import values
from harness.matrix.cells import Choice, choose, find_option
from harness.matrix.document import Node
from harness.matrix.families import Family
from harness.matrix.mistakes import unknown
from harness.matrix.reader import Reader
from harness.matrix.rules import Scenarios, read_rule
from harness.matrix.spec import Discovered, Entry, family_with
from harness.matrix.words import is_name, parse_words
from harness.model import Fidelity, Role, Stack, Verdict

_KEYS = ("scenario", "options", *Role, "expect", "required", "fidelity", "browser", "timeout", "exclude", "pairwise")


class SuiteReader:
    def __init__(
        self, reader: Reader, scenarios: Scenarios, stacks: Mapping[str, Stack], families: Mapping[str, Family]
    ) -> None:
        self._reader = reader
        self._scenarios = scenarios
        self._stacks = stacks
        self._families = families

    def read(self, node: Node | None) -> dict[str, tuple[Entry, ...]]:
        """Every suite, with the entries of those that it includes in their place."""
        written = self._reader.named(node)
        parts = {name: self._parts(name, child, written) for name, child in written.items()}
        includes = {name: [part for part in each if isinstance(part, str)] for name, each in parts.items()}
        suites: dict[str, tuple[Entry, ...]] = dict.fromkeys(written, ())
        try:
            for name in TopologicalSorter(includes).static_order():
                groups = (suites[part] if isinstance(part, str) else (part,) for part in parts[name])
                suites[name] = tuple(dict.fromkeys(entry for group in groups for entry in group))
        except CycleError as error:
            cycle = error.args[1]
            self._reader.mistakes.note(written[cycle[0]].line, f"suites include one another: {' <- '.join(cycle)}")
        return suites

    def _parts(self, name: str, node: Node, suites: Mapping[str, Node]) -> list[Entry | str]:
        reader = self._reader
        with reader.mistakes.at(node.line):
            values.name(name)
        if not (items := reader.items(node)):
            reader.mistakes.note(node.line, f"the suite {name!r} is empty; give it an entry, or remove it")
        parts: list[Entry | str | None] = []
        for item in items:
            if isinstance(item.value, dict) and "include" in item.value:
                parts += reader.axis(reader.table(item, ["include"])["include"], values.one_of("suite", suites))
            else:
                parts.append(self._entry(item))
        return [part for part in parts if part]

    def _entry(self, node: Node) -> Entry | None:
        reader = self._reader
        table = reader.table(node, _KEYS, needs=["scenario", "target"])
        scenario = reader.value(table.get("scenario"), self._scenario)
        within = [scenario] if scenario else self._scenarios
        fidelity = reader.value(table.get("fidelity"), values.one_of("fidelity", Fidelity))
        required = reader.value(table.get("required"), values.flag)
        if fidelity and required is False:
            reader.mistakes.note(table["fidelity"].line, "a fidelity makes cells required; remove `required: false`")
        entry = Entry(
            line=node.line,
            scenario=scenario or "",
            declared=self._scenarios[scenario] if scenario else (),
            options=self._options(scenario, table.get("options")) if scenario else (),
            stacks={role: reader.axis(table[role], self._stack) for role in Role if role in table},
            exclude=tuple(
                read_rule(reader, item, self._scenarios, within) for item in reader.items(table.get("exclude"))
            ),
            pairwise=bool(reader.value(table.get("pairwise"), values.flag)),
            expect=reader.value(table.get("expect"), measured_verdict),
            required=bool(required or fidelity),
            fidelity=fidelity,
            browser=bool(reader.value(table.get("browser"), values.flag)),
            timeout=reader.value(table.get("timeout"), values.seconds),
        )
        return entry if scenario else None

    def _scenario(self, name: str) -> str:
        """Also loads it, so that one which cannot be loaded is reported under its line."""
        if self._scenarios.get(name) is None:
            raise BadInput(unknown("scenario", name, self._scenarios))
        return name

    def _options(self, scenario: str, node: Node | None) -> tuple[tuple[Choice, ...], ...]:
        reader = self._reader
        axes: dict[str, tuple[Choice, ...]] = {}
        for name, child in reader.named(node).items():
            with reader.mistakes.at(child.line):
                option = find_option(scenario, self._scenarios[scenario], name)
                if option.name in axes:
                    raise BadInput(f"duplicate key {name!r}; keep one of them")
                axes[option.name] = reader.axis(child, partial(choose, option, folder=reader.folder))
        return tuple(axes.values())

    def _stack(self, text: str) -> Stack | Discovered:
        if not is_name(text):
            return parse_words(text, self._reader.folder)
        if text in self._stacks:
            return self._stacks[text]
        if text in self._families:
            return Discovered(family=self._families[text])
        if family := family_with(text, self._families):
            return Discovered(family=family, member=text)
        raise BadInput(unknown("stack", text, [*self._stacks, *self._families]))


def measured_verdict(text: str) -> Verdict:
    if text in (Verdict.SKIPPED, Verdict.ERROR):
        raise BadInput(f"{text!r} says nothing about compatibility, so it cannot be expected; give a measured verdict")
    return values.one_of("verdict", [verdict for verdict in Verdict if verdict.measured])(text)
