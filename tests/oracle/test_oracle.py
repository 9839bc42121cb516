"""The oracle by itself, against answers worked out from the definitions or published elsewhere."""

import random
from fractions import Fraction

import pytest
from hypothesis import given, settings

from tests.oracle import conditions
from tests.oracle.expressions import between, binary, column
from tests.oracle.meaning import answer
from tests.oracle.measures import Counts, exact
from tests.oracle.statement import Side, Statement, Threshold, members, plain
from tests.oracle.strategies import itemset_cases, rule_cases
from tests.oracle.tables import random_rows, table_sql

PURCHASES = [
    dict(zip(("tr", "customer", "item", "day", "price"), row, strict=True))
    for row in [
        (1, 1, "ski_pants", 17, 140),
        (1, 1, "hiking_boots", 17, 180),
        (2, 2, "col_shirts", 18, 25),
        (2, 2, "brown_boots", 18, 150),
        (2, 2, "jackets", 18, 300),
        (3, 1, "jackets", 18, 300),
        (4, 2, "col_shirts", 19, 25),
        (4, 2, "jackets", 19, 300),
    ]
]
BODY_DAY, HEAD_DAY = column("day", "BODY"), column("day", "HEAD")
LATER = binary(BODY_DAY, "<", HEAD_DAY)
BY_DAY = {"day": column("day")}
ANY_SIZE = (1, None)


def rules(rows, support="1 GROUPS", confidence="0", head=None, element=None, **clauses):
    element = element or plain("item")
    statement = Statement(
        [Side("BODY", element), Side("HEAD", element, head)],
        thresholds=[Threshold("support", support), Threshold("confidence", confidence)],
        **clauses,
    )
    return {">".join(map("+".join, p.values)): p.counts for p in answer(statement, rows)}


def basket_rules(baskets, *figures, **clauses):
    rows = [{"items": list(basket)} for basket in baskets]
    return rules(rows, *figures, element=members("items"), **clauses)


def event_rules(events, **clauses):
    rows = [{"group": group, "item": item, "day": day} for group, item, day in events]
    return rules(rows, group_by=["group"], **clauses)


def test_classic_example():
    by_transaction = rules(PURCHASES, "0.1", "0.2", group_by=["tr"])
    assert len(by_transaction) == 11
    assert by_transaction["jackets>col_shirts"] == (2, 3, 2, 4)

    clustered = {"group_by": ["customer"], "cluster_by": BY_DAY, "cluster_condition": [LATER]}
    dear_then_cheap = [
        binary(column("price", "BODY"), ">=", 100),
        binary(column("price", "HEAD"), "<", 100),
    ]
    assert rules(
        PURCHASES, "0.2", "0.3", ANY_SIZE, mining_condition=dear_then_cheap, **clustered
    ) == {
        "brown_boots>col_shirts": (1, 1, 1, 2),
        "jackets>col_shirts": (1, 2, 1, 2),
        "brown_boots+jackets>col_shirts": (1, 1, 1, 2),
    }
    assert len(rules(PURCHASES, "0.2", "0.3", ANY_SIZE, **clustered)) == 24
    assert len(rules(PURCHASES, "0.1", "0.2", group_by=["customer"], mining_condition=[LATER])) == 9


def test_madlib_example():
    baskets = ["bdc", "bd", "bd", "bc", "b", "bdc", "bd"]
    found = basket_rules(baskets, "0.25", "0.5", ANY_SIZE)
    assert len(found) == 7
    assert exact("lift", found["c>b+d"]) == Fraction(14, 15)
    assert exact("conviction", found["c>b+d"]) == Fraction(6, 7)
    assert len(basket_rules(baskets, "0.25", "0.5")) == 6


