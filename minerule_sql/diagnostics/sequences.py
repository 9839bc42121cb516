"""Says how close the data came, when no sequence passes."""

from dataclasses import replace

import numpy as np

from minerule_sql.binder.query import NO_THRESHOLDS
from minerule_sql.diagnostics.emptiness import best_measures, figure, note_reason
from minerule_sql.diagnostics.notes import counted
from minerule_sql.engines.sequences import SequenceEngine
from minerule_sql.planner.plan import Plan
from minerule_sql.rules.sequences import search_top
from minerule_sql.runtime.run import Run
from minerule_sql.steps import Fetch, Steps

_PROBED_PATTERNS = 200_000


def explain_emptiness(run: Run, plan: Plan, engine: SequenceEngine) -> Steps[None]:
    """It searches again, so it comes after the result has been read."""
    return note_reason(plan, _reason(run, plan, engine))


def _reason(run: Run, plan: Plan, engine: SequenceEngine) -> Steps[str]:
    if not run.largest_group:
        return "the source has no events"
    query = plan.query
    for role in query.roles:
        if not engine.has_items(role):
            side = role if query.is_rules else query.source.pattern
            meets = " that meets the mining condition" * (role in query.source.row_filters)
            return f"no row{meets} gives the {side} an item"
    if query.is_rules and run.largest_group == 1:
        return "each group has only one event, so nothing can follow it"
    return (yield from _best_measures(plan, engine)) or (yield from _best_support(plan, engine))


def _best_measures(plan: Plan, engine: SequenceEngine) -> Steps[str | None]:
    if not (plan.query.thresholds.minimums or plan.query.output.terms):
        return None
    held = yield from engine.search(replace(engine.scope, confidence=0.0), most=_PROBED_PATTERNS)
    return (yield from best_measures(plan, held.select))


def _best_support(plan: Plan, engine: SequenceEngine) -> Steps[str]:
    unit = plan.query.source.unit
    best = plan.with_query(thresholds=NO_THRESHOLDS, top=1, top_by=None, condensed=None)
    best = replace(best.with_output(terms=(), limit=None), lowers_support=False)
    anything = np.ones_like(engine.scope.min_counts)
    shortest = {role: sizes.least for role, sizes in plan.pushed.sizes.items()}
    engine.scope = replace(engine.scope, min_counts=anything, longest=shortest, confidence=0.0)
    found = yield from search_top(engine, best)
    total = f"{unit[:-1]}_count"
    order = f"count / {total}::DOUBLE DESC, count DESC"
    select = f"SELECT count, {total} FROM ({found.select}) ORDER BY {order} LIMIT 1"
    for count, n in (yield Fetch("find the best support", select)):
        return f"the best support is {figure(count / n)} ({count:,}/{n:,} {unit})"
    items = counted(sum(shortest.values()), "item")
    return f"no group holds {items} in an order that meets the conditions and the limits on time"
