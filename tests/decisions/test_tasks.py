"""The pieces of COMPARE and COVERING against their definitions, and the tasks' other routes."""

import random
from collections import Counter

import numpy as np
import pytest
from scipy import stats

import minerule_sql
from minerule_sql.kernel.tasks import changes, totals
from minerule_sql.rules.changes import with_tests
from minerule_sql.workers import Workers
from tests.oracle.decisions import entropy_cuts
from tests.searches import IN_SQL, SEARCHES
from tests.shards.sharding import sales

SHOP = "SELECT 1..2 item AS BODY, item AS HEAD, LIFT, TOTAL(price * qty) AS paid FROM sales"
TOTAL = f"MINE RULE {SHOP} GROUP BY basket EXTRACTING TOP 9 BY paid RULES WITH SUPPORT: 3%"
COMPARE = TOTAL.replace("GROUP BY", "COMPARE region = 'north' GROUP BY")
CUT = """MINE ITEMSETS SELECT COLUMNS(price, qty) AS ITEMSET FROM sales
    DISCRETIZE price, qty BY item < 'item3' EXTRACTING ITEMSETS WITH SUPPORT: 1%"""
COVERING = """MINE RULE SELECT 1..2 COLUMNS(price, qty, region) AS BODY, item AS HEAD FROM sales
    EXTRACTING TOP 4 COVERING RULES WITH SUPPORT: 1%"""


@pytest.fixture
def shop(con):
    con.register("frame", sales())
    con.execute("CREATE TABLE sales AS FROM frame")
    return con


def test_changes_agree_with_scipy_in_sql_and_in_the_kernel(con):
    rng, tables = random.Random(1), [(3, 0, 0, 3), (2, 2, 2, 2), (0, 5, 0, 9), (500, 0, 0, 400)]
    for size in [9, 40, 3_000, 100_000] * 25:
        other, share = rng.choice([size, rng.randint(1, size)]), rng.random() ** 2
        a = min(size, max(0, round(rng.gauss(size * share, 3 * (size * share) ** 0.5))))
        tables.append((a, size - a, int(other * share), other - int(other * share)))
    p = [stats.fisher_exact([table[:2], table[2:]]).pvalue for table in tables]
    q = stats.false_discovery_control(p)
    con.execute(f"""CREATE TABLE t AS SELECT row_number() OVER () AS i, 1 AS part,
        a::BIGINT AS count, a + b AS n, c::BIGINT AS other_count, c + d AS other_n
        FROM (VALUES {", ".join(map(str, tables))}) v(a, b, c, d)""")
    in_sql = con.sql(f"FROM ({with_tests('t', 'n')}) ORDER BY i").fetchnumpy()
    in_kernel = changes.chances(np.array(tables), np.ones(len(p), np.int32), Workers(bytearray(1)))
    for found in (in_sql["change_p"], in_kernel[0]):
        assert list(found) == pytest.approx(p, rel=1e-9, abs=0)
    for found in (in_sql["change_q"], in_kernel[1]):
        assert list(found) == pytest.approx(q, rel=1e-9, abs=0)


def test_cuts_by_entropy_are_the_definitions(con):
    rng, rows = random.Random(2), []
    for part in range(12):
        classes, width, noise = rng.randint(1, 5), rng.choice([5, 40, 300]), rng.random() / 2
        for x in (rng.randrange(width) for _ in range(rng.choice([8, 60, 200]))):
            rows.append(
                (
                    part,
                    x,
                    rng.randrange(classes) if rng.random() < noise else x * 7 // width % classes,
                )
            )
    con.execute(f"CREATE TABLE t AS FROM (VALUES {', '.join(map(str, rows))}) v(part, x, class)")
    text = """MINE ITEMSETS SELECT x AS ITEMSET FROM t PARTITION BY part DISCRETIZE x BY class
        EXTRACTING ITEMSETS WITH SUPPORT: 1 GROUPS"""
    found = {
        (r["part"], r["itemset"][0].split(",")[0]) for r in minerule_sql.mine(text, con).to_pylist()
    }
    expected = {
        (part, f"x=[{cut}")
        for part in range(12)
        for cut in entropy_cuts(sorted(row[1:] for row in rows if row[0] == part))
    }
    assert len(expected) > 12
    assert found == expected | {(part, "x=(-inf") for part in range(12)}


