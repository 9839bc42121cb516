"""Runs the depth-first search on all threads: each takes the next item, and grows all its sets."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from minerule_sql.kernel import growth, projections
from minerule_sql.kernel.arrays import Array, empty
from minerule_sql.kernel.compiling import compiled
from minerule_sql.kernel.growth import Constraints, Stack, Task
from minerule_sql.kernel.instructions import advanced, pointer
from minerule_sql.workers import Workers

_FIRST_ROOM = 2**16
_MOST_MEMBERS = 2**23  # in one chunk of closed sets


@dataclass(frozen=True)
class Chunk:
    """Records with the fields of `growth`, and the members of closed or maximal sets."""

    found: Array
    members: Array


@dataclass(frozen=True)
class Totals:
    """How far all threads have come. Each figure only grows."""

    of_size: Array
    visited: int
    shortest_cut: int  # the least size past `longest` that may have a set


@dataclass(frozen=True)
class FirstProjection:
    cells: Array
    words: Array
    width: int
    counts: Array  # by item
    places: Array
    largest: int  # the most items in a group


def project_all(blocks: list[tuple[Array, Array]], items: int, workers: Workers) -> FirstProjection:
    """Takes blocks of groups, as starts and ascending item ids. Item 0 is in none."""
    tallies = np.zeros((len(blocks), items), np.int64)
    shapes = workers.map(lambda at: _tally(*blocks[at], tallies[at]), range(len(blocks)))
    counts = tallies.sum(axis=0)
    rows = np.array([(rows + 63) & -64 for rows, _, _ in shapes])  # no two share a word
    total, live = int(counts.sum()), int(np.count_nonzero(counts))
    width = _width(sum(rows for rows, _, _ in shapes), int(rows.sum()), live, total)
    if width:
        # An item that no group holds gets the line of shifts, which is empty.
        places, firsts = np.cumsum(counts > 0) * (counts > 0) * width, np.cumsum(rows) - rows
        cells, words = empty(0, np.int32), empty((live + 1) * width, np.uint64)
        words[:] = 0
        cursors = [places] * len(blocks)
    else:
        sizes = np.array([rows + occurrences for rows, occurrences, _ in shapes])
        places, firsts = sizes.sum() + np.cumsum(counts) - counts, np.cumsum(sizes) - sizes
        cells, words = empty(sizes.sum() + total, np.int32), empty(0, np.uint64)
        cursors = list(places + np.cumsum(tallies, axis=0) - tallies)
    workers.map(
        lambda at: _deliver(*blocks[at], firsts[at], cursors[at], cells, words), range(len(blocks))
    )
    return FirstProjection(cells, words, width, counts, places, max(s[2] for s in shapes))


@compiled
def _tally(starts: Array, items: Array, counts: Array) -> tuple[int, int, int]:
    """Counts each item. Gives the groups that are not empty, their items, and the largest size."""
    rows = largest = 0
    for group in range(len(starts) - 1):
        rows += starts[group + 1] > starts[group]
        largest = max(largest, starts[group + 1] - starts[group])
    for at in range(len(items)):
        pointer(counts)[items[at]] += 1
    return rows, len(items), largest


@compiled
def _width(rows: int, padded_rows: int, items: int, occurrences: int) -> int:
    is_dense = rows > 0 and projections.suits_bitmaps(rows, items, occurrences)
    return projections.bitmap_width(padded_rows) if is_dense else 0


@compiled
def _deliver(
    starts: Array, items: Array, first: int, cursors: Array, cells: Array, words: Array
) -> None:
    """Writes a block's part of the first projection, from the cell or the bit `first` on."""
    to, places, rows = first, pointer(cursors), pointer(cells)
    for group in range(len(starts) - 1):
        own, size = advanced(pointer(items), starts[group]), starts[group + 1] - starts[group]
        if size and len(words):
            column, bit = advanced(pointer(words), to >> 6), np.uint64(1) << np.uint64(to & 63)
            for at in range(size):
                column[places[own[at]]] |= bit
            to += 1
        elif size:
            rows[to] = -1
            for at in range(size):
                rows[to + 1 + at], rows[places[own[at]]] = own[at], to + size
                places[own[at]] += 1
            to += size + 1


