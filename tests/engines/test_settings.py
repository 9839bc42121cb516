"""No setting of DuckDB's changes a result: its rows, their order, or its types between searches."""

import duckdb
import numpy as np
import pytest

import minerule_sql
from minerule_sql.command.runner import Runner
from tests.plans import state
from tests.searches import every_search, searches_for

ROWS = 250_000  # more than two row groups, so two threads share a scan
DATA = f"""
CREATE TABLE sales AS
SELECT i // 4 AS basket, chr(97 + (hash(i) % 6)::INT) AS item, (hash(i, 1) % 2)::INT AS day,
       (hash(i, 2) % 9)::INT AS price, i // 4 % 2 AS shop, i % 2 = 0 AS even, i % 3 = 0 AS third,
       i % 5 < 2 AS fifth
FROM range({ROWS}) rows(i);
CREATE TABLE few AS FROM sales WHERE basket < 300;
CREATE TABLE kinds AS SELECT chr(97 + i::INT) AS item, 'k' || i // 2 AS kind FROM range(6) rows(i);
CREATE TABLE rules AS SELECT ['a'] AS body, ['b'] AS head, 0.5 AS confidence;
"""
RULE = "MINE RULE SELECT DISTINCT 1..2 item AS BODY, 1..1 item AS HEAD"
STATEMENTS = {
    "rules": f"{RULE}, COUNT, LIFT FROM sales GROUP BY basket EXTRACTING RULES WITH SUPPORT: 1%",
    "flags": """MINE ITEMSETS SELECT DISTINCT PRESENT COLUMNS(even, third, fifth) AS ITEMSET, COUNT
        FROM sales EXTRACTING ITEMSETS WITH SUPPORT: 1%""",
    "sides": """MINE RULE SELECT DISTINCT 1..1 item AS BODY, 1..1 item AS HEAD, P_VALUE
        WHERE BODY.even AND HEAD.price > 3 FROM sales GROUP BY basket
        EXTRACTING RULES WITH SUPPORT: 1% ORDER BY head DESC""",
    "top": f"{RULE} FROM few PARTITION BY shop GROUP BY basket EXTRACTING TOP 60 RULES",
    "clusters": """MINE RULE SELECT DISTINCT 1..1 item AS BODY, 1..1 item AS HEAD
        WHERE BODY.price > HEAD.price FROM few WHERE basket < 99 GROUP BY basket
        CLUSTER BY day HAVING BODY.day < HEAD.day AND HEAD.day <= BODY.day + 1
        EXTRACTING RULES WITH SUPPORT: 1%""",
    "ranges": """MINE ITEMSETS SELECT DISTINCT COLUMNS(price, item, even) AS ITEMSET FROM few
        DISCRETIZE price INTO 3 EQUAL WIDTH BINS USING HIERARCHY kinds(item, kind) FOR item
        EXTRACTING CLOSED ITEMSETS WITH SUPPORT: 10%""",
    "types": """MINE ITEMSETS SELECT DISTINCT 1..2 (even, code) AS ITEMSET
        FROM (SELECT *, md5(item)::UUID AS code FROM few)
        PARTITION BY basket % 2 = 0 AS half GROUP BY basket
        EXTRACTING ITEMSETS WITH SUPPORT: 10%""",
    "apply": """APPLY RULES rules TO items FROM (SELECT [item] AS items FROM sales)
        RETURNING RECOMMENDATIONS""",
}
# Those that act on different things are set together.
SETTINGS = {
    "order": "preserve_insertion_order = false; prefer_range_joins = true",
    "lossless": "arrow_lossless_conversion = true",
    "views": """arrow_output_version = '1.5'; arrow_output_list_view = true;
        preserve_identifier_case = 'uppercase'""",
    "meanings": """default_order = 'desc'; default_null_order = 'nulls_first';
        integer_division = true; ieee_floating_point_ops = false; default_collation = 'nocase';
        order_by_non_integer_literal = true; disable_timestamptz_casts = true;
        scalar_subquery_error_on_multiple_rows = false; TimeZone = 'Asia/Tokyo'""",
    "plans": """merge_join_threshold = 0; nested_loop_join_threshold = 0;
        perfect_ht_threshold = 0; ordered_aggregate_threshold = 1; dynamic_or_filter_threshold = 0;
        late_materialization_max_rows = 0; approximate_join_order_threshold = 1;
        explain_output = 'all'""",
    "unoptimized": "enable_optimizer = false; explain_output = 'optimized_only'; threads = 1",
    "locked": """arrow_large_buffer_size = true; python_enable_replacements = false;
        errors_as_json = true; catalog_error_max_schemas = 0; streaming_buffer_size = '1KB';
        immediate_transaction_mode = true; enable_external_access = false;
        lock_configuration = true""",
}


