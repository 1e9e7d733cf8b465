"""Finds the captures under a path, and puts them in order."""

import errno
import os
import re
from collections import deque
from dataclasses import dataclass, field
from pathlib import Path

from harness.errors import BadInput
from harness.traces import limits
from harness.traces.content import Format
from harness.traces.formats import format_of, may_be_trace, split_name

_URL = re.compile(r"([A-Za-z][A-Za-z0-9+.-]+):[/\\]")  # Path() has already made one slash of the two.
_STAMP = re.compile(r"(\d{4})[-_]?(\d\d)[-_]?(\d\d)[-_T ]?(\d\d)[-_:]?(\d\d)[-_:]?(\d\d)(?!\d)")


@dataclass(frozen=True, kw_only=True)
class Capture:
    """The trace files of one folder. A run folder with none is a capture too: it is what an idle one leaves."""

    folder: Path
    files: dict[Path, Format]
    logdir: Path | None
    """The folder above `plugins/profile/RUN`, or None if the capture lies elsewhere."""
    modified: float
    unreadable: str | None = None
    """Why the folder could not be listed."""


@dataclass(frozen=True, kw_only=True)
class Found:
    captures: list[Capture] = field(default_factory=list)
    """Oldest first."""
    markers: list[Path] = field(default_factory=list)
    unreadable: list[Path] = field(default_factory=list)


def local_path(path: Path) -> Path:
    """`path` made absolute; a link to a run folder becomes that folder. A URL is refused."""
    if (url := _URL.match(str(path))) and not os.path.lexists(path):
        address = f"{url[1]}://{path.as_posix()[url.end() :]}"
        how = f"`gcloud storage cp -r {address} .`" if url[1] == "gs" else "that service's own tool"
        raise BadInput(f"{address} is a URL, and only local paths can be used; copy the files with {how}")
    path = Path(os.path.expanduser(path))  # noqa: PTH111 (Path.expanduser raises for an unknown user)
    real = Path(os.path.realpath(path))
    return real if ".." in path.parts or _logdir_of(real) else path.absolute()


def find_captures(path: Path) -> Found:
    """`path` is an absolute logdir, run folder or file."""
    found = Found()
    if path.is_dir():
        _walk(path, found)
        _drop_aliases(found.captures)
        _order(found.captures)
    elif path.is_file():
        _add_file(path, found)
    else:
        raise BadInput(f"{path} is neither a file nor a folder" if path.exists() else f"{path} does not exist")
    return found


def _add_file(path: Path, found: Found) -> None:
    if path.name.endswith(".profile-empty"):
        found.markers.append(path)
    elif format := format_of(path, in_run=True):
        logdir = _logdir_of(path.parent)
        found.captures.append(Capture(folder=path.parent, files={path: format}, logdir=logdir, modified=0))
    else:
        raise BadInput(
            f"{path} is not a profile: those are named *.xplane.pb, *.trace.json.gz or *.trace, or are TF1 timelines"
        )


def _walk(root: Path, found: Found) -> None:
    """Follows links, as viewers do, but visits each folder once, and by its own name where it has one here."""
    seen: set[tuple[str, bool]] = set()
    real_root = os.path.realpath(root)
    folders, links = deque([root]), deque[Path]()
    while folders or links:
        folder = (folders or links).popleft()
        # A folder that is linked into `plugins/profile` is a run there, whatever it is where it really lies.
        identity = (os.path.realpath(folder), _logdir_of(folder) is not None)
        if identity in seen:
            continue
        seen.add(identity)
        _check_size(root, folder, len(seen) + len(folders))
        for child in _visit(folder, found):
            if not child.is_symlink():
                folders.append(folder / child.name)
            # A link back up would bring in the captures of every logdir beside this one.
            elif not any(Path(below).is_relative_to(os.path.realpath(child)) for below in (identity[0], real_root)):
                links.append(folder / child.name)


def _check_size(root: Path, folder: Path, count: int) -> None:
    if count > limits.FOLDERS:
        raise BadInput(f"{root} holds more than the limit of {limits.FOLDERS:,} folders; name one inside it")
    if len(folder.parts) - len(root.parts) > limits.FOLDER_DEPTH:
        raise BadInput(f"{root} is nested deeper than the limit of {limits.FOLDER_DEPTH} folders; name one inside it")


def _visit(folder: Path, found: Found) -> list[os.DirEntry[str]]:
    """Adds what the folder holds, and gives its subfolders."""
    logdir = _logdir_of(folder)
    children, files, unreadable = [], {}, None
    try:
        with os.scandir(folder) as listing:
            entries = sorted(listing, key=lambda entry: entry.name)
    except OSError as error:
        entries, unreadable = [], error.strerror
        found.unreadable.append(folder)
    for entry in entries:
        path = folder / entry.name
        try:
            if entry.is_dir():
                children.append(entry)
            elif entry.name.endswith(".profile-empty"):
                found.markers.append(path)
            elif format := _format_of(entry, in_run=logdir is not None):
                files[path] = format
        except OSError as error:
            if error.errno != errno.ELOOP:
                found.unreadable.append(path)
    if files or (logdir and not children):
        modified = max(map(_modified, files or [folder]))
        found.captures.append(
            Capture(folder=folder, files=files, logdir=logdir, modified=modified, unreadable=unreadable)
        )
    return children


def _format_of(entry: os.DirEntry[str], *, in_run: bool) -> Format | None:
    # `._NAME` is what macOS adds beside each file in an archive or on a shared disk.
    if entry.name.startswith("._") or not may_be_trace(entry.name):
        return None
    if entry.is_file():
        return format_of(Path(entry.path), in_run=in_run)
    is_broken_link = entry.is_symlink() and not Path(entry.path).exists()
    return split_name(entry.name)[1] if is_broken_link else None


def _logdir_of(folder: Path) -> Path | None:
    return folder.parents[2] if folder.parts[-3:-1] == ("plugins", "profile") else None


def _modified(path: Path) -> float:
    for follow in (True, False):
        try:
            return path.stat(follow_symlinks=follow).st_mtime
        except OSError:
            continue
    return 0


def _drop_aliases(captures: list[Capture]) -> None:
    """Files that a link also puts in a run folder, or takes out of one, are not misplaced."""
    if all(capture.logdir for capture in captures):
        return
    placed = {os.path.realpath(path) for capture in captures if capture.logdir for path in capture.files}
    captures[:] = [each for each in captures if each.logdir or not placed.issuperset(map(os.path.realpath, each.files))]


def _order(captures: list[Capture]) -> None:
    """By file times; but copying changes those, so the folders that are named for a time keep that order."""
    captures.sort(key=lambda capture: (capture.modified, capture.folder))
    places = [place for place, capture in enumerate(captures) if _stamp(capture)]
    # One capture can leave two folders of one name, as a 2.2 server does with a later client. The traces speak for it.
    stamped = sorted((captures[place] for place in places), key=lambda capture: (_stamp(capture), bool(capture.files)))
    for place, capture in zip(places, stamped, strict=True):
        captures[place] = capture


def _stamp(capture: Capture) -> str:
    found = _STAMP.match(capture.folder.name)
    return "".join(found.groups()) if found else ""
