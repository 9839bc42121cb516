"""A small answer is given, however many patterns it is chosen from. An endless search is not."""

from itertools import combinations, islice

import pytest

from minerule_sql import MineRuleError, connect, mine
from minerule_sql.runtime import limits
from tests.engines.bitset_miner import frequent_sets
from tests.engines.test_blow_ups import basket
from tests.engines.test_depth_first import ALL_BUT_ONE
from tests.engines.test_medium_data import load
from tests.plans import state
from tests.searches import IN_SQL, apriori_searches, every_search

RULES = "MINE RULE SELECT item AS BODY, item AS HEAD"


def sides(table):
    return [(row["body"], row["head"]) for row in table.to_pylist()]


@every_search
def test_ties_are_ranked_shortest_first(con, search):
    found = mine(f"{RULES} {basket(30)} EXTRACTING TOP 31 RULES", con, **search)
    assert sides(found) == [([0], [head]) for head in range(1, 30)] + [([1], [0]), ([1], [2])]


@every_search
def test_tied_itemsets(con, search):
    statement = f"MINE ITEMSETS SELECT 2..n item AS ITEMSET {basket(40)} EXTRACTING TOP 50 ITEMSETS"
    expected = [list(pair) for pair in islice(combinations(range(40), 2), 50)]
    assert mine(statement, con, **search)["itemset"].to_pylist() == expected


@apriori_searches
def test_a_longer_rule_still_beats_short_ties(con, search):
    """Only all of 40 to 43 together are sure of 44, and they are in two groups."""
    load(
        con, [set(range(30)), *[set(range(40, 45))] * 2, *map(set, combinations(range(40, 44), 3))]
    )
    statement = f"{RULES} FROM sales GROUP BY basket EXTRACTING TOP 62 RULES WITH CONFIDENCE: 100%"
    found = sides(mine(statement, con, **search))
    assert ([40, 41, 42, 43], [44]) in found
    assert found[33:] == [([0], [head]) for head in range(1, 30)]


def test_ties_under_clusters(con):
    found = mine(f"{RULES} {basket(30)} CLUSTER BY basket EXTRACTING TOP 2 RULES", con)
    assert sides(found) == [([0], [1]), ([0], [2])]


@pytest.mark.parametrize(
    ("statement", "expected"),
    [
        ("{rules} HAVING 7 IN HEAD {source} TOP 2 RULES", [([0], [7]), ([1], [7])]),
        ("{rules} HAVING SUM(BODY.item) > 76 {source} TOP 1 RULES", [([38, 39], [0])]),
        ("{rules} {source} RULES WITH SUPPORT: 1 GROUPS ORDER BY lift LIMIT 1", [([0], [1])]),
        ("{rules} {source} RULES WITH SUPPORT: 100% LIMIT 1 OFFSET 39", [([1], [0])]),
        ("{rules} {source} TOP 10 RULES LIMIT 20%", [([0], [1]), ([0], [2])]),
        ("{rules} {source} TOP 1 BY P_VALUE RULES WITH SUPPORT: 100%", [([0], [1])]),
        (
            "{rules} WHERE HEAD.item = 0 {source} NONREDUNDANT RULES WITH SUPPORT: 100%",
            [([item], [0]) for item in range(1, 40)],
        ),
        ("{rules} {source} RULES WITH SUPPORT: 100%, LIFT: 1.5", []),
        (
            "MINE RULE SELECT item AS BODY, 1..n item AS HEAD {source} TOP 40 RULES",
            [([0], [head]) for head in range(1, 40)] + [([0], [1, 2])],
        ),
    ],
)
def test_max_patterns_is_not_about_what_is_passed_over(con, process, statement, expected):
    statement = statement.format(rules=RULES, source=f"{basket(40)} EXTRACTING")
    assert sides(mine(statement, con, max_patterns=40)) == expected


def test_a_confidence_that_no_long_body_can_reach(con):
    """Thirty items come together in four groups, of which two have the head."""
    load(con, [set(range(30))] * 2 + [set(range(31))] * 2 + [{30, 31}])
    statement = f"""{RULES} WHERE HEAD.item = 30 FROM sales GROUP BY basket
        EXTRACTING RULES WITH SUPPORT: 1 GROUPS, CONFIDENCE: 60%"""
    assert sides(mine(statement, con)) == [([31], [30])]


@pytest.mark.parametrize("kind", ["", "CLOSED", "MAXIMAL"])
def test_itemsets_in_another_order(con, kind):
    load(con, [{1, 2}, {1, 2}, {3}])
    statement = f"""MINE ITEMSETS SELECT item AS ITEMSET, COUNT FROM sales GROUP BY basket
        EXTRACTING {kind} ITEMSETS WITH SUPPORT: 1 GROUPS ORDER BY count"""
    assert mine(statement, con).to_pylist()[0] == {"itemset": [3], "count": 1}


