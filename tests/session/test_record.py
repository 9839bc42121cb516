"""A result remembers how it was mined, and APPLY RULES uses that."""

import json
import re

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import minerule_sql
from minerule_sql import MineRuleError, mine, to_sql
from minerule_sql.record import Record, partition_digest
from minerule_sql.session.recalling import record_of

# Customers 1 and 3 buy gas after a tent. Customer 2 buys it before, and 4 not at all.
SALES = """CREATE TABLE sales AS FROM (VALUES (1, 1, 'tent'), (1, 5, 'gas'), (2, 2, 'gas'),
    (2, 3, 'tent'), (3, 1, 'tent'), (3, 2, 'gas'), (4, 1, 'tent')) t(customer, day, item)"""
ORDER = "CLUSTER BY day HAVING BODY.day < HEAD.day"
TO = "TO item FROM sales GROUP BY customer"


def statement(name="", where="", after=ORDER):
    return (
        f"MINE RULE {name and f'{name} AS'} SELECT item AS BODY, item AS HEAD, COUNT {where} "
        f"FROM sales GROUP BY customer {after} EXTRACTING RULES WITH SUPPORT: 50%"
    )


@pytest.fixture
def con(con):
    con.sql(SALES)
    return con


def recorded(table):
    return json.loads(table.schema.metadata[b"minerule"])


def comment(con, name):
    [(text,)] = con.sql(
        f"SELECT comment FROM duckdb_tables() WHERE table_name = '{name}'"
    ).fetchall()
    return json.loads(text)


@pytest.mark.parametrize("counting", ["sql", "kernel"])
def test_the_record_is_on_the_arrow_table_and_the_named_table(con, counting):
    text = """MINE RULE r AS SELECT 1..2 item AS BODY, item AS HEAD, LIFT AS pull
        FROM main.sales s WHERE day > 0 GROUP BY s.customer
        EXTRACTING RULES WITH SUPPORT: $s GROUPS, CONFIDENCE: 60%"""
    table = mine(text, con, {"s": 2}, counting=counting)
    assert recorded(table) == comment(con, "r")
    assert recorded(table) == {
        "format": 2,
        "kind": "rules",
        "sources": ["sales"],
        "elements": {"body": "1..2 item", "head": "1..1 item"},
        "clauses": {"group": "GROUP BY s.customer"},
        "measures": {"pull": "lift"},
        "thresholds": {"count": 2, "confidence": 0.6},
        "group_keys": ["customer"],
        "relation": "together",
        "unit": "groups",
        "count": 4,
    }


def test_each_partition_and_each_compared_set_has_its_count(con):
    text = """MINE ITEMSETS SELECT item AS ITEMSET FROM sales PARTITION BY customer < 4 AS old
        {} GROUP BY customer EXTRACTING ITEMSETS WITH SUPPORT: 50%"""
    old, new = partition_digest(["true"]), partition_digest(["false"])
    record = record_of(mine(text.format(""), con))
    assert (record.count, record.partition_counts) == (4, {old: [3], new: [1]})
    record = record_of(mine(text.format("COMPARE customer = 1"), con))
    assert (record.count, record.other_count, record.compared) == (1, 3, ["customer = 1"])
    assert record.partition_counts == {old: [1, 2], new: [0, 1]}


@pytest.mark.parametrize(("counting", "count"), [("events", 7), ("groups", 4)])
def test_sequences_record_their_clause_and_their_unit(con, counting, count):
    clause = f"SEQUENCE BY day WITHIN 4 COUNTING {counting.upper()}"
    record = record_of(mine(statement(after=clause).replace("50%", "10%"), con))
    assert (record.clauses["sequence"], record.unit, record.count) == (clause, counting, count)
    assert (record.relation, record.gaps) == ("later", {"within": "4 days"})


