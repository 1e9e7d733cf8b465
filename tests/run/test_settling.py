from dataclasses import replace

import pytest

from harness.run.settling import needs_repeat, result_of, settled
from tests.support.jobs import make_attempt, make_job


@pytest.mark.parametrize(
    ("verdicts", "surprising", "again"),
    [
        ("empty", False, False),
        ("empty", True, True),
        ("empty empty", True, False),
        ("empty real", True, False),
        ("error", False, True),
        ("error error", False, False),
        ("error empty", True, True),
        ("empty error error", True, False),
        ("skipped", True, False),
    ],
)
def test_needs_repeat(verdicts, surprising, again):
    assert needs_repeat([make_attempt(each).outcome for each in verdicts.split()], surprising=surprising) is again


@pytest.mark.parametrize(
    ("verdicts", "verdict", "flaky"),
    [
        ("real", "real", False),
        ("empty real", "empty", True),
        ("real empty", "empty", True),
        ("error real", "real", False),
        ("empty empty", "empty", False),
        ("empty error", "empty", False),
        ("error error", "error", False),
    ],
)
def test_mixed_attempts_are_flaky_and_never_real(verdicts, verdict, flaky):
    result = result_of(make_job(), [make_attempt(each) for each in verdicts.split()], "linux")
    assert (result.verdict, result.flaky) == (verdict, flaky)
    assert [each.verdict for each in result.attempts or [result]] == verdicts.split()


@pytest.mark.parametrize(
    ("verdicts", "surprising", "verdict"),
    [("empty error error", True, "error"), ("error real error", True, "error"), ("error empty", False, "empty")],
)
def test_an_unexpected_verdict_that_no_repeat_confirms_is_no_answer(verdicts, surprising, verdict):
    attempts = settled([make_attempt(each) for each in verdicts.split()], surprising=surprising)
    assert result_of(make_job(), attempts, "linux").verdict == verdict


def test_even_an_expected_hang_is_measured_twice():
    hung = replace(make_attempt("crashed").outcome, reason="hung")
    assert needs_repeat([hung], surprising=False)
    assert not needs_repeat([hung, hung], surprising=False)