def connection(settings=""):
    con = duckdb.connect(config={"threads": 2})
    con.execute(DATA + "".join(f"SET {one};" for one in settings.split(";") if one))
    return con


def as_usual(table):
    """As a connection with no settings would give it."""
    with duckdb.connect() as con:
        usual = con.from_arrow(table).to_arrow_table()
    return usual.rename_columns([name.lower() for name in usual.column_names])


@pytest.fixture(scope="module")
def usual():
    with connection() as con:
        return {name: minerule_sql.mine(text, con) for name, text in STATEMENTS.items()}


def test_the_usual_results_are_right(usual):
    assert all(map(len, usual.values()))
    counts = {tuple(row["itemset"]): row["count"] for row in usual["flags"].to_pylist()}
    assert counts["even",] == ROWS / 2
    assert counts["even", "third"] == len(range(0, ROWS, 6))
    with connection() as con:
        places = con.sql("SELECT rowid + 1 FROM sales WHERE item = 'a' ORDER BY rowid").fetchall()
    assert usual["apply"]["row_number"].to_pylist() == [place for (place,) in places]


@pytest.mark.thorough
@pytest.mark.parametrize("settings", SETTINGS)
def test_equal_tables(usual, settings):
    with connection(SETTINGS[settings]) as con:
        before = state(con)
        for name, text in STATEMENTS.items():
            searches = searches_for(text).values()
            first, *others = (minerule_sql.mine(text, con, **one) for one in searches)
            assert all(other.equals(first) for other in others), name
            assert first.equals(usual[name]) or as_usual(first).equals(usual[name]), name
        assert state(con) == before


@pytest.mark.parametrize("plans", ["all", "optimized_only"])
def test_the_choice_of_an_engine_reads_any_plan(usual, plans, cold):
    with connection(f"explain_output = '{plans}'") as con:
        assert minerule_sql.mine(STATEMENTS["rules"], con).equals(usual["rules"])


# 600 items in one group make 359,400 rules, in several of DuckDB's and Arrow's pieces.
MANY = """SELECT DISTINCT 1..1 item AS BODY, 1..1 item AS HEAD, LIFT
    FROM (SELECT 0 AS basket, range AS item FROM range(600)
          UNION ALL SELECT range + 1, range % 600 FROM range(9000) WHERE hash(range) % 2 = 0)
    GROUP BY basket EXTRACTING RULES WITH SUPPORT: 1 GROUPS ORDER BY lift DESC"""


@pytest.fixture
def unordered(con):
    con.execute("SET threads = 2; SET preserve_insertion_order = false")
    return con


def descends(lifts):
    return len(lifts) == 600 * 599 and (np.diff(lifts) <= 0).all()


@every_search
def test_a_result_and_its_table_keep_their_order(unordered, search):
    session = minerule_sql.connect(unordered, **search)
    assert descends(session.sql(f"MINE RULE r AS {MANY}").fetchnumpy()["lift"])
    assert descends(session.sql("FROM r ORDER BY rowid").fetchnumpy()["lift"])


@pytest.mark.parametrize("text", ["MINE RULE {}", "FROM (MINE RULE {}) ORDER BY lift DESC"])
def test_the_command_keeps_the_order(unordered, text, capfd):
    Runner(minerule_sql.connect(unordered), "csv", 40).run(text.format(MANY))
    lines = capfd.readouterr().out.splitlines()[1:]
    assert descends([float(line.rpartition(",")[2]) for line in lines])


def test_an_exported_script_keeps_the_order(unordered):
    script = minerule_sql.to_sql(f"MINE RULE {MANY}", unordered)
    assert descends(unordered.execute(script).fetchnumpy()["lift"])


def test_applied_rules_keep_their_order(unordered):
    unordered.execute(
        f"CREATE TABLE given AS SELECT [1] body, [2] head, n FROM range({ROWS}) r(n) ORDER BY n"
    )
    text = "APPLY RULES given TO items FROM (SELECT [1] AS items) RETURNING MATCHES"
    assert np.array_equal(minerule_sql.mine(text, unordered)["rule_n"], np.arange(ROWS))


def test_baskets_keep_their_line_numbers(unordered, tmp_path):
    (path := tmp_path / "long.csv").write_text(
        "".join(f"{n},{'x' * 150}\n" for n in range(1, ROWS))
    )
    text = f"SELECT count(*) FROM read_baskets('{path}', key := false) WHERE item = basket::VARCHAR"
    assert minerule_sql.connect(unordered).sql(text).fetchall() == [(ROWS - 1,)]
