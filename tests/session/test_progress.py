import io
import sys
import time

import pytest

from minerule_sql import mine, progress
from minerule_sql.progress import Progress
from tests.searches import DEPTH_FIRST, every_search


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 0)
    monkeypatch.setattr(progress, "_REFRESH_SECONDS", 0.005)
    monkeypatch.setenv("TERM", "xterm")


def wait_for(stream, text):
    deadline = time.monotonic() + 20
    while text not in stream.getvalue():
        assert time.monotonic() < deadline, stream.getvalue()
        time.sleep(0.005)


@pytest.mark.parametrize(("enabled", "kind"), [(None, Terminal), (True, io.StringIO)])
def test_a_slow_run_shows_before_and_after_its_first_update(impatient, monkeypatch, enabled, kind):
    monkeypatch.setattr(sys, "stderr", stream := kind())
    with Progress(enabled) as line:
        wait_for(stream, "reading the source")
        line.update("level 3, 12,000 candidates")
        wait_for(stream, "Mining: level 3, 12,000 candidates")
    assert sys.stderr is stream


@pytest.mark.parametrize(("enabled", "kind"), [(None, io.StringIO), (False, Terminal)])
def test_nothing_shows_in_a_pipe_or_when_switched_off(impatient, monkeypatch, enabled, kind):
    monkeypatch.setattr(sys, "stderr", stream := kind())
    with Progress(enabled) as line:
        line.update("level 1")
        time.sleep(0.1)
    assert stream.getvalue() == ""


@every_search
def test_a_search_tells_how_far_it_has_come(con, monkeypatch, search):
    told = []
    monkeypatch.setattr(Progress, "update", lambda _, state: told.append(state))
    statement = """MINE ITEMSETS SELECT DISTINCT items AS ITEMSET
        FROM (VALUES ([1, 2, 3]), ([1, 2]), ([1, 3]), ([2, 3])) t(items)
        EXTRACTING CLOSED ITEMSETS WITH SUPPORT: 1 GROUPS"""
    mine(statement, con, progress=True, **search)
    last = "level 3, 1 candidates, 6 frequent sets"
    assert ("depth first, 7 itemsets" if search is DEPTH_FIRST else last) in told


def test_a_quick_run_shows_nothing(monkeypatch):
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 600)
    monkeypatch.setattr(sys, "stderr", stream := Terminal())
    with Progress(None) as line:
        line.update("level 1")
    assert stream.getvalue() == ""
