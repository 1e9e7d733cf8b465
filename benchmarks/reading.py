"""The row for `inspect`, beside TensorFlow's own protos."""

import json
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path

from google.protobuf.wrappers_pb2 import BytesValue

from benchmarks.downloads import Downloads
from benchmarks.figures import Figures, Sample
from benchmarks.lab import PROFMATRIX, Command, Lab
from benchmarks.work import Work, stacks_named, write_matrix
from harness.envs.store import EnvStore
from harness.traces.schema import message

_STACK = "tf-2.15"
_OP = "MatMul"
_COUNTER = Path(__file__).parent / "plain" / "probes" / "count_with_tensorflow.py"


class Reading:
    def __init__(self, lab: Lab, downloads: Downloads, figures: Figures, work: Work, repeat: int) -> None:
        self._lab = lab
        self._cache = downloads.empty_cache()
        self._figures = figures
        self._work = work
        self._repeat = repeat
        self._files: dict[int, Path] = {}

    def inspect(self) -> None:
        for size in self._work.megabytes:
            ours, theirs = f"inspect/{size}MB/harness", f"inspect/{size}MB/tensorflow"
            if any(len(self._figures.samples.get(side, ())) < self._repeat for side in (ours, theirs)):
                self._figures.forget([ours, theirs])  # Earlier samples read another capture, with other counts.
            for times in range(1, self._repeat + 1):
                self._figures.take(ours, partial(self._ours, size), times)
                self._figures.take(theirs, partial(self._theirs, size), times)
            self._figures.check_agreement(ours, theirs)

    @cached_property
    def _capture(self) -> bytes:
        """Making it also compiles TensorFlow's modules, which the other side is about to import."""
        folder = self._lab.new_folder()
        matrix = write_matrix(folder / "matrix.yaml", [(_STACK, _STACK)])
        command = [*PROFMATRIX, "run", f"--matrix={matrix}", f"--out={folder / 'out'}"]
        self._lab.time(command, env={"PROFMATRIX_CACHE": str(self._cache)})
        [path] = folder.rglob("*.xplane.pb")
        return path.read_bytes()

    def _file(self, megabytes: int) -> Path:
        if megabytes not in self._files:
            self._files[megabytes] = path = self._lab.new_folder() / "host.xplane.pb"
            path.write_bytes(lengthened(self._capture, megabytes * 10**6))
        return self._files[megabytes]

    def _ours(self, megabytes: int) -> Sample:
        return self._count([*PROFMATRIX, "inspect", self._file(megabytes), "--expect-op", _OP, "--json"])

    def _theirs(self, megabytes: int) -> Sample:
        path, store = self._file(megabytes), EnvStore(self._cache)
        with store.use(store.resolve(stacks_named([_STACK])[_STACK])) as environment:
            return self._count([str(environment.python), _COUNTER, path, _OP])

    def _count(self, command: Command) -> Sample:
        sample, output = self._lab.time(command, isolated=True)
        said = json.loads(output.read_bytes())
        return replace(sample, answers={key: str(said[key]) for key in ("verdict", "events")})


def lengthened(capture: bytes, size: int) -> bytes:
    """An xplane file of about `size` bytes, in which each line's events come again and again."""
    space = message("XSpace").FromString(capture)
    planes = [message("XPlaneTables").FromString(plane.SerializeToString()) for plane in space.planes]
    times = round(size / sum(len(line) for plane in planes for line in plane.lines))
    for plane in planes:
        plane.lines[:] = [line * times for line in plane.lines]  # Joining encoded messages joins their lists.
    del space.planes[:]
    # A BytesValue is encoded as field 1, which in an XSpace is a plane.
    parts = [BytesValue(value=plane.SerializeToString()).SerializeToString() for plane in planes]
    return b"".join([*parts, space.SerializeToString()])
