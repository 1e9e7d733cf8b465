"""The day as of which a stack is resolved."""

from datetime import date, timedelta
from typing import Literal

from harness.envs.releases import Index, matching, today
from harness.envs.requirements import exact_version, parse_requirements
from harness.errors import BadInput, MachineError
from harness.model import Stack

MONTH = timedelta(days=30)

NO_DATES = (
    "the package index gives no upload dates for {}, so a date cannot be applied; use as-of=today, or another index"
)


def dating_of(stack: Stack) -> Literal["date", "today", "release"]:
    return "today" if stack.as_of == "today" else "release" if stack.as_of == "release" else "date"


def today_for(stack: Stack) -> date:
    return date.fromisoformat(stack.today) if stack.today else today()


def day_for(stack: Stack, index: Index) -> date:
    """Uploads up to the end of this day, in UTC, count."""
    if stack.as_of == "today":
        return today_for(stack)
    released = _pinned_dates(stack, index)
    if stack.as_of == "release":
        return _after_release(stack, released)
    try:
        day = date.fromisoformat(stack.as_of)
    except ValueError:
        raise BadInput(f"{stack.name}: as-of is {stack.as_of!r}; give YYYY-MM-DD, today or release") from None
    if late := [f"{pin} was released on {when}" for pin, when in released.items() if when and when > day]:
        raise BadInput(f"{stack.name}: as-of is {day}, but {' and '.join(late)}; use a later date, or as-of=release")
    return day


def _after_release(stack: Stack, released: dict[str, date | None]) -> date:
    if dates := [when for when in released.values() if when]:
        return min(max(dates) + MONTH, today_for(stack))
    if released:
        raise MachineError(NO_DATES.format(", ".join(released)))
    if not any(map(exact_version, parse_requirements(stack.packages))):
        raise BadInput(f"{stack.name}: as-of=release needs a package pinned with ==")
    return today_for(stack)  # No such release exists, which is for the resolver to say.


def _pinned_dates(stack: Stack, index: Index) -> dict[str, date | None]:
    exempt = {each.name for each in parse_requirements(stack.overrides)}
    pins = [each for each in parse_requirements(stack.packages) if exact_version(each) and each.name not in exempt]
    return {f"{pin.name} {release.version}": release.date for pin in pins for release in matching(index, pin)[:1]}
