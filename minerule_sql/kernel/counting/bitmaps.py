"""Counts itemsets by AND and popcount.

An itemset's root is its first item, which is its rarest. Under each root, every partner gets a
bitmap over only the groups that hold the root, so bitmaps stay short however sparse the data is.
A partner's slot is the number of its bitmap. Those of level 3 serve every later level too.
"""

import numpy as np

from minerule_sql.kernel.arrays import Array
from minerule_sql.kernel.compiling import ONE, compiled, index, inner
from minerule_sql.kernel.counting.relations import Related, count_holding
from minerule_sql.kernel.encoding.grouping import sort_places
from minerule_sql.kernel.instructions import bit_count

_VECTOR_WORDS = 12  # below this, setting up vector instructions costs more than they save


def by_root(itemsets: Array, item_count: int) -> tuple[Array, Array]:
    """The itemsets' row numbers in the order of their roots, and where each root starts."""
    roots = itemsets[:, 0].copy()
    if np.all(roots[:-1] <= roots[1:]):  # as a level's candidates are
        root_starts = np.searchsorted(roots, np.arange(item_count + 1, dtype=np.int32))
        return np.arange(len(roots), dtype=np.int32), root_starts.astype(np.int32)
    places, root_starts = sort_places(roots, item_count)
    order = np.empty_like(places)
    order[places] = np.arange(len(places), dtype=np.int32)
    return order, root_starts


@compiled
def list_partners(itemsets: Array, order: Array, root_starts: Array) -> tuple[Array, Array]:
    """The distinct later items of each root's itemsets: where each root's start, and the items."""
    roots, width = len(root_starts) - 1, itemsets.shape[1]
    partner_starts, partners = np.zeros(roots + 1, np.int32), np.empty(itemsets.size, np.int32)
    last_root, size = np.zeros(roots, np.int32), 0
    for root in range(roots):
        for place in range(root_starts[root], root_starts[root + 1]):
            for column in range(min(1, width - 1), width):
                item = itemsets[order[place], column]
                partners[size] = item
                size += last_root[item] != root
                last_root[item] = root
        partner_starts[root + 1] = size
    return partner_starts, partners[:size]


@compiled
def to_slots(
    itemsets: Array,
    order: Array,
    root_starts: Array,
    partner_starts: Array,
    partners: Array,
    slots: Array,
) -> bool:
    """Writes each itemset, in order, as its partners' slots. False if a partner has none."""
    slot_of, skipped = np.zeros(len(root_starts), np.int32), itemsets.shape[1] - slots.shape[1]
    least = 1
    for root in range(len(root_starts) - 1):
        if root_starts[root] == root_starts[root + 1]:
            continue
        for at in range(partner_starts[root], partner_starts[root + 1]):
            slot_of[partners[at]] = at - partner_starts[root] + 1
        for place in range(root_starts[root], root_starts[root + 1]):
            row = index(order[place])
            for column in range(slots.shape[1]):
                slot = slot_of[index(itemsets[row, np.uint64(column + skipped)])]
                slots[index(place), column], least = slot, min(least, slot)
        for at in range(partner_starts[root], partner_starts[root + 1]):
            slot_of[partners[at]] = 0
    return least > 0


@compiled
def holders_of(starts: Array, items: Array, wanted: Array) -> tuple[Array, Array, Array]:
    """Where each item's list starts; then the lists: its groups, and its row in each.

    Only an item whose range in `wanted` is not empty has a list.
    """
    count = len(wanted) - 1
    bounds = np.zeros(count + 2, np.int32)
    for row in range(len(items)):
        bounds[index(items[row] + 2)] += 1
    for item in range(count):
        bounds[item + 2] = bounds[item + 1] + bounds[item + 2] * (wanted[item] < wanted[item + 1])
    spare = bounds[count + 1]  # where the other items write, so that the loop has no branch
    groups, rows = np.empty(spare + 1, np.int32), np.empty(spare + 1, np.int32)
    for group in range(len(starts) - 1):
        for row in range(starts[group], starts[group + 1]):
            own = index(items[index(row)])
            after = own + ONE
            is_wanted = wanted[own] < wanted[after]
            at = index(bounds[after] if is_wanted else spare)
            groups[at], rows[at] = group, row
            bounds[after] += is_wanted
    return bounds, groups, rows


