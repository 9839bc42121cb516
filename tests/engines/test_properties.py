"""Random statements against the oracle, under both counters, with pushing on and off.

MINERULE_EXAMPLES=10 tries ten times as many. A failure shows a script that reproduces it.
"""

import os
from itertools import product
from unittest.mock import patch

import duckdb
import pytest
from hypothesis import HealthCheck, Phase, given, seed, settings

import minerule_sql
from minerule_sql.planner.plan import Pushed
from minerule_sql.planner.pushing import push
from tests.oracle import strategies as features
from tests.oracle.comparison import assert_cut_result, assert_full_result, uncut
from tests.oracle.strategies import Case, itemset_cases, rule_cases
from tests.oracle.tables import table_sql

MULTIPLIER = float(os.environ.get("MINERULE_EXAMPLES", "1"))
SUBJECTS = {
    "lists": (4, rule_cases(features.lists)),
    "tuples": (3, rule_cases(features.tuples)),
    "different_sides": (4, rule_cases(features.different_sides)),
    "source_and_groups": (4, rule_cases(features.source_condition, features.group_condition)),
    "partitions": (4, rule_cases(features.partitions)),
    "side_conditions": (5, rule_cases(features.side_conditions)),
    "linking": (6, rule_cases(features.linking_condition)),
    "clusters": (12, rule_cases(features.clusters)),
    "linked_clusters": (5, rule_cases(features.clusters, features.linking_condition)),
    "labels": (3, rule_cases(features.labels)),
    "rule_conditions": (12, rule_cases(features.rule_condition)),
    "measures": (4, rule_cases(features.measures)),
    "nonredundant": (4, rule_cases(features.condensed)),
    "top_rules": (6, rule_cases(features.top)),
    "ordering": (3, rule_cases(features.ordering)),
    "itemset_conditions": (5, itemset_cases(features.rule_condition)),
    "condensed_itemsets": (8, itemset_cases(features.condensed)),
    "top_itemsets": (4, itemset_cases(features.top)),
}


def check(con, case):
    con.execute(table_sql(case.rows))
    statement, full = case.statement, uncut(case.statement)
    pairs = first = None
    if full != statement:
        pairs = assert_full_result(full, case.rows, minerule_sql.mine(full.sql, con))
    for counting, pushing in product(("sql", "kernel"), (False, True)):
        try:
            with patch(
                "minerule_sql.planner.planner.push",
                push if pushing else lambda q, tagged: Pushed(q.sizes),
            ):
                table = minerule_sql.mine(statement.sql, con, counting=counting)
            if pairs is None:
                assert_full_result(statement, case.rows, table)
            else:
                assert_cut_result(statement, pairs, table)
            first = table if first is None else first
            assert table.schema == first.schema
            assert table.to_pylist() == first.to_pylist()
        except Exception as error:
            error.add_note(f"with counting={counting!r} and pushing={pushing}")
            raise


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
    examples, cases = SUBJECTS[subject]

    @seed(subject)
    @settings(
        max_examples=max(1, round(examples * MULTIPLIER)),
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
