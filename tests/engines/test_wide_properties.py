"""Columns, ranges and hierarchies against the oracle. MINERULE_EXAMPLES multiplies the cases."""

import os
import random

import pytest

import minerule_sql
from tests.oracle import wide_cases
from tests.oracle.comparison import assert_cut_result, assert_full_result, uncut

EXAMPLES = round(4 * float(os.environ.get("MINERULE_EXAMPLES", "1")))
FEATURES = (
    wide_cases.plain_columns,
    wide_cases.one_hot,
    wide_cases.bins,
    wide_cases.merged_bins,
    wide_cases.hierarchies,
    wide_cases.chosen_levels,
    wide_cases.level_supports,
    wide_cases.interest,
    wide_cases.condensed_itemsets,
)


@pytest.mark.parametrize("seed", range(EXAMPLES))
@pytest.mark.parametrize("feature", FEATURES)
def test_the_result_is_the_oracles(con, feature, seed):
    case = wide_cases.random_case(random.Random(f"{feature.__name__} {seed}"), feature)
    print(case)  # pytest shows it on a failure
    con.execute(case.setup)

    def mined(statement):
        in_sql, in_kernel = (
            minerule_sql.mine(statement.sql, con, counting=counting)
            for counting in ("sql", "kernel")
        )
        assert in_sql.to_pylist() == in_kernel.to_pylist()
        return in_sql

    whole = uncut(case.statement)
    pairs = assert_full_result(whole, case.rows, mined(whole))
    if whole != case.statement:
        assert_cut_result(case.statement, pairs, mined(case.statement))
