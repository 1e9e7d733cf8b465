"""Unpacked wheels in uv's cache, which is the user's: only those that a build of ours put there are ever removed."""

import contextlib
import os
import shutil
import time
from collections.abc import Iterator, Mapping
from pathlib import Path

from packaging.utils import canonicalize_name, canonicalize_version

from harness.envs.ledger import Holding, Ledger
from harness.envs.sizes import disk_use

PATIENCE = 10.0
"""Seconds to wait for other installers to leave uv's cache."""


class CacheBusy(Exception):
    """An installer is at work in uv's cache."""


@contextlib.contextmanager
def noting_downloads(uv_cache: Path, packages: Mapping[str, str], ledger: Ledger) -> Iterator[None]:
    """Enters the wheels of `packages` that arrive meanwhile, even where the build fails."""
    before = _archives(uv_cache)
    try:
        yield
    finally:
        wanted = {(name, canonicalize_version(version)) for name, version in packages.items()}
        arrived = [
            Holding(kind="download", path=Path(archive), distribution=info.name, size=disk_use(Path(archive)))
            for archive in _archives(uv_cache) - before
            for info in Path(archive).glob("*.dist-info")
            if _release_of(info) in wanted
        ]
        if arrived:
            ledger.add(arrived)


def remove_download(download: Holding) -> bool:
    """False where any environment, ours or the user's, is linked to it. uv fetches a missing one again."""
    aside = download.path.with_name(f".tmp-{download.path.name}")
    if download.path.exists():
        if _is_linked(download):
            return False
        with _alone_in(download.path.parent.parent):
            if _is_linked(download):
                return False
            download.path.rename(aside)  # In one step, so that uv never meets half a wheel.
    shutil.rmtree(aside, ignore_errors=True)
    return True


def _archives(uv_cache: Path) -> set[str]:
    return {f"{bucket}{os.sep}{name}" for bucket in uv_cache.glob("archive-v*") for name in os.listdir(bucket)}  # noqa: PTH208


def _release_of(info: Path) -> tuple[str, str]:
    name, _, version = info.name.removesuffix(".dist-info").rpartition("-")
    return canonicalize_name(name), canonicalize_version(version)


def _is_linked(download: Holding) -> bool:
    return (download.path / download.distribution / "METADATA").stat().st_nlink > 1


@contextlib.contextmanager
def _alone_in(uv_cache: Path) -> Iterator[None]:
    """Takes the lock that every running uv shares, as `uv cache clean` does."""
    from filelock import lock_descriptor

    end = time.monotonic() + PATIENCE
    with (uv_cache / ".lock").open("ab") as lock:
        while not lock_descriptor(lock.fileno(), blocking=False) and not _only_waiting_uvs():
            if time.monotonic() > end:
                raise CacheBusy
            time.sleep(0.2)
        yield


def _only_waiting_uvs() -> bool:
    """`uv run` and `uvx` hold the lock for as long as their program runs, and that may well be this one."""
    import psutil

    try:
        uvs = [each for each in psutil.process_iter(["name"]) if each.info["name"] in ("uv", "uv.exe")]
        return bool(uvs) and all({"run", "uvx"} & set(each.cmdline()) and each.children() for each in uvs)
    except psutil.Error:
        return False
