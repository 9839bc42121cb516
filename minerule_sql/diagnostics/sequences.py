"""Why a search for sequences found too much, or nothing, and what would help."""

from dataclasses import replace

import numpy as np

from minerule_sql.binder.query import Thresholds
from minerule_sql.diagnostics.emptiness import best_measures, figure
from minerule_sql.diagnostics.notes import counted, thin_partitions
from minerule_sql.diagnostics.remedies import remedies
from minerule_sql.engines.sequences import SequenceEngine
from minerule_sql.errors import MineRuleError
from minerule_sql.planner.plan import Plan
from minerule_sql.rules.sequences import search_top
from minerule_sql.runtime.limits import LimitError
from minerule_sql.runtime.run import Run
from minerule_sql.steps import Fetch, Note, Steps

_LONG_GROUP = 20
_PROBED_PATTERNS = 200_000


def refusal(run: Run, plan: Plan, error: LimitError) -> Steps[MineRuleError]:
    query, timeline, causes = plan.query, plan.query.source.timeline, []
    assert timeline
    most = plan.pushed.sizes["body"].most
    has_window = "WITHIN" in timeline.gaps or ("SPAN" in timeline.gaps and not query.is_rules)
    if (run.largest_group or 0) >= _LONG_GROUP:
        near = "" if has_window else ", and without WITHIN each follows all that came before it"
        causes.append(f"The longest group has {run.largest_group:,} events{near}.")
    if not most:
        causes.append("An item may recur, so a burst of events holds a great many sequences.")
    causes += yield from thin_partitions(plan.encoding)
    return MineRuleError(" ".join([error.problem, *causes]), run.span, remedies(run, plan, error))


def explain_emptiness(run: Run, plan: Plan, engine: SequenceEngine) -> Steps[None]:
    """It searches again, so it comes after the result has been read."""
    reason = "the source has no events"
    if run.largest_group:
        try:
            reason = (yield from _best_measures(plan, engine)) or (
                yield from _best_support(plan, engine)
            )
        except LimitError:
            reason = "many reach the support, but none passes the other thresholds and conditions"
    yield Note(f"No {plan.query.source.pattern} was found: {reason}.")


def _best_measures(plan: Plan, engine: SequenceEngine) -> Steps[str | None]:
    if not (plan.query.thresholds.minimums or plan.query.output.terms):
        return None
    held = yield from engine.search(replace(engine.scope, confidence=0.0), most=_PROBED_PATTERNS)
    return (yield from best_measures(plan, held.select))


def _best_support(plan: Plan, engine: SequenceEngine) -> Steps[str]:
    query, unit = plan.query, plan.query.source.unit
    output = replace(query.output, terms=(), limit=None)
    thresholds = Thresholds(None, {}, {}, None)
    best = replace(query, output=output, thresholds=thresholds, top=1, top_by=None, condensed=None)
    anything = np.ones_like(engine.scope.min_counts)
    shortest = {role: sizes.least for role, sizes in plan.pushed.sizes.items()}
    engine.scope = replace(engine.scope, min_counts=anything, longest=shortest, confidence=0.0)
    found = yield from search_top(engine, replace(plan, query=best, lowers_support=False))
    total = f"{unit[:-1]}_count"
    order = f"count / {total}::DOUBLE DESC, count DESC"
    select = f"SELECT count, {total} FROM ({found.select}) ORDER BY {order} LIMIT 1"
    for count, n in (yield Fetch("find the best support", select)):
        return f"the best support is {figure(count / n)} ({count:,}/{n:,} {unit})"
    items = counted(sum(shortest.values()), "item")
    return f"no group holds {items} in an order that meets the conditions and the limits on time"
