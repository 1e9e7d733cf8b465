"""Finds the Python in an image, and the packages installed for it."""

import contextlib
import json
import tempfile
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path

from packaging.utils import canonicalize_name

from harness.errors import Lacking, MachineError, TimeUp
from harness.files import cache_folder, digest_of, write_atomically
from harness.hosts.deadline import Deadline
from harness.hosts.docker.container import Container, Image, Launch

_MARK = "profmatrix-contents:"
# Reads folder names, since Python 3.6 has no importlib.metadata and an image may have no setuptools.
SURVEY = f"""
import json, os, sys
found = [name for folder in sys.path if os.path.isdir(folder) for name in os.listdir(folder)]
found = [name.rsplit(".", 1)[0] for name in found if name.endswith((".dist-info", ".egg-info"))]
if sys.version_info >= (3, 6):
    print("{_MARK}" + json.dumps([sys.executable, "%d.%d" % sys.version_info[:2], found]))
"""


@dataclass(frozen=True, kw_only=True)
class Contents:
    executable: str | None = None
    """None where the image has no Python 3.6 or later on its PATH, like the official Serving image."""
    python: str | None = None
    packages: Mapping[str, str] = field(default_factory=dict)


def contents_of(image_id: str) -> Contents:
    """Looks once for each image, whose id stands for all that is in it."""
    note = cache_folder() / "images" / f"{digest_of(image_id, SURVEY)}.json"
    with contextlib.suppress(OSError, ValueError, TypeError):
        return Contents(**json.loads(note.read_bytes()))
    contents = _survey(image_id, "python") or _survey(image_id, "python3") or Contents()
    try:
        write_atomically(note, json.dumps(asdict(contents)))
    except OSError as error:
        raise MachineError(f"could not write to the cache: {error}") from error
    return contents


def read_survey(output: str) -> Contents | None:
    if _MARK not in output:
        return None
    executable, python, folders = json.loads(output.partition(_MARK)[2].splitlines()[0])
    # The first on the path is the one that an import finds.
    parts = (folder.split("-") for folder in reversed(folders) if "-" in folder)
    packages = {str(canonicalize_name(name)): version for name, version, *_ in parts}
    return Contents(executable=executable, python=python, packages=dict(sorted(packages.items())))


def _survey(image_id: str, python: str) -> Contents | None:
    launch = Launch(command=(python, "-c", SURVEY))
    with (
        tempfile.TemporaryDirectory() as scratch,
        Container(Image(id=image_id), launch, name=f"the image's {python}", log=Path(scratch, "log")) as survey,
    ):
        try:
            survey.wait(Deadline(120))
        except TimeUp as late:
            raise MachineError(str(late)) from late
        survey.blame_machine()
        if "exec format error" in survey.output().lower():
            raise Lacking("the image is built for another kind of processor; use a machine of that kind")
        return read_survey(survey.output())
