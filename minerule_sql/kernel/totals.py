"""Sums amounts over the rows that give a set's items, in the groups that hold the whole set.

Each sum keeps its rounding error beside it, so that the order of the rows has no say.
"""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from minerule_sql.kernel.arrays import Array, joined, to_arrow, to_numpy
from minerule_sql.kernel.compiling import ONE, borrowing, compiled, index, inner
from minerule_sql.kernel.given import Lists
from minerule_sql.kernel.instructions import bit_count, lowest_bit
from minerule_sql.kernel.numbering import Numbering
from minerule_sql.workers import Workers

# How many of a set's items one row may give: that says how the row is kept from counting twice.
AT_MOST_ONE, ALL, SOME = range(3)
LIMB_BITS = 16
_BLOCK_WORDS = 2**22  # of all the items' bitmaps, for the groups that are summed at one time
_VISITS_PER_TASK = 2**24


class _Holders(NamedTuple):
    """A holder is an item in a group. They are numbered in the order of their bits."""

    bits: Array  # by item and word
    ranks: Array  # by the same: the number of that word's first holder
    words: Lists  # each item's words that are not empty
    firsts: Array  # by holder: the first of its coded rows
    nexts: Array  # by coded row: the holder's next, or -1
    rows: Array  # by coded row: the source's row


def limbs(values: pa.ChunkedArray) -> list[Array]:
    """A decimal column loses its point, and is cut up if doubles could not sum it exactly."""
    if values.type == pa.float64():
        return [to_numpy(values)]
    whole = values.combine_chunks()
    words = np.frombuffer(whole.buffers()[1] or b"", np.int64, 2 * len(whole), 16 * whole.offset)
    words = words.reshape(-1, 2) * known(values)[:, None] if whole.null_count else words
    low, high = words.reshape(-1, 2).T
    if np.array_equal(low >> 63, high) and np.abs(units := low.astype(np.float64)).sum() < 2**52:
        return [units]
    return [*words.view(np.uint16).reshape(-1, 8).T[:7], high >> 64 - LIMB_BITS]


def known(values: pa.ChunkedArray) -> Array:
    return to_numpy(values.is_valid())


