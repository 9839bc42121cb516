"""Small data, statements that between them take every kind of step, and what must not change."""

import minerule_sql
from tests.searches import IN_SQL

SALES = """
CREATE TABLE sales AS
SELECT i // 5 AS basket, chr(97 + (hash(i) % 5)::INT) AS item, (hash(i, 1) % 3)::INT AS day,
       (hash(i, 2) % 50)::INT AS price, i // 5 % 2 AS shop
FROM range(200) rows(i);
CREATE TABLE kinds AS SELECT chr(97 + i::INT) AS item, 'k' || i // 2 AS kind FROM range(5) rows(i);
"""
SIDES = "SELECT DISTINCT item AS BODY, item AS HEAD"
QUERY = f"{SIDES} FROM sales GROUP BY basket EXTRACTING RULES WITH SUPPORT: 30%"
PLANS = {
    "named": f"MINE OR REPLACE RULE rules AS {QUERY}",
    "clusters": """MINE RULE SELECT DISTINCT 1..1 item AS BODY, item AS HEAD
        WHERE BODY.price > HEAD.price FROM sales GROUP BY basket
        CLUSTER BY day HAVING BODY.day < HEAD.day EXTRACTING RULES WITH SUPPORT: 5%""",
    "ranges": """MINE ITEMSETS SELECT DISTINCT COLUMNS(price, item) AS ITEMSET FROM sales
        PARTITION BY shop DISCRETIZE price INTO 3 EQUAL WIDTH BINS
        USING HIERARCHY kinds(item, kind) FOR item EXTRACTING CLOSED ITEMSETS WITH SUPPORT: 10%""",
    "apply": f"""APPLY RULES (MINE RULE {QUERY}) TO item FROM sales GROUP BY basket
        RETURNING TOP 2 RECOMMENDATIONS""",
}
ENDLESS = "(SELECT i AS basket, i AS item FROM range(1e15::BIGINT) rows(i) WHERE hash(i) = 1)"


def state(con):
    """The catalog and the settings."""
    return con.execute("""
        SELECT 'table', database_name, table_name FROM duckdb_tables()
        UNION ALL SELECT 'view', database_name, view_name FROM duckdb_views() WHERE NOT internal
        UNION ALL SELECT 'setting', name, value FROM duckdb_settings()
        UNION ALL SELECT 'variable', name, value FROM duckdb_variables()
        ORDER BY ALL""").fetchall()


def rows(text, con, search=IN_SQL, **options):
    with minerule_sql.connect(con, **search) as session:
        return session.sql(text, **options).fetchall()
