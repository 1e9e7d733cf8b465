"""`profmatrix publish`: the table that is committed, and the README's figures."""

import argparse
import os
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote

from harness.cli.terminal import say
from harness.errors import BadInput, Exit, ProfmatrixError
from harness.files import write_atomically
from harness.model import Results, Verdict
from harness.report.readme import has_generated_parts, refreshed_readme
from harness.report.table import Table, table_of
from harness.report.write import CONSTRAINTS, write_site
from harness.results.file import RESULTS_FILE, read_results, results_file, write_results

README = Path("README.md")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("results", type=Path, metavar="RESULTS", help="the results.json of a whole, finished run")
    add("--out", type=Path, default=Path("reports"), metavar="DIR", help="default: reports")
    add("--readme", type=Path, metavar="FILE", help="default: README.md, if it has the markers of a generated part")


def run(args: argparse.Namespace) -> Exit:
    source, published = results_file(args.results), args.out / RESULTS_FILE
    results = read_results(source)
    if gap := _gap(results):
        raise ProfmatrixError(f"{source} is not published: {gap}")
    _check_replaceable(published, source, results)
    table = table_of(replace(results, cells=tuple(replace(cell, evidence=()) for cell in results.cells)))
    readme = args.readme or README
    text = _refreshed(readme, table, args.out, optional=args.readme is None)

    write_site(table, args.out)
    write_results(table.results, published, compact=True)
    say(f"Published {len(results.cells):,} cells. Open {args.out / 'index.html'}")
    if text is not None:
        write_atomically(readme.resolve(), text)
        say(f"Refreshed {readme}")
    return Exit.GOOD


def _gap(results: Results) -> str | None:
    """Why the results cannot stand as a table."""
    if errors := [cell.id for cell in results.cells if cell.verdict is Verdict.ERROR]:
        return f"{len(errors)} of its cells ended in error, such as {errors[0]}; run them again"
    if unfinished := list(results.missing):
        return f"{len(unfinished)} of its cells did not finish, such as {unfinished[0]}; run the suite again"
    if results.shard and results.shard.count > 1:
        return f"it is one shard of {results.shard.count}; join them with `profmatrix merge`"
    if not any(cell.verdict.measured for cell in results.cells):
        return "no cell in it was measured"
    return None


def _check_replaceable(published: Path, source: Path, results: Results) -> None:
    if not published.exists():
        return
    if not published.samefile(source):
        try:
            read_results(published)
        except BadInput:
            raise BadInput(f"{published} is not a results file; move it, or choose another --out") from None
    elif any(cell.evidence for cell in results.cells):
        raise BadInput(f"publishing over {source} would cut it off from its evidence; choose another --out")


def _refreshed(readme: Path, table: Table, out: Path, *, optional: bool) -> str | None:
    try:
        text = readme.read_bytes().decode("utf-8")
    except (OSError, UnicodeDecodeError) as error:
        if optional:
            return None
        raise BadInput(f"{readme} cannot be read as UTF-8 text: {error}") from None
    if not has_generated_parts(text):
        if optional:
            return None
        raise BadInput(f"{readme} has no generated part; add <!-- recommended:start --> and <!-- recommended:end -->")
    link = quote(Path(os.path.relpath(out / CONSTRAINTS, readme.parent)).as_posix())
    try:
        return refreshed_readme(text, table, link)
    except BadInput as error:
        raise BadInput(f"{readme} {error}") from None
