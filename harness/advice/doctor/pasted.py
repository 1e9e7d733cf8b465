"""Console output that someone saved or pasted, and the versions that it shows."""

import codecs
import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from packaging.utils import canonicalize_name

from harness.envs.families import family_of
from harness.errors import BadInput
from harness.text import without_ansi

MOST_BYTES = 32 * 2**20

_VERSION = r"(\d+(?:\.\d+)*(?:(?:a|b|rc)\d+)?(?:\.post\d+)?(?:[.-]dev\d+)?)"
# With no separator needed after a version, a freeze that lost its line ends still reads.
_PIN = re.compile(rf"=={_VERSION}")
_NAME_BEFORE = re.compile(r"[A-Za-z][\w.-]*$")
_LISTED = re.compile(
    r"(?<![\w./-])(tensorflow(?:-cpu|-gpu)?|tf-nightly|tensorboard(?:[-_]plugin[-_]profile)?|tbp?-nightly|xprof"
    rf"|jax(?:lib)?|keras|protobuf|numpy|setuptools)(?: +|-)(?=\d+\.\d){_VERSION}"
)
"""As `pip list`, `conda list` and pip's "Successfully installed" have them."""
_BANNERS = {
    "tensorflow": r"tensorflow\.__version__: u?'|TensorFlow version:? ",
    "tensorboard": r"tensorboard\.version\.VERSION: u?'|TensorBoard (?=\S+ at http)",
    "cloud-tpu-profiler": "Cloud TPU Profiler v",
}
_PYTHONS = (r"version_info\(major=3, minor=(\d+)", r"[/\\][Pp]ython3\.?(\d+)[/\\]", r"Python(?: version)?:? 3\.(\d+)")


@dataclass(frozen=True, kw_only=True)
class Pasted:
    text: str
    packages: Mapping[str, str]
    python: str | None


def read_log(path: str) -> Pasted:
    """`-` is standard input."""
    try:
        if path == "-":
            content = sys.stdin.buffer.read(MOST_BYTES + 1)
        else:
            with Path(path).expanduser().open("rb") as file:
                content = file.read(MOST_BYTES + 1)
    except (OSError, ValueError, RuntimeError) as error:
        raise BadInput(f"--log: cannot read {path!r}: {getattr(error, 'strerror', error)}") from error
    if len(content) > MOST_BYTES:
        raise BadInput(f"--log: {path} is over the limit of {MOST_BYTES >> 20} MiB; keep the part around the failure")
    # PowerShell's `>` writes UTF-16. A log may also hold bytes of any code page, which matter to no pattern.
    wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    encoding = "utf-16" if wide else "utf-16-le" if content[1:4:2] == b"\0\0" else "utf-8-sig"
    return read_pasted(content.decode(encoding, "replace"))


def read_pasted(text: str) -> Pasted:
    text = without_ansi(text)
    minors = (found[1] for pattern in _PYTHONS if (found := re.search(pattern, text)))
    return Pasted(text=text, packages=_packages(text), python=next((f"3.{minor}" for minor in minors), None))


def _packages(text: str) -> dict[str, str]:
    """A freeze outranks a list, and a list a banner."""
    line = " ".join(text.replace("\\r", " ").replace("\\n", " ").split())
    banners = {name: found[1] for name, lead in _BANNERS.items() if (found := re.search(f"(?:{lead}){_VERSION}", line))}
    packages: dict[str, str] = {}
    for source in (_frozen(line), dict(_LISTED.findall(line)), banners):
        named = {family_of(name) for name in packages}
        found_here = {str(canonicalize_name(name)): version for name, version in source.items()}
        packages |= {name: version for name, version in found_here.items() if family_of(name) not in named}
    return packages


def _frozen(line: str) -> dict[str, str]:
    pins, start = {}, 0
    for pin in _PIN.finditer(line):
        if name := _NAME_BEFORE.search(line[max(start, pin.start() - 80) : pin.start()]):
            pins[name[0]] = pin[1]
        start = pin.end()
    return pins