def test_the_settings_decide_the_order_that_limit_cuts(con):
    load(con, [{1, 2}, {1, 2}, {1, 3}, {1}])
    con.execute("SET default_order = 'desc'; SET default_null_order = 'nulls_first'")
    statement = f"""{RULES} FROM sales GROUP BY basket EXTRACTING RULES WITH SUPPORT: 1 GROUPS
        ORDER BY {{}} LIMIT 1"""
    assert sides(mine(statement.format("body_count, count"), con)) == [([1], [2])]
    assert sides(mine(statement.format("conviction"), con)) == [([2], [1])]


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("condition", ["LIFT < 0.5", "AVG(BODY.price) < 0"])
def test_a_search_without_end_is_refused_by_its_work(con, monkeypatch, condition, threads):
    monkeypatch.setattr(limits, "_STEPS_PER_PATTERN", 4)
    load(con, ALL_BUT_ONE)
    con.execute(f"SET threads = {threads}")
    statement = f"""{RULES} HAVING {condition} FROM sales GROUP BY basket
        EXTRACTING RULES WITH SUPPORT: 20 GROUPS"""
    before = state(con)
    with pytest.raises(MineRuleError, match="too long: it needs over 20 million steps") as raised:
        mine(statement, con, max_patterns=100)
    assert state(con) == before
    assert "TOP k" not in raised.value.hint  # no rule passes, so it would search just as long


@pytest.mark.thorough
def test_costly_measures_of_fewer_rules_than_the_limit_are_not_refused(con, monkeypatch):
    monkeypatch.setattr(limits, "_STEPS_PER_PATTERN", 60)  # as for 375,000 patterns
    statement = f"""MINE RULE SELECT 1..n item AS BODY, 1..n item AS HEAD {basket(11)}
        EXTRACTING RULES WITH SUPPORT: 1 GROUPS ORDER BY P_VALUE, len(BODY) DESC LIMIT 1"""
    monkeypatch.setattr("minerule_sql.rules.finding.MOST_HELD", 100)
    assert sides(mine(statement, con, algorithm="depth_first")) == [(list(range(10)), [10])]


@pytest.mark.thorough
def test_counting_long_heads_is_work_too(con, monkeypatch):
    """All the rules are tied, and each head must be counted for its lift."""
    monkeypatch.setattr(limits, "_STEPS_PER_PATTERN", 50)
    statement = f"""MINE RULE SELECT item AS BODY, 1..n item AS HEAD {basket(13)}
        EXTRACTING TOP 5 BY LIFT RULES WITH SUPPORT: 1 GROUPS"""
    with pytest.raises(MineRuleError, match="too long"):
        mine(statement, con, max_patterns=100)


@pytest.mark.parametrize(
    ("statement", "advice"),
    [
        (
            "MINE ITEMSETS SELECT item AS ITEMSET {} ITEMSETS WITH SUPPORT: 1 GROUPS",
            "Raise the support, limit the size (1..3 item AS ITEMSET), ask for TOP k, or mine "
            "CLOSED ITEMSETS.",
        ),
        (
            "MINE RULE SELECT 1..1 item AS BODY, item AS HEAD {} RULES WITH SUPPORT: 1 GROUPS",
            "Raise the support, or ask for TOP k.",
        ),
        (
            "MINE RULE SELECT 2..3 item AS BODY, item AS HEAD {} TOP 500 RULES",
            "Add a support (WITH SUPPORT: 1%), limit the size (2..2 item AS BODY), or ask for "
            "fewer than TOP 500.",
        ),
    ],
)
def test_a_refusal_advises_only_what_applies(con, statement, advice):
    with pytest.raises(MineRuleError) as raised:
        mine(statement.format(f"{basket(15)} EXTRACTING"), con, max_patterns=200)
    assert raised.value.hint == f"{advice} If memory allows, raise max_patterns."


def test_the_advice_to_cap_long_sides_works(con):
    statement = f"MINE RULE SELECT {{}} {basket(12)} EXTRACTING RULES WITH SUPPORT: 1 GROUPS"
    capped = "1..3 item AS BODY, 1..1 item AS HEAD"
    with pytest.raises(MineRuleError, match=capped):
        mine(statement.format("item AS BODY, 1..n item AS HEAD"), con, max_patterns=3000)
    assert len(mine(statement.format(capped), con, max_patterns=3000)) == 12 * (11 + 55 + 165)


def test_the_advice_to_leave_out_an_option_works(con):
    statement = f"{RULES} {basket(15)} EXTRACTING RULES WITH SUPPORT: 1 GROUPS LIMIT 1"
    with pytest.raises(MineRuleError, match="With the default algorithm and counting"):
        mine(statement, con, max_patterns=200, **IN_SQL)
    assert sides(mine(statement, con, max_patterns=200)) == [([0], [1])]


