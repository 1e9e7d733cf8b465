"""Which Pythons there are, and which wheels fit them."""

import functools
import sysconfig
from datetime import date

from packaging import tags

from harness.model import Platform

# Before 3.12 its first use is not thread-safe, and both packaging's tags and the search for uv rely on it.
sysconfig.get_config_vars()

OLDEST_MINOR = 6

_BEFORE_YEARLY_RELEASES = {6: date(2016, 12, 23), 7: date(2018, 6, 27)}


def minors_out_by(day: date) -> list[int]:
    """The minors of Python 3 that had been released, and always the oldest."""
    later = range(OLDEST_MINOR + 1, day.year - 2010)
    return [OLDEST_MINOR, *(n for n in later if _BEFORE_YEARLY_RELEASES.get(n, date(2011 + n, 10, 15)) <= day)]


@functools.cache
def platform_tags(platform: Platform) -> tuple[str, ...]:
    return ("win_amd64",) if platform == "windows" else tuple(tags.platform_tags())


@functools.cache
def ranks(minor: int, platform: Platform) -> dict[tags.Tag, int]:
    """The tags that CPython accepts, the best with the lowest rank."""
    abi = f"cp3{minor}m" if minor < 8 else f"cp3{minor}"
    accepted = [
        *tags.cpython_tags((3, minor), [abi], platform_tags(platform)),
        *tags.compatible_tags((3, minor), f"cp3{minor}", platform_tags(platform)),
    ]
    return {tag: rank for rank, tag in reversed(list(enumerate(accepted)))}


def tags_of(wheel: str) -> frozenset[tags.Tag]:
    return _parse("-".join(wheel.removesuffix(".whl").split("-")[-3:]))


@functools.cache
def _parse(text: str) -> frozenset[tags.Tag]:
    try:
        return tags.parse_tag(text)
    except ValueError:
        return frozenset()
