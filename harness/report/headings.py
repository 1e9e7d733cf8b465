"""Names for the rows and columns of a grid, each with its place in version order."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from harness.model import CellResult, Fidelity, Role, StackRecord
from harness.results.products import (
    CLIENTS,
    JAX,
    TENSORFLOW,
    VIEWERS,
    extra_pins,
    framework_of,
    product_in,
    stack_of,
    version_order,
)

SHORT = {"TensorFlow": "TF", "TensorBoard": "TB"}
ERAS = {"TensorBoard": -1, "xprof": 1}
NAMED_FOR = {Role.CLIENT: (CLIENTS, TENSORFLOW, VIEWERS, JAX), Role.VIEWER: (VIEWERS, TENSORFLOW, JAX)}
PINS_SHOWN = 3
UNSET = "(unset)"

# What tells apart two stacks of one release, the most telling first.
DIFFERENCES: tuple[Callable[[StackRecord], str], ...] = (
    lambda record: "as of " + ((record.as_of or "?") if record.dating == "date" else record.dating),
    lambda record: f"Python {record.python or '?'}",
    lambda record: f"with TF {found.version}" if (found := product_in(record.packages, TENSORFLOW)) else "without TF",
    lambda record: f"with TB {record.packages['tensorboard']}" if "tensorboard" in record.packages else "without TB",
    lambda record: f"with {found.name} {found.version}" if (found := product_in(record.packages, VIEWERS)) else "",
)


@dataclass(frozen=True, kw_only=True)
class Heading:
    text: str
    note: str = ""
    group: str = ""
    """Shared by neighbouring headings, and shown once above them."""
    order: tuple[Any, ...] = field(default=(), compare=False)

    def __str__(self) -> str:
        return " ".join(filter(None, (self.group, self.text, f"({self.note})" if self.note else "")))


def role_heading(cell: CellResult, role: Role) -> Heading:
    """The release that plays a role."""
    record = stack_of(cell, role)
    product = framework_of(cell) if role is Role.TARGET else product_in(record.packages, *NAMED_FOR[role])
    stand_in = role is Role.TARGET and cell.fidelity is Fidelity.STAND_IN
    if record.image and not stand_in:
        repository, _, tag = record.image.rpartition(":")
        return Heading(text=record.image, order=(2, repository, version_order(tag.partition("-")[0])))
    if product is None:
        return Heading(text="stand-in" if stand_in else record.name, order=(3, "", version_order("")))
    text = f"{SHORT.get(product.name, product.name)} {product.version}"
    order = (ERAS.get(product.name, 0), "", version_order(product.version))
    return Heading(text=f"stand-in on {text}" if stand_in else text, order=order)


def with_pins(heading: Heading, record: StackRecord) -> Heading:
    pins = extra_pins(record)
    if len(pins) > PINS_SHOWN:
        return _noted(heading, f"+ {len(pins)} pins")
    return _noted(heading, f"+ {' '.join(pins)}") if pins else heading


def told_apart(headings: Sequence[Heading], records: Sequence[StackRecord], rest: Sequence[Hashable]) -> list[Heading]:
    """Adds what differs to the headings under which two stacks would meet. `rest` is each cell's other coordinate."""
    told = list(headings)
    for describe in DIFFERENCES:
        places = Counter(zip(told, rest, strict=True))
        seen = defaultdict(set)
        for heading, record, other in zip(told, records, rest, strict=True):
            if places[heading, other] > 1:
                seen[heading, other].add(describe(record))
        if not seen:
            break
        unclear = {heading for (heading, _), values in seen.items() if len(values) > 1}
        told = [
            _noted(heading, describe(record)) if heading in unclear else heading
            for heading, record in zip(told, records, strict=True)
        ]
    return told


def joined(parts: Sequence[Heading], separator: str) -> Heading:
    return Heading(
        text=separator.join(part.text for part in parts),
        note=", ".join(dict.fromkeys(part.note for part in parts if part.note)),
        order=tuple(part.order for part in parts),
    )


def usual_options(cells: Sequence[CellResult]) -> dict[str, str]:
    """The options that no heading repeats: those all cells share, or a usual set from which each departs a little."""
    sets = list({frozenset(cell.options.items()): cell.options for cell in cells}.values())
    names = dict.fromkeys(name for options in sets for name in options)
    counts = {name: Counter(options.get(name, UNSET) for options in sets) for name in names}
    sizes = [len(values) for values in counts.values() if len(values) > 1]
    departures = len(sizes) > 2 or (len(sizes) == 2 and len(sets) < sum(sizes))
    return {name: values.most_common(1)[0][0] for name, values in counts.items() if departures or len(values) == 1}


def option_headings(cells: Sequence[CellResult]) -> list[Heading]:
    """Each cell's options that are not the usual ones, in the order in which their values first appear."""
    usual = usual_options(cells)
    names = dict.fromkeys(name for cell in cells for name in cell.options)
    values = {name: dict.fromkeys(cell.options.get(name, UNSET) for cell in cells) for name in names}
    ranks = {name: {value: rank for rank, value in enumerate(values[name])} for name in names}
    axes = sorted(names.keys() - usual.keys(), key=lambda name: (len(values[name]), name))
    plain = "as above" if any(len(seen) > 1 for seen in values.values()) else "verdict"

    def heading(cell: CellResult) -> Heading:
        own = {name: cell.options.get(name, UNSET) for name in axes or names}
        pairs = [(name, value) for name, value in own.items() if usual.get(name) != value]
        words = [f"{name}={value}" for name, value in pairs]
        group = words.pop(0) if len(axes) == 2 else ""
        order = tuple((name, ranks[name][value]) for name, value in pairs)
        return Heading(text=" ".join(words) or plain, group=group, order=order)

    return list(map(heading, cells))


def _noted(heading: Heading, note: str) -> Heading:
    return replace(heading, note=", ".join(filter(None, (heading.note, note))))
