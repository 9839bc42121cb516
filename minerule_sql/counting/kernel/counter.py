"""The compiled counter: reads groups and candidates from DuckDB, and hands back counts as Arrow."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pyarrow as pa

from minerule_sql.binder.query import Role
from minerule_sql.counting.counter import Itemsets
from minerule_sql.counting.kernel.compiling import Array
from minerule_sql.counting.kernel.groups import Groups, Items
from minerule_sql.counting.kernel.relations import Sides
from minerule_sql.counting.workers import Workers
from minerule_sql.planner.plan import Encoding
from minerule_sql.sql.dictionary import coded_rows
from minerule_sql.sql.text import numbered
from minerule_sql.steps import Compute, Drain, Read, Steps


class KernelCounter:
    is_compiled = True
    _groups: Groups

    def __init__(self, encoding: Encoding, single_sides: frozenset[Role], workers: Workers) -> None:
        self._encoding = encoding
        self._single_sides = single_sides
        self._workers = workers
        self._items: Items | None = None
        self._anchors: Array | None = None

    def count_codes(self, rows: int, last_code: int) -> Steps[str]:
        yield from self._workers.read_settings()
        yield from self._load_groups(rows, last_code)

        def count() -> pa.Table:
            counts = self._groups.count_codes()
            codes = np.flatnonzero(counts)
            return pa.table({"code": codes.astype(np.int32), "count": counts[codes]})

        return (yield from self._compute("count items", count, 1))

    def restart(self) -> None:
        self._items = self._anchors = None

    def count_pairs(self, *, narrowed: bool) -> Steps[str]:
        items = yield from self._read_items()
        is_live = yield from self._read_ids("L1", items)
        anchors = yield from self._read_anchors(items, narrowed=narrowed)

        def count() -> pa.Table:
            # Pairs that may not share a rule are only dropped later, so leave room for them.
            most = 2 * self._encoding.max_patterns + len(items)
            first, second, counts = self._groups.count_pairs(items, is_live, anchors, most).T
            ids = {"item1": first.astype(np.int32), "item2": second.astype(np.int32)}
            return pa.table({**ids, "count": counts})

        return (yield from self._compute("count pairs", count, 2))

    def count_itemsets(self, itemsets: Itemsets) -> Steps[str]:
        items = yield from self._read_items()
        anchors = yield from self._read_anchors(items, narrowed=itemsets.narrowed)
        table = yield Read("hand the itemsets to the kernel", f"FROM {itemsets.table}")

        def count() -> pa.Table:
            matrix = _matrix(table, itemsets.width)
            counts = self._groups.count_itemsets(items, matrix, itemsets.shortest, anchors)
            return table.append_column("count", pa.array(counts))

        return (yield from self._compute("count itemsets", count, itemsets.width))

    def closures(self, itemsets: Itemsets) -> Steps[str]:
        items = yield from self._read_items()
        table = yield Read("hand the generators to the kernel", f"FROM {itemsets.table}")

        def close() -> pa.Table:
            order, starts, members = self._groups.closures(items, _matrix(table, itemsets.width))
            lists = pa.LargeListArray.from_arrays(starts, members)
            return table.select(["part", "count"]).take(order).append_column("items", lists)

        return (yield from self._compute("find closures", close, None))

    def _load_groups(self, rows: int, last_code: int) -> Steps[None]:
        encoding, baskets = self._encoding, self._encoding.baskets
        self._groups = Groups(self._workers, rows, last_code, related=baskets.relates_sides)
        load = partial(self._groups.load_rows, clustered=bool(baskets.clusters))
        yield Drain("stream the coded rows to the kernel", coded_rows(encoding), load)
        if baskets.clusters and encoding.tagged and not baskets.link:
            select = f"SELECT gid, cluster, first, last FROM {encoding.table('partners')}"
            yield Drain(
                "stream the clusters' partners to the kernel", select, self._groups.load_runs
            )

    def _load_links(self) -> Steps[None]:
        key = "(body_item::BIGINT << 32) + head_item"
        select = f"SELECT gid, {key} AS key, unit FROM {self._encoding.table('links')}"
        yield Drain("stream the links to the kernel", select, self._groups.load_links)

    def _compute(self, label: str, work: Callable[[], pa.Table], level: int | None) -> Steps[str]:
        name = self._encoding.table("counted")
        yield Compute(label, "-- in the compiled kernel, block by block", work, name, level=level)
        return name

    def _read_items(self) -> Steps[Items]:
        if self._items is None:
            columns = "id, code, part, min_count, is_head, thing"
            select = f"SELECT {columns} FROM {self._encoding.table('items')}"
            self._items = self._by_id((yield Read("hand the items to the kernel", select)))
            self._groups.restart()
            if self._encoding.baskets.link:
                yield from self._load_links()
        return self._items

    def _by_id(self, table: pa.Table) -> Items:
        ids = table["id"].to_numpy()

        def column(name: str, dtype: type) -> Array:
            values: Array = np.zeros(len(ids) + 1, dtype)
            values[ids] = table[name].to_numpy()
            return values

        parts, is_head = column("part", np.int32), column("is_head", np.bool_)
        body_side, head_side = (
            number * (role in self._single_sides) for number, role in ((1, "body"), (2, "head"))
        )
        return Items(
            column("code", np.int32),
            np.searchsorted(parts, parts, side="right"),
            column("min_count", np.int64),
            np.where(is_head, head_side, body_side).astype(np.int8),
            Sides(is_head, column("thing", np.int32), bool(self._encoding.baskets.link)),
        )

    def _read_ids(self, name: str, items: Items) -> Steps[Array]:
        table = yield Read(
            f"hand {name} to the kernel", f"SELECT id FROM {self._encoding.table(name)}"
        )
        is_member = np.zeros(len(items), np.bool_)
        is_member[table["id"].to_numpy()] = True
        return is_member

    def _read_anchors(self, items: Items, *, narrowed: bool) -> Steps[Array | None]:
        if narrowed and self._anchors is None:
            self._anchors = yield from self._read_ids("anchors", items)
        return self._anchors if narrowed else None


def _matrix(table: pa.Table, width: int) -> Array:
    matrix = np.empty((len(table), width), np.int32)
    first = 0
    for batch in table.select(numbered("item", width)).to_batches(8192):  # a piece stays in cache
        for at, column in enumerate(batch.columns):
            matrix[first : first + len(batch), at] = column.to_numpy()
        first += len(batch)
    return matrix
