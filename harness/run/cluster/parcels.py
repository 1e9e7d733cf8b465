"""Files on their way between machines. A parcel cannot hold a link or a device, and unpacks into one folder."""

from collections.abc import Iterable
from pathlib import Path

from harness.errors import MachineError

Parcel = dict[str, bytes | None]
"""The contents of files, and None for folders, by relative POSIX path."""


def pack(root: Path, paths: Iterable[Path], seen: dict[bytes, bytes] | None = None) -> Parcel:
    """Files with the same contents as one in `seen` become one object, which pickles once."""
    seen = {} if seen is None else seen
    parcel: Parcel = {}
    for path in paths:
        content = None if path.is_dir() else path.read_bytes()
        parcel[path.relative_to(root).as_posix()] = content and seen.setdefault(content, content)
    return parcel


def unpack(parcel: Parcel, folder: Path) -> None:
    folder = folder.resolve()
    for name, content in parcel.items():
        if not (path := (folder / name).resolve()).is_relative_to(folder):
            raise MachineError(f"{name!r} came from another machine, and would land outside its folder")
        (path if content is None else path.parent).mkdir(parents=True, exist_ok=True)
        if content is not None:
            path.write_bytes(content)
