"""Splitting scripts, finding the holes in SQL, and the limits."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from minerule_sql.errors import MineRuleError
from minerule_sql.syntax import limits, tree
from minerule_sql.syntax.script import parse_script


def mining(source="t"):
    return f"MINE RULE SELECT DISTINCT a AS BODY, a AS HEAD FROM {source} EXTRACTING RULES"


MINE = mining()


def holes(text):
    (statement,) = parse_script(text)
    return statement.sql.placeholders


def ctes(hole):
    return [cte.text for cte in hole.content.ctes]


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        (" ; -- nothing\n;", []),
        ("", []),
        ("\n SELECT 1 ;\n", ["SELECT 1"]),
        ("\ufeffSELECT 1 /* a */ + 2 -- b\n;;FROM t", ["SELECT 1 /* a */ + 2", "FROM t"]),
        ("SELECT ';', \";\", $$;$$ /* ; */; f(a; b)", ["SELECT ';', \";\", $$;$$", "f(a; b)"]),
        ("USE database; USE hierarchy.main", ["USE database", "USE hierarchy.main"]),
    ],
)
def test_splitting(script, expected):
    assert [statement.sql.text for statement in parse_script(script)] == expected


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT (mine + 1), (apply), (mine OR replace(a, b, c) = 'x'), mine rule FROM t",
        "SELECT * FROM (mine rule JOIN apply rules USING (x))",
        "CREATE TABLE t (mine rule, apply rules)",
        "CREATE TABLE t AS SELECT mine rule FROM u",
        "SELECT $1, '$a', \"$b\", c$d, '(MINE RULE SELECT)', read_baskets, s.read_baskets(1)",
        "PREPARE p AS SELECT $name",
        "WITH read_baskets(a) AS (SELECT 1) SELECT 2",
        "EXPLAIN ANALYZE SELECT mine FROM t",
    ],
)
def test_sql_that_only_looks_like_ours(sql):
    assert holes(sql) == ()


def test_holes_count_from_the_start_of_their_sql():
    _, statement = parse_script(f"FROM t; SELECT $x FROM ({MINE}), read_baskets($p) WHERE $x")
    sql = statement.sql
    assert [sql.text[hole.start : hole.end] for hole in sql.placeholders] == [
        "$x",
        MINE,
        "read_baskets($p)",
        "$x",
    ]


def test_basket_call():
    (hole,) = holes("FROM READ_BASKETS(['a,b', $p], sep := ',', b = 1 + 1, \"c\" => $c)")
    call = hole.content
    assert (call.path.text, call.path.placeholders[0].content.name) == ("['a,b', $p]", "p")
    options = [(name.text, value.text) for name, value in call.options]
    assert options == [("sep", "','"), ("b", "1 + 1"), ("c", "$c")]


@pytest.mark.parametrize(
    "template",
    [
        "({})",
        "COPY ({}) TO 'r.parquet'",
        "CREATE OR REPLACE TEMP TABLE r AS {}",
        "INSERT INTO r (a, b) {}",
        "INSERT INTO mine {}",
        "WITH r AS ({}) FROM r",
        "SELECT 1 WHERE EXISTS ({})",
    ],
)
def test_places_for_a_subquery(template):
    (hole,) = holes(template.format(MINE))
    assert (hole.content.span.text, ctes(hole)) == (MINE, [])


@pytest.mark.parametrize(
    "template",
    [
        "{cte} FROM ({mine})",
        "{cte} {mine}",
        "FROM ({cte} {mine})",
        "{cte} INSERT INTO r {mine}",
        "CREATE TABLE r AS {cte} FROM ({mine})",
        "INSERT INTO r {cte} FROM ({mine})",
        "{cte}, r AS ({mine}), later AS (SELECT 2) FROM r",
        "{cte} FROM (WITH sibling AS (SELECT 2) FROM sibling), ({mine})",
    ],
)
def test_a_subquery_sees_the_earlier_ctes(template):
    cte = "WITH RECURSIVE a(x) AS MATERIALIZED (SELECT 1), b AS NOT MATERIALIZED (FROM a)"
    (hole,) = holes(template.format(cte=cte, mine=MINE))
    assert ctes(hole) == [cte]


def test_ctes_reach_through_nested_statements():
    inner = mining(f"(WITH b AS (SELECT 2) FROM ({MINE}))")
    parameter, outer = holes(f"WITH a AS (SELECT $p) FROM ({inner})")
    (nested,) = outer.content.statement.source.from_clause.placeholders
    assert ctes(nested) == ["WITH a AS (SELECT $p)", "WITH b AS (SELECT 2)"]
    assert nested.content.ctes[0].placeholders == (parameter,)


@pytest.mark.parametrize(
    ("template", "analyze"),
    [("EXPLAIN {}", False), ("explain analyze {}", True), ("EXPLAIN ({})", False)],
)
def test_explain(template, analyze):
    (explain,) = parse_script(template.format(MINE))
    assert isinstance(explain, tree.Explain)
    assert (explain.analyze, explain.statement.span.text) == (analyze, MINE)


def test_ordinary_sql_never_imports_lark():
    program = (
        "import sys; from minerule_sql.syntax.script import parse_script;"
        "parse_script('SELECT mine, $x FROM read_baskets(1); FROM t'); print('lark' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "False"


def test_threads_share_a_grammar():
    tables = [f"t{number}" for number in range(200)]
    with ThreadPoolExecutor(8) as pool:
        parsed = pool.map(parse_script, map(mining, tables))
    assert [mine.source.from_clause.text for (mine,) in parsed] == tables


def test_large_real_statements_pass():
    columns = ", ".join(f"c{number}" for number in range(5_000))
    values = ", ".join(map(str, range(100_000)))
    (mine,) = parse_script(
        f"MINE ITEMSETS SELECT DISTINCT COLUMNS({columns}) AS ITEMSET "
        f"FROM t WHERE a IN ({values}) EXTRACTING ITEMSETS"
    )
    assert (len(mine.body.elements.arguments), mine.source.where.text) == (
        5_000,
        f"a IN ({values})",
    )


def test_ordinary_sql_has_no_limits():
    long = f"INSERT INTO t VALUES ($a, '{'x' * limits.MAX_CHARACTERS}')"
    assert len(holes(long)) == len(holes(f"SELECT {'(' * 5_000}$a{')' * 5_000}")) == 1


def nest(depth):
    text = "t"
    for _ in range(depth):
        text = f"({mining(text)})"
    return text


def test_the_deepest_nesting_passes():
    assert len(holes(nest(limits.MAX_NESTED_STATEMENTS))) == 1


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda: nest(limits.MAX_NESTED_STATEMENTS + 1), "Statements are nested"),
        (lambda: f"FROM {'read_baskets(' * 2_000}1{')' * 2_000}", "Statements are nested"),
        (lambda: mining("(" * 5_000 + "t" + ")" * 5_000), "Brackets are nested"),
        (lambda: mining(f"'{'x' * limits.MAX_CHARACTERS}'"), "too long"),
        (lambda: "FROM t" + f", ({MINE})" * (limits.MAX_SUBQUERIES + 1), "at most"),
    ],
)
def test_limits(make, reason):
    with pytest.raises(MineRuleError, match=reason):
        parse_script(make())


def test_too_many_tokens_are_refused_before_the_rest_is_read(monkeypatch):
    monkeypatch.setattr(limits, "MAX_TOKENS", 100)
    with pytest.raises(MineRuleError, match="too long"):
        parse_script(mining("t, " * 100 + "'never closed"))
