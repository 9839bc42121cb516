"""Views of all the levels together."""

from dataclasses import dataclass

from minerule_sql.binder.query import Role, Sizes
from minerule_sql.planner.plan import Plan
from minerule_sql.sql.levels import level
from minerule_sql.sql.text import listed, numbered, union


@dataclass(frozen=True)
class Lattice:
    """What a search found: levels 1 to `depth`, of which the last may be empty."""

    plan: Plan
    sizes: tuple[int, ...]  # of each level
    narrowed: bool  # counts are exact only for itemsets that hold an anchor

    @property
    def depth(self) -> int:
        return len(self.sizes)

    def levels(self, sizes: Sizes) -> range:
        return range(sizes.least, min(sizes.most or self.depth, self.depth) + 1)

    def each_level(self, levels: range, columns: str, test: str = "") -> str:
        """A union over the levels. `{k}`, `{items}` and `{subsets}` stand for each one's own."""

        def select(k: int, test: str) -> str:
            own = {"items": listed(numbered("item", k)), "subsets": listed(numbered("subset", k))}
            text = f"SELECT {columns} FROM {level(self.plan, k)}" + (test and f" WHERE {test}")
            return text.format(k=k, **own)

        return f"({union(select(k, test) for k in levels) or select(1, 'false')})"

    def counts(self, sizes: Sizes) -> str:
        return self.each_level(self.levels(sizes), "id, count")

    def sides(self, role: Role, sizes: Sizes | None = None) -> str:
        """The itemsets that can be a body, or a head: (id, items)."""
        pure = (
            {"body": "heads = 0", "head": "heads = {k}"}[role] if self.plan.encoding.tagged else ""
        )
        levels = self.levels(sizes or self.plan.pushed.sizes[role])
        return self.each_level(levels, "id, [{items}] AS items", pure)

    def edges(self, sizes: Sizes) -> str:
        """Each itemset with each of its items, and the `subset` that is left without that."""
        columns = (
            "id, part, count, {k} AS size, unnest([{items}]) AS item, unnest([{subsets}]) AS subset"
        )
        return self.each_level(self.levels(Sizes(max(2, sizes.least), sizes.most)), columns)
