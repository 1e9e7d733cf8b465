"""The connection to the container engine, and the label on all that is made there."""

import os
import secrets
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import docker
from docker.errors import APIError, DockerException
from requests import RequestException
from urllib3.exceptions import HTTPError

from harness.errors import Lacking, MachineError
from harness.hosts.leftovers import note_engine_use
from harness.hosts.variables import OWNER
from harness.text import one_line

LABEL = "profmatrix.owner"
FAULTS = (DockerException, RequestException, HTTPError, OSError)
"""All that the docker package raises."""

_PATIENCE = 300
"""Seconds for one call. A busy engine is slow, and that must not fail a cell."""
_HOW_TO_GET = "install and start Docker, or set DOCKER_HOST to the socket of an engine that you may use"


def describe_engine() -> str:
    """Raises Lacking where no engine answers."""
    try:
        version = connect().version()
    except FAULTS as error:
        raise Lacking(f"no container engine answers at {_address()} ({explain(error)}); {_HOW_TO_GET}") from error
    return f"Docker {version['Version']} ({version['Os']}/{version['Arch']})"


def connect() -> docker.DockerClient:
    address = _address()
    if sys.platform == "win32" or not address.startswith("unix://"):
        # Containers share folders with this machine at their own paths, and captures run with no network.
        raise Lacking(
            f"containers need an engine on this machine, behind a unix socket; {_HOW_TO_GET} (on Windows, use WSL)"
        )
    return _client(address)


@contextmanager
def engine_call(purpose: str) -> Iterator[docker.DockerClient]:
    """Makes any failure of the engine the machine's. `purpose` completes "could not ..."."""
    try:
        yield connect()
    except FAULTS as error:
        raise MachineError(f"the container engine could not {purpose}: {explain(error)}") from error


def claim() -> dict[str, str]:
    """The labels for something that is about to be made, by which a sweep will find it."""
    note_engine_use()
    return {LABEL: os.environ.get(OWNER, "nobody")}


def fresh_name() -> str:
    return f"profmatrix-{secrets.token_hex(6)}"


def explain(error: BaseException) -> str:
    """The engine's own words, or else the first cause, which is shorter than what wraps it."""
    if isinstance(error, APIError) and error.explanation:
        return one_line(str(error.explanation))
    while cause := error.__cause__ or error.__context__:
        error = cause
    return one_line(str(error))


def _address() -> str:
    """Where the `docker` command would look."""
    if address := os.environ.get("DOCKER_HOST"):
        return address
    try:
        context = docker.ContextAPI.get_context(os.environ.get("DOCKER_CONTEXT") or None)
    except Exception as error:  # The package raises a bare Exception for a damaged context.
        raise Lacking(f"Docker's current context cannot be read ({explain(error)}); set DOCKER_HOST") from error
    if context is None or not context.Host:
        raise Lacking("Docker's current context does not exist; choose another, or set DOCKER_HOST")
    return str(context.Host).removeprefix("http+")


@cache
def _client(address: str) -> docker.DockerClient:
    if sys.platform != "win32":
        with socket.socket(socket.AF_UNIX) as trial:  # The package leaks a socket that fails to connect.
            trial.connect("/" + address.removeprefix("unix://").lstrip("/"))
    return docker.DockerClient(base_url=address, timeout=_PATIENCE)
