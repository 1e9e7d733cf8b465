"""Starts the server, and perhaps the client's host, in containers on one internal network."""

from contextlib import closing

from harness.errors import Lacking
from harness.hosts.base import Host
from harness.hosts.docker.container import Container, Image, Launch, Mount, can_pass_gpus, internal_network
from harness.hosts.docker.host import ImageHost, open_to_group
from harness.hosts.docker.relay import BASH_BRIDGE, Relay
from harness.hosts.docker.skeleton import PYTHON, skeleton
from harness.model import Role
from harness.run.context import Context
from scenarios.serving.model import Model
from scenarios.serving.server import MODEL_NAME, PORTS, STAND_IN, Server, stand_in_modules

SERVER_NAME = "serving"
OTHER_PATH = "/logs"

_MODELS = "/models"
_ENTRY_POINT = f"""#!/bin/bash
exec "${PYTHON}" /stand-in/{STAND_IN.name} --port={PORTS["grpc"]} --rest_api_port={PORTS["rest"]} \\
  --model_name="$MODEL_NAME" --model_base_path="$MODEL_BASE_PATH/$MODEL_NAME" "$@"
"""
CONTRACT = (
    f"ENV MODEL_BASE_PATH={_MODELS} MODEL_NAME={MODEL_NAME}",
    *(f"EXPOSE {port}" for port in PORTS.values()),
    'ENTRYPOINT ["/stand-in/entrypoint"]',
)


class Containers:
    """All that it starts ends with the capture."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._keep = context.cleanup.enter_context
        self._network = self._keep(internal_network())

    def start_server(self, model: Model, *, gpu: bool) -> Server:
        if gpu and not can_pass_gpus():
            raise Lacking("containers cannot use this machine's GPU; install the NVIDIA Container Toolkit")
        target = self._context.environments[Role.TARGET]
        digest = target.lock.record.digest if target.lock.record.image else None
        image = Image(id=digest) if digest else self._keep(skeleton(target, stand_in_files(), CONTRACT))
        served, logdir = Mount(source=model.folder, target=f"{_MODELS}/{MODEL_NAME}/1"), self._logdir_mount()
        launch = Launch(
            mounts=(served, logdir) if logdir else (served,),
            # A team's image may have its own model built in, under other values.
            variables={"MODEL_BASE_PATH": _MODELS, "MODEL_NAME": MODEL_NAME},
            groups=(open_to_group(self._context.workdir),),
            network=self._network,
            alias=SERVER_NAME,
            gpus=gpu,
        )
        container = self._keep(Container(image, launch, name="the server", log=self._context.evidence / "server.log"))
        relays = {name: self._keep(Relay(container.id, BASH_BRIDGE, port)) for name, port in PORTS.items()}
        container.relays = relays.values()
        return Server(
            process=container,
            ports={name: relay.port for name, relay in relays.items()},
            logdir_mount=logdir,
            copy_own_files=container.copy_added,
        )

    def client_host(self) -> Host:
        context = self._context
        read_only = [context.logdir] if context.options["tensorboard"] == "container-read-only" else []
        host = ImageHost(context.environments[Role.CLIENT], context.workdir, network=self._network, read_only=read_only)
        return self._keep(closing(host))

    def _logdir_mount(self) -> Mount | None:
        logdir, how = self._context.logdir, self._context.options["logdir"]
        if how == "unmounted":
            return None
        target = OTHER_PATH if how == "other-path" else str(logdir)
        return Mount(source=logdir, target=target, writable=how != "read-only")


def stand_in_files() -> dict[str, bytes]:
    """With CONTRACT, they make an image that starts and answers as the official one does."""
    modules = {f"/stand-in/{module.name}": module.read_bytes() for module in stand_in_modules()}
    return {**modules, "/stand-in/entrypoint": _ENTRY_POINT.encode()}
