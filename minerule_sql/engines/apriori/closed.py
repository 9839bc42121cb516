"""Closed and maximal itemsets. The levels keep only generators, and these are their closures."""

from minerule_sql.engines.apriori import levels
from minerule_sql.engines.apriori.counter import Candidates, Counter
from minerule_sql.engines.itemsets import padded_items
from minerule_sql.planner.plan import Plan
from minerule_sql.sql_text import lines, union
from minerule_sql.steps import Create, Steps


def closed_sets(plan: Plan, counter: Counter, depth: int) -> Steps[str]:
    """A relation of (part, size, count, items)."""
    generators, table = levels.all_levels(plan, depth), plan.table("generators")
    select = f"SELECT part, count, {padded_items(depth)} FROM {generators}"
    if plan.query.condensed == "maximal":  # a larger generator has a larger closure
        subsets = lines(
            "SELECT list_filter(items, lambda i: i <> item) AS items",
            f"FROM (SELECT items, unnest(items) AS item FROM {generators})",
        )
        select += f"\nANTI JOIN ({subsets}) USING (items)"
    rows = yield Create("list the generators", select, table)
    closures = yield from counter.closures(Candidates(table, depth, rows or 0))
    closed = plan.table("closed")
    yield Create("keep the distinct closures", _distinct(plan, closures), closed)
    if plan.query.condensed == "maximal":
        return f"(FROM {closed} WHERE id NOT IN ({_contained(closed)}))"
    return closed


def _distinct(plan: Plan, closures: str) -> str:
    """With the closure of the empty set: the items that every group holds."""
    universal = lines(
        "SELECT part, count, list(id ORDER BY id ASC)",
        f"FROM {plan.table('items')} WHERE count = group_count GROUP BY ALL",
    )
    found = union([f"SELECT DISTINCT part, count, items FROM {closures}", universal])
    return f"SELECT row_number() OVER () AS id, len(items)::INTEGER AS size, * FROM ({found})"


def _contained(table: str) -> str:
    """Sets inside another, which must hold their rarest item and the bits of their signature."""
    signature = "list_bit_or(list_transform(items, lambda item: 1::UBIGINT << (item % 64)))"
    return lines(
        f"WITH signed AS (SELECT id, items, size, {signature} AS bits FROM {table}),",
        "suspects AS MATERIALIZED (",
        "  SELECT small.id, large.id AS larger",
        "  FROM (SELECT id, size, bits, items[1] AS item FROM signed) small",
        "  JOIN (SELECT id, size, bits, unnest(items) AS item FROM signed) large USING (item)",
        "  WHERE small.size < large.size AND small.bits & large.bits = small.bits)",
        f"SELECT small.id FROM suspects JOIN {table} small USING (id)",
        f"JOIN {table} large ON large.id = larger WHERE list_has_all(large.items, small.items)",
    )
