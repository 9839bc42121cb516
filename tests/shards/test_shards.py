"""Mining on shards, with a stand-in for Spark. Each result is compared with one machine's."""

import os
import subprocess
import sys
from itertools import combinations
from math import comb

import duckdb
import pyarrow as pa
import pytest
from hypothesis import HealthCheck, Phase, given, seed, settings

import minerule_sql
from minerule_sql import MineRuleError
from minerule_sql.engines.apriori import combined
from tests.oracle.strategies import itemset_cases, rule_cases
from tests.oracle.tables import table_sql
from tests.shards.local_shards import LocalFrame
from tests.shards.sharding import AT, HIERARCHY, ITEMSETS, PAIRS, PLAIN, RULE, STATEMENTS, outcome
from tests.shards.sharding import sales as make_sales

TABLE = make_sales()
MULTIPLIER = float(os.environ.get("MINERULE_EXAMPLES", "1"))
MORE = {
    "required item": f"{RULE} HAVING 'item8' IN BODY FROM sales GROUP BY basket {AT}",
    "linked top": f"""{PAIRS} WHERE BODY.qty < HEAD.qty FROM sales GROUP BY basket
        EXTRACTING TOP 5 RULES""",
    "typed items": f"""MINE RULE SELECT DISTINCT md5(item)::UUID, price AS BODY,
        (qty % 2)::VARCHAR::ENUM('1', '0') AS HEAD FROM sales GROUP BY basket, customer {AT}""",
    "subquery under a cte": f"""WITH named AS (FROM kinds) SELECT count(*), max(body) FROM
        ({PAIRS} FROM sales GROUP BY basket USING HIERARCHY named(item, kind) {AT})""",
    "whole row": f"{RULE} FROM sales s WHERE to_json(s) LIKE '%north%' GROUP BY basket {AT}",
    "every column": f"{RULE} FROM sales WHERE COLUMNS(*) IS NOT NULL GROUP BY basket {AT}",
    "dmql": """MINE ASSOCIATIONS IN RELEVANCE TO item, region FROM sales GROUP BY basket
        WITH SUPPORT THRESHOLD = 10%""",
}


@pytest.mark.parametrize("name", [*STATEMENTS, *MORE])
@pytest.mark.thorough
def test_equals_one_machine(con, name):
    con.execute(f"{HIERARCHY}; SET TimeZone = 'Pacific/Auckland'")
    text, frame = (STATEMENTS | MORE)[name], LocalFrame(TABLE)
    expected = outcome(text, con, TABLE)
    assert expected[1]
    assert outcome(text, con, frame) == expected
    assert frame.jobs
    assert not frame.held


@seed(8)
@settings(
    max_examples=int(6 * MULTIPLIER),
    deadline=None,
    database=None,
    phases=[Phase.generate],
    suppress_health_check=list(HealthCheck),
)
@given(rule_cases() | itemset_cases())
@pytest.mark.thorough
def test_random_statements(case):
    with duckdb.connect() as con:
        con.execute(table_sql(case.rows))
        table, text = con.sql("FROM t").to_arrow_table(), case.statement.sql
        assert outcome(text, con, LocalFrame(table, 2), "t") == outcome(text, con, table, "t")


@pytest.mark.parametrize(
    ("rows", "clauses"),
    [(0, AT), (4, AT), (len(TABLE), "EXTRACTING RULES WITH SUPPORT: 99%")],
    ids=["no rows", "empty shards", "no rules"],
)
def test_little_or_nothing(con, rows, clauses):
    text, table = f"{RULE} FROM sales GROUP BY basket {clauses}", TABLE[:rows]
    assert outcome(text, con, LocalFrame(table, 5)) == outcome(text, con, table)


def paths():
    """Items 0 to 10 are always together. Of 20 to 25, a group has any three, and never four."""
    groups = [range(11)] * 4 + [*combinations(range(20, 26), 3)] * 4
    return pa.Table.from_pylist(
        [{"basket": at, "item": item} for at, group in enumerate(groups) for item in group]
    )


DEEP = f"{ITEMSETS} FROM sales GROUP BY basket EXTRACTING ITEMSETS WITH SUPPORT: 4 GROUPS"


@pytest.mark.parametrize(("most_ahead", "passes"), [(100_000, 1), (900, 2), (0, 9)])
def test_levels_share_a_job_while_the_candidates_are_few(con, monkeypatch, most_ahead, passes):
    """Room for 900 takes levels 4 and 5 (345 + 468) with level 3, and the rest with level 6."""
    monkeypatch.setattr(combined, "MOST_AHEAD", most_ahead)
    sales = LocalFrame(paths())
    found = {tuple(row["itemset"]): row["count"] for row in outcome(DEEP, con, sales)[1]}
    expected = {each: 4 for k in range(1, 12) for each in combinations(range(11), k)}
    for k in (1, 2, 3):
        expected |= dict.fromkeys(combinations(range(20, 26), k), 4 * comb(6 - k, 3 - k))
    assert found == expected
    assert sales.jobs == 3 + passes  # first the statistics, the items and the pairs


