"""Apriori's work. A missing prune or push changes no result, so these look at the steps."""

import random
from itertools import combinations
from types import SimpleNamespace

import pytest

import minerule_sql
from minerule_sql.engines.apriori.levels import join_and_prune
from minerule_sql.planner import planner
from tests.engines.drawing import push_nothing
from tests.searches import IN_SQL, apriori_searches

PLAIN = SimpleNamespace(
    table=str,
    lowers_support=False,
    encoding=SimpleNamespace(tagged=False),
    pushed=SimpleNamespace(sum_bounds=()),
)


def joined(level):
    """Itemsets are sorted tuples."""
    return {(*p, q[-1]) for p in level for q in level if p[:-1] == q[:-1] and p[-1] < q[-1]}


def pruned(candidates, level):
    return {c for c in candidates if set(combinations(c, len(c) - 1)) <= set(level)}


def candidates(con, level):
    """Stores the level as the search would, and runs the step that follows it."""
    rows = [{f"item{at}": item for at, item in enumerate(items, 1)} for items in level]
    k = len(level[0]) + 1
    con.execute(f"CREATE TABLE L{k - 1} AS SELECT unnest($1, max_depth := 2)", [rows])
    return sorted(con.sql(join_and_prune(PLAIN, k)).fetchall())


def test_the_textbook_level(con):
    level = [tuple(word) for word in b"abc abd acd ace bcd".split()]
    assert joined(level) == {tuple(b"abcd"), tuple(b"acde")}
    assert candidates(con, level) == [tuple(b"abcd")]


@pytest.mark.parametrize("k", [3, 4, 5, 6])
def test_the_prune_asks_for_every_subset(con, k):
    rng = random.Random(k)
    level = [items for items in combinations(range(9), k - 1) if rng.random() < 0.8]
    expected = pruned(joined(level), level)
    assert set() < expected < joined(level)
    assert candidates(con, level) == sorted(expected)


@pytest.fixture
def baskets(con):
    """Item i costs i. Item 0 is rare, and comes with 1 and 2."""
    rng = random.Random(7)
    made = [{item for item in range(1, 11) if rng.random() < 0.6} for _ in range(80)]
    made += [{0, 1, 2}] * 10
    rows = [{"basket": at, "item": item} for at, items in enumerate(made) for item in items]
    con.execute(
        "CREATE TABLE t AS SELECT *, item AS price FROM (SELECT unnest($1, recursive := true))",
        [rows],
    )
    return made


def rules(condition=""):
    return (
        f"MINE RULE SELECT DISTINCT item AS BODY, item AS HEAD {condition} FROM t GROUP BY basket"
        " EXTRACTING RULES WITH SUPPORT: 8 GROUPS"
    )


def figures(con, statement, label, search=IN_SQL):
    steps = minerule_sql.mine(f"EXPLAIN ANALYZE {statement}", con, **search).to_pylist()
    return {s["level"]: s["rows"] for s in steps if s["step"].endswith(label) and s["rows"]}


@apriori_searches
def test_analyze_gives_the_figures_of_apriori(con, baskets, search):
    def count(items):
        return sum(set(items) <= basket for basket in baskets)

    # The size of the join depends on the order of the items, which is from the rarest.
    order = sorted(range(11), key=lambda item: (count([item]), item))

    def frequent(candidates):
        return [c for c in candidates if count([order[at] for at in c]) >= 8]

    level, k = frequent((at,) for at in range(11)), 1
    joins, prunes, kept = {}, {}, {1: len(level)}
    while level:
        k += 1
        candidates = pruned(joined(level), level)
        joins[k], prunes[k] = len(joined(level)), len(candidates)
        level = frequent(candidates)
        kept[k] = len(level)
    assert joins[5] > prunes[5] > kept[5] > 0
    for label, first, sizes in (
        ("size the join", 3, joins),
        ("join and prune", 3, prunes),
        ("keep the frequent", 1, kept),
    ):
        expected = {k: size for k, size in sizes.items() if size and k >= first}
        assert figures(con, rules(), label, search) == expected


@pytest.mark.parametrize(
    ("condition", "remark"),
    [
        ("HAVING SUM(BODY.price) < 8", "into the candidate join as a predicate (unless the data"),
        ("HAVING MAX(BODY.price) < 4", "into the candidate join as a predicate"),
        ("HAVING 5 NOT IN BODY AND 6 NOT IN BODY AND MIN(BODY.price) > 7", "as a predicate"),
        ("HAVING COUNT(BODY) <= 2", "as a cardinality"),
        ("HAVING 0 IN BODY", "as a required item"),
        ("HAVING SUM(BODY.price) < MIN(HEAD.price)", "as a bound from the other side's items"),
    ],
)
def test_a_pushed_constraint_spares_candidates(con, baskets, monkeypatch, condition, remark):
    assert remark in remarks(con, rules(condition))
    pushed = figures(con, rules(condition), "join and prune")
    answer = minerule_sql.mine(rules(condition), con, **IN_SQL)
    monkeypatch.setattr(planner, "push", push_nothing)
    assert sum(pushed.values()) < sum(figures(con, rules(condition), "join and prune").values())
    assert len(answer)
    assert answer == minerule_sql.mine(rules(condition), con, **IN_SQL)


def remarks(con, statement):
    steps = minerule_sql.mine(f"EXPLAIN {statement}", con).to_pylist()
    return "\n".join(step["sql"] for step in steps if step["step"] == "constraint")


@pytest.mark.parametrize(
    ("condition", "remark"),
    [
        ("WHERE HEAD.item = 0", "on the head: pushed into the source"),
        ("WHERE BODY.price < HEAD.price", "links the sides: pushed into the counting"),
        ("HAVING AVG(BODY.price) < 3", "AVG(BODY.price) < 3: not pushed"),
        ("HAVING SUM(BODY.price) > 3", "not pushed"),
        ("HAVING 0 IN BODY OR 1 IN BODY", "not pushed"),
        ("HAVING SUM(BODY.price) < 9 * random()", "not pushed"),
    ],
)
def test_explain_says_what_became_of_a_condition(con, baskets, condition, remark):
    assert remark in remarks(con, rules(condition))


def test_nothing_is_pushed_into_closed_sets(con, baskets):
    statement = (
        "MINE ITEMSETS SELECT DISTINCT item AS ITEMSET HAVING SUM(ITEMSET.price) < 8"
        " FROM t GROUP BY basket EXTRACTING CLOSED ITEMSETS WITH SUPPORT: 10%"
    )
    assert "not pushed: it must not change which sets are closed" in remarks(con, statement)
