"""A child process with a bounded log, which can be ended together with all that it started."""

import contextlib
import os
import signal
import subprocess
import sys
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Self

import psutil

from harness.errors import MachineError
from harness.hosts.deadline import Deadline
from harness.hosts.output import BoundedLog, decisive_line, machine_fault

# Nothing under test sends these to itself: they come from the kernel's memory killer, an operator or a shutdown.
OUTSIDE_SIGNALS = {1: "SIGHUP", 2: "SIGINT", 9: "SIGKILL", 15: "SIGTERM", 25: "SIGXFSZ"}


class Process(ABC):
    """A running program on any host. As a context manager, it is ended on the way out."""

    def __init__(self, name: str, log: Path) -> None:
        self.name = name
        self._log = BoundedLog(log)
        self._ended_by_us = False

    @abstractmethod
    def poll(self) -> int | None:
        """The exit code, negative for a signal, or None while it runs. With a code, the output is complete."""

    @abstractmethod
    def _end(self) -> None:
        """End the program and all that it started."""

    def wait(self, deadline: Deadline) -> int:
        """Raises TimeUp, with the program still running, where the deadline passes first."""
        return deadline.wait_for(self.poll, f"{self.name} to finish", interval=0.02)

    def stop(self) -> None:
        self._ended_by_us = self._ended_by_us or self.poll() is None
        self._end()
        self._log.close()

    def output(self) -> str:
        return self._log.text()

    def blame_machine(self) -> None:
        """Raise MachineError if the machine is why the program failed. Call it before giving a failure a verdict."""
        code = self.poll()
        if code is not None and -code in OUTSIDE_SIGNALS and not self._ended_by_us:
            raise MachineError(f"{self.name} was ended from outside ({OUTSIDE_SIGNALS[-code]}), perhaps for memory")
        if fault := machine_fault(self.output()) or self._log.failure:
            raise MachineError(f"{self.name} failed because of this machine: {fault}")

    def last_words(self) -> str:
        """One line on how the program ended."""
        code, line = self.poll(), decisive_line(self.output())
        if code is not None and code < 0:
            how = next((each.name for each in signal.Signals if each == -code), f"signal {-code}")
            return f"{self.name} died of {how}" + (f": {line}" if line else "")
        return line or f"{self.name} ended with code {code} and printed nothing"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()


class LocalProcess(Process):
    """A child of this process, in a process group of its own."""

    def __init__(self, argv: Sequence[str], *, name: str, log: Path, env: Mapping[str, str], cwd: Path) -> None:
        super().__init__(name, log)
        try:
            self._child = subprocess.Popen(
                argv,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                env=env,
                cwd=cwd,
                start_new_session=True,
            )
        except OSError as error:
            self._log.close()
            raise MachineError(f"could not start {name}: {error}") from error
        self.pid = self._child.pid
        self._drained = False
        assert self._child.stdout is not None
        self._pump = self._log.follow(self._child.stdout)

    def poll(self) -> int | None:
        code = self._child.poll()
        if code is not None and not self._drained:
            self._pump.join(1)  # A grandchild may hold the pipe open.
            self._drained = True
        return code

    def _end(self) -> None:
        if self._child.poll() is None:
            kill_all(descendants(self.pid))
            self._child.kill()
        if sys.platform != "win32":
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self.pid, signal.SIGKILL)
        self._child.wait()
        self.poll()


def descendants(pid: int) -> list[psutil.Process]:
    try:
        return psutil.Process(pid).children(recursive=True)
    except psutil.Error:
        return []


def kill_all(processes: Iterable[psutil.Process]) -> None:
    for process in processes:
        with contextlib.suppress(psutil.Error):
            process.kill()