@pytest.mark.parametrize(
    ("condition", "relation", "gaps"),
    [
        ("HEAD.d > BODY.d", "later", {}),
        ("BODY.d > HEAD.d", "earlier", {}),
        ("HEAD.d - BODY.d BETWEEN 1 AND 30", "later", {"within": "30 days"}),
        ("BODY.d - HEAD.d BETWEEN 2 AND 3", "earlier", {"after": "2 days", "within": "3 days"}),
        ("BODY.d < HEAD.d AND HEAD.d <= BODY.d + INTERVAL 1 WEEK", "later", {"within": "1 week"}),
        ("BODY.d < HEAD.d AND BODY.d > HEAD.d - 7", "later", {"within": "under 7 days"}),
        ("date_diff('month', BODY.d, HEAD.d) BETWEEN 1 AND 2", "later", {"within": "2 months"}),
        ("HEAD.d - BODY.d BETWEEN 1 AND $n", "later", {"within": "a set time"}),
        ("HEAD.d >= BODY.d", "linked", {}),
        ("HEAD.d > BODY.d - 3", "linked", {}),
        ("HEAD.d > BODY.d OR HEAD.d < BODY.d", "linked", {}),
    ],
)
def test_a_cluster_condition_is_read_for_its_order_in_time(con, condition, relation, gaps):
    clause = f"CLUSTER BY DATE '2024-01-01' + day AS d HAVING {condition}"
    script = to_sql(statement("r", after=clause), con, {"n": 9})
    record = Record.from_json(re.search(r"IS '(\{.*\})'", script)[1].replace("''", "'"))
    assert (record.relation, record.gaps, record.count) == (relation, gaps, None)


def test_apply_finds_the_record_wherever_the_rules_are(con, tmp_path):
    later = mine(statement("stored"), con)
    pq.write_table(later, tmp_path / "later.parquet")
    session = minerule_sql.connect(con)
    relation = session.sql(statement())  # noqa: F841
    session.sql(f"CREATE SCHEMA s; CREATE TABLE s.made AS {statement()}")
    con.sql(to_sql(statement("exported"), con))
    for rules in [
        "later",
        "lent",
        "relation",
        "Stored",
        "memory.main.stored",
        "s.made",
        "exported",
        f"'{tmp_path}/later.parquet'",
        f"(FROM read_parquet(['{tmp_path}/later.parquet']))",
        "(SELECT body, head FROM stored WHERE count > 1)",
        f"({statement()})",
        "cte",
    ]:
        text = f"WITH cte AS (FROM stored) FROM (APPLY RULES {rules} {TO} RETURNING MATCHES)"
        with pytest.raises(MineRuleError, match="about order in time") as caught:
            session.sql(text, tables={"lent": later})
        assert ORDER in caught.value.hint, rules


@pytest.mark.parametrize(
    ("where", "after"),
    [("", ORDER), ("WHERE BODY.day < HEAD.day", ""), ("", "SEQUENCE BY day COUNTING GROUPS")],
)
def test_the_hint_leads_to_the_mined_count(con, where, after):
    mine(statement("r", where, after), con)
    for form in ("MEASURES", "MATCHES", "RECOMMENDATIONS"):
        with pytest.raises(MineRuleError, match="as one basket") as caught:
            mine(f"APPLY RULES r {TO} RETURNING {form}", con)
        assert caught.value.hint.startswith(f"Add {where or after} before ")
    text = f"APPLY RULES r TO item {where} FROM sales GROUP BY customer {after} RETURNING MEASURES"
    measured = mine(f"{text} (COUNT)", con)
    assert measured["count"].to_pylist() == [2]
    assert recorded(measured)["relation"] == "later"


