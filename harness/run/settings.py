"""How a run is carried out."""

from dataclasses import dataclass, field
from pathlib import Path

from harness.hosts.capacity import core_share, memory_share
from harness.model import Results, Shard

_MEMORY_FOR_A_JOB = 2 * 2**30


def default_jobs() -> int:
    return max(1, min(core_share(), memory_share() // _MEMORY_FOR_A_JOB))


@dataclass(frozen=True, kw_only=True)
class Settings:
    out: Path | None = None
    """Where `results.json` and the evidence go. With None, nothing is written."""
    jobs: int = field(default_factory=default_jobs)
    fresh: bool = False
    """Ignore stored verdicts and captures."""
    share: bool = True
    """Let cells with identical inputs share a capture and a viewer process."""
    budget: int | None = None
    """Bytes of disk for environments and their downloads."""
    baseline: Results | None = None
    """A verdict that departs from it is run again before it counts."""
    suite: str | None = None
    shard: Shard | None = None
