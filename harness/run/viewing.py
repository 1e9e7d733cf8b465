"""The stages from `viewer-start` to `trace-data`, which run in a worker."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path

from harness.hosts.capacity import memory_kills
from harness.hosts.choose import host_for
from harness.model import Environment, Verdict
from harness.run.blame import rule_out_machine
from harness.run.job import Attempt
from harness.viewer.check import ViewRequest, check_views


def view_captures(
    environment: Environment,
    requests: Sequence[ViewRequest],
    workdir: Path,
    args: Sequence[str],
    browser: bool,
    timeout: float,
) -> Iterator[tuple[int, Attempt]]:
    """Yields the place of each request in `requests`, with what the viewer made of it."""
    places = {request.evidence: place for place, request in enumerate(requests)}
    kills = memory_kills()
    with closing(host_for(environment, workdir)) as host:
        for request, result in check_views(host, requests, args=args, browser=browser, timeout=timeout):
            if result.outcome.verdict != Verdict.REAL:
                rule_out_machine(request.evidence, kills)
            attempt = Attempt(outcome=result.outcome, views=result.views, facts=result.facts)
            yield places[request.evidence], attempt
