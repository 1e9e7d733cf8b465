"""Profiles this process with one API.

Request: `api`, `logdir`, `canary`, and perhaps `workload`. Answer: the `api` used, and perhaps another `canary`.
"""

from typing import Any, Dict

import local_apis
import probekit


def main(request: Dict[str, Any]) -> None:
    framework = local_apis.import_for(request["api"])
    api = local_apis.newest_api(framework) if request["api"] == "auto" else request["api"]
    probekit.answer(api=api)
    local_apis.APIS[api](framework, request["logdir"], local_apis.prepare_work(framework, api, request))


if __name__ == "__main__":
    probekit.run(main)
