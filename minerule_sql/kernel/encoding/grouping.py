"""Brings each group's rows together, in whatever order they arrive.

A block holds its groups' values end to end: group g has `values[starts[g]:starts[g + 1]]`.
"""

from itertools import pairwise

import numpy as np

from minerule_sql.kernel.arrays import Array, frozen
from minerule_sql.kernel.compiling import ONE, SCRAMBLE, compiled, index
from minerule_sql.kernel.encoding.spill import SpillStore, Stored
from minerule_sql.workers import Workers

_BUCKET_BITS = 7
BUCKETS = 2**_BUCKET_BITS  # fixed, since the number of rows is known only after the last
_THREAD_ROWS = 2**16
_SCRAMBLE_AGAIN = np.uint64(0xC2B2AE3D27D4EB4F)


class Buckets:
    """Rows whose first column is a gid, dealt out so that a group's rows share a bucket."""

    def __init__(self, spill_store: SpillStore, dtypes: list[type]) -> None:
        self.spill_store = spill_store
        self.rows = 0
        self._dtypes = dtypes
        self._batches: list[tuple[Array, list[Stored]]] = []

    def add(self, columns: list[Array], workers: Workers) -> None:
        def deal(rows: slice) -> tuple[Array, list[Stored]]:
            own = [
                np.require(c[rows], dtype) for c, dtype in zip(columns, self._dtypes, strict=True)
            ]
            bounds, dealt = _dealt(own, BUCKETS, 0)
            narrow = dealt[0].astype(np.int32)  # most gids fit, and then a third less may spill
            dealt[0] = narrow if np.array_equal(narrow, dealt[0]) else dealt[0]
            return bounds, list(map(self.spill_store.put, dealt))

        size = len(columns[0])
        step = max(_THREAD_ROWS, size // workers.threads + 1)
        self._batches += workers.map(deal, [slice(at, at + step) for at in range(0, size, step)])
        self.rows += size

    def take(self, part: int, blocks: int) -> list[list[Array]]:
        """Each block's columns, for one of `min(blocks, BUCKETS)` parts. Both are powers of 2."""
        span = max(1, BUCKETS // blocks)
        columns: list[Array] = [
            np.concatenate(
                [np.empty(0, dtype)]
                + [
                    self.spill_store.get(stored[at], bounds[part * span], bounds[(part + 1) * span])
                    for bounds, stored in self._batches
                ]
            )
            for at, dtype in enumerate(self._dtypes)
        ]
        if blocks <= BUCKETS:
            return [columns]
        bounds, dealt = _dealt(columns, blocks // BUCKETS, _BUCKET_BITS)
        return [[column[start:stop] for column in dealt] for start, stop in pairwise(bounds)]


def _dealt(columns: list[Array], count: int, used_bits: int) -> tuple[Array, list[Array]]:
    columns = list(map(frozen, columns))
    places, bounds = sort_places(_route(columns[0], count, used_bits), count)
    return bounds, [_place(column, places) for column in columns]


@compiled
def sort_places(keys: Array, key_count: int) -> tuple[Array, Array]:
    """A counting sort: turns each key into its row's place, and gives where each key starts."""
    bounds = np.zeros(key_count + 2, np.int32)
    for row in range(len(keys)):
        bounds[index(keys[row] + 2)] += 1
    for key in range(key_count):
        bounds[key + 2] += bounds[key + 1]
    for row in range(len(keys)):
        own = index(keys[row] + 1)
        keys[row] = bounds[own]
        bounds[own] += 1
    return keys, bounds[:-1]


@compiled
def _route(gids: Array, count: int, used_bits: int) -> Array:
    buckets = np.empty(len(gids), np.int32)
    for row in range(len(gids)):
        scrambled = (np.uint64(gids[row]) * SCRAMBLE << np.uint64(used_bits)) >> np.uint64(32)
        buckets[row] = (scrambled * np.uint64(count)) >> np.uint64(32)
    return buckets


@compiled
def _place(column: Array, places: Array) -> Array:
    placed = np.empty(len(column), column.dtype)
    for row in range(len(column)):
        placed[index(places[row])] = column[row]
    return placed


@compiled
def _number_groups(gids: Array) -> tuple[Array, Array]:
    """Each row's group, numbered from 0, and each number's gid."""
    bits = 4
    while 1 << bits < 1.3 * len(gids):
        bits += 1
    slots = np.zeros(1 << bits, np.int32)
    numbers, known = np.empty(len(gids), np.int32), np.empty(len(gids) + 1, np.int64)
    count = number = 0
    for row in range(len(gids)):
        gid = gids[row]
        if row == 0 or gid != gids[row - 1]:
            slot = np.int64((np.uint64(gid) * _SCRAMBLE_AGAIN) >> np.uint64(64 - bits))
            while slots[slot] and known[slots[slot]] != gid:
                slot = (slot + 1) & ((1 << bits) - 1)
            if not slots[slot]:
                count += 1
                slots[slot], known[count] = count, gid
            number = slots[slot] - 1
        numbers[row] = number
    return numbers, known[1 : count + 1]


def group_rows(gids: Array, *columns: Array) -> tuple[Array, ...]:
    """The groups' gids, their starts, and the columns in the order of the groups."""
    numbers, known = _number_groups(frozen(gids))
    places, starts = sort_places(numbers, len(known))
    return known.copy(), starts, *(_place(frozen(column), places) for column in columns)


def group_runs(gids: Array, codes: Array) -> tuple[Array, ...] | None:
    """As `group_rows`, but None unless most rows have the gid of the row before."""
    starts = _run_starts(frozen(gids))
    if 2 * len(starts) > len(gids) + 2:
        return None
    firsts = gids[starts[:-1]]
    if np.all(firsts[:-1] < firsts[1:]) or len(_number_groups(frozen(firsts))[1]) == len(firsts):
        return firsts, starts, codes
    return group_rows(gids, codes)


@compiled
def _run_starts(gids: Array) -> Array:
    starts, runs = np.empty(len(gids) + 1, np.int32), index(1)
    starts[0] = 0
    for row in range(1, len(gids)):
        starts[runs] = row
        runs += index(gids[index(row)] != gids[index(row - 1)])
    starts[runs] = len(gids)
    return starts[: runs + ONE]


@compiled
def count_codes(starts: Array, codes: Array, counts: Array) -> int:
    """Adds each code's groups to `counts`, and all groups to code 0. Gives the largest's size."""
    last_group = np.zeros(len(counts), np.int32)
    before, largest = counts[0], 0
    for group in range(1, len(starts)):
        size, last_group[0] = 0, group
        for row in range(starts[group - 1], starts[group]):
            code = index(codes[index(row)])
            is_new = last_group[code] != group
            counts[code] += is_new
            size += is_new
            last_group[code] = group
        largest = max(largest, size)
    counts[0] = before + len(starts) - 1
    return largest


@compiled
def to_items(
    starts: Array, codes: Array, item_of: Array, is_required: Array
) -> tuple[Array, Array]:
    """Each group's items but 0, ascending and distinct; none if it holds no required item.

    Listing each item's groups, and then each group's items, sorts without comparing.
    """
    groups, item_count = len(starts) - 1, len(is_required)
    ends = np.zeros(item_count + 1, np.int32)
    last_group = np.zeros(item_count, np.int32)
    kept = np.empty(len(codes) + 1, np.int32)
    kept_starts = np.zeros(groups + 1, np.int32)
    size = index(0)
    for group in range(1, groups + 1):
        first, has_required = size, False
        for row in range(index(starts[group - 1]), index(starts[group])):
            own = index(item_of[index(codes[row])])
            kept[size] = own
            size += index((own > 0) & (last_group[own] != group))
            last_group[own] = group
            has_required |= is_required[own]
        size = size if has_required else first
        kept_starts[group] = size
    for row in range(size):
        ends[index(kept[row] + 1)] += 1
    for item in range(item_count):
        ends[item + 1] += ends[item]
    holders = np.empty(np.int64(size), np.int32)
    cursors = np.empty(groups, np.int32)
    for group in range(groups):
        cursors[group] = kept_starts[group]
        for row in range(index(kept_starts[group]), index(kept_starts[group + 1])):
            own = index(kept[row])
            holders[index(ends[own])] = group
            ends[own] += 1
    items = np.empty(len(holders), np.int32)
    for item in range(1, item_count):
        for at in range(index(ends[item - 1]), index(ends[item])):
            holder = index(holders[at])
            items[index(cursors[holder])] = item
            cursors[holder] += 1
    return kept_starts, items