def test_a_list_says_what_its_rules_decide(shop):
    first, *others = (minerule_sql.mine(COVERING, shop, **one) for one in SEARCHES.values())
    assert all(other.to_pylist() == first.to_pylist() for other in others)
    rules, covered, correct = first.to_pylist(), Counter(), Counter()
    for row in sales().to_pylist():
        items = {f"{name}={value}" for name, value in row.items()}
        rule = next(rule for rule in rules if items.issuperset(rule["body"]))
        covered[rule["position"]] += row["item"] is not None
        correct[rule["position"]] += [row["item"]] == rule["head"]
    assert [(r["position"], r["covered"], r["correct"]) for r in rules] == [
        (at, covered[at], correct[at]) for at in range(1, 6)
    ]
    assert rules[-1]["body"] == []


def test_a_list_finds_a_rule_that_pays_only_after_its_exceptions(con):
    """Most rows with a are `no`, yet those without x or y are all `yes`."""
    con.execute("""CREATE TABLE t AS SELECT *, a AND NOT x AND NOT y AS class
        FROM (SELECT range % 2 = 0 AS a, range % 3 = 0 AS x, range % 5 < 2 AS y FROM range(300))""")
    text = """SELECT sum(correct) FROM (MINE RULE SELECT 1..1 COLUMNS(a, x, y) AS BODY,
        class AS HEAD FROM t EXTRACTING TOP 3 COVERING RULES WITH SUPPORT: 1%)"""
    assert minerule_sql.mine(text, con)[0].to_pylist() == [300]


def test_a_list_tells_many_small_classes_apart(con):
    text = """SELECT sum(correct) FROM (MINE RULE SELECT range % 60 AS BODY, -range % 60 AS HEAD
        FROM range(180) EXTRACTING COVERING RULES WITH SUPPORT: 2 GROUPS)"""
    assert minerule_sql.mine(text, con)[0].to_pylist() == [180]


@pytest.mark.parametrize("element", ["item", "tags"])
def test_totals_add_up_over_blocks_of_groups(shop, monkeypatch, element):
    monkeypatch.setattr(totals, "_BLOCK_WORDS", 1)
    monkeypatch.setattr(totals, "_FEWEST_WORDS", 1)
    text = TOTAL.replace("item AS", f"{element} AS")
    assert minerule_sql.mine(text, shop) == minerule_sql.mine(text, shop, **IN_SQL)


@pytest.mark.parametrize("text", [COMPARE, CUT], ids=["compare", "cut"])
def test_an_exported_script_gives_the_same_rows(shop, text):
    exported = shop.execute(minerule_sql.to_sql(text, shop)).fetchall()
    assert exported == [tuple(row.values()) for row in minerule_sql.mine(text, shop).to_pylist()]
    assert exported


def test_covering_cannot_be_exported(shop):
    with pytest.raises(minerule_sql.MineRuleError, match="COVERING cannot be exported"):
        minerule_sql.to_sql(COVERING, shop)


@pytest.mark.parametrize(
    ("text", "step"),
    [(TOTAL, "sum the amounts"), (COMPARE, "test each change"), (COVERING, "measure the list")],
    ids=["total", "compare", "covering"],
)
def test_explain_lists_the_task(shop, text, step):
    assert step in minerule_sql.mine(f"EXPLAIN {text}", shop)["step"].to_pylist()


