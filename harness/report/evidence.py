"""Keeps the page's links to logs, locks and screenshots working, wherever the page is written."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from harness.errors import BadInput
from harness.files import write_atomically
from harness.model import CellResult
from harness.report.page import Links
from harness.results.scrub import scrub

COPIES = "evidence"
MARKER = "written-by-profmatrix"
TEXTS = (".log", ".txt", ".json")
PICTURES = (".png",)


def evidence_of(cell: CellResult) -> Sequence[str]:
    """The cell's evidence paths, less any that would lead out of the folder of the results."""
    return [
        path
        for path in cell.evidence
        if not path.startswith("/") and ":" not in path and "\\" not in path and ".." not in path.split("/")
    ]


def carry_evidence(cells: Iterable[CellResult], source: Path, out: Path) -> Links:
    """Links to the evidence that exists, copied into `out` if it lies elsewhere.

    A link back to `source` would break on upload, and could name a home folder. Captures are not copied: they are
    large, and hold paths that cannot be scrubbed.
    """
    source = source.resolve()
    present = {path for cell in cells for path in evidence_of(cell) if (source / path).exists()}
    if source == out.resolve():
        return lambda cell: [path for path in cell.evidence if path in present]
    copied = {path for path in present if _can_be_copied(source / path, source)}
    if copied:
        _claim(out / COPIES)
    for path in copied:
        content = (source / path).read_bytes()
        text = path.endswith(TEXTS)
        write_atomically(out / COPIES / path, scrub(content.decode("utf-8", "replace")) if text else content)
    return lambda cell: [f"{COPIES}/{path}" for path in cell.evidence if path in copied]


def _can_be_copied(path: Path, source: Path) -> bool:
    return path.suffix in (*TEXTS, *PICTURES) and path.is_file() and path.resolve().is_relative_to(source)


def _claim(folder: Path) -> None:
    if folder.exists() and not (folder / MARKER).is_file():
        raise BadInput(f"{folder} was not written by profmatrix; move it, or choose another --out")
    write_atomically(folder / MARKER, "Copies of evidence, which `profmatrix report` replaces.\n")
