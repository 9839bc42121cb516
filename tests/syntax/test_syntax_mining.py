"""The trees of MINE RULE, MINE ITEMSETS and APPLY RULES."""

from decimal import Decimal

import pytest

from minerule_sql.syntax import tree
from minerule_sql.syntax.script import parse_script


def parse(text):
    (statement,) = parse_script(text)
    return statement


def rule(sides="item AS BODY, item AS HEAD", source="t", ending="RULES WITH SUPPORT: 1%"):
    return parse(f"MINE RULE SELECT DISTINCT {sides} FROM {source} EXTRACTING {ending}")


def texts(nodes):
    return [node.text for node in nodes]


def keys(named):
    return [(key.expression.text, key.alias and key.alias.text) for key in named]


def test_every_clause_lands_in_its_field():
    mine = parse("""
        mine or replace rule shop."My ""Rules" as
        select distinct 2 .. 3 item as body, 1..N item, colour as head, support as s, lift
        where BODY.price > 100 /* dear */ having COUNT(BODY) = 2 -- pairs
        from sales s join products using (item) where qty > 0
        partition by country, year(ts) as y group by customer having count(*) > 1
        cluster by ts::DATE as day having BODY.day < HEAD.day label by upper(title)
        extracting top 5 by lift nonredundant rules with support: 1%
        order by lift desc nulls last, body limit 3""")
    assert (texts(mine.name), mine.replace) == (["shop", 'My "Rules'], True)
    assert (texts(mine.body.elements), mine.body.least, mine.body.most) == (["item"], 2, 3)
    assert (texts(mine.head.elements), mine.head.most) == (["item", "colour"], None)
    assert texts(measure.name for measure in mine.measures) == ["support", "lift"]
    assert mine.measures[0].alias.text == "s"
    assert mine.mining_condition.text == "BODY.price > 100"
    assert mine.rule_condition.text == "COUNT(BODY) = 2"
    source = mine.source
    assert source.from_clause.text == "sales s join products using (item)"
    assert source.where.text == "qty > 0"
    assert keys(source.partition_by) == [("country", None), ("year(ts)", "y")]
    assert keys(source.group_by) == [("customer", None)]
    assert source.group_condition.text == "count(*) > 1"
    assert keys(source.cluster_by) == [("ts::DATE", "day")]
    assert source.cluster_condition.text == "BODY.day < HEAD.day"
    assert source.label_by.text == "upper(title)"
    assert (mine.top.count.value, mine.top.by.text, mine.condensed) == (5, "lift", "nonredundant")
    assert (texts(mine.order_by), mine.limit.text) == (["lift desc nulls last", "body"], "3")


def test_defaults():
    mine = rule(ending="RULES")
    assert (mine.body.least, mine.body.most, mine.head.least, mine.head.most) == (1, None, 1, 1)
    assert mine == tree.Mine(mine.body, mine.head, tree.Source(mine.source.from_clause), mine.span)


@pytest.mark.parametrize(
    ("written", "value", "unit"),
    [
        (": 0.07", "0.07", "plain"),
        (":.9%", "0.9", "percent"),
        (" >= 1_000 groups", "1000", "groups"),
        (": -1e-3", "-0.001", "plain"),
    ],
)
def test_thresholds_are_exact(written, value, unit):
    (threshold,) = rule(ending=f"RULES WITH anything{written}").thresholds
    assert (threshold.minimum.value, threshold.minimum.unit) == (Decimal(value), unit)


def test_threshold_with_a_level_and_a_parameter():
    _, threshold = rule(ending="RULES WITH LIFT: 1, SUPPORT FOR level: $s%").thresholds
    assert (threshold.level.text, threshold.minimum.value.name) == ("level", "s")
    assert threshold.minimum.span.text == "$s%"


@pytest.mark.parametrize(
    ("written", "elements"),
    [
        ("1..2 (item, colour)", ["item", "colour"]),
        ("(a + b) * 2", ["(a + b) * 2"]),
        ("(SELECT a FROM u, v)", ["(SELECT a FROM u, v)"]),
        ("CAST(a AS TEXT), [b, c], {'k': d}", ["CAST(a AS TEXT)", "[b, c]", "{'k': d}"]),
        ("1..1 2 * x", ["2 * x"]),
        ("present, columns", ["present", "columns"]),
    ],
)
def test_elements(written, elements):
    assert texts(rule(f"{written} AS BODY, x AS HEAD").body.elements) == elements


def test_columns():
    mine = rule("PRESENT COLUMNS(* EXCLUDE (a, b)) AS BODY, 1..2 columns(a, 'b.*') AS HEAD")
    body, head = mine.body.elements, mine.head.elements
    assert (texts(body.arguments), body.present) == (["* EXCLUDE (a, b)"], True)
    assert (texts(head.arguments), head.present) == (["a", "'b.*'"], False)


def test_lists_may_end_with_a_comma():
    mine = rule("a AS BODY, a AS HEAD, SUPPORT,", "t GROUP BY g,")
    assert (len(mine.measures), keys(mine.source.group_by)) == (1, [("g", None)])


@pytest.mark.parametrize("kind", ["closed", "maximal", "generator"])
def test_itemsets(kind):
    mine = parse(
        f"MINE ITEMSETS SELECT DISTINCT x AS ITEMSET, COUNT FROM t EXTRACTING TOP 3 {kind} ITEMSETS"
    )
    assert (mine.head, mine.body.most, mine.condensed, mine.top.by) == (None, None, kind, None)


