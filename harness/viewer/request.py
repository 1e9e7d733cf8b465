"""What the viewer check is asked, and what it answers."""

from dataclasses import dataclass, field
from pathlib import Path

from harness.model import Device, Outcome


@dataclass(frozen=True, kw_only=True)
class ViewRequest:
    logdir: Path
    """Never changed: the viewer gets a copy."""
    run: str | None
    """The folder of the capture to look for, as a POSIX path relative to `logdir`. None takes the last one listed."""
    canary: str | None
    device: Device | None = None
    evidence: Path
    """A folder for the viewer's log and for screenshots."""


@dataclass(frozen=True, kw_only=True)
class ViewResult:
    outcome: Outcome
    """`real`, or `unviewable` with its stage. `error` only for a reply too large to judge."""
    views: dict[str, str] = field(default_factory=dict)
    facts: dict[str, str] = field(default_factory=dict)
