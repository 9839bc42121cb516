"""Says how close the data came, when nothing passes."""

from collections.abc import Mapping
from dataclasses import replace
from math import floor, log10

from minerule_sql.binder.query import Sizes
from minerule_sql.diagnostics import diagnosis
from minerule_sql.diagnostics.notes import counted
from minerule_sql.engines.apriori.search import search
from minerule_sql.engines.itemsets import Lattice
from minerule_sql.errors import MineRuleError
from minerule_sql.planner.plan import Plan, Pushed
from minerule_sql.rules import generation
from minerule_sql.rules import result as results
from minerule_sql.rules.patterns import Patterns
from minerule_sql.runtime.run import Run
from minerule_sql.steps import Change, Fetch, Note, Steps

_PROBED_ITEMS = 300


def explain_emptiness(run: Run, lattice: Lattice, found: Patterns) -> Steps[None]:
    """It searches again, so it comes after the result has been read."""
    plan = lattice.plan
    [(groups,)] = yield Fetch("count the groups", diagnosis.group_total(plan.encoding))
    if not groups:
        reason = "the source has no groups"
    else:
        reason = (yield from _best_measures(lattice, found)) or (
            yield from _best_support(run, lattice)
        )
    yield Note(f"No {'rule' if plan.query.is_rules else 'itemset'} was found: {reason}.")


def _figure(value: float) -> str:
    """Rounded down, so that it works as a minimum."""
    if not 0 < abs(value) < float("inf"):
        return f"{value:g}"
    scale = 10.0 ** (2 - floor(log10(abs(value))))
    return f"{floor(value * scale + 1e-9) / scale:g}"


def _best_measures(lattice: Lattice, found: Patterns) -> Steps[str | None]:
    plan, query = lattice.plan, lattice.plan.query
    frequent, names = found.frequent, list(query.thresholds.minimums)
    is_split = query.is_rules and not lattice.projected and not plan.encoding.tagged
    if is_split and plan.pushed.sizes[generation.grown_side(lattice)].least == 1:
        frequent = generation.sized(
            lattice, f"({generation.first_splits(lattice)})"
        )  # none dropped early
    columns = ["count(*)", *(f"max({name})" for name in names)]
    for name in names:
        others = " AND ".join(f"{other} >= min_{other}" for other in names if other != name)
        columns.append(f"max({name}) FILTER ({others or 'true'})")
    select = f"SELECT {', '.join(columns)} FROM ({results.scored(plan, frequent)})"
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
        f"the best {name} is {_figure(value)}"
        + (" among those that pass the other minimums" if len(minimums) > 1 else "")
        for (name, least), value in zip(minimums.items(), together, strict=True)
        if value is not None and value < least
    ]
    missed = [
        f"the best {name} is {'undefined' if value is None else _figure(value)}"
        for (name, least), value in zip(minimums.items(), alone, strict=True)
        if value is None or value < least
    ]
    return ", and ".join(choices) or " and ".join(missed) or "none passes all the other conditions"


def _best_support(run: Run, lattice: Lattice) -> Steps[str]:
    plan, query, encoding = lattice.plan, lattice.plan.query, lattice.plan.encoding
    longest = max((k for k, size in enumerate(lattice.sizes, 1) if size), default=0)
    needed = sum(sizes.least for sizes in query.sizes.values())
    if needed > (2 if query.is_rules else 1) and 1 < longest < needed:
        return f"the longest frequent itemset has {counted(longest, 'item')}"
    patterns, what = diagnosis.all_items(encoding), "an item"
    if needed > 1:
        patterns = yield from _commonest_pairs(run, plan)
        what = "a rule of two items" if query.is_rules else "a pair of items"
    for count, groups in (
        yield Fetch("find the best support", diagnosis.best_support(encoding, patterns))
    ):
        best = (
            f"the best support of {what} is {_figure(count / groups)} ({count:,}/{groups:,} groups)"
        )
        support = query.thresholds.support
        if support and count >= support.groups and count / groups >= support.ratio:
            return f"{best}, but none passes the other conditions and thresholds"
        return best
    source = query.source
    if not source.group_keys and not any(e.is_list for e in source.distinct_elements):
        return (
            "without GROUP BY each row is a group, and holds just one item unless it is a LIST, "
            "such as string_split(items, ' ')"
        )
    if source.row_filters or source.relates_sides:
        return "no group holds one that passes the conditions, among the commonest items"
    [element, *others] = source.distinct_elements
    if element.type == "VARCHAR" and not (others or element.is_list or element.attributes):
        return (
            "no group holds two of the commonest items. If a cell lists several, split it, as in "
            f"string_split({element.written[0]}, ' ')"
        )
    return "no group holds one, among the commonest items"


def _commonest_pairs(run: Run, plan: Plan) -> Steps[str]:
    sizes = dict.fromkeys(plan.query.roles, Sizes(1, 1))
    probe = replace(plan, pushed=Pushed(sizes), longest=2, most_items=_PROBED_ITEMS)
    probe = replace(probe, keeps_generators=False)
    yield Change("drop the support", f"UPDATE {plan.table('partitions')} SET min_count = 1")
    try:
        lattice = yield from search(run, probe)
    except MineRuleError:  # even those are too many
        return "(SELECT 0 AS part, 0 AS count)"
    return lattice.sets(Sizes(2, 2))
