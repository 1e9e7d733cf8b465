"""Swaps a framework's CPU build for the CUDA build of the same release."""

from dataclasses import replace

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from harness.model import Stack

TENSORFLOW = ("tensorflow", "tensorflow-cpu", "tensorflow-gpu", "tf-nightly", "tf-nightly-cpu")
JAX = ("jax",)

# A plan may download nothing, so it cannot ask a release which package has CUDA in it.
_TENSORFLOW_ERAS = (
    ("2.14", "tensorflow[and-cuda]"),
    ("2.1", "tensorflow"),
    ("0", "tensorflow-gpu"),
)
_ALWAYS = {"tf-nightly": "tf-nightly[and-cuda]", "tf-nightly-cpu": "tf-nightly[and-cuda]", "jax": "jax[cuda12]"}
_CHOSEN_EXTRAS = ("and-cuda", "cuda", "rocm")
_ANY = 9999


def with_gpu_build(stack: Stack, api: str) -> Stack:
    """Only the framework that `api` uses is swapped. An image or an existing interpreter is left as it is."""
    if stack.image or stack.interpreter:
        return stack
    names = {Requirement(package).name for package in stack.packages}
    framework = JAX if api == "jax" or (api == "auto" and names.isdisjoint(TENSORFLOW)) else TENSORFLOW
    packages = (_swapped(each, stack) if Requirement(each).name in framework else each for each in stack.packages)
    return replace(stack, packages=tuple(dict.fromkeys(packages)))


def _swapped(package: str, stack: Stack) -> str:
    wanted = Requirement(package)
    if wanted.name == "tensorflow-gpu" or any(extra.startswith(_CHOSEN_EXTRAS) for extra in wanted.extras):
        return package
    newest = _newest_allowed(wanted.specifier)
    era = next(build for first, build in _TENSORFLOW_ERAS if newest.release >= Version(first).release)
    build = Requirement(_ALWAYS.get(wanted.name, era))
    if build.name != wanted.name and any(candidate.replaces == wanted.name for candidate in stack.candidates):
        return package  # Under another name, the build under test would not be installed.
    wanted.name, wanted.extras = build.name, wanted.extras | build.extras
    return str(wanted)


def _newest_allowed(specifiers: SpecifierSet) -> Version:
    """Near enough to tell the era."""
    return min((_ceiling(each.operator, each.version) for each in specifiers), default=Version(str(_ANY)))


def _ceiling(operator: str, text: str) -> Version:
    if operator in (">", ">=", "!="):
        return Version(str(_ANY))
    parts = [*Version(text.removesuffix(".*")).release]
    if text.endswith(".*"):
        parts.append(_ANY)
    elif operator == "~=":
        parts[-1] = _ANY
    elif operator == "<" and any(parts):
        while not parts[-1]:
            parts.pop()
        parts[-1:] = [parts[-1] - 1, _ANY]
    return Version(".".join(map(str, parts)))
