"""What a search gives, whichever engine ran it: the table `itemsets`.

    id     follows size and then items, so it is the same in every run.
    part   the partition
    size   the number of items
    count  the groups that hold it
    items  their ids, ascending

Its `edges` put each set (id, size, count) beside each of its items (item), and the set that is left
without that item (subset, subset_count). An edge is a rule with one item in its head.
"""

from dataclasses import dataclass
from typing import ClassVar

from minerule_sql.binder.query import Role, Sizes
from minerule_sql.planner.plan import Plan
from minerule_sql.sql_text import lines, listed, where
from minerule_sql.steps import Create, Steps

ANY_SIZE = Sizes(1, None)


@dataclass
class Itemsets:
    """As a table in DuckDB. `HeldItemsets` has the same in the kernel's arrays."""

    plan: Plan
    sizes: tuple[int, ...]  # how many sets there are of each size, from 1
    projected: bool  # counts are exact only for single items, and sets that hold a required one
    _has_edges: bool = False
    is_held: ClassVar[bool] = False

    @property
    def depth(self) -> int:
        return len(self.sizes)

    def publish(self) -> Steps[None]:
        """Comes before any SQL that reads `sets` or `sides`."""
        yield from ()

    def sets(self, sizes: Sizes = ANY_SIZE) -> str:
        return of_sizes(self._table(), sizes)

    def sides(self, role: Role) -> str:
        """The itemsets that are of the size of a body, or of a head."""
        return self.sets(self.plan.pushed.sizes[role])

    def edges(self, *, confidence: float = 0.0, only_rules: bool = False) -> Steps[tuple[str, int]]:
        """A relation of the edges, and at most how many rows it has.

        With `only_rules`, it may lack those that are no rule of the statement with that confidence.
        """
        table, sets = self.plan.table("edges"), self._table()
        if not self._has_edges:
            select = lines(
                "SELECT whole.id, whole.size, whole.count, item,",
                "       rest.id AS subset, rest.count AS subset_count",
                f"FROM (SELECT *, unnest(items) AS item FROM {sets} WHERE size > 1) whole",
                f"JOIN {sets} rest ON rest.items = list_filter(whole.items, lambda i: i <> item)",
            )
            yield Create("put each itemset beside its subsets", select, table)
            self._has_edges = True
        return table, sum(k * size for k, size in enumerate(self.sizes[1:], 2))

    def _table(self) -> str:
        return self.plan.table("itemsets")


def of_sizes(relation: str, sizes: Sizes) -> str:
    tests = [
        f"size >= {sizes.least}" * (sizes.least > 1),
        f"size <= {sizes.most}" * bool(sizes.most),
    ]
    return f"(FROM {relation} {where(tests)})" if any(tests) else relation


def padded_items(width: int) -> str:
    """A list of `items` as the columns that counters take. The last item fills the width."""
    return listed(f"items[least({j}, len(items))] AS item{j}" for j in range(1, width + 1))
