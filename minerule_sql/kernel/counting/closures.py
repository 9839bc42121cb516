"""Finds the items that all the groups of an itemset share."""

import numpy as np

from minerule_sql.kernel.arrays import Array
from minerule_sql.kernel.compiling import compiled
from minerule_sql.kernel.counting.bitmaps import holders_of, set_bits
from minerule_sql.kernel.instructions import lowest_bit


@compiled
def closures(
    starts: Array, items: Array, itemsets: Array, order: Array, root_starts: Array, stop_flag: Array
) -> tuple[Array, Array]:
    """In the given order, the items common to each itemset's groups; none if no group holds it."""
    bounds, groups, _ = holders_of(starts, items, root_starts)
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
        words = (len(holders) + 63) >> 6
        flat = np.zeros(slots * words, np.uint64)
        set_bits(starts, items, holders, firsts, slot_of, flat)
        bitmaps = flat.reshape(slots, words)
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
