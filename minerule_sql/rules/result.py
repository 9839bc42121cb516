"""The order and the columns of the result, and its last query."""

from minerule_sql.binder.columns import leading_columns
from minerule_sql.binder.query import Role
from minerule_sql.engines.itemsets import Itemsets
from minerule_sql.measures import LEAST_IS_BEST
from minerule_sql.planner.criteria import Key
from minerule_sql.planner.plan import Plan
from minerule_sql.quoting import identifier
from minerule_sql.rules.filters import list_columns, side_columns
from minerule_sql.sql_text import lines, listed


def _fixed_order(plan: Plan) -> list[Key]:
    """Ids follow size, then the items' counts and values: nothing that differs between runs."""
    return [(f"{role}_id", False) for role in plan.query.roles]


def ranking(plan: Plan) -> list[Key]:
    query = plan.query
    by = [(query.top_by, query.top_by not in LEAST_IS_BEST)] if query.top_by else []
    return [*by, ("count", True), *[("confidence", True)] * query.is_rules, *_fixed_order(plan)]


def default_order(plan: Plan) -> list[Key]:
    by_part = [("part", False)] if plan.query.source.partition_keys else []
    if plan.query.in_rank_order:
        return [*by_part, *ranking(plan)]
    by_task = [("position", False)] * plan.query.source.has_class
    by_task += [("change_p", False)] * bool(plan.query.source.compared)
    by_confidence = [("confidence", True)] if plan.query.is_rules else []
    return [*by_part, *by_task, *by_confidence, ("count", True), *_fixed_order(plan)]


def _keys(keys: list[Key]) -> str:
    """They are qualified, so that a title such as `count` is not taken for one of our columns."""
    return listed(f"result.{name} {'DESC' if down else 'ASC'} NULLS LAST" for name, down in keys)


def _order(plan: Plan) -> str:
    return f"ORDER BY {listed(plan.query.output.order_by, _keys(default_order(plan)))}"


def cut(plan: Plan, rules: str) -> str:
    """Applies TOP k and LIMIT."""
    query = plan.query
    if query.top:
        rank = f"row_number() OVER (PARTITION BY part ORDER BY {_keys(ranking(plan))})"
        rules = f"SELECT * FROM ({rules}) result\nQUALIFY {rank} <= {query.top}"
    if query.output.limit:
        rules = f"SELECT * FROM ({rules}) result\n{_order(plan)}\nLIMIT {query.output.limit}"
    return rules


def columns(plan: Plan) -> dict[str, str]:
    """The result's columns: title -> our name."""
    return leading_columns(plan.query.source) | plan.query.output.columns


def final(itemsets: Itemsets, rules: str) -> str:
    plan, joins = itemsets.plan, []
    for role in plan.query.roles:
        if role not in plan.query.output.reads_lists:
            decoded = side_columns(
                plan, itemsets.sides(role), role, "chosen", list_columns(plan, role)
            )
            joins.append(f"JOIN {decoded} USING ({role}_id)")
    decoded = lines("SELECT * FROM chosen", *joins)
    return lines(f"WITH chosen AS MATERIALIZED ({rules})", _ordered(plan, columns(plan), decoded))


def id_columns(plan: Plan) -> dict[str, str]:
    """The result's columns with each side's id in the place of its lists: title -> our name."""
    lists = {one.name: role for role in plan.query.roles for one in list_columns(plan, role)}
    return {t: f"{lists[n]}_id" if n in lists else n for t, n in columns(plan).items()}


def ordered_ids(plan: Plan, rules: str) -> str:
    return _ordered(plan, {name: name for name in id_columns(plan).values()}, rules)


def list_sources(plan: Plan) -> dict[str, tuple[Role, str]]:
    """For each list column of the result, its side and the column of the items that it shows."""
    lists = {one.name: one for role in plan.query.roles for one in list_columns(plan, role)}
    return {t: (lists[n].role, lists[n].of_item) for t, n in columns(plan).items() if n in lists}


def column_types(plan: Plan) -> dict[str, str]:
    """The types of the result's columns that hold the user's values, by title."""
    source = plan.query.source
    types = {key.name: key.type for key in source.partition_keys}
    for role, element in source.elements.items():
        types[role] = source.list_type(role, element.type)
    for role, label in source.labels.items():
        types[f"{role}_labels"] = source.list_type(role, label.type)
    return {title: types[name] for title, name in columns(plan).items() if name in types}


def schema(plan: Plan) -> list[tuple[str, str]]:
    types, type_of = column_types(plan), plan.query.source.measure_type
    return [(title, types.get(title) or type_of(name)) for title, name in columns(plan).items()]


def _ordered(plan: Plan, named: dict[str, str], rules: str) -> str:
    titled = listed(f"result.{name} AS {identifier(title)}" for title, name in named.items())
    return lines(f"SELECT {titled}", f"FROM ({rules}) result", _order(plan))
