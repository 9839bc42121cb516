"""Large searches: sharing them out, dropping as they go, refusing and cancelling them."""

import pytest

import minerule_sql
from minerule_sql import MineRuleError, mine
from minerule_sql.kernel.sequences import search as sequence_search
from minerule_sql.runtime import limits
from tests.plans import state

LOG = """CREATE TABLE log AS SELECT i % 300 AS who, i AS t, (hash(i) % 12)::INTEGER AS item
    FROM range(9000) rows(i)"""
BURST = "(SELECT 1 AS who, i AS t, i AS item FROM range(40) rows(i))"
SEQUENCES = "MINE SEQUENCES SELECT {} item AS SEQUENCE, COUNT {} FROM {} SEQUENCE BY t {}".format
RULES = "MINE RULE SELECT {} item AS BODY, item AS HEAD {} FROM {} SEQUENCE BY t {}".format


@pytest.mark.parametrize(
    "text",
    [
        RULES("1..3", "", "log", "WITHIN 5 EXTRACTING RULES WITH SUPPORT: 5 EVENTS"),
        SEQUENCES("", "", "log GROUP BY who", "EXTRACTING SEQUENCES WITH SUPPORT: 30 GROUPS"),
    ],
)
def test_threads_share_the_work_and_change_no_row(con, monkeypatch, text):
    searches, run = [], sequence_search.Search.run
    monkeypatch.setattr(
        sequence_search.Search, "run", lambda self, *rest: searches.append(self) or run(self, *rest)
    )
    con.execute(f"{LOG}; SET threads = 1")
    alone = mine(text, con)
    con.execute("SET threads = 4; CREATE OR REPLACE TABLE log AS FROM log ORDER BY hash(t)")
    assert mine(text, con).equals(alone) and len(alone) > 10_000
    assert len(searches[1]._branches) > 1
    assert searches[1].progress.work == searches[0].progress.work


@pytest.mark.parametrize(
    ("having", "extracting"),
    [
        ("HAVING LIFT > 1.2", "RULES WITH SUPPORT: 5 EVENTS"),
        ("", "TOP 20 BY LIFT RULES WITH SUPPORT: 5 EVENTS"),
        ("", "RULES WITH SUPPORT: 5 EVENTS ORDER BY median_gap, lift LIMIT 7 OFFSET 30"),
    ],
)
def test_only_what_is_kept_counts_towards_the_limit(con, having, extracting):
    con.execute(LOG)
    text = RULES("1..2", having, "log", f"WITHIN 5 EXTRACTING {extracting}")
    whole = mine(text, con)
    assert len(whole) and mine(text, con, max_patterns=100).equals(whole)


def test_a_blow_up_is_refused_with_its_cause(con):
    before = state(con)
    text = SEQUENCES("", "", BURST, "EXTRACTING SEQUENCES WITH SUPPORT: 1 EVENTS")
    with pytest.raises(MineRuleError, match=r"over 1,000 sequences.* has 40 events") as caught:
        mine(text, con, max_patterns=1000)
    assert "add WITHIN" in caught.value.hint and "CLOSED" not in caught.value.hint
    assert state(con) == before


def test_an_endless_search_is_refused(con, monkeypatch):
    monkeypatch.setattr(limits, "_STEPS_PER_PATTERN", 1)
    text = SEQUENCES("30..n", "", BURST, "EXTRACTING SEQUENCES WITH SUPPORT: 1 EVENTS")
    with pytest.raises(MineRuleError, match="would take too long"):
        mine(text, con)


@pytest.mark.parametrize(
    ("clause", "reason"),
    [("", "grow too long"), ("WITHIN 1", "so long that they take the room")],
)
def test_endlessly_long_sequences_are_refused(con, monkeypatch, clause, reason):
    monkeypatch.setattr("minerule_sql.engines.sequences._LEAST_STACK", 2**24)
    source = f"(SELECT i AS t, {'i' if clause else 1} AS item FROM range(20000) rows(i))"
    text = SEQUENCES("", "", source, f"{clause} EXTRACTING SEQUENCES WITH SUPPORT: 1 EVENTS")
    with pytest.raises(MineRuleError, match=reason):
        mine(text, con, max_patterns=100_000)


def test_ties_do_not_make_top_k_blow_up(con):
    sequences = mine(SEQUENCES("", "", BURST, "EXTRACTING TOP 50 SEQUENCES"), con)
    assert sorted(map(len, sequences["sequence"].to_pylist())) == [1] * 40 + [2] * 10
    rules = mine(RULES("", "", BURST, "EXTRACTING TOP 5 RULES"), con)
    assert list(map(len, rules["body"].to_pylist())) == [1] * 5


def test_a_fixed_head_narrows_the_search(con):
    """Nothing follows the burst, so none of its sequences is grown."""
    source = f"(FROM {BURST} UNION ALL VALUES (2, 0, 7), (2, 1, 99)) GROUP BY who"
    for fixed in ("WHERE HEAD.item = 99", "HAVING 99 IN HEAD"):
        rules = mine(RULES("", fixed, source, "EXTRACTING RULES WITH SUPPORT: 1 EVENTS"), con)
        assert rules["body"].to_pylist() == [[[7]]]


@pytest.mark.parametrize("keys", ["", "PARTITION BY item"])
def test_events_beyond_memory_are_refused(con, keys):
    con.execute("SET memory_limit = '150MB'")
    source = f"(SELECT i AS t, i % 9 AS item FROM range(1e12::BIGINT) rows(i)) {keys}"
    with pytest.raises(MineRuleError, match=r"events do not fit.*memory_limit"):
        mine(SEQUENCES("", "", source, "EXTRACTING TOP 1 SEQUENCES"), con)


def test_a_search_can_be_cancelled(con, monkeypatch):
    session = minerule_sql.connect(con)
    grow = sequence_search.grow
    monkeypatch.setattr(sequence_search, "grow", lambda *a: session.interrupt() or grow(*a))
    before = state(con)
    with pytest.raises(MineRuleError, match="interrupted"):
        session.sql(SEQUENCES("30..n", "", BURST, "EXTRACTING SEQUENCES WITH SUPPORT: 1 EVENTS"))
    assert state(con) == before


def test_explain_and_export(con):
    con.execute(LOG)
    mined = RULES("", "HAVING 3 IN BODY", "log", "WITHIN $gap EXTRACTING TOP 3 NONREDUNDANT RULES")
    applied = f"APPLY RULES ({mined}) TO item FROM log SEQUENCE BY t RETURNING MATCHES"
    for prefix in ("EXPLAIN", "EXPLAIN ANALYZE"):
        steps = " ".join(mine(f"{prefix} {applied}", con, {"gap": 2})["step"].to_pylist())
        assert "search backwards" in steps and "list the firings" in steps
    with pytest.raises(MineRuleError, match="SEQUENCE BY cannot be exported"):
        minerule_sql.to_sql(mined, con, {"gap": 2})
