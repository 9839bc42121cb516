"""The level-wise loop: join, prune, count, and keep what is frequent."""

from collections.abc import Callable
from itertools import count

from minerule_sql.binder.query import Role
from minerule_sql.engines.apriori import levels
from minerule_sql.engines.apriori.closed import closed_sets
from minerule_sql.engines.apriori.combined import count_combined
from minerule_sql.engines.apriori.counter import Candidates, Counter
from minerule_sql.engines.apriori.in_sql import SqlCounter
from minerule_sql.engines.itemsets import Itemsets
from minerule_sql.measures import MEASURES
from minerule_sql.planner.plan import Plan
from minerule_sql.quoting import literal
from minerule_sql.runtime import limits
from minerule_sql.runtime.run import Run
from minerule_sql.steps import Change, Count, Create, Declare, Drop, Fetch, Steps

_MOST_UNROLLED = 16
_SECONDS_PER_JOINED = 20e-9
_BYTES_PER_JOINED = 240
_SQL_OVERHEAD = 3  # its counting joins a bitmap for each item of each candidate

# Is given how many sets of each size have been found, and a relation of their part, size and count.
AfterLevel = Callable[[list[int], str], Steps[None]]


def new_counter(run: Run, single_sides: frozenset[Role] = frozenset()) -> Counter:
    """`single_sides` are the tagged sides that never have two items."""
    if not run.groups:
        return SqlCounter(run, single_sides)
    from minerule_sql.engines.apriori.in_blocks import BlockCounter

    return BlockCounter(run, run.groups, single_sides)


def search_by_levels(
    run: Run, plan: Plan, after_level: AfterLevel | None, *, projected: bool
) -> Steps[Itemsets]:
    sides = plan.pushed.sizes if plan.encoding.tagged else {}
    counter = new_counter(run, frozenset(role for role in sides if sides[role].most == 1))
    found = yield Create(
        "keep the frequent", levels.first_level(plan), levels.level(plan, 1), level=1
    )
    limits.guard_level(run, 1, found)
    sizes, rules = [found or 0], [0]
    siblings = sizes[0]  # at most so many itemsets share a prefix, here and at every later level
    counted: dict[int, str] = {}  # by level; one pass may count several
    for k in count(2):
        if k > (plan.longest or k) or found == 0:
            break
        if k == 2:  # no pair can be pruned, so those that occur are counted in place of candidates
            run.workers.report(f"level 2, {sizes[0]:,} frequent items")
            pairs = yield from counter.count_pairs(projected=projected)
            counted[k] = levels.allowed_pairs(plan, pairs)
        elif k not in counted:
            joined, siblings = yield from _join_size(run, plan, k, sizes[-1], siblings)
            rows = yield from _candidates(run, plan, k, sizes, joined)
            if rows == 0:
                run.depths["levels"] = k
                break
            run.workers.report(f"level {k}, {rows or 0:,} candidates, {sum(sizes):,} frequent sets")
            candidates = Candidates(plan.table(f"C{k}"), k, rows or 0, projected)
            if plan.encoding.sharded and not run.dry:
                counted = yield from count_combined(plan, counter, candidates)
            else:
                counted[k] = yield from counter.count_itemsets(candidates)
        label, level = "count, and keep the frequent", levels.level(plan, k)
        found = yield Create(label, levels.frequent(plan, k, counted[k]), level, level=k)
        yield Drop(plan.table(f"C{k}"))
        limits.guard_level(run, k, found)
        sizes.append(found or 0)
        yield from _guard_rules_so_far(run, plan, sizes, rules)
        if after_level:
            yield from after_level(sizes, levels.all_levels(plan, k))
        if k == plan.longest or not (yield from run.goes_on("levels", k, found, f"FROM {level}")):
            break
    if plan.longest and plan.longest <= _MOST_UNROLLED and not run.dry and not plan.most_items:
        run.depths["levels"] = plan.longest  # an exported script then suits any data
    return Itemsets(plan, tuple((yield from _combine(plan, counter, sizes))), projected)


