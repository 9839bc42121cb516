"""Views of all the levels together."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from minerule_sql.binder.query import Role, Sizes
from minerule_sql.engines.apriori.levels import level
from minerule_sql.planner.plan import Plan

if TYPE_CHECKING:
    import pyarrow as pa

ANY_SIZE = Sizes(1, None)


@dataclass(frozen=True)
class Lattice:
    """What a search found: levels 1 to `depth`, of which the last may be empty."""

    plan: Plan
    sizes: tuple[int, ...]  # of each level
    projected: bool  # counts are exact only for itemsets that hold a required item
    held: pa.Table | None = None  # the itemsets table, where the kernel has it in memory

    @property
    def depth(self) -> int:
        return len(self.sizes)

    def sets(self, sizes: Sizes = ANY_SIZE, test: str = "") -> str:
        if sizes.least == sizes.most and sizes.least <= self.depth and not test:
            return level(self.plan, sizes.least)
        tests = [f"size >= {sizes.least}"] * (sizes.least > 1) + [test] * bool(test)
        if sizes.most and sizes.most < self.depth:
            tests.append(f"size <= {sizes.most}")
        table = self.plan.table("itemsets")
        return f"(FROM {table} WHERE {' AND '.join(tests)})" if tests else table

    def sides(self, role: Role) -> str:
        """The itemsets that can be a body, or a head."""
        pure = {"body": "heads = 0", "head": "heads = size"}[role]
        return self.sets(self.plan.pushed.sizes[role], pure * self.plan.encoding.tagged)

    def edges(self, sizes: Sizes = ANY_SIZE) -> str:
        """Each itemset with each of its items, and the `subset` that is left without that."""
        return (
            "(SELECT id, part, count, size, unnest(items) AS item, unnest(subsets) AS subset,\n"
            "        unnest(subset_counts) AS subset_count\n"
            f" FROM {self.sets(Sizes(max(2, sizes.least), sizes.most))})"
        )


def padded_items(width: int) -> str:
    """A list of `items` as the columns that counters take. The last item fills the width."""
    return ", ".join(f"items[least({j}, len(items))] AS item{j}" for j in range(1, width + 1))
