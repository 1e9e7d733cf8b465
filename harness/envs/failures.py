"""Tells a resolver's or a build's "no" from a bad day. Only positive evidence makes a "no"."""

import re

from harness.errors import Finding, Lacking, MachineError, ProfmatrixError
from harness.model import Stage, Verdict
from harness.text import one_line

NO_SOLUTION = "no-solution"
BUILD_FAILED = "build-failed"

_MACHINE = re.compile(
    r"No space left|not enough space|Disk quota|File too large|Cannot allocate memory|MemoryError|memory allocation of"
    r"|Too many open files|Read-only file system|Permission denied|Input/output error|Resource temporarily unavailable"
    r"|signal: (?:1|2|9|15|25)\b|Killed signal|^\s*Killed$|KeyboardInterrupt"
    r"|Failed to fetch|error sending request|Request failed after|HTTP status|HTTP Error [45]|timed out|dns error"
    r"|Connection (?:refused|reset)|Network is unreachable|name resolution|Name or service not known|Download error on"
    r"|invalid peer certificate|CERTIFICATE_VERIFY_FAILED|401 Unauthorized|403 Forbidden|could not be queried"
    r"|network was disabled|Network connectivity is disabled|needs? to be downloaded|not found in the cache",
    re.MULTILINE,
)
_NO_TOOLS = re.compile(
    r"(?:unable to execute|command|No such file or directory:) '[\w./-]*(?:gcc|g\+\+|cc|c\+\+|clang)'"
    r"(?::| failed:|$)|Python\.h: No such file|Microsoft Visual C\+\+ [\d.]+ (?:or greater )?is required",
    re.MULTILINE,
)
_OTHER_SYSTEM = re.compile(r"built wheel `([\w.]+)-[^`]*` is not compatible with the target")
_NAME = r"([a-z](?:[\w.-]*\w)?)"
_SCARCE = re.compile(rf"(?:versions? of|only(?! the )) {_NAME}|(?<!\S){_NAME}\S* (?:was not found|has no)")
_EXCEPTION = re.compile(r"^\s*((?:[\w.]*(?:Error|Exception)|(?:fatal )?error)\b.*)$", re.MULTILINE)


def failure_of(code: int, output: str, stage: Stage) -> ProfmatrixError:
    """What a failed run of uv means. `output` has no addresses or credentials left in it."""
    if code not in (1, 2):
        return MachineError(f"uv was ended before it finished (code {code})")
    if fault := next((line for line in reversed(output.splitlines()) if _MACHINE.search(line)), None):
        cause = one_line(fault).removeprefix("cause: ")
        return MachineError(f"uv could not {stage}, because of this machine or its package index: {cause}")
    if foreign := _OTHER_SYSTEM.search(output):
        return Lacking(
            f"{foreign[1]} has no Windows wheel at this version, and only Windows can build one; "
            "override it with a release that has a wheel"
        )
    if "build backend returned an error" in output:
        return _build_failure(output, stage)
    if "No solution found" in output:
        return Finding(Verdict.UNINSTALLABLE, stage, _explanation(output), NO_SOLUTION, output)
    return MachineError(f"uv could not {stage}: {one_line(output[max(output.find('error:'), 0) :])}")


def packages_in(explanation: str) -> list[str]:
    """The packages that the resolver found too few releases of."""
    pairs = _SCARCE.findall(" ".join(explanation.partition("hint:")[0].split()))
    return list(dict.fromkeys(first or second for first, second in pairs))


def _build_failure(output: str, stage: Stage) -> ProfmatrixError:
    named = re.search(r"Failed to (?:download and )?build `([^`\s]+)", output)
    package = named[1] if named else "a package"
    if _NO_TOOLS.search(output):
        return Lacking(f"{package} has no wheel for this Python; install a C compiler and Python's headers to build it")
    cause = _EXCEPTION.findall(output.partition("build backend returned an error")[2])
    detail = one_line(f"{package} failed to build" + (f": {cause[-1]}" if cause else ""))
    return Finding(Verdict.UNINSTALLABLE, stage, detail, BUILD_FAILED, output)


def _explanation(output: str) -> str:
    """The facts that the resolver's proof rests on, without its conclusions."""
    proof = " ".join(output.partition("No solution found")[2].partition("hint:")[0].split())
    facts = re.findall(r"[Bb]ecause (.*?)(?:, we can conclude|$)", proof)
    # A long proof goes through one release after another; its first and last steps hold the clash.
    facts = facts if len(facts) <= 3 else [facts[0], "...", facts[-1]]
    return one_line("; ".join(facts) or f"No solution found {proof}")
