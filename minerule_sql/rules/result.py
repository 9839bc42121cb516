"""Measures, thresholds, the rule condition, the order and the lists of the result."""

from collections.abc import Iterable, Mapping

from minerule_sql.binder.output import leading_columns
from minerule_sql.binder.query import Role, SideAggregate
from minerule_sql.measures import MEASURES, type_of
from minerule_sql.planner.plan import Plan
from minerule_sql.quoting import identifier
from minerule_sql.sql_text import lines, listed, where

Sides = Mapping[Role, str]  # for each side, a relation of (id, items)
Key = tuple[str, bool]  # a column, and whether it descends
_COUNTS = ("count", "body_count", "head_count", "group_count")


def with_measures(rules: str, names: Iterable[str]) -> str:
    """Adds measures to a SELECT that has the counts."""
    wanted = sorted(set(names) - set(_COUNTS))
    cheap = [f"{MEASURES[name].sql} AS {name}" for name in wanted if not MEASURES[name].costly]
    costly = [f"{MEASURES[name].sql} AS {name}" for name in wanted if MEASURES[name].costly]
    if not costly:
        return f"SELECT {listed('*', cheap)}\nFROM ({rules})" if cheap else rules
    return lines(
        f"WITH counted AS MATERIALIZED ({rules})",
        f"SELECT {listed('*', cheap)} FROM counted",
        f"JOIN (SELECT *, {listed(costly)} FROM (SELECT DISTINCT {listed(_COUNTS)} FROM counted))",
        f"USING ({listed(_COUNTS)})",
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


def _list_columns(plan: Plan, role: Role) -> list[SideAggregate]:
    source = plan.query.source
    shown = [SideAggregate(role, role, "", source.elements[role].column)]
    if label := source.labels.get(role):
        shown.append(SideAggregate(f"{role}_labels", role, "", label.name))
    return shown


def _side_columns(
    plan: Plan, sides: str, role: Role, used: str, wanted: list[SideAggregate]
) -> str:
    """Decodes each side that is used, once, however many rules share it."""
    lookups = listed(
        "list(rank ORDER BY id ASC) AS rank_of",
        (f"list({one.of_item} ORDER BY rank ASC) AS of_{one.name}" for one in wanted),
    )
    columns = (f"{one.function}(list_select(of_{one.name}, ranks)) AS {one.name}" for one in wanted)
    ranks = "list_sort(list_transform(items, lambda item: rank_of[item]), 'ASC') AS ranks"
    return lines(
        f"(SELECT id AS {role}_id, {listed(columns)}",
        f" FROM (SELECT *, {ranks}",
        f"       FROM (SELECT id, items FROM {sides} WHERE id IN (SELECT {role}_id FROM {used})),",
        f"            (SELECT {lookups} FROM {plan.table('items')})))",
    )


def scored(plan: Plan, splits: str) -> str:
    """The patterns that reach the support, with their measures and their partition's minimums."""
    query = plan.query
    partitions = f"JOIN {plan.table('partitions')} USING (part)"
    if not query.source.partition_keys:  # then there is one row, and no need to look it up
        partitions = f"CROSS JOIN (SELECT * EXCLUDE (part) FROM {plan.table('partitions')})"
    rules = lines(
        f"SELECT * FROM ({splits})",
        partitions,
        "WHERE count >= min_count" if plan.lowers_support else None,
    )
    early = {"confidence"} if query.is_rules else set()
    return with_measures(rules, early | {n for n in _measures(plan) if not MEASURES[n].costly})


def _measures(plan: Plan) -> set[str]:
    query = plan.query
    return {*query.output.measures, *query.thresholds.minimums, *filter(None, [query.top_by])}


def passing(plan: Plan, splits: str, sides: Sides) -> str:
    """The patterns that pass the thresholds and the rule condition."""
    query, output = plan.query, plan.query.output
    minimums = where(f"{name} >= min_{name}" for name in query.thresholds.minimums)
    strong = lines(f"SELECT * FROM ({scored(plan, splits)})", minimums)
    strong = with_measures(strong, (name for name in _measures(plan) if MEASURES[name].costly))
    joins = []
    for role in query.roles:
        wanted = [aggregate for aggregate in _aggregates(plan) if aggregate.role == role]
        wanted += _list_columns(plan, role) if role in output.reads_lists else []
        if wanted:
            decoded = _side_columns(plan, sides[role], role, "strong", wanted)
            joins.append(f"JOIN {decoded} USING ({role}_id)")
    tests = [f"({term.sql})" for term in output.terms]
    if query.thresholds.level_supports:
        tests.append(f"count >= least({listed(f'{role}_level_count' for role in query.roles)})")
    if not joins:
        return lines(f"SELECT * FROM ({strong})", where(tests)) if tests else strong
    return lines(
        f"WITH strong AS MATERIALIZED ({strong})", "SELECT * FROM strong", *joins, where(tests)
    )


def _fixed_order(plan: Plan) -> list[Key]:
    """Ids follow size, then the items' counts and values: nothing that differs between runs."""
    return [(f"{role}_id", False) for role in plan.query.roles]


def _ranking(plan: Plan) -> list[Key]:
    query = plan.query
    by = [(query.top_by, query.top_by != "p_value")] if query.top_by else []
    return [*by, ("count", True), *[("confidence", True)] * query.is_rules, *_fixed_order(plan)]


def default_order(plan: Plan) -> list[Key]:
    by_part = [("part", False)] if plan.query.source.partition_keys else []
    if plan.query.in_rank_order:
        return [*by_part, *_ranking(plan)]
    by_confidence = [("confidence", True)] if plan.query.is_rules else []
    return [*by_part, *by_confidence, ("count", True), *_fixed_order(plan)]


def _keys(keys: list[Key]) -> str:
    """They are qualified, so that a title such as `count` is not taken for one of our columns."""
    return listed(f"result.{name} {'DESC' if down else 'ASC'} NULLS LAST" for name, down in keys)


def _order(plan: Plan) -> str:
    return f"ORDER BY {listed(plan.query.output.order_by, _keys(default_order(plan)))}"


def cut(plan: Plan, rules: str) -> str:
    """Applies TOP k and LIMIT."""
    query = plan.query
    if query.top:
        rank = f"row_number() OVER (PARTITION BY part ORDER BY {_keys(_ranking(plan))})"
        rules = f"SELECT * FROM ({rules}) result\nQUALIFY {rank} <= {query.top}"
    if query.output.limit:
        rules = f"SELECT * FROM ({rules}) result\n{_order(plan)}\nLIMIT {query.output.limit}"
    return rules


def columns(plan: Plan) -> dict[str, str]:
    """The result's columns: title -> our name."""
    return leading_columns(plan.query.source) | plan.query.output.columns


def final(plan: Plan, rules: str, sides: Sides) -> str:
    joins = []
    for role in plan.query.roles:
        if role not in plan.query.output.reads_lists:
            decoded = _side_columns(plan, sides[role], role, "chosen", _list_columns(plan, role))
            joins.append(f"JOIN {decoded} USING ({role}_id)")
    decoded = lines("SELECT * FROM chosen", *joins)
    return lines(f"WITH chosen AS MATERIALIZED ({rules})", _ordered(plan, columns(plan), decoded))


def id_columns(plan: Plan) -> dict[str, str]:
    """The result's columns with each side's id in the place of its lists: title -> our name."""
    lists = {one.name: role for role in plan.query.roles for one in _list_columns(plan, role)}
    return {t: f"{lists[n]}_id" if n in lists else n for t, n in columns(plan).items()}


def with_ids(plan: Plan, rules: str) -> str:
    """Those columns in the user's order. Without one, unsorted, with the default order's keys."""
    names = list(id_columns(plan).values())
    if plan.query.output.order_by:
        return _ordered(plan, {name: name for name in names}, rules)
    names += [name for name, _ in default_order(plan)]
    return f"SELECT {listed(dict.fromkeys(names))}\nFROM ({rules})"


def list_sources(plan: Plan) -> dict[str, tuple[Role, str]]:
    """For each list column of the result, its side and the column of the items that it shows."""
    lists = {one.name: one for role in plan.query.roles for one in _list_columns(plan, role)}
    return {t: (lists[n].role, lists[n].of_item) for t, n in columns(plan).items() if n in lists}


def shown_items(plan: Plan) -> str:
    shown = dict.fromkeys(column for _, column in list_sources(plan).values())
    return f"SELECT id, rank, count, {listed(shown)} FROM {plan.table('items')}"


def column_types(plan: Plan) -> dict[str, str]:
    """The types of the result's columns that hold the user's values, by title."""
    source = plan.query.source
    types = {key.name: key.type for key in source.partition_keys}
    for role, element in source.elements.items():
        types[role] = f"{element.type}[]"
    types |= {f"{role}_labels": f"{label.type}[]" for role, label in source.labels.items()}
    return {title: types[name] for title, name in columns(plan).items() if name in types}


def schema(plan: Plan) -> list[tuple[str, str]]:
    types = column_types(plan)
    return [(title, types.get(title) or type_of(name)) for title, name in columns(plan).items()]


def _ordered(plan: Plan, named: dict[str, str], rules: str) -> str:
    titled = listed(f"result.{name} AS {identifier(title)}" for title, name in named.items())
    return lines(f"SELECT {titled}", f"FROM ({rules}) result", _order(plan))
