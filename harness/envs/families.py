"""Packages that are builds of the same project, and so cannot be installed together."""

_FAMILIES = {
    "tensorflow": ("tensorflow-cpu", "tensorflow-gpu", "tf-nightly", "tf-nightly-cpu", "tf-nightly-gpu"),
    "tensorboard": ("tb-nightly",),
    "tensorboard-plugin-profile": ("tbp-nightly",),
    "xprof": ("xprof-nightly",),
    "keras": ("keras-nightly",),
    "tf-keras": ("tf-keras-nightly",),
    "tensorflow-estimator": ("tf-estimator-nightly",),
    "libtpu": ("libtpu-nightly",),
}


def family_of(package: str) -> str:
    """The name of the project's ordinary release."""
    return next((family for family, builds in _FAMILIES.items() if package in builds), package)


def siblings_of(package: str) -> set[str]:
    family = family_of(package)
    return {family, *_FAMILIES.get(family, ())} - {package}
