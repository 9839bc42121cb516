"""Names and values stay data, and the connection's settings change no result."""

import datetime
import decimal
import uuid

import duckdb
import numpy as np
import pytest

from minerule_sql import mine, to_sql
from tests.plans import PLANS, QUERY, SALES, rows
from tests.searches import every_search, searches_for

NASTY = "a\"'; DROP TABLE canary; --\n/* $x ? \\ {0} %s GROUP BY\r$$"
NAME = '"' + NASTY.replace('"', '""') + '"'
TEXT = "'" + NASTY.replace("'", "''") + "'"
HOSTILE = {
    "rule": """MINE OR REPLACE RULE "out {bare} AS --;
        SELECT DISTINCT {n} --'
        AS BODY, {n} --
        AS HEAD, SUPPORT AS {n} --
        WHERE BODY.{n} <> HEAD.{n} || {t} --
        HAVING {t} IN BODY OR COUNT(BODY) > 0 --
        FROM {n} --
        WHERE {n} <> $p || 'z' --
        PARTITION BY {t} AS "p {bare} --
        GROUP BY basket --
        HAVING count({n}) > 0 --
        CLUSTER BY day AS "c {bare} --
        HAVING BODY."c {bare} <= HEAD."c {bare} --
        LABEL BY {n} --
        EXTRACTING RULES WITH SUPPORT: 1% --
        ORDER BY support --
        LIMIT 5 --""",
    "text": """MINE ITEMSETS SELECT DISTINCT COLUMNS({n} --
        , day AS "d {bare} --
        ) AS ITEMSET FROM {n} DISCRETIZE "d {bare} AT (1 --
        ) USING HIERARCHY {n}({n}, "up {bare}) FOR {n} EXTRACTING ITEMSETS WITH SUPPORT: 1% --""",
    "apply": """SELECT * FROM (APPLY RULES (SELECT [{t}] AS body, ['new'] AS head, 1 AS {n} --
        ) TO {n} --
        FROM {n} GROUP BY basket --
        RETURNING RECOMMENDATIONS BY {n} --
        ) --""",
    "dmql": """MINE ASSOCIATIONS IN RELEVANCE TO {n}, day FROM {n} WHERE {n} <> '' --
        WITH SUPPORT THRESHOLD = 1% --""",
}
SETTINGS = [
    """SET preserve_insertion_order = false; SET default_order = 'desc';
    SET default_null_order = 'nulls_first'; SET integer_division = true;
    SET default_collation = 'nocase'; SET python_enable_replacements = false;
    SET arrow_large_buffer_size = true; SET ieee_floating_point_ops = false;
    CREATE SCHEMA other; SET search_path = 'other,main'; SET enable_external_access = false;
    SET lock_configuration = true""",
    """SET arrow_output_version = '1.5'; SET arrow_output_list_view = true;
    SET produce_arrow_string_view = true; SET arrow_lossless_conversion = true;
    SET preserve_identifier_case = 'uppercase'""",
]


def create(con, name, text):
    con.execute(f"""CREATE TABLE canary AS SELECT 1;
        CREATE TABLE {name} AS
        FROM (VALUES (1, {text}, 0, 'k'), (1, 'b', 1, 'k'), (2, {text}, 1, 'k'))
        AS given(basket, {name}, day, "up {name[1:]})""")


@pytest.mark.parametrize("form", HOSTILE)
def test_hostile_names_act_like_plain_ones(con, form):
    def tamed(result):
        return repr(result).replace(repr(NASTY)[1:-1], "a")

    with duckdb.connect() as plain:
        create(plain, '"a"', "'a'")
        statement = HOSTILE[form].format(n='"a"', bare='a"', t="'a'")
        expected = repr(rows(statement, plain, params={"p": "a"}))
    create(con, NAME, TEXT)
    statement, params = HOSTILE[form].format(n=NAME, bare=NAME[1:], t=TEXT), {"p": NASTY}
    for search in searches_for(statement).values():
        assert tamed(rows(statement, con, search, params=params)) == expected != "[]"
    assert tamed(con.execute(to_sql(statement, con, params)).fetchall()) == expected
    assert con.sql("FROM canary").fetchall() == [(1,)]


def test_a_hostile_path_and_ordinary_sql(con, tmp_path):
    (path := tmp_path / "it's; -- $x \".csv").write_text("a,b\n")
    assert rows("FROM read_baskets($p)", con, params={"p": str(path)}) == [(1, "a"), (1, "b")]
    select = f"SELECT {TEXT} AS {NAME}, $t$; MINE RULE $x$t$, E'\\';' /* ; /* ' */ */ -- ;"
    assert rows(select, con) == con.sql(select).fetchall()


def test_parameters_of_every_kind(con):
    values = [True, -5, 2**70, 0.1, float("inf"), decimal.Decimal("1.10"), NASTY, "a\0b", b"'\0\\"]
    values += [datetime.date(2020, 1, 2), datetime.datetime(2020, 1, 2, 3), datetime.time(1)]
    values += [
        datetime.timedelta(1, 2),
        uuid.UUID(int=1),
        [NASTY],
        {NASTY: NASTY},
        np.int8(3),
        None,
    ]
    statement = """MINE ITEMSETS SELECT DISTINCT x AS ITEMSET FROM (SELECT {'v': $v} AS x)
        EXTRACTING ITEMSETS WITH SUPPORT: 1 GROUPS"""
    for value in values:
        assert rows(statement, con, params={"v": value}) == [([{"v": value}], 1.0)]


@pytest.fixture(scope="module")
def usual():
    with duckdb.connect() as con:
        con.execute(SALES)
        return [rows(plan, con) for plan in PLANS.values()]


@every_search
@pytest.mark.parametrize("settings", SETTINGS, ids=["sql", "arrow"])
def test_settings_change_no_result(con, usual, settings, search):
    con.execute(SALES + settings)
    for plan, expected in zip(PLANS.values(), usual, strict=True):
        if search in searches_for(plan).values():
            assert rows(plan, con, search) == expected


def test_the_users_macros_are_used(con):
    con.execute(SALES + "CREATE MACRO shout(x) AS upper(x)")
    rules = mine(f"MINE RULE {QUERY}".replace("item AS", "shout(item) AS"), con)
    assert rules["head"][0].as_py()[0].isupper()
