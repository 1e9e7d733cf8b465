"""Where packages come from and how to get there. These are the only settings of uv and pip that count."""

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from harness.envs.toolconfig import is_on, pip_settings, uv_settings

PYPI = "https://pypi.org/simple"

_ADDRESS = re.compile(r"\b(?:https?|file)://[^\s`'\")>]*")


@dataclass(frozen=True, kw_only=True)
class Source:
    url: str
    """Without credentials."""
    login: tuple[str, str] | None = field(default=None, repr=False)

    @property
    def path(self) -> Path | None:
        return local_path(self.url)


@dataclass(frozen=True, kw_only=True)
class Sources:
    default: Source | None
    indexes: tuple[Source, ...]
    """In the order in which they are asked, the default among them."""
    links: tuple[Source, ...]
    strategy: str
    certificate: str | None
    client_certificate: str | None
    insecure_hosts: tuple[str, ...]
    timeout: float
    offline: bool
    variables: Mapping[str, str] = field(repr=False)
    """Settings from files, as the variables that uv reads."""

    @property
    def identity(self) -> list[object]:
        """All that can change a resolution."""
        return [[each.url for each in self.indexes], [each.url for each in self.links], self.strategy]

    def redact(self, text: str) -> str:
        """`text` with no address and no credential."""
        text = _ADDRESS.sub(_file_name, text)
        for source in (*self.indexes, *self.links):
            user, password = source.login or ("", "")
            place = str(source.path or urlsplit(source.url).hostname)
            for secret in filter(None, (password or user, place)):
                text = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", "<index>", text)
        return text


def read_sources() -> Sources:
    """Where both tools have a setting, uv's wins."""
    uv, pip = uv_settings(), pip_settings()
    entries = [each for each in uv.get("index", []) if not each.get("explicit")]
    flat = [each["url"] for each in entries if each.get("format") == "flat"]
    listed = [each for each in entries if each["url"] not in flat]
    default = _default_index(listed, uv, pip)
    own_extras = _present(
        [
            *_words("UV_INDEX"),
            *_words("UV_EXTRA_INDEX_URL"),
            *(_named(each) for each in listed if not each.get("default")),
            *uv.get("extra-index-url", []),
        ]
    )
    # uv lets the first index that has a package own it, which guards private names. pip takes the best of all.
    guarded = any(each.path is None for each in own_extras)
    extras = own_extras or _present(pip.get("extra-index-url", "").split())
    indexes = (*extras, default) if guarded else (default, *extras)
    no_index = is_on(uv.get("no-index", pip.get("no-index")))
    links = [*os.environ.get("UV_FIND_LINKS", "").split(","), *uv.get("find-links", []), *flat]
    variables = _variables(uv, pip)
    settled = {**variables, **os.environ}
    return Sources(
        default=None if no_index else default,
        indexes=() if no_index else tuple(dict.fromkeys(indexes)),
        links=_present([*links, *pip.get("find-links", "").split()]),
        strategy=os.environ.get("UV_INDEX_STRATEGY")
        or uv.get("index-strategy", "first-index" if guarded else "unsafe-best-match"),
        certificate=settled.get("SSL_CERT_FILE"),
        client_certificate=settled.get("SSL_CLIENT_CERT"),
        insecure_hosts=(*_words("UV_INSECURE_HOST"), *uv.get("allow-insecure-host", []))
        or tuple(pip.get("trusted-host", "").split()),
        timeout=_seconds(settled.get("UV_HTTP_TIMEOUT", "")),
        offline=is_on(settled.get("UV_OFFLINE")),
        variables={name: value for name, value in variables.items() if name not in os.environ},
    )


def local_path(url: str) -> Path | None:
    if not url.startswith("file:"):
        return None
    parts = urlsplit(url)
    share = f"//{parts.netloc}" if parts.netloc not in ("", "localhost") else ""
    return Path(share + re.sub(r"^/(?=[A-Za-z]:)", "", unquote(parts.path)))


def _default_index(listed: list[dict[str, Any]], uv: dict[str, Any], pip: dict[str, str]) -> Source:
    return _source(
        os.environ.get("UV_DEFAULT_INDEX")
        or os.environ.get("UV_INDEX_URL")
        or next((_named(each) for each in listed if each.get("default")), None)
        or uv.get("index-url")
        or pip.get("index-url")
        or PYPI
    )


def _variables(uv: dict[str, Any], pip: dict[str, str]) -> dict[str, str]:
    timeout = pip.get("timeout") or pip.get("default-timeout")
    found = {
        "SSL_CERT_FILE": pip.get("cert") or os.environ.get("REQUESTS_CA_BUNDLE") or os.environ.get("CURL_CA_BUNDLE"),
        "SSL_CLIENT_CERT": pip.get("client-cert"),
        "HTTP_PROXY": uv.get("http-proxy") or pip.get("proxy"),
        "HTTPS_PROXY": uv.get("https-proxy") or pip.get("proxy"),
        "NO_PROXY": ",".join(uv.get("no-proxy", [])),
        "UV_HTTP_TIMEOUT": timeout and str(round(_seconds(timeout))),
        "UV_SYSTEM_CERTS": (uv.get("system-certs") or uv.get("native-tls")) and "true",
        "UV_KEYRING_PROVIDER": uv.get("keyring-provider"),
        "UV_OFFLINE": uv.get("offline") and "true",
        "UV_CACHE_DIR": uv.get("cache-dir"),
    }
    return {name: str(value) for name, value in found.items() if value}


def _seconds(text: str) -> float:
    return max(float(text), 1.0) if re.fullmatch(r"\d+(\.\d*)?", text) else 30.0


def _words(variable: str) -> list[str]:
    return os.environ.get(variable, "").split()


def _named(entry: dict[str, Any]) -> str:
    return f"{entry['name']}={entry['url']}" if entry.get("name") else str(entry["url"])


def _present(texts: Iterable[str]) -> tuple[Source, ...]:
    """pip passes over a folder that is missing, where uv would stop."""
    sources = dict.fromkeys(_source(text) for text in texts if text.strip())
    return tuple(each for each in sources if each.path is None or each.path.exists())


def _source(text: str) -> Source:
    name, url = "", text.strip()
    if named := re.fullmatch(r"([\w.-]+)=(.+)", url):
        name, url = named.groups()
    if "://" not in url:
        return Source(url=Path(url).expanduser().absolute().as_uri())
    parts = urlsplit(url)
    prefix = f"UV_INDEX_{re.sub(r'[^A-Z0-9]', '_', name.upper())}"
    user = os.environ.get(f"{prefix}_USERNAME") or unquote(parts.username or "")
    password = os.environ.get(f"{prefix}_PASSWORD") or unquote(parts.password or "")
    bare = url.replace(parts.netloc, parts.netloc.rpartition("@")[2], 1)
    return Source(url=bare.rstrip("/"), login=(user, password) if user or password else None)


def _file_name(address: re.Match[str]) -> str:
    name = re.split(r"[?#]", address[0])[0].rpartition("/")[2]
    return unquote(name) if name.endswith((".whl", ".tar.gz", ".zip")) else "<index>"
