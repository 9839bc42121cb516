"""The ways to search, as options of `mine` and `connect`.

A test that passes none of them has the default options, in a process that conftest.py pins as warm.
"""

import re

import pytest

IN_SQL = {"counting": "sql"}
IN_KERNEL = {"algorithm": "apriori", "counting": "kernel"}
DEPTH_FIRST = {"algorithm": "depth_first"}  # refuses clusters and linking conditions
APRIORI = {"apriori in sql": IN_SQL, "apriori in kernel": IN_KERNEL}
SEARCHES = APRIORI | {"depth first": DEPTH_FIRST}


def _each(searches):
    return pytest.mark.parametrize("search", searches.values(), ids=searches)


every_search = _each(SEARCHES)
apriori_searches = _each(APRIORI)
kernel_searches = _each({name: one for name, one in SEARCHES.items() if one is not IN_SQL})


def searches_for(statement):
    """Those that can mine it. It goes by the text, so that the planner cannot excuse itself."""
    text = statement.upper()
    condition = re.split(r"\b(?:FROM|HAVING)\b", text.partition("MINE ")[2])[0].partition("WHERE")[
        2
    ]
    is_linked = any("BODY." in term and "HEAD." in term for term in condition.split(" AND "))
    return APRIORI if is_linked or "CLUSTER BY" in text else SEARCHES
