"""A family: the description of a range of stacks that the index fills in."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum

from packaging.specifiers import SpecifierSet

from harness.matrix import values
from harness.matrix.document import Node
from harness.matrix.reader import Reader, Table

_SERIES_KEYS = ("package", "versions", "pick", "last")
_STACK_KEYS = ("packages", "overrides", "python", "as_of")


class Pick(StrEnum):
    MINORS = "minors"
    """The latest patch of each minor."""
    ALL = "all"
    MATCHING = "matching"
    """The release of the same minor as another of the stack's packages."""
    CURRENT = "current"
    """The newest release at the time of the family's own package."""

    @property
    def is_axis(self) -> bool:
        return self in (Pick.MINORS, Pick.ALL)


@dataclass(frozen=True, kw_only=True)
class Series:
    """The releases of one project, and which of them to take."""

    name: str
    packages: Mapping[str, SpecifierSet]
    """Each name under which the project is published, with the versions to take under it."""
    versions: tuple[SpecifierSet, ...]
    """One of them must allow the version, if there are any."""
    pick: Pick
    last: int | None
    to: str | None
    """The companion that a `matching` one matches, in place of the family's own package."""


@dataclass(frozen=True, kw_only=True)
class Extra:
    """What the members in a range of the family's own versions get besides."""

    versions: tuple[SpecifierSet, ...]
    packages: tuple[str, ...]
    overrides: tuple[str, ...]
    python: str | None
    as_of: str | None


@dataclass(frozen=True, kw_only=True, eq=False)
class Family:
    name: str
    own: Series
    companions: tuple[Series, ...]
    packages: tuple[str, ...]
    overrides: tuple[str, ...]
    pythons: tuple[str, ...]
    dates: tuple[str, ...]
    extras: tuple[Extra, ...]


def read_family(reader: Reader, name: str, node: Node) -> Family:
    table = reader.table(node, (*_SERIES_KEYS, "with", *_STACK_KEYS, "extra"), needs=["package"])
    own = _read_series(reader, name, table, (Pick.MINORS, Pick.ALL))
    return Family(
        name=name,
        own=own,
        companions=_read_companions(reader, table.get("with")),
        packages=reader.values(table.get("packages"), values.requirement),
        overrides=reader.values(table.get("overrides"), values.requirement),
        pythons=reader.axis(table.get("python"), values.python_version),
        dates=reader.axis(table.get("as_of"), values.as_of) or ("today",),
        extras=tuple(_read_extra(reader, item) for item in reader.items(table.get("extra"))),
    )


def _read_companions(reader: Reader, node: Node | None) -> tuple[Series, ...]:
    """Each is `NAME: PICK`, or `NAME: {...}`. Its package is NAME unless it says otherwise."""
    companions: dict[str, Series] = {}
    for name, child in reader.named(node).items():
        table = {"pick": child} if isinstance(child.value, str) else reader.table(child, (*_SERIES_KEYS, "to"))
        table = {"package": Node(value=name, line=child.line), **table}
        series = _read_series(reader, name, table, (Pick.MATCHING, Pick.CURRENT, Pick.MINORS, Pick.ALL))
        with reader.mistakes.at(child.line):
            values.name(name)
            if series.to:
                values.one_of("earlier companion", companions)(series.to)
        if series.to and series.pick is not Pick.MATCHING:
            reader.mistakes.note(child.line, "`to` goes only with `pick: matching`")
        companions[name] = series
    return tuple(companions.values())


def _read_series(reader: Reader, name: str, table: Table, picks: tuple[Pick, ...]) -> Series:
    return Series(
        name=name,
        packages=_read_packages(reader, table.get("package")),
        versions=reader.axis(table.get("versions"), values.version_range),
        pick=reader.value(table.get("pick"), values.one_of("pick", picks)) or picks[0],
        last=reader.value(table.get("last"), values.count),
        to=reader.value(table.get("to"), str),
    )


def _read_packages(reader: Reader, node: Node | None) -> dict[str, SpecifierSet]:
    if node is None or not node.value or not isinstance(node.value, dict):
        name = reader.value(node, values.package_name)
        return {name: SpecifierSet()} if name else {}
    eras = {}
    for written, child in node.value.items():
        with reader.mistakes.at(child.line):
            eras[values.package_name(written)] = reader.value(child, values.version_range) or SpecifierSet()
    return eras


def _read_extra(reader: Reader, node: Node) -> Extra:
    table = reader.table(node, ("versions", *_STACK_KEYS), needs=["versions"])
    return Extra(
        versions=reader.axis(table.get("versions"), values.version_range),
        packages=reader.values(table.get("packages"), values.requirement),
        overrides=reader.values(table.get("overrides"), values.requirement),
        python=reader.value(table.get("python"), values.python_version),
        as_of=reader.value(table.get("as_of"), values.as_of),
    )
