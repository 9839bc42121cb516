"""Frequent itemsets as a trie: each is its parent and one later item.

Ids go by size and then by items, so the children of an itemset are a run of ids. An item's id is
that of the set of it alone.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from minerule_sql.kernel.arrays import Array, empty, joined
from minerule_sql.kernel.compiling import compiled, wide
from minerule_sql.kernel.instructions import advanced, pointer, take_ticket
from minerule_sql.kernel.sets.depth_first import Chunk
from minerule_sql.kernel.sets.itemsets import PADDING, SIZE_BITS, Members
from minerule_sql.kernel.sets.stack import CHILDREN, ITEM, OFFSET, SUPPORT
from minerule_sql.kernel.sorting import seek
from minerule_sql.workers import Workers

EDGE_COLUMNS = ("id", "item", "subset", "count", "subset_count", "size")
_PIECE_ROWS = 2**16
_FEW_CHILDREN = 8


@dataclass(frozen=True)
class Trie:
    levels: Array  # the first id of each size from 0, and the number of ids
    items: Array  # each one's last
    counts: Array
    roots: Array  # each one's first item
    children: Array  # where each one's start; they end where the next one's start


def expand(
    chunks: list[Chunk],
    item_counts: Array,
    longest: int,
    workers: Workers,
    watch: Callable[[list[int]], None],
) -> tuple[Trie, bool]:
    """Spells out the subtrees that the search shared, and says whether `longest` cut any off.

    `watch` is given the levels' sizes before each is built.
    """
    nodes, items = joined([chunk.found for chunk in chunks]), len(item_counts)
    roots = np.arange(items, dtype=np.int32)
    for chunk, first in zip(chunks, np.cumsum([0, *(len(c.found) for c in chunks)]), strict=False):
        grown = np.flatnonzero(chunk.found[:items, CHILDREN])
        roots[grown] = first + grown
    levels, sizes = [roots], [items - 1]
    size = int(nodes[roots, CHILDREN].sum())
    while size and len(sizes) < longest:
        sizes.append(size)
        watch(sizes)
        levels.append(empty(size + PADDING, np.int32))
        size = _next_level(nodes, levels[-2], levels[-1])
        levels[-1] = levels[-1][:-PADDING]
    starts = np.cumsum([0, 1, *sizes])
    trie = Trie(starts, *(empty(starts[-1] + PADDING, np.int32) for _ in range(4)))
    firsts = [0, *starts[2:]]  # the first level is listed with the empty set

    def fill(level: int) -> None:
        arrays = (each[firsts[level] :] for each in (trie.items, trie.counts, trie.children))
        _fill(nodes, levels[level], firsts[level + 1], starts[-1], *arrays)

    workers.map(fill, sorted(range(len(levels)), key=lambda level: -sizes[level]))
    trie.items[:items] = trie.roots[:items] = np.arange(items)
    trie.counts[:items], trie.children[0], trie.children[starts[-1]] = item_counts, 1, starts[-1]
    bounds = np.arange(1, items + 1)
    for _ in sizes[1:]:
        bounds = trie.children[bounds]
        trie.roots[bounds[0] : bounds[-1]] = np.repeat(trie.roots[1:items], np.diff(bounds))
    return trie, size > 0


@compiled
def _next_level(nodes: Array, level: Array, below: Array) -> int:
    """Lists the children of a level's nodes, and gives the number of theirs."""
    to, listed = 0, pointer(below)
    for node in level:
        first, children = node + nodes[node, OFFSET], nodes[node, CHILDREN]
        for child in range(_FEW_CHILDREN):  # a fixed number needs no branch
            listed[to + child] = first + child
        for child in range(_FEW_CHILDREN, children):
            listed[to + child] = first + child
        to += children
    size = 0
    for at in range(to):
        size += nodes[np.uint64(listed[at]), CHILDREN]
    return size


@compiled
def _fill(
    nodes: Array, level: Array, first: int, end: int, items: Array, counts: Array, children: Array
) -> None:
    for at in range(len(level)):
        node = np.uint64(level[at])
        items[at], counts[at] = nodes[node, ITEM], nodes[node, SUPPORT]
        children[at] = min(first, end)
        first += nodes[node, CHILDREN]


def members(trie: Trie, ranks: Array, workers: Workers) -> Members:
    levels = trie.levels
    starts = np.cumsum([0, *(np.diff(levels) * np.arange(len(levels) - 1))])
    narrowest = np.min_scalar_type(len(ranks))  # these can be the largest array of a statement
    listed = Members(empty(levels[-1], np.int64), empty(starts[-1] + PADDING, narrowest))
    listed.places[0] = 0
    trees = np.bincount(trie.roots[1 : levels[-1] : 64], minlength=levels[2]).cumsum()
    cuts = np.searchsorted(trees, np.linspace(0, trees[-1], 4 * workers.threads + 1)[1:-1])
    bounds = sorted({1, *cuts.clip(1), levels[2]}) if levels[-1] > _PIECE_ROWS else levels[1:3]

    def add(at: int) -> None:
        arrays = trie.items, trie.children, ranks, listed.places, listed.ranks
        _list_members(bounds[at], bounds[at + 1], levels, starts, *arrays)

    workers.map(add, range(len(bounds) - 1))
    return listed


