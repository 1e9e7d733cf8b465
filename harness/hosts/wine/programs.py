"""Finds Wine on this machine."""

import os
import platform
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from harness.errors import Lacking
from harness.hosts.output import decisive_line

_HOW = "install 64-bit Wine (`apt-get install wine wine64`), or run this on Windows"


@dataclass(frozen=True, kw_only=True)
class Wine:
    loader: str
    server: str
    version: str


def describe_wine() -> str:
    return find_wine().version


def find_wine() -> Wine:
    if sys.platform != "linux" or platform.machine() != "x86_64":
        raise Lacking("Windows wheels run only on Windows, or under Wine on x86-64 Linux")
    loader = shutil.which("wine64") or shutil.which("wine")
    if loader is None:
        raise Lacking(f"Wine was not found; {_HOW}")
    # A server talks only to the loader of its own release.
    server = shutil.which("wineserver", path=Path(loader).parent) or shutil.which("wineserver")
    if server is None:
        raise Lacking(f"there is no wineserver beside {loader}; {_HOW}")
    return Wine(loader=loader, server=server, version=_version(loader))


def _version(loader: str) -> str:
    variables = {"PATH": os.environ.get("PATH", os.defpath), "WINEDEBUG": "-all"}
    try:
        said = subprocess.run(
            [loader, "--version"], env=variables, capture_output=True, encoding="utf-8", errors="replace", check=False
        )
    except OSError as error:
        raise Lacking(f"Wine does not start ({error}); {_HOW}") from error
    if said.returncode != 0 or not said.stdout.strip():
        raise Lacking(f"Wine does not start ({decisive_line(said.stderr)}); {_HOW}")
    return said.stdout.strip()
