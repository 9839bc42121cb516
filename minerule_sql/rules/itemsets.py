"""Frequent, closed and maximal itemsets: (part, body_id, count)."""

from minerule_sql.engines.itemsets import Lattice, padded_items
from minerule_sql.planner.plan import Plan
from minerule_sql.sql_text import lines, union, where


def listed_sets(lattice: Lattice) -> str:
    """The sets in the levels. Condensed ones are told by their immediate subsets or supersets."""
    plan = lattice.plan
    select = f"SELECT part, id AS body_id, count FROM {lattice.sides('body')} s"
    if plan.query.condensed == "generator":
        return f"{select} WHERE count < list_min(subset_counts)"
    if plan.query.condensed not in ("closed", "maximal"):
        return select
    as_frequent = " AND e.count = e.subset_count" if plan.query.condensed == "closed" else ""
    edges = lattice.edges()
    if plan.query.thresholds.level_supports:  # searched at the lowest, so not all are frequent
        meets = f"JOIN {plan.table('items')} i ON i.id = e.item AND e.count >= i.level_count"
        edges = f"(FROM {edges} WHERE id IN (SELECT e.id FROM {edges} e {meets}))"
    return f"{select}\nANTI JOIN {edges} e ON e.subset = s.id{as_frequent}"


def generators(lattice: Lattice) -> str:
    """The generators whose closures are wanted."""
    select = f"SELECT part, count, {padded_items(lattice.depth)} FROM {lattice.sets()} s"
    if lattice.plan.query.condensed == "maximal":  # a larger generator has a larger closure
        select += f"\nANTI JOIN {lattice.edges()} e ON e.subset = s.id"
    return select


def closed_sets(plan: Plan, closures: str) -> str:
    """The distinct closures, with that of the empty set: the items that every group holds."""
    universal = lines(
        "SELECT part, count, list(id ORDER BY id ASC)",
        f"FROM {plan.table('items')} WHERE count = group_count GROUP BY ALL",
    )
    found = union([f"SELECT DISTINCT part, count, items FROM {closures}", universal])
    number = "row_number() OVER (ORDER BY len(items) ASC, items ASC)::INTEGER"
    return f"SELECT {number} AS id, * FROM ({found})"


def chosen_closed_sets(plan: Plan) -> str:
    table, sizes = plan.table("closed"), plan.pushed.sizes["body"]
    tests = [f"len(items) >= {sizes.least}", f"len(items) <= {sizes.most}" if sizes.most else ""]
    if plan.query.condensed == "maximal":
        tests.append(f"id NOT IN ({_contained(table)})")
    return f"SELECT part, id AS body_id, count FROM {table}\n{where(tests)}"


def _contained(table: str) -> str:
    """Sets inside another, which must hold their rarest item and the bits of their signature."""
    signature = "list_bit_or(list_transform(items, lambda item: 1::UBIGINT << (item % 64)))"
    return lines(
        f"WITH signed AS (SELECT id, items, len(items) AS size, {signature} AS bits FROM {table}),",
        "suspects AS MATERIALIZED (",
        "  SELECT small.id, large.id AS larger",
        "  FROM (SELECT id, size, bits, items[1] AS item FROM signed) small",
        "  JOIN (SELECT id, size, bits, unnest(items) AS item FROM signed) large USING (item)",
        "  WHERE small.size < large.size AND small.bits & large.bits = small.bits)",
        f"SELECT small.id FROM suspects JOIN {table} small USING (id)",
        f"JOIN {table} large ON large.id = larger WHERE list_has_all(large.items, small.items)",
    )
