"""Says how close the data came, when nothing passes."""

from collections.abc import Mapping
from dataclasses import replace
from math import floor, log10

from minerule_sql.binder.query import BoundSource, Sizes
from minerule_sql.binder.rewrites import change_in_from, column_name, written
from minerule_sql.diagnostics.notes import counted
from minerule_sql.encode.items import counted_entries
from minerule_sql.engines.itemsets import Itemsets
from minerule_sql.engines.search import search
from minerule_sql.errors import Span
from minerule_sql.planner.plan import Encoding, Plan, Pushed
from minerule_sql.rules.filters import scored
from minerule_sql.rules.finding import MOST_HELD
from minerule_sql.rules.generation import generate_rules
from minerule_sql.rules.itemsets import choose_itemsets
from minerule_sql.rules.patterns import Patterns
from minerule_sql.runtime.limits import LimitError
from minerule_sql.runtime.run import Run
from minerule_sql.sql_text import lines
from minerule_sql.steps import Change, Fetch, Note, Steps

_PROBED_ITEMS = 300


def explain_emptiness(run: Run, found: Patterns) -> Steps[None]:
    """It searches again, so it comes after the result has been read."""
    return note_reason(found.itemsets.plan, _reason(run, found))


def note_reason(plan: Plan, find_reason: Steps[str]) -> Steps[None]:
    try:
        reason = yield from find_reason
    except LimitError:
        reason = "many reach the support, but none passes the other thresholds and conditions"
    yield Note(f"No {plan.query.source.pattern} was found: {reason}.")


def _reason(run: Run, found: Patterns) -> Steps[str]:
    plan, itemsets = found.itemsets.plan, found.itemsets
    [(groups,)] = yield Fetch("count the groups", _group_total(plan.encoding))
    if not groups:
        return "the source has no groups"
    if found.is_partial:
        itemsets = yield from search(run, replace(plan, most_held=MOST_HELD))
    return (yield from _best_measures(run, itemsets)) or (yield from _best_support(run, itemsets))


def figure(value: float) -> str:
    """Rounded down, so that it works as a minimum."""
    if not 0 < abs(value) < float("inf"):
        return f"{value:g}"
    scale = 10.0 ** (2 - floor(log10(abs(value))))
    return f"{floor(value * scale + 1e-9) / scale:g}"


def _best_measures(run: Run, itemsets: Itemsets) -> Steps[str | None]:
    query = itemsets.plan.query
    yield from itemsets.publish()
    frequent = yield from (
        generate_rules(run, itemsets, prunes=False) if query.is_rules else choose_itemsets(itemsets)
    )
    return (yield from best_measures(itemsets.plan, frequent.select))


def best_measures(plan: Plan, frequent: str) -> Steps[str | None]:
    """How near the patterns that reach the support come to the other minimums, if there are any."""
    query, names = plan.query, list(plan.query.thresholds.minimums)
    columns = ["count(*)", *(f"max({name})" for name in names)]
    for name in names:
        others = " AND ".join(f"{other} >= min_{other}" for other in names if other != name)
        columns.append(f"max({name}) FILTER ({others or 'true'})")
    select = f"SELECT {', '.join(columns)} FROM ({scored(plan, frequent)})"
    [(patterns, *best)] = yield Fetch("find the best measures", select)
    if not patterns:
        return None
    but = _shortfall(query.thresholds.minimums, best[: len(names)], best[len(names) :])
    return f"{patterns:,} reach the support, but {but}"


def _shortfall(
    minimums: Mapping[str, float], alone: list[float | None], together: list[float | None]
) -> str:
    """Is given each measure's best value: of all, and of those that pass the other minimums."""
    choices = [
        f"the best {name} is {figure(value)}"
        + (" among those that pass the other minimums" if len(minimums) > 1 else "")
        for (name, least), value in zip(minimums.items(), together, strict=True)
        if value is not None and value < least
    ]
    missed = [
        f"the best {name} is {'undefined' if value is None else figure(value)}"
        for (name, least), value in zip(minimums.items(), alone, strict=True)
        if value is None or value < least
    ]
    return ", and ".join(choices) or " and ".join(missed) or "none passes all the other conditions"


def _best_support(run: Run, itemsets: Itemsets) -> Steps[str]:
    plan, query, encoding = itemsets.plan, itemsets.plan.query, itemsets.plan.encoding
    longest = max((k for k, size in enumerate(itemsets.sizes, 1) if size), default=0)
    needed = sum(sizes.least for sizes in query.sizes.values())
    if needed > (2 if query.is_rules else 1) and 1 < longest < needed:
        return f"the longest frequent itemset has {counted(longest, 'item')}"
    patterns, what = _all_items(encoding), "an item"
    if needed > 1:
        patterns = yield from _commonest_pairs(run, plan)
        what = "a rule of two items" if query.is_rules else "a pair of items"
    for count, groups in (
        yield Fetch("find the best support", _best_support_query(encoding, patterns))
    ):
        best = (
            f"the best support of {what} is {figure(count / groups)} ({count:,}/{groups:,} groups)"
        )
        support = query.thresholds.support
        if support and count >= support.groups and count / groups >= support.ratio:
            return f"{best}, but none passes the other conditions and thresholds"
        return best
    return _no_support(query.source, needed > 1, run.span)


def _no_support(source: BoundSource, needs_pair: bool, span: Span) -> str:
    """Why not even one group holds an item, or a pair of them."""
    [element, *others] = source.distinct_elements
    is_single = not others and len(element.written) == 1
    split = ""
    if is_single and element.type == "VARCHAR" and not element.is_list:
        remedy = change_in_from(f"string_split({written(element)}, ' ')", element, span)
        split = f". If a cell lists several items, write {remedy}"
    if not source.group_keys and not any(e.is_list for e in source.distinct_elements):
        return f"without GROUP BY each row is a group, and holds just one item{split}"
    what = "two items" if needs_pair else "an item"
    checked = f" (only the {_PROBED_ITEMS} commonest items were checked)" * needs_pair
    if not (source.row_filters or source.relates_sides):
        return f"no group has {what}{checked}{split}"
    reason = f"no group has {what} that the conditions allow{checked}"
    if is_single and element.is_list and not column_name(element, span):
        remedy = change_in_from(written(element), element, span)
        reason += f". A condition tests a column's whole cell. To test each item, write {remedy}"
    return reason


def _commonest_pairs(run: Run, plan: Plan) -> Steps[str]:
    sizes = dict.fromkeys(plan.query.roles, Sizes(1, 1))
    probe = replace(plan, pushed=Pushed(sizes), longest=2, most_items=_PROBED_ITEMS)
    probe = replace(probe, condenses=False)
    yield Change("drop the support", f"UPDATE {plan.table('partitions')} SET min_count = 1")
    try:
        itemsets = yield from search(run, probe)
    except LimitError:  # even those are too many
        return "(SELECT 0 AS part, 0 AS count)"
    yield from itemsets.publish()
    return itemsets.sets(Sizes(2, 2))


def _group_total(encoding: Encoding) -> str:
    return f"SELECT coalesce(sum(group_count), 0) FROM {encoding.table('partitions')}"


def _best_support_query(encoding: Encoding, patterns: str) -> str:
    return lines(
        f"SELECT count, group_count FROM {patterns}",
        f"JOIN {encoding.table('partitions')} USING (part)",
        "ORDER BY count / group_count::DOUBLE DESC, count DESC LIMIT 1",
    )


def _all_items(encoding: Encoding) -> str:
    return f"(SELECT e.part, c.count {counted_entries(encoding)})"
