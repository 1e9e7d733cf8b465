from itertools import combinations, product

from hypothesis import given, settings
from hypothesis import strategies as st

from harness.matrix.pairwise import pairwise_rows
from tests.support.matrix import ABC, write


def _pairs(rows):
    return {pair for row in rows for pair in combinations(enumerate(row), 2)}


@settings(derandomize=True, max_examples=30, deadline=None, database=None)
@given(st.lists(st.integers(1, 4), min_size=2, max_size=4), st.integers(2, 9))
def test_every_pair_of_an_allowed_row_is_covered_by_allowed_rows(sizes, modulus):
    def allowed(row):
        return sum(value * (axis + 1) for axis, value in enumerate(row)) % modulus != 1

    axes = [range(size) for size in sizes]
    rows = pairwise_rows(axes, allowed)
    assert all(map(allowed, rows))
    assert _pairs(rows) == _pairs(filter(allowed, product(*axes)))


def test_it_is_far_smaller_than_the_product():
    rows = pairwise_rows([range(4)] * 5, None)
    assert _pairs(rows) == _pairs(product(range(4), repeat=5))
    assert len(rows) < 30


def test_every_process_picks_the_same_cells(tmp_path, profmatrix):
    entry = "scenario: local, target: &s [a, b, c], viewer: *s, options: {api: [auto, keras, eager]}, pairwise: true"
    write(tmp_path, f"{ABC}suites: {{s: {{{entry}, exclude: {{target: a, viewer: b}}}}}}")
    first, second = (profmatrix("plan", "--json", env={"PYTHONHASHSEED": seed}).json["cells"] for seed in "12")
    assert first == second
    assert 9 <= len(first) < 16
