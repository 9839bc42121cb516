"""Moves each partition's `min_count` while TOP k looks for the right support."""

from minerule_sql.encode.items import counted_entries
from minerule_sql.engines.apriori.levels import level
from minerule_sql.planner.plan import Plan
from minerule_sql.sql_text import lines, union


def _count_at(rank: int, counts: str) -> str:
    """The count in that place of each partition that has so many."""
    place = "row_number() OVER (PARTITION BY part ORDER BY count DESC)"
    return f"SELECT part, count FROM {counts} QUALIFY {place} = {rank}"


def lower_support(plan: Plan, items: int, floor: str, which: str = "true") -> str:
    """Lowers the support until so many items are frequent, or to the floor."""
    counts = f"(SELECT e.part, c.count {counted_entries(plan.encoding)})"
    reached = (
        f"(SELECT count FROM ({_count_at(items, counts)}) at_rank WHERE at_rank.part = own.part)"
    )
    return lines(
        f"UPDATE {plan.table('partitions')} own",
        f"SET min_count = greatest({floor}, coalesce({reached}, 1))",
        f"WHERE {which}",
    )


def raise_support(plan: Plan, itemsets: int, sizes: range) -> str:
    """Raises the support until only so many of the itemsets found so far, and their ties, pass."""
    counts = f"({union(f'SELECT part, count FROM {level(plan, k)}' for k in sizes)})"
    return lines(
        f"UPDATE {plan.table('partitions')} own SET min_count = at_rank.count",
        f"FROM ({_count_at(itemsets, counts)}) at_rank",
        "WHERE at_rank.part = own.part AND at_rank.count > own.min_count",
    )


def unfinished(plan: Plan, rules: str) -> str:
    """The partitions that have too few answers, and whose support can still fall."""
    full = f"SELECT part FROM {rules} GROUP BY part HAVING count(*) >= {plan.query.top}"
    return f"min_count > lowest_count AND part NOT IN ({full})"