def sum_sets(
    coded: list[list[Array]],
    columns: list[Array],
    item_of: Array,
    sets: Lists,
    overlap: int,
    workers: Workers,
) -> Array:
    """Each column's sums, by set. `item_of` gives each code's item, or 0."""
    sums = np.zeros((sets.number, len(columns), 2))
    if not sets.number:
        return sums[..., 0].T
    gids, codes, rows = (joined(list(column)) for column in zip(*coded, strict=True))
    is_used = np.bincount(sets.values, minlength=item_of.max() + 1) > 0
    slots, width = np.where(is_used, np.cumsum(is_used) - 1, -1), int(is_used.sum())
    sets, items = sets.mapped(slots), slots[item_of].astype(np.int32).take(codes)
    groups = Numbering().number(pa.chunked_array([to_arrow(gids)]))
    stop, step = int(groups.max()) + 1, 64 * max(1, _BLOCK_WORDS // width)
    tasks = max(workers.threads, sets.number * min(stop, step) // _VISITS_PER_TASK)
    by_row = np.array(columns, np.float64)

    def add_block(low: int) -> None:
        held = _list_holders(
            groups, items, rows.astype(np.int32), low, min(stop, low + step), width
        )
        amounts = by_row if overlap == SOME else _by_holder(held, by_row)
        workers.map(
            lambda first: _add(first, tasks, sets, held, amounts, overlap, sums), range(tasks)
        )

    for low in range(0, stop, step):
        add_block(low)
    return (sums[..., 0] + np.nan_to_num(sums[..., 1])).T  # an infinite sum's error is NaN


@inner
def _plus(total: float, error: float, amount: float) -> tuple[float, float]:
    """Knuth's TwoSum."""
    rounded = total + amount
    taken = rounded - total
    return rounded, error + ((total - (rounded - taken)) + (amount - taken))


@borrowing
def _holder(bits: Array, ranks: Array, item: Any, bit: Any) -> Any:
    before = bits[item, bit >> index(6)] & (ONE << (bit & index(63))) - ONE
    return index(ranks[item, bit >> index(6)] + bit_count(before))


@compiled
def _list_holders(
    groups: Array, items: Array, rows: Array, low: int, stop: int, width: int
) -> _Holders:
    """Of the groups from `low` up to `stop`."""
    bits = np.zeros((width, (stop - low + 63) // 64), np.uint64)
    kept, size = np.empty(len(groups) + 1, np.uint32), 0
    for at in range(len(groups)):
        kept[index(size)] = at
        size += (items[at] >= 0) & (low <= groups[at]) & (groups[at] < stop)
    for at in kept[:size]:
        bit = index(groups[at] - low)
        bits[index(items[at]), bit >> index(6)] |= ONE << (bit & index(63))
    ranks, words = np.empty(bits.shape, np.int32), np.empty(bits.size + 1, np.int32)
    starts, holders, filled = np.zeros(width + 1, np.int64), 0, 0
    for item in range(width):
        for word in range(bits.shape[1]):
            ranks[item, word], words[index(filled)] = holders, word
            holders += bit_count(bits[item, word])
            filled += bits[item, word] != 0
        starts[item + 1] = filled
    firsts, nexts = np.full(holders, -1, np.int32), np.empty(len(groups), np.int32)
    for at in kept[:size]:
        holder = _holder(bits, ranks, index(items[at]), index(groups[at] - low))
        nexts[at], firsts[holder] = firsts[holder], at
    return _Holders(bits, ranks, Lists(starts, words), firsts, nexts, rows)


@compiled
def _by_holder(held: _Holders, by_row: Array) -> Array:
    amounts = np.empty((len(by_row), len(held.firsts)))
    for column in range(len(by_row)):
        for holder in range(len(held.firsts)):
            total, error, coded, row = 0.0, 0.0, held.firsts[holder], -1
            while coded >= 0:
                if row != held.rows[index(coded)]:  # a list may repeat an item
                    row = held.rows[index(coded)]
                    total, error = _plus(total, error, by_row[column, index(row)])
                coded = held.nexts[index(coded)]
            amounts[column, holder] = total + error if error == error else total
    return amounts


@compiled
def _add(
    first: int, step: int, sets: Lists, held: _Holders, amounts: Array, overlap: int, sums: Array
) -> None:
    """Takes every `step`-th set, whose first item is its rarest. It sums holders, or else rows."""
    bits, ranks, words, firsts, nexts, rows = held
    counted_for = np.full(amounts.shape[1] if overlap == SOME else 0, -1, np.int32)
    holders, found = np.empty(len(firsts), np.uint32), np.empty(len(counted_for) + 1, np.uint32)
    shared, groups = np.empty(bits.shape[1], np.uint64), np.empty(64 * bits.shape[1], np.uint32)
    for number in range(first, len(sums), step):
        items = sets.values[sets.starts[number] : sets.starts[number + 1]]
        places = words.values[words.starts[items[0]] : words.starts[items[0] + 1]]
        shared[: len(places)], size, count = ~index(0), 0, 0
        for item in items:
            for at in range(len(places)):
                shared[at] &= bits[index(item), index(places[at])]
        for at in range(len(places)):
            common = shared[at]
            while common:
                groups[index(count)] = 64 * places[at] + lowest_bit(common)
                count, common = count + 1, common & (common - ONE)
        for item in items[: 1 if overlap == ALL else len(items)]:
            for at in range(count):
                holders[index(size + at)] = _holder(bits, ranks, index(item), index(groups[at]))
            size += count
        if overlap == SOME:
            count, size = size, 0
            for at in range(count):
                coded = firsts[holders[at]]
                while coded >= 0:
                    row, coded = index(rows[index(coded)]), nexts[index(coded)]
                    found[index(size)] = row
                    size, counted_for[row] = size + (counted_for[row] != number), number
        summed = found if overlap == SOME else holders
        for column in range(len(amounts)):
            total, error = sums[number, column, 0], sums[number, column, 1]
            for at in range(size):
                total, error = _plus(total, error, amounts[column, summed[at]])
            sums[number, column, 0], sums[number, column, 1] = total, error
