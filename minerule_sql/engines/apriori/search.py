"""The one level-wise loop: join, prune, count, and keep what is frequent."""

from collections.abc import Callable
from functools import partial
from itertools import count

from minerule_sql.encode import items
from minerule_sql.engines.apriori import levels
from minerule_sql.engines.apriori.counter import Level, TooManyPairsError
from minerule_sql.engines.itemsets import Lattice
from minerule_sql.planner.plan import Plan
from minerule_sql.runtime.limits import guard_rules_so_far, refuse
from minerule_sql.runtime.memory import guard_levels
from minerule_sql.runtime.run import Run
from minerule_sql.steps import Change, Count, Create, Declare, Fetch, Reached, Steps

# Narrowing costs a second count of the rules' sides, so it must spare a good share of the groups.
_WORTH_NARROWING = 0.6
_MOST_UNROLLED = 16

AfterLevel = Callable[[list[int]], Steps[None]]  # is given the levels' sizes


def search(run: Run, plan: Plan, after_level: AfterLevel | None = None) -> Steps[Lattice]:
    """Finds the frequent itemsets at each partition's min_count."""
    found = yield from _first_level(run, plan)
    projected = yield from _narrow(run, plan)
    sizes, carried = [found or 0], tuple(levels.carried(plan))
    siblings = sizes[0]  # at most so many itemsets share a prefix, here and at every later level
    admitted = partial(levels.admitted_pairs, plan) if levels.restricts_pairs(plan) else None
    for k in count(2):
        if k > (plan.longest or k) or found == 0:
            break
        # No pair can be pruned, so the counter counts those that occur instead of candidates.
        candidates = None
        if k > 2:
            joined, siblings = yield from _join_size(run, plan, k, sizes[-1], siblings)
            candidates = yield from _candidates(run, plan, k, sizes, joined)
        yield Reached(k, candidates or 0, sum(sizes))
        if candidates == 0:
            run.depths["levels"] = k
            break
        level = Level(k, projected, carried, plan.keeps_generators, candidates or 0, admitted)
        found = yield from _frequent(run, level)
        sizes.append(found or 0)
        yield from guard_rules_so_far(run, plan, sizes)
        if after_level:
            yield from after_level(sizes)
        leftovers = f"SELECT id FROM {levels.level(plan, k)}"
        if k == plan.longest or not (yield from run.goes_on("levels", k, found, leftovers)):
            break
    if plan.longest and plan.longest <= _MOST_UNROLLED and not run.dry and not plan.most_items:
        run.depths["levels"] = plan.longest  # an exported script then suits any data
    held = yield from run.counter.combine_levels(len(sizes), carried)
    return Lattice(plan, tuple(sizes), projected, held)


def _first_level(run: Run, plan: Plan) -> Steps[int | None]:
    label = "number the frequent items, the rarest first"
    found = yield Create(label, items.frequent_items(plan), plan.table("items"), level=1)
    yield from _guard_level(run, 1, found)
    run.counter.restart()
    first = levels.first_level(plan)
    kept: int | None = yield Create("keep the frequent", first, levels.level(plan, 1), level=1)
    return kept


def _narrow(run: Run, plan: Plan) -> Steps[bool]:
    """Whether to search only the groups that hold an item that every answer needs."""
    if not plan.pushed.required:
        return False
    yield Create("choose the required items", items.required(plan), plan.table("required"))
    shares = yield Fetch("count the groups that may hold one", items.required_share(plan))
    return all(share <= _WORTH_NARROWING for (share,) in shares)


def _frequent(run: Run, level: Level) -> Steps[int | None]:
    try:
        found = yield from run.counter.keep_frequent(level)
    except TooManyPairsError:
        yield from refuse(run, f"Level 2 has over {run.encoding.max_patterns:,} frequent pairs")
    yield from _guard_level(run, level.k, found)
    return found


def _join_size(run: Run, plan: Plan, k: int, rows: int, siblings: int) -> Steps[tuple[int, int]]:
    """Bounds on the join and on the siblings. DuckDB is asked only if they might be too many."""
    joined = rows * min(rows, siblings) // 2
    if run.analyzing or joined > run.encoding.max_patterns:
        [(joined, siblings)] = yield Count("size the join", levels.join_size(plan, k), level=k)
    return joined, siblings


def _candidates(run: Run, plan: Plan, k: int, sizes: list[int], joined: int) -> Steps[int | None]:
    yield from guard_levels(run, sizes)
    limit, table = run.encoding.max_patterns, plan.table(f"C{k}")
    if sizes[-1] < k and not run.dry and not run.analyzing:  # too few to be a candidate's subsets
        return 0
    yield Declare("make the candidates' table", levels.candidate_table(plan), table, level=k)
    insert = f"INSERT INTO {table}\n{levels.join_and_prune(plan, k, streamed=joined > limit)}"
    if joined > limit:  # the prune may yet bring it down, so stop only when that is past hope
        insert += f"\nLIMIT {limit + 1}"
    candidates: int | None = yield Change("join and prune", insert, level=k)
    if candidates and candidates > limit:
        problem = f"Level {k} joins {joined:,} candidates, and the prune leaves over {limit:,}"
        yield from refuse(run, problem)
    yield from guard_levels(run, sizes, candidates or 0)
    return candidates


def _guard_level(run: Run, k: int, found: int | None) -> Steps[None]:
    if found and found > run.encoding.max_patterns:
        yield from refuse(run, f"Level {k} has {found:,} frequent itemsets")
