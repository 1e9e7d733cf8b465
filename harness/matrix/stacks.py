"""What makes a stack sound, and reading one from the matrix file."""

import shutil
from pathlib import Path

from packaging.version import Version

from harness.errors import BadInput
from harness.matrix import values
from harness.matrix.document import Node
from harness.matrix.reader import Reader
from harness.matrix.requirements import read_requirements
from harness.model import Stack

_SOURCES = ("packages", "requirements", "image", "interpreter")
_KEYS = (*_SOURCES, "python", "as_of", "overrides")


def read_stack(reader: Reader, name: str, node: Node) -> Stack:
    table = reader.table(node, _KEYS)
    files = reader.values(table.get("requirements"), lambda text: read_requirements(values.path(text, reader.folder)))
    listed = reader.values(table.get("packages"), values.requirement)
    stack = Stack(
        name=name,
        packages=tuple(dict.fromkeys([*(each for file in files for each in file), *listed])),
        overrides=reader.values(table.get("overrides"), values.requirement),
        python=reader.value(table.get("python"), values.python_version),
        as_of=reader.value(table.get("as_of"), values.as_of) or "today",
        image=reader.value(table.get("image"), values.image),
        interpreter=reader.value(table.get("interpreter"), lambda text: interpreter_path(text, reader.folder)),
    )
    # A stack that lost its packages to a mistake is not blamed a second time for having none.
    lost = len(table) < len(reader.named(node)) or any(reader.items(table.get(key)) for key in _SOURCES)
    if stack.packages or stack.image or stack.interpreter or not lost:
        with reader.mistakes.at(node.line):
            check_stack(stack)
    return stack


def interpreter_path(text: str, folder: Path) -> str:
    """A bare name such as `python3` is looked for on PATH."""
    path = values.path(text, folder)
    on_path = shutil.which(text) if Path(text).name == text else None
    return str(values.path(on_path, Path()) if on_path else path)


def check_stack(stack: Stack) -> None:
    sources = [bool(stack.packages), bool(stack.image), bool(stack.interpreter)]
    if sum(sources) != 1:
        raise BadInput("a stack needs exactly one of: packages or requirements, an image, an interpreter")
    if not stack.packages and (stack.python or stack.overrides or stack.as_of != "today"):
        raise BadInput("an image or an interpreter is used as it is; remove the Python version, date and overrides")
    for requirements in (stack.packages, stack.overrides):
        pinned: dict[str, str] = {}
        for package, version in filter(None, map(values.exact_pin, requirements)):
            if Version(pinned.setdefault(package, version)).public != Version(version).public:
                raise BadInput(f"{package} is pinned to both {pinned[package]} and {version}; keep one")
