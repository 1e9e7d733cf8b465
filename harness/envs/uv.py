"""Runs uv with the user's package sources and none of their other settings."""

import contextlib
import html
import json
import os
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, timedelta
from functools import cached_property
from pathlib import Path
from urllib.parse import quote

from harness.envs.children import Children
from harness.envs.failures import failure_of
from harness.envs.locking import work_folder
from harness.envs.releases import Index
from harness.envs.sources import Source
from harness.errors import MachineError
from harness.model import Platform, Stage

_SECONDS = 3600
_KEPT_SETTINGS = re.compile(
    r"UV_(CACHE_DIR|HTTP_\w+|CONCURRENT_\w+|NATIVE_TLS|SYSTEM_CERTS|OFFLINE|KEYRING_PROVIDER|CREDENTIALS_DIR)"
)
# A package's build is code under test: it gets no token, and nothing that steers Python or an installer.
_DROPPED = re.compile(
    r"^(UV_|PIP_|PYTHON|CONDA_|TF_|VIRTUAL_ENV|SETUPTOOLS_|RUST_LOG|LC_|LANG)|TOKEN|SECRET|PASSW|CREDENTIAL|_KEY", re.I
)


@dataclass(frozen=True, kw_only=True)
class Aim:
    """What to resolve or install for."""

    python: Path
    """On this machine, even for Windows wheels, since it builds source packages."""
    platform: Platform
    day: date | None
    exempt: Collection[str] = ()

    @property
    def cutoff(self) -> str | None:
        return f"{self.day + timedelta(days=1)}T00:00:00Z" if self.day else None


@dataclass(frozen=True, kw_only=True)
class Wishes:
    """Lines of requirements files."""

    packages: Sequence[str]
    overrides: Sequence[str] = ()
    excludes: Sequence[str] = ()
    preferred: Mapping[str, str] = field(default_factory=dict)
    """Versions to keep wherever the rest allows."""


