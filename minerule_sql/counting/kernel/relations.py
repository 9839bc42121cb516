"""Decides whether a group holds a rule, where clusters or a linking condition have a say.

An entry is a group's item. Its mask has a bit for each of the group's clusters that holds it.
"""

from typing import NamedTuple

import numpy as np

from minerule_sql.counting.kernel.compiling import ONE, Array, compiled, lowest_bit

_ALL = np.uint64(2**64 - 1)


class Relations(NamedTuple):
    mask_starts: Array  # for each group; its entries' masks follow each other and are one width
    masks: Array
    run_starts: Array  # for each group
    runs: Array  # flat rows of (body cluster, first partner, last partner), by cluster
    link_starts: Array  # for each group
    link_keys: Array  # body item << 32 | head item, ascending within a group
    link_units: Array  # the pair of clusters, ascending within a key


class Sides(NamedTuple):
    is_head: Array  # for each item
    thing: Array
    linked: bool  # the links decide, and already respect the runs


class Related(NamedTuple):
    itemsets: Array
    holders: Array  # the group behind each bit of the roots' bitmaps
    starts: Array
    items: Array
    relations: Relations
    sides: Sides


def by_group(known: Array, gids: Array, *columns: Array) -> tuple[Array, ...]:
    """Sorts the rows of the known groups: the groups' starts, and the columns."""
    order = np.argsort(known)
    found = np.searchsorted(known, gids, sorter=order)
    is_known = found < len(known)
    is_known[is_known] = known[order[found[is_known]]] == gids[is_known]
    groups, kept = order[found[is_known]], [column[is_known] for column in columns]
    rows = np.lexsort((*kept[::-1], groups))
    starts = np.searchsorted(groups[rows], np.arange(len(known) + 1))
    return starts, *(column[rows] for column in kept)


@compiled
def cluster_masks(
    row_starts: Array, row_items: Array, clusters: Array, starts: Array, items: Array, count: int
) -> tuple[Array, Array]:
    groups = len(starts) - 1
    mask_starts = np.zeros(groups + 1, np.int64)
    for group in range(groups):
        last = 0
        for row in range(row_starts[group], row_starts[group + 1]):
            last = max(last, clusters[row])
        entries = starts[group + 1] - starts[group]
        mask_starts[group + 1] = mask_starts[group] + entries * (last // 64 + 1)
    masks, mask_of = np.zeros(mask_starts[groups], np.uint64), np.zeros(count, np.int64)
    for group in range(groups):
        entries = starts[group + 1] - starts[group]
        if not entries:
            continue
        width = (mask_starts[group + 1] - mask_starts[group]) // entries
        for entry in range(entries):
            mask_of[items[starts[group] + entry]] = mask_starts[group] + entry * width
        for row in range(row_starts[group], row_starts[group + 1]):
            if row_items[row]:
                word = mask_of[row_items[row]] + (clusters[row] >> 6)
                masks[word] |= ONE << np.uint64(clusters[row] & 63)
    return mask_starts, masks


@compiled
def position(values: Array, low: int, high: int, wanted: int, stride: int = 1) -> int:
    """The first place from `low` whose value is at least the wanted one, or `high`."""
    while low < high:
        middle = (low + high) >> 1
        if values[middle * stride] < wanted:
            low = middle + 1
        else:
            high = middle
    return low


@compiled
def reach(mask: Array, runs: Array, low: int, high: int, apart: bool, partners: Array) -> None:
    """Sets the clusters that pair with any in the mask; if `apart`, none pairs with itself."""
    width = len(mask)
    partners[:width] = 0
    done_first, done_last = (
        0,
        -1,
    )  # under an order the first run covers the rest, so they cost nothing
    for word in range(width):
        bits = mask[word]
        while bits:
            cluster = word * 64 + lowest_bit(bits)
            bits &= bits - ONE
            low = position(runs, low, high, cluster, 3)
            while low < high and runs[3 * low] == cluster:
                first, last = runs[3 * low + 1], min(runs[3 * low + 2], width * 64 - 1)
                low += 1
                if first > last or (done_first <= first and last <= done_last):
                    continue
                own = ONE << np.uint64(cluster & 63)
                had_own = partners[word] & own
                for at in range(first >> 6, (last >> 6) + 1):
                    after = _ALL << np.uint64(max(first - at * 64, 0))
                    partners[at] |= after & (_ALL >> np.uint64(max(at * 64 + 63 - last, 0)))
                if apart and not had_own and first <= cluster <= last:
                    partners[word] &= ~own
                    first = cluster + 1
                done_first, done_last = first, last


@compiled
def _all_linked(
    itemset: Array, is_head: Array, keys: Array, units: Array, low: int, high: int
) -> bool:
    """Whether one pair of clusters links every body item with every head item."""
    unit, settled = 0, False
    while not settled:  # leaps to the least unit that all the links so far share
        settled = True
        for body in itemset:
            for head in itemset:
                if is_head[body] or not is_head[head]:
                    continue
                key = (np.int64(body) << 32) | head
                first = position(keys, low, high, key)
                stop = position(keys, first, high, key + 1)
                found = position(units, first, stop, unit)
                if found == stop:
                    return False
                if units[found] > unit:
                    unit, settled = units[found], False
    return True


@compiled
def count_holding(place: int, bits: Array, first_holder: int, related: Related) -> int:
    """Of the groups whose bits are set, which have all the items, how many hold the rule."""
    itemsets, holders, starts, items, relations, sides = related
    itemset, groups = itemsets[place], holders[first_holder:]
    is_head, masks, mask_starts = sides.is_head, relations.masks, relations.mask_starts
    heads, shares = 0, False
    for item in itemset:
        heads += is_head[item]
        for other in itemset:
            shares |= item != other and sides.thing[item] == sides.thing[other]
    is_rule = 0 < heads < len(itemset)
    scratch, count = np.empty((3, 1), np.uint64), 0
    for word in range(len(bits)):
        left = bits[word]
        while left:
            group = groups[word * 64 + lowest_bit(left)]
            left &= left - ONE
            if is_rule and sides.linked:
                low, high = relations.link_starts[group], relations.link_starts[group + 1]
                keys, units = relations.link_keys, relations.link_units
                count += _all_linked(itemset, is_head, keys, units, low, high)
                continue
            first, stop = starts[group], starts[group + 1]
            width = (mask_starts[group + 1] - mask_starts[group]) // (stop - first)
            if width > scratch.shape[1]:
                scratch = np.empty((3, width), np.uint64)
            scratch[:, :width] = _ALL  # the clusters with the body, with the head, and partners
            for item in itemset:
                mask = mask_starts[group] + (position(items, first, stop, item) - first) * width
                for at in range(width):
                    scratch[np.int64(is_head[item]), at] &= masks[mask + at]
            if is_rule:
                low, high = relations.run_starts[group], relations.run_starts[group + 1]
                reach(scratch[0, :width], relations.runs, low, high, shares, scratch[2])
            other = 2 if is_rule else 0
            for at in range(width):
                if scratch[1, at] & scratch[other, at]:
                    count += 1
                    break
    return count
