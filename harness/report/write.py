"""Writes every report into a folder, and touches nothing there that the harness did not write."""

from collections.abc import Mapping
from pathlib import Path

from harness.errors import BadInput
from harness.files import write_atomically
from harness.model import Results
from harness.report import exports, markdown, page
from harness.report.evidence import carry_evidence, evidence_of
from harness.report.junit import junit_xml
from harness.report.table import Table, scrubbed, table_of

CONSTRAINTS = "constraints"

# Each report says near its start that it is ours.
SIGNATURES = {
    "index.html": page.SIGNATURE,
    "compatibility.md": markdown.SIGNATURE,
    "compatibility.csv": exports.CSV_SIGNATURE,
    "badge.json": f'"label": "{exports.BADGE_LABEL}"',
    "junit.xml": '<testsuites name="profmatrix',
}


def write_reports(results: Results, out: Path, baseline: Results | None = None, *, source: Path | None = None) -> None:
    """`source` is the folder that the evidence paths start from, where that is not `out`."""
    table = table_of(results)
    files = _tables(table) | {"junit.xml": junit_xml(table.results, baseline and scrubbed(baseline))}
    check_out(out, *files)
    links = evidence_of if source is None else carry_evidence(table.results.cells, source, out)
    _write(files | {"index.html": page.index_html(table, links)}, out)


def write_site(table: Table, out: Path) -> None:
    """The reports for readers: no JUnit and no evidence."""
    files = _tables(table) | {"index.html": page.index_html(table, lambda _: ())}
    check_out(out, *files)
    _write(files, out)


def check_out(out: Path, *names: str) -> None:
    """Refuses a folder in which a report would replace someone else's file. A run can ask before it starts."""
    blocked = [folder for folder in (out, out / CONSTRAINTS) if folder.exists() and not folder.is_dir()]
    blocked += [out / name for name in dict.fromkeys((*SIGNATURES, *names)) if _taken(out / name)]
    if blocked:
        raise BadInput(
            "\n".join(f"{path} was not written by profmatrix; move it, or choose another --out" for path in blocked)
        )


def _tables(table: Table) -> dict[str, str]:
    return {
        "compatibility.md": markdown.compatibility_markdown(table),
        "compatibility.csv": exports.cells_csv(table.results),
        "badge.json": exports.badge_json(table.figures),
        **{
            f"{CONSTRAINTS}/{install.constraints}": exports.constraints_text(advice, install)
            for advice in table.recommended
            for install in advice.installs
        },
    }


def _write(files: Mapping[str, str], out: Path) -> None:
    for name, text in files.items():
        write_atomically(out / name, text)
    for path in (out / CONSTRAINTS).glob("*.txt"):
        if f"{CONSTRAINTS}/{path.name}" not in files and _ours(path):
            path.unlink()


def _taken(path: Path) -> bool:
    return path.is_symlink() or (path.exists() and not _ours(path))


def _ours(path: Path) -> bool:
    if path.is_symlink() or not path.is_file():
        return False
    # With its name in the signature, a constraints file that someone copied to keep is theirs.
    signature = SIGNATURES.get(path.name) or exports.constraints_signature(path.name)
    with path.open("rb") as file:
        return signature.encode() in file.read(1024)
