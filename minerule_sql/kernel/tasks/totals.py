"""Sums amounts over the rows that give a set's items, in the groups that hold the whole set.

Each sum keeps its rounding error beside it, so that the order of the rows has no say.
"""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from minerule_sql.kernel.arrays import Array, empty, frozen, joined, to_arrow, to_numpy
from minerule_sql.kernel.compiling import ONE, borrowing, compiled, index, inner
from minerule_sql.kernel.encoding.numbering import Numbering
from minerule_sql.kernel.instructions import bit_count, lowest_bit
from minerule_sql.kernel.tasks.given import Lists
from minerule_sql.workers import Workers

# How many of a set's items one row may give: that says how the row is kept from counting twice.
AT_MOST_ONE, ALL, SOME = range(3)
LIMB_BITS = 16
# A block of groups is summed at a time. Its words: of all the items' bitmaps, and of each.
_BLOCK_WORDS, _FEWEST_WORDS = 2**18, 32
_VISITS_PER_TASK = 2**26


class _Holders(NamedTuple):
    """A holder is an item in a group. They are numbered in the order of their bits."""

    bits: Array  # by item and word
    ranks: Array  # by the same: the number of that word's first holder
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
    sets, groups = sets.mapped(slots), Numbering().number(pa.chunked_array([to_arrow(gids)]))
    stop = int(groups.max()) + 1
    shift = (min(stop, 64 * max(_FEWEST_WORDS, _BLOCK_WORDS // width)) - 1).bit_length()
    dealt, ends = empty((3, len(codes)), np.int32), np.zeros((stop >> shift) + 2, np.int64)
    _deal(groups, frozen(codes), frozen(rows), slots[item_of], shift, ends, dealt)
    pieces = max(2 * workers.threads, (sets.number << shift) // _VISITS_PER_TASK)
    tasks = np.array_split(np.argsort(_prefix_keys(sets, width.bit_length())), pieces)
    by_row = np.stack(columns, out=empty((len(columns), len(columns[0])), np.float64))

    def add_block(start: int, end: int) -> None:
        (groups, items, rows), amounts = dealt[:, start:end], by_row
        if overlap == SOME:  # the rows are numbered anew, since each task marks them
            used, rows[:] = np.unique(rows, return_inverse=True)
            amounts = by_row.take(used, 1)
        bits = np.zeros((width, (min(stop, 1 << shift) + 63) // 64), np.uint64)
        held = _list_holders(groups, items, rows, bits)
        amounts = amounts if overlap == SOME else _by_holder(held, amounts)
        workers.map(lambda some: _add(some, sets, held, amounts, overlap, sums), tasks)

    for start, end in pairwise([0, *ends[:-1]]):
        if start < end:
            add_block(start, end)
    return (sums[..., 0] + np.nan_to_num(sums[..., 1])).T  # an infinite sum's error is NaN


@compiled
def _deal(
    groups: Array, codes: Array, rows: Array, item_of: Array, shift: int, ends: Array, dealt: Array
) -> None:
    """Sorts the coded rows that give an item by block, as (group in the block, item, row)."""
    for at in range(len(codes)):
        ends[index(groups[at] >> shift) + ONE] += item_of[index(codes[at])] >= 0
    for block in range(1, len(ends)):
        ends[block] += ends[block - 1]
    for at in range(len(codes)):
        item, own = item_of[index(codes[at])], index(groups[at] >> shift)
        if item >= 0:
            to, ends[own] = index(ends[own]), ends[own] + 1
            dealt[0, to], dealt[1, to], dealt[2, to] = groups[at] & (1 << shift) - 1, item, rows[at]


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
def _list_holders(groups: Array, items: Array, rows: Array, bits: Array) -> _Holders:
    for at in range(len(groups)):
        bit = index(groups[at])
        bits[index(items[at]), bit >> index(6)] |= ONE << (bit & index(63))
    ranks, holders = np.empty(bits.shape, np.int32), 0
    for item in range(len(bits)):
        for word in range(bits.shape[1]):
            ranks[item, word] = holders
            holders += bit_count(bits[item, word])
    firsts, nexts = np.full(holders, -1, np.int32), np.empty(len(groups), np.int32)
    for at in range(len(groups)):
        holder = _holder(bits, ranks, index(items[at]), index(groups[at]))
        nexts[at], firsts[holder] = firsts[holder], at
    return _Holders(bits, ranks, firsts, nexts, rows)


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
def _prefix_keys(sets: Lists, bits: int) -> Array:
    """As many of each set's first items as fit in a number. Sorted so, sets share their starts."""
    keys = np.zeros(len(sets.starts) - 1, np.int64)
    for number in range(len(keys)):
        start = sets.starts[number]
        for at in range(min(sets.starts[number + 1] - start, 63 // bits)):
            keys[number] |= (sets.values[start + at] + 1) << (63 // bits - 1 - at) * bits
    return keys


@compiled
def _add(
    numbers: Array, sets: Lists, held: _Holders, amounts: Array, overlap: int, sums: Array
) -> None:
    """`amounts` is by holder, or by row if rows may give SOME of a set's items.

    A stack has, for each start of the set, the groups that hold it and what it is worth in each.
    What the next set shares of that is kept.
    """
    bits, ranks, firsts, _, _ = held
    groups, parents = np.empty((2, len(firsts) + 1), np.uint32)
    worth, ends = np.empty((len(amounts), len(groups))), np.zeros(len(bits) + 1, np.uint64)
    counted_for = np.full(amounts.shape[1] if overlap == SOME else 0, -1, np.int32)
    before = sets.values[:0]
    for number in numbers:
        items, shared = sets.values[sets.starts[number] : sets.starts[number + 1]], 0
        while shared < min(len(items), len(before)) and items[shared] == before[shared]:
            shared += 1
        for depth in range(shared, len(items)):
            item, top = index(items[depth]), ends[depth]
            for word in range(0 if depth else bits.shape[1]):
                left = bits[item, word]
                while left:
                    groups[top] = 64 * word + lowest_bit(left)
                    top, left = top + ONE, left & (left - ONE)
            for at in range(ends[max(depth - 1, 0)], ends[depth]):
                group = index(groups[at])
                groups[top], parents[top] = group, at
                top += bits[item, group >> index(6)] >> (group & index(63)) & ONE
            ends[depth + 1] = top
            for column in range(0 if overlap == SOME else len(amounts)):
                for at in range(ends[depth], top):
                    so_far = worth[column, parents[at]] if depth else 0.0
                    if not (depth and overlap == ALL):
                        so_far += amounts[column, _holder(bits, ranks, item, index(groups[at]))]
                    worth[column, at] = so_far
        before, low, high = items, ends[len(items) - 1], ends[len(items)]
        if overlap == SOME:
            _add_rows(number, items, groups[low:high], held, amounts, counted_for, sums)
        for column in range(0 if overlap == SOME else len(amounts)):
            total, error = sums[number, column, 0], sums[number, column, 1]
            for at in range(low, high):
                total, error = _plus(total, error, worth[column, at])
            sums[number, column, 0], sums[number, column, 1] = total, error


@borrowing
def _add_rows(
    number: int,
    items: Array,
    groups: Array,
    held: _Holders,
    amounts: Array,
    counted_for: Array,
    sums: Array,
) -> None:
    """Marks each row with the set that it was counted for, so that it counts once."""
    for item in items:
        for group in groups:
            coded = held.firsts[_holder(held.bits, held.ranks, index(item), index(group))]
            while coded >= 0:
                row, coded = index(held.rows[index(coded)]), held.nexts[index(coded)]
                for column in range(len(amounts) if counted_for[row] != number else 0):
                    sums[number, column, 0], sums[number, column, 1] = _plus(
                        sums[number, column, 0], sums[number, column, 1], amounts[column, row]
                    )
                counted_for[row] = number
