"""Runs a Windows environment in a Wine prefix of its own, so that jobs share no server, registry or process."""

import tempfile
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from pathlib import Path, PureWindowsPath

from harness.hosts.leftovers import remove_folder
from harness.hosts.process import Process
from harness.hosts.wine.prefix import ensure_template, fill_prefix
from harness.hosts.wine.programs import find_wine
from harness.hosts.wine.server import Server
from harness.model import Environment

_OVERRIDES = (
    "services.exe,explorer.exe=d",  # Python needs neither drivers nor a desktop, and they slow every start.
    "ucrtbase=n,b",  # The interpreter's own copy: Wine's lacks functions that NumPy 2 calls.
)
_USER_BASE = "packages"


class WineHost:
    def __init__(self, environment: Environment, workdir: Path) -> None:
        assert environment.python is not None, "an image runs on an ImageHost"
        self.environment = environment
        self.workdir = workdir
        self._python = environment.python
        # With drives of their own, what the cache and work folders are called never shows in a Windows path.
        self._drives = {"W:": workdir, "P:": self._python.parent, "Z:": Path("/")}
        wine = find_wine()
        template = ensure_template(wine)
        with ExitStack() as cleanup:
            prefix = Path(tempfile.mkdtemp(prefix="wine-", dir=workdir))
            cleanup.callback(remove_folder, prefix)
            fill_prefix(prefix, template, self._drives)
            _link_packages(environment, prefix / "drive_c" / _USER_BASE)
            self._server = cleanup.enter_context(closing(Server(wine, prefix, overrides=_OVERRIDES)))
            self._cleanup = cleanup.pop_all()

    def python(
        self,
        args: Sequence[str],
        *,
        name: str,
        log: Path,
        env: Mapping[str, str] | None = None,
        cwd: Path | None = None,
    ) -> Process:
        variables = {
            "WINEPATH": r"P:\;P:\Library\bin",
            "PYTHONNOUSERSITE": "",
            "PYTHONUSERBASE": rf"C:\{_USER_BASE}",
            **(env or {}),
        }
        argv = [rf"P:\{self._python.name}", *args]
        return self._server.run(argv, name=name, log=log, env=variables, cwd=cwd or self.workdir)

    def path(self, path: Path) -> str:
        drive, root = next((drive, root) for drive, root in self._drives.items() if path.is_relative_to(root))
        return str(PureWindowsPath(f"{drive}\\", *path.relative_to(root).parts))

    def reach(self, port: int) -> int:
        return port

    def close(self) -> None:
        self._cleanup.close()


def _link_packages(environment: Environment, user_base: Path) -> None:
    """Make the packages the user site. Unlike PYTHONPATH, it follows the standard library and its .pth files run."""
    assert environment.site_packages is not None
    major, minor, *_ = (environment.lock.record.python or "").split(".")
    site = user_base / f"Python{major}{minor}" / "site-packages"
    site.parent.mkdir(parents=True)
    site.symlink_to(environment.site_packages)
