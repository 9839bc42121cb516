"""A projection is the groups that hold an itemset, cut down to the items that may still join it.

It takes one of two forms, whichever is cheaper to search:

- Rows, as in LCM, for sparse data. A row lists a group's items, as their positions in the
  projection, after a -1. Each item has the list of its holders: where those rows end.
- Bitmaps, as in Eclat, for dense data. Each item has a bit for each row. Equal rows may have been
  merged, so a first line of `shifts` says that each bit of a word stands for 2 ** shift groups.
"""

import math

import numpy as np

from minerule_sql.kernel.compiling import ONE, SCRAMBLE, inner, wide
from minerule_sql.kernel.instructions import (
    VECTOR_WORDS,
    Pointer,
    advanced,
    bit_count,
    lowest_bit,
    prefetch,
    vector_count,
)

NONE = np.uint64(0)
KEEP, NARROW, MERGE = range(3)
_SCALAR_WORDS = 2
_AHEAD = 8  # rows
_SHIFTS = 64
# Costs, in the time that it takes to count one item of a row.
_PER_WORD, _PER_BITMAP = 0.25, 0.7
# Merging a projection's rows costs as much as intersecting so many of its bitmaps.
_MERGING = 5000.0
_NARROWING = 4.0  # moving one bit costs as much as intersecting so many words
_NARROW_WORDS = 24
_MOST_MERGED_ROWS = 2**20


@inner
def bitmap_width(rows: int) -> int:
    words = (rows + 63) >> 6
    return words if words <= _SCALAR_WORDS else (words + VECTOR_WORDS - 1) & -VECTOR_WORDS


@inner
def suits_bitmaps(rows: int, items: int, occurrences: int) -> bool:
    """Whether two items meet in so many rows that intersecting their bitmaps beats counting."""
    density = occurrences / (rows * items)
    return density * density * rows > _PER_BITMAP * (rows > 128) + _PER_WORD * rows / 64


@inner
def shared_count(one: Pointer, other: Pointer, shifts: Pointer, width: int) -> int:
    """The groups that are in both bitmaps."""
    if width > _SCALAR_WORDS:
        return int(vector_count(one, other, shifts, width))
    count: int = bit_count(one[0] & other[0]) << wide(shifts[0])
    if width == 2:
        count += bit_count(one[1] & other[1]) << wide(shifts[1])
    return count


@inner
def count_rows(
    cells: Pointer, holders: Pointer, rows: int, low: int, tally: Pointer, seen: Pointer
) -> int:
    """Tallies the positions from `low` on in these rows, and lists the distinct ones in `seen`."""
    distinct = 0
    for row in range(rows):
        prefetch(advanced(cells, holders[min(row + _AHEAD, rows - 1)]))
        cell = wide(holders[row])
        while cells[cell] >= low:
            position = cells[cell]
            seen[distinct] = position
            distinct += tally[position] == 0
            tally[position] += 1
            cell -= 1
    return distinct


@inner
def copy_rows(
    cells: Pointer,
    holders: Pointer,
    rows: int,
    low: int,
    renumbered: Pointer,
    copy: Pointer,
    row_cells: int,
    cursors: Pointer,
) -> None:
    """Writes the rows' kept items to `copy`, and adds each row to their holders, at `cursors`.

    `renumbered` is one more than an item's new position, and 0 for one that is dropped.
    """
    end = row_cells - 1
    for row in range(rows):
        cell, to = wide(holders[row]), end
        while cells[cell] >= low:
            position = renumbered[cells[cell]] - 1
            copy[to] = position
            to -= position >= 0
            cell -= 1
        copy[to] = -1
        for kept in range(to + 1, end + 1):
            copy[cursors[copy[kept]]] = end
            cursors[copy[kept]] += 1
        end = to - 1


@inner
def fill_bitmaps(
    cells: Pointer,
    holders: Pointer,
    rows: int,
    low: int,
    renumbered: Pointer,
    items: int,
    bitmaps: Pointer,
) -> None:
    """As `copy_rows`, but to bitmaps. Dropped items land on the line of shifts, which is wiped."""
    width = bitmap_width(rows)
    for word in range((items + 1) * width):
        bitmaps[word] = NONE
    for row in range(rows):
        column, bit = advanced(bitmaps, row >> 6), ONE << np.uint64(row & 63)
        cell = wide(holders[row])
        while cells[cell] >= low:
            column[renumbered[cells[cell]] * width] |= bit
            cell -= 1
    for word in range(width):
        bitmaps[word] = NONE


@inner
def cheaper_form(
    held: Pointer,
    width: int,
    counts: Pointer,
    passed: int,
    later: int,
    count: int,
    least: int,
    room: int,
) -> tuple[int, int]:
    """Whether to KEEP bitmaps, NARROW them to the `held` rows or MERGE those; and their number.

    That depends on how many itemsets lie below, which it guesses as though the `later` items, with
    these counts, were independent.
    """
    if width <= _NARROW_WORDS:
        return KEEP, 0
    total = 0
    for at in range(later):
        total += counts[at]
    depth = math.log(least / count) / math.log(min(total / later / count, 0.999))
    itemsets, of_size = 0.0, 1.0
    for size in range(1, min(int(min(depth, 64.0)) + 2, later + 1, room + 1)):
        of_size *= (later + 1 - size) / size
        itemsets += of_size
    intersections = itemsets * (2 + passed / 2) + later * (later + passed) / 2
    rows = 0
    for word in range(width):
        rows += bit_count(held[word])
    if intersections > _MERGING and passed + later <= 64 and 8 * rows > width * 64:
        return MERGE if rows <= _MOST_MERGED_ROWS else KEEP, rows
    saved = intersections * (width - bitmap_width(rows))
    if saved <= _NARROWING * rows * (passed + later):
        return KEEP, rows
    if rows == count:
        return NARROW, rows
    return MERGE if passed + later <= 64 and rows <= _MOST_MERGED_ROWS else KEEP, rows


