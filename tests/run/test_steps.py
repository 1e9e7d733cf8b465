import pytest

from harness.model import Outcome, Stage, Verdict
from harness.run.job import Attempt
from harness.run.steps import _joined


@pytest.mark.parametrize(
    ("stage", "reason", "detail"),
    [(Stage.RUN_LIST, "v1-timeline", "no; a timeline"), (Stage.VIEWER_START, "died", "no")],
)
def test_the_files_explain_only_a_run_that_is_not_listed(stage, reason, detail):
    files = Outcome(verdict=Verdict.UNVIEWABLE, stage=Stage.FILE, reason="v1-timeline", detail="a timeline")
    viewer = Outcome(verdict=Verdict.UNVIEWABLE, stage=stage, reason="died", detail="no")
    outcome = _joined(Attempt(outcome=files), Attempt(outcome=viewer)).outcome
    assert (outcome.stage, outcome.reason, outcome.detail) == (stage, reason, detail)
