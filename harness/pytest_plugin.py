"""A pytest plugin that shows the cells of a matrix file as tests.

Pytest loads it in every run, so it adds its options and no more until a matrix file is named. The rest of the harness
is imported only then.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from harness.model import Cell, CellResult

_LABELLED = "profmatrix"


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("profmatrix")
    group.addoption("--profmatrix", metavar="FILE", help="show the cells of this matrix file as tests")
    group.addoption("--profmatrix-suite", metavar="NAME", help="the suite of that file")
    group.addoption("--profmatrix-out", metavar="DIR", help="keep results.json and the evidence there")
    parser.addini("profmatrix", "a matrix file whose cells are shown as tests")
    parser.addini("profmatrix_suite", "the suite of that file")


def pytest_configure(config: pytest.Config) -> None:
    if given := config.getoption("profmatrix"):
        path = config.invocation_params.dir / given
    elif given := config.getini("profmatrix"):
        path = (config.inipath.parent if config.inipath else config.rootpath) / given
    elif config.getoption("profmatrix_suite") or config.getoption("profmatrix_out"):
        raise pytest.UsageError("name a matrix file with --profmatrix FILE")
    else:
        return
    config.addinivalue_line("markers", "profmatrix: a cell of the matrix file")
    config.pluginmanager.register(MatrixTests(config, path.resolve()))


class MatrixTests:
    """The hooks and the results of one pytest session."""

    def __init__(self, config: pytest.Config, path: Path) -> None:
        self._config = config
        self._path = path
        self._suite: str | None = config.getoption("profmatrix_suite") or config.getini("profmatrix_suite") or None
        self._loaded = False
        self._results: dict[str, CellResult] = {}
        self._failure: Exception | None = None

    def pytest_collect_file(self, file_path: Path, parent: pytest.Collector) -> MatrixFile | None:
        if file_path.name == self._path.name and file_path.resolve() == self._path:
            return MatrixFile.from_parent(parent, path=file_path, tests=self)
        return None

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_modifyitems(self, session: pytest.Session, items: list[pytest.Item]) -> None:
        """Adds a file that lies outside the collected paths, in time for `-k` and `-m` to choose among its cells."""
        chose_other_tests = self._config.args_source is pytest.Config.ArgsSource.ARGS
        if not self._loaded and (self._config.getoption("profmatrix") or not chose_other_tests):
            file = MatrixFile.from_parent(session, path=self._path, nodeid=self._node_id, tests=self)
            items.extend(session.genitems(file))

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        """A bare pass would hide that a stand-in or Wine gave it."""
        lines = [
            f"{report.nodeid}: {value}"
            for report in terminalreporter.getreports("passed")
            for name, value in report.user_properties
            if name == _LABELLED
        ]
        if lines:
            terminalreporter.section("profmatrix: passed with labels")
            terminalreporter.line("\n".join(lines))

    @property
    def _node_id(self) -> str:
        root = self._config.rootpath.resolve()
        return self._path.relative_to(root).as_posix() if self._path.is_relative_to(root) else self._path.name

    def load(self) -> list[Cell]:
        from harness.errors import ProfmatrixError
        from harness.matrix.expand import choose_suite, expand_suite
        from harness.matrix.load import load_matrix
        from harness.run.registry import ScenarioOptions

        self._loaded = True
        try:
            matrix = load_matrix(self._path, ScenarioOptions())
            self._suite = choose_suite(matrix, self._suite)
            cells = expand_suite(matrix, self._suite)
        except ProfmatrixError as error:
            raise pytest.Collector.CollectError(str(error)) from None
        if not cells:
            raise pytest.Collector.CollectError(f"the suite {self._suite!r} excludes all of its cells")
        return cells

    def result_of(self, item: CellItem) -> CellResult:
        """The first cell to be asked for runs all the selected ones, so that they share captures and viewers."""
        from harness.files import portable_name

        if item.cell.id not in self._results and not self._failure:
            given = self._config.getoption("profmatrix_out")
            out = self._config.invocation_params.dir / given if given else None
            if hasattr(self._config, "workerinput"):
                # A worker of pytest-xdist is not told which of the tests will be its own.
                self._run([item.cell], out and out / portable_name(item.cell.id))
            else:
                self._run([each.cell for each in item.session.items if isinstance(each, CellItem)], out)
        if self._failure:
            pytest.fail(f"profmatrix gave no answer: {self._failure}", pytrace=False)
        return self._results[item.cell.id]

    def _run(self, cells: Sequence[Cell], out: Path | None) -> None:
        from harness.errors import ProfmatrixError
        from harness.run.engine import run_cells
        from harness.run.settings import Settings

        try:
            self._results |= {cell.id: cell for cell in run_cells(cells, Settings(out=out, suite=self._suite)).cells}
        except (ProfmatrixError, OSError) as error:
            self._failure = error


class MatrixFile(pytest.File):
    def __init__(self, *, tests: MatrixTests, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._tests = tests

    def collect(self) -> Iterator[CellItem]:
        for cell in self._tests.load():
            yield CellItem.from_parent(self, name=cell.id, cell=cell, tests=self._tests)


class CellItem(pytest.Item):
    def __init__(self, *, cell: Cell, tests: MatrixTests, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.cell = cell
        self._tests = tests
        self.add_marker("profmatrix")

    def runtest(self) -> None:
        from harness.model import Results, Verdict
        from harness.results.account import particulars, plain_line
        from harness.results.gate import compare
        from harness.results.labels import describe, labels

        result = self._tests.result_of(self)
        if labels(result):
            self.user_properties.append((_LABELLED, describe(result)))
        if stops := [note for note in compare(Results(cells=(result,)), None).notes if note.exit_code]:
            pytest.fail("\n".join([*(plain_line(note.message) for note in stops), *particulars(stops[0])]), False)
        if result.verdict is Verdict.SKIPPED:
            pytest.skip(plain_line(result.detail))
        if result.verdict is not Verdict.REAL:
            pytest.xfail(plain_line(f"{describe(result)}: {result.known.reason if result.known else result.detail}"))

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name
