"""Fixtures that every test module can use."""

import os
from pathlib import Path

import duckdb
import pytest

DEFAULT_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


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
