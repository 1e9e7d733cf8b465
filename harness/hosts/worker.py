"""Runs a generator function in a process of its own, cut off from the network, and streams its values back.

The worker ends, with all that it started, when its standard input closes. That is how it is stopped, and it also
happens when the harness is killed outright.
"""

import _thread
import contextlib
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any, NoReturn, TypeVar

from harness.errors import MachineError, ProfmatrixError
from harness.hosts.deadline import Deadline
from harness.hosts.isolation import adopt_orphans, leave_network
from harness.hosts.leftovers import sweep
from harness.hosts.output import decisive_line
from harness.hosts.process import descendants, kill_all
from harness.hosts.variables import OWNER

T = TypeVar("T")

GRACE = 3.0
"""Seconds that a stopped worker gets to clean up."""


class Workers:
    """Starts workers from any thread, and can stop them all."""

    def __init__(self, owner: str, *, namespaces: bool) -> None:
        self._owner = owner
        self._namespaces = namespaces
        self._running: set[subprocess.Popen[bytes]] = set()
        self._guard = threading.Lock()
        self.stopping = threading.Event()

    def stream(self, work: Callable[[], Iterator[T]], folder: Path, *, limit: float, network: bool) -> Iterator[T]:
        """`work` must pickle. `limit` is a last resort, in seconds, above the limits that the work sets itself."""
        owner, log = f"{self._owner}/{folder.name}", folder / "worker.log"
        child = self._start(owner, log, isolated=self._namespaces and not network)
        assert child.stdin is not None
        assert child.stdout is not None
        finished = False
        try:
            pickle.dump((work, limit), child.stdin)
            child.stdin.flush()
            while (message := pickle.load(child.stdout))[0] == "value":
                yield message[1]
            if message[0] == "raised":
                raise message[1]
            finished = True
        except (EOFError, BrokenPipeError, pickle.UnpicklingError) as error:
            said = decisive_line(log.read_text(encoding="utf-8", errors="replace"))
            raise MachineError(f"a worker of the harness died (code {child.wait()}) {said}".strip()) from error
        finally:
            self._reap(child)
            if not finished:
                sweep(owner)

    def stop(self) -> None:
        with self._guard:
            self.stopping.set()
            for child in self._running:
                _close(child.stdin)

    def _start(self, owner: str, log: Path, *, isolated: bool) -> "subprocess.Popen[bytes]":
        variables = {**os.environ, OWNER: owner}
        variables.pop("PYTHONDONTWRITEBYTECODE", None)
        with self._guard, log.open("wb") as errors:
            if self.stopping.is_set():
                raise MachineError("the run was stopped")
            child = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, "isolated" if isolated else "open"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                env=variables,
                start_new_session=True,
            )
            self._running.add(child)
        return child

    def _reap(self, child: "subprocess.Popen[bytes]") -> None:
        _close(child.stdin)
        try:
            child.wait(GRACE + 1)
        except subprocess.TimeoutExpired:
            kill_all(descendants(child.pid))
            child.kill()
            child.wait()
        _close(child.stdout)
        with self._guard:
            self._running.discard(child)


def _close(pipe: IO[bytes] | None) -> None:
    with contextlib.suppress(OSError, ValueError):
        if pipe:
            pipe.close()


def _serve(*, isolated: bool) -> NoReturn:
    if isolated and not leave_network():
        sys.exit("could not enter a network namespace")
    adopt_orphans()
    orders, replies = _take_pipes()
    work, limit = pickle.load(orders)

    def reply(kind: str, value: Any = None) -> None:
        replies.write(pickle.dumps((kind, value)))
        replies.flush()

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    threading.Thread(target=_stop_after, args=(orders.read,), daemon=True).start()
    threading.Thread(target=_stop_after, args=(lambda: _outlast(limit),), daemon=True).start()
    try:
        for value in work():
            reply("value", value)
        kill_all(descendants(os.getpid()))
        reply("done")
    except ProfmatrixError as error:
        reply("raised", error)
    except Exception as error:
        traceback.print_exc()
        reply("raised", MachineError(f"a fault in the harness or the scenario: {type(error).__name__}: {error}"))
    finally:
        _leave()


def _take_pipes() -> tuple[IO[bytes], IO[bytes]]:
    """Move the pipes off the standard streams, so that a stray `print` or `input` cannot garble them."""
    orders, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    return orders, replies


def _outlast(limit: float) -> None:
    with contextlib.suppress(ProfmatrixError):
        Deadline(limit).wait_for(lambda: None, "the work", interval=0.5)
    print(f"error: the work outlasted its own time limits, and was stopped after {limit:g} s", file=sys.stderr)


def _stop_after(wait: Callable[[], object]) -> None:
    wait()
    if sys.platform == "win32":
        _thread.interrupt_main()
    else:
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)  # Unlike the above, it wakes a read.
    time.sleep(GRACE)
    _leave()


def _leave() -> NoReturn:
    try:
        kill_all(descendants(os.getpid()))
    finally:
        os._exit(0)


if __name__ == "__main__":
    _serve(isolated=sys.argv[1] == "isolated")
