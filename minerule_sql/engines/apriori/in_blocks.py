"""The compiled counter: reads groups and candidates from DuckDB, and hands back counts as Arrow."""

from collections.abc import Callable, Iterable
from functools import partial

import numpy as np
import pyarrow as pa

from minerule_sql.binder.query import Role
from minerule_sql.encode.dictionary import coded_rows
from minerule_sql.engines.apriori import levels
from minerule_sql.engines.apriori.counter import Itemsets, Level, SourceFacts
from minerule_sql.kernel.compiling import Array
from minerule_sql.kernel.groups import Groups, Items
from minerule_sql.kernel.levels import Levels
from minerule_sql.kernel.relations import Sides
from minerule_sql.kernel.stream_encoder import StreamEncoder
from minerule_sql.planner.plan import Encoding
from minerule_sql.sql_text import listed, numbered
from minerule_sql.steps import Compute, Drop, Read, Steps, Stream
from minerule_sql.workers import Workers

_IN_KERNEL = "-- in the compiled kernel"
_MOST_KEYED_ROWS = 5_000_000
_CELLS_AT_ONCE, _FEWEST_ROWS = 2**22, 2**15


class KernelCounter:
    is_compiled = True
    _groups: Groups

    def __init__(self, encoding: Encoding, single_sides: frozenset[Role], workers: Workers) -> None:
        self._encoding = encoding
        self._single_sides = single_sides
        self._workers = workers
        self._items: Items | None = None
        self._required: Array | None = None
        self._levels: Levels | None = None

    def would_read_source(self, rows: Callable[[], Steps[int]]) -> Steps[bool]:
        """Text keys are all held in memory, so DuckDB gets them if they may be many."""
        return self._encoding.numbering != "table" or (yield from rows()) < _MOST_KEYED_ROWS

    def read_source(self) -> Steps[SourceFacts]:
        encoding, intake = self._encoding, StreamEncoder(self._encoding, self._workers)
        yield from self._workers.read_settings()
        groups = self._groups = self._new_groups()

        def load(pieces: Iterable[pa.Table]) -> None:
            groups.load_rows(intake.coded(pieces), places=0)

        source, cells = encoding.source, len(encoding.source.elements["body"].cells)
        rows = max(_FEWEST_ROWS, _CELLS_AT_ONCE // cells) if cells else None
        yield Stream("stream the source to the kernel", source.streamed, load, rows)
        values = encoding.table("values" if cells else "dictionary")
        yield Compute("list the values", _IN_KERNEL, intake.values, values)
        count = partial(self._code_counts, intake.last_code)
        yield Compute("count the items", _IN_KERNEL, count, encoding.table("C1"), level=1)
        return SourceFacts(intake.rows_without_key, groups.largest // (1 + encoding.tagged))

    def count_codes(self, rows: int, last_code: int) -> Steps[str]:
        yield from self._workers.read_settings()
        yield from self._load_groups()
        return (yield from self._compute("count items", partial(self._code_counts, last_code), 1))

    def _code_counts(self, last_code: int) -> pa.Table:
        counts = self._groups.count_codes(last_code)
        codes = np.flatnonzero(counts)
        return pa.table({"code": codes.astype(np.int32), "count": counts[codes]})

    def restart(self) -> None:
        self._items = self._required = self._levels = None

    def keep_frequent(self, level: Level) -> Steps[int | None]:
        k, name = level.k, levels.level(self._encoding, level.k)
        items = yield from self._read_items()
        known = yield from self._read_levels(k - 1, level.carried)
        required = yield from self._read_required(items, projected=level.projected)
        if k == 2:
            candidates = yield from self._count_pairs(items, known.last_ids(), required, level)
        else:
            select = f"FROM {self._encoding.table(f'C{k}')}"
            candidates = yield Read("hand the candidates to the kernel", select, numbers=True)

        def keep() -> pa.Table:
            ordered, matrix = known.in_order(candidates)
            if k == 2:
                counts = ordered["count"].to_numpy()
            else:
                counts = self._groups.count_itemsets(items, matrix, required)
            least = items.min_counts
            return known.keep(ordered, matrix, counts, least, generators=level.only_generators)

        yield Drop(name)  # an earlier search may have counted in SQL
        return len((yield Compute("count, and keep the frequent", _IN_KERNEL, keep, name, level=k)))

    def combine_levels(self, depth: int, carried: tuple[str, ...]) -> Steps[pa.Table]:
        known, name = (
            (yield from self._read_levels(depth, carried)),
            self._encoding.table("itemsets"),
        )
        yield Drop(name)
        return (yield Compute("combine the levels", _IN_KERNEL, known.table, name))

    def _count_pairs(
        self, items: Items, live: Array, required: Array | None, level: Level
    ) -> Steps[pa.Table]:
        def count() -> pa.Table:
            # Pairs that may not share a rule are only dropped later, so leave room for them.
            most = 2 * self._encoding.max_patterns + len(items)
            first, second, counts = self._groups.count_pairs(
                items, _mask(live, items), required, most
            ).T
            ids = {"prefix": first.astype(np.int32), "item": second.astype(np.int32)}
            return pa.table({**ids, "count": counts})

        if not level.admitted:
            return (yield Compute("count pairs", _IN_KERNEL, count))
        counted = yield from self._compute("count pairs", count, None)
        return (
            yield Read("keep the pairs that may share a rule", f"FROM {level.admitted(counted)}")
        )

    def _read_levels(self, depth: int, carried: tuple[str, ...]) -> Steps[Levels]:
        """Level 1 is always SQL's, and so are those from before the kernel took over."""
        items = yield from self._read_items()
        if self._levels is None:
            self._levels = Levels(items.parts, carried)
        for k in range(len(self._levels) + 1, depth + 1):
            table = levels.level(self._encoding, k)
            select = f"SELECT {listed(levels.COLUMNS, carried)} FROM {table} ORDER BY id ASC"
            self._levels.adopt((yield Read(f"hand L{k} to the kernel", select)))
        return self._levels

    def count_itemsets(self, itemsets: Itemsets) -> Steps[str]:
        items = yield from self._read_items()
        required = yield from self._read_required(items, projected=itemsets.projected)
        table = yield Read("hand the itemsets to the kernel", f"FROM {itemsets.table}")

        def count() -> pa.Table:
            matrix = _matrix(table, itemsets.width)
            counts = self._groups.count_itemsets(items, matrix, required)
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

    def _new_groups(self) -> Groups:
        """SparkCounter overrides this, and answers each public method of Groups from shards."""
        return Groups(self._workers, related=self._encoding.source.relates_sides)

    def _load_groups(self) -> Steps[None]:
        encoding, source = self._encoding, self._encoding.source
        self._groups = self._new_groups()
        places = 2 if source.link else 1 if source.clusters else 0
        load = partial(self._groups.load_rows, places=places)
        yield Stream("stream the coded rows to the kernel", coded_rows(encoding), load)
        if places and encoding.tagged:
            table = encoding.table("link_class_runs" if source.link else "cluster_runs")
            select = f"SELECT gid, place, first, last, bits FROM {table}"
            yield Stream("stream the partners to the kernel", select, self._groups.load_runs)

    def _compute(self, label: str, work: Callable[[], pa.Table], level: int | None) -> Steps[str]:
        name = self._encoding.table("counted")
        yield Compute(label, _IN_KERNEL, work, name, level=level)
        return name

    def _read_items(self) -> Steps[Items]:
        if self._items is None:
            columns = "id, code, part, min_count, is_head, base_item"
            select = f"SELECT {columns} FROM {self._encoding.table('items')}"
            self._items = self._by_id(
                (yield Read("hand the items to the kernel", select, numbers=True))
            )
            self._groups.restart()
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
        base_items, opposites = column("base_item", np.int32), np.zeros(len(parts), np.int32)
        if self._encoding.source.relates_sides:
            sums = np.bincount(
                base_items, np.arange(len(base_items))
            )  # a base item is at most two items
            opposites = (sums[base_items] - np.arange(len(base_items))).astype(np.int32)
        lone_side = np.where(is_head, head_side, body_side).astype(np.int8)
        return Items(
            column("code", np.int32),
            parts,
            np.searchsorted(parts, parts, side="right"),
            column("min_count", np.int64),
            Sides(is_head, opposites, lone_side, bool(self._encoding.source.link)),
        )

    def _read_required(self, items: Items, *, projected: bool) -> Steps[Array | None]:
        if projected and self._required is None:
            select = f"SELECT id FROM {self._encoding.table('required')}"
            table = yield Read("hand the required to the kernel", select, numbers=True)
            self._required = _mask(table["id"].to_numpy(), items)
        return self._required if projected else None


def _mask(ids: Array, items: Items) -> Array:
    is_member = np.zeros(len(items), np.bool_)
    is_member[ids] = True
    return is_member


def _matrix(table: pa.Table, width: int) -> Array:
    matrix = np.empty((len(table), width), np.int32)
    first = 0
    for batch in table.select(numbered("item", width)).to_batches(8192):  # a piece stays in cache
        for at, column in enumerate(batch.columns):
            matrix[first : first + len(batch), at] = column.to_numpy()
        first += len(batch)
    return matrix
