"""A running model server, wherever it runs, and what the official image promises of it."""

import contextlib
import re
import shutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from harness.errors import Finding, TimeUp
from harness.hosts.deadline import Deadline
from harness.hosts.docker.container import Mount
from harness.hosts.local import free_port
from harness.hosts.process import Process
from harness.model import Role, Stage, Verdict
from harness.run.context import Context
from harness.text import one_line
from harness.viewer.replies import fetch
from scenarios.common import KIT, NO_GPU
from scenarios.serving.model import PROBES, Model

PORTS = {"grpc": 8500, "rest": 8501}
MODEL_NAME = "model"
MODEL_ROUTE = f"/v1/models/{MODEL_NAME}"
STAND_IN = PROBES / "model_server.py"

_LOAD_FAILURE = re.compile(r"Loading servable: .* failed: .*")


@dataclass(frozen=True, kw_only=True)
class Server:
    process: Process
    ports: Mapping[str, int]
    """On our loopback, by the names in PORTS."""
    logdir_mount: Mount | None = None
    copy_own_files: Callable[[str, Path], bool] = lambda folder, destination: False
    """Copies out what it wrote under a folder that only it can see, and says whether there was anything."""

    def wait_until_ready(self, deadline: Deadline) -> None:
        try:
            deadline.wait_for(lambda: self._is_ready(deadline) or None, "the model to be ready", interval=0.1)
        except TimeUp as late:
            self.process.blame_machine()
            raise TimeUp(f"the server did not report the model ready on REST port {PORTS['rest']}: {late}") from late

    def _is_ready(self, deadline: Deadline) -> bool:
        ended = self.process.poll() is not None
        # Serving tries a model again for five minutes before it exits, so its log is the first to tell.
        if (failure := _LOAD_FAILURE.search(self.process.output())) or ended:
            self.process.blame_machine()
            if failure:
                raise Finding(Verdict.CRASHED, Stage.CAPTURE, one_line(failure[0]), reason="model-not-loaded")
            raise Finding(Verdict.CRASHED, Stage.CAPTURE, self.process.last_words(), reason="died")
        with contextlib.suppress(ConnectionError):
            return "AVAILABLE" in model_states(fetch(self.ports["rest"], MODEL_ROUTE, deadline).json())
        return False


def model_states(status: object) -> list[object]:
    """The state of each version in a reply of Serving's status route, and none for any other reply."""
    versions = status.get("model_version_status") if isinstance(status, dict) else None
    return [each.get("state") for each in versions if isinstance(each, dict)] if isinstance(versions, list) else []


def stand_in_modules() -> list[Path]:
    return [module for folder in (*KIT, PROBES) for module in sorted(folder.glob("*.py"))]


def start_process(context: Context, model: Model) -> Server:
    """The stand-in, with no container around it."""
    folder = context.workdir / "stand-in"
    (folder / MODEL_NAME).mkdir(parents=True)
    for module in stand_in_modules():
        shutil.copyfile(module, folder / module.name)
    try:
        (folder / MODEL_NAME / "1").symlink_to(model.folder, target_is_directory=True)
    except OSError:  # Windows allows links only to some users.
        shutil.copytree(model.folder, folder / MODEL_NAME / "1")
    ports = {name: free_port() for name in PORTS}
    arguments = [
        str(folder / STAND_IN.name),
        f"--port={ports['grpc']}",
        f"--rest_api_port={ports['rest']}",
        "--rest_api_host=127.0.0.1",
        f"--model_name={MODEL_NAME}",
        f"--model_base_path={folder / MODEL_NAME}",
    ]
    process = context.host(Role.TARGET).python(
        arguments, name="the server", log=context.evidence / "server.log", env=NO_GPU
    )
    return Server(process=process, ports=ports)
