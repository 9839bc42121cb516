"""Counts the pairs that occur, without listing candidates.

Each item has a row of cells for the later items of its partition. A dense row has a count for
each of them. Where fewer pairs occur than that, the row just lists the partners as they come, so
memory follows the data and never the square of the items.
"""

from typing import NamedTuple

import numpy as np

from minerule_sql.counting.kernel.compiling import Array, compiled
from minerule_sql.counting.kernel.relations import Relations, Sides, reach


class Rows(NamedTuple):
    """The rows of the items from `low` up to `high`."""

    low: int
    high: int
    is_dense: Array
    cursors: Array  # dense: the cell that item 0 would have; sparse: the next free cell
    cells: Array


@compiled
def add_pair_work(starts: Array, items: Array, work: Array) -> None:
    """Adds to each item how many pairs it would be the first of."""
    for group in range(len(starts) - 1):
        stop = starts[group + 1]
        for row in range(starts[group], stop):
            work[items[row]] += stop - row - 1


def new_rows(low: int, high: int, is_dense: Array, sizes: Array) -> tuple[Rows, Array]:
    """Empty rows, and where each starts."""
    row_starts = np.concatenate(([0], np.cumsum(sizes[low:high])))
    dense = is_dense[low:high]
    cursors = row_starts[:-1] - dense * np.arange(low + 1, high + 1)
    return Rows(low, high, dense, cursors, np.zeros(row_starts[-1], np.uint32)), row_starts


@compiled
def add_pairs(starts: Array, items: Array, rows: Rows, stop_flag: Array) -> None:
    low, high, is_dense, cursors, cells = rows
    for group in range(len(starts) - 1):
        stop = starts[group + 1]
        for row in range(starts[group], stop - 1):
            item = items[row]
            if item < low:
                continue
            if item >= high or stop_flag[0]:
                break
            cursor = cursors[item - low]
            # Unsigned places spare Numba's check for negative indices.
            if is_dense[item - low]:
                for later in range(row + 1, stop):
                    cells[np.uint64(cursor + items[np.uint64(later)])] += np.uint32(1)
            else:
                for later in range(row + 1, stop):
                    cells[np.uint64(cursor + later - row - 1)] = items[np.uint64(later)]
                cursors[item - low] = cursor + stop - row - 1


@compiled
def add_related_pairs(
    starts: Array,
    items: Array,
    relations: Relations,
    sides: Sides,
    rows: Rows,
    stop_flag: Array,
) -> None:
    """Two items of a side need one cluster, and a body and head a link or a permitted pair."""
    low, high, is_dense, cursors, cells = rows
    is_head, thing, linked = sides
    mask_starts, masks, run_starts, runs, link_starts, link_keys, _ = relations
    is_live = np.zeros(len(is_head), np.bool_)
    for group in range(len(starts) - 1):
        first, size = starts[group], starts[group + 1] - starts[group]
        if size < 2:
            continue
        own, width = (
            items[first : first + size],
            (mask_starts[group + 1] - mask_starts[group]) // size,
        )
        held = masks[mask_starts[group] : mask_starts[group + 1]].reshape(size, width)
        # What each entry shows to a body item and to a head item.
        shown, apart = np.zeros((2, size, width), np.uint64), np.empty(width, np.uint64)
        for entry in range(size):
            side = np.int64(is_head[own[entry]])
            for word in range(width):
                shown[side, entry, word] = held[entry, word]
                if side and not linked:
                    shown[0, entry, word] = held[entry, word]
            if not side and not linked:
                reach(
                    held[entry],
                    runs,
                    run_starts[group],
                    run_starts[group + 1],
                    False,
                    shown[1, entry],
                )
        for entry in range(size - 1):
            item = own[entry]
            if item < low:
                continue
            if item >= high or stop_flag[0]:
                break
            side, cursor, dense = np.int64(is_head[item]), cursors[item - low], is_dense[item - low]
            for later in range(entry + 1, size):
                other = own[later]
                # A body item meets heads with its partners, and all else with its own clusters.
                mine = np.int64(side == 0 and is_head[other])
                common = np.uint64(0)
                if thing[item] != thing[other]:
                    for word in range(width):
                        common |= shown[side | mine, entry, word] & shown[side, later, word]
                elif not linked:
                    body, head = (later, entry) if side else (entry, later)
                    reach(held[body], runs, run_starts[group], run_starts[group + 1], True, apart)
                    for word in range(width):
                        common |= apart[word] & held[head, word]
                if dense:
                    cells[cursor + other] += np.uint32(common != 0)
                else:
                    cells[cursor] = other
                    cursor += common != 0
            cursors[item - low] = cursor
        for item in own:
            is_live[item] = True
        for link in range(link_starts[group], link_starts[group + 1]):
            key = link_keys[link]
            item, other = min(key >> 32, key & 0xFFFFFFFF), max(key >> 32, key & 0xFFFFFFFF)
            is_new = link == link_starts[group] or key != link_keys[link - 1]
            if is_new and low <= item < high and is_live[item] and is_live[other]:
                if is_dense[item - low]:
                    cells[cursors[item - low] + other] += np.uint32(1)
                else:
                    cells[cursors[item - low]] = other
                    cursors[item - low] += 1
        for item in own:
            is_live[item] = False


@compiled
def frequent_pairs(
    rows: Rows, row_starts: Array, min_counts: Array, lone_side: Array, found: Array
) -> int:
    """Writes (item, later item, count) to `found` while it has room, and says how many there are.

    Items with the same positive `lone_side` are on a side that never has two.
    """
    low, high, is_dense, cursors, cells = rows
    tally, size = np.zeros(len(min_counts), np.uint32), 0
    for item in range(low, high):
        first, dense = row_starts[item - low], is_dense[item - low]
        stop = row_starts[item - low + 1] if dense else cursors[item - low]
        if not dense:
            for cell in range(first, stop):
                tally[cells[cell]] += np.uint32(1)
        least, side = min_counts[item], lone_side[item]
        for cell in range(first, stop):
            if dense:
                other, count = cell - first + item + 1, cells[cell]
            else:
                other = np.int64(cells[cell])
                count, tally[other] = tally[other], 0
            if count >= least and not (side and side == lone_side[other]):
                if size < len(found):
                    found[size, 0], found[size, 1], found[size, 2] = item, other, count
                size += 1
    return size