def _combine(plan: Plan, counter: Counter, sizes: list[int]) -> Steps[list[int]]:
    """Makes the table of itemsets, and gives how many it has of each size."""
    sets, table = levels.all_levels(plan, len(sizes)), plan.table("itemsets")
    are_closures = plan.condenses and plan.query.condensed != "generator"
    if are_closures:
        sets = yield from closed_sets(plan, counter, len(sizes))
    yield Create("number the itemsets", levels.numbered_sets(plan, sets), table)
    if not are_closures:
        return sizes
    found = dict(
        (yield Fetch("size the sets", f"SELECT size, count(*) FROM {table} GROUP BY size"))
    )
    return [found.get(size, 0) for size in range(1, max(found, default=1) + 1)]


def _join_size(run: Run, plan: Plan, k: int, rows: int, siblings: int) -> Steps[tuple[int, int]]:
    """Bounds on the join and on the siblings. DuckDB is asked only if they might be too many."""
    joined = rows * min(rows, siblings) // 2
    if run.analyzing or joined > run.encoding.max_patterns:
        [(joined, siblings)] = yield Count("size the join", levels.join_size(plan, k), level=k)
        limits.spend(run, joined * _SECONDS_PER_JOINED)
    return joined, siblings


def _candidates(run: Run, plan: Plan, k: int, sizes: list[int], joined: int) -> Steps[int | None]:
    _guard_memory(run, sizes)
    limit, table = run.encoding.max_patterns, plan.table(f"C{k}")
    if sizes[-1] < k and not run.dry and not run.analyzing:  # too few to be a candidate's subsets
        return 0
    yield Declare("make the candidates' table", levels.candidate_table(plan, k), table, level=k)
    insert = f"INSERT INTO {table}\n{levels.join_and_prune(plan, k)}"
    if joined > limit:  # the prune may yet bring it down, so stop only when that is past hope
        insert += f"\nLIMIT {limit + 1}"
    candidates: int | None = yield Change("join and prune", insert, level=k)
    limits.spend(run, (candidates or 0) * k * _SECONDS_PER_JOINED * 10)
    if candidates and candidates > limit:
        problem = f"Level {k} joins {joined:,} candidates, and the prune leaves over {limit:,}"
        raise limits.too_many(run, problem)
    _guard_memory(run, sizes, candidates or 0)
    return candidates


def _guard_memory(run: Run, sizes: list[int], candidates: int = 0) -> None:
    """Comes before the join of the last level, and again before its candidates are counted."""
    outside = limits.itemset_bytes([*sizes, candidates])
    inside = 0 if candidates else sizes[-1] * _BYTES_PER_JOINED
    if not run.groups:
        outside, inside = 0, inside + outside * _SQL_OVERHEAD
    coming = f"{candidates:,} candidates" if candidates else f"{sizes[-1]:,} itemsets to join"
    subject = f"Level {len(sizes) + 1} has {coming}. With the {sum(sizes):,} itemsets found so far"
    limits.guard_memory(run, f"{subject} that takes", outside, inside)


def _guard_rules_so_far(run: Run, plan: Plan, sizes: list[int], rules: list[int]) -> Steps[None]:
    """Ends a search whose levels already give too many rules. `rules` has those of each so far."""
    query, limit = plan.query, run.encoding.max_patterns
    at_most = sum(k * size for k, size in enumerate(sizes[1:], 2))
    if at_most <= limit or not query.is_rules or plan.encoding.tagged or not plan.keeps_all:
        return
    least = literal(query.thresholds.confidence)
    last = min(len(sizes), (query.sizes["body"].most or len(sizes)) + 1)
    for k in range(len(rules) + 1, last + 1):
        confident = f"WHERE {MEASURES['confidence'].sql} >= {least}"
        select = f"SELECT count(*) FROM ({levels.beside_subsets(plan, k)}) {confident}"
        [(found,)] = yield Count("count the rules", select, level=k)
        rules.append(found)
    if sum(rules) > limit:
        problem = f"Level {len(sizes)} has {sizes[-1]:,} itemsets, and brings the rules to"
        raise limits.too_many(run, f"{problem} {sum(rules):,}")
