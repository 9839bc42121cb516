"""Numbers the frequent items, and has one of the engines find their itemsets."""

from minerule_sql.encode import items
from minerule_sql.engines.apriori.search import AfterLevel, search_by_levels
from minerule_sql.engines.constraints import allowed_items
from minerule_sql.engines.itemsets import Itemsets
from minerule_sql.planner.plan import Plan
from minerule_sql.runtime import limits
from minerule_sql.runtime.run import Run
from minerule_sql.steps import Create, Fetch, Remark, Steps

# Projecting costs a second count of the rules' sides, so it must spare a good share of the groups.
_WORTH_PROJECTING = 0.6


def search(run: Run, plan: Plan, after_level: AfterLevel | None = None) -> Steps[Itemsets]:
    """Finds the frequent itemsets at each partition's min_count, which `after_level` may raise."""
    yield from number_items(run, plan)
    projected = yield from _project(plan)
    if run.dry and run.strategy.first_engine == "depth_first":
        yield Remark(
            "search depth first", "-- in the compiled kernel, which gives the table itemsets"
        )
        return Itemsets(plan, (0, 0, 0), projected)
    if run.groups and run.strategy.engine == "depth_first":
        from minerule_sql.engines.depth_first import search_depth_first

        try:
            if held := (yield from search_depth_first(run, plan, after_level, projected=projected)):
                return held
            reason = "the groups do not fit in memory"
        except limits.LimitError:
            # Depth first finds generators among other sets, which Apriori prunes at once.
            if run.strategy.is_forced or not (
                plan.condenses and plan.query.condensed == "generator"
            ):
                raise
            reason = "too many of the sets are not generators"
        yield Remark("engine", f"-- apriori, since {reason}")
    return (yield from search_by_levels(run, plan, after_level, projected=projected))


def number_items(run: Run, plan: Plan) -> Steps[None]:
    """Every search begins with this."""
    if run.groups:
        run.groups.restart()
    label = "number the frequent items, the rarest first"
    yield Create(label, items.frequent_items(plan), plan.table("items"), level=1)


def _project(plan: Plan) -> Steps[bool]:
    """Whether to search only the groups that hold an item that every answer needs."""
    if not plan.pushed.required:
        return False
    select = items.required(plan, f"({allowed_items(plan)})")
    yield Create("choose the required items", select, plan.table("required"))
    shares = yield Fetch("count the groups that may hold one", items.required_share(plan))
    return all(share <= _WORTH_PROJECTING for (share,) in shares)