@compiled
def _list_members(
    low: int,
    high: int,
    levels: Array,
    starts: Array,
    items: Array,
    children: Array,
    ranks: Array,
    places: Array,
    listed: Array,
) -> None:
    """For the sets whose first item is in this range: a set's members are its parent's and one."""
    out, last, rank_of = pointer(listed), pointer(items), pointer(ranks)
    for item in range(low, high):
        out[item - 1], places[item] = rank_of[item], (item - 1) << SIZE_BITS | 1
    for size in range(1, len(levels) - 2):
        for parent in range(low, high):
            old = advanced(out, starts[size] + (parent - levels[size]) * size)
            for child in range(children[parent], children[parent + 1]):
                start = starts[size + 1] + (child - levels[size + 1]) * (size + 1)
                pointer(places)[child] = start << SIZE_BITS | (size + 1)
                new, rank = advanced(out, start), rank_of[last[child]]
                for at in range(size):
                    new[at], rank = min(old[at], rank), max(old[at], rank)
                new[size] = rank
        low, high = children[low], children[high]


def edges(
    trie: Trie,
    shortest: int,
    removable: Array,
    confidence: float,
    workers: Workers,
    watch: Callable[[int], None],
) -> list[Array]:
    """Each set of that size or more beside each `removable` item, and the subset without it.

    A piece has a row for each of EDGE_COLUMNS. Edges whose counts have a lower ratio than
    `confidence` are left out. A subset that is not in the trie is given as 0, with the set's count.
    """
    next_root, pieces, depths = np.ones(1, np.int64), [], len(trie.levels)
    room = min(_PIECE_ROWS, trie.levels[-1] * depths) + depths
    total = [0] * workers.threads

    def walk(thread: int) -> None:
        stack, is_done = np.zeros((3, depths + 1, depths + 1), np.int32), False
        while not is_done:
            workers.check()
            piece = empty((len(EDGE_COLUMNS), room), np.int32)
            arrays = trie.items, trie.counts, trie.children, removable, next_root, stack, piece
            size, is_done = _walk(shortest, confidence, *arrays)
            pieces.append(piece[:, :size])
            total[thread] += size
            watch(sum(total))

    workers.map(walk, range(workers.threads if trie.levels[-1] > _PIECE_ROWS // 16 else 1))
    return pieces


@compiled
def _walk(
    shortest: int,
    confidence: float,
    item_array: Array,
    count_array: Array,
    child_array: Array,
    removable: Array,
    next_root: Array,
    stack: Array,
    piece: Array,
) -> tuple[int, bool]:
    """Goes on down the trie until the piece is full. A set's subsets are children of its parent's.

    For each size, the stack has the next and last set; and for each of the set's items, where
    the search for that subset stands and where it ends. Its first cell is the size at hand.
    """
    items, counts, children = pointer(item_array), pointer(count_array), pointer(child_array)
    out, room, side = pointer(piece), piece.shape[1], stack.shape[1]
    nexts = pointer(stack)
    stops, path = advanced(nexts, side), advanced(nexts, 2 * side)
    size, found = wide(nexts[0]), 0
    while found + side <= room:
        if size <= 1:
            root = take_ticket(pointer(next_root))
            if root >= len(removable):
                return found, True
            size, path[0] = 2, root
            nexts[2], stops[2] = children[root], children[root + 1]
            continue
        node = wide(nexts[size])
        if node == stops[size]:
            size -= 1
            continue
        nexts[size] += 1
        item, count = items[node], counts[node]
        cursors = advanced(pointer(stack), (side + size) * side)
        ends, parent = advanced(cursors, side * side), nexts[size - 1] - 1 if size > 2 else path[0]
        path[size - 1], descends = item, children[node] < children[node + 1]
        for at in range(size):
            subset = wide(parent if at == size - 1 else item)
            if at < size - 1 and size > 2:
                subset = cursors[at] = seek(items, wide(cursors[at]), wide(ends[at]), item)
                subset *= (subset < ends[at]) & (items[subset] == item)
            subset_count = counts[subset] if subset else count
            out[found], out[room + found], out[2 * room + found] = node, path[at], subset
            out[3 * room + found], out[4 * room + found] = count, subset_count
            out[5 * room + found] = size
            found += (size >= shortest) & removable[path[at]] & (count / subset_count >= confidence)
            if descends:
                cursors[side + at] = children[subset] if at < size - 1 else node + 1
                ends[side + at] = children[subset + 1] if subset else 0
        if descends:
            size += 1
            nexts[size], stops[size] = children[node], children[node + 1]
    nexts[0] = size
    return found, False
