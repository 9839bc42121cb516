"""A set of whole groups, held in blocks, and the passes over them. It knows nothing of SQL."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import reduce
from itertools import chain, pairwise

import numpy as np
import pyarrow as pa

from minerule_sql.kernel.arrays import Array, joined, to_numpy
from minerule_sql.kernel.counting import bitmaps, closures, pairs
from minerule_sql.kernel.counting.relations import (
    BY_RUNS,
    Related,
    Relations,
    new_scratch,
    relate,
)
from minerule_sql.kernel.counting.store import Columns, Items, TooManyPairsError
from minerule_sql.kernel.encoding import grouping, ranks
from minerule_sql.kernel.encoding.grouping import Buckets
from minerule_sql.kernel.encoding.spill import Blocks, SpillStore
from minerule_sql.workers import Workers

BLOCK_ROWS = 400_000  # a block and its index then stay in a core's cache
_FEW_ROWS = 2**22
_THREAD_ROWS = 10_000  # fewer are not worth a thread of their own
_SPILL_BYTES = 2**26  # past this, the system's file cache serves nearly as well
_PAIR_CELLS = 2**23
_BITMAP_BYTES_PER_ROW = 32
_RUN_TYPES: list[type] = [np.int64, np.int32, np.int32, np.int32, np.uint64]


@dataclass(frozen=True)
class _Focus:
    """What the working blocks still hold."""

    is_live: Array
    projected: bool


@dataclass(frozen=True)
class _Projection:
    partners: tuple[Array, Array]
    projected: bool
    blocks: Blocks


class Groups:
    """A `GroupStore` in this process."""

    def __init__(self, workers: Workers, *, related: bool) -> None:
        self._workers = workers
        self._related = related
        self._gap = BY_RUNS
        self._count = 0
        self.last_code = 0
        self.largest = 0  # the most codes in one group, once they are counted
        self._coded = self._runs = self._working = Blocks(0, self._spill_store())
        self._focus: _Focus | None = None
        self._projection: _Projection | None = None
        self._stop = np.frombuffer(workers.stop, np.uint8)

    def load_rows(self, batches: Iterable[Columns], *, places: int) -> None:
        """Takes (gid, code) with so many of (cluster, link class)."""
        dtypes: list[type] = [np.int64, *[np.int32] * (1 + places)]
        pieces = map(_columns, batches)
        first, size = [], 0
        while not places and size <= _FEW_ROWS and (piece := next(pieces, None)):
            first.append(piece)
            size += len(piece[0])
        if 0 < size <= _FEW_ROWS and self._load_whole(first):
            return
        rows = self._buckets(dtypes, chain(first, pieces))
        self._count = self._block_count(rows.rows)
        self._coded = self._blocks(rows, grouping.group_rows)
        if places:
            self.load_runs(())

    def load_keyed_rows(self, batches: Iterable[pa.Table], operator: str, *, linked: bool) -> None:
        """Takes (gid, code, key, has_key), where `body key operator head key` pairs the sides."""

        def columns(batch: pa.Table) -> list[Array]:
            gids, codes, keys, has_key = batch.columns
            keys = ranks.sortable(keys, descending=operator.startswith(">"))
            return [to_numpy(gids), to_numpy(codes), keys, to_numpy(has_key)]

        def ranked(*rows: Array) -> tuple[Array, ...]:
            gids, starts, codes, keys, has_key = grouping.group_rows(*rows)
            clusters = [np.zeros_like(codes)] * linked
            return gids, starts, codes, *clusters, ranks.ranks_in_groups(starts, keys, has_key)

        rows = self._buckets([np.int64, np.int32, np.int64, np.bool_], map(columns, batches))
        self._count, self._gap = self._block_count(rows.rows), int(not operator.endswith("="))
        self._coded = self._blocks(rows, ranked)
        self.load_runs(())

    def _load_whole(self, pieces: list[list[Array]]) -> bool:
        """Most sources list a group's rows together, and then blocks are just slices of them."""
        gids, codes = (joined(list(column)) for column in zip(*pieces, strict=True))
        grouped = grouping.group_runs(np.require(gids, np.int64), np.require(codes, np.int32, "W"))
        if not grouped:
            return False
        gids, starts, codes = grouped
        self._count = self._block_count(len(codes))
        self._coded = Blocks(self._count, self._spill_store())
        cuts = np.searchsorted(starts, np.arange(self._count + 1) * len(codes) // self._count)
        for block, (low, high) in enumerate(pairwise(cuts)):
            own = starts[low : high + 1]
            self._coded[block] = gids[low:high], own - own[0], codes[own[0] : own[-1]]
        return True

    def _block_count(self, rows: int) -> int:
        threads = min(self._workers.threads, rows // _THREAD_ROWS)
        return 1 << (max(1, threads, rows // BLOCK_ROWS) - 1).bit_length()

    def load_runs(self, batches: Iterable[Columns]) -> None:
        """Takes (gid, place, first, last, bits)."""
        self._runs = self._blocks(
            self._buckets(_RUN_TYPES, map(_columns, batches)), lambda *columns: columns
        )

    def restart(self) -> None:
        self._focus = self._projection = None

    def count_codes(self, last_code: int) -> Array:
        self.last_code = last_code

        def count(blocks: range) -> tuple[Array, int]:
            counts, largest = np.zeros(last_code + 1, np.int64), 0
            for block in blocks:
                self._workers.check()
                _, starts, codes, *_ = self._coded[block]
                largest = max(largest, grouping.count_codes(starts, codes, counts))
            return counts, largest

        found = self._workers.map(count, self._workers.shares(self._count))
        self.largest = max(largest for _, largest in found)
        return reduce(np.add, (counts for counts, _ in found))

    def item_lists(
        self, items: Items, is_live: Array, required: Array | None
    ) -> list[tuple[Array, Array]]:
        """For each block, where its groups start, and their live items in ascending order."""
        self._focus_on(items, is_live, required)
        return [
            (starts, members)
            for starts, members in map(self._working.__getitem__, range(self._count))
        ]

    def count_pairs(self, items: Items, is_live: Array, required: Array | None, most: int) -> Array:
        self._focus_on(items, is_live, required)
        work = reduce(np.add, self._workers.map(self._pair_work, self._workers.shares(self._count)))
        widths = items.partition_ends - np.arange(len(items)) - 1
        is_dense, sizes = widths <= work, np.minimum(widths, work)
        totals: list[int] = []
        sides = items.sides._replace(gap=self._gap)

        def count(tile: tuple[int, int]) -> Array:
            if sum(totals) > most:
                raise TooManyPairsError
            rows, row_starts = pairs.new_rows(*tile, is_dense, sizes)
            for block in range(self._count):
                starts, members, *related = self._working[block]
                if related:
                    relations = Relations(*related)
                    pairs.add_related_pairs(starts, members, relations, sides, rows, self._stop)
                else:
                    pairs.add_pairs(starts, members, rows, self._stop)
            found = np.empty((min(most, len(rows.cells)), 3), np.int64)
            size = pairs.frequent_pairs(rows, row_starts, items.min_counts, items.sides.lone, found)
            totals.append(size)
            return found[:size].copy()

        found = self._workers.map(count, self._tiles(work, sizes))
        if sum(totals) > most:
            raise TooManyPairsError
        return np.concatenate(found)

    def count_itemsets(self, items: Items, itemsets: Array, required: Array | None) -> Array:
        order, root_starts = bitmaps.by_root(itemsets, len(items))
        slots = np.empty((len(itemsets), max(1, itemsets.shape[1] - 1)), np.int32)
        known = self._projection
        if not (
            known
            and known.projected == (required is not None)
            and bitmaps.to_slots(itemsets, order, root_starts, *known.partners, slots)
        ):
            known = self._new_projection(items, itemsets, order, root_starts, required)
            bitmaps.to_slots(itemsets, order, root_starts, *known.partners, slots)
        ordered = itemsets[order] if self._related else itemsets
        sides = items.sides._replace(gap=self._gap)

        def count(blocks: range) -> Array:
            counts = np.zeros(len(itemsets), np.int64)
            for block in blocks:
                self._workers.check()
                bounds, word_starts, bits, holders = self._projected(known, block)
                related = None
                if self._related:
                    starts, members, *arrays = self._working[block]
                    relations = Relations(*arrays)
                    scratch = new_scratch(relations)
                    related = Related(ordered, holders, starts, members, relations, sides, scratch)
                bitmaps.add_counts(
                    slots, root_starts, bounds, word_starts, bits, related, counts, self._stop
                )
            return counts

        counts = np.empty(len(itemsets), np.int64)
        counts[order] = reduce(np.add, self._workers.map(count, self._workers.shares(self._count)))
        return counts

    def _new_projection(
        self,
        items: Items,
        itemsets: Array,
        order: Array,
        root_starts: Array,
        required: Array | None,
    ) -> _Projection:
        partner_starts, partners = bitmaps.list_partners(itemsets, order, root_starts)
        is_live = np.diff(root_starts) > 0
        is_live[partners] = True
        self._focus_on(items, is_live, required)
        blocks = Blocks(self._count, self._spill_store())
        self._projection = _Projection(
            (partner_starts, partners.copy()), required is not None, blocks
        )
        return self._projection

    def _projected(self, projection: _Projection, block: int) -> tuple[Array, ...]:
        """A block's bitmaps are kept, unless they take far more room than its rows."""
        if kept := projection.blocks[block]:
            return kept
        starts, members, *_ = self._working[block]
        *arrays, holders = bitmaps.project(starts, members, *projection.partners, self._stop)
        made = *arrays, holders if self._related else holders[:0].copy()
        if arrays[2].nbytes <= _BITMAP_BYTES_PER_ROW * max(len(members), BLOCK_ROWS):
            projection.blocks[block] = made
        return made

    def closures(self, items: Items, itemsets: Array) -> tuple[Array, Array, Array]:
        self._focus_on(items, np.arange(len(items)) > 0, None)
        order, root_starts = bitmaps.by_root(itemsets, len(items))

        def merge(one: tuple[Array, Array], other: tuple[Array, Array]) -> tuple[Array, Array]:
            self._workers.check()
            return closures.intersect(*one, *other)

        def close(blocks: range) -> tuple[Array, Array]:
            found = (
                closures.closures(starts, members, itemsets, order, root_starts, self._stop)
                for starts, members in (self._working[block] for block in blocks)
            )
            return reduce(merge, found)

        return order, *reduce(merge, self._workers.map(close, self._workers.shares(self._count)))

    def _spill_store(self) -> SpillStore:
        spill_store = SpillStore(
            min(_SPILL_BYTES, self._workers.memory // 8), self._workers.spill_folder
        )
        self._workers.resources.callback(spill_store.close)
        return spill_store

    def _buckets(self, dtypes: list[type], pieces: Iterable[list[Array]]) -> Buckets:
        buckets = Buckets(self._spill_store(), dtypes)
        for columns in pieces:
            buckets.add(columns, self._workers)
        return buckets

    def _blocks(self, rows: Buckets, make: Callable[..., tuple[Array, ...]]) -> Blocks:
        blocks = Blocks(self._count, self._spill_store())

        def fill(part: int) -> None:
            taken = rows.take(part, self._count)
            for block, columns in enumerate(taken, part * len(taken)):
                blocks[block] = make(*columns)

        self._workers.map(fill, range(min(self._count, grouping.BUCKETS)))
        rows.spill_store.close()
        return blocks

    def _focus_on(self, items: Items, is_live: Array, required: Array | None) -> None:
        """Makes working blocks of the live items, in the groups that hold a required one."""
        last, projected = self._focus, required is not None
        if last and last.projected == projected and not np.any(is_live & ~last.is_live):
            return
        is_live = is_live if required is None else is_live | required
        item_of = np.zeros(self.last_code + 1, np.int32)
        item_of[items.codes[is_live]] = np.flatnonzero(is_live)
        self._working.spill_store.close()
        self._working, self._projection = Blocks(self._count, self._spill_store()), None

        def prepare(block: int) -> None:
            is_required = is_live if required is None else required
            self._working[block] = self._recoded(block, item_of, is_required)

        self._workers.map(prepare, range(self._count))
        self._focus = _Focus(is_live, projected)

    def _recoded(self, block: int, item_of: Array, is_required: Array) -> tuple[Array, ...]:
        gids, row_starts, codes, *places = self._coded[block]
        starts, members = grouping.to_items(row_starts, codes, item_of, is_required)
        if not places:
            return starts, members
        rows = row_starts, item_of[codes], starts, members, len(is_required)
        return starts, members, *relate(gids, rows, places, list(self._runs[block]))

    def _pair_work(self, blocks: range) -> Array:
        assert self._focus
        work = np.zeros(len(self._focus.is_live), np.int64)
        for block in blocks:
            starts, members, *_ = self._working[block]
            pairs.add_pair_work(starts, members, work)
        return work

    def _tiles(self, work: Array, sizes: Array) -> list[tuple[int, int]]:
        """Ranges of first items: one for each thread, and more if their rows need too much room."""
        threads = self._workers.threads
        cells = max(2**16, min(_PAIR_CELLS, self._workers.memory // (32 * threads)))
        effort = np.cumsum(work + sizes)
        shares = np.searchsorted(effort, np.linspace(0, effort[-1], threads + 1)[1:-1])
        room = np.cumsum(sizes)
        fulls = np.searchsorted(room, np.arange(cells, room[-1], cells))
        bounds = sorted({0, len(work), *shares.tolist(), *fulls.tolist()})
        return list(pairwise(bounds))


def _columns(batch: Columns) -> list[Array]:
    return batch if isinstance(batch, list) else list(map(to_numpy, batch.columns))
