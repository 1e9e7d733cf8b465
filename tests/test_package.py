"""What the built wheel must hold. tox runs these against it, away from the checkout."""

import os
from pathlib import Path

import pytest

import harness
from harness.results.file import read_results

pytestmark = pytest.mark.skipif("TOX_ENV_NAME" not in os.environ, reason="only tox installs the wheel")

PACKAGE = Path(harness.__file__).parent


def test_the_tests_import_the_wheel():
    assert PACKAGE.parent.name == "site-packages"


def test_the_smoke_suite_plans_in_an_empty_folder(profmatrix):
    ran = profmatrix("plan", "--suite", "smoke", "--json")
    assert ran.code == 0, ran.err
    assert ran.json["cells"]


def test_the_published_table_is_there_for_the_doctor():
    assert read_results(PACKAGE / "data" / "results.json").cells
