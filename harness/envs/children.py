"""The helper programs that building needs: bounded in time and output, and ended on demand."""

import contextlib
import os
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from harness.errors import MachineError

_KEPT_BYTES = 256 * 1024
_MOST_BYTES = 64 * 1024 * 1024


@dataclass(frozen=True, kw_only=True)
class Finished:
    code: int
    output: str
    """The end of both streams."""


class Children:
    def __init__(self) -> None:
        self.cancelled = False
        """Once set, running children are ended and no other starts."""

    def run(
        self,
        argv: Sequence[str | Path],
        *,
        seconds: float,
        env: Mapping[str, str] | None = None,
        cwd: Path | None = None,
    ) -> Finished:
        """Raises OSError where the program cannot start."""
        if self.cancelled:
            raise MachineError("interrupted")
        with tempfile.TemporaryFile() as log:
            child = subprocess.Popen(argv, stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=env, cwd=cwd)
            try:
                code = self._wait(child, Path(argv[0]).name, log, seconds)
            finally:
                _end(child)
            log.seek(max(0, log.seek(0, os.SEEK_END) - _KEPT_BYTES))
            return Finished(code=code, output=log.read().decode("utf-8", "replace").replace("\r\n", "\n"))

    def _wait(self, child: subprocess.Popen[bytes], name: str, log: IO[bytes], seconds: float) -> int:
        end = time.monotonic() + seconds
        while (code := child.poll()) is None:
            if self.cancelled:
                raise MachineError("interrupted")
            if time.monotonic() > end:
                raise MachineError(f"{name} did not finish in {seconds:g} s")
            if os.fstat(log.fileno()).st_size > _MOST_BYTES:
                raise MachineError(f"{name} printed without end")
            time.sleep(0.005)
        return code


def _end(child: subprocess.Popen[bytes]) -> None:
    if child.poll() is None:
        import psutil

        with contextlib.suppress(psutil.Error):
            for descendant in psutil.Process(child.pid).children(recursive=True):
                with contextlib.suppress(psutil.Error):
                    descendant.kill()
        child.kill()
        child.wait()