def search(
    first: FirstProjection,
    kind: int,
    longest: int,
    min_counts: Array,
    ranks: Array,
    constraints: Constraints,
    workers: Workers,
    watch: Callable[[Totals], None],
) -> tuple[list[Chunk], Totals]:
    """`watch` is called now and then, and once at the end. It may raise to end the search."""
    task = Task(kind, longest, min_counts, ranks, first.cells, first.words, np.ones(1, np.int64))
    count = min(workers.threads, len(ranks))
    stacks = [_new_stack(first, kind, len(constraints.limits)) for _ in range(count)]
    failed = False

    def totals() -> Totals:
        states = np.array([stack.state for stack in stacks])
        of_size = np.sum([stack.of_size for stack in stacks], axis=0)
        visited, cut = states[:, growth.VISITED].sum(), states[:, growth.SHORTEST_CUT].min()
        return Totals(of_size, int(visited), int(cut))

    def run(thread: int) -> list[Chunk]:
        nonlocal failed
        chunks: list[Chunk] = []
        try:
            while not failed and not growth.grow(task, constraints, stacks[thread]):
                workers.check()
                watch(totals())
                stacks[thread] = _with_room(
                    stacks[thread], chunks if kind >= growth.CLOSED else None
                )
        except BaseException:
            failed = True
            raise
        return [*chunks, _chunk(stacks[thread])]

    found = [chunk for chunks in workers.map(run, range(count)) for chunk in chunks]
    watch(totals())
    return found, totals()


def _new_stack(first: FirstProjection, kind: int, weights: int) -> Stack:
    """Its first frame is that of the empty set, with every item as an extension."""
    items, depths = len(first.counts), first.largest + 3
    room = max(_FIRST_ROOM, 3 * items)
    stack = Stack(
        state=np.zeros(growth.STATE_FIELDS, np.int64),
        frames=empty((depths, growth.FRAME_FIELDS), np.int64),
        items=empty(room, np.int32),
        counts=empty(room, np.int32),
        places=empty(room, np.int64),
        path=empty(room, np.int32),
        cells=empty(room, np.int32),
        words=empty(room + first.width, np.uint64),
        tally=np.zeros(items + 1, np.int32),
        seen=empty(items + 1, np.int32),
        sums=np.zeros((depths, weights, 2)),
        found=empty((room, growth.NODE_FIELDS), np.int32),
        members=empty(4 * room, np.int32),
        of_size=np.zeros(depths, np.int64),
    )
    stack.items[:items], stack.counts[:items] = np.arange(items), first.counts
    stack.places[:items], stack.words[: first.width] = first.places, 2**64 - 1
    frame = stack.frames[0]
    frame[:] = 0
    frame[[growth.END, growth.WIDTH, growth.WORDS, growth.SHARED]] = items, *[first.width] * 2, 1
    stack.state[growth.SHORTEST_CUT] = depths
    if kind < growth.CLOSED:  # the first nodes are the items
        stack.state[growth.FOUND], stack.found[:items] = items, 0
    return stack


def _chunk(stack: Stack) -> Chunk:
    state = stack.state
    return Chunk(stack.found[: state[growth.FOUND]], stack.members[: state[growth.MEMBERS]])


def _with_room(stack: Stack, chunks: list[Chunk] | None) -> Stack:
    """Enlarges what is nearly full. A trie stays in one piece, but closed sets come in chunks."""
    state, items = stack.state, len(stack.tally)
    needs = dict.fromkeys(("items", "counts", "places", "path"), state[growth.NEEDED] + 1)
    needs |= {"cells": state[growth.NEEDED_CELLS], "words": state[growth.NEEDED_WORDS]}
    found, members = state[growth.FOUND] + items, state[growth.MEMBERS] + 2 * items
    if chunks is None:
        needs["found"] = found
    elif found >= len(stack.found) or members >= len(stack.members):
        chunks.append(_chunk(stack))
        room = max(min(2 * len(stack.members), _MOST_MEMBERS), 12 * items)
        state[[growth.FOUND, growth.MEMBERS]] = 0
        stack = stack._replace(
            found=empty((room // 4, growth.NODE_FIELDS), np.int32), members=empty(room, np.int32)
        )
    for name, needed in needs.items():
        if needed >= len(old := getattr(stack, name)):
            new = empty((2 * needed, *old.shape[1:]), old.dtype)
            new[: len(old)] = old
            stack = stack._replace(**{name: new})
    return stack
