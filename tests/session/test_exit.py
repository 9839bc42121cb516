"""No thread of ours holds a connection once its statement is over: Python's exit would abort."""

import threading
import weakref

import pytest

import minerule_sql
from minerule_sql.executor.ctrl_c import stopped_by_ctrl_c
from tests.plans import ENDLESS
from tests.small_shop import strong_rules


def test_the_listener_for_ctrl_c_lets_go_of_the_session(con):
    for _ in range(20):
        session = minerule_sql.connect(con)
        watched = weakref.ref(session)
        with stopped_by_ctrl_c(session.interrupt):
            del session
        assert watched() is None


def test_no_thread_outlives_an_interrupt(con):
    session, before = minerule_sql.connect(con, counting="sql"), set(threading.enumerate())
    (timer := threading.Timer(0.1, session.interrupt)).start()
    with pytest.raises(minerule_sql.MineRuleError, match="interrupted"):
        session.sql(strong_rules(ENDLESS))
    assert set(threading.enumerate()) - before <= {timer}
