"""The depth-first engine at its limits: of patterns, of memory, and of the user's patience."""

import signal
import threading

import pytest

from minerule_sql import MineRuleError, connect, mine
from minerule_sql.progress import Progress
from minerule_sql.runtime import limits
from tests.engines.bitset_miner import of_kind, rules_of
from tests.engines.test_medium_data import as_found, itemsets, load, rules, shape
from tests.plans import state
from tests.searches import DEPTH_FIRST

# Each basket lacks another item, so all 2 ** 40 sets are closed, and those of 20 items maximal.
ALL_BUT_ONE = [set(range(40)) - {item} for item in range(40)]


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("kind", ["", "CLOSED", "MAXIMAL", "RULES"])
def test_max_patterns_is_exact(con, kind, threads):
    baskets, least, frequent = shape("few")
    load(con, baskets)
    con.execute(f"SET threads = {threads}")
    statement = rules(least, 0.5) if kind == "RULES" else itemsets(kind, least)
    count = len(rules_of(frequent, 0.5) if kind == "RULES" else of_kind(kind, frequent, 100))
    assert len(mine(statement, con, max_patterns=count, **DEPTH_FIRST)) == count
    with pytest.raises(MineRuleError, match=f"max_patterns = {count - 1:,}"):
        mine(statement, con, max_patterns=count - 1, **DEPTH_FIRST)


@pytest.mark.parametrize("kind", ["", "CLOSED", "MAXIMAL", "GENERATOR"])
@pytest.mark.parametrize(
    ("memory", "limit", "reason"),
    [("1GB", 1000, "max_patterns = 1,000"), ("200MB", 10**12, "memory_limit = 200 MB")],
)
def test_an_endless_search_is_refused(con, kind, memory, limit, reason):
    load(con, ALL_BUT_ONE)
    con.execute(f"SET memory_limit = '{memory}'")
    before = state(con)
    with pytest.raises(MineRuleError, match=reason):
        mine(itemsets(kind, 20), con, max_patterns=limit, **DEPTH_FIRST)
    assert state(con) == before


def test_groups_beyond_memory_go_to_apriori(con, monkeypatch):
    monkeypatch.setattr(limits, "_NEGLIGIBLE_BYTES", 0)
    load(con, [{0, 1, 2 + at % 2} for at in range(400_000)])
    con.execute("SET threads = 1; SET memory_limit = '64MB'")
    statement = itemsets("MAXIMAL", 10)
    with pytest.raises(MineRuleError, match="1,200,000 frequent items, too many") as raised:
        mine(statement, con, **DEPTH_FIRST)
    assert raised.value.hint.startswith('Leave out algorithm="depth_first"')
    assert as_found(mine(statement, con)) == {(0, 1, 2): 200_000, (0, 1, 3): 200_000}
    steps = mine(f"EXPLAIN ANALYZE {statement}", con)["sql"].to_pylist()
    assert "-- apriori, since the groups do not fit in memory" in steps


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("way", ["interrupt", "ctrl-c"])
def test_an_endless_search_shows_progress_and_can_be_stopped(con, monkeypatch, way, threads):
    load(con, ALL_BUT_ONE)
    con.execute(f"SET threads = {threads}")
    session, before = connect(con, max_patterns=10**12, progress=True, **DEPTH_FIRST), state(con)
    found, once = set(), threading.Lock()

    def update(_, told):
        found.add(int(told.removeprefix("depth first, ").split()[0].replace(",", "")))
        if len(found) >= 3 and once.acquire(blocking=False):
            session.interrupt() if way == "interrupt" else signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(Progress, "update", update)
    with pytest.raises(MineRuleError if way == "interrupt" else KeyboardInterrupt) as raised:
        session.sql(itemsets("CLOSED", 20))
    assert way == "ctrl-c" or "interrupted" in raised.value.reason
    assert 0 < max(found) < 5_000_000
    assert state(con) == before
    assert len(session.sql(itemsets("CLOSED", 39)).fetchall()) == 40
