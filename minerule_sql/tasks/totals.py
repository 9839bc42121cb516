"""TOTAL in a MINE statement: each pattern that the search found gets its sums."""

from minerule_sql.binder.query import Query
from minerule_sql.rules.patterns import Patterns
from minerule_sql.runtime.run import Run
from minerule_sql.sql_text import lines, listed
from minerule_sql.steps import Answer, Fetch, Steps
from minerule_sql.tasks.recount.totals import guard_visits, sum_patterns, sums_in_kernel
from minerule_sql.tasks.stages import conclude, hand_over, keep


def add_totals(run: Run, found: Patterns, query: Query) -> Steps[Answer]:
    itemsets, roles = found.itemsets, query.roles
    if sums_in_kernel(run):  # which is also quicker than SQL at looking up the sides
        from minerule_sql.kernel.arrays import to_numpy
        from minerule_sql.tasks.recount.in_kernel import read_found, sum_given

        table = yield from hand_over(run, found)
        guard_visits(run, int(to_numpy(table["count"]).sum()))
        sums = yield from sum_given(run, table, (yield from read_found(run, table)))
        return (yield from conclude(run, itemsets, query, f"FROM {sums}", len(table)))
    patterns, rows = yield from keep(run, found)
    for (visits,) in (yield Fetch("size the sums", f"SELECT sum(count) FROM {patterns}")):
        guard_visits(run, visits or 0)
    sides = lines(
        f"SELECT rule, {listed(f'{role}.items AS {role}' for role in roles)} FROM {patterns}",
        *(f"JOIN {itemsets.sets()} {role} ON {role}.id = {role}_id" for role in roles),
    )
    sums = yield from sum_patterns(run, f"({sides})")
    select = f"FROM {patterns} LEFT JOIN {sums} USING (rule)"
    return (yield from conclude(run, itemsets, query, select, rows))
