"""TOP k where branch and bound does not serve: searches again and again, each time for more sets.

Each round lowers the support and then raises it, level by level, to that of the n-th most frequent
itemset so far. A round therefore stays small on dense data too, and is complete at the support at
which it ends.
"""

from dataclasses import replace
from functools import partial

from minerule_sql.encode.items import counted_entries
from minerule_sql.engines.itemsets import Itemsets
from minerule_sql.engines.search import search
from minerule_sql.planner.plan import Plan
from minerule_sql.rules.patterns import Patterns
from minerule_sql.rules.selection import select_patterns
from minerule_sql.runtime.run import Run
from minerule_sql.sql_text import lines
from minerule_sql.steps import Change, Create, Steps

_ITEMSETS_PER_ANSWER = 4
_FIRST_ITEMSETS = 200
_FIRST_ITEMS = 500  # every pair of them might be counted
_GROWTH = 4
_STEEPEST_FALL = 8
_MANY_TIES = 20_000


class _TiesError(Exception):
    """A level is large although the support has risen. Its argument is that level."""


def search_top(run: Run, plan: Plan) -> Steps[Patterns]:
    itemsets = max(_FIRST_ITEMSETS, _ITEMSETS_PER_ANSWER * (plan.query.top or 1))
    items, rules = min(itemsets, _FIRST_ITEMS), plan.table("top_rules")
    yield Change("start at a high support", _lower_support(plan, items, "lowest_count"))
    while True:
        frequent = yield from _search_round(run, plan, itemsets)
        found = yield from select_patterns(run, frequent)
        rows = yield Create("keep this round's answers", found.select, rules)
        itemsets, items = itemsets * _GROWTH, items * 2
        floor = f"lowest_count, min_count // {_STEEPEST_FALL}"
        lower = _lower_support(plan, items, floor, _unfinished(plan, rules))
        if not (
            yield Change("lower the support where answers are too few, and search again", lower)
        ):
            return replace(found, select=f"SELECT * FROM {rules}", at_most=rows or 0)


def _search_round(run: Run, plan: Plan, itemsets: int) -> Steps[Itemsets]:
    """Ties rank shortest first. Once short answers fill a partition, longer ones must beat them."""
    query, partitions, ties = plan.query, plan.table("partitions"), plan.table("ties")
    raise_support = partial(_raise_support, plan, itemsets)
    if run.strategy.engine != "apriori" or plan.has_long_heads or query.condensed == "closed":
        return (yield from search(run, plan, raise_support))

    def stop_at_ties(sizes: list[int], found: str) -> Steps[None]:
        yield from raise_support(sizes, found)
        if sizes[-1] > max(_MANY_TIES, _GROWTH * itemsets) and len(sizes) != plan.longest:
            raise _TiesError(len(sizes))

    def pass_ties(sizes: list[int], found: str) -> Steps[None]:
        yield from raise_support(sizes, found)
        if len(sizes) == level:
            yield Change("raise the support past the ties", shift("+ 1", "min_count <= ties.count"))

    def shift(by: str, test: str) -> str:
        update = f"UPDATE {partitions} own SET min_count = ties.count {by} FROM {ties} ties"
        return f"{update} WHERE ties.part = own.part AND {test}"

    try:
        return (yield from search(run, plan, stop_at_ties))
    except _TiesError as error:
        [level] = error.args
    short = yield from search(run, replace(plan, longest=level), raise_support)
    yield Create(
        "find the last short answer", _last_answers((yield from select_patterns(run, short))), ties
    )
    frequent = yield from search(run, plan, pass_ties)
    yield Change("let the short ties back in", shift("", "min_count = ties.count + 1"))
    return frequent


def _last_answers(found: Patterns) -> str:
    """The count of each partition's k-th answer, if no pattern with that count can be surer."""
    query = found.itemsets.plan.query
    sure = f"SELECT part, count FROM ({found.select}) {'WHERE confidence = 1' * query.is_rules}"
    return _count_at(query.top or 1, f"({sure})")


def _raise_support(plan: Plan, itemsets: int, sizes: list[int], found: str) -> Steps[None]:
    """Raises it until only so many of the itemsets found so far, and their ties, pass."""
    shortest = 2 if plan.query.is_rules else 1
    if sum(sizes[shortest - 1 :]) > itemsets:
        update = lines(
            f"UPDATE {plan.table('partitions')} own SET min_count = at_rank.count",
            f"FROM ({_count_at(itemsets, f'{found} WHERE size >= {shortest}')}) at_rank",
            "WHERE at_rank.part = own.part AND at_rank.count > own.min_count",
        )
        yield Change("raise the support", update, level=len(sizes))


def _count_at(rank: int, counts: str) -> str:
    """The count in that place of each partition that has so many."""
    place = "row_number() OVER (PARTITION BY part ORDER BY count DESC)"
    return f"SELECT part, count FROM {counts} QUALIFY {place} = {rank}"


def _lower_support(plan: Plan, items: int, floor: str, which: str = "true") -> str:
    """Lowers the support until so many items are frequent, or to the floor."""
    counts = f"(SELECT e.part, c.count {counted_entries(plan.encoding)})"
    reached = (
        f"(SELECT count FROM ({_count_at(items, counts)}) at_rank WHERE at_rank.part = own.part)"
    )
    return lines(
        f"UPDATE {plan.table('partitions')} own",
        f"SET min_count = greatest({floor}, coalesce({reached}, 1))",
        f"WHERE {which}",
    )


def _unfinished(plan: Plan, rules: str) -> str:
    """The partitions that have too few answers, and whose support can still fall."""
    full = f"SELECT part FROM {rules} GROUP BY part HAVING count(*) >= {plan.query.top}"
    return f"min_count > lowest_count AND part NOT IN ({full})"