@inner
def set_bits(
    starts: Array, items: Array, groups: Array, firsts: Array, slot_of: Array, bitmaps: Array
) -> None:
    """Marks the groups in the bitmap of each item's slot. Items without one all mark slot 0."""
    words = index((len(groups) + 63) >> 6)
    for at in range(len(groups)):
        word, bit = np.uint64(at >> 6), ONE << np.uint64(at & 63)
        for row in range(index(firsts[at]), index(starts[groups[at] + 1])):
            bitmaps[index(slot_of[index(items[row])]) * words + word] |= bit


def project(
    starts: Array, items: Array, partner_starts: Array, partners: Array, stop_flag: Array
) -> tuple[Array, Array, Array, Array]:
    """Every root's bitmaps: where its groups and its words start, the words, and the groups."""
    holders = bounds, groups, _ = holders_of(starts, items, partner_starts)
    words = (np.diff(bounds[:-1]) + 63) >> 6
    word_starts = np.zeros(len(partner_starts), np.int64)
    np.cumsum(words * (np.diff(partner_starts) + np.int64(1)), out=word_starts[1:])
    bits = np.zeros(word_starts[-1], np.uint64)
    _fill(starts, items, partner_starts, partners, *holders, word_starts, bits, stop_flag)
    return bounds, word_starts, bits, groups


@compiled
def _fill(
    starts: Array,
    items: Array,
    partner_starts: Array,
    partners: Array,
    bounds: Array,
    groups: Array,
    rows: Array,
    word_starts: Array,
    bits: Array,
    stop_flag: Array,
) -> None:
    slot_of = np.zeros(len(partner_starts), np.int32)
    for root in range(len(partner_starts) - 1):
        low, high = bounds[root], bounds[root + 1]
        if low == high or stop_flag[0]:
            continue
        for at in range(partner_starts[root], partner_starts[root + 1]):
            slot_of[partners[at]] = at - partner_starts[root] + 1
        set_bits(
            starts, items, groups[low:high], rows[low:high], slot_of, bits[word_starts[root] :]
        )
        for at in range(partner_starts[root], partner_starts[root + 1]):
            slot_of[partners[at]] = 0


@compiled
def add_counts(
    slots: Array,
    root_starts: Array,
    bounds: Array,
    word_starts: Array,
    bits: Array,
    related: Related | None,
    counts: Array,
    stop_flag: Array,
) -> None:
    """Adds each itemset's groups in one block to `counts`, which is in the order of `slots`."""
    shared = np.empty(bounds[len(root_starts) - 1] // 64 + 1, np.uint64)
    for root in range(len(root_starts) - 1):
        words = index((bounds[root + 1] - bounds[root] + 63) >> 6)
        if not words:
            continue
        base = index(word_starts[root])
        for place in range(index(root_starts[root]), index(root_starts[root + 1])):
            if stop_flag[0]:
                return
            count = 0
            if related is None and words < _VECTOR_WORDS:
                for word in range(words):
                    common = ~np.uint64(0)
                    for column in range(slots.shape[1]):
                        common &= bits[base + index(slots[place, column]) * words + word]
                    count += bit_count(common)
                counts[place] += count
                continue
            first = base + index(slots[place, 0]) * words
            for word in range(words):
                shared[word] = bits[first + word]
            for column in range(1, slots.shape[1]):
                first = base + index(slots[place, column]) * words
                for word in range(words):
                    shared[word] &= bits[first + word]
            if related is None:
                for word in range(words):
                    count += bit_count(shared[word])
            else:
                count = count_holding(place, shared[:words], bounds[root], related)
            counts[place] += count
