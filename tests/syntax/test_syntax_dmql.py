"""The trees of DMQL's queries and hierarchy definitions."""

import pytest

from minerule_sql.syntax import tree
from minerule_sql.syntax.script import parse_script

QUERY = "MINE ASSOCIATIONS IN RELEVANCE TO a, b FROM t WITH SUPPORT THRESHOLD = 5%"


def texts(nodes):
    return [node.text for node in nodes]


def terms(side):
    return [(term.name.text, term.repeats, term.value) for term in side.predicates]


def define(text):
    (statement,) = parse_script(f"DEFINE HIERARCHY {text}")
    return statement


def test_every_clause_of_a_query():
    (mine,) = parse_script("""
        mine associations as habits
        matching P+(X: customer, W) ^ age(x, "30..39") => buys(X, 'it''s')
        in relevance to age, city, buys from sales where year = 2026
        group by customer having count(*) > 1
        with support threshold = 5% with confidence threshold = 0.7 display as rules""")
    assert (texts(mine.name), mine.display) == (["habits"], "rules")
    assert terms(mine.body) == [("P", True, None), ("age", False, "30..39")]
    assert terms(mine.head) == [("buys", False, "it's")]
    assert (mine.body.least, mine.body.most, mine.head.least, mine.head.most) == (2, None, 1, 1)
    assert mine.body.elements == mine.head.elements
    assert texts(mine.body.elements.arguments) == ["age", "city", "buys"]
    assert texts([mine.source.where, mine.source.group_condition]) == [
        "year = 2026",
        "count(*) > 1",
    ]
    found = [(each.measure.text, each.minimum.span.text) for each in mine.thresholds]
    assert found == [("support", "5%"), ("confidence", "0.7")]


@pytest.mark.parametrize("text", [QUERY, "FIND ASSOCIATION RULES RELATED TO a, b FROM t"])
def test_defaults_in_both_spellings(text):
    (mine,) = parse_script(text)
    assert (mine.name, mine.display, mine.body.predicates) == ((), "table", ())
    assert (mine.body.least, mine.body.most, mine.head.least, mine.head.most) == (1, None, 1, 1)
    assert texts(mine.head.elements.arguments) == ["a", "b"]


@pytest.mark.parametrize("gap", [" ", "; "])
def test_use_lines_reach_the_next_query_only(gap):
    lines = ['USE DATABASE "my shop"', "USE HIERARCHY h FOR a", "USE HIERARCHY mine FOR b", QUERY]
    use, first, second = parse_script(f"{gap.join(lines)}; {QUERY}")
    assert use.sql.text == 'USE "my shop"'
    uses = [(each.table.text, each.column.text) for each in first.source.hierarchies.uses]
    assert (uses, second.source.hierarchies) == ([("h", "a"), ("mine", "b")], None)


@pytest.mark.parametrize("template", ["{use}; FROM ({query})", "FROM ({use} {query})"])
def test_a_subquery_takes_a_hierarchy(template):
    (statement,) = parse_script(template.format(use="USE HIERARCHY h FOR a", query=QUERY))
    (hole,) = statement.sql.placeholders
    assert hole.content.statement.source.hierarchies.uses[0].table.text == "h"


def test_schema_hierarchy():
    place = define("place ON shop.address AS [street, city]")
    assert (place.name.text, place.table.text, place.column) == ("place", "shop.address", None)
    assert texts(place.definition.columns) == ["street", "city"]


def test_hierarchy_of_sets():
    top, young = define("""ages FOR age ON customer AS
        level1: {young, 'very old'} < level0: all
        level2: {-1, 20, ..., 39, 41} < level1: young""").definition.lines
    assert (top.level.text, texts(top.members), top.parent) == (
        "level1",
        ["young", "very old"],
        None,
    )
    first, interval, last = young.members
    assert (first.text, interval.low, interval.high, last.text) == ("-1", 20, 39, "41")
    assert (young.parent_level.text, young.parent.text) == ("level1", "young")


def test_hierarchy_of_bands():
    bands = define("b ON c AS {band(1), ..., band(5)} := cluster(default, age, 5) < all(age)")
    assert isinstance(bands.definition, tree.Bands)
    assert (bands.column.text, bands.definition.label.text, bands.definition.count) == (
        "age",
        "band",
        5,
    )


def test_hierarchy_of_rules():
    lines = define("""margin ON product AS
        level_1: thin < level_0: all IF price - cost < 50
        level_1: fat < level_0: all IF price - cost >= 50""").definition.lines
    assert [(texts(line.members), line.condition.text) for line in lines] == [
        (["thin"], "price - cost < 50"),
        (["fat"], "price - cost >= 50"),
    ]
