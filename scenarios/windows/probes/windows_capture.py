"""Profiles this process into a logdir exactly as it is spelled, and retries a failed save once.

Request: `api`, `logdir`, `canary`. Answer: the `folder` that Windows takes the logdir for, relative to the working
folder; perhaps another `canary`; and after a failed save, its `first_error` and what the `retry` did.
"""

import functools
import os
import traceback
from typing import Any, Dict

import local_apis
import probekit
from workloads import Step


def main(request: Dict[str, Any]) -> None:
    api, logdir = request["api"], request["logdir"]
    probekit.answer(folder=os.path.relpath(logdir))
    tf = local_apis.import_for(api)
    work = local_apis.prepare_work(tf, api, request)
    whole_capture = functools.partial(local_apis.APIS[api], tf, logdir, work)
    if api == "summary-trace":
        export = local_apis.start_summary_trace(tf, logdir)
        work()
        save(export, retry=export)
    elif api == "experimental":
        save(whole_capture, retry=lambda: tf.profiler.experimental.stop())
    else:
        save(whole_capture, retry=whole_capture)  # Keras saves in the middle of `fit`.


def save(attempt: Step, retry: Step) -> None:
    """A notebook user runs a failed cell again, and then sees only the second error. The first one is raised."""
    try:
        attempt()
    except probekit.Unsupported:
        raise
    except Exception as first:
        probekit.answer(first_error=probekit.describe(first))
        probekit.answer(retry=outcome_of(retry))
        raise


def outcome_of(retry: Step) -> str:
    try:
        retry()
    except Exception as second:
        traceback.print_exc()
        return probekit.describe(second)
    return "no error"


if __name__ == "__main__":
    probekit.run(main)
