"""Keeps the machine's faults from passing for verdicts, in capture and viewer workers alike."""

import shutil
import tempfile
from pathlib import Path

from harness.errors import MachineError
from harness.hosts.capacity import memory_kills
from harness.hosts.output import machine_fault

_NEARLY_FULL = 16 * 2**20
_TRIAL_BYTES = 2**16


def rule_out_machine(evidence: Path, kills: int) -> None:
    """A full disk or a killed grandchild can leave an empty logdir and a calm exit, so no failure stands before this.

    `kills` is what `memory_kills` gave before the work began.
    """
    if memory_kills() > kills:
        raise MachineError("this machine ran out of memory meanwhile, and killed a process; use fewer --jobs")
    if shutil.disk_usage(evidence).free < _NEARLY_FULL:
        raise MachineError("the disk is full; free some, for example with `profmatrix cache prune`")
    with tempfile.TemporaryFile(dir=evidence) as trial:  # Free space says nothing of a quota, or of inodes.
        trial.write(bytes(_TRIAL_BYTES))
    for log in evidence.glob("*.log"):
        if fault := machine_fault(log.read_text(encoding="utf-8", errors="replace")):
            raise MachineError(f"this machine got in the way: {fault}")
