"""Frequent, closed and maximal itemsets: (part, body_id, count)."""

from minerule_sql.binder.query import Sizes
from minerule_sql.planner.plan import Plan
from minerule_sql.sql.lattice import Lattice
from minerule_sql.sql.text import lines, listed, numbered, union, where

_ANY_SIZE = Sizes(1, None)


def listed_sets(lattice: Lattice) -> str:
    """The sets in the levels. Condensed ones are told by their immediate subsets or supersets."""
    plan = lattice.plan
    sizes = plan.pushed.sizes["body"]
    sets = lattice.each_level(lattice.levels(sizes), "part, id AS body_id, count")
    if plan.query.condensed == "generator" and not plan.keeps_generators:
        subsets = (
            f"{lattice.edges(_ANY_SIZE)} e JOIN {lattice.counts(_ANY_SIZE)} b ON b.id = e.subset"
        )
        return lines(
            f"SELECT s.* FROM {sets} s JOIN {plan.table('partitions')} USING (part)",
            "WHERE count < group_count",
            f"  AND body_id NOT IN (SELECT e.id FROM {subsets} WHERE e.count = b.count)",
        )
    if plan.query.condensed not in ("closed", "maximal"):
        return f"SELECT * FROM {sets}"
    as_frequent = " AND e.count = s.count" if plan.query.condensed == "closed" else ""
    return lines(
        f"SELECT * FROM {sets} s",
        f"ANTI JOIN {lattice.edges(_ANY_SIZE)} e ON e.subset = s.body_id{as_frequent}",
    )


def generators(lattice: Lattice) -> str:
    """The generators whose closures are wanted, padded to one width by their last item."""
    depth = lattice.depth
    padded = listed(
        f"items[least({at}, len(items))] AS {name}"
        for at, name in enumerate(numbered("item", depth), 1)
    )
    sets = lattice.each_level(lattice.levels(_ANY_SIZE), "id, part, count, [{items}] AS items")
    select = f"SELECT part, count, {padded} FROM {sets} s"
    if lattice.plan.query.condensed == "maximal":  # a larger generator has a larger closure
        select += f"\nANTI JOIN {lattice.edges(_ANY_SIZE)} e ON e.subset = s.id"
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