def public_baskets(con, source):
    return [set(items) for (items,) in con.sql(source).fetchall()]


@pytest.fixture
def mushroom(con, data):
    """Each item's groups, as the bits of a number."""
    source = f"read_baskets('{data}/mushroom.dat.gz')"
    lines = f"SELECT list(item) AS items FROM {source} GROUP BY basket"
    connect(con).sql(f"CREATE TABLE mushroom AS {lines}")
    holders = {}
    for at, items in enumerate(public_baskets(con, "SELECT items FROM mushroom")):
        for item in items:
            holders[item] = holders.get(item, 0) | 1 << at
    return holders


def test_nonredundant_rules_for_one_head_of_mushroom(con, mushroom):
    """They are the bodies that are sure of the head, and have no subset that is."""
    [head] = [item for item in mushroom if str(item) == "1"]
    unsure, expected = (
        {(item,): bits for item, bits in sorted(mushroom.items()) if item != head},
        set(),
    )
    while unsure:
        frequent = {
            s: bits for s, bits in unsure.items() if (bits & mushroom[head]).bit_count() >= 82
        }
        sure = {s for s, bits in frequent.items() if not bits & ~mushroom[head]}
        expected |= sure
        rest = {s: bits for s, bits in frequent.items() if s not in sure}
        unsure = {}
        for s, bits in rest.items():
            for item in (item for item in mushroom if item > s[-1] and (*s[:-1], item) in rest):
                both, longer = bits & mushroom[item], (*s, item)
                if all(rest.get(part, both) != both for part in combinations(longer, len(s))):
                    unsure[longer] = both
    statement = """MINE RULE SELECT items AS BODY, items AS HEAD WHERE HEAD.items = '1'
        FROM mushroom EXTRACTING NONREDUNDANT RULES WITH SUPPORT: 1%, CONFIDENCE: 100%"""
    assert {tuple(body) for body in mine(statement, con)["body"].to_pylist()} == expected


@pytest.mark.thorough
@pytest.mark.parametrize("cut", ["TOP 10 BY LIFT RULES {}", "RULES {} ORDER BY lift DESC LIMIT 10"])
def test_the_best_lifts_of_mushroom(con, mushroom, cut):
    """No lift is above one over its head's support, so only the rarest heads need be mined."""
    statement = f"""MINE RULE SELECT items AS BODY, items AS HEAD, LIFT FROM mushroom
        EXTRACTING {cut.format("WITH SUPPORT: 5%")}"""
    found = mine(statement, con, max_patterns=10)["lift"].to_pylist()
    baskets, lifts = public_baskets(con, "SELECT items FROM mushroom"), []
    for head, bits in mushroom.items():
        if 407 <= bits.bit_count() <= 8124 / found[-1] + 1:
            bodies = frequent_sets([one - {head} for one in baskets if head in one], 407)
            lifts += (lift(mushroom, body, head) for body in bodies)
    assert found == sorted(lifts, reverse=True)[:10]


def lift(holders, body, head):
    bits = 2**8124 - 1
    for item in body:
        bits &= holders[item]
    return (
        (bits & holders[head]).bit_count() * 8124 / (bits.bit_count() * holders[head].bit_count())
    )


def test_the_top_rules_of_each_country(con, data):
    source = f"FROM '{data}/online_retail.parquet'"
    statement = f"""MINE RULE SELECT StockCode AS BODY, StockCode AS HEAD, COUNT, CONFIDENCE
        {source} PARTITION BY Country GROUP BY InvoiceNo EXTRACTING TOP 5 RULES"""
    rows = mine(statement, con).to_pylist()
    assert len(rows) == 5 * 38
    for country in ["Austria", "Bahrain", "Lebanon", "Norway"]:
        found = sorted((r["count"], r["confidence"]) for r in rows if r["Country"] == country)
        invoices = f"SELECT list(StockCode) {source} WHERE Country = '{country}' GROUP BY InvoiceNo"
        sets = frequent_sets(
            public_baskets(con, invoices), found[0][0], longest=3 - (found[0][0] == 1)
        )
        rules = (
            (n, n / sets[body])
            for s, n in sets.items()
            for body in combinations(s, len(s) - 1)
            if body
        )
        assert found == sorted(rules)[-5:]


def test_the_surest_rules_at_a_support_that_lets_in_countless_others(con):
    """Sets of the 40 common items are met first. They are sure of a head only when very long."""
    load(con, [*ALL_BUT_ONE, *[{100, 101}] * 40, *[set(range(40))] * 2])
    statement = f"""{RULES} FROM sales GROUP BY basket
        EXTRACTING TOP 2 BY CONFIDENCE RULES WITH SUPPORT: 2 GROUPS"""
    assert sides(mine(statement, con)) == [([100], [101]), ([101], [100])]
