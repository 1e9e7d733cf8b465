import pytest

from tests.support.containers import mock_engine


@pytest.fixture
def engine(monkeypatch):
    with mock_engine(monkeypatch) as server:
        yield server
