"""From the search for sequences to those that pass all but TOP k and LIMIT."""

from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa

from minerule_sql.engines.sequences import PLACE, Scope, SequenceEngine, Sequences
from minerule_sql.kernel.arrays import Array, to_numpy, to_table
from minerule_sql.kernel.sequences import paths
from minerule_sql.kernel.sequences.stack import BODY_COUNT, BODY_SIZE, COUNT, UNBOUNDED
from minerule_sql.planner.plan import Plan
from minerule_sql.rules import result
from minerule_sql.rules.filters import passing
from minerule_sql.rules.patterns import Patterns
from minerule_sql.sql_text import lines
from minerule_sql.steps import IN_KERNEL, Compute, Read, Steps

_FALL = 4  # of the support, when TOP k has too few answers


def find_sequences(engine: SequenceEngine, plan: Plan) -> Steps[Patterns]:
    # Rules are redundant beside any that meet the support, so a given one is not raised.
    if plan.lowers_support and not (plan.query.condensed and plan.query.thresholds.support):
        return (yield from search_top(engine, plan))
    return (yield from _find(engine, plan, engine.scope))


def all_of_them(held: Sequences) -> Patterns:
    return Patterns(held, held.select, sum(held.sizes))


def _find(engine: SequenceEngine, plan: Plan, scope: Scope) -> Steps[Patterns]:
    found = yield from _search(engine, plan, scope)
    if not plan.query.condensed:
        return found
    rules, kept = yield from _held(found)
    label, table = "drop the redundant", plan.table("nonredundant")
    drop = partial(_nonredundant, rules, kept, rules, kept)
    kept = to_numpy((yield Compute(label, IN_KERNEL, drop, table))["body_id"]) & PLACE
    longest = int(rules.found.fields[kept, BODY_SIZE].max(initial=0))
    if scope is not engine.scope and longest > 1:
        # Under a limit on gaps, a subsequence may be rarer than the support of this round.
        used = {
            role: _items_of(rules.paths(role).take(kept), is_allowed)
            for role, is_allowed in scope.allowed.items()
        }
        caps = {**scope.longest, "body": longest - 1}
        shorter = replace(engine.scope, name="rivals", allowed=used, longest=caps)
        rivals = yield from _held((yield from _search(engine, plan, shorter)))
        yield Compute(label, IN_KERNEL, partial(_nonredundant, rules, kept, *rivals), table)
    select = f"SELECT * FROM ({found.select}) SEMI JOIN {table} USING (body_id)"
    return replace(found, select=select)


def _search(engine: SequenceEngine, plan: Plan, scope: Scope) -> Steps[Patterns]:
    """The patterns that pass. A long search drops the others, and those past a cut, as it goes."""
    query, output = plan.query, plan.query.output
    # A term may be random, so it judges each pattern once.
    terms = tuple(term._replace(sql=f"was_kept = 1 OR ({term.sql})") for term in output.terms)
    judged = plan.with_output(terms=terms)
    has_cut = not query.condensed and (query.top or output.early_limit)
    has_filter = terms or query.thresholds.other_minimums

    def passed(held: Sequences) -> Steps[Patterns]:
        return passing(all_of_them(replace(held, plan=judged)))

    def still_wanted(held: Sequences) -> Steps[Array]:
        select = (yield from passed(held)).select
        best = result.cut(plan.with_output(limit=output.early_limit), select)
        return (yield from _ids(best if has_cut else select))

    held = yield from engine.search(scope, still_wanted if has_filter or has_cut else None)
    return (yield from passed(held))


def _ids(select: str) -> Steps[Array]:
    table = yield Read("list those that pass", f"SELECT body_id FROM ({select})")
    return to_numpy(table["body_id"])


def _held(found: Patterns) -> Steps[tuple[Sequences, Array]]:
    """What the search gave, and the places of those that pass."""
    assert isinstance(found.itemsets, Sequences)
    return found.itemsets, (yield from _ids(found.select)) & PLACE


def _items_of(sides: paths.Paths, like: Array) -> Array:
    is_used = np.zeros_like(like)
    is_used[paths.packed(sides) & paths.ITEM] = True
    return is_used


def _nonredundant(rules: Sequences, own: Array, rivals: Sequences, theirs: Array) -> pa.Table:
    def confidences(held: Sequences, places: Array) -> Array:
        ratios: Array = held.found.fields[places, COUNT] / held.found.fields[places, BODY_COUNT]
        return ratios

    is_redundant = paths.redundant(
        rules.paths("body").take(own),
        rules.paths("head").take(own),
        confidences(rules, own),
        rivals.paths("body").take(theirs),
        rivals.paths("head").take(theirs),
        confidences(rivals, theirs),
    )
    return to_table({"body_id": rules.ids[own[~is_redundant]]})


def search_top(engine: SequenceEngine, plan: Plan) -> Steps[Patterns]:
    """Searches for ever longer patterns, and raises the support to that of the k-th best so far.

    Where that leaves too few, it starts again at a lower support.
    """
    whole = engine.scope
    min_counts = np.maximum(whole.min_counts, engine.highest_counts() // _FALL)
    tie_sizes, is_full = whole.tie_sizes.copy(), np.zeros(len(min_counts), np.bool_)
    longest = shortest = max(sizes.least for sizes in plan.pushed.sizes.values())
    while True:
        caps = {role: min(most, longest) for role, most in whole.longest.items()}
        scope = replace(whole, min_counts=min_counts, tie_sizes=tie_sizes, longest=caps)
        found = yield from _find(engine, plan, scope)
        last = yield Read("find the last that is wanted", _last_wanted(plan, found.select))
        parts = to_numpy(last["part"])
        is_full[parts], min_counts[parts] = True, to_numpy(last["count"])
        tie_sizes[parts] = to_numpy(last["size"])
        may_fall = ~is_full & (min_counts > whole.min_counts)
        assert isinstance(found.itemsets, Sequences)
        if found.itemsets.longest >= longest < max(whole.longest.values()):
            longest += 1 + longest // 4
        elif may_fall.any():
            min_counts[may_fall] = np.maximum(whole.min_counts, min_counts // _FALL)[may_fall]
            longest = shortest
        else:
            return found


def _last_wanted(plan: Plan, select: str) -> str:
    """The k-th count of each partition that has so many, and the size past which ties are lost."""
    confidence = "confidence" if plan.query.is_rules else "1"
    size = f"CASE WHEN {confidence} = 1 THEN body_id >> 32 ELSE {UNBOUNDED} END"
    return lines(
        "SELECT part, min(count) AS count,",
        f"       arg_min({size}, (count, {confidence}, -body_id)) AS size",
        f"FROM ({result.cut(plan.with_output(limit=None), select)})",
        f"GROUP BY part HAVING count(*) = {plan.query.top}",
    )
