"""A session as a DB-API connection, and `minerule_sql.sql`."""

import duckdb
import pyarrow as pa
import pytest

import minerule_sql

ITEMS = """MINE ITEMSETS SELECT 1..1 item AS ITEMSET, COUNT FROM sales GROUP BY basket
    EXTRACTING ITEMSETS WITH SUPPORT: $least GROUPS"""
SALES = {"basket": [1, 1, 2], "item": ["gin", "tonic", "tonic"]}


def test_cursors_keep_their_own_rows_and_share_the_transaction(con):
    session = minerule_sql.connect(con)
    session.sql("CREATE TEMP TABLE sales AS FROM given", tables={"given": pa.table(SALES)})
    mined, plain = session.cursor().execute(ITEMS, {"least": 1}), session.cursor()
    assert [column[0] for column in mined.description] == ["itemset", "count"]
    assert plain.execute("FROM range(100000)", ()).fetchmany(2) == [(0,), (1,)]
    assert mined.fetchone() == (["tonic"], 2)
    session.commit()
    session.rollback()
    session.cursor().execute("BEGIN; DELETE FROM sales")
    session.rollback()
    assert (mined.fetchall(), mined.fetchone()) == ([(["gin"], 1)], None)
    assert len(plain.fetchall()) == 99998
    assert plain.execute("SELECT count(*) FROM sales").fetchall() == [(3,)]
    with pytest.raises(minerule_sql.MineRuleError, match="by name"):
        plain.execute("SELECT $1", [1])


def test_sql_gives_a_relation_on_the_default_connection():
    sales = pa.table(SALES)  # noqa: F841
    found = minerule_sql.sql(ITEMS, {"least": 2}, counting="sql")  # noqa: F841
    assert duckdb.sql("FROM found").fetchall() == [(["tonic"], 2)]
