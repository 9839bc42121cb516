"""Counts in the kernel, block by block: in this process, or on each of Spark's shards."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa

from minerule_sql.binder.query import Role
from minerule_sql.engines.apriori.counter import Candidates
from minerule_sql.kernel.arrays import Array, to_arrow, to_numpy, to_table
from minerule_sql.kernel.counting.items import COLUMNS, is_listed, read_items
from minerule_sql.kernel.counting.store import GroupStore, Items, TooManyPairsError
from minerule_sql.runtime.limits import too_many
from minerule_sql.runtime.run import Run
from minerule_sql.sql_text import numbered
from minerule_sql.steps import IN_KERNEL, Compute, Read, Steps


class BlockCounter:
    def __init__(self, run: Run, groups: GroupStore, single_sides: frozenset[Role]) -> None:
        self._run = run
        self._groups = groups
        self._single_sides = single_sides
        self._items: Items | None = None
        self._required: Array | None = None

    def count_pairs(self, *, projected: bool) -> Steps[str]:
        items, required = yield from self._read_items(projected=projected)
        live, limit = (yield from self._read_ids("L1", items)), self._run.encoding.max_patterns

        def count() -> pa.Table:
            try:  # pairs that may not share a rule are only dropped later, so leave room for them
                pairs = self._groups.count_pairs(items, live, required, 2 * limit + len(items))
            except TooManyPairsError:
                raise too_many(self._run, f"Level 2 has over {limit:,} frequent pairs") from None
            first, second = pairs[:, :2].T.astype(np.int32)
            return to_table({"item1": first, "item2": second, "count": pairs[:, 2]})

        return (yield from self._compute("count pairs", count, 2))

    def count_itemsets(self, candidates: Candidates) -> Steps[str]:
        items, required = yield from self._read_items(projected=candidates.projected)
        table = yield Read("hand the itemsets to the kernel", f"FROM {candidates.table}")

        def count() -> pa.Table:
            counts = self._groups.count_itemsets(items, _matrix(table, candidates.width), required)
            return table.append_column("count", to_arrow(counts))

        return (yield from self._compute("count itemsets", count, candidates.width))

    def closures(self, candidates: Candidates) -> Steps[str]:
        items, _ = yield from self._read_items(projected=False)
        table = yield Read("hand the generators to the kernel", f"FROM {candidates.table}")

        def close() -> pa.Table:
            order, starts, members = self._groups.closures(items, _matrix(table, candidates.width))
            lists = pa.LargeListArray.from_arrays(to_arrow(starts), to_arrow(members))
            kept = {name: to_numpy(table[name])[order] for name in ("part", "count")}
            return to_table({**kept, "items": lists})

        return (yield from self._compute("find closures", close, None))

    def _compute(self, label: str, work: Callable[[], pa.Table], level: int | None) -> Steps[str]:
        name = self._run.encoding.table("counted")
        yield Compute(label, IN_KERNEL, work, name, level=level)
        return name

    def _read_items(self, *, projected: bool) -> Steps[tuple[Items, Array | None]]:
        encoding = self._run.encoding
        if self._items is None:
            select = f"SELECT {COLUMNS} FROM {encoding.table('items')}"
            table = yield Read("hand the items to the kernel", select)
            self._items = read_items(table, self._single_sides, linked=bool(encoding.source.link))
        if projected and self._required is None:
            self._required = yield from self._read_ids("required", self._items)
        return self._items, self._required if projected else None

    def _read_ids(self, name: str, items: Items) -> Steps[Array]:
        select = f"SELECT id FROM {self._run.encoding.table(name)}"
        return is_listed((yield Read(f"hand the ids of {name} to the kernel", select)), items)


def _matrix(table: pa.Table, width: int) -> Array:
    return np.column_stack([to_numpy(table[name]) for name in numbered("item", width)])
