"""Fixtures that every test module can use."""

import os
from pathlib import Path
from unittest.mock import patch

import duckdb
import pytest

DEFAULT_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


def pytest_configure(config):
    config.addinivalue_line("markers", "thorough: slow and broad, so left to `make test-thorough`")
    config.addinivalue_line("markers", "drawn: draws its share of MINERULE_STATEMENTS at random")


@pytest.fixture(scope="session", autouse=True)
def _warm():
    """The default engine would otherwise depend on which tests this process has run."""
    with patch("minerule_sql.session.jobs._is_warm", lambda: True):
        yield


@pytest.fixture
def cold(monkeypatch):
    """The planner chooses as it would in a new process."""
    monkeypatch.setattr("minerule_sql.session.jobs._is_warm", lambda: False)


@pytest.fixture(params=["cold", "warm"])
def process(request):
    if request.param == "cold":
        request.getfixturevalue("cold")
    return request.param


@pytest.fixture
def con():
    """An empty in-memory database."""
    with duckdb.connect() as connection:
        yield connection


@pytest.fixture(scope="session")
def data():
    """The folder of public data sets. Its absence skips a test, except in CI."""
    folder = Path(os.environ.get("MINERULE_DATA", DEFAULT_DATA)).resolve()
    if not folder.is_dir():
        reason = f"no public data at {folder}; set MINERULE_DATA"
        if os.environ.get("CI"):
            pytest.fail(reason)
        pytest.skip(reason)
    return folder
