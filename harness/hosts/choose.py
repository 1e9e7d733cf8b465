"""Picks the host that can run an environment."""

from pathlib import Path

from harness.hosts.base import Host
from harness.hosts.local import LocalHost
from harness.model import Environment


def host_for(environment: Environment, workdir: Path) -> Host:
    """The caller closes it."""
    record = environment.lock.record
    if record.image:
        from harness.hosts.docker.host import ImageHost  # The docker package is slow to import.

        return ImageHost(environment, workdir)
    if record.platform == "windows":
        from harness.hosts.wine import WineHost

        return WineHost(environment, workdir)
    return LocalHost(environment, workdir)
