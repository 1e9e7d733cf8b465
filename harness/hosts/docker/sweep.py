"""Removes what was made in the engine. Nothing here raises: what cannot go now is left for a later sweep."""

import contextlib
import io
import os
import tarfile
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from http import HTTPStatus
from pathlib import Path

from docker.errors import APIError
from docker.models.containers import Container
from docker.models.networks import Network

from harness.errors import Lacking
from harness.hosts.docker.engine import FAULTS, LABEL, connect

_STILL_IN_USE = (HTTPStatus.FORBIDDEN, HTTPStatus.CONFLICT)
_ATTEMPTS = 25


def remove_leftovers(owner: str) -> None:
    """Remove all that belongs to `owner`, which is a run's id or `RUN/JOB`."""

    def owned(labels: Mapping[str, str]) -> bool:
        return f"{labels[LABEL]}/".startswith(f"{owner}/")

    with contextlib.suppress(Lacking, *FAULTS), ThreadPoolExecutor() as pool:
        engine = connect()
        containers = engine.containers.list(all=True, sparse=True, filters={"label": LABEL})
        list(pool.map(remove_container, [each for each in containers if owned(each.attrs["Labels"])]))
        networks = engine.networks.list(filters={"label": LABEL})
        list(pool.map(remove_network, [each for each in networks if owned(each.attrs["Labels"])]))
        for image in engine.api.images(filters={"label": LABEL}):
            if owned(image["Labels"]):
                remove_image(image["Id"])


def remove_container(container: Container) -> None:
    """Its volumes go with it, and the folders that it made on this machine become ours."""
    with contextlib.suppress(*FAULTS):
        container.kill()  # `stop` would wait ten seconds for a server that ignores it.
    for mount in container.attrs["Mounts"]:
        if mount["Type"] == "bind" and mount["RW"]:
            with contextlib.suppress(*FAULTS):
                _reclaim(container, Path(mount["Source"]), mount["Destination"])
    _insist(lambda: container.remove(force=True, v=True))


def remove_network(network: Network) -> None:
    _insist(network.remove)


def remove_image(image_id: str) -> None:
    _insist(lambda: connect().api.remove_image(image_id, force=True))


def _insist(remove: Callable[[], object]) -> None:
    """The engine refuses while another removal, of the thing or of its user, is under way."""
    for _ in range(_ATTEMPTS):
        try:
            remove()
            return
        except FAULTS as error:
            if not isinstance(error, APIError) or error.status_code not in _STILL_IN_USE:
                return
        time.sleep(0.2)


def _reclaim(container: Container, source: Path, target: str) -> None:
    """Have the engine give us the folders that the container's user made, so that we can empty them.

    Unpacking a folder over itself sets its owner, and needs no program in the image and no running container.
    """
    us, asked = source.stat(), set[Path]()
    while folders := set(_foreign_folders(source, us.st_uid)) - asked:  # A closed folder hides those within it.
        archive = io.BytesIO()
        with tarfile.open(fileobj=archive, mode="w") as entries:
            for folder in sorted(folders):
                entry = tarfile.TarInfo(folder.relative_to(source).as_posix())
                entry.type, entry.uid, entry.gid = tarfile.DIRTYPE, us.st_uid, us.st_gid
                entry.mode, entry.mtime = 0o777, folder.stat().st_mtime  # A rootless engine maps our id to another.
                entries.addfile(entry)
        container.put_archive(target, archive.getvalue())
        asked |= folders


def _foreign_folders(root: Path, user: int) -> Iterator[Path]:
    for parent, names, _ in os.walk(root):
        for folder in (Path(parent, name) for name in names):
            if not folder.is_symlink() and folder.stat().st_uid != user:
                yield folder
