"""Ctrl-C and `interrupt` stop each phase. The work here would otherwise never end."""

import asyncio
import os
import signal
import threading
from contextlib import contextmanager

import pytest

from minerule_sql import MineRuleError, connect
from minerule_sql.executor.executor import Executor
from minerule_sql.steps import Compute, Stream
from tests.plans import ENDLESS, PLANS, QUERY, SALES, state
from tests.searches import every_search, kernel_searches

ENDLESS_RULES = f"MINE RULE {QUERY}".replace("sales", ENDLESS)


@contextmanager
def soon(action, *arguments):
    timer = threading.Timer(0.15, action, arguments)
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
        timer.join()


def press(*signals):
    for number in signals or [signal.SIGINT]:
        os.kill(os.getpid(), number)


@pytest.mark.parametrize(
    "script", [ENDLESS_RULES, f"CREATE TABLE t AS FROM {ENDLESS}", f"FROM {ENDLESS}; SELECT 1"]
)
def test_a_running_query_is_stopped(con, script, process):
    session, before = connect(con), state(con)
    with pytest.raises(MineRuleError, match="interrupted"), soon(session.interrupt):
        session.sql(script)
    with pytest.raises(KeyboardInterrupt), soon(press):
        session.sql(script)
    assert state(con) == before
    assert session.sql("SELECT 1").fetchall() == [(1,)]
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


@kernel_searches
@pytest.mark.parametrize("kind", [Stream, Compute])
def test_an_interrupt_as_the_kernel_starts(con, monkeypatch, kind, search):
    con.execute(SALES)
    session, before, run = connect(con, **search), state(con), Executor._run

    def interrupted(executor, step):
        if isinstance(step, kind):
            session.interrupt()
        return run(executor, step)

    monkeypatch.setattr(Executor, "_run", interrupted)
    with pytest.raises(MineRuleError, match="interrupted"):
        session.sql(PLANS["named"])
    assert state(con) == before


def test_the_look_at_a_basket_file_is_stopped(con, monkeypatch, tmp_path):
    (path := tmp_path / "baskets.csv").write_text("a,b\n")
    monkeypatch.setattr(
        "minerule_sql.readers.baskets.query.survey",
        lambda cursor, *_: cursor.sql(f"FROM {ENDLESS}").fetchall(),
    )
    session = connect(con)
    with pytest.raises(MineRuleError, match="was interrupted"), soon(session.interrupt):
        session.sql("FROM read_baskets($path)", {"path": str(path)})


@every_search
def test_an_interrupt_while_nothing_runs_is_forgotten(search):
    with connect(**search) as session:
        session.interrupt()
        assert session.sql(SALES + PLANS["named"]).fetchall()
    session.interrupt()


def test_an_event_loop_still_gets_its_signals(con):
    heard = []

    async def main():
        asyncio.get_running_loop().add_signal_handler(signal.SIGUSR1, heard.append, "other")
        with pytest.raises(MineRuleError), soon(press, signal.SIGUSR1, signal.SIGINT):
            connect(con).sql(ENDLESS_RULES)
        with pytest.raises(asyncio.CancelledError):  # which is what Ctrl-C means to asyncio.run
            await asyncio.sleep(5)
        await asyncio.sleep(0.01)

    asyncio.run(main())
    assert heard == ["other"]
