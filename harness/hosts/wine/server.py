"""One prefix's wineserver, and the Windows programs that run on it."""

import contextlib
import re
import signal
from collections.abc import Mapping, Sequence
from pathlib import Path

import psutil

from harness.errors import MachineError, TimeUp
from harness.hosts.deadline import Deadline
from harness.hosts.process import LocalProcess, Process, kill_all
from harness.hosts.variables import clean_variables
from harness.hosts.wine.programs import Wine
from harness.text import one_line

PATIENCE = 30.0
"""Seconds for the server to start or to stop."""

# Wine would otherwise offer to download .NET and a browser, wait in a debugger, and write the user's desktop menus.
_NEVER_LOADED = "mscoree,mshtml,winedbg.exe,winemenubuilder.exe=d"
_WINE_FAULT = re.compile(r"^wine(?: client error|: .*(?:unimplemented function|could not load kernel32)).*", re.M)


class Server:
    """Runs as our own child rather than as Wine's daemon, so that its death is seen and it ends with its job."""

    def __init__(self, wine: Wine, prefix: Path, *, overrides: Sequence[str] = ()) -> None:
        self._wine = wine
        self._prefix = prefix
        self._variables = clean_variables(prefix) | {
            "USER": "profmatrix",  # It names the profile folder, which a template and its copies must agree on.
            "WINEPREFIX": str(prefix),
            "WINEDEBUG": "-all",
            "WINEDLLOVERRIDES": ";".join([_NEVER_LOADED, *overrides]),
        }
        self._programs: list[Process] = []
        self._process = LocalProcess(
            [wine.server, "--foreground", "--persistent"],
            name="wineserver",
            log=prefix / "wineserver.log",
            env=self._variables,
            cwd=prefix,
        )

    def run(self, argv: Sequence[str], *, name: str, log: Path, env: Mapping[str, str], cwd: Path) -> Process:
        try:
            # A program that finds no server starts one of its own.
            Deadline(PATIENCE).wait_for(self._listening, "wineserver to start", interval=0.01)
        except TimeUp as late:
            raise MachineError(str(late)) from late
        variables = {**self._variables, **env}
        program = _Program(self, [self._wine.loader, *argv], name=name, log=log, env=variables, cwd=cwd)
        self._programs.append(program)
        return program

    def is_alive(self) -> bool:
        return self._process.poll() is None

    def check_alive(self) -> None:
        if not self.is_alive():
            raise MachineError(f"Wine's server stopped: {self._process.last_words()}")

    def save_registry(self) -> None:
        """The server writes it out as it ends."""
        self.check_alive()
        psutil.Process(self._process.pid).send_signal(signal.SIGTERM)
        self._process.wait(Deadline(PATIENCE))

    def close(self) -> None:
        while self._programs:
            self._programs.pop().stop()
        self._process.stop()
        end_all_in(self._prefix)

    def _listening(self) -> bool | None:
        self.check_alive()
        with contextlib.suppress(psutil.Error):
            return any(each.laddr for each in psutil.Process(self._process.pid).net_connections("unix")) or None
        return None


def end_all_in(prefix: Path) -> None:
    """Wine detaches the programs that it starts, so only their variables tell whose they are."""
    kill_all(each for each in psutil.process_iter() if _prefix_of(each) == str(prefix))


def _prefix_of(process: psutil.Process) -> str | None:
    try:
        return process.environ().get("WINEPREFIX")
    except (psutil.Error, OSError):
        return None


class _Program(LocalProcess):
    def __init__(
        self, server: Server, argv: Sequence[str], *, name: str, log: Path, env: Mapping[str, str], cwd: Path
    ) -> None:
        super().__init__(argv, name=name, log=log, env=env, cwd=cwd)
        self._server = server

    def poll(self) -> int | None:
        if not self._server.is_alive():
            self._child.kill()  # Without its server, a program waits for good or exits with any code.
        return super().poll()

    def blame_machine(self) -> None:
        self._server.check_alive()
        super().blame_machine()
        if fault := _WINE_FAULT.search(self.output()):
            raise MachineError(f"this Wine cannot run {self.name}: {one_line(fault[0])}")
