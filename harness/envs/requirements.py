"""Package entries, read as requirements and never as anything else."""

from collections.abc import Iterable

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from harness.errors import BadInput

_ARCHIVES = (".whl", ".zip", ".tar", ".gz", ".tgz", ".bz2", ".xz", ".zst")


def parse_requirement(text: str) -> Requirement:
    """The requirement, with a canonical name."""
    try:
        requirement = Requirement(text)
    except InvalidRequirement:
        raise BadInput(f"{text!r} is not a requirement such as tensorflow-cpu==2.15.1") from None
    if requirement.url or requirement.name.lower().endswith(_ARCHIVES) or not str(requirement).isprintable():
        raise BadInput(f"{requirement.name}: a stack takes packages from the index; pass a wheel as --candidate")
    requirement.name = canonicalize_name(requirement.name)
    return requirement


def parse_requirements(texts: Iterable[str]) -> list[Requirement]:
    return [parse_requirement(text) for text in texts]


def exact_version(requirement: Requirement) -> Version | None:
    pins = (each.version for each in requirement.specifier if each.operator == "==" and "*" not in each.version)
    return next(map(Version, pins), None)


def in_force(packages: Iterable[Requirement], overrides: Iterable[Requirement]) -> list[Requirement]:
    """The overrides, after the packages that they leave alone."""
    overrides = list(overrides)
    replaced = {each.name for each in overrides}
    return [*(each for each in packages if each.name not in replaced), *overrides]
