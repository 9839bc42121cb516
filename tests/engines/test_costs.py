"""Large inputs with a small answer. Done by brute force, each would be refused or never end."""

from collections import Counter
from itertools import combinations

import pytest

from minerule_sql import MineRuleError, mine
from tests.searches import IN_KERNEL, IN_SQL, every_search


def merged(bins, up_to, support, source="t"):
    return f"""MINE RULE SELECT 1..1 x AS BODY, y AS HEAD, COUNT FROM {source}
        DISCRETIZE x INTO {bins} BINS MERGING UP TO {up_to}
        EXTRACTING RULES WITH SUPPORT: {support}"""


def counts(table):
    return {(*row["body"], *row["head"]): row["count"] for row in table.to_pylist()}


def label(low, high, end):
    return f"x={f'[{low}' if low else '(-inf'},{high if high < end else 'inf'})"


@pytest.mark.parametrize(("bins", "share"), [(25, 9), (50, 5)])
def test_runs_that_up_to_excludes_are_not_built(con, bins, share):
    con.execute("CREATE TABLE t AS SELECT range AS x, range % 2 AS y FROM range(100000)")
    cuts = range(0, 100_001, 100_000 // bins)
    expected = {
        (label(low, high, 100_000), y): (high - low) // 2
        for low, high in combinations(cuts, 2)
        for y in (0, 1)
        if high - low <= 1000 * share
    }
    assert counts(mine(merged(bins, f"{share}%", "1%"), con, max_patterns=1000)) == expected


@pytest.mark.thorough
def test_merged_ranges_of_three_million_rows(con):
    con.execute("""CREATE TABLE t AS
        SELECT hash(range) % 80 AS x, hash(range, 1) % 2 AS y FROM range(3000000)""")
    found = mine(merged(10, "25%", "1%"), con)
    assert len(found) == 2 * (10 + 9)  # each bin, and each two neighbours, with either head


@every_search
def test_a_group_counts_once_for_a_run(con, search):
    """The first two bins have four rows, but only two groups."""
    con.execute("""CREATE TABLE t AS SELECT *, 0 AS y FROM (VALUES
        (1, 0), (1, 1), (2, 0), (2, 1), (3, 2), (4, 2)) t(g, x)""")
    found = mine(merged(3, "2 GROUPS", "1 GROUPS", "t GROUP BY g"), con, **search)
    assert counts(found) == {(label(*ends, 3), 0): 2 for ends in [(0, 1), (1, 2), (2, 3), (0, 2)]}


def test_too_many_merged_rows_are_refused_with_their_number(con):
    con.execute("CREATE TABLE t AS SELECT range AS x, 0 AS y FROM range(400)")
    rows = sum(10 * (high - low) for low, high in combinations(range(41), 2) if high - low > 1)
    with pytest.raises(MineRuleError, match=f"{rows:,} rows from the merged ranges of x") as caught:
        mine(merged(40, "100%", "1%"), con, max_patterns=100)
    assert "a lower share after MERGING UP TO" in caught.value.hint


def test_apply_with_ten_thousand_ranges(con):
    con.execute("""CREATE TABLE t AS SELECT range AS x, 'a' AS y FROM range(100000);
        CREATE TABLE rules AS SELECT ['a'] AS head, range AS at,
            [printf('x=[%d,%d%s', 10 * range, 10 * range + 15, if(range % 2, ']', ')'))] AS body
        FROM range(10000)""")
    found = mine("APPLY RULES rules TO x AS BODY, y AS HEAD FROM t RETURNING MEASURES (COUNT)", con)
    expected = {at: min(15 + at % 2, 100_000 - 10 * at) for at in range(10_000)}
    assert (
        dict(zip(found["rule_at"].to_pylist(), found["count"].to_pylist(), strict=True)) == expected
    )


@pytest.mark.parametrize("kind", ["CLOSED", "MAXIMAL"])
def test_one_closed_set_of_80_000_items(con, kind):
    found = mine(
        f"""MINE ITEMSETS SELECT item AS ITEMSET, COUNT
        FROM (FROM range(2) b(basket), range(80000) i(item) UNION ALL VALUES (2, -1))
        GROUP BY basket EXTRACTING {kind} ITEMSETS WITH SUPPORT: 2 GROUPS""",
        con,
    )
    assert found.to_pylist() == [{"itemset": list(range(80_000)), "count": 2}]


def quantities(con, rows):
    con.execute(f"""CREATE TABLE t AS SELECT range // 25 AS basket, hash(range) % 60 AS item,
        hash(range + 1000000) % 10 AS qty FROM range({rows})""")


@pytest.mark.thorough
def test_a_link_is_counted_in_sql_within_little_memory(con):
    quantities(con, 25_000)
    statement = """MINE RULE SELECT item AS BODY, item AS HEAD, COUNT WHERE BODY.qty >= HEAD.qty
        FROM t GROUP BY basket EXTRACTING RULES WITH SUPPORT: 2%"""
    expected = mine(statement, con, **IN_KERNEL)
    con.execute("SET memory_limit = '1GB'; SET max_temp_directory_size = '1MB'")
    assert mine(statement, con, **IN_SQL).to_pylist() == expected.to_pylist()


def test_clusters_are_counted_in_slices(con, monkeypatch):
    quantities(con, 250)
    statement = """MINE ITEMSETS SELECT 3..3 item AS ITEMSET, COUNT FROM t GROUP BY basket
        CLUSTER BY qty % 2 EXTRACTING ITEMSETS WITH SUPPORT: 2 GROUPS"""
    clusters = con.sql("SELECT basket, list(DISTINCT item) FROM t GROUP BY basket, qty % 2")
    held = {(g, one) for g, items in clusters.fetchall() for one in combinations(sorted(items), 3)}
    expected = {one: n for one, n in Counter(one for _, one in held).items() if n >= 2}
    monkeypatch.setattr("minerule_sql.engines.apriori.in_sql.ROWS_AT_ONCE", 1000)
    assert "count a slice" in str(
        mine(f"EXPLAIN ANALYZE {statement}", con, **IN_SQL)["step"].to_pylist()
    )
    found = mine(statement, con, **IN_SQL).to_pylist()
    assert {tuple(row["itemset"]): row["count"] for row in found} == expected


@pytest.mark.thorough
def test_a_condition_on_the_items_of_online_retail(con, data):
    def mined(condition):
        statement = f"""MINE RULE SELECT StockCode AS BODY, StockCode AS HEAD, P_VALUE {condition}
            FROM '{data}/online_retail.parquet' GROUP BY InvoiceNo
            EXTRACTING RULES WITH SUPPORT: 0.5%, CONFIDENCE: 50%"""
        return mine(statement, con).to_pylist()

    plain = mined("")
    expected = [row for row in plain if row["head"][0][:5] not in [one[:5] for one in row["body"]]]
    assert len(expected) < len(plain) == 6223
    assert mined("WHERE left(BODY.StockCode, 5) <> left(HEAD.StockCode, 5)") == expected
