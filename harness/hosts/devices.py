"""Finds this machine's accelerators, from its own programs and files. Nothing here asks the network."""

import os
import shutil
import subprocess
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from harness.errors import Lacking
from harness.hosts.output import decisive_line

SMI_SECONDS = 60
PCI_DEVICES = Path("/sys/bus/pci/devices")

_GOOGLE = "0x1ae0"
# Every Google Cloud machine has network and disk devices of this vendor, so the vendor alone shows nothing.
_TPU_CHIPS = {
    "0x0027": "TPU v2 or v3",
    "0x005e": "TPU v4",
    "0x0062": "TPU v5p",
    "0x0063": "TPU v5e",
    "0x006f": "TPU v6e",
    "0x0076": "TPU7x",
}


@dataclass(frozen=True, kw_only=True)
class Gpus:
    cards: str
    driver: str


def find_gpus() -> Gpus:
    """The NVIDIA cards that the driver reports. Raises Lacking where there is none to use."""
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    first = "0" if visible is None else visible.partition(",")[0].strip()  # CUDA stops at an entry that is no card.
    hidden = f"CUDA_VISIBLE_DEVICES={visible!r} hides every GPU; unset it"
    if not first or first.startswith("-"):
        raise Lacking(hidden)
    rows = [line.rpartition(",") for line in _ask_driver().splitlines() if "," in line]
    if not rows:
        raise Lacking("nvidia-smi lists no GPU; in a container, pass one in with `--gpus all`")
    if first.isdecimal() and int(first) >= len(rows):
        raise Lacking(f"{hidden}, or give a number below {len(rows)}")
    return Gpus(cards=_counted(name.strip() for name, _, _ in rows), driver=rows[0][2].strip())


def describe_gpu() -> str:
    gpus = find_gpus()
    return f"{gpus.cards}, driver {gpus.driver}"


def describe_tpu() -> str:
    chips = [chip for device in sorted(PCI_DEVICES.glob("*")) if (chip := _tpu_chip(device))]
    if not chips:
        raise Lacking("no TPU is attached to this machine; run this on a Cloud TPU VM")
    return _counted(chips)


def _ask_driver() -> str:
    program = shutil.which("nvidia-smi")
    if program is None:
        raise Lacking("no GPU was found; run this on a machine with an NVIDIA card, and with nvidia-smi on PATH")
    try:
        said = subprocess.run(
            [program, "--query-gpu=name,driver_version", "--format=csv,noheader"],
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=SMI_SECONDS,
            check=False,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise Lacking(f"nvidia-smi gave no answer ({error}); mend the NVIDIA driver") from error
    if said.returncode != 0:
        raise Lacking(f"nvidia-smi found no GPU ({decisive_line(said.stdout + said.stderr)}); mend the NVIDIA driver")
    return said.stdout


def _tpu_chip(device: Path) -> str | None:
    try:
        vendor, model = ((device / name).read_text(encoding="ascii").strip() for name in ("vendor", "device"))
    except OSError:
        return None
    return _TPU_CHIPS.get(model) if vendor == _GOOGLE else None


def _counted(names: Iterable[str]) -> str:
    return ", ".join(name if count == 1 else f"{count} x {name}" for name, count in Counter(names).items())
