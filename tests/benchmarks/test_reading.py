from types import SimpleNamespace

import pytest

from benchmarks.figures import Figures, Sample
from benchmarks.reading import Reading
from benchmarks.work import SMALL


def inspect(figures, events, repeat=1):
    """One run of the row, whose capture happens to have that many events. Gives the counts that are then held."""
    reading = Reading(None, SimpleNamespace(empty_cache=lambda: None), figures, SMALL, repeat)
    reading._ours = reading._theirs = lambda _: Sample(wall=1, cpu=1, memory=1, load=0, answers={"events": events})
    reading.inspect()
    return {sample.answers["events"] for samples in figures.samples.values() for sample in samples}


@pytest.mark.parametrize(
    ("again", "repeat", "held"), [([], 1, "10"), (["*/harness"], 1, "11"), (["*/tensorflow"], 1, "11"), ([], 2, "11")]
)
def test_both_sides_always_read_the_same_capture(tmp_path, again, repeat, held):
    figures = Figures(tmp_path / "figures.json", "small")
    inspect(figures, "10")
    figures.forget(again)
    assert inspect(figures, "11", repeat) == {held}
