"""A statement without a name stands wherever SQL takes a subquery."""

import pytest

import minerule_sql
from tests.plans import state
from tests.small_shop import CREATE_SALES, GIN_TONIC, strong_rules

RULES = strong_rules()


@pytest.fixture
def run(con, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    con.execute(CREATE_SALES)
    return lambda script: minerule_sql.mine(script, con).to_pylist()


@pytest.mark.parametrize(
    "script",
    [
        f"SELECT * FROM ({RULES})",
        f"SELECT DISTINCT r.* FROM sales JOIN ({RULES}) r ON item IN r.body",
        f"WITH r AS ({RULES}) FROM r",
        f"WITH a AS (FROM sales), b AS (FROM a), r AS ({strong_rules('b')}) FROM r",
        f"WITH a AS (FROM sales) FROM (WITH b AS (FROM a) FROM ({strong_rules('b')}))",
        f"WITH r AS ({RULES}) FROM ({strong_rules(condition='HAVING BODY IN (SELECT #1 FROM r)')})",
        f"({RULES}) INTERSECT ({RULES})",
        f"COPY ({RULES}) TO 'r.parquet'; FROM 'r.parquet'",
        f"CREATE TABLE r AS ({RULES}); FROM r",
        f"CREATE TABLE r (body TEXT[], head TEXT[], count INT); INSERT INTO r ({RULES}); FROM r",
    ],
    ids=lambda script: script.replace(RULES, "...")[:40],
)
def test_places(run, script):
    assert run(script) == GIN_TONIC


def test_a_cte_hides_the_table_of_its_name(run):
    script = f"WITH sales AS (FROM main.sales WHERE basket <= 2) SELECT body FROM ({RULES})"
    assert run(f"{script} ORDER BY body") == [{"body": ["gin"]}, {"body": ["tonic"]}]


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        (f"CREATE VIEW v AS FROM ({RULES})", "A view cannot hold"),
        (f"CREATE MACRO m() AS TABLE FROM ({RULES})", "A macro cannot hold"),
        (f"PREPARE p AS FROM ({RULES})", "A prepared statement cannot hold"),
        (f"FROM ({strong_rules(name='r')})", "cannot be part of a query"),
        (f"FROM range(2) o(x), ({strong_rules('sales WHERE basket > o.x')})", '"o" not found'),
    ],
    ids=["view", "macro", "prepared", "named", "correlated"],
)
def test_refusals(run, script, reason):
    with pytest.raises(minerule_sql.MineRuleError, match=reason):
        run(script)
    assert run("SHOW TABLES") == [{"name": "sales"}]


COUNTED = "(FROM sales WHERE nextval('reads') + basket > 0)"


@pytest.mark.parametrize(
    "script",
    [
        strong_rules(COUNTED),
        strong_rules(COUNTED, name="r"),
        strong_rules(COUNTED, condition="WHERE BODY.basket = HEAD.basket"),
        strong_rules(COUNTED).replace("BY basket", "BY basket HAVING count(*) > 0"),
        strong_rules(COUNTED).replace("RULES WITH SUPPORT: 50%,", "TOP 5 RULES WITH"),
        f"WITH r AS ({strong_rules(COUNTED)}) FROM r UNION FROM r",
    ],
    ids=["plain", "named", "linked", "group condition", "top", "used twice"],
)
def test_the_source_is_read_once(run, script, process):
    run("CREATE SEQUENCE reads")
    assert run(script) == GIN_TONIC
    assert run("SELECT currval('reads') AS rows_read") == [{"rows_read": 6}]


def test_explain_reads_and_stores_nothing(run):
    run(f"CREATE SEQUENCE reads; EXPLAIN {strong_rules(COUNTED, name='r')}")
    assert run("SELECT nextval('reads') AS first") == [{"first": 1}]
    assert run("SHOW TABLES") == [{"name": "sales"}]


SAMPLE = "(SELECT 'a' AS item, range AS basket FROM range(20000) WHERE random() < 0.5)"
MINED_COUNT = """(SELECT count FROM (MINE ITEMSETS SELECT DISTINCT item AS ITEMSET, COUNT FROM {}
    GROUP BY basket EXTRACTING ITEMSETS WITH SUPPORT: 1 GROUPS))"""
IN_S, IN_U = MINED_COUNT.format("s"), MINED_COUNT.format("u")


@pytest.mark.parametrize(
    "script",
    [
        f"WITH s AS MATERIALIZED {SAMPLE} SELECT {IN_S} AS a, count(*) AS b FROM s",
        f"WITH s AS {SAMPLE} SELECT {IN_S} AS a, {IN_S} AS b",
        f'WITH "S"(item, basket) AS {SAMPLE}, u AS (FROM s) SELECT {IN_U} a, count(*) b FROM s',
        f"WITH s AS {SAMPLE}, m AS {IN_S} SELECT (FROM m) AS a, count(*) AS b FROM s",
        f"WITH s AS {SAMPLE} SELECT (WITH u AS (FROM s) SELECT {IN_U}) a, count(*) b FROM s",
        f"""WITH RECURSIVE s AS ({SAMPLE} UNION ALL SELECT item, basket + 20000 FROM s
            WHERE basket < 20000) SELECT {IN_S} AS a, count(*) AS b FROM s""",
    ],
)
def test_a_cte_is_evaluated_once(run, con, script):
    before = state(con)
    [found] = run(script)
    assert found["a"] == found["b"] > 9000
    assert state(con) == before
    [(mined, counted)] = con.execute(minerule_sql.to_sql(script, con)).fetchall()
    assert mined == counted


def test_a_stored_cte_keeps_its_parameters_and_collation(con):
    script = f"""WITH s AS (SELECT unnest([$x, 'TEA']) COLLATE nocase item, unnest([1, 2]) basket)
        SELECT {IN_S} AS a, count(*) AS b FROM s"""
    assert minerule_sql.mine(script, con, {"x": "tea"}).to_pylist() == [{"a": 2, "b": 2}]


def test_an_outer_cte_is_seen_inside_a_clusters_aggregate(run):
    """Of the two baskets with a pair, only the second passes."""
    script = """WITH k AS (SELECT 1 AS v) FROM (
        MINE RULE SELECT DISTINCT 1..1 item AS BODY, item AS HEAD, COUNT FROM sales GROUP BY basket
        CLUSTER BY basket AS visit HAVING min(BODY.basket - (SELECT v FROM k)) > 0
        EXTRACTING RULES WITH SUPPORT: 1 GROUPS) ORDER BY body"""
    assert run(script) == [
        {"body": ["gin"], "head": ["tonic"], "count": 1},
        {"body": ["tonic"], "head": ["gin"], "count": 1},
    ]
