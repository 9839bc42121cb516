"""`mine` and `connect`: where the data comes from, parameters, and named results."""

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import minerule_sql
from minerule_sql import MineRuleError, mine
from tests.small_shop import CREATE_SALES, GIN_TONIC, SALES, strong_rules

FRAMES = {
    "pandas": lambda con: pd.DataFrame(SALES),
    "polars": lambda con: pl.DataFrame(SALES),
    "lazy polars": lambda con: pl.LazyFrame(SALES),
    "arrow": lambda con: pa.table(SALES),
    "arrow reader": lambda con: pa.table(SALES).to_reader(),
    "relation": lambda con: con.from_arrow(pa.table(SALES)),
}


@pytest.fixture
def shop(con):
    con.execute(CREATE_SALES)
    return con


def test_the_default_connection(con):
    previous = duckdb.default_connection()
    duckdb.set_default_connection(con)
    try:
        duckdb.sql(CREATE_SALES)
        assert mine(strong_rules(name="found")).to_pylist() == GIN_TONIC
        assert duckdb.sql("FROM found").to_arrow_table().to_pylist() == GIN_TONIC
    finally:
        duckdb.set_default_connection(previous)


@pytest.mark.parametrize("kind", FRAMES)
def test_a_frame_by_its_variable(con, kind):
    frame = FRAMES[kind](con)  # noqa: F841
    assert mine(strong_rules("frame"), con).to_pylist() == GIN_TONIC


@pytest.mark.parametrize("kind", FRAMES)
def test_a_frame_in_tables_hides_a_table_for_one_call(con, kind):
    con.execute("CREATE TABLE sales AS SELECT 1 AS other")
    assert mine(strong_rules(), con, tables={"sales": FRAMES[kind](con)}).to_pylist() == GIN_TONIC
    assert con.sql("FROM sales").fetchall() == [(1,)]


def test_a_table_hides_a_variable(shop):
    sales = pa.table({"other": [1]})  # noqa: F841
    assert mine(strong_rules(), shop).to_pylist() == GIN_TONIC


def test_a_session_gives_a_relation_that_can_be_read_again():
    frame = pl.DataFrame(SALES)
    with minerule_sql.connect() as session:
        relation = session.sql(strong_rules("frame"))
        del frame
        assert relation.pl().to_dicts() == relation.to_arrow_table().to_pylist() == GIN_TONIC


def test_a_session_closes_only_its_own_connection(shop, tmp_path):
    with minerule_sql.connect(shop):
        pass
    assert len(shop.table("sales")) == 6
    with minerule_sql.connect(tmp_path / "shop.duckdb") as session:
        session.sql(f"{CREATE_SALES}; {strong_rules(name='found')}")
    with duckdb.connect(tmp_path / "shop.duckdb", read_only=True) as reopened:
        assert reopened.table("found").to_arrow_table().to_pylist() == GIN_TONIC


@pytest.mark.parametrize(
    ("condition", "value"),
    [
        ("WHERE BODY.item = $x", "gin"),
        ("WHERE BODY.item IN $x", ["gin", "it's"]),
        ("WHERE HEAD.item NOT IN $x", ("gin",)),
        ("WHERE 1 = $x AND BODY.item = 'gin' HAVING PHI > 0", 1),  # PHI refuses linked sides
        ("HAVING $x IN HEAD", "tonic"),
        ("HAVING BODY = $x", ["gin"]),
        ("HAVING CONFIDENCE > $X", 0.7),
    ],
)
def test_parameters_in_conditions(shop, condition, value):
    statement = strong_rules(condition=condition).replace("80%", "0%")
    assert mine(statement, shop, {"x": value}).to_pylist() == GIN_TONIC


def test_a_parameter_stays_text(shop):
    statement = strong_rules("sales WHERE item <> $x")
    assert mine(statement, shop, {"x": "gin' AND item <> 'tonic"}).to_pylist() == GIN_TONIC


@pytest.mark.parametrize(
    ("support", "enough", "too_much"), [("$s", 0.5, 0.51), ("$s%", 50, 51), ("$s GROUPS", 2, 3)]
)
def test_parameters_in_thresholds(shop, support, enough, too_much):
    statement = strong_rules().replace("50%", support)
    assert mine(statement, shop, {"s": enough}).to_pylist() == GIN_TONIC
    assert mine(statement, shop, {"s": too_much}).to_pylist() == []


