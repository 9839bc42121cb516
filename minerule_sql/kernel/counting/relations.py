"""Decides whether a group holds a rule, where clusters or a linking condition have a say.

An entry is a group's item. It has a mask of the group's clusters that hold it, and one of the
link classes. Without a linking condition, the link classes are the clusters.
"""

from typing import NamedTuple

import numpy as np

from minerule_sql.kernel.arrays import Array
from minerule_sql.kernel.compiling import ONE, borrowing, compiled
from minerule_sql.kernel.instructions import lowest_bit

_ALL = np.uint64(2**64 - 1)
BY_RUNS = -1


class Relations(NamedTuple):
    """Each `starts` is by group. A group's masks follow each other, and have one width."""

    cluster_starts: Array
    clusters: Array
    link_class_starts: Array
    link_classes: Array
    class_cluster_starts: Array
    class_clusters: Array  # each link class's cluster
    run_starts: Array
    runs: Array  # flat rows of (body link class, first partner, last partner), by link class
    bits: Array  # of each run


class Sides(NamedTuple):
    """By item."""

    is_head: Array
    opposites: Array  # the same base item on the other side, or 0
    lone: Array  # the same positive number for the items of a side that never has two
    linked: bool
    gap: int = BY_RUNS  # or else a place's partners start so many places after it


class Related(NamedTuple):
    itemsets: Array
    holders: Array  # the group behind each bit of the roots' bitmaps
    starts: Array
    items: Array
    relations: Relations
    sides: Sides
    scratch: Array


def relate(
    gids: Array,
    rows: tuple[Array, Array, Array, Array, int],
    places: list[Array],
    runs: list[Array],
) -> Relations:
    """`places` is each row's cluster and any link class. `rows` is what `_masks` needs besides."""
    clusters = _masks(places[0], *rows)
    link_classes, class_clusters = clusters, (clusters[0], places[0][:0])
    if len(places) > 1:
        link_classes, class_clusters = _masks(places[1], *rows), _class_clusters(rows[0], *places)
    order = np.argsort(gids)
    found = np.searchsorted(gids, runs[0], sorter=order)
    kept = np.flatnonzero(found < len(gids))  # a group without items is not in the block
    kept = kept[gids[order[found[kept]]] == runs[0][kept]]
    groups = order[found[kept]]
    by_link_class = np.argsort(groups << 32 | runs[1][kept])
    run_starts, kept = (
        np.searchsorted(groups[by_link_class], np.arange(len(gids) + 1)),
        kept[by_link_class],
    )
    bounds = np.column_stack([column[kept] for column in runs[1:4]]).ravel()
    return Relations(*clusters, *link_classes, *class_clusters, run_starts, bounds, runs[4][kept])


def _class_clusters(row_starts: Array, clusters: Array, link_classes: Array) -> tuple[Array, Array]:
    sizes = (
        np.maximum.reduceat(link_classes, row_starts[:-1]) + 1
        if len(link_classes)
        else link_classes
    )
    starts = np.concatenate(([0], np.cumsum(sizes)))
    class_clusters = np.zeros(starts[-1], np.int32)
    class_clusters[np.repeat(starts[:-1], np.diff(row_starts)) + link_classes] = clusters
    return starts, class_clusters


@compiled
def _masks(
    places: Array, row_starts: Array, row_items: Array, starts: Array, items: Array, count: int
) -> tuple[Array, Array]:
    groups = len(starts) - 1
    mask_starts = np.zeros(groups + 1, np.int64)
    for group in range(groups):
        last = 0
        for row in range(row_starts[group], row_starts[group + 1]):
            last = max(last, places[row])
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
                word = mask_of[row_items[row]] + (places[row] >> 6)
                masks[word] |= ONE << np.uint64(places[row] & 63)
    return mask_starts, masks


def new_scratch(relations: Relations) -> Array:
    """Room for `holds_rule` in any group: six masks, each no wider than all of the group's."""
    return np.empty(6 * np.diff(relations.link_class_starts).max(initial=0), np.uint64)


@borrowing
def mask_width(starts: Array, group: int, entries: int) -> int:
    words: int = starts[group + 1] - starts[group]
    return 1 if words == entries else words // entries


@borrowing
def entry_of(own: Array, item: int) -> int:
    low, high = 0, len(own)
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if own[middle] < item else (low, middle)
    return low


@borrowing
def _reach_in_order(mask: Array, gap: int, partners: Array) -> None:
    """The first place has the most partners. Place 0 stands for NULL, which has none."""
    later = np.uint64(0)
    for word in range(len(mask)):
        bits = mask[word] & ~np.uint64(word == 0)
        partners[word] = later
        if bits and not later:
            partners[word], later = _ALL << np.uint64(lowest_bit(bits)) << np.uint64(gap), _ALL


@borrowing
def reach(
    mask: Array, relations: Relations, group: int, gap: int, apart: np.bool_, partners: Array
) -> None:
    """Sets the link classes that pair with any in the mask; if `apart`, none pairs with itself."""
    if gap == BY_RUNS:
        low, high = relations.run_starts[group], relations.run_starts[group + 1]
        _reach_by_runs(mask, relations.runs, relations.bits, low, high, apart, partners)
    else:
        _reach_in_order(mask, 1 if apart else gap, partners)


