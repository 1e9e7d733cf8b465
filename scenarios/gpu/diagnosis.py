"""Tells why a trace has host events alone, from what the framework, its log and the trace itself said."""

import re
from collections.abc import Sequence

from harness.hosts.output import one_line

_NO_DEVICE = re.compile(
    r"failed call to cuInit|Could not find cuda drivers|Cannot dlopen some GPU libraries|CUDA_ERROR_\w+"
    r"|CUDA-enabled jaxlib is not installed|Unable to initialize backend 'cuda'"
)
# Permission comes first: once CUPTI has refused, later calls report it as missing too.
_CUPTI_FAULTS = (
    (
        "no permission for the GPU's performance counters",
        re.compile(r"CUPTI_ERROR_INSUFFICIENT_PRIVILEGES|Insufficient privilege to run libcupti|ERR_NVGPUCTRPERM"),
    ),
    (
        "CUPTI did not load",
        re.compile(
            r"Failed to load libcupti|CUPTI could not be loaded|Unable to load cuPTI"
            r"|Could not (?:load dynamic|dlopen) library '[^']*cupti",
            re.IGNORECASE,
        ),
    ),
)
_CARD_FULL = re.compile(r"CUDA_ERROR_OUT_OF_MEMORY|CUDA_ERROR_DEVICE_UNAVAILABLE|devices? (?:is/are|are) busy")


def why_no_device_events(*, gpus: Sequence[str], gpu_build: bool | None, errors: Sequence[str], log: str) -> str:
    """`gpus` are those that the framework saw, and `errors` the trace's own."""
    lines = [*errors, *log.splitlines()]
    if not gpus:
        why = "it is a build without GPU support" if gpu_build is False else _quote(_NO_DEVICE, lines)
        return "the framework saw no GPU" + (f": {why}" if why else "")
    for fault, sign in _CUPTI_FAULTS:
        if line := _quote(sign, lines):
            return f"{fault}: {line}"
    said = f"the trace says: {errors[0]}" if errors else "neither its log nor the trace says why"
    return f"the framework saw {gpus[0]} and recorded nothing on it; {said}"


def card_taken(log: str) -> str | None:
    """The line that shows the card to be full or held by another program."""
    return _quote(_CARD_FULL, log.splitlines())


def _quote(sign: re.Pattern[str], lines: Sequence[str]) -> str | None:
    """The first line with the sign in it, less the logger's time and source file."""
    return next((one_line(re.sub(r"^.*?\.\w+:\d+\] ", "", line)) for line in lines if sign.search(line)), None)
