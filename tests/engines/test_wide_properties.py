"""Columns, ranges and hierarchies against the oracle."""

import math
import random

import pytest

from tests.engines.drawing import STATEMENTS, assert_agrees
from tests.oracle import wide_cases

pytestmark = pytest.mark.drawn
EXAMPLES = math.ceil(STATEMENTS * 3 / 100)  # of each feature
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
    assert_agrees(con, case)