@borrowing
def _reach_by_runs(
    mask: Array, runs: Array, run_bits: Array, low: int, high: int, apart: np.bool_, partners: Array
) -> None:
    width, first_run = len(mask), low
    for word in range(width):
        partners[word] = 0
    # Runs mostly overlap, so what the last one set is not set again. It may have left a `hole`.
    done_first, done_last, hole = 0, -1, -1
    for word in range(width):
        bits = mask[word]
        while bits:
            link_class = word * 64 + lowest_bit(bits)
            bits &= bits - ONE
            stop, guess = high, first_run + link_class  # right if each class has one run
            if low < guess < high and runs[3 * guess - 3] < link_class <= runs[3 * guess]:
                low = stop = guess
            while low < stop:  # finds the link class's first run
                middle = (low + stop) >> 1
                low, stop = (middle + 1, stop) if runs[3 * middle] < link_class else (low, middle)
            while low < high and runs[3 * low] == link_class:
                first, last = runs[3 * low + 1], min(runs[3 * low + 2], width * 64 - 1)
                pattern = run_bits[low]
                low += 1
                own = ONE << np.uint64(link_class & 63)
                leaves_hole = apart and not partners[word] & own and first <= link_class <= last
                start = first
                if done_first <= first <= done_last:
                    start = done_last + 1
                    if first <= hole <= last:
                        partners[hole >> 6] |= pattern & (ONE << np.uint64(hole & 63))
                if start > last:
                    continue
                for at in range(start >> 6, (last >> 6) + 1):
                    after = _ALL << np.uint64(max(start - at * 64, 0))
                    before = _ALL >> np.uint64(max(at * 64 + 63 - last, 0))
                    partners[at] |= after & before & pattern
                if leaves_hole:
                    partners[word] &= ~own
                if pattern == _ALL:
                    done_first, done_last, hole = first, last, link_class if leaves_hole else -1


@borrowing
def holds_rule(
    itemset: Array, own: Array, group: int, relations: Relations, sides: Sides, scratch: Array
) -> bool:
    """Whether a group, which has all the items among its `own`, holds them as a side or a rule."""
    is_head, base = sides.is_head, relations.cluster_starts[group]
    width = mask_width(relations.cluster_starts, group, len(own))
    for word in range(2 * width):  # the clusters with the body, and then those with the head
        scratch[word] = _ALL
    heads, shares = 0, np.False_
    for item in itemset:
        heads += int(is_head[item])
        for other in itemset:
            shares |= other == sides.opposites[item]
        mask = base + entry_of(own, item) * width
        for word in range(width):
            scratch[is_head[item] * width + word] &= relations.clusters[mask + word]
    is_rule = 0 < heads < len(itemset)
    if is_rule and sides.linked:
        return _holds_links(itemset, own, group, relations, sides, shares, scratch)
    if is_rule:
        reach(scratch[:width], relations, group, sides.gap, shares, scratch[2 * width :])
    common = np.uint64(0)
    for word in range(width):
        common |= scratch[width + word] & scratch[2 * width * is_rule + word]
    return bool(common)


@borrowing
def _holds_links(
    itemset: Array,
    own: Array,
    group: int,
    relations: Relations,
    sides: Sides,
    shares: np.bool_,
    scratch: Array,
) -> bool:
    """Whether one pair of clusters links every body item with every head item."""
    is_head, width = sides.is_head, mask_width(relations.cluster_starts, group, len(own))
    masks = relations.link_classes[relations.link_class_starts[group] :]
    words = mask_width(relations.link_class_starts, group, len(own))
    class_clusters = relations.class_clusters[relations.class_cluster_starts[group] :]
    allowed, met = scratch[2 * width : 3 * width], scratch[3 * width : 4 * width]
    mine, partners = scratch[4 * width :][:words], scratch[4 * width + words :][:words]
    for cluster_word in range(width):
        left = scratch[cluster_word]
        while left:
            cluster = cluster_word * 64 + lowest_bit(left)
            left &= left - ONE
            for word in range(len(allowed)):
                allowed[word] = scratch[width + word]
            allowed[cluster_word] &= ~(np.uint64(shares) << np.uint64(cluster & 63))
            for body in itemset:
                if is_head[body]:
                    continue
                _in_cluster(
                    masks[entry_of(own, body) * words :][:words], class_clusters, cluster, mine
                )
                reach(mine, relations, group, sides.gap, np.False_, partners)
                for head in itemset:
                    if is_head[head]:
                        theirs = masks[entry_of(own, head) * words :]
                        _keep_class_clusters(partners, theirs, class_clusters, met, allowed)
            for word in range(len(allowed)):
                if allowed[word]:
                    return True
    return False


@borrowing
def _in_cluster(mask: Array, class_clusters: Array, cluster: int, kept: Array) -> None:
    for word in range(len(mask)):
        bits, kept[word] = mask[word], 0
        while bits:
            at = lowest_bit(bits)
            bits &= bits - ONE
            kept[word] |= np.uint64(class_clusters[word * 64 + at] == cluster) << np.uint64(at)


@borrowing
def _keep_class_clusters(
    mask: Array, other: Array, class_clusters: Array, met: Array, allowed: Array
) -> None:
    """Keeps, of the allowed clusters, those with a link class in both masks."""
    for word in range(len(met)):
        met[word] = 0
    for word in range(len(mask)):
        bits = mask[word] & other[word]
        while bits:
            cluster = class_clusters[word * 64 + lowest_bit(bits)]
            bits &= bits - ONE
            met[cluster >> 6] |= ONE << np.uint64(cluster & 63)
    for word in range(len(met)):
        allowed[word] &= met[word]


@borrowing
def count_holding(place: int, bits: Array, first_holder: int, related: Related) -> int:
    """Of the groups whose bits are set, which have all the items, how many hold the rule."""
    itemsets, holders, starts, items, relations, sides, scratch = related
    itemset, count = itemsets[place], 0
    for word in range(len(bits)):
        left = bits[word]
        while left:
            group = holders[first_holder + word * 64 + lowest_bit(left)] + 0  # as 64 bits
            left &= left - ONE
            own = items[starts[group] : starts[group + 1]]
            count += holds_rule(itemset, own, group, relations, sides, scratch)
    return count
