"""Reads the settings of pip and of uv from where those tools look for them."""

import configparser
import os
import sys
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from harness.errors import BadInput


def pip_settings() -> dict[str, str]:
    """What `pip install` would go by, under the names of its long options."""
    sections: dict[str, dict[str, str]] = {"global": {}, "install": {}}
    for path in _pip_files():
        parser = configparser.RawConfigParser(strict=False)
        try:
            parser.read(path, encoding="utf-8-sig")
        except (configparser.Error, UnicodeError):
            # The parser's own message quotes the line, which may hold a password.
            raise BadInput(f"{path} is not a valid pip configuration file") from None
        for name in filter(parser.has_section, sections):
            sections[name] |= {_option(key): value for key, value in parser.items(name)}
    variables = {_option(name[4:]): value for name, value in os.environ.items() if name.startswith("PIP_") and value}
    return sections["global"] | sections["install"] | variables


def uv_settings() -> dict[str, Any]:
    """What `uv pip` would take from its files. Lists are joined, the nearest file first."""
    merged: dict[str, Any] = {}
    for path in _uv_files():
        table = _uv_table(path) or {}
        for key, value in [*table.get("pip", {}).items(), *table.items()]:
            if isinstance(value, list):
                merged[key] = [*merged.get(key, []), *(_anchored(key, each, path.parent) for each in value)]
            else:
                merged.setdefault(key, _anchored(key, value, path.parent))
    return merged


def is_on(value: object) -> bool:
    return str(value).lower() in ("1", "true", "yes", "on")


def _option(key: str) -> str:
    return key.lower().replace("_", "-")


def _pip_files() -> list[Path]:
    """The weakest first."""
    chosen = os.environ.get("PIP_CONFIG_FILE")
    if chosen == os.devnull:
        return []
    home = Path.home()
    if sys.platform == "win32":
        name, system, user = "pip.ini", [_system_folder() / "pip"], [home / "pip", _user_folder() / "pip"]
    else:
        shared = os.environ.get("XDG_CONFIG_DIRS") or "/etc/xdg"
        name, system = "pip.conf", [*(Path(each, "pip") for each in shared.split(os.pathsep)), Path("/etc")]
        user = [home / ".pip", _user_folder() / "pip"]
    if sys.platform == "darwin":
        system.append(Path("/Library/Application Support/pip"))
        user.append(home / "Library/Application Support/pip")
    if chosen and Path(chosen).exists():
        return [*(folder / name for folder in (*system, Path(sys.prefix))), Path(chosen)]
    return [folder / name for folder in (*system, *user, Path(sys.prefix))]


def _uv_files() -> Iterator[Path]:
    """The strongest first."""
    if chosen := os.environ.get("UV_CONFIG_FILE"):
        yield Path(chosen).absolute()
    elif not is_on(os.environ.get("UV_NO_CONFIG")):
        here = Path.cwd()
        nearby = (folder / name for folder in (here, *here.parents) for name in ("uv.toml", "pyproject.toml"))
        if project := next((path for path in nearby if _uv_table(path) is not None), None):
            yield project
        yield _user_folder() / "uv" / "uv.toml"
        yield _system_folder() / "uv" / "uv.toml"


def _uv_table(path: Path) -> dict[str, Any] | None:
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError:
        return None
    except ValueError as error:
        if path.name == "pyproject.toml":
            return None
        raise BadInput(f"{path} is not a valid uv configuration file: {error}") from None
    return table.get("tool", {}).get("uv") if path.name == "pyproject.toml" else table


def _anchored(key: str, value: object, folder: Path) -> object:
    """uv reads a relative path from the folder of the file that holds it."""
    if key == "index" and isinstance(value, dict):
        return value | {"url": _anchored("index-url", value.get("url"), folder)}
    is_place = key in ("index-url", "extra-index-url", "find-links", "cache-dir")
    return str(folder / value) if is_place and isinstance(value, str) and "://" not in value else value


def _user_folder() -> Path:
    return Path(os.environ.get("APPDATA" if sys.platform == "win32" else "XDG_CONFIG_HOME") or Path.home() / ".config")


def _system_folder() -> Path:
    return Path(os.environ.get("PROGRAMDATA", "C:/ProgramData") if sys.platform == "win32" else "/etc")
