"""Counts in DuckDB: there is nothing to load or compile, and every step can be exported."""

from minerule_sql.binder.query import Role
from minerule_sql.counting.counter import Itemsets
from minerule_sql.planner.plan import Encoding
from minerule_sql.sql import counts
from minerule_sql.steps import Create, Steps


class SqlCounter:
    is_compiled = False

    def __init__(self, encoding: Encoding, single_sides: frozenset[Role] = frozenset()) -> None:
        """`single_sides` are the tagged sides that never have two items."""
        self._encoding = encoding
        self._single_sides = single_sides
        self._made: set[str] = set()

    def count_codes(self, rows: int, last_code: int) -> Steps[str]:
        yield from ()
        return counts.code_counts(self._encoding)

    def restart(self) -> None:
        self._made.clear()

    def count_pairs(self, *, narrowed: bool) -> Steps[str]:
        rows = yield from self.occurrences(narrowed=narrowed)
        roles = (role for role in ("body", "head") if role not in self._single_sides)
        return counts.pairs(self._encoding, rows, [str(role == "head") for role in roles])

    def count_itemsets(self, itemsets: Itemsets) -> Steps[str]:
        if self._encoding.baskets.relates_sides:
            rows = yield from self.occurrences(narrowed=itemsets.narrowed)
            return counts.related_itemsets(self._encoding, itemsets.table, itemsets.width, rows)
        words = yield from self._bitmaps(narrowed=itemsets.narrowed)
        return counts.itemsets(itemsets.table, itemsets.width, words)

    def closures(self, itemsets: Itemsets) -> Steps[str]:
        words = yield from self._bitmaps(narrowed=False)
        return counts.closures(itemsets.table, itemsets.width, words)

    def occurrences(self, *, narrowed: bool) -> Steps[str]:
        label = "list each group's frequent items"
        yield from self._once(label, counts.occurrences(self._encoding), "occurrences")
        return counts.searched(self._encoding, narrowed=narrowed)

    def _bitmaps(self, *, narrowed: bool) -> Steps[str]:
        rows = yield from self.occurrences(narrowed=narrowed)
        name = "anchored_bitmaps" if narrowed else "bitmaps"
        yield from self._once("pack each item's groups into bits", counts.bitmaps(rows), name)
        return self._encoding.table(name)

    def _once(self, label: str, select: str, name: str) -> Steps[None]:
        if name not in self._made:
            self._made.add(name)
            yield Create(label, select, self._encoding.table(name))
