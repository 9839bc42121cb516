"""Every type as an item, a key and a label: returned, stored, as a subquery and exported."""

import pytest

from minerule_sql import to_sql
from tests.plans import SIDES, rows
from tests.searches import DEPTH_FIRST, IN_KERNEL, every_search

PAIRS = {
    "DECIMAL(38,10)": ("1.5", "2.5"),
    "HUGEINT": (f"'{-(2**127) + 1}'", f"'{2**127 - 1}'"),
    "UHUGEINT": ("1", f"'{2**128 - 1}'"),
    "BIGINT": (f"'{-(2**63)}'", f"{2**63 - 1}"),
    "UUID": (f"'{'0' * 32}'", f"'{'f' * 32}'"),
    "ENUM('z''; --', 'a')": ("'z''; --'", "'a'"),
    "BLOB": (r"'\x00'", r"'\xFF'"),
    "TIMESTAMPTZ": ("'2020-01-01 00:00:00+02'", "'infinity'"),
    "TIMETZ": ("'01:00:00+02'", "'05:00:00+01'"),
    "INTERVAL": ("'1 day'", "'1 month'"),
    "DOUBLE": ("'-inf'", "'nan'"),
    "BIT": ("'01'", "'1'"),
    "STRUCT(\"a b\" INT[], e ENUM('x'))": ("{'a b': [1, NULL], e: 'x'}", "{'a b': [2], e: NULL}"),
    "MAP(INT, INT)": ("MAP {1: 2}", "MAP {2: NULL}"),
    "UNION(a INT, b TEXT)": ("1", "'x'"),
}
RULES = f"""{SIDES} FROM sales PARTITION BY shop GROUP BY basket LABEL BY item
    EXTRACTING RULES WITH SUPPORT: 1 GROUPS, CONFIDENCE: 100%"""
SHOWN = """SELECT COLUMNS(*)::VARCHAR, typeof(COLUMNS(*))
    FROM (SELECT shop, body, head, head_labels FROM {})"""


@pytest.mark.parametrize("kind", PAIRS)
def test_a_type_comes_back_as_it_went_in(con, kind):
    a, b = (f"CAST({value} AS {kind})" for value in PAIRS[kind])
    con.execute(f"""CREATE TABLE sales AS SELECT {a} AS shop, *
        FROM (VALUES ({a}, {a}), ({a}, {b}), ({b}, {a})) AS given(basket, item)""")
    rule = f"(SELECT {a} AS shop, [{b}] AS body, [{a}] AS head, [{a}] AS head_labels)"
    expected = con.sql(SHOWN.format(rule)).fetchall()
    stored = f"MINE OR REPLACE RULE r AS {RULES}; {SHOWN.format('r')}"
    assert rows(stored, con, IN_KERNEL) == rows(stored, con, DEPTH_FIRST) == expected
    script = to_sql(SHOWN.format(f"(MINE RULE {RULES})"), con)  # which also mines it in SQL
    assert con.execute(script).fetchall() == expected


@every_search
def test_nothing_but_nulls(con, search):
    con.execute("CREATE VIEW sales AS SELECT NULL AS shop, 1 AS basket, NULL AS item")
    assert rows(f"MINE RULE r AS {RULES}", con, search) == []


@pytest.mark.parametrize(
    ("kind", "shown", "other", "element"),
    [
        ("TEXT COLLATE nocase", "TEA", "tea", "x"),
        ("TEXT COLLATE noaccent", "cafe", "café", "[x]"),
        ("TEXT COLLATE nocase", "TEA", "tea", "x, 1"),
        ("TEXT COLLATE nocase", "TEA", "tea", "COLUMNS(x)"),
        ("DOUBLE", "0.0", "-0.0", "x"),
        ("INTERVAL", "1 month", "30 days", "x"),
    ],
)
def test_equal_values_are_one_item_whichever_comes_first(con, kind, shown, other, element):
    select = f"""SELECT x::VARCHAR, itemset::VARCHAR, itemset_labels::VARCHAR, count
        FROM (MINE ITEMSETS SELECT DISTINCT {element} AS ITEMSET, COUNT FROM t PARTITION BY x
              LABEL BY x EXTRACTING ITEMSETS WITH SUPPORT: 1 GROUPS)"""

    def fill(*values):
        con.execute(f"CREATE OR REPLACE TABLE t (x {kind})")
        con.executemany("INSERT INTO t VALUES (?)", [[value] for value in values])

    fill(shown, shown)
    expected = rows(select, con)
    fill(other, shown)
    assert rows(select, con, IN_KERNEL) == rows(select, con, DEPTH_FIRST) == expected
    assert con.execute(to_sql(select, con)).fetchall() == expected
    assert expected[0][::3] == (shown, 2)


def test_equal_keys_are_one_group_whichever_comes_first(con):
    con.execute("CREATE TABLE t (who TEXT COLLATE nocase, item TEXT)")
    con.execute("INSERT INTO t VALUES ('ann', 'a'), ('Ann', 'b')")
    statement = """APPLY RULES (SELECT ['a'] AS body, ['b'] AS head) TO item FROM t GROUP BY who
        RETURNING MATCHES"""
    assert rows(statement, con) == [("Ann", ["a"], ["b"], True)]


def test_a_collation_does_not_spread_to_other_columns(con):
    con.execute("CREATE TABLE t (x TEXT COLLATE nocase, y TEXT)")
    con.execute("INSERT INTO t VALUES (NULL, 'a'), (NULL, 'A')")
    statement = """MINE ITEMSETS SELECT DISTINCT COLUMNS(*) AS ITEMSET FROM t
        EXTRACTING ITEMSETS WITH SUPPORT: 1 GROUPS"""
    assert rows(statement, con) == [(["y=A"], 0.5), (["y=a"], 0.5)]