class Uv:
    def __init__(self, cache: Path, index: Index, children: Children) -> None:
        self._work = cache / "work"
        self._index = index
        self._children = children

    def resolve(self, wishes: Wishes, aim: Aim, *, refresh: Collection[str] = ()) -> dict[str, str]:
        """The version of each package. One that is given as a file has its address instead."""
        preferred = [f"{name}=={version}" for name, version in wishes.preferred.items()]
        args = ["pip", "compile", "in.txt", "--output-file=out.txt", "--no-header", "--no-annotate", "--quiet"]
        args += ["--overrides=overrides.txt"] * bool(wishes.overrides) + ["--excludes=not.txt"] * bool(wishes.excludes)
        args += [f"--refresh-package={name}" for name in refresh]
        files = {"in": wishes.packages, "overrides": wishes.overrides, "not": wishes.excludes, "out": preferred}
        with self._workplace(aim, files) as (folder, aiming):
            self._run_twice([*args, *aiming], folder, Stage.RESOLVE)
            text = (folder / "out.txt").read_text(encoding="utf-8")
        return dict(re.findall(r"^([a-z0-9][\w.-]*)(?:==| @ )(\S+)", text, re.MULTILINE))

    def make_venv(self, python: Path, root: Path) -> None:
        # A second try must not stop at what the first one left, which would hide why both failed.
        args = ["venv", "--no-config", "--no-project", "--allow-existing", f"--python={python}", str(root)]
        self._run_twice(args, root, Stage.INSTALL)

    def install(self, pins: Sequence[str], aim: Aim, *, target: Path | None = None, offline: bool = False) -> None:
        args = ["pip", "install", "--requirements=in.txt", "--no-deps", "--link-mode=hardlink"]
        args += [f"--target={target}"] * bool(target) + ["--offline"] * offline
        with self._workplace(aim, {"in": pins}) as (folder, aiming):
            self._run([*args, *aiming], folder, Stage.INSTALL)

    @cached_property
    def cache_folder(self) -> Path:
        return Path(self._run(["cache", "dir", "--no-config"], None, Stage.INSTALL).strip().splitlines()[-1]).absolute()

    def _run_twice(self, args: list[str], folder: Path, stage: Stage) -> None:
        try:
            self._run(args, folder, stage)
        except MachineError:
            self._run(args, folder, stage)

    def _run(self, args: list[str], folder: Path | None, stage: Stage) -> str:
        from uv import find_uv_bin

        done = self._children.run([find_uv_bin(), *args], seconds=_SECONDS, env=self._variables, cwd=folder)
        if done.code:
            raise failure_of(done.code, self._index.sources.redact(done.output), stage)
        return done.output

    @cached_property
    def _variables(self) -> dict[str, str]:
        sources = self._index.sources
        kept = {k: v for k, v in os.environ.items() if _KEPT_SETTINGS.fullmatch(k) or not _DROPPED.search(k)}
        variables = {**sources.variables, **kept}
        for name in variables.keys() & {"UV_CACHE_DIR", "SSL_CERT_FILE", "SSL_CLIENT_CERT"}:
            variables[name] = variables[name] and str(Path(variables[name]).expanduser().absolute())
        for number, source in enumerate(sources.indexes):
            if source.login:
                variables[f"UV_INDEX_I{number}_USERNAME"], variables[f"UV_INDEX_I{number}_PASSWORD"] = source.login
        plain = {"NO_COLOR": "1", "UV_NO_WRAP": "1", "UV_NO_PROGRESS": "1", "LC_ALL": "C.UTF-8"}
        return variables | plain | {"UV_PYTHON_DOWNLOADS": "never"}

    @contextlib.contextmanager
    def _workplace(self, aim: Aim, files: Mapping[str, Sequence[str]]) -> Iterator[tuple[Path, list[str]]]:
        """A private folder with the input files, and the options that apply the aim."""
        with work_folder(self._work) as folder:
            for stem, lines in files.items():
                (folder / f"{stem}.txt").write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
            (folder / "uv.toml").write_text(self._configuration(), encoding="utf-8")
            args = ["--config-file=uv.toml", f"--python={aim.python}", *self._link_options(aim, folder)]
            args += ["--python-platform=x86_64-pc-windows-msvc"] * (aim.platform == "windows")
            if aim.cutoff:
                args += [f"--exclude-newer={aim.cutoff}", *(f"--exclude-newer-package={n}=false" for n in aim.exempt)]
            yield folder, args

    def _configuration(self) -> str:
        sources = self._index.sources
        lines = [
            f"no-index = {json.dumps(not sources.indexes)}",
            f"index-strategy = {json.dumps(sources.strategy)}",
            f"allow-insecure-host = {json.dumps(sources.insecure_hosts)}",
        ]
        for number, source in enumerate(sources.indexes):
            lines += ["[[index]]", f'name = "i{number}"', f"url = {json.dumps(source.url, ensure_ascii=False)}"]
            # uv asks its default index last, whatever the order.
            lines.append(f"default = {json.dumps(source == sources.indexes[-1])}")
            # PyPI's own terms. Behind a mirror that drops them, uv fetches and builds source packages every time.
            lines.append('cache-control = { api = "max-age=600", files = "max-age=365000000, immutable" }')
        return "\n".join(lines) + "\n"

    def _link_options(self, aim: Aim, folder: Path) -> list[str]:
        if not aim.cutoff:
            return [f"--find-links={_with_login(source)}" for source in self._index.sources.links]
        # uv applies no date to find-links, so under a date they may offer only the packages that are exempt.
        urls = [file.url for name in aim.exempt for file in self._index.linked_files(name)]
        page = folder / "links.html"
        page.write_text("".join(f'<a href="{html.escape(url)}"></a>\n' for url in urls), encoding="utf-8")
        return [f"--find-links={page.name}"] * bool(urls)


def _with_login(source: Source) -> str:
    login = ":".join(quote(part, safe="") for part in source.login) + "@" if source.login else ""
    return source.url.replace("://", f"://{login}", 1)
