"""The table of itemsets, held in arrays by id. Id 0 is the empty set."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from minerule_sql.kernel.arrays import Array, empty, to_numpy
from minerule_sql.kernel.compiling import compiled
from minerule_sql.kernel.encoding.grouping import sort_places
from minerule_sql.kernel.instructions import advanced, pointer
from minerule_sql.kernel.sets import stack
from minerule_sql.kernel.sets.depth_first import Chunk
from minerule_sql.kernel.sorting import sort_tail
from minerule_sql.workers import Workers

SIZE_BITS = 26
PADDING = 32  # members are copied so many bytes at a time


@dataclass(frozen=True)
class Members:
    """Each itemset's items as their ranks, ascending, which is how a result lists them."""

    places: Array  # by id: its start in `ranks` << SIZE_BITS | its size, for one cache miss
    ranks: Array


def listed_members(sides: pa.Table, ranks: Array) -> Members:
    """From a table of `id` and a list of `items`."""
    ids, lists = to_numpy(sides["id"]).astype(np.int64), sides["items"].combine_chunks()
    starts = to_numpy(lists.offsets).astype(np.int64)
    members = np.pad(ranks[to_numpy(lists.values)], (0, PADDING))
    _sort_lists(starts, members)
    places = np.zeros(ids.max(initial=0) + 1, np.int64)
    places[ids] = starts[:-1] << SIZE_BITS | np.diff(starts)
    return Members(places, members)


@compiled
def _sort_lists(starts: Array, members: Array) -> None:
    for at in range(len(starts) - 1):
        sort_tail(advanced(pointer(members), starts[at]), 0, starts[at + 1] - starts[at])


@compiled
def are_apart(
    sets: Array, items: Array, places: Array, ranks: Array, firsts: Array, others: Array
) -> Array:
    """Whether each set has one of the item's `others`, which are sorted and start at its first."""
    found = np.zeros(len(sets), np.bool_)
    for row in range(len(sets)):
        first, stop = firsts[items[row]], firsts[items[row] + 1]
        if first < stop:
            start = places[sets[row]] >> SIZE_BITS
            for at in range(start, start + (places[sets[row]] & (1 << SIZE_BITS) - 1)):
                low, high = first, stop - 1
                while low < high:
                    middle = (low + high) >> 1
                    low, high = (middle + 1, high) if others[middle] < ranks[at] else (low, middle)
                found[row] |= others[low] == ranks[at]
    return found


def condensed_sets(
    chunks: list[Chunk], items: int, longest: int, workers: Workers
) -> tuple[Array, Array, Members]:
    """The counts, first items and members of the closed or maximal sets that a search found.

    Sets with one first item were found in the order of their items, so a stable sort by that item
    and then by size gives their ids.
    """
    starts = np.cumsum([0, *(len(chunk.members) for chunk in chunks)])
    firsts = np.cumsum([0, *(len(chunk.found) for chunk in chunks)])
    by_root, by_size = empty(firsts[-1], np.int32), empty(firsts[-1], np.int32)
    np.concatenate([chunk.found[:, stack.ITEM] for chunk in chunks], out=by_root)
    sort_places(by_root, items)
    for chunk, first in zip(chunks, firsts, strict=False):
        by_size[by_root[first : first + len(chunk.found)]] = chunk.found[:, stack.CHILDREN]
    sort_places(by_size, longest + 1)
    counts, roots, places = (empty(firsts[-1] + 1, kind) for kind in (np.int32, np.int32, np.int64))
    counts[0] = roots[0] = places[0] = 0
    ranks = empty(starts[-1] + PADDING, np.int32)

    def add(at: int) -> None:
        ranks[starts[at] : starts[at + 1]] = chunks[at].members
        _number(chunks[at].found, starts[at], by_root[firsts[at] :], by_size, counts, roots, places)

    workers.map(add, range(len(chunks)))
    return counts, roots, Members(places, ranks)


@compiled
def _number(
    found: Array,
    start: int,
    by_root: Array,
    by_size: Array,
    counts: Array,
    roots: Array,
    places: Array,
) -> None:
    for at in range(len(found)):
        number = by_size[by_root[at]] + 1
        counts[number], roots[number] = found[at, stack.SUPPORT], found[at, stack.ITEM]
        places[number] = (start + found[at, stack.OFFSET]) << SIZE_BITS | found[at, stack.CHILDREN]
