"""Finds the line in a viewer's log that explains a failure."""

import re

from harness.text import one_line

_LOGGED = re.compile(
    r"^(?:\[libprotobuf |[\d-]+ [\d:.]+: )?([WEF])(?:\d{4} [^\]\n]*\]|(?:ARNING|RROR)?(?::\w+:| [^\]\n]*\])) *(.+)",
    re.MULTILINE,
)
# What viewers log as errors and warnings while all is well.
_ROUTINE = re.compile(r"cached_tools|cache_version|ProfileProcessor|Unified processor|In 3\.0, this warning")
_LOAD_FAILURE = re.compile(r"Failed to load plugin")
_LOAD_REFUSAL = re.compile(r"Unable to load profiler plugin.*")
_TRACEBACK = "Traceback (most recent call last)"


def last_exception(log: str) -> str | None:
    """The first line after a traceback's frames, whatever the exception is called."""
    messages = (re.search(r"\n(\S.*(?:(?<=:)\n.+)?)\n", each) for each in reversed(log.split(_TRACEBACK)[1:]))
    return next((one_line(found[1]) for found in messages if found and not _ROUTINE.search(found[1])), None)


def complaint(log: str) -> str | None:
    """The last exception in `log`, else its first error, else its last warning, without the time stamp."""
    logged = [(level, one_line(line)) for level, line in _LOGGED.findall(log) if not _ROUTINE.search(line)]
    errors = [line for level, line in logged if level != "W"]
    return last_exception(log) or (errors[0] if errors else logged[-1][1] if logged else None)


def why_plugin_is_missing(log: str) -> str | None:
    """Other plugins fail to load too, so only a failure that names the profiler counts."""
    for failure in _LOAD_FAILURE.split(log)[1:]:
        if re.search("profile|xprof", failure.partition("\n")[0], re.IGNORECASE):
            return last_exception(failure)
    refusal = _LOAD_REFUSAL.search(log)
    return one_line(refusal[0]) if refusal else None
