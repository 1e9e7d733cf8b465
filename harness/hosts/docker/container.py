"""A container, as a process with a bounded log."""

import contextlib
import shutil
import socket
import tarfile
import tempfile
import threading
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

from docker.models.containers import Container as EngineContainer
from docker.types import DeviceRequest, LogConfig
from docker.types import Mount as EngineMount

from harness.errors import MachineError
from harness.hosts.docker.engine import FAULTS, claim, engine_call, explain, fresh_name
from harness.hosts.docker.relay import Relay
from harness.hosts.docker.streams import read_frames, take_socket
from harness.hosts.docker.sweep import remove_container, remove_network
from harness.hosts.process import Process

_ADDED = 1
_SIGNAL_CODES = range(129, 160)
"""An init or a shell passes on a child's death by signal N as the exit code 128 + N."""


@dataclass(frozen=True, kw_only=True)
class Mount:
    source: Path
    target: str
    writable: bool = False


@dataclass(frozen=True, kw_only=True)
class Image:
    """An image that the engine has, with whatever its containers need from this machine."""

    id: str
    mounts: tuple[Mount, ...] = ()
    variables: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Launch:
    """How to start an image."""

    command: Sequence[str] | None = None
    """Replaces the image's entry point."""
    mounts: Sequence[Mount] = ()
    variables: Mapping[str, str] = field(default_factory=dict)
    cwd: str | None = None
    groups: Sequence[int] = ()
    network: str = "none"
    """A network's name, or `container:ID` to share another's."""
    alias: str | None = None
    """The name by which others on the network reach it."""
    gpus: bool = False


class Container(Process):
    """Starts at once. `stop` removes it."""

    def __init__(self, image: Image, launch: Launch, *, name: str, log: Path) -> None:
        super().__init__(name, log)
        self.relays: Collection[Relay] = ()
        """Those that lead to it, whose failure would look like its own."""
        self._code: int | None = None
        self._lost: str | None = None
        self._removed = False
        with contextlib.ExitStack() as undo, engine_call(f"start {name}") as engine:
            undo.callback(self._log.close)
            self._container: EngineContainer = engine.containers.create(image.id, **_settings(image, launch))
            undo.callback(remove_container, self._container)
            self.id = str(self._container.id)
            output = undo.enter_context(take_socket(self._container.attach_socket()))  # First, to lose no line.
            self._container.start()
            self._pump = threading.Thread(target=self._follow, args=(output,), daemon=True)
            self._pump.start()
            undo.pop_all()

    def poll(self) -> int | None:
        if self._lost and not self._removed:
            raise MachineError(f"the container engine lost {self.name}: {self._lost}")
        return self._code

    def blame_machine(self) -> None:
        super().blame_machine()
        for relay in self.relays:
            if relay.failure and self.poll() is None:
                raise relay.failure

    def stop(self) -> None:
        self._ended_by_us = self._ended_by_us or self._code is None
        self._end()
        self._log.close()

    def copy_added(self, folder: str, destination: Path) -> bool:
        """Copy out the files that it wrote under `folder` on its own disk, not in a mount. False if there are none."""
        with engine_call(f"look inside {self.name}"), tempfile.TemporaryFile(dir=destination.parent) as archive:
            added = (
                PurePosixPath(str(change["Path"]))
                for change in self._container.diff() or ()
                if change["Kind"] == _ADDED
            )
            if not any(PurePosixPath(folder) in path.parents for path in added):
                return False
            archive.writelines(self._container.get_archive(folder)[0])
            archive.seek(0)
            with tarfile.open(fileobj=archive) as files:
                return unpack_plain_files(files, destination)

    def _end(self) -> None:
        if not self._removed:
            self._removed = True
            remove_container(self._container)
            self._pump.join(1)
            self._code = -9 if self._code is None else self._code

    def _follow(self, output: socket.socket) -> None:
        try:
            with output:
                for _, chunk in read_frames(output):
                    self._log.write(chunk)
            code = self._container.wait()["StatusCode"]
            self._code = 128 - code if code in _SIGNAL_CODES else code
        except FAULTS as error:
            self._lost = explain(error)


@contextmanager
def internal_network() -> Iterator[str]:
    """The name of a new network that has no way out."""
    with engine_call("make a network") as engine:
        network = engine.networks.create(fresh_name(), internal=True, labels=claim())
    try:
        yield str(network.name)
    finally:
        remove_network(network)


def can_pass_gpus() -> bool:
    return Path("/dev/nvidiactl").exists() and shutil.which("nvidia-container-runtime-hook") is not None


def _settings(image: Image, launch: Launch) -> dict[str, Any]:
    settings: dict[str, Any] = {
        "name": fresh_name(),
        "labels": claim(),
        "entrypoint": launch.command,
        "working_dir": launch.cwd,
        "environment": {**image.variables, **launch.variables},
        "mounts": [
            EngineMount(mount.target, str(mount.source), type="bind", read_only=not mount.writable)
            for mount in (*image.mounts, *launch.mounts)
        ],
        "group_add": [str(group) for group in launch.groups],
        "init": True,  # Process 1 ignores its own SIGABRT, so a crash would look like another.
        "log_config": LogConfig(type="none"),  # The engine's own log has no bound.
        "healthcheck": {"test": ["NONE"]},
        "use_config_proxy": False,  # The user's proxy settings can hold a password.
        "device_requests": [DeviceRequest(count=-1, capabilities=[["gpu"]])] if launch.gpus else [],
    }
    if launch.network == "none" or launch.network.startswith("container:"):
        return settings | {"network_mode": launch.network}
    return settings | {
        "network": launch.network,
        "networking_config": {launch.network: {"Aliases": [launch.alias] if launch.alias else []}},
        "dns": ["127.0.0.1"],  # Some engines pass on unknown names even from an internal network.
    }


def unpack_plain_files(files: tarfile.TarFile, destination: Path) -> bool:
    """Plain files only, without the archive's top folder: the code under test chose what is in it."""
    found = False
    for member in files:
        parts = PurePosixPath(member.name).parts[1:]
        if member.isfile() and parts and ".." not in parts and (content := files.extractfile(member)):
            path = destination.joinpath(*parts)
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("wb") as file:
                shutil.copyfileobj(content, file)
            found = True
    return found
