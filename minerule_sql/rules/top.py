"""TOP k without a known support: searches again and again, each time for more itemsets.

Each round lowers the support and then raises it, level by level, to that of the n-th most frequent
itemset so far. A round therefore stays small on dense data too, and is complete at the support at
which it ends.
"""

from dataclasses import replace
from functools import partial
from itertools import count

from minerule_sql.engines.apriori.search import search
from minerule_sql.engines.itemsets import Lattice
from minerule_sql.planner.plan import Plan
from minerule_sql.rules import top_k
from minerule_sql.rules.patterns import Patterns, find_patterns
from minerule_sql.runtime.run import Run
from minerule_sql.steps import Change, Create, Steps

_ITEMSETS_PER_ANSWER = 4
_FIRST_ITEMSETS = 200
_FIRST_ITEMS = 500  # every pair of them might be counted
_GROWTH = 4
_STEEPEST_FALL = 8


def search_top(run: Run, plan: Plan) -> Steps[tuple[Lattice, Patterns]]:
    itemsets = max(_FIRST_ITEMSETS, _ITEMSETS_PER_ANSWER * (plan.query.top or 1))
    items, rules = min(itemsets, _FIRST_ITEMS), plan.table("top_rules")
    yield Change("start at a high support", top_k.lower_support(plan, items, "lowest_count"))
    for _ in count():
        lattice = yield from search(run, plan, partial(_raise_support, plan, itemsets))
        found = yield from find_patterns(run, lattice)
        rows = yield Create("keep this round's answers", found.select, rules)
        itemsets, items = itemsets * _GROWTH, items * 2
        floor = f"lowest_count, min_count // {_STEEPEST_FALL}"
        lower = top_k.lower_support(plan, items, floor, top_k.unfinished(plan, rules))
        if not (
            yield Change("lower the support where answers are too few, and search again", lower)
        ):
            break
    return lattice, replace(found, select=f"SELECT * FROM {rules}", at_most=rows or 0)


def _raise_support(plan: Plan, itemsets: int, sizes: list[int]) -> Steps[None]:
    shortest = 2 if plan.query.is_rules else 1
    if sum(sizes[shortest - 1 :]) > itemsets:
        update = top_k.raise_support(plan, itemsets, range(shortest, len(sizes) + 1))
        yield Change("raise the support", update, level=len(sizes))
