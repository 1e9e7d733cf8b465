"""TensorBoard captures from TensorFlow Serving, while the server answers requests."""

from collections.abc import Mapping

from harness.errors import BadInput
from harness.hosts.machine import Machine
from harness.model import Ability, Cell, Fidelity, Option, Role, Stack
from harness.run.context import Context
from harness.run.scenario import DURATION, EXPECT_OP, Capture, Setup
from scenarios.serving.model import check_own_model

_SET_UP_SECONDS = 120.0
_HOW_TO_RUN = "use engine=docker on Linux, or an image as the target"


class Serving:
    name = "serving"
    options = (
        Option(
            name="logdir",
            choices=("shared", "unmounted", "other-path", "read-only"),
            help="how TensorBoard's logdir is mounted in the server's container",
        ),
        Option(name="traffic", choices=("steady", "none", "late"), help="when requests are sent; late is afterwards"),
        Option(name="port", choices=("grpc", "rest", "tensorboard"), help="the port that the capture is aimed at"),
        Option(
            name="tensorboard",
            choices=("host", "container", "container-read-only"),
            help="where the client runs; in a container, its own mount of the logdir is writable or read-only",
        ),
        Option(name="engine", choices=("auto", "docker", "process"), help="process runs the stand-in without Docker"),
        Option(name="model", kind="path", help="your own SavedModel, or a folder of its numbered versions"),
        Option(name="request", kind="path", help="a JSON file with the body of a REST Predict request for your model"),
        EXPECT_OP,
        DURATION,
    )

    def plan(self, cell: Cell, machine: Machine) -> Setup:
        check_own_model(cell.options)
        _check_stacks(cell.stacks, cell.options)
        image = cell.stacks[Role.TARGET].image
        images = bool(image or cell.stacks[Role.CLIENT].image)
        contained = uses_containers(cell.options, machine, images=images)
        needs = (Ability.ENGINE,) * contained + (Ability.GPU,) * is_gpu_image(image)
        return Setup(
            stacks=cell.stacks,
            capture_roles=(Role.TARGET, Role.CLIENT),
            needs=needs,
            skip=_why_not_in_containers(cell, machine) if contained else _why_not_in_a_process(cell.options, machine),
            fidelity=Fidelity.NATIVE if image else Fidelity.STAND_IN,
            turns=("gpu",) if is_gpu_image(image) else (),
            timeout=_SET_UP_SECONDS + float(cell.options[DURATION.name]),
        )

    def capture(self, context: Context) -> Capture:
        from scenarios.serving.steps import capture_from_server  # Planning needs neither docker nor protobuf.

        target, client = (context.environments[role].lock.record.image for role in (Role.TARGET, Role.CLIENT))
        contained = uses_containers(context.options, context.machine, images=bool(target or client))
        return capture_from_server(context, contained=contained, gpu=is_gpu_image(target))


def uses_containers(options: Mapping[str, str], machine: Machine, *, images: bool) -> bool:
    if options["engine"] != "auto":
        return options["engine"] == "docker"
    return images or (machine.system == "linux" and not machine.lacks(Ability.ENGINE))


def is_gpu_image(image: str | None) -> bool:
    return bool(image and image.partition("@")[0].endswith("-gpu"))


def _check_stacks(stacks: Mapping[Role, Stack], options: Mapping[str, str]) -> None:
    image = stacks[Role.TARGET].image
    if image and image in (stacks[Role.CLIENT].image, stacks[Role.VIEWER].image):
        raise BadInput(f"{image} is the server, so the cell also needs a client: a stack with TensorBoard")
    if options["engine"] == "process" and (image or stacks[Role.CLIENT].image):
        raise BadInput("engine=process cannot run an image; leave the option out")


def _why_not_in_containers(cell: Cell, machine: Machine) -> str | None:
    mounted = [Role.TARGET] if cell.options["tensorboard"] == "host" else [Role.TARGET, Role.CLIENT]
    for role in mounted:
        if machine.system != "linux" and not cell.stacks[role].image:
            return f"the {role}'s packages can go in a container only on Linux; use an image as the {role}"
    return None


def _why_not_in_a_process(options: Mapping[str, str], machine: Machine) -> str | None:
    """Processes share one disk and one network, so a case that rests on a mount or a name cannot be shown."""
    for name, faithful in (("logdir", "shared"), ("tensorboard", "host")):
        if options[name] != faithful:
            lack = machine.lacks(Ability.ENGINE) if options["engine"] == "auto" else None
            return f"{name}={options[name]} needs containers: {lack or _HOW_TO_RUN}"
    return None


SCENARIO = Serving()
