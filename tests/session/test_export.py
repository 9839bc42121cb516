"""Exported scripts, run where the package cannot be imported."""

import json
import subprocess
import sys

import duckdb
import pyarrow as pa
import pytest

import minerule_sql
from tests.small_shop import CREATE_SALES, GIN_TONIC, SALES, strong_rules

# Three baskets of a and b, then c a day later. In the deeper data, d and e join a and b.
DATA = """
    CREATE TABLE products AS
        FROM (VALUES ('a', 'x'), ('b', 'y'), ('c', 'y'), ('d', 'z'), ('e', 'z')) t(item, category);
    CREATE TABLE sales AS
        FROM range(3) r(basket), (VALUES ('a', 1), ('b', 1), ('c', 2)) t(item, day);
    INSERT INTO sales VALUES (3, 'a', 1)"""
DEEPER = "INSERT INTO sales FROM range(3), (VALUES ('d', 1), ('e', 1))"
FORM = (
    "MINE RULE SELECT DISTINCT {} item AS BODY, item AS HEAD FROM sales GROUP BY basket {}"
    " EXTRACTING RULES WITH SUPPORT: 50%"
)
OPEN_ENDED = {
    "plain": FORM.format("", ""),
    "clustered": FORM.format("", "CLUSTER BY day HAVING BODY.day < HEAD.day"),
    "hierarchy": FORM.format("", "USING HIERARCHY products(item, category)"),
}
STATEMENTS = {**OPEN_ENDED, "bounded": FORM.format("1..4", "")}
STOCK_DUCKDB = """
import json, sys
sys.modules["minerule_sql"] = None  # importing it now fails
import duckdb

def outcome(data, script):
    with duckdb.connect() as con:
        con.execute(data)
        try:
            return con.execute(script).fetchall()
        except duckdb.Error as error:
            return str(error)

scripts, data_sets = json.load(sys.stdin)
print(json.dumps({n: [outcome(data, s) for data in data_sets] for n, s in scripts.items()}))
"""


@pytest.fixture(scope="module")
def outcomes():
    """For each statement: its script's rows or error on today's data, and on the deeper data."""
    with duckdb.connect() as con:
        con.execute(DATA)
        scripts = {name: minerule_sql.to_sql(text, con) for name, text in STATEMENTS.items()}
    request = json.dumps([scripts, [DATA, f"{DATA}; {DEEPER}"]])
    command = [sys.executable, "-I", "-c", STOCK_DUCKDB]
    return json.loads(subprocess.check_output(command, input=request, text=True))


def mined(con, script):
    return [list(row.values()) for row in minerule_sql.mine(script, con).to_pylist()]


@pytest.mark.parametrize("name", STATEMENTS)
def test_the_same_rows(con, outcomes, name):
    rows = mined(con, f"{DATA}; {STATEMENTS[name]}")
    assert rows
    assert outcomes[name][0] == rows


@pytest.mark.parametrize("name", OPEN_ENDED)
def test_deeper_data_raises(outcomes, name):
    assert "export" in outcomes[name][1].lower()


def test_bounded_sides_cope_with_deeper_data(con, outcomes):
    rows = mined(con, f"{DATA}; {DEEPER}; {STATEMENTS['bounded']}")
    assert len(rows) == 5 * (2**4 - 1)  # any head, from any of the other four items
    assert outcomes["bounded"][1] == rows


def test_exporting_changes_nothing_and_the_script_does_it_all(con):
    script = minerule_sql.to_sql(f"{CREATE_SALES}; {strong_rules(name='found')}", con)
    assert con.sql("SHOW TABLES").fetchall() == []
    con.execute(script).fetchall()
    assert con.table("found").to_arrow_table().to_pylist() == GIN_TONIC


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        (strong_rules("frame"), "reads a Python variable"),
        (f"EXPLAIN {strong_rules()}", "only shows steps"),
        (strong_rules().replace("RULES WITH SUPPORT: 50%,", "TOP 5 RULES WITH"), "by trial"),
        (f"DELETE FROM sales; {strong_rules()}", "inside a transaction"),
    ],
    ids=["frame", "explain", "top", "transaction"],
)
def test_refusals(con, script, reason):
    frame = pa.table(SALES)
    con.execute(f"BEGIN; {CREATE_SALES}")
    with pytest.raises(minerule_sql.MineRuleError, match=f"cannot be exported.*{reason}"):
        minerule_sql.to_sql(script, con)
    assert len(con.table("sales")) == len(frame)


def test_a_sequence_moves_on_as_after_any_rollback(con):
    con.execute(f"{CREATE_SALES}; CREATE SEQUENCE ids")
    insert = "INSERT INTO sales VALUES (100 + nextval('ids'), 'gin')"
    minerule_sql.to_sql(f"{insert}; {strong_rules()}", con)
    assert con.execute("SELECT max(basket), currval('ids') FROM sales").fetchall() == [(4, 1)]
