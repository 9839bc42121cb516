"""Apriori's levels, as in Agrawal and Srikant's paper: the candidates Ck and the frequent sets Lk.

Both have an itemset's ascending items as the columns item1 to itemk. Lk adds `count` and `part`.
"""

from collections.abc import Sequence

from minerule_sql.engines import constraints
from minerule_sql.planner.plan import Plan
from minerule_sql.sql_text import lines, listed, numbered, same, union, where


def level(plan: Plan, k: int) -> str:
    return plan.table(f"L{k}")


def first_level(plan: Plan) -> str:
    tests = (
        ["count < group_count"] if plan.condenses else []
    )  # a generator is rarer than its subsets
    return f"SELECT id AS item1, * FROM ({constraints.allowed_items(plan, *tests)})"


def candidate_table(plan: Plan, k: int) -> str:
    items = (f"{name} INTEGER" for name in numbered("item", k))
    return listed(items, (f"{name} DOUBLE" for name in _totals(plan)))


def join_and_prune(plan: Plan, k: int, *, from_candidates: bool = False) -> str:
    """Joins two itemsets that differ only in their last item, if all other subsets are frequent.

    Made `from_candidates` in place of frequent sets, the result is a superset of the usual one.
    """
    previous = plan.table(f"C{k - 1}") if from_candidates else level(plan, k - 1)
    last, rechecks = f"item{k - 1}", plan.lowers_support and not from_candidates
    items = [*numbered("p.item", k - 1), f"q.{last}"]
    join = [*same("p", "q", numbered("item", k - 2)), f"p.{last} < q.{last}"]
    totals = _totals(plan)
    still_frequent = "p.count >= pt.min_count AND q.count >= pt.min_count"
    return lines(
        f"SELECT {listed(items, (f'{sql} AS {name}' for name, sql in totals.items()))}",
        f"FROM {previous} p  -- join",
        f"JOIN {previous} q ON {' AND '.join(join)}",
        f"JOIN {level(plan, 1)} added ON added.id = q.{last}" if totals else None,
        f"JOIN {plan.table('partitions')} pt ON pt.part = p.part" if rechecks else None,
        "-- prune",
        *prune(previous, items, k - 2),
        where([*_within_bounds(plan), still_frequent * rechecks]),
    )


def prune(previous: str, items: Sequence[str], first: int) -> list[str]:
    """Asks that `previous` have each subset that lacks one of the `first` items."""
    return [
        f"SEMI JOIN {previous} s{j} ON {_is_without(f's{j}', items, j)}"
        for j in range(1, first + 1)
    ]


def _is_without(subset: str, items: Sequence[str], position: int) -> str:
    rest = [*items[: position - 1], *items[position:]]
    return " AND ".join(f"{subset}.item{at} = {item}" for at, item in enumerate(rest, 1))


def join_size(plan: Plan, k: int) -> str:
    """How many pairs the join makes, and the most itemsets that share a prefix."""
    prefix = listed(numbered("item", k - 2))
    siblings = f"SELECT count(*) AS n FROM {level(plan, k - 1)} GROUP BY {prefix}"
    return f"SELECT coalesce(sum(n * (n - 1) // 2), 0), coalesce(max(n), 0) FROM ({siblings})"


def allowed_pairs(plan: Plan, pairs: str) -> str:
    """The counted pairs that may share a rule. The prune keeps the others apart from then on."""
    tests = [
        f"(p.family{at} = added.family{at} AND p.variant{at} <> added.variant{at}) IS NOT TRUE"
        for at in range(1, len(constraints.exclusions(plan)) + 1)
    ]
    if constraints.has_ancestors(plan):
        tests += [
            f"NOT EXISTS (FROM {plan.table('ancestry')} a "
            f"WHERE a.label = {one}.label AND a.ancestor = {other}.label)"
            for one, other in (("p", "added"), ("added", "p"))
        ]
    if not (tests := [*tests, *_within_bounds(plan)]):
        return pairs
    totals = (f"{sql} AS {name}" for name, sql in _totals(plan).items())
    return lines(
        f"(SELECT {listed('c.*', totals)} FROM {pairs} c",
        f"JOIN {level(plan, 1)} p ON p.id = c.item1",
        f"JOIN {level(plan, 1)} added ON added.id = c.item2",
        f"{where(tests)})",
    )


def _totals(plan: Plan) -> dict[str, str]:
    """What the bounds need to know of a candidate, from its prefix `p` and its `added` item."""
    columns = {}
    for at, bound in enumerate(constraints.sum_bounds(plan), 1):
        columns[f"total{at}"] = f"(p.total{at} + added.total{at})"
        if bound.spare:
            columns[f"heaviest{at}"] = f"greatest(p.heaviest{at}, added.total{at})"
    return columns


def _within_bounds(plan: Plan) -> list[str]:
    totals, tests = _totals(plan), []
    for at, bound in enumerate(constraints.sum_bounds(plan), 1):
        spared = f" - {bound.spare} * {totals[f'heaviest{at}']}" if bound.spare else ""
        tests.append(constraints.within(totals[f"total{at}"], f"added.limit{at}", spared))
    return tests


def frequent(plan: Plan, k: int, counted: str) -> str:
    """The counted candidates that reach their partition's support, and any test for generators."""
    rarer_than_subsets = (
        f"ANTI JOIN {level(plan, k - 1)} s{j}"
        f" ON {_is_without(f's{j}', numbered('c.item', k), j)} AND s{j}.count = c.count"
        for j in range(1, k + 1)
        if plan.condenses
    )
    return lines(
        f"SELECT c.*, pt.part FROM {counted} c",
        f"JOIN {level(plan, 1)} i ON i.id = c.item1",
        f"JOIN {plan.table('partitions')} pt ON pt.part = i.part",
        *rarer_than_subsets,
        "WHERE c.count >= pt.min_count",
    )


def beside_subsets(plan: Plan, k: int) -> str:
    """The count of each set of the level, beside that of each subset as `body_count`."""
    return union(
        f"SELECT c.count, s.count AS body_count FROM {level(plan, k)} c"
        f" JOIN {level(plan, k - 1)} s ON {_is_without('s', numbered('c.item', k), j)}"
        for j in range(1, k + 1)
    )


def all_levels(plan: Plan, depth: int) -> str:
    """A relation of (part, size, count, items)."""
    selects = (
        f"SELECT part, {k} AS size, count, [{listed(numbered('item', k))}] AS items"
        f" FROM {level(plan, k)}"
        for k in range(1, depth + 1)
    )
    return f"({union(selects)})"


def numbered_sets(plan: Plan, sets: str) -> str:
    """The table of itemsets, from such a relation."""
    place = "row_number() OVER (ORDER BY size ASC, items ASC)"
    after_items = f"(SELECT count(*) FROM {plan.table('items')}) + {place}"
    number = f"CASE WHEN size = 1 THEN items[1] ELSE {after_items} END"
    return f"SELECT ({number})::INTEGER AS id, part, size, count, items\nFROM {sets}"
