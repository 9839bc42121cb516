"""Sums amounts over the rows that give a set's items, in the groups that hold the whole set.

Each sum keeps its rounding error beside it (Knuth's TwoSum). Sums of whole numbers are then exact,
and others do not depend on the order of the rows.
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from minerule_sql.kernel.arrays import Array, joined, to_arrow, to_numpy
from minerule_sql.kernel.compiling import ONE, compiled, index
from minerule_sql.kernel.insertions import Lists
from minerule_sql.kernel.instructions import bit_count
from minerule_sql.kernel.numbering import Numbering
from minerule_sql.workers import Workers

LIMB_BITS = 32
_BLOCK_WORDS = 2**22  # of all the items' bitmaps, for the groups that are summed at one time
_VISITS_PER_TASK = 2**24


class _Holders(NamedTuple):
    """A holder is an item in a group. They are numbered in the order of their bits."""

    bits: Array  # by item and word
    ranks: Array  # by the same: the number of that word's first holder
    words: Lists  # each item's words that are not empty
    firsts: Array  # by holder: the first of its coded rows
    nexts: Array  # by coded row: the holder's next, or -1
    rows: Array  # by coded row


def limbs(values: pa.ChunkedArray) -> list[Array]:
    """A column as doubles. A decimal loses its point, and is cut up if a double cannot hold it."""
    if values.type == pa.float64():
        return [to_numpy(values)]
    whole = values.combine_chunks()
    words = np.frombuffer(whole.buffers()[1] or b"", np.int64, 2 * len(whole), 16 * whole.offset)
    words = words.reshape(-1, 2) * known(values)[:, None] if whole.null_count else words
    low, high = words.reshape(-1, 2).T
    if np.array_equal(low >> 52, high) and np.array_equal(low >> 63, high):
        return [low]
    return [*words.view(np.uint32).reshape(-1, 4).T[:3], high >> LIMB_BITS]


def known(values: pa.ChunkedArray) -> Array:
    return to_numpy(values.is_valid())


def sum_sets(
    coded: list[list[Array]],
    columns: list[Array],
    item_of: Array,
    sets: Lists,
    is_shared: bool,
    workers: Workers,
) -> Array:
    """By set and column, the sum and its error.

    `item_of` gives each code's item, or 0. A row `is_shared` if it may give several items.
    """
    count = len(sets.starts) - 1
    sums = np.zeros((count, len(columns), 2))
    if not count:
        return sums
    gids, codes, rows = (joined(list(column)) for column in zip(*coded, strict=True))
    is_used = np.bincount(sets.values, minlength=item_of.max() + 1) > 0
    slots = np.where(is_used, np.cumsum(is_used) - 1, -1).astype(np.int32)
    sets, width = Lists(sets.starts, slots[sets.values]), int(is_used.sum())
    groups = Numbering().number(pa.chunked_array([to_arrow(gids)]))
    items, amounts = slots[item_of].take(codes), np.array(columns, np.float64)
    stop, step = int(groups.max(initial=0)) + 1, 64 * max(1, _BLOCK_WORDS // width)
    tasks = min(count, max(workers.threads, count * min(stop, step) // _VISITS_PER_TASK))
    for low in range(0, stop, step):
        held = _list_holders(groups, items, rows, low, min(stop, low + step), width)
        workers.map(
            lambda first, held=held: _add(first, tasks, sets, held, amounts, is_shared, sums),  # type: ignore[misc]
            range(tasks),
        )
    return sums


@compiled
def _list_holders(
    groups: Array, items: Array, rows: Array, low: int, stop: int, width: int
) -> _Holders:
    """Of the groups from `low` up to `stop`."""
    bits = np.zeros((width, (stop - low + 63) // 64), np.uint64)
    for at in range(len(groups)):
        if items[at] >= 0 and low <= groups[at] < stop:
            bit = index(groups[at] - low)
            bits[items[at], bit >> index(6)] |= ONE << (bit & index(63))
    ranks, words = np.empty(bits.shape, np.int32), np.empty(bits.size, np.int32)
    starts, holders = np.zeros(width + 1, np.int64), 0
    for item in range(width):
        starts[item + 1] = starts[item]
        for word in range(bits.shape[1]):
            ranks[item, word], words[starts[item + 1]] = holders, word
            holders += bit_count(bits[item, word])
            starts[item + 1] += bits[item, word] != 0
    firsts, nexts = np.full(holders, -1, np.int32), np.empty(len(groups), np.int32)
    for at in range(len(groups)):
        if items[at] >= 0 and low <= groups[at] < stop:
            bit = index(groups[at] - low)
            before = bits[items[at], bit >> index(6)] & (ONE << (bit & index(63))) - ONE
            holder = ranks[items[at], bit >> index(6)] + bit_count(before)
            nexts[at], firsts[holder] = firsts[holder], at
    return _Holders(bits, ranks, Lists(starts, words), firsts, nexts, rows)


@compiled
def _add(
    first: int, step: int, sets: Lists, held: _Holders, amounts: Array, is_shared: bool, sums: Array
) -> None:
    """Takes every `step`-th set. A set's first item is its rarest."""
    bits, ranks, words, firsts, nexts, rows = held
    counted_for = np.zeros(amounts.shape[1] if is_shared else 0, np.int32)
    found, shared = np.empty(len(rows), np.int32), np.empty(bits.shape[1], np.uint64)
    places = np.empty(bits.shape[1], np.uint32)
    for number in range(first, len(sums), step):
        start, stop, size, count = sets.starts[number], sets.starts[number + 1], 0, 0
        root = sets.values[start]
        for at in range(words.starts[root], words.starts[root + 1]):
            word, common = index(words.values[at]), ~index(0)
            for member in range(start, stop):
                common &= bits[index(sets.values[member]), word]
            places[count], shared[count] = word, common
            count += common != 0
        for member in range(start, stop):
            item = index(sets.values[member])
            for at in range(count):
                common, own, rank = shared[at], bits[item, places[at]], ranks[item, places[at]]
                while common:
                    coded = firsts[index(rank + bit_count(own & ~common & (common - ONE)))]
                    common &= common - ONE
                    while coded >= 0:
                        row, coded = rows[index(coded)], nexts[index(coded)]
                        found[index(size)] = row
                        if is_shared:
                            size -= counted_for[row] == number + 1
                            counted_for[row] = number + 1
                        size += 1
        for column in range(len(amounts)):
            total, error = sums[number, column, 0], sums[number, column, 1]
            for at in range(size):
                amount = amounts[column, index(found[at])]
                rounded = total + amount
                taken = rounded - total
                total, error = rounded, error + ((total - (rounded - taken)) + (amount - taken))
            sums[number, column, 0], sums[number, column, 1] = total, error
