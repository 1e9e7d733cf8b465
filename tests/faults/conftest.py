import pytest

from tests.support.index import index  # noqa: F401
from tests.support.lab import Lab


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """Every run here has its cache and its reports in a folder with a space and accents."""
    folder = tmp_path / "mes é ü"
    monkeypatch.setenv("PROFMATRIX_CACHE", str(folder / "cache"))
    monkeypatch.setenv("DOCKER_HOST", "unix:///nonexistent/docker.sock")
    return folder


@pytest.fixture
def lab(folder, index):  # noqa: F811
    lab = Lab(folder, index)
    yield lab
    lab.close()
