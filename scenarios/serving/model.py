"""The model that is served, and the request that makes it run."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from harness.errors import BadInput, Finding, Lacking
from harness.model import Role, Verdict
from harness.run.context import Context
from scenarios.common import KIT, NO_GPU

PROBES = Path(__file__).parent / "probes"
MAX_REQUEST_BYTES = 64 * 2**20

_OWN = ("model", "request", "expect-op")
_WIDTH = 64


@dataclass(frozen=True, kw_only=True)
class Model:
    folder: Path
    """One SavedModel."""
    request: bytes
    canary: str
    own: bool
    """Whether it is the user's."""


def check_own_model(options: Mapping[str, str]) -> None:
    missing = [name for name in _OWN if not options.get(name, "").strip()]
    if not missing:
        own_model(options)
    elif any(name in options for name in _OWN):
        raise BadInput(f"model, request and expect-op go together; give {' and '.join(missing)} too")


def prepare_model(context: Context) -> Model:
    """The user's model, or a small one that runs the canary."""
    stand_in = not context.environments[Role.TARGET].lock.record.image
    if "model" in context.options:
        if stand_in:
            _run_probe(context, Role.TARGET, None)
        return own_model(context.options)
    folder = context.workdir / "model"
    _run_probe(context, Role.TARGET if stand_in else Role.CLIENT, folder)
    request = json.dumps({"instances": [[1.0] * _WIDTH]}).encode()
    return Model(folder=folder, request=request, canary=context.canary, own=False)


def _run_probe(context: Context, role: Role, folder: Path | None) -> None:
    """A stand-in's stack always runs it: that shows that the stack imports, and leaves bytecode for the container."""
    request = {
        "folder": folder and context.host(role).path(folder),
        "canary": context.canary,
        "width": _WIDTH,
        "serves": role == Role.TARGET,
    }
    try:
        probe = context.probe(role, PROBES / "export_model.py", request, kit=KIT, name="exporter", env=NO_GPU)
        probe.finish(context.deadline)
    except Finding as finding:
        if role == Role.CLIENT and finding.outcome.verdict == Verdict.UNSUPPORTED:
            advice = "add tensorflow to it, or give model, request and expect-op"
            raise Lacking(f"the client cannot export a model ({finding}); {advice}") from finding
        raise


def own_model(options: Mapping[str, str]) -> Model:
    folder, request = _find_saved_model(Path(options["model"])), _read_request(Path(options["request"]))
    return Model(folder=folder, request=request, canary=options["expect-op"], own=True)


def _find_saved_model(path: Path) -> Path:
    """Of several versions, the highest, which is the one that Serving would take."""
    if not path.is_dir():
        raise BadInput(f"model: {path} is not a folder; give the one that holds saved_model.pb")
    try:
        versions = [each for each in path.iterdir() if each.name.isdecimal()]
        for folder in (path, *sorted(versions, key=lambda each: int(each.name))[-1:]):
            if (folder / "saved_model.pb").is_file() or (folder / "saved_model.pbtxt").is_file():
                return folder.resolve()
    except OSError as error:
        raise BadInput(f"model: cannot read {path}: {error.strerror}") from error
    raise BadInput(f"model: there is no saved_model.pb in {path}, or in its highest numbered version")


def _read_request(path: Path) -> bytes:
    """As UTF-8, however it was saved."""
    try:
        if not path.is_file():
            raise BadInput(f"request: {path} is not a file")
        if path.stat().st_size > MAX_REQUEST_BYTES:
            raise BadInput(f"request: {path} is over the limit of {MAX_REQUEST_BYTES // 2**20} MiB")
        body = json.loads(path.read_bytes())
    except (OSError, ValueError, RecursionError) as error:
        raise BadInput(f"request: cannot read {path} as JSON: {error}") from error
    if not isinstance(body, dict) or ("instances" in body) == ("inputs" in body):
        raise BadInput(f'request: {path} must hold an object with either "instances" or "inputs"')
    return json.dumps(body).encode()