@inner
def narrow_rows(
    source: Pointer,
    places: Pointer,
    items: int,
    held: Pointer,
    width: int,
    narrowed: Pointer,
    scratch: Pointer,
) -> int:
    """Makes bitmaps of only the `held` rows, none of which is merged, and gives their width."""
    rows = 0
    for word in range(width):
        left = held[word]
        while left:
            scratch[rows] = 64 * word + lowest_bit(left)
            left &= left - ONE
            rows += 1
    width = bitmap_width(rows)
    for word in range(width):
        narrowed[word], listed = NONE, advanced(scratch, 64 * word)
        for at in range(items):
            bitmap, bits = advanced(source, places[at]), NONE
            for bit in range(min(64, rows - 64 * word)):
                row = listed[bit]
                bits |= (bitmap[row >> np.uint64(6)] >> (row & np.uint64(63)) & ONE) << np.uint64(
                    bit
                )
            narrowed[(at + 1) * width + word] = bits
    return width


@inner
def _transpose(block: Pointer) -> None:
    """Of 64 by 64 bits, by swapping ever smaller squares."""
    side, mask = 32, np.uint64(0xFFFFFFFF)
    while side:
        for pair in range(32):
            upper = pair + (pair & -side)
            swapped = ((block[upper] >> np.uint64(side)) ^ block[upper + side]) & mask
            block[upper] ^= swapped << np.uint64(side)
            block[upper + side] ^= swapped
        side >>= 1
        mask ^= mask << np.uint64(side)


@inner
def room_to_merge(rows: int, items: int) -> tuple[int, int]:
    """The most words that merging or narrowing needs for its result, and as scratch space."""
    return (items + 3) * bitmap_width(rows + 64 * _SHIFTS), 7 * rows + 128 * _SHIFTS


@inner
def merge_rows(
    source: Pointer,
    places: Pointer,
    items: int,
    passed: int,
    passed_matter: bool,
    held: Pointer,
    shifts: Pointer,
    width: int,
    rows: int,
    merged: Pointer,
    scratch: Pointer,
) -> int:
    """Makes bitmaps of only the `held` rows, with equal ones merged, and gives their width.

    Of at most 64 items, the first have been `passed` over. Unless their counts matter, rows that
    differ only in those are merged too, and keep the ones that they share.
    """
    later = ~NONE << np.uint64(passed)
    compared = ~NONE if passed_matter else later
    bits = 1
    while 1 << bits < 2 * rows and bits <= items + 1 - (0 if passed_matter else passed):
        bits += 1
    block, ends = scratch, advanced(scratch, 64)
    masks, weights = advanced(ends, _SHIFTS), advanced(ends, _SHIFTS + rows + 1)
    table = advanced(weights, rows + 1)
    for slot in range(1 << bits):
        table[slot] = NONE
    distinct = 0
    for word in range(width):
        left = held[word]
        if not left:
            continue
        for at in range(64):
            block[at] = source[places[at] + word] if at < items else NONE
        _transpose(block)
        while left:
            mask = block[lowest_bit(left)]
            left &= left - ONE
            if not mask & later:
                continue
            slot = wide((mask & compared) * SCRAMBLE >> np.uint64(64 - bits))
            while table[slot] and (masks[table[slot]] ^ mask) & compared:
                slot = (slot + 1) & ((1 << bits) - 1)
            if not table[slot]:
                distinct += 1
                table[slot], masks[distinct], weights[distinct] = distinct, mask, NONE
            masks[table[slot]] &= mask
            weights[table[slot]] += ONE << shifts[word]
    return _pack(masks, weights, distinct, items, ends, table, merged)


@inner
def _pack(
    masks: Pointer,
    weights: Pointer,
    distinct: int,
    items: int,
    ends: Pointer,
    lines: Pointer,
    merged: Pointer,
) -> int:
    """A merged row appears once for each binary digit of its weight, in that digit's words."""
    for shift in range(_SHIFTS):
        ends[shift] = NONE
    for row in range(1, distinct + 1):
        weight = weights[row]
        while weight:
            ends[lowest_bit(weight)] += ONE
            weight &= weight - ONE
    words = 0
    for shift in range(_SHIFTS):
        size, ends[shift] = wide(ends[shift]), 64 * words
        for _ in range((size + 63) >> 6):
            merged[words] = shift
            words += 1
    width = bitmap_width(64 * words)
    for line in range(64 * width):
        lines[line] = NONE
    for row in range(1, distinct + 1):
        weight = weights[row]
        while weight:
            shift = lowest_bit(weight)
            lines[ends[shift]] = masks[row]
            ends[shift] += ONE
            weight &= weight - ONE
    for word in range(width):
        block = advanced(lines, 64 * word)
        if word < words:
            _transpose(block)
        else:
            merged[word] = NONE
        for at in range(items):
            merged[(at + 1) * width + word] = block[at]
    return width
