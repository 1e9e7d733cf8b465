"""Writes a TF1 timeline into a logdir, as a new run that old and new viewers open."""

import itertools
import re
import shutil
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from harness.errors import BadInput
from harness.files import write_atomically
from harness.traces import limits
from harness.traces.content import Undecodable
from harness.traces.find import local_path
from harness.traces.read import read_bytes
from harness.traces.timeline import Timeline, load_timeline
from harness.traces.write import as_trace_json, as_trace_proto, as_xplane


@dataclass(frozen=True, kw_only=True)
class Conversion:
    logdir: Path
    run: Path
    files: tuple[Path, ...]
    events: int
    extras: int
    """Dataflow arrows, tensor lifetimes and memory counters, which only the JSON form can hold."""


def convert(source: Path, logdir: Path) -> Conversion:
    """Changes no file that exists, and leaves no part of a run behind if it fails."""
    source, logdir = local_path(source), local_path(logdir)
    timeline = _load(source)
    host = re.sub(r"[^A-Za-z0-9_-]+", "_", source.name)[:60].strip("_") or "timeline"
    forms = {
        f"{host}.trace": as_trace_proto(timeline),
        f"{host}.trace.json.gz": as_trace_json(timeline),
        f"{host}.xplane.pb": as_xplane(timeline, host),
    }
    run = _write_run(logdir, forms)
    return Conversion(
        logdir=logdir,
        run=run,
        files=tuple(run / name for name in forms),
        events=timeline.events,
        extras=sum(entry.get("ph") not in ("M", None) for entry in timeline.entries) - timeline.events,
    )


def _load(source: Path) -> Timeline:
    if not source.is_file():
        hint = "is not a file; `profmatrix inspect` lists the timelines in a folder"
        raise BadInput(f"{source} {hint if source.exists() else 'does not exist'}")
    try:
        timeline = load_timeline(read_bytes(source, limits.TIMELINE_BYTES))
    except (Undecodable, BadInput, PermissionError) as error:
        raise BadInput(f"cannot read {source} as a TF1 timeline: {error}") from None
    if not timeline.events:
        raise BadInput(f"{source} has no events; pass RunOptions(trace_level=FULL_TRACE) to the traced session.run")
    return timeline


def _write_run(logdir: Path, forms: Mapping[str, bytes]) -> Path:
    run = _claim_run(logdir)
    try:
        for name, data in forms.items():
            write_atomically(run / name, data)
        # Older viewers list the runs of a nested folder only if it has an event file, so TensorFlow adds one too.
        if not any(logdir.glob("*tfevents*")):
            (logdir / f"events.out.tfevents.{int(time.time())}.profmatrix.profile-empty").touch()
    except BaseException:
        shutil.rmtree(run, ignore_errors=True)
        raise
    return run


def _claim_run(logdir: Path) -> Path:
    """A new, empty run folder, named for the time as the profiler's own are."""
    runs = logdir / "plugins" / "profile"
    try:
        runs.mkdir(parents=True, exist_ok=True)
    except (FileExistsError, NotADirectoryError, FileNotFoundError, PermissionError) as error:
        raise BadInput(f"cannot make the folder {runs}: {error.strerror}; choose another --logdir") from None
    stamp = time.strftime("%Y_%m_%d_%H_%M_%S")
    run, later = runs / stamp, itertools.count(2)
    while True:
        try:
            run.mkdir()
        except FileExistsError:
            run = runs / f"{stamp}_{next(later)}"
        else:
            return run
