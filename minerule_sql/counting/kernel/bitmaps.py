"""Counts itemsets by AND and popcount.

An itemset's root is its first item, which is its rarest. Under each root, every partner gets a
bitmap over only the groups that hold the root, so bitmaps stay short however sparse the data is.
"""

import numpy as np

from minerule_sql.counting.kernel.compiling import ONE, Array, bit_count, compiled, lowest_bit
from minerule_sql.counting.kernel.grouping import sort_places
from minerule_sql.counting.kernel.relations import Relations, Sides, count_holding


def by_root(itemsets: Array, item_count: int) -> tuple[Array, Array]:
    """The itemsets' row numbers in the order of their roots, and where each root starts."""
    places, root_starts = sort_places(itemsets[:, 0].copy(), item_count)
    order = np.empty_like(places)
    order[places] = np.arange(len(places), dtype=np.int32)
    return order, root_starts


@compiled
def _holders(starts: Array, items: Array, root_starts: Array) -> tuple[Array, Array, Array]:
    """For each root, where its list starts; then the lists: groups, and the root's row in each."""
    count = len(root_starts) - 1
    bounds = np.zeros(count + 2, np.int32)
    for item in items:
        bounds[item + 2] += 1
    for item in range(count):
        bounds[item + 2] += bounds[item + 1]
    groups, rows = np.empty(len(items), np.int32), np.empty(len(items), np.int32)
    for group in range(len(starts) - 1):
        for row in range(starts[group], starts[group + 1]):
            item = items[row]
            if root_starts[item] < root_starts[item + 1]:
                at = bounds[item + 1]
                groups[at], rows[at] = group, row
            bounds[item + 1] += 1
    return bounds, groups, rows


@compiled
def _project(
    starts: Array, items: Array, groups: Array, firsts: Array, slot_of: Array, slots: int
) -> Array:
    """A bitmap over the groups for each slot. Items without one all write to slot 0."""
    bitmaps = np.zeros((slots, (len(groups) + 63) >> 6), np.uint64)
    for at in range(len(groups)):
        word, bit = np.uint64(at >> 6), ONE << np.uint64(at & 63)
        for row in range(firsts[at], starts[groups[at] + 1]):
            bitmaps[np.uint64(slot_of[np.uint64(items[np.uint64(row)])]), word] |= bit
    return bitmaps


@compiled
def add_counts(
    starts: Array,
    items: Array,
    itemsets: Array,
    order: Array,
    root_starts: Array,
    relations: Relations | None,
    sides: Sides,
    counts: Array,
    stop_flag: Array,
) -> None:
    bounds, groups, rows = _holders(starts, items, root_starts)
    width = itemsets.shape[1]
    slot_of, slotted = np.zeros(len(root_starts), np.int32), np.empty(len(root_starts), np.int32)
    for root in range(len(root_starts) - 1):
        low, high = bounds[root], bounds[root + 1]
        if low == high or root_starts[root] == root_starts[root + 1]:
            continue
        members, slots = order[root_starts[root] : root_starts[root + 1]], 1
        for member in members:
            for column in range(width):
                item = itemsets[member, column]
                if not slot_of[item]:
                    slot_of[item], slotted[slots] = slots, item
                    slots += 1
        bitmaps = _project(starts, items, groups[low:high], rows[low:high], slot_of, slots)
        words = bitmaps.shape[1]
        shared = np.empty(words, np.uint64)
        for member in members:
            if stop_flag[0]:
                return
            last = np.uint64(slot_of[itemsets[member, width - 1]])
            for word in range(words):
                shared[word] = bitmaps[last, word]
            for column in range(1, width - 1):
                slot = np.uint64(slot_of[itemsets[member, column]])
                for word in range(words):
                    shared[word] &= bitmaps[slot, word]
            if relations is None:
                count = 0
                for word in range(words):
                    count += bit_count(shared[word])
                counts[member] += count
            else:
                counts[member] += count_holding(
                    itemsets[member], shared, groups[low:high], starts, items, relations, sides
                )
        for slot in range(1, slots):
            slot_of[slotted[slot]] = 0


@compiled
def closures(
    starts: Array, items: Array, itemsets: Array, order: Array, root_starts: Array, stop_flag: Array
) -> tuple[Array, Array]:
    """In the given order, the items common to each itemset's groups; none if no group holds it."""
    bounds, groups, _ = _holders(starts, items, root_starts)
    slot_of, slotted = np.zeros(len(root_starts), np.int32), np.empty(len(root_starts), np.int32)
    found_starts, found, size = np.zeros(len(order) + 1, np.int64), np.empty(1024, np.int32), 0
    for root in range(len(root_starts) - 1):
        if root_starts[root] == root_starts[root + 1] or stop_flag[0]:
            continue
        holders, slots = groups[bounds[root] : bounds[root + 1]], 1
        firsts = np.empty(len(holders), np.int32)
        for at in range(len(holders)):
            firsts[at] = starts[holders[at]]
            for row in range(firsts[at], starts[holders[at] + 1]):
                if not slot_of[items[row]]:
                    slot_of[items[row]], slotted[slots] = slots, items[row]
                    slots += 1
        bitmaps = _project(starts, items, holders, firsts, slot_of, slots)
        words = bitmaps.shape[1]
        shared = np.empty(words, np.uint64)
        for place in range(root_starts[root], root_starts[root + 1]):
            witness = -1
            for word in range(words - 1, -1, -1):
                bits = bitmaps[slot_of[root], word]
                for item in itemsets[order[place]]:
                    bits &= bitmaps[slot_of[item], word]
                shared[word] = bits
                if bits:
                    witness = holders[word * 64 + lowest_bit(bits)]
            # Whatever all its groups share, any one of them holds.
            for row in range(starts[witness], starts[witness + 1] if witness >= 0 else 0):
                slot, word = slot_of[items[row]], 0
                while word < words and not shared[word] & ~bitmaps[slot, word]:
                    word += 1
                if word == words:
                    if size == len(found):
                        found = np.concatenate((found, found))
                    found[size] = items[row]
                    size += 1
            found_starts[place + 1] = size
        for slot in range(1, slots):
            slot_of[slotted[slot]] = 0
    return found_starts, found[:size]


@compiled
def intersect(
    starts: Array, items: Array, other_starts: Array, others: Array
) -> tuple[Array, Array]:
    """Merges two blocks' closures. An empty one says nothing, since no group held that set."""
    merged_starts, merged = np.zeros_like(starts), np.empty(len(items) + len(others), np.int32)
    size = 0
    for at in range(len(starts) - 1):
        mine, theirs = (
            items[starts[at] : starts[at + 1]],
            others[other_starts[at] : other_starts[at + 1]],
        )
        if len(mine) == 0:
            mine = theirs
        elif len(theirs) == 0:
            theirs = mine
        place = 0
        for item in mine:
            while place < len(theirs) - 1 and theirs[place] < item:
                place += 1
            if theirs[place] == item:
                merged[size] = item
                size += 1
        merged_starts[at + 1] = size
    return merged_starts, merged[:size]
