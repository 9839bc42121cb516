"""What the tests of random statements share. MINERULE_STATEMENTS says how many they draw in all."""

import os
from dataclasses import replace
from unittest.mock import patch

import minerule_sql
from minerule_sql.planner import planner
from minerule_sql.planner.plan import Pushed
from minerule_sql.planner.pushing import push
from tests.oracle.comparison import assert_cut_result, assert_full_result, uncut
from tests.searches import DEPTH_FIRST, IN_SQL, SEARCHES

STATEMENTS = int(os.environ.get("MINERULE_STATEMENTS", "24"))


def push_nothing(query, tagged):
    return Pushed(query.sizes)


def assert_agrees(con, case):
    """Every search gives the oracle's answer, as the very same table."""
    statement, whole = case.statement, uncut(case.statement)
    tables = {}
    for name, search in SEARCHES.items():
        try:
            for pushing, table in _with_and_without_pushing(con, statement.sql, search):
                tables[f"{name}, {pushing}"] = table
        except minerule_sql.MineRuleError as error:
            is_refused = search is DEPTH_FIRST and "depth-first engine cannot" in error.reason
            if not (is_refused and statement.pairs_sides):
                raise
    first, *_ = tables.values()
    if whole == statement:
        assert_full_result(statement, case.rows, first)
    else:
        pairs = assert_full_result(whole, case.rows, minerule_sql.mine(whole.sql, con, **IN_SQL))
        assert_cut_result(statement, pairs, first)
    for name, table in tables.items():
        assert table.schema == first.schema, name
        assert table.to_pylist() == first.to_pylist(), name


def _with_and_without_pushing(con, text, search):
    """Where nothing is pushed, a second run would follow the same plan."""
    differs = []

    def watched(query, tagged):
        pushed = push(query, tagged=tagged)
        differs.append(replace(pushed, remarks=()) != push_nothing(query, tagged))
        return pushed

    with patch.object(planner, "push", watched):
        yield "pushed", minerule_sql.mine(text, con, **search)
    assert differs
    if any(differs):
        with patch.object(planner, "push", push_nothing):
            yield "not pushed", minerule_sql.mine(text, con, **search)
