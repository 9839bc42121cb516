"""Inside the user's transaction, and in databases that are read-only or attached."""

import duckdb
import pytest

from minerule_sql import MineRuleError, connect, mine
from tests.plans import PLANS, QUERY, SALES, SIDES, rows, state
from tests.searches import every_search

PRICES = """MINE ITEMSETS SELECT DISTINCT price AS ITEMSET FROM sales {}
    EXTRACTING ITEMSETS WITH SUPPORT: 1% {}"""
OUR_ERRORS = {
    "MINE RULE SELECT": "",
    "SELEC 1": "syntax",
    f"MINE RULE {QUERY.replace('item AS HEAD', 'nothing AS HEAD')}": "nothing",
    f"MINE RULE {QUERY.replace('item AS HEAD', 'item + * AS HEAD')}": "",
    f"MINE RULE kinds AS {QUERY}": "already exists",
    f"MINE RULE nowhere.rules AS {QUERY}": "no schema",
    f"MINE RULE {QUERY}": "max_patterns",
    "FROM read_baskets('absent.csv')": "No files",
    PRICES.format("DISCRETIZE price AT ('x')", ""): "In DISCRETIZE",
    PRICES.format("DISCRETIZE price AT (1e40)", ""): "In DISCRETIZE",
    PRICES.format("", "LIMIT 'x'"): "In LIMIT",
    PRICES.format("", "LIMIT 1e30"): "In LIMIT",
    PRICES.format("", "LIMIT -1"): "In LIMIT",
    PRICES.format("WHERE price > $odd", ""): "odd is a set",
}


@every_search
def test_uncommitted_rows_are_seen_and_the_result_rolls_back(con, search):
    before = state(con)
    con.begin()
    con.execute(SALES)
    assert rows(PLANS["named"], con, search) == con.sql("FROM rules").fetchall() != []
    assert not con.cursor().sql("FROM duckdb_tables()").fetchall()
    con.rollback()
    assert state(con) == before


@every_search
def test_our_own_errors_leave_the_transaction_open(con, search):
    con.begin()
    con.execute(SALES)
    before = state(con)
    for statement, reason in OUR_ERRORS.items():
        with pytest.raises(MineRuleError, match=reason or None):
            mine(statement, con, {"odd": {1}}, **search, max_patterns=6)
        assert state(con) == before, statement
    con.commit()
    assert con.sql("SELECT count(*) FROM sales").fetchall() == [(200,)]


@every_search
def test_rollback_removes_what_an_error_of_duckdb_left(con, search):
    con.execute(SALES)
    before, frame = state(con), con.sql("FROM sales").to_arrow_table()
    late = PLANS["named"].replace("FROM sales", "HAVING SUM(BODY.item::INT) > 0 FROM lent")
    for statement in (late, f"{PLANS['named']} ORDER BY body[1]::INT"):
        con.begin()
        with pytest.raises(MineRuleError, match="Conversion"):
            mine(statement, con, tables={"lent": frame}, **search)
        con.rollback()
        assert state(con) == before


@every_search
def test_read_only_and_attached_databases(con, tmp_path, search):
    path = tmp_path / "shop.duckdb"
    with duckdb.connect(path) as shop:
        expected = rows(SALES + f"MINE RULE {QUERY}", shop, search)
    with connect(path, read_only=True, **search) as session:
        assert session.sql(f"MINE RULE temp.rules AS {QUERY}").fetchall() == expected
        with pytest.raises(MineRuleError, match="read-only"):
            session.sql(f"MINE RULE other AS {QUERY}")
    con.execute(f"""ATTACH '{path}' AS "the shop" """)
    named = f'MINE RULE "the shop".rules AS {QUERY}'.replace("sales", '"the shop".sales')
    mine(named, con, **search)
    assert con.sql('FROM "the shop".rules').fetchall() == expected


@every_search
def test_a_large_stored_table_keeps_the_order_of_the_result(con, search):
    statement = f"""MINE RULE rules AS {SIDES}
        FROM (SELECT 1 AS basket, range AS item FROM range(400)) GROUP BY basket
        EXTRACTING RULES WITH SUPPORT: 1 GROUPS""".replace("item AS BODY", "1..1 item AS BODY")
    result = mine(statement, con, **search)
    assert len(result) == 400 * 399  # more than one row group
    assert con.sql("FROM rules").to_arrow_table().equals(result)


def test_no_file_is_read_without_external_access(con, tmp_path):
    path = tmp_path / "baskets.csv"
    path.write_text("secret,b\n")
    con.execute("SET enable_external_access = false")
    for options in ("", ", sep := ','"):
        with pytest.raises(MineRuleError, match="disabled"):
            mine(f"FROM read_baskets($path{options})", con, {"path": str(path)})
