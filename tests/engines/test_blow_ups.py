"""What would not fit is refused, with its cause. What does fit is answered in full."""

import subprocess
import sys

import pytest

from minerule_sql import MineRuleError, mine
from tests.plans import state
from tests.searches import DEPTH_FIRST, every_search, kernel_searches


def basket(items, item="range"):
    return f"FROM (SELECT 1 AS basket, {item} AS item FROM range({items})) GROUP BY basket"


def rules(source, sides="item AS BODY, item AS HEAD", more=""):
    return (
        f"MINE RULE SELECT DISTINCT {sides} {source} EXTRACTING RULES WITH SUPPORT: 1 GROUPS {more}"
    )


def itemsets(source):
    return f"""MINE ITEMSETS SELECT DISTINCT item AS ITEMSET {source}
        EXTRACTING ITEMSETS WITH SUPPORT: 1 GROUPS"""


@every_search
@pytest.mark.parametrize(
    ("statement", "limit", "reasons"),  # Apriori's, and then the depth-first engine's
    [
        (
            itemsets(basket(40)),
            10_000,
            ["Level 4 joins 91,390 .* largest group has 40", "1 to 3 have 10,700 .* group has 40"],
        ),
        (
            rules(basket(24)),
            20_000,
            [
                "Level 4 has 10,626 itemsets, and brings the rules to 49,128",
                "There are over 20,000 rules",
            ],
        ),
        (rules(basket(13)), 20_000, ["brings the rules to 20,605", "give over 20,000 rules"]),
        (rules(basket(8), "item AS BODY, 1..n item AS HEAD"), 2000, ["With a head of size"] * 2),
    ],
    ids=["level", "rules so far", "rules", "heads"],
)
def test_past_max_patterns(con, search, statement, limit, reasons):
    before = state(con)
    with pytest.raises(MineRuleError, match=reasons[search is DEPTH_FIRST]):
        mine(statement, con, **search, max_patterns=limit)
    assert state(con) == before


@every_search
def test_the_limit_is_on_the_rules_returned(con, search):
    def count(limit, more=""):
        return len(mine(rules(basket(5), more=more), con, **search, max_patterns=limit))

    assert count(75) == 5 * (2**4 - 1)
    assert count(74, "LIMIT 3") == 3
    assert count(74, ", LIFT: 2") == 0
    with pytest.raises(MineRuleError, match="over 74 rules" if search is DEPTH_FIRST else "75"):
        count(74)


@kernel_searches
def test_levels_that_are_each_small_enough_but_together_too_large(con, search):
    con.execute("SET memory_limit = '200MB'")
    with pytest.raises(MineRuleError, match=r"Level \d.* too much for memory_limit = 200 MB"):
        mine(itemsets(basket(24)), con, **search)


@every_search
def test_few_rules_of_long_items(con, search):
    con.execute("SET memory_limit = '1GB'")
    source = basket(200, "range || repeat('x', 20000)")
    with pytest.raises(MineRuleError, match=r"39,800 rules take about 1.6 GB"):
        mine(rules(source, "1..1 item AS BODY, item AS HEAD"), con, **search)


CAPPED = """
import resource, sys
resource.setrlimit(resource.RLIMIT_AS, (4 * 10**9, 4 * 10**9))
import minerule_sql
from tests.searches import DEPTH_FIRST, every_search, kernel_searches
minerule_sql.mine("SET threads = 2;" + sys.argv[1], counting="sql")
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs RLIMIT_AS")
def test_the_limit_of_the_process_counts_too():
    statement = rules(basket(200, "range || repeat('x', 20000)"), "1..1 item AS BODY, item AS HEAD")
    child = subprocess.run(
        [sys.executable, "-c", CAPPED, statement], capture_output=True, text=True
    )
    assert "too much for this process's memory limit of 4.0 GB" in child.stderr
