"""The harness's own process: how it is told to stop, and how it reads file names."""

import contextlib
import math
import os
import signal
import sys
import time
from collections.abc import Iterator

_STOP_SIGNALS = ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK")
_TIME_TO_CLEAN_UP = 10.0


@contextlib.contextmanager
def interruptible() -> Iterator[None]:
    """Every request to stop raises KeyboardInterrupt, except while the clean-up after an earlier one is young."""
    last = -math.inf

    def interrupt(*_: object) -> None:
        nonlocal last
        if time.monotonic() - last > _TIME_TO_CLEAN_UP:
            last = time.monotonic()
            raise KeyboardInterrupt

    with contextlib.ExitStack() as restore:
        for number in (getattr(signal, name) for name in _STOP_SIGNALS if hasattr(signal, name)):
            if signal.getsignal(number) != signal.SIG_IGN:  # As under nohup.
                restore.callback(signal.signal, number, signal.signal(number, interrupt))
        yield


def restart_in_utf8() -> None:
    """Code under test always reads file names as UTF-8. Under an older locale it would look for other folders."""
    if sys.getfilesystemencoding() != "utf-8" and "utf8" not in sys._xoptions:
        variables = {"PYTHONIOENCODING": sys.stdout.encoding, **os.environ, "PYTHONUTF8": "1"}
        os.execve(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]], variables)
