"""Finds the names, folders and secrets that belong to this machine."""

import os
import re
import socket
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote, urlsplit

from harness.files import cache_folder

PUBLIC_HOSTS = frozenset({"pypi.org", "test.pypi.org", "files.pythonhosted.org", "conda.anaconda.org", "github.com"})

_INDEX_VARIABLE = re.compile(
    r"(UV|PIP|CONDA|MAMBA|PROFMATRIX)_.*(INDEX|LINKS|MIRROR|CHANNEL).*|.*_PROXY", re.IGNORECASE
)
_SECRET_VARIABLE = re.compile(r"(^|_)(TOKEN|SECRET|PASSWORD|PASSWD|(API|ACCESS|PRIVATE)_?KEY)($|_)", re.IGNORECASE)
_ADDRESS = re.compile(r"https?://[^\s\"',]+")
_SHORTEST_SECRET = 8


@dataclass(frozen=True, kw_only=True)
class Private:
    homes: tuple[str, ...] = ()
    caches: tuple[str, ...] = ()
    temporaries: tuple[str, ...] = ()
    host_names: tuple[str, ...] = ()
    index_hosts: tuple[str, ...] = ()
    secrets: tuple[str, ...] = ()


def find_private() -> Private:
    home = Path(os.path.expanduser("~"))  # noqa: PTH111 - Path.home() raises for a user who has no home.
    hosts, secrets = set(), {value for name, value in os.environ.items() if _SECRET_VARIABLE.search(name)}
    for address in _index_addresses(home):
        with suppress(ValueError):
            parts = urlsplit(address)
            secrets |= {parts.password or "", unquote(parts.password or "")}
            # On loopback only the port tells an index from a viewer.
            local = parts.hostname in ("localhost", "127.0.0.1", "::1")
            hosts.add((parts.port and parts.netloc.rpartition("@")[2] if local else parts.hostname) or "")
    name = socket.gethostname()
    return Private(
        homes=_spellings(home),
        caches=_spellings(cache_folder()),
        temporaries=_spellings(Path(tempfile.gettempdir())),
        host_names=tuple({name, name.partition(".")[0]} - {"", "localhost"}),
        index_hosts=tuple(hosts - PUBLIC_HOSTS - {""}),
        secrets=tuple(secret for secret in secrets if len(secret) >= _SHORTEST_SECRET),
    )


def _spellings(folder: Path) -> tuple[str, ...]:
    return tuple({str(path) for path in (folder, folder.resolve()) if path.is_absolute() and path.parent != path})


def _index_addresses(home: Path) -> list[str]:
    texts = [value for name, value in os.environ.items() if _INDEX_VARIABLE.fullmatch(name)]
    folders = [Path("/etc"), home / ".config", *_paths_in("XDG_CONFIG_HOME", "APPDATA", "PROGRAMDATA")]
    files = [folder / name for folder in folders for name in ("uv/uv.toml", "pip.conf", "pip/pip.conf", "pip/pip.ini")]
    files += [
        Path("uv.toml"),
        home / ".pip/pip.conf",
        home / ".condarc",
        *_paths_in("UV_CONFIG_FILE", "PIP_CONFIG_FILE"),
    ]
    for file in files:
        with suppress(OSError):
            lines = file.read_text(encoding="utf-8", errors="replace").splitlines()
            texts += [line for line in lines if not line.lstrip().startswith(("#", ";"))]
    return _ADDRESS.findall("\n".join(texts))


def _paths_in(*variables: str) -> list[Path]:
    return [Path(value) for name in variables if (value := os.environ.get(name))]