def test_a_named_result_is_overwritten_only_on_request(shop):
    shop.execute("CREATE TABLE found AS SELECT 1 AS precious")
    statement = strong_rules(name="Found")
    with pytest.raises(MineRuleError, match="already exists"):
        mine(statement, shop)
    assert shop.table("found").fetchall() == [(1,)]
    assert mine(statement.replace("MINE", "MINE OR REPLACE"), shop).to_pylist() == GIN_TONIC
    assert shop.table("found").to_arrow_table().to_pylist() == GIN_TONIC


def test_a_named_result_can_be_temporary(shop):
    mine(strong_rules(name="temp.found"), shop)
    stored = shop.sql("SELECT table_name FROM duckdb_tables() WHERE temporary").fetchall()
    assert stored == [("found",)]


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ({"params": [1]}, "Parameters go by name"),
        ({"params": {1: 1}}, "Parameters go by name"),
        ({"tables": [pa.table(SALES)]}, "Tables go by name"),
        ({"tables": {"sales": [1, 2]}}, "list"),
        ({"counting": "fast"}, "no counting='fast'"),
        ({"algorithm": "eclat"}, "no algorithm='eclat'"),
        ({"algorithm": "depth_first", "counting": "sql"}, "cannot count in SQL"),
        ({"max_patterns": 0}, "positive whole number"),
    ],
)
def test_bad_arguments(shop, arguments, reason):
    with pytest.raises(MineRuleError, match=reason):
        mine(strong_rules(), shop, **arguments)


def test_a_variable_is_a_parameters_value(con):
    con.execute(f"""{CREATE_SALES}; SET VARIABLE Least = 0.8; SET VARIABLE n = 2;
        SET VARIABLE drinks = ['gin', 'tonic', 'it''s, ']; SET VARIABLE nothing = NULL""")
    text = """MINE RULE SELECT DISTINCT item AS BODY, item AS HEAD, COUNT
        FROM sales WHERE item IN $drinks AND $nothing IS NULL GROUP BY basket
        EXTRACTING RULES WITH SUPPORT: $n GROUPS, CONFIDENCE: $least LIMIT $n"""
    assert minerule_sql.mine(text, con).to_pylist() == GIN_TONIC
    assert len(minerule_sql.mine(text, con, {"least": 0.5})) == 2
    script = "SET VARIABLE x = 5; SELECT $x, $y"
    assert minerule_sql.connect().sql(script, {"y": 6}).fetchall() == [(5, 6)]
    assert con.execute(minerule_sql.to_sql(script, con, {"y": 6})).fetchall() == [(5, 6)]


def test_backticks_quote_a_name(con):
    con.execute(f"""{CREATE_SALES};
        CREATE TABLE t AS SELECT basket AS "ship from", item AS "my `item" FROM sales""")
    text = """MINE RULE SELECT DISTINCT `my ``item` AS BODY, "my `item" AS HEAD, COUNT
        FROM t GROUP BY `ship from` EXTRACTING RULES WITH SUPPORT: 50%, CONFIDENCE: 80%"""
    assert minerule_sql.mine(text, con).to_pylist() == GIN_TONIC
    assert minerule_sql.mine("SELECT 0; SELECT 1 AS `it's; $x`", con).to_pylist() == [
        {"it's; $x": 1}
    ]


@pytest.mark.parametrize("limit", ["$n", "1 - 1", "5 OFFSET 9"])
def test_a_limit_that_leaves_no_row_gets_no_note(con, caplog, limit):
    con.execute(CREATE_SALES)
    assert not len(minerule_sql.mine(f"{strong_rules()} LIMIT {limit}", con, {"n": 0}))
    assert not caplog.messages


def test_a_stream_in_a_variable_can_be_named_twice(con):
    stream = pa.table(SALES).to_reader()  # noqa: F841
    assert mine(f"FROM stream; {strong_rules('stream')}", con).to_pylist() == GIN_TONIC
