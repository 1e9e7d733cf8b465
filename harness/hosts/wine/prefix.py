"""Wine prefixes. Making one takes many seconds and most of a gigabyte, so each job gets a thin copy of a template."""

import shutil
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path

from filelock import FileLock

from harness.errors import MachineError, TimeUp
from harness.files import cache_folder, portable_name
from harness.hosts.deadline import Deadline
from harness.hosts.leftovers import remove_folder
from harness.hosts.wine.programs import Wine
from harness.hosts.wine.server import Server, end_all_in

BOOT_SECONDS = 300.0

_REGISTRY = ("system.reg", "user.reg", "userdef.reg")
_SYSTEM = Path("drive_c", "windows")


def ensure_template(wine: Wine) -> Path:
    """The template for this release of Wine. It appears only once it is whole."""
    template = cache_folder() / "wine" / portable_name(wine.version)
    template.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(template.with_suffix(".lock")):
        if not _is_whole(template):
            draft = template.with_suffix(".draft")
            end_all_in(draft)  # A run that was killed may have left its set-up running.
            for remains in (template, draft):
                remove_folder(remains)
            try:
                _boot(wine, draft)
                draft.rename(template)
            finally:
                remove_folder(draft)
    return template


def fill_prefix(prefix: Path, template: Path, drives: Mapping[str, Path]) -> None:
    """Give `prefix` a registry and user folders of its own, and the template's system files."""
    for name in _REGISTRY:
        shutil.copyfile(template / name, prefix / name)
    shutil.copytree(template / "drive_c" / "users", prefix / "drive_c" / "users", symlinks=True)
    (prefix / _SYSTEM).symlink_to(template / _SYSTEM)
    # Wine would otherwise install itself again, through the link and into the template.
    (prefix / ".update-timestamp").write_text("disable\n", encoding="ascii")
    (prefix / "dosdevices").mkdir()
    for drive, folder in {"C:": prefix / "drive_c", **drives}.items():
        (prefix / "dosdevices" / drive.lower()).symlink_to(folder)


def _boot(wine: Wine, prefix: Path) -> None:
    prefix.mkdir()
    with closing(Server(wine, prefix)) as server:
        boot = server.run(["wineboot", "--init"], name="wineboot", log=prefix / "wineboot.log", env={}, cwd=prefix)
        try:
            code = boot.wait(Deadline(BOOT_SECONDS))
            boot.blame_machine()
            server.save_registry()
        except TimeUp as late:
            raise MachineError(f"Wine could not set itself up: {late}") from late
    # Wine passes over files that it fails to write, so a full disk would leave a template with holes.
    if shutil.disk_usage(prefix).free < 64 * 2**20:
        raise MachineError("Wine could not set itself up: the disk is full")
    if code != 0 or not _is_whole(prefix):
        raise MachineError(f"Wine could not set itself up: {boot.last_words()}")


def _is_whole(prefix: Path) -> bool:
    return all((prefix / part).is_file() for part in (*_REGISTRY, _SYSTEM / "system32" / "kernel32.dll"))
