"""The table in reports/, and the README's part of it."""

import shutil
from pathlib import Path

import pytest

from harness.causes.entries import Strength, known_causes
from harness.files import digest_of_files
from harness.report.failures import group_failures
from harness.results.file import read_results
from harness.results.products import version_order
from harness.results.recommend import recommendations

ROOT = Path(__file__).parent.parent
REPORTS = ROOT / "reports"


@pytest.fixture(scope="module")
def results():
    return read_results(REPORTS)


def published(folder):
    return {path.name: digest_of_files(path) for path in folder.iterdir() if path.name != "latest"}


def test_every_report_and_the_readme_come_from_the_results(cli, tmp_path):
    readme = Path(shutil.copy(ROOT / "README.md", tmp_path))
    assert cli("publish", REPORTS, "--out", tmp_path / "reports", "--readme", readme).code == 0
    assert published(tmp_path / "reports") == published(REPORTS), "run `nox -s publish -- reports`"
    assert readme.read_bytes() == (ROOT / "README.md").read_bytes()


def test_it_is_large_enough_and_stays_small(results):
    assert sum(cell.verdict.measured for cell in results.cells) >= 2000
    files = [*REPORTS.glob("*.*"), *REPORTS.glob("constraints/*")]
    assert sum(file.stat().st_size for file in files) < 10_000_000


def test_every_common_failure_has_a_known_cause(results):
    telling = {cause.title for cause in known_causes() if any(sign.strength is Strength.FIRM for sign in cause.signs)}
    common = {each.title for each in group_failures(results.cells) if len(each.cells) >= 5}
    assert common
    assert common <= telling


def test_every_tensorflow_minor_from_2_2_has_one_line_that_worked_on_the_day(results):
    advice = [each for each in recommendations(results) if each.framework == "TensorFlow"]
    lines = {each.minor: [install.dated for install in each.installs] for each in advice}
    newest = max(map(version_order, lines)).minor
    assert all(lines[f"2.{minor}"] == [False] for minor in range(2, newest + 1)), lines
