"""Random statements against the oracle, with every search, with pushing on and off.

A failure shows a script that reproduces it.
"""

import math

import duckdb
import pytest
from hypothesis import HealthCheck, Phase, given, seed, settings

from tests.engines.drawing import STATEMENTS, assert_agrees
from tests.oracle import strategies as features
from tests.oracle.strategies import Case, itemset_cases, rule_cases
from tests.oracle.tables import table_sql

pytestmark = pytest.mark.drawn
# Each with its share of the statements, in per cent. The rest are in test_wide_properties.py.
SUBJECTS = {
    "lists": (3, rule_cases(features.lists)),
    "tuples": (2, rule_cases(features.tuples)),
    "different_sides": (3, rule_cases(features.different_sides)),
    "source_and_groups": (3, rule_cases(features.source_condition, features.group_condition)),
    "partitions": (3, rule_cases(features.partitions)),
    "side_conditions": (4, rule_cases(features.side_conditions)),
    "linking": (4, rule_cases(features.linking_condition)),
    "clusters": (9, rule_cases(features.clusters)),
    "linked_clusters": (4, rule_cases(features.clusters, features.linking_condition)),
    "labels": (2, rule_cases(features.labels)),
    "rule_conditions": (9, rule_cases(features.rule_condition)),
    "measures": (3, rule_cases(features.measures)),
    "nonredundant": (3, rule_cases(features.condensed)),
    "top_rules": (4, rule_cases(features.top)),
    "ordering": (2, rule_cases(features.ordering)),
    "itemset_conditions": (4, itemset_cases(features.rule_condition)),
    "condensed_itemsets": (6, itemset_cases(features.condensed)),
    "top_itemsets": (3, itemset_cases(features.top)),
}


def check(con, case):
    con.execute(table_sql(case.rows))
    assert_agrees(con, case)


def fewest_rows(con, case, error):
    """Drop each row without which the case still fails in the same way."""
    for position in reversed(range(len(case.rows))):
        smaller = Case(case.statement, case.rows[:position] + case.rows[position + 1 :])
        try:
            check(con, smaller)
        except type(error) as again:
            case, error = smaller, again
    return case, error


@pytest.mark.parametrize("subject", SUBJECTS)
def test_engine_agrees_with_the_oracle(subject):
    share, cases = SUBJECTS[subject]

    @seed(subject)
    @settings(
        max_examples=math.ceil(STATEMENTS * share / 100),
        derandomize=True,
        database=None,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=[HealthCheck.too_slow],
    )
    @given(cases)
    def agrees(case):
        with duckdb.connect() as con:
            try:
                check(con, case)
            except AssertionError as failure:
                smallest, error = fewest_rows(con, case, failure)
                error.add_note(f"Fails already on:{smallest}")
                raise error from None

    agrees()
