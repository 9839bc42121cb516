"""Measures, thresholds and the rule condition."""

from collections.abc import Iterable
from dataclasses import replace

from minerule_sql.binder.query import Role, SideAggregate, Unit
from minerule_sql.measures import MEASURES
from minerule_sql.planner.plan import Plan
from minerule_sql.rules.patterns import Patterns
from minerule_sql.sql_text import lines, listed, where
from minerule_sql.steps import Steps

COUNTS = ("count", "body_count", "head_count", "group_count")


def with_measures(rules: str, names: Iterable[str], unit: Unit = "groups") -> str:
    """Adds measures to a SELECT that has the counts."""
    wanted = sorted(set(names).intersection(MEASURES) - set(COUNTS))
    if wanted and unit == "events":  # the formulas take their n from group_count
        swapped = (
            "SELECT * RENAME (group_count AS event_count, event_count AS group_count) FROM ({})"
        )
        return swapped.format(with_measures(swapped.format(rules), wanted))
    cheap = [f"{MEASURES[name].sql} AS {name}" for name in wanted if not MEASURES[name].costly]
    costly = [f"{MEASURES[name].sql} AS {name}" for name in wanted if MEASURES[name].costly]
    if not costly:
        return f"SELECT {listed('*', cheap)}\nFROM ({rules})" if cheap else rules
    return lines(
        f"WITH counted AS MATERIALIZED ({rules})",
        f"SELECT {listed('*', cheap)} FROM counted",
        f"JOIN (SELECT *, {listed(costly)} FROM (SELECT DISTINCT {listed(COUNTS)} FROM counted))",
        f"USING ({listed(COUNTS)})",
    )


def _aggregates(plan: Plan) -> list[SideAggregate]:
    query = plan.query
    aggregates = list(query.output.aggregates)
    for role in query.roles:
        if query.thresholds.level_supports:
            aggregates.append(SideAggregate(f"{role}_level_count", role, "list_min", "level_count"))
        if query.thresholds.interest is not None:
            aggregates.append(SideAggregate(f"{role}_weight", role, "list_product", "count"))
            aggregates.append(SideAggregate(f"{role}_height", role, "list_sum", "height"))
    return aggregates


def list_columns(plan: Plan, role: Role) -> list[SideAggregate]:
    source = plan.query.source
    shown = [SideAggregate(role, role, "", source.elements[role].column)]
    if label := source.labels.get(role):
        shown.append(SideAggregate(f"{role}_labels", role, "", label.name))
    return shown


def side_columns(plan: Plan, sides: str, role: Role, used: str, wanted: list[SideAggregate]) -> str:
    """Decodes each side that is used, once, however many rules share it."""
    lookups = listed(
        "list(rank ORDER BY id ASC) AS rank_of",
        (f"list({one.of_item} ORDER BY rank ASC) AS of_{one.name}" for one in wanted),
    )
    has_steps = bool(plan.query.source.timeline) and role == "body"
    columns = (
        f"list_transform(steps, lambda step: list_select(of_{one.name}, step)) AS {one.name}"
        if has_steps and not one.function
        else f"{one.function}(list_select(of_{one.name}, ranks)) AS {one.name}"
        for one in wanted
    )
    ranks = "list_sort(list_transform(items, lambda item: rank_of[item]), 'ASC') AS ranks"
    return lines(
        f"(SELECT id AS {role}_id, {listed(columns)}",
        f" FROM (SELECT *, {ranks}",
        f"       FROM (SELECT {listed('id, items', 'steps' * has_steps)} FROM {sides}"
        f" WHERE id IN (SELECT {role}_id FROM {used})),",
        f"            (SELECT {lookups} FROM {plan.table('items')})))",
    )


def scored(plan: Plan, patterns: str) -> str:
    """The patterns that reach the support, with their measures and their partition's minimums."""
    query = plan.query
    partitions = f"JOIN {plan.table('partitions')} USING (part)"
    if not query.source.partition_keys:  # then there is one row, and no need to look it up
        partitions = f"CROSS JOIN (SELECT * EXCLUDE (part) FROM {plan.table('partitions')})"
    rules = lines(
        f"SELECT * FROM ({patterns})",
        partitions,
        "WHERE count >= min_count" if plan.lowers_support else None,
    )
    early = {"confidence"} if query.is_rules else set()
    cheap = {name for name in measures_read(plan) if not MEASURES[name].costly}
    return with_measures(rules, early | cheap, query.source.unit)


def measures_read(plan: Plan) -> set[str]:
    query = plan.query
    return MEASURES.keys() & {*query.output.measures, *query.thresholds.minimums, query.top_by}


def passing(found: Patterns) -> Steps[Patterns]:
    """The patterns that pass the thresholds and the rule condition."""
    plan, itemsets = found.itemsets.plan, found.itemsets
    query, output = plan.query, plan.query.output
    minimums = where(f"{name} >= min_{name}" for name in query.thresholds.minimums)
    select = lines(f"SELECT * FROM ({scored(plan, found.select)})", minimums)
    costly = (name for name in measures_read(plan) if MEASURES[name].costly)
    select = with_measures(select, costly, query.source.unit)
    joins = []
    for role in query.roles:
        wanted = [aggregate for aggregate in _aggregates(plan) if aggregate.role == role]
        wanted += list_columns(plan, role) if role in output.reads_lists else []
        if wanted:
            decoded = side_columns(plan, itemsets.sides(role), role, "strong", wanted)
            joins.append(f"JOIN {decoded} USING ({role}_id)")
    tests = [f"({term.sql})" for term in output.terms]
    if query.thresholds.level_supports:
        tests.append(f"count >= least({listed(f'{role}_level_count' for role in query.roles)})")
    if joins:
        select = lines(
            f"WITH strong AS MATERIALIZED ({select})", "SELECT * FROM strong", *joins, where(tests)
        )
    elif tests:
        select = lines(f"SELECT * FROM ({select})", where(tests))
    is_held = found.is_held and plan.keeps_all and not (joins or output.order_by)
    if joins or not (is_held or query.is_rules):
        yield from itemsets.publish()
    return replace(found, select=select, is_held=is_held)