def test_discretize():
    depth, cuts, width = rule(
        source="t DISCRETIZE a INTO 10 BINS MERGING UP TO 40%, "
        "d AT (DATE '2026-01-01', -f(1, 2)), \"h h\" INTO 4 EQUAL WIDTH BINS"
    ).source.discretize
    assert (depth.method, depth.bins.value, depth.merging.value) == ("depth", 10, 40)
    assert (cuts.method, texts(cuts.cuts)) == ("cuts", ["DATE '2026-01-01'", "-f(1, 2)"])
    assert (width.method, width.column.text, width.merging) == ("width", "h h", None)


def test_hierarchies():
    found = rule(
        source="t USING HIERARCHY db.p(item, level) FOR item, ages, 'h.csv'(a, b) AT LEVEL level, b"
    ).source.hierarchies
    assert [(use.table.text, texts(use.levels)) for use in found.uses] == [
        ("db.p", ["item", "level"]),
        ("ages", []),
        ("'h.csv'", ["a", "b"]),
    ]
    assert (found.uses[0].column.text, texts(found.at_levels)) == ("item", ["level", "b"])
    assert not found.same_level
    assert rule(source="t USING HIERARCHY h SAME LEVEL").source.hierarchies.same_level


def test_apply_rules():
    start = "APPLY RULES (FROM r WHERE lift > 1) TO item WHERE BODY.x > 1 FROM t GROUP BY g"
    best = parse(f"{start} RETURNING TOP 5 RECOMMENDATIONS BY lift")
    assert (best.rules.text, texts(best.elements)) == ("(FROM r WHERE lift > 1)", ["item"])
    assert (best.mining_condition.text, keys(best.source.group_by)) == ("BODY.x > 1", [("g", None)])
    assert (best.returning, best.top.value, best.by.text) == ("recommendations", 5, "lift")
    assert parse(f"{start} RETURNING MATCHES").returning == "matches"
    assert parse(f"{start} RETURNING MEASURES").measures == ()
    recount = parse(f"{start} RETURNING MEASURES (count, lift AS l)")
    assert texts(measure.name for measure in recount.measures) == ["count", "lift"]


NAMES = (
    "body head support n top level label cluster rule rules mine apply extracting discretize "
    "hierarchy partition itemset bins same present columns closed groups matches find 牛奶 "
    "compare versus total covering merging"
)


@pytest.mark.parametrize("name", [*NAMES.split(), '"group"', '"a"";--) FROM $x"'])
def test_almost_any_name_works_anywhere(name):
    mine = parse(f"""
        MINE RULE {name} AS SELECT DISTINCT 1..n {name} AS BODY, {name} AS HEAD, LIFT AS {name}
        WHERE BODY.{name} > {name} FROM {name} {name} WHERE {name} PARTITION BY {name}
        GROUP BY {name} CLUSTER BY {name} AS {name} HAVING {name} DISCRETIZE {name} INTO 2 BINS
        USING HIERARCHY {name}({name}) FOR {name} AT LEVEL {name} LABEL BY {name}
        EXTRACTING TOP 1 BY {name} RULES WITH SUPPORT FOR {name}: 1% ORDER BY {name}""")
    source = mine.source
    assert source.from_clause.text == f"{name} {name}"
    places = [
        *mine.name,
        *mine.body.elements,
        *mine.head.elements,
        *mine.order_by,
        mine.measures[0].alias,
        source.where,
        source.group_by[0].expression,
        source.cluster_condition,
        source.discretize[0].column,
        source.hierarchies.uses[0].table,
        source.label_by,
    ]
    assert {place.span.text for place in places} == {name}


@pytest.mark.parametrize(
    "condition",
    [
        "a IS DISTINCT FROM b AND a IS NOT DISTINCT FROM c",
        "CASE WHEN a IS DISTINCT FROM b THEN extracting WHEN discretize THEN 1 ELSE label END",
        "t.from = t.where AND t.limit > t.as",
        "extract(year FROM ts) IN (SELECT y FROM u GROUP BY y HAVING y > 1 ORDER BY y LIMIT 1)",
        "mode() WITHIN GROUP (ORDER BY x) = sum(x) FILTER (WHERE y)",
        "ts::TIMESTAMP WITH TIME ZONE AT TIME ZONE 'UTC' > now()",
        r"a = 'it''s; FROM (' OR a = E'\' FROM' OR a = $x$ FROM '$x$",
        "a /* FROM /* ; */ ' */ = -- EXTRACTING RULES\n b",
    ],
)
def test_conditions_are_opaque(condition):
    mine = rule(f"a AS BODY, a AS HEAD WHERE {condition}", f"t GROUP BY g HAVING {condition}")
    assert mine.mining_condition.text == mine.source.group_condition.text == condition
    assert mine.mining_condition.placeholders == ()


@pytest.mark.parametrize(
    "source",
    [
        "'a;b.csv' AS s(x, y), LATERAL (SELECT 1) u",
        "a JOIN hierarchy USING (x) ASOF LEFT JOIN b ON a.t >= b.t USING SAMPLE 10%",
        "unnest([1, 2]) WITH ORDINALITY AS u(x, i)",
        "t UNPIVOT (v FOR k IN (a, b))",
        "extracting JOIN rules ON true",
    ],
)
def test_any_from_clause(source):
    assert rule(source=source).source.from_clause.text == source
