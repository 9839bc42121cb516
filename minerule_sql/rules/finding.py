"""Chooses how to get a statement's patterns: from all frequent sets, or by branch and bound.

The depth-first engine can do both. Holding every set is quicker for each one, so that is tried
first unless the statement gives branch and bound something to prune by.
"""

from contextlib import suppress
from dataclasses import replace

from minerule_sql.encode.items import counted_entries
from minerule_sql.engines.itemsets import Itemsets
from minerule_sql.engines.search import number_items, search
from minerule_sql.planner import criteria
from minerule_sql.planner.plan import Plan
from minerule_sql.rules.filters import passing
from minerule_sql.rules.patterns import Patterns
from minerule_sql.rules.selection import select_patterns
from minerule_sql.rules.top_k import search_top
from minerule_sql.runtime.limits import LimitError
from minerule_sql.runtime.run import Run
from minerule_sql.steps import Change, Fetch, Remark, Steps

MOST_HELD = 500_000  # for a statement that may throw most of them away
_FEW_HEADS = 8
_MOST_NEEDED = 60  # kinds of item, each a bit of a word


def find(run: Run, plan: Plan) -> Steps[Patterns]:
    """The rules or itemsets that pass all but TOP k and LIMIT."""
    is_depth_first = run.strategy.engine == "depth_first" and (
        run.groups or (run.dry and run.strategy.first_engine == "depth_first")
    )
    if not (is_depth_first and can_bound(plan)):
        return (yield from _from_all_sets(run, plan))
    if plain := _without_item_terms(plan):
        with suppress(LimitError):  # the filter may leave few enough, so go on as for any other
            itemsets = yield from search(run, plain)
            if not itemsets.is_held:
                itemsets.plan = plan
            return (yield from select_patterns(run, itemsets))
    if not (yield from _prunes(plan)):
        try:
            capped = plan if plan.keeps_all else replace(plan, most_held=MOST_HELD)
            return (yield from _from_all_sets(run, capped))
        except LimitError as error:
            if error.is_of_answer:
                raise
        yield Remark("start again", "-- by branch and bound: there are too many sets to hold")
        yield Change(
            "reset the support", f"UPDATE {plan.table('partitions')} SET min_count = lowest_count"
        )
    yield from number_items(run, plan)
    if run.dry:
        yield Remark(
            "search by branch and bound",
            "-- in the compiled kernel, which gives the tables itemsets and records",
        )
        records = f"SELECT * FROM {plan.table('records')}"
        return (yield from passing(Patterns(Itemsets(plan, (0, 0, 0), False), records, 0)))
    from minerule_sql.rules.batches import find_in_batches

    return (yield from find_in_batches(run, plan)) or (yield from _from_all_sets(run, plan))


def _from_all_sets(run: Run, plan: Plan) -> Steps[Patterns]:
    if plan.lowers_support:
        return (yield from search_top(run, plan))
    return (yield from select_patterns(run, (yield from search(run, plan))))


def _without_item_terms(plan: Plan) -> Plan | None:
    """The plain statement, if its only filter is one that held itemsets apply to their edges."""
    query, links = plan.query, plan.query.source.item_links
    if not links or plan.has_long_heads or plan.pushed.required:
        return None
    plain = plan.with_output(terms=query.output.terms[: -len(links)], aggregates=())
    return plain if plain.keeps_all and not query.output.order_by else None


def can_bound(plan: Plan) -> bool:
    """Not if patterns are judged by others that are no answers, nor if every set is an answer."""
    query = plan.query
    if query.thresholds.interest is not None or len(plan.pushed.needed) > _MOST_NEEDED:
        return False
    if query.condensed == "generator" or (
        query.condensed and not query.is_rules and not plan.condenses
    ):
        return False
    return query.is_rules or not plan.keeps_all


def _prunes(plan: Plan) -> Steps[bool]:
    """Whether branch and bound would skip so much that it should be tried first."""
    query, is_exact = plan.query, criteria.is_exact(plan)
    if plan.condenses or (not is_exact and (plan.lowers_support or plan.has_long_heads)):
        return False
    if plan.has_long_heads and query.top_by:
        return bool(criteria.sort_keys(plan, [(query.top_by, True)]))
    if query.top or query.output.limit or query.condensed or plan.pushed.needed:
        return True
    if not (plan.encoding.tagged and plan.pushed.required):
        return False
    heads = f"count(*) FILTER (code % 2 = 1) <= {_FEW_HEADS} * max(e.part)"
    select = f"SELECT {heads} {counted_entries(plan.encoding)} WHERE c.count >= pt.min_count"
    return any(are_few for (are_few,) in (yield Fetch("count the heads", select)))
