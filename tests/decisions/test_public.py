"""Published figures: from plain SQL and SPMF's EFIM, SciPy, arulesCBA and scikit-learn's tree."""

import pytest

import minerule_sql
from minerule_sql.quoting import literal

NUMBERS = 'age, fnlwgt, "education-num", "capital-gain", "capital-loss", "hours-per-week"'
thorough = pytest.mark.thorough


def retail(con, data):
    file = literal(str(data / "online_retail.parquet"))
    con.execute(f"CREATE VIEW sales AS FROM {file} WHERE Quantity > 0 AND UnitPrice > 0")
    return con


def test_the_pairs_with_most_revenue(con, data):
    text = """MINE ITEMSETS SELECT 2..2 StockCode AS ITEMSET, COUNT,
        TOTAL(Quantity * UnitPrice) AS r
        FROM sales WHERE CustomerID IS NOT NULL GROUP BY InvoiceNo
        EXTRACTING TOP 2 BY r ITEMSETS WITH SUPPORT: 1%"""
    first, second = minerule_sql.mine(text, retail(con, data)).to_pylist()
    assert first == {"itemset": ["22386", "85099B"], "count": 546, "r": pytest.approx(55_123.22)}
    assert (second["itemset"], second["r"]) == (["85099B", "85099F"], pytest.approx(54_391.81))


def test_germany_against_france(con, data):
    text = """MINE RULE SELECT 1..1 StockCode AS BODY, StockCode AS HEAD,
        COUNT, BODY_COUNT, GROUP_COUNT
        FROM sales COMPARE Country = 'Germany' VERSUS Country = 'France' GROUP BY InvoiceNo
        EXTRACTING RULES WITH SUPPORT: 3%, CONFIDENCE: 50%"""
    rules = minerule_sql.mine(text, retail(con, data)).to_pylist()
    *counted, _, p, q = rules[0].values()
    assert counted == [["23388"], ["23390"], 2, 20, 457, 14, 16, 392]
    assert (p, q) == pytest.approx((3.8268e-06, 0.0012322), rel=1e-4)
    assert (len(rules), sum((rule["change_q"] or 1) <= 0.05 for rule in rules)) == (322, 20)


def held_out(con, rows, target, clauses):
    """A list's rules before its default, and its share of right answers on every fifth row."""
    script = f"""
        CREATE TABLE known AS SELECT row_number() OVER () AS id, *
        FROM {rows} WHERE "{target}" NOTNULL;
        MINE RULE list AS
        SELECT 1..3 COLUMNS(* EXCLUDE (id, "{target}")) AS BODY, "{target}" AS HEAD
        FROM known WHERE id % 5 > 0 {clauses};
        SELECT (SELECT count(*) - 1 FROM list), avg((prediction = "{target}")::INTEGER)
        FROM (APPLY RULES list TO COLUMNS(* EXCLUDE (id)) FROM known WHERE id % 5 = 0 GROUP BY id
              RETURNING PREDICTIONS) JOIN known USING (id)"""
    return minerule_sql.mine(script, con).to_pylist()[0].values()


@pytest.mark.parametrize(
    ("target", "top", "most", "least"),
    [
        ("income", "TOP 10", 10, 0.845),
        pytest.param("income", "", 50, 0.85, marks=thorough),
        # A point below a tree of ten leaves.
        pytest.param("relationship", "TOP 10", 10, 0.774, marks=thorough),
        pytest.param("marital-status", "TOP 10", 10, 0.828, marks=thorough),
        pytest.param("workclass", "TOP 10", 10, 0.732, marks=thorough),
    ],
)
def test_adult(con, data, target, top, most, least):
    clauses = (
        f'DISCRETIZE {NUMBERS} BY "{target}" EXTRACTING {top} COVERING RULES WITH SUPPORT: 0.2%'
    )
    rules, right = held_out(
        con, f"read_csv({literal(str(data / 'AdultUCI.csv.gz'))})", target, clauses
    )
    assert rules <= most
    assert right >= least


@thorough
def test_the_text_columns_of_adult(con, data):
    rows = f"(SELECT * EXCLUDE ({NUMBERS}) FROM read_csv({literal(str(data / 'AdultUCI.csv.gz'))}))"
    rules, right = held_out(
        con, rows, "income", "EXTRACTING COVERING RULES WITH SUPPORT: 1%, CONFIDENCE: 50%"
    )
    assert rules <= 25
    assert right >= 0.814


@thorough
@pytest.mark.parametrize("thresholds", ["SUPPORT: 0.2%", "SUPPORT: 1%, CONFIDENCE: 50%"])
def test_mushroom(con, data, thresholds):
    rows = f"""(SELECT min(item::INTEGER) AS class, list_sort(list(item::INTEGER))[2:] AS traits
        FROM read_baskets({literal(str(data / "mushroom.dat.gz"))})
        GROUP BY basket ORDER BY basket)"""
    _, right = held_out(con, rows, "class", f"EXTRACTING COVERING RULES WITH {thresholds}")
    assert right == 1


@thorough
def test_titanic(con, data):
    rows = f"read_csv({literal(str(data / 'titanic.csv'))}, all_varchar = true)"
    _, right = held_out(
        con, rows, "survived", "EXTRACTING COVERING RULES WITH SUPPORT: 1%, CONFIDENCE: 50%"
    )
    assert round(right, 3) >= 0.784
