"""What differs between the stacks of one cell in two runs."""

from dataclasses import dataclass

from harness.model import CellResult, Role, StackRecord
from harness.results.stacks import is_main_package


@dataclass(frozen=True, kw_only=True)
class Change:
    name: str
    """A package, `python` or `image`."""
    before: str | None
    after: str | None
    roles: tuple[Role, ...]

    def __str__(self) -> str:
        return f"{self.name} {self.before or 'absent'} -> {self.after or 'absent'} ({', '.join(self.roles)})"


def changes_between(before: CellResult, after: CellResult) -> tuple[Change, ...]:
    """The main packages come first. A change that several roles share is listed once."""
    found: dict[tuple[str, str | None, str | None], list[Role]] = {}
    for role in Role:
        if role in before.stacks and role in after.stacks:
            old, new = _versions(before.stacks[role]), _versions(after.stacks[role])
            names = old.keys() | new.keys() if _resolved(before) and _resolved(after) else old.keys() & new.keys()
            for name in names:
                if old.get(name) != new.get(name):
                    found.setdefault((name, old.get(name), new.get(name)), []).append(role)
    changes = (
        Change(name=name, before=old, after=new, roles=tuple(roles)) for (name, old, new), roles in found.items()
    )
    return tuple(sorted(changes, key=lambda change: (not is_main_package(change.name), change.name)))


def _resolved(cell: CellResult) -> bool:
    """A stack that did not resolve lists only its pins, which does not mean that the rest were removed."""
    return cell.stage != "resolve"


def _versions(record: StackRecord) -> dict[str, str]:
    versions = dict(record.packages)
    if record.python:
        versions["python"] = record.python
    if record.image:
        versions["image"] = f"{record.image} {(record.digest or '')[:19]}".strip()
    # A rebuilt wheel often keeps the version of the release that it replaces.
    for candidate in record.candidates:
        name = "image" if candidate.kind == "image" else candidate.replaces
        mark = f"candidate {(candidate.digest or candidate.source)[:19]}"
        versions[name] = f"{versions[name]} [{mark}]" if name in versions else f"[{mark}]"
    return versions