def test_a_generator_has_only_generators_as_subsets(con):
    """1 and 2 imply 3, so no set with all three is a generator, however it was counted."""
    groups = [group for k in range(6) for group in combinations(range(1, 6), k)]
    groups = [group for group in groups if not {1, 2} <= set(group) or 3 in group]
    table = pa.Table.from_pylist([{"items": list(group)} for group in groups])
    text = """MINE ITEMSETS SELECT DISTINCT 1..n items AS ITEMSET FROM sales
        EXTRACTING GENERATOR ITEMSETS WITH SUPPORT: 1 GROUPS"""
    found = {tuple(row["itemset"]) for row in outcome(text, con, LocalFrame(table))[1]}
    subsets = (each for k in range(1, 6) for each in combinations(range(1, 6), k))
    assert found == {each for each in subsets if not {1, 2, 3} <= set(each)}


@pytest.mark.parametrize(
    "text",
    [
        DEEP.replace("..n", "..5"),
        DEEP.replace("COUNT", "COUNT HAVING SUM(ITEMSET.item) < 20"),
        DEEP.replace("COUNT", "COUNT HAVING 3 IN ITEMSET"),
        DEEP.replace("EXTRACTING", "EXTRACTING MAXIMAL"),
        f"{RULE} WHERE BODY.item < HEAD.item FROM sales WHERE item > 4 GROUP BY basket {AT}",
        f"{RULE} FROM sales WHERE item > 4 GROUP BY basket EXTRACTING TOP 300 RULES",
    ],
    ids=["largest size", "sum", "required item", "maximal", "link", "top"],
)
@pytest.mark.thorough
def test_combined_levels_equal_one_machine(con, text):
    expected = outcome(text, con, paths())
    assert expected[1]
    assert outcome(text, con, LocalFrame(paths(), 2)) == expected


def test_the_pairs_of_many_items_are_shuffled(con, monkeypatch):
    monkeypatch.setattr("minerule_sql.spark.counter._FEW_ITEMS", 0)
    assert outcome(PLAIN, con, LocalFrame(TABLE)) == outcome(PLAIN, con, TABLE)


def test_only_the_named_columns_are_read(con):
    sales = LocalFrame(TABLE)
    minerule_sql.mine(PLAIN, con)
    assert sales.columns_read == ["basket", "item"]


def test_the_planner_chooses_apriori(con):
    sales = LocalFrame(TABLE)  # noqa: F841
    plan = minerule_sql.mine(f"EXPLAIN {PLAIN}", con)["sql"].to_pylist()
    assert "-- apriori, since the groups lie on Spark" in plan
    with pytest.raises(MineRuleError, match="the groups lie on Spark"):
        minerule_sql.mine(PLAIN, con, algorithm="depth_first")


def test_a_stored_table_comes_before_a_variable_but_after_tables(con):
    sales = LocalFrame(TABLE)
    con.execute("CREATE TABLE sales AS SELECT 1 AS basket, unnest(['a', 'b']) AS item")
    assert len(minerule_sql.mine(PLAIN, con)) == 2
    assert len(minerule_sql.mine(PLAIN, con, tables={"SALES": sales})) > 2


def test_explain_runs_no_job(con):
    sales = LocalFrame(TABLE)
    assert "count the values" in minerule_sql.mine(f"EXPLAIN {PLAIN}", con)["step"].to_pylist()
    assert not sales.jobs
    steps = minerule_sql.mine(f"EXPLAIN ANALYZE {PLAIN}", con).to_pylist()
    [values] = (step["rows"] for step in steps if step["step"] == "count the values")
    assert values == 10


def where(condition):
    return f"{RULE} FROM sales WHERE {condition} GROUP BY basket {AT}"