@pytest.mark.parametrize(
    ("baskets", "figures", "counts"),
    [
        (["ab"] * 7 + ["c"] * 93, ["0.07"], Counts(7, 7, 7, 100)),
        (["ab"] * 9 + ["c"] * 991, ["0.9%"], Counts(9, 9, 9, 1000)),
        (["ab"] * 4 + ["a", "c"], ["0.1", "0.8"], Counts(4, 5, 4, 6)),
        (["aab", "a"], [], Counts(1, 2, 1, 2)),
        (["ab", ["a", None], [None, None]], [], Counts(1, 2, 1, 3)),
        (["ab", "cd", "ef"], ["0.5"], None),
    ],
)
def test_edges_of_counting(baskets, figures, counts):
    assert basket_rules(baskets, *figures).get("a>b") == counts


def test_fixed_head_keeps_every_group():
    rows = [{"g": g, "item": item} for g, items in enumerate(["abc", "ac", "b"]) for item in items]
    found = rules(rows, group_by=["g"], mining_condition=[binary(column("item", "HEAD"), "=", "c")])
    assert found == {"a>c": (2, 2, 2, 3), "b>c": (1, 2, 2, 3), "a+b>c": (1, 1, 2, 3)}


def test_nonredundant():
    found = basket_rules(["abc", "abc", "ab", "a"], condensed="NONREDUNDANT")
    assert {rule for rule in found if rule.endswith(">c")} == {"a>c", "b>c"}


@pytest.mark.parametrize(
    ("baskets", "kind", "expected"),
    [
        ("acd bce abce be", None, "a b c e ac bc be ce bce"),
        ("abc abc ab a", "CLOSED", "a ab abc"),
        ("abc abc ab a", "MAXIMAL", "abc"),
        ("abc abc ab a", "GENERATOR", "b c"),
    ],
)
def test_itemsets(baskets, kind, expected):
    statement = Statement(
        [Side("ITEMSET", members("items"))],
        condensed=kind,
        thresholds=[Threshold("support", "2 GROUPS")],
    )
    found = answer(statement, [{"items": basket} for basket in baskets.split()])
    assert {"".join(itemset.values[0]) for itemset in found} == set(expected.split())


def test_each_pair_of_items_finds_its_own_rows():
    events = [(1, "a", 1), (1, "b", 2), (1, "c", 1), (1, "c", 2)]
    found = event_rules(events, mining_condition=[binary(BODY_DAY, "=", HEAD_DAY)])
    assert "a+b>c" in found
    assert "a>b" not in found


@pytest.mark.parametrize(
    ("events", "condition", "expected"),
    [
        (
            [(1, "a", 1), (1, "a", 9), (1, "b", 10)],
            [between(binary(HEAD_DAY, "-", BODY_DAY), 1, 2)],
            {"a>b": (1, 1, 1, 1)},
        ),
        (
            [(1, "a", 1), (1, "b", 2), (1, "c", 3)],
            [LATER],
            dict.fromkeys(("a>b", "a>c", "b>c"), (1, 1, 1, 1)),
        ),
        (
            [(1, "a", 1), (1, "b", 2), (2, "a", 2)],
            [binary(BODY_DAY, "=", 1), LATER],
            {"a>b": (1, 1, 1, 2)},
        ),
    ],
)
def test_clusters(events, condition, expected):
    assert event_rules(events, cluster_by=BY_DAY, cluster_condition=condition) == expected


def test_random_conditions_mean_what_duckdb_makes_of_their_text(con):
    rng = random.Random(1)
    for _ in range(40):
        rows = random_rows(rng)[:8]
        con.execute(table_sql(rows))
        term = conditions.combined(rng, lambda: conditions.linking_term(rng))
        query = f"SELECT {term.sql} FROM t BODY, t HEAD ORDER BY BODY.rowid, HEAD.rowid"
        expected = [(term.value({"BODY": [b], "HEAD": [h]}),) for b in rows for h in rows]
        assert con.sql(query).fetchall() == expected, term.sql


def test_most_random_cases_differ_and_have_an_answer():
    answered = set()

    @settings(max_examples=50, derandomize=True, database=None, deadline=None)
    @given(rule_cases() | itemset_cases())
    def collect(case):
        if answer(case.statement, case.rows):
            answered.add(case.statement.sql)

    collect()
    assert len(answered) >= 40
