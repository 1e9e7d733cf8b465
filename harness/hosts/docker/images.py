"""Turns the name of an image into the exact image that the engine will run."""

import os
import re
from dataclasses import replace
from typing import Any

from docker.errors import APIError, DockerException, NotFound
from docker.utils import parse_repository_tag

from harness.errors import BadInput, Lacking, MachineError
from harness.files import digest_of
from harness.hosts.docker.contents import contents_of
from harness.hosts.docker.engine import describe_engine, engine_call, explain
from harness.model import Lock, Stack, StackRecord

PULL = "PROFMATRIX_PULL"
_POLICIES = ("missing", "never", "always")
_REFERENCE = re.compile(r"[A-Za-z0-9][\w.:@/-]*", re.ASCII)


def resolve_image(stack: Stack) -> Lock:
    """Pulls an image that the engine lacks. Raises Lacking where it cannot be had."""
    assert stack.image is not None
    describe_engine()
    found = _obtain(stack.image)
    digest, contents = found["Id"], contents_of(found["Id"])
    record = StackRecord(
        name=stack.name,
        python=contents.python,
        packages=contents.packages,
        image=stack.image,
        digest=digest,
        candidates=tuple(replace(each, digest=digest) if each.kind == "image" else each for each in stack.candidates),
    )
    lines = [
        f"# image {stack.image}",
        f"# id {digest}",
        *(f"# pull {reference}" for reference in found.get("RepoDigests") or ()),
        *(f"{name}=={version}" for name, version in contents.packages.items()),
    ]
    return Lock(key=digest_of("image", digest), record=record, text="\n".join(lines) + "\n")


def _obtain(reference: str) -> dict[str, Any]:
    policy = os.environ.get(PULL) or _POLICIES[0]
    if policy not in _POLICIES:
        raise BadInput(f"{PULL} is {policy!r}; it can be {', '.join(_POLICIES)}")
    found = _look_up(reference)
    if policy == "always" or (found is None and policy == "missing"):
        _pull(reference)
        found = _look_up(reference)
    if found is None:
        raise Lacking(f"the engine has no image {reference}, and {PULL} is {policy}; run `docker pull {reference}`")
    return found


def _look_up(reference: str) -> dict[str, Any] | None:
    if not _REFERENCE.fullmatch(reference) or ".." in reference:  # It becomes part of a URL.
        raise BadInput(f"{reference!r} is not the name of an image")
    with engine_call(f"look for the image {reference}") as engine:
        try:
            return engine.images.get(reference).attrs
        except NotFound:
            return None
        except APIError as error:
            if "invalid reference format" in explain(error):
                raise BadInput(f"{reference!r} is not the name of an image: {explain(error)}") from error
            raise


def _pull(reference: str) -> None:
    repository, tag = parse_repository_tag(reference)
    with engine_call(f"pull {reference}") as engine:
        try:
            # A pull that fails halfway still answers 200, and says so only in its progress.
            progress = engine.api.pull(repository, tag or "latest", stream=True, decode=True)
            refusals = [news["error"] for news in progress if "error" in news]
        except DockerException as error:
            refusals = [explain(error)]
    if refusals and "no space left" in refusals[0].lower():
        raise MachineError(f"could not pull {reference}: {refusals[0]}")
    if refusals:
        raise Lacking(f"the image {reference} cannot be had ({refusals[0]}); pull, build or load it, then run again")
