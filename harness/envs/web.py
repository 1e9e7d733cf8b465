"""Requests to package indexes, with the user's certificates, proxies and credentials."""

import contextlib
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar
from urllib.parse import urlsplit

from harness.envs.listing import File, files_in_html, files_in_json, files_on_disk
from harness.envs.sources import Sources, local_path
from harness.errors import MachineError

if TYPE_CHECKING:
    from requests import Response

T = TypeVar("T")

PAUSES = (0.5, 2.0)
"""Seconds before each further try."""

_ACCEPT = "application/vnd.pypi.simple.v1+json, application/vnd.pypi.simple.v1+html;q=0.2, text/html;q=0.1"


def list_files(sources: Sources, url: str, what: str) -> list[File]:
    if path := local_path(url):
        return files_on_disk(path)
    return _get(sources, url, what, _read_page) or []


def answers(sources: Sources, url: str) -> bool:
    """Whether there is anything at the address. The body is not read."""
    if path := local_path(url):
        return path.exists()
    return _get(sources, url, "its front page", lambda _: True) is not None


def download(sources: Sources, file: File, to: Path) -> None:
    def save(response: "Response") -> bool:
        with to.open("wb") as copy:
            copy.writelines(response.iter_content(1 << 20))
        return True

    if not _get(sources, file.url, file.name, save):
        raise MachineError(f"the package index lists {file.name} and does not have it")


def _read_page(response: "Response") -> list[File]:
    text = response.content.decode("utf-8", "replace")
    parts = urlsplit(response.url)
    base = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
    return (files_in_json if "json" in response.headers.get("Content-Type", "") else files_in_html)(text, base)


def _get(sources: Sources, url: str, what: str, read: Callable[["Response"], T]) -> T | None:
    """None where the index says that it has no such thing. The library's messages hold addresses, so none is kept."""
    import requests  # Slow to import, and a run with cached answers never needs it.

    if sources.offline:
        raise MachineError(f"uv is set to work offline, so the package index cannot be asked for {what}")
    for pause in (0.0, *PAUSES):
        time.sleep(pause)
        try:
            with _request(sources, url) as response:
                if response.status_code == 200:
                    return read(response)
                if response.status_code in (404, 410):
                    return None
                fault = f"it answered HTTP {response.status_code}"
                if response.status_code in (401, 403):
                    fault += "; check your credentials"
                    break
        except requests.exceptions.SSLError:
            fault = "its certificate is not trusted; set SSL_CERT_FILE"
        except requests.Timeout:
            fault = f"it did not answer in {sources.timeout:g} s"
        except requests.RequestException:
            fault = "it could not be reached"
        except (ValueError, KeyError, TypeError):
            fault = "its answer could not be read"
    raise MachineError(f"the package index was asked for {what}, and {fault}")


def _request(sources: Sources, url: str) -> "Response":
    import requests

    place = urlsplit(url)
    owners = (each for each in (*sources.indexes, *sources.links) if urlsplit(each.url)[:2] == place[:2])
    owner = max(owners, key=lambda each: url.startswith(each.url), default=None)
    insecure = bool({place.hostname, place.netloc} & {each.rpartition("//")[2] for each in sources.insecure_hosts})
    proxy = sources.variables.get(f"{place.scheme.upper()}_PROXY")
    if proxy and requests.utils.should_bypass_proxies(url, sources.variables.get("NO_PROXY")):
        proxy = None
    with warnings.catch_warnings(action="ignore") if insecure else contextlib.nullcontext():
        return requests.get(
            url,
            headers={"Accept": f"{_ACCEPT}, */*;q=0.01"},
            auth=owner.login if owner else None,
            verify=not insecure and (sources.certificate or True),
            cert=sources.client_certificate,
            proxies={place.scheme: proxy} if proxy else None,
            timeout=sources.timeout,
            stream=True,
        )
