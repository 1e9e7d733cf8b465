import pytest

from harness.run.settling import needs_repeat, result_of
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
