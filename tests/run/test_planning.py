import pytest

from harness.errors import BadInput
from tests.support.jobs import make_job


@pytest.mark.parametrize("options", [{"expect-op": " "}, {"viewer-args": "--title 'open"}, {"viewer-args": "a\\"}])
def test_an_option_that_could_only_fail_later_is_bad_input(options):
    with pytest.raises(BadInput, match=f": {next(iter(options))} "):
        make_job(options=options)
