"""The user's own files, which travel out with the cells that name them."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from harness.errors import BadInput
from harness.files import digest_of
from harness.model import Candidate, Cell, CellResult, Verdict
from harness.run.cluster.parcels import Parcel, pack
from harness.run.registry import find_scenario
from harness.run.repro import repro_command
from harness.run.scenario import WORKLOAD

LARGEST = 2 * 2**30
LARGEST_BESIDE_A_SCRIPT = 256 * 2**20
_NOT_FOUND = re.compile(r"FileNotFoundError|No such file or directory")


@dataclass(frozen=True, kw_only=True)
class Piece:
    """A file or a folder that travels whole."""

    source: str
    with_neighbours: bool = False
    """A script runs in its own folder, and may import or read what lies there."""

    @property
    def place(self) -> str:
        """The folder that it is unpacked into, among the other pieces."""
        return digest_of(self.source, self.with_neighbours)


def pieces_of(cell: Cell) -> set[Piece]:
    wheels = (_wheel(each) for stack in cell.stacks.values() for each in stack.candidates if each.kind == "wheel")
    return {*_own_files(cell).values(), *wheels}


def pack_pieces(cells: Iterable[Cell], out: Path | None) -> dict[str, Parcel]:
    """Each piece by its place. It is read once, so that every worker gets the same bytes."""
    pieces = {piece for cell in cells for piece in pieces_of(cell)}
    return {piece.place: _pack(piece, out) for piece in pieces}


def relocated(cell: Cell, names: dict[str, str], folder: Path) -> Cell:
    """The cell as a worker runs it. `names` is from `names_of`, and the pieces lie under `folder`."""

    def there(piece: Piece) -> str:
        return str(folder / piece.place / names[piece.source])

    stacks = {
        role: replace(stack, candidates=_with_wheels(stack.candidates, lambda each: there(_wheel(each))))
        for role, stack in cell.stacks.items()
    }
    options = {name: there(piece) for name, piece in _own_files(cell).items()}
    return replace(cell, stacks=stacks, options={**cell.options, **options})


def names_of(cells: Iterable[Cell]) -> dict[str, str]:
    """Worked out on the user's machine, since a worker's system may read paths in another way."""
    return {piece.source: Path(piece.source).name for cell in cells for piece in pieces_of(cell)}


def brought_home(result: CellResult, cell: Cell) -> CellResult:
    """A worker's result, with the user's own paths in it again."""
    sources = {each.replaces: each.source for stack in cell.stacks.values() for each in stack.candidates}
    records = {
        role: replace(record, candidates=_with_wheels(record.candidates, lambda each: sources[each.replaces]))
        for role, record in result.stacks.items()
    }
    if WORKLOAD.name in _own_files(cell) and result.verdict == Verdict.CRASHED and _NOT_FOUND.search(result.detail):
        detail = f"{result.detail}; a worker gets only the script's own folder, so keep its files there"
        result = replace(result, verdict=Verdict.ERROR, reason=None, detail=detail)
    return replace(result, options=cell.options, stacks=records, repro=repro_command(cell, records))


def _own_files(cell: Cell) -> dict[str, Piece]:
    names = (option.name for option in find_scenario(cell.scenario).options if option.kind == "path")
    given = (name for name in names if name in cell.options)
    return {name: Piece(source=cell.options[name], with_neighbours=name == WORKLOAD.name) for name in given}


def _wheel(candidate: Candidate) -> Piece:
    return Piece(source=candidate.source)


def _with_wheels(candidates: Iterable[Candidate], source_of: Callable[[Candidate], str]) -> tuple[Candidate, ...]:
    return tuple(replace(each, source=source_of(each)) if each.kind == "wheel" else each for each in candidates)


def _pack(piece: Piece, out: Path | None) -> Parcel:
    source = Path(piece.source)
    top, room = (source.parent, LARGEST_BESIDE_A_SCRIPT) if piece.with_neighbours else (source, LARGEST)
    paths, size = [source], 0
    try:
        for path in _contents(top, out):
            paths.append(path)
            if (size := size + path.stat().st_size) > room:
                advice = f"; put {source.name} and what it needs in a folder of their own" * piece.with_neighbours
                raise BadInput(f"{top} is more than the {room // 2**20:,} MiB that can be sent to a worker{advice}")
        return pack(source.parent, dict.fromkeys(paths))
    except OSError as error:
        raise BadInput(f"{source} cannot be sent to the workers: {error}") from error


def _contents(top: Path, out: Path | None) -> Iterator[Path]:
    """Links are followed. Hidden files, where tokens are kept, stay behind, as do environments and results."""
    if top.is_file():
        yield top
    for parent, folders, files in os.walk(top, followlinks=True):
        here = Path(parent)
        unwanted = {*(each.resolve() for each in (here, *here.parents)), out and out.resolve()}
        folders[:] = [name for name in folders if _is_own(here / name) and (here / name).resolve() not in unwanted]
        yield from (here / name for name in folders)
        yield from (here / name for name in files if not name.startswith(".") and (here / name).is_file())


def _is_own(folder: Path) -> bool:
    is_environment = (folder / "pyvenv.cfg").exists() or (folder / "conda-meta").exists()
    return not (folder.name.startswith(".") or folder.name == "__pycache__" or is_environment)
