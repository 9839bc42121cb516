"""No tool may report its use, look for a newer version, or write to the home folder."""

import os

import pytest


@pytest.fixture(scope="session", autouse=True)
def _offline(tmp_path_factory):
    home = str(tmp_path_factory.mktemp("home"))
    os.environ.update(
        HOME=home,
        IPYTHONDIR=home,
        XDG_CONFIG_HOME=home,
        DO_NOT_TRACK="1",
        DBT_SEND_ANONYMOUS_USAGE_STATS="false",
        DBT_VERSION_CHECK="false",
        MARIMO_SKIP_UPDATE_CHECK="1",
        PLOOMBER_STATS_ENABLED="false",
        PLOOMBER_VERSION_CHECK_DISABLED="true",
    )
