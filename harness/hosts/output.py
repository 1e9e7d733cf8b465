"""A child's output, bounded in memory and on disk, and the line in it that matters."""

import os
import re
import threading
from pathlib import Path
from typing import IO

from harness.text import one_line, without_ansi

KEPT_BYTES = 256 * 1024
"""From each end of the output."""

_EXCEPTION = re.compile(r"^(?:[A-Za-z_][\w.]*\.)?[A-Za-z_]\w*(?:Error|Exception|NotFound|Conflict)(?::|$)")
_FATAL = re.compile(r"^F\d{4} |: F [\w/.]+:\d+\]|^Fatal Python error|^terminate called|Check failed|^(?i:error):")
_MACHINE = re.compile(
    r"No space left on device|Disk quota exceeded|not enough space on the disk|File too large|Input/output error"
    r"|Cannot allocate memory|^[\w.]*MemoryError|std::bad_alloc|paging file is too small|failed to map segment"
    r"|Too many open files|can't start new thread|pthread_create\S* failed|[Aa]ddress already in use"
    r"|instructions, but these aren't available on your machine",
    re.MULTILINE,
)


class BoundedLog:
    """Keeps the start and the end of a stream. The start reaches the file at once, and the end on `close`."""

    def __init__(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self._file = path.open("ab", buffering=0)
        self._head = bytearray()
        self._tail = bytearray()
        self._dropped = 0
        self._guard = threading.Lock()
        self.failure: OSError | None = None
        """Set where the file could not be written."""

    def write(self, chunk: bytes) -> None:
        with self._guard:
            room = KEPT_BYTES - len(self._head)
            self._head += chunk[:room]
            self._save(chunk[:room])
            self._tail += chunk[room:]
            if (excess := len(self._tail) - KEPT_BYTES) > 0:
                del self._tail[:excess]
                self._dropped += excess

    def follow(self, pipe: IO[bytes]) -> threading.Thread:
        """Copy from `pipe` until it ends, and then close it."""

        def copy() -> None:
            with pipe:
                while chunk := os.read(pipe.fileno(), 65536):
                    self.write(chunk)

        pump = threading.Thread(target=copy, daemon=True)
        pump.start()
        return pump

    def text(self) -> str:
        with self._guard:
            return (self._head + self._end()).decode("utf-8", "replace")

    def close(self) -> None:
        with self._guard:
            self._save(self._end())
            self._file.close()

    def _end(self) -> bytes:
        gap = f"\n[{self._dropped} bytes left out]\n".encode() if self._dropped else b""
        return gap + self._tail

    def _save(self, data: bytes) -> None:
        if data and not self._file.closed:
            try:
                self._file.write(data)
            except OSError as error:
                self.failure = error


def decisive_line(output: str) -> str:
    """The last exception in `output`, else its first fatal line, else its last line."""
    lines = [line for line in without_ansi(output).splitlines() if line.strip()]
    for number in reversed(range(len(lines))):
        if _EXCEPTION.match(lines[number]):
            # Some exceptions start their message on the next line.
            bare = lines[number].rstrip().endswith(":")
            return one_line(" ".join(lines[number : number + 1 + bare]))
    return one_line(next((line for line in lines if _FATAL.search(line)), lines[-1] if lines else ""))


def machine_fault(output: str) -> str | None:
    """The line of `output` that shows the machine running out of something, if there is one."""
    return next((one_line(line) for line in output.splitlines() if _MACHINE.search(line)), None)
