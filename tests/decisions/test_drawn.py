"""Random statements with TOTAL and COMPARE against the oracle, with every search."""

import random
import re
from dataclasses import replace
from itertools import chain, cycle

import pytest

import minerule_sql
from tests.engines.drawing import STATEMENTS
from tests.oracle import decisions, strategies, wide_cases
from tests.oracle.comparison import _identity, uncut
from tests.oracle.measures import close
from tests.oracle.tables import table_sql
from tests.searches import APRIORI, SEARCHES

pytestmark = pytest.mark.drawn
NARROW = (strategies.partitions, strategies.lists, strategies.clusters, strategies.rule_condition)
WIDE = (
    wide_cases.plain_columns,
    wide_cases.merged_bins,
    wide_cases.bins,
    wide_cases.level_supports,
)
SETS = {
    "COMPARE store = 1": lambda row: int(row["store"] != 1),
    "COMPARE note = 'x' VERSUS note = 'y'": lambda row: {"x": 0, "y": 1}.get(row["note"]),
    "COMPARE basket < 2 VERSUS basket >= 2": lambda row: row["basket"] and int(row["basket"] >= 2),
}
each_case = pytest.mark.parametrize(
    ("feature", "seed"),
    list(zip(cycle(chain(*zip(WIDE, NARROW, strict=True))), range(max(3, STATEMENTS // 60)))),
)


def draw(con, rng, feature):
    if feature in WIDE:
        case = wide_cases.random_case(rng, feature)
        con.execute(case.setup)
    else:
        variables = rng.choice([("BODY", "HEAD"), ("BODY", "HEAD"), ("ITEMSET",)])
        case = strategies._random_case(rng, variables, [feature])
        con.execute(table_sql(case.rows))
    print(case)  # pytest shows it on a failure
    return replace(uncut(case.statement), label_by=None), case.rows


def with_total(statement):
    measures = [*statement.shown_measures, "TOTAL(qty * day) AS worth"]
    return replace(statement, measures=measures).sql.replace("AS WORTH", "AS worth")


def amount(row):
    return None if None in (row["qty"], row["day"]) else row["qty"] * row["day"]


def assert_rows(con, statement, text, expected):
    print(text)
    searches = APRIORI if statement.pairs_sides else SEARCHES
    first, *others = (minerule_sql.mine(text, con, **one).to_pylist() for one in searches.values())
    assert sorted((_identity(statement, row) for row in first), key=repr) == sorted(
        expected, key=repr
    )
    for row in first:
        for name, value in expected[_identity(statement, row)].items():
            assert close(row[name], value and float(value), 1e-10), f"{name} is not {value}: {row}"
    for rows in others:
        assert rows == first
    return first


@each_case
def test_totals(con, feature, seed):
    statement, rows = draw(con, random.Random(f"total {feature.__name__} {seed}"), feature)
    assert_rows(con, statement, with_total(statement), decisions.totals(statement, rows, amount))


@each_case
def test_comparisons(con, feature, seed):
    rng = random.Random(f"compare {feature.__name__} {seed}")
    statement, rows = draw(con, rng, feature)
    clause = rng.choice(list(SETS))
    later = r"\n(GROUP BY|CLUSTER BY|DISCRETIZE|USING|EXTRACTING)"
    text = re.sub(later, rf"\n{clause}\g<0>", with_total(statement), count=1)
    found = assert_rows(
        con, statement, text, decisions.comparison(statement, rows, SETS[clause], amount)
    )
    for key in {_identity(statement, row)[0] for row in found}:
        order = [row["change_p"] or 2 for row in found if _identity(statement, row)[0] == key]
        assert order == sorted(order)
