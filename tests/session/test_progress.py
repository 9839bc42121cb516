import io
import sys
import time

import pytest

from minerule_sql import progress
from minerule_sql.progress import Progress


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
        line.update(3, 12_000, 450)
        wait_for(stream, "level 3, 12,000 candidates, 450 frequent sets")
    assert sys.stderr is stream


@pytest.mark.parametrize(("enabled", "kind"), [(None, io.StringIO), (False, Terminal)])
def test_nothing_shows_in_a_pipe_or_when_switched_off(impatient, monkeypatch, enabled, kind):
    monkeypatch.setattr(sys, "stderr", stream := kind())
    with Progress(enabled) as line:
        line.update(1, 1, 1)
        time.sleep(0.1)
    assert stream.getvalue() == ""


def test_a_quick_run_shows_nothing(monkeypatch):
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 600)
    monkeypatch.setattr(sys, "stderr", stream := Terminal())
    with Progress(None) as line:
        line.update(1, 1, 1)
    assert stream.getvalue() == ""