WHOLE = "can only be the whole FROM clause"
REFUSED = [
    (f"{RULE} FROM sales JOIN kinds USING (item) GROUP BY basket {AT}", WHOLE),
    (f"{RULE} FROM (FROM sales LIMIT 9) GROUP BY basket {AT}", WHOLE),
    (f"{RULE} FROM sales TABLESAMPLE 50% GROUP BY basket {AT}", WHOLE),
    (f"WITH sales AS (FROM sales LIMIT 9) FROM ({PLAIN})", WHOLE),
    (f"{RULE} FROM sales GROUP BY basket USING HIERARCHY sales(item, region) {AT}", WHOLE),
    ("SELECT item FROM sales WHERE qty > 1", WHOLE),
    ("SELECT count(*) FROM sales", WHOLE),
    (where("qty > (SELECT avg(qty) FROM sales)"), "a subquery"),
    (where("item IN (FROM kinds SELECT item)"), "a subquery"),
    (f"{PAIRS} WHERE BODY.qty > HEAD.qty + (SELECT 1) FROM sales GROUP BY basket {AT}", "subquery"),
    (f"{RULE} FROM sales GROUP BY basket HAVING count(*) > (SELECT 1) {AT}", "a subquery"),
    (f"{RULE} FROM sales GROUP BY ntile(9) OVER (ORDER BY basket) {AT}", "a window function"),
    (where("random() < 0.5"), "random, which may differ"),
    (where("bought < current_date"), "current_date, which may differ"),
    (where("age(bought) > INTERVAL 1 DAY"), "age, which may differ"),
    (f"{RULE} FROM sales GROUP BY customer COLLATE NOCASE {AT}", "COLLATE"),
    (f"{RULE} FROM sales PARTITION BY bought::TIMETZ GROUP BY basket {AT}", "of type TIME WITH"),
    (f"MINE RULE SELECT DISTINCT min(qty) AS BODY, max(qty) AS HEAD FROM sales {AT}", "aggregate"),
    (f"CREATE TYPE size AS INTEGER; {where('qty::size > 1')}", "size.? does not exist"),
    (f"CREATE MACRO sin(x) AS -x; {where('sin(qty) < 0')}", "the macro sin"),
    ("APPLY RULES r TO item FROM sales GROUP BY basket RETURNING MATCHES", "APPLY RULES cannot"),
]


@pytest.mark.parametrize(("text", "reason"), REFUSED, ids=range(len(REFUSED)))
def test_refuses_what_a_shard_cannot_answer_alone(con, text, reason):
    sales = LocalFrame(TABLE)
    con.execute(HIERARCHY)
    with pytest.raises(MineRuleError, match=reason) as caught:
        minerule_sql.mine(text, con)
    assert caught.value.span
    assert not sales.held


def test_refuses_export_and_counting_in_sql(con):
    sales = LocalFrame(TABLE)
    with pytest.raises(MineRuleError, match="cannot be exported: it reads a Spark DataFrame"):
        minerule_sql.to_sql(PLAIN, con)
    with pytest.raises(MineRuleError, match='counting="sql"'):
        minerule_sql.mine(PLAIN, con, tables={"sales": sales}, counting="sql")


GUARDED = {
    "pairs": (f"{RULE} FROM wide GROUP BY basket {AT}", 100),
    "level": (f"{RULE} FROM wide GROUP BY basket {AT}", 500),
    "links": (f"{PAIRS} WHERE BODY.item <> HEAD.basket FROM long GROUP BY basket {AT}", 1000),
    "clusters": (f"{PAIRS} FROM long GROUP BY basket CLUSTER BY item {AT}", 1000),
    "property": (f"{RULE} HAVING SUM(BODY.basket) > 0 FROM wide GROUP BY basket {AT}", 500),
}


@pytest.mark.parametrize("name", GUARDED)
@pytest.mark.thorough
def test_guards_see_all_shards(con, name):
    text, limit = GUARDED[name]
    source, size = ("long", 300) if "FROM long" in text else ("wide", 25)
    table = pa.table({"basket": sorted([*range(4)] * size), "item": [*range(size)] * 4})
    frame, messages = LocalFrame(table), []
    for rows in (table, frame):
        with pytest.raises(MineRuleError, match=r"max_patterns|not determine") as caught:
            outcome(text, con, rows, source, max_patterns=limit)
        messages.append(str(caught.value))
    assert messages[0] == messages[1]
    assert not frame.held


def test_releases_on_an_error_in_a_task(con):
    frame = LocalFrame(TABLE)
    with pytest.raises(MineRuleError, match="In a Spark task: Conversion Error"):
        outcome(where("item::INTEGER > 0"), con, frame)
    assert not frame.held


@pytest.mark.parametrize("error", [MineRuleError, KeyboardInterrupt])
def test_releases_on_cancellation(con, error):
    frame, session = LocalFrame(TABLE), minerule_sql.connect(con)

    def stop():
        if frame.jobs == 3 and error is KeyboardInterrupt:
            raise error
        if frame.jobs == 3:
            session.interrupt()

    frame.before_job = stop
    with pytest.raises(error) as caught:
        session.sql(PLAIN, tables={"sales": frame})
    assert caught.traceback  # which keeps the generators from being collected
    assert (frame.jobs, frame.held) == (3, 0)


def test_nothing_of_spark_is_imported_unasked():
    text = f"{RULE} FROM (SELECT 1 AS basket, 2 AS item) GROUP BY basket {AT}"
    imported = "[name for name in sys.modules if 'spark' in name]"
    code = f"import sys, minerule_sql; minerule_sql.mine({text!r}); print({imported})"
    ran = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert ran.stdout == "[]\n"
