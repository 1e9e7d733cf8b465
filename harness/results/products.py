"""What a recorded stack is a stack of: its framework, its viewer, and the pins that it needed besides."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache

from packaging.version import InvalidVersion, Version

from harness.model import CellResult, Role, StackRecord
from harness.results.stacks import is_main_package
from harness.text import minor_of

TENSORFLOW = dict.fromkeys(
    ("tensorflow", "tensorflow-cpu", "tensorflow-gpu", "tensorflow-macos", "tf-nightly", "tf-nightly-cpu"), "TensorFlow"
)
JAX = {"jax": "JAX"}
# The first that is installed names the viewer: the plugin is a shim around xprof, and was once part of TensorBoard.
VIEWERS = {
    "tensorboard-plugin-profile": "plugin",
    "tbp-nightly": "plugin",
    "xprof": "xprof",
    "xprof-nightly": "xprof",
    "tensorboard": "TensorBoard",
    "tb-nightly": "TensorBoard",
}
CLIENTS = {"cloud-tpu-profiler": "cloud-tpu-profiler"}


@dataclass(frozen=True, kw_only=True)
class Product:
    name: str
    version: str

    @property
    def minor(self) -> str:
        return minor_of(self.version)


def product_in(packages: Mapping[str, str], *families: Mapping[str, str]) -> Product | None:
    """The first package of these families that is installed."""
    for family in families:
        for package, name in family.items():
            if package in packages:
                return Product(name=name, version=packages[package])
    return None


def framework_of(cell: CellResult) -> Product | None:
    """What was profiled. Some TensorFlow releases install JAX, so its being there is not enough."""
    families = (JAX,) if cell.options.get("api") == "jax" else (TENSORFLOW, JAX)
    return product_in(stack_of(cell, Role.TARGET).packages, *families)


def stack_of(cell: CellResult, role: Role) -> StackRecord:
    """The stack that played a role, which is the target where the cell records no other."""
    return cell.stacks.get(role) or cell.stacks.get(Role.TARGET) or StackRecord(name="unknown")


def extra_pins(record: StackRecord) -> tuple[str, ...]:
    """What the stack asks for besides its framework, viewer and client, overrides included."""
    return (*(pin for pin in record.requested if not is_main_package(package_of(pin))), *record.overrides)


@cache
def package_of(requirement: str) -> str:
    return re.split(r"[^\w.-]", requirement, maxsplit=1)[0]


@cache
def version_order(text: str) -> Version:
    """A sort key, with whatever is not a version first."""
    try:
        return Version(text)
    except InvalidVersion:
        return Version("0")
