"""The `workload` and `expect-op` options, which put the user's own script in place of the canary."""

import shutil
from collections.abc import Mapping
from pathlib import Path

from harness.errors import BadInput
from harness.model import Role
from harness.run.context import Context


def check_workload(options: Mapping[str, str]) -> None:
    if "workload" not in options:
        return
    if not Path(options["workload"]).is_file():
        raise BadInput(f"workload: {options['workload']} is not a file")
    if not options.get("expect-op", "").strip():
        raise BadInput("workload needs expect-op: the name of an op or annotation that only your script runs")


def workload_request(context: Context) -> dict[str, object]:
    """The part of a probe's request that says what to run."""
    if "workload" not in context.options:
        return {"canary": context.canary}
    script, host = Path(context.options["workload"]), context.host(Role.TARGET)
    if host.environment.lock.record.image:  # A container sees only the work folder.
        return {"workload": host.path(Path(shutil.copy(script, context.workdir)))}
    return {"workload": str(script)}


def workload_folder(context: Context) -> Path | None:
    """Where the probe runs: beside the user's script, so that its relative paths hold."""
    if "workload" in context.options and not context.environments[Role.TARGET].lock.record.image:
        return Path(context.options["workload"]).parent
    return None


def expected_canary(context: Context, answer: Mapping[str, object]) -> str:
    return context.options.get("expect-op") or str(answer.get("canary", context.canary))
