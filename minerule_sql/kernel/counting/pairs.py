"""Counts the pairs that occur, without listing candidates.

Each item has a row of cells for the later items of its partition. A dense row has a count for
each of them. Where fewer pairs occur than that, the row just lists the partners as they come, so
memory follows the data and never the square of the items.
"""

from typing import NamedTuple

import numpy as np

from minerule_sql.kernel.arrays import Array
from minerule_sql.kernel.compiling import ONE, borrowing, compiled, index, wide
from minerule_sql.kernel.counting.relations import (
    Relations,
    Sides,
    entry_of,
    holds_rule,
    mask_width,
    new_scratch,
    reach,
)

_HITS_AT_ONCE = 2048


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


class _Room(NamedTuple):
    """For one group at a time. Its items are listed by side, those of the body first."""

    listed: Array
    # The masks of their clusters, and then those across. Each word is a row with all the items.
    masks: Array
    common: Array  # by listed item: the bits that its mask shares with one other
    hits: Array  # dense cells that are still to be raised
    pair: Array
    scratch: Array


def add_related_pairs(
    starts: Array, items: Array, relations: Relations, sides: Sides, rows: Rows, stop_flag: Array
) -> None:
    """Two items of a side need one cluster. A body and a head need link classes that pair."""
    entries, words = (np.diff(one).max(initial=0) for one in (starts, relations.link_class_starts))
    room = _Room(
        np.empty(entries, np.int32),
        np.empty(2 * words, np.uint64),
        np.empty(entries, np.uint64),
        np.empty(_HITS_AT_ONCE + entries, np.int64),
        np.empty(2, np.int32),
        new_scratch(relations),
    )
    _add_related_pairs(starts, items, relations, sides, rows, room, stop_flag)


@compiled
def _add_related_pairs(
    starts: Array,
    items: Array,
    relations: Relations,
    sides: Sides,
    rows: Rows,
    room: _Room,
    stop_flag: Array,
) -> None:
    for group in range(len(starts) - 1):
        own = items[starts[group] : starts[group + 1]]
        if len(own) > 1 and own[0] < rows.high:
            _add_group(own, group, relations, sides, rows, room, stop_flag)


@borrowing
def _list_by_side(own: Array, group: int, relations: Relations, sides: Sides, room: _Room) -> int:
    """Gives the number of body items. Across, those have their partners, and heads their places."""
    size, bodies = len(own), 0
    narrow = mask_width(relations.cluster_starts, group, size)
    broad = mask_width(relations.link_class_starts, group, size)
    for item in own:
        bodies += not sides.is_head[item]
    heads = 0
    for entry in range(size):
        is_head = sides.is_head[own[entry]]
        at = bodies + heads if is_head else entry - heads
        heads += is_head
        room.listed[at] = own[entry]
        for word in range(narrow):
            held = relations.cluster_starts[group] + entry * narrow
            room.masks[word * size + at] = relations.clusters[held + word]
        places = relations.link_classes[relations.link_class_starts[group] + entry * broad :][
            :broad
        ]
        if not is_head:
            reach(places, relations, group, sides.gap, np.False_, room.scratch)
            places = room.scratch
        for word in range(broad):
            room.masks[(narrow + word) * size + at] = places[word]
    return bodies


@borrowing
def _add_group(
    own: Array,
    group: int,
    relations: Relations,
    sides: Sides,
    rows: Rows,
    room: _Room,
    stop_flag: Array,
) -> None:
    low, high, is_dense, cursors, cells = rows
    listed, common, size = room.listed, room.common, len(own)
    narrow = mask_width(relations.cluster_starts, group, size)
    broad = mask_width(relations.link_class_starts, group, size)
    bodies, heads = _list_by_side(own, group, relations, sides, room), 0
    hits, found = room.hits, 0
    for entry in range(size):
        item = own[entry]
        side = wide(sides.is_head[item])
        mine = bodies + heads if side else entry - heads
        heads += side
        if item < low:
            continue
        if item >= high or stop_flag[0]:
            break
        cursor, dense, opposite = cursors[item - low], is_dense[item - low], sides.opposites[item]
        if opposite > item and _holds_opposites(own, entry, group, relations, sides, room):
            opposite = 0  # so that it is counted like any other
        for other_side in range(2):
            if other_side == side and sides.lone[item]:
                continue
            width = narrow if other_side == side else broad
            masks = room.masks[0 if other_side == side else size * narrow :]
            first, stop = (bodies + heads, size) if other_side else (entry + 1 - heads, bodies)
            own_word = masks[mine]
            if dense and width == 1:  # by far the commonest case
                for later in range(index(first), index(stop)):
                    holds = (own_word & masks[later] != 0) & (listed[later] != opposite)
                    hits[index(found)] = cursor + listed[later]
                    found += holds
                continue
            _share_bits(masks, width, size, mine, first, stop, common)
            for later in range(index(first), index(stop)):
                other = listed[later]
                holds = (common[later] != 0) & (other != opposite)
                if dense:
                    cells[index(cursor + other)] += np.uint32(holds)
                else:
                    cells[index(cursor)] = other
                    cursor += holds
        cursors[item - low] = cursor
        if found >= _HITS_AT_ONCE:
            _raise_cells(cells, hits, found)
            found = 0
    _raise_cells(cells, hits, found)


@borrowing
def _raise_cells(cells: Array, hits: Array, count: int) -> None:
    """In a loop of their own, the cache misses overlap."""
    for at in range(count):
        cells[index(hits[at])] += np.uint32(1)


@borrowing
def _share_bits(
    masks: Array, width: int, size: int, mine: int, first: int, stop: int, common: Array
) -> None:
    for later in range(first, stop):
        common[later] = 0
    for word in range(width):
        row = masks[word * size :]
        bits = row[mine]
        if bits:  # in a long group, most words are empty
            for other in range(index(first), index(stop)):
                common[other] |= bits & row[other]


@borrowing
def _holds_opposites(
    own: Array, entry: int, group: int, relations: Relations, sides: Sides, room: _Room
) -> bool:
    """The same item on both sides needs two clusters, which its masks across cannot tell."""
    opposite = sides.opposites[own[entry]]
    is_next = entry + 1 < len(own) and own[entry + 1] == opposite
    other = entry + 1 if is_next else entry_of(own, opposite)
    if other == len(own) or own[other] != opposite:
        return False
    if mask_width(relations.cluster_starts, group, len(own)) == 1:
        held = relations.clusters[relations.cluster_starts[group] :]
        clusters = held[entry] | held[other]
        if not clusters & (clusters - ONE):
            return False
    room.pair[0], room.pair[1] = own[entry], opposite
    return holds_rule(room.pair, own, group, relations, sides, room.scratch)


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
