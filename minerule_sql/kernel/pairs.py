"""Counts the pairs that occur, without listing candidates.

Each item has a row of cells for the later items of its partition. A dense row has a count for
each of them. Where fewer pairs occur than that, the row just lists the partners as they come, so
memory follows the data and never the square of the items.
"""

from typing import NamedTuple

import numpy as np

from minerule_sql.kernel.arrays import Array
from minerule_sql.kernel.compiling import ONE, compiled, index
from minerule_sql.kernel.relations import (
    Relations,
    Sides,
    entry_of,
    group_masks,
    holds_rule,
    reach,
)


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
            work[index(items[index(row)])] += stop - row - 1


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
            if is_dense[item - low]:
                for later in range(row + 1, stop):
                    cells[index(cursor + items[index(later)])] += np.uint32(1)
            else:
                for later in range(row + 1, stop):
                    cells[index(cursor + later - row - 1)] = items[index(later)]
                cursors[item - low] = cursor + stop - row - 1


@compiled
def add_related_pairs(
    starts: Array, items: Array, relations: Relations, sides: Sides, rows: Rows, stop_flag: Array
) -> None:
    """Two items of a side need one cluster. A body and a head need link classes that pair."""
    low, high, is_dense, cursors, cells = rows
    is_head, opposites, lone, linked = sides
    runs, run_bits = relations.runs, relations.bits
    pair = np.empty(2, np.int32)
    for group in range(len(starts) - 1):
        own = items[starts[group] : starts[group + 1]]
        if len(own) < 2 or own[0] >= high:
            continue
        held = group_masks(relations.cluster_starts, relations.clusters, group, len(own))
        link_classes = group_masks(
            relations.link_class_starts, relations.link_classes, group, len(own)
        )
        first_run, stop_run = relations.run_starts[group], relations.run_starts[group + 1]
        # The items are listed with those of the body first. To test a body item against a head
        # item, `across` has the first one's partners, and the second one's own link classes.
        bodies = 0
        for item in own:
            bodies += not is_head[item]
        listed, ends = np.empty(len(own), np.int32), np.array([0, bodies])
        within, across = np.empty_like(held), np.empty_like(link_classes)
        for entry in range(len(own)):
            side = np.int64(is_head[own[entry]])
            at = ends[side]
            ends[side] += 1
            listed[at] = own[entry]
            for word in range(held.shape[1]):
                within[at, word] = held[entry, word]
            for word in range(link_classes.shape[1]):
                across[at, word] = link_classes[entry, word]
            if not side:
                reach(
                    link_classes[entry], runs, run_bits, first_run, stop_run, np.False_, across[at]
                )
        nexts, apart = np.array([0, bodies]), np.empty(link_classes.shape[1], np.uint64)
        for entry in range(len(own)):
            item = own[entry]
            side = np.int64(is_head[item])
            mine = nexts[side]
            nexts[side] += 1
            if item < low:
                continue
            if item >= high or stop_flag[0]:
                break
            cursor, dense, opposite = cursors[item - low], is_dense[item - low], opposites[item]
            # The same item on both sides needs two clusters, which the masks cannot tell.
            opposites_hold, opposite_entry = False, entry_of(own, opposite)
            if opposite > item and opposite_entry < len(own) and own[opposite_entry] == opposite:
                if linked:
                    pair[0], pair[1] = item, opposite
                    opposites_hold = holds_rule(pair, own, group, relations, sides)
                else:
                    body, head = (opposite_entry, entry) if side else (entry, opposite_entry)
                    reach(link_classes[body], runs, run_bits, first_run, stop_run, np.True_, apart)
                    for word in range(len(apart)):
                        opposites_hold |= (apart[word] & link_classes[head, word]) != 0
            for other_side in range(2):
                if other_side == side and lone[item]:
                    continue
                masks = within if other_side == side else across
                width, first_word = index(masks.shape[1]), masks[mine, 0]
                for later in range(index(nexts[other_side]), index(ends[other_side])):
                    other, common = listed[later], first_word & masks[later, 0]
                    for word in range(ONE, width):
                        common |= masks[index(mine), word] & masks[later, word]
                    holds = (common != 0) & ((other != opposite) | opposites_hold)
                    if dense:
                        cells[index(cursor + other)] += np.uint32(holds)
                    else:
                        cells[index(cursor)] = other
                        cursor += holds
            cursors[item - low] = cursor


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
