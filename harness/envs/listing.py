"""The files that an index page or a folder lists."""

import json
from dataclasses import dataclass
from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import unquote, urljoin, urlsplit

from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version


@dataclass(frozen=True, kw_only=True)
class File:
    name: str
    url: str
    uploaded: str | None = None
    """ISO 8601, in UTC."""
    yanked: bool = False
    requires_python: str | None = None
    sha256: str | None = None

    def version_of(self, package: str) -> Version | None:
        """None where this is no wheel or source archive of the package."""
        if self.name.endswith(".whl") and self.name.count("-") in (4, 5):
            name, version = self.name.split("-")[:2]
        elif self.name.endswith((".tar.gz", ".zip")):
            name, _, version = self.name.removesuffix(".tar.gz").removesuffix(".zip").rpartition("-")
        else:
            return None
        try:
            return Version(version) if canonicalize_name(name) == package else None
        except InvalidVersion:
            return None


def files_in_json(text: str, base: str) -> list[File]:
    return [
        File(
            name=each["filename"],
            url=each["url"] if "://" in each["url"] else urljoin(base, each["url"]),
            uploaded=each.get("upload-time"),
            yanked=bool(each.get("yanked")),
            requires_python=each.get("requires-python"),
            sha256=each.get("hashes", {}).get("sha256"),
        )
        for each in json.loads(text)["files"]
    ]


def files_in_html(text: str, base: str) -> list[File]:
    page = _Page(base)
    page.feed(text)
    return page.files


def files_on_disk(path: Path) -> list[File]:
    """`path` is a page, a folder with an `index.html`, or a folder of files."""
    page = path / "index.html" if path.is_dir() else path
    if page.is_file():
        return files_in_html(page.read_text(encoding="utf-8", errors="replace"), page.as_uri())
    return [File(name=each.name, url=each.as_uri()) for each in sorted(path.glob("*"))]


class _Page(HTMLParser):
    def __init__(self, base: str) -> None:
        super().__init__()
        self._base = base
        self.files: list[File] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        given = dict(attrs)
        if tag == "a" and (href := given.get("href")):
            url, _, fragment = urljoin(self._base, href).partition("#")
            file = File(
                name=unquote(urlsplit(url).path).rpartition("/")[2],
                url=url,
                uploaded=given.get("data-upload-time"),
                yanked="data-yanked" in given,
                requires_python=given.get("data-requires-python"),
                sha256=fragment.removeprefix("sha256=") if fragment.startswith("sha256=") else None,
            )
            self.files.append(file)
