"""Finds the line in a viewer's log that explains a failure."""

import re

from harness.hosts.output import decisive_line, one_line

_WARNING = re.compile(r"^(?:[WEF]\d{4} [^\]]*\]|(?:WARNING|ERROR)(?::\w*:| [^\]]*\]))\s*(.+)", re.MULTILINE)
_LOAD_FAILURE = re.compile(r"Failed to load plugin")
_LOAD_REFUSAL = re.compile(r"Unable to load profiler plugin.*")
_TRACEBACK = "Traceback (most recent call last)"


def has_exception(log: str) -> bool:
    """Whether a traceback has been written to its end."""
    _, found, rest = log.rpartition(_TRACEBACK)
    return bool(found and re.search(r"\n\S.*\n", rest))


def complaint(log: str) -> str | None:
    """The last exception in `log`, else its last warning without the time stamp."""
    if _TRACEBACK in log:
        return _exception(log)
    warnings = [line for line in _WARNING.findall(log) if "absl::InitializeLog" not in line]
    return one_line(warnings[-1]) if warnings else None


def why_plugin_is_missing(log: str) -> str | None:
    """Other plugins fail to load too, so only a failure that names the profiler counts."""
    for failure in _LOAD_FAILURE.split(log)[1:]:
        if re.search("profile|xprof", failure.partition("\n")[0], re.IGNORECASE):
            return _exception(failure)
    refusal = _LOAD_REFUSAL.search(log)
    return one_line(refusal[0]) if refusal else None


def _exception(log: str) -> str:
    """The first line after the last traceback's frames, whatever the exception is called."""
    message = re.search(r"\n(\S.*(?:(?<=:)\n.+)?)", log.rpartition(_TRACEBACK)[2])
    return one_line(message[1]) if message else decisive_line(log)
