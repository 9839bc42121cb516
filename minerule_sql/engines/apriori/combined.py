"""Counts several levels in one pass, where a pass is costly: on Spark, each is a job.

This is Lin, Lee and Hsueh's dynamic passes combined-counting (2012). The join and the prune make
each further level's candidates from the candidates before them, for as long as these stay few.
"""

from dataclasses import replace

from minerule_sql.engines.apriori import levels
from minerule_sql.engines.apriori.counter import Candidates, Counter
from minerule_sql.planner.plan import Plan
from minerule_sql.sql_text import lines, listed, numbered, union
from minerule_sql.steps import Change, Create, Declare, Drop, Steps

MOST_AHEAD = 100_000  # candidates, which cost about as much as the jobs that they save


def count_combined(plan: Plan, counter: Counter, first: Candidates) -> Steps[dict[int, str]]:
    """For the level of `first`, and any number after it, the relation of its counted candidates."""
    sizes = yield from _look_ahead(plan, first)
    width, table = max(sizes), plan.table("combined")
    if width == first.width:
        return {width: (yield from counter.count_itemsets(first))}
    padded = union((_padded(plan, k, width) for k in sizes), by_name=True)
    yield Create(f"combine the candidates of levels {first.width} to {width}", padded, table)
    combined = replace(first, table=table, width=width, rows=sum(sizes.values()))
    counted = yield from counter.count_itemsets(combined)
    yield Drop(table)
    return {k: _of_size(plan, counted, k, width) for k in sizes}


def _look_ahead(plan: Plan, first: Candidates) -> Steps[dict[int, int]]:
    """Makes the tables of further candidates, and gives each level's number of them."""
    k, rows, room = first.width, first.rows, min(MOST_AHEAD, plan.encoding.max_patterns)
    sizes = {k: rows}
    while k != plan.longest and k < rows <= room:  # a candidate needs k + 1 subsets
        k += 1
        table, select = plan.table(f"C{k}"), levels.join_and_prune(plan, k, from_candidates=True)
        yield Declare("make the candidates' table", levels.candidate_table(plan, k), table, level=k)
        insert = f"INSERT INTO {table}\n{select}\nLIMIT {room + 1}"
        rows = yield Change("join and prune the candidates before", insert, level=k)
        if not 0 < rows <= room:
            yield Drop(table)
            break
        sizes[k], room = rows, room - rows
    return sizes


def _padded(plan: Plan, k: int, width: int) -> str:
    repeats = (f"item{k} AS {name}" for name in numbered("item", width)[k:])
    return f"SELECT {listed(f'{k} AS size', '*', repeats)} FROM {plan.table(f'C{k}')}"


def _of_size(plan: Plan, counted: str, k: int, width: int) -> str:
    """A frequent set's subsets are all frequent, but those of a generator must be generators."""
    items = numbered("c.item", k)
    select = lines(
        f"SELECT c.* EXCLUDE ({listed('size', numbered('item', width)[k:])}) FROM {counted} c",
        *(levels.prune(levels.level(plan, k - 1), items, k) if plan.condenses else ()),
        f"WHERE c.size = {k}",
    )
    return f"({select})"
