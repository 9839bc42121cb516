"""Counts in DuckDB: there is nothing to load or compile, and every step can be exported."""

from collections.abc import Callable
from typing import NoReturn

from minerule_sql.binder.query import Role
from minerule_sql.engines.apriori import counts, levels
from minerule_sql.engines.apriori.counter import Itemsets, Level
from minerule_sql.planner.plan import Encoding
from minerule_sql.sql_text import listed, union
from minerule_sql.steps import Create, Steps


def candidates_of(encoding: Encoding, level: Level) -> Itemsets:
    table = levels.spelled_out(encoding, level.k)
    return Itemsets(table, level.k, level.candidates, level.projected)


class SqlCounter:
    is_compiled = False

    def __init__(self, encoding: Encoding, single_sides: frozenset[Role] = frozenset()) -> None:
        """`single_sides` are the tagged sides that never have two items."""
        self._encoding = encoding
        self._single_sides = single_sides
        self._made: set[str] = set()

    def would_read_source(self, rows: Callable[[], Steps[int]]) -> Steps[bool]:
        yield from ()
        return False

    def read_source(self) -> NoReturn:
        raise AssertionError("it counts from the stored source")

    def count_codes(self, rows: int, last_code: int) -> Steps[str]:
        yield from ()
        return counts.code_counts(self._encoding)

    def restart(self) -> None:
        self._made.clear()

    def keep_frequent(self, level: Level) -> Steps[int | None]:
        encoding, k = self._encoding, level.k
        if k == 2:
            rows = yield from self._rows(projected=level.projected)
            roles = (role for role in ("body", "head") if role not in self._single_sides)
            counted = counts.pairs(encoding, rows, [str(role == "head") for role in roles])
            counted = level.admitted(counted) if level.admitted else counted
        else:
            counted = yield from self.count_itemsets(candidates_of(encoding, level))
        select = levels.frequent(
            encoding, k, counted, level.carried, only_generators=level.only_generators
        )
        found: int | None = yield Create(
            "count, and keep the frequent", select, levels.level(encoding, k), level=k
        )
        return found

    def combine_levels(self, depth: int, carried: tuple[str, ...]) -> Steps[None]:
        columns, encoding = listed(levels.COLUMNS, carried), self._encoding
        selects = (
            f"SELECT {columns} FROM {levels.level(encoding, k)}" for k in range(1, depth + 1)
        )
        yield Create("combine the levels", union(selects), encoding.table("itemsets"))

    def count_itemsets(self, itemsets: Itemsets) -> Steps[str]:
        if self._encoding.source.relates_sides:
            rows = yield from self._rows(projected=itemsets.projected)
            return counts.related_itemsets(self._encoding, itemsets.table, itemsets.width, rows)
        words = yield from self._bitmaps(projected=itemsets.projected)
        return counts.itemsets(itemsets.table, itemsets.width, words)

    def closures(self, itemsets: Itemsets) -> Steps[str]:
        words = yield from self._bitmaps(projected=False)
        return counts.closures(itemsets.table, itemsets.width, words)

    def occurrences(self, *, projected: bool) -> Steps[str]:
        label = "list each group's frequent items"
        yield from self._once(label, counts.occurrences(self._encoding), "occurrences")
        return counts.searched(self._encoding, projected=projected)

    def _rows(self, *, projected: bool) -> Steps[str]:
        if self._encoding.source.link:
            yield from self._once("link each group's items", counts.links(self._encoding), "links")
        return (yield from self.occurrences(projected=projected))

    def _bitmaps(self, *, projected: bool) -> Steps[str]:
        rows = yield from self.occurrences(projected=projected)
        name = "required_bitmaps" if projected else "bitmaps"
        yield from self._once("pack each item's groups into bits", counts.bitmaps(rows), name)
        return self._encoding.table(name)

    def _once(self, label: str, select: str, name: str) -> Steps[None]:
        if name not in self._made:
            self._made.add(name)
            yield Create(label, select, self._encoding.table(name))