@pytest.mark.parametrize(
    ("dmql", "meaning"),
    [
        (
            "MINE CHARACTERISTICS IN RELEVANCE TO qty, region FROM sales WHERE price < 3",
            """MINE ITEMSETS SELECT COLUMNS(qty, region) AS ITEMSET FROM sales WHERE price < 3
            EXTRACTING CLOSED ITEMSETS WITH SUPPORT: 1 GROUPS""",
        ),
        (
            """MINE COMPARISON AS c FOR cheap WHERE price < 2 VERSUS "dear" WHERE price > 4
            ANALYZE count IN RELEVANCE TO qty, region FROM sales WITH SUPPORT THRESHOLD = 10%""",
            """MINE ITEMSETS SELECT COLUMNS(qty, region) AS ITEMSET, SUPPORT, COUNT FROM sales
            COMPARE price < 2 VERSUS price > 4 EXTRACTING ITEMSETS WITH SUPPORT: 10%""",
        ),
        (
            """use memory mine comparison in relevance to qty, region for "cheap" where price < 2
            versus "dear" where price > 4 analyze count% from sales with noise threshold = 10%""",
            """MINE ITEMSETS SELECT COLUMNS(qty, region) AS ITEMSET FROM sales
            COMPARE price < 2 VERSUS price > 4 EXTRACTING ITEMSETS WITH SUPPORT: 10%""",
        ),
        (
            """MINE CLASSIFICATION ANALYZE item IN RELEVANCE TO item, price, region FROM sales
            WITH SUPPORT THRESHOLD = 1%""",
            """MINE RULE SELECT 1..3 COLUMNS(price, region) AS BODY, item AS HEAD FROM sales
            DISCRETIZE price BY item EXTRACTING COVERING RULES WITH SUPPORT: 1%""",
        ),
    ],
    ids=["characteristics", "comparison", "attributes first", "classification"],
)
def test_dmql_is_a_spelling(shop, dmql, meaning):
    rows = minerule_sql.mine(dmql, shop).to_pylist()
    assert rows == minerule_sql.mine(meaning, shop).to_pylist()
    assert len(rows) > 5


def test_the_hint_for_an_aggregate_sorts_whole_groups(con):
    text = """MINE ITEMSETS SELECT item AS ITEMSET, COUNT
        FROM (VALUES (1, 'a', 10), (1, 'b', 300), (2, 'a', 20)) t(customer, item, price)
        COMPARE {} GROUP BY customer EXTRACTING ITEMSETS WITH SUPPORT: 1 GROUPS ORDER BY itemset"""
    with pytest.raises(minerule_sql.MineRuleError, match="aggregate") as raised:
        minerule_sql.mine(text.format("avg(price) >= 100"), con)
    rows = minerule_sql.mine(text.format(raised.value.hint.split(" as in ")[1].rstrip(".")), con)
    assert (rows["count"].to_pylist(), rows["other_count"].to_pylist()) == ([1, 1, 1], [1, 0, 0])


def test_classification_of_a_file_cuts_its_numbers_and_keeps_its_words(con, tmp_path):
    lines = (
        f"{i % 20}.50,{('yes', 'no')[i % 3 > 0]},{i % 20 > 9 and i % 3 > 0}" for i in range(120)
    )
    (path := tmp_path / "t.csv").write_text("\n".join(["price,smokes,buys", *lines]))
    rules = minerule_sql.mine(
        f"MINE CLASSIFICATION ANALYZE buys IN RELEVANCE TO * FROM '{path}'", con
    )
    assert rules["body"].to_pylist() == [["price=[10.5,inf)", "smokes=no"], []]
    assert rules["head"].to_pylist() == [[True], [False]]


def test_a_list_that_would_take_too_long_is_refused(con):
    text = """MINE RULE SELECT range % 900 AS BODY, range % 2 AS HEAD FROM range(50_000)
        EXTRACTING TOP 3 COVERING RULES WITH SUPPORT: 1 GROUPS"""
    with pytest.raises(minerule_sql.MineRuleError, match="900 bodies on 50,000 groups") as raised:
        minerule_sql.mine(text, con, max_patterns=1_000)
    assert "TOP k" not in raised.value.hint


def test_totals_that_would_take_too_long_are_refused(con):
    text = """MINE ITEMSETS SELECT range(17) AS ITEMSET, TOTAL(1) FROM range(80_000)
        EXTRACTING ITEMSETS WITH SUPPORT: 100%"""
    with pytest.raises(minerule_sql.MineRuleError, match=f"add up {(2**17 - 1) * 80_000:,} pairs"):
        minerule_sql.mine(text, con)


def test_limit_does_not_narrow_the_rules_that_a_list_may_take(shop):
    text = COVERING.replace("FROM sales", "WHERE BODY.basket > 0 FROM sales")
    whole, cut = (minerule_sql.mine(f"{text} {limit}", shop) for limit in ("", "LIMIT 2"))
    assert cut.to_pylist() == whole.to_pylist()[:2]
    assert len(whole) > 3