@pytest.mark.parametrize(
    ("where", "after"),
    [
        ("WHERE HEAD.item = 'gas/oil' AND BODY.day < HEAD.day", ""),
        ("WHERE HEAD.item IN ('pegs/poles', 'gas/oil') AND BODY.day < HEAD.day", ""),
        ("", "SEQUENCE BY strptime(concat_ws(chr(47), day, 1), '%d/%m') COUNTING GROUPS"),
    ],
)
def test_the_hint_keeps_a_slash_that_is_in_no_path(con, where, after):
    con.sql("UPDATE sales SET item = 'gas/oil' WHERE item = 'gas'")
    mine(statement("r", where, after), con)
    with pytest.raises(MineRuleError) as caught:
        mine(f"APPLY RULES r {TO} RETURNING MEASURES", con)
    assert caught.value.hint.startswith(f"Add {where or after} before ")


def test_the_hint_says_when_it_is_incomplete(con):
    mine(statement("r", "WHERE HEAD.item NOT LIKE 'a/%' AND BODY.day < HEAD.day", ""), con)
    with pytest.raises(MineRuleError) as caught:
        mine(f"APPLY RULES r {TO} RETURNING MEASURES", con)
    assert "does not keep what stood at each …" in caught.value.hint


def test_clusters_without_their_condition_have_lost_the_order(con):
    mine(statement("r"), con)
    with pytest.raises(MineRuleError, match="as one basket"):
        mine(f"APPLY RULES r {TO} CLUSTER BY day RETURNING MEASURES", con)


def test_a_link_that_is_not_about_time_still_recommends(con):
    con.sql("ALTER TABLE sales RENAME day TO price")
    mine(statement("r", "WHERE BODY.price < HEAD.price", ""), con)
    assert mine(f"APPLY RULES r {TO} RETURNING RECOMMENDATIONS BY count", con)[
        "item"
    ].to_pylist() == ["gas"]
    with pytest.raises(MineRuleError, match="link their sides"):
        mine(f"APPLY RULES r {TO} RETURNING MATCHES", con)


def test_a_query_of_one_result_keeps_its_record(con):
    held = mine(statement("r"), con)  # noqa: F841
    for query in ("FROM r WHERE count > 1", "FROM held", f"FROM ({statement()}) ORDER BY count"):
        assert recorded(mine(query, con)) == comment(con, "r")
    assert record_of(con.table("r").filter("count > 1")).relation == "later"
    assert mine("SELECT count(*) FROM r", con).schema.metadata is None


# As the version before records stored them. It allowed LIFT under CLUSTER BY.
FORMAT_1 = """
CREATE TABLE later(body VARCHAR[], head VARCHAR[], count BIGINT, confidence DOUBLE, lift DOUBLE);
INSERT INTO later VALUES (['tent'], ['gas'], 2, 0.5, 0.6666666666666666)"""


@pytest.mark.parametrize(
    "text",
    ["NULL", "'Checked in May'", "'[2]'", """'{"format": 2, "kind": "rules", "clauses": 3}'"""],
)
def test_a_table_without_a_record_works_as_before(tmp_path, text):
    with duckdb.connect(tmp_path / "old.duckdb") as old:
        old.sql(f"{SALES}; {FORMAT_1}; COMMENT ON TABLE later IS {text}")
    with duckdb.connect(tmp_path / "old.duckdb", read_only=True) as con:

        def applied(form, column):
            return mine(f"APPLY RULES later {TO} {form}", con)[column].to_pylist()

        assert applied("RETURNING MATCHES", "satisfied") == [True, True, True, False]
        assert applied("RETURNING RECOMMENDATIONS", "customer") == [4]
        assert applied(f"{ORDER} RETURNING MEASURES (COUNT)", "count") == [2]
        minerule_sql.report(con.table("later"), tmp_path / "old.html")
    assert "does not say where they came from" in (tmp_path / "old.html").read_text("utf-8")


def test_a_table_hides_the_record_of_a_variable_with_its_name(con):
    later = mine(statement(), con)
    con.sql(FORMAT_1)
    assert isinstance(later, pa.Table)
    assert len(mine(f"APPLY RULES later {TO} RETURNING MATCHES", con)) == 4
