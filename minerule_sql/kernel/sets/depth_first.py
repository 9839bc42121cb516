"""Runs the depth-first search on all threads: each takes the next item, and grows all its sets."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from minerule_sql.kernel.arrays import Array, empty, enlarged
from minerule_sql.kernel.compiling import compiled
from minerule_sql.kernel.instructions import advanced, pointer
from minerule_sql.kernel.sets import projections, ranking, stack
from minerule_sql.kernel.sets.branch_and_bound import Goal, branch
from minerule_sql.kernel.sets.growth import grow
from minerule_sql.kernel.sets.stack import Constraints, Stack, Task
from minerule_sql.workers import Workers

_FIRST_ROOM = 2**16
_MOST_MEMBERS = 2**23  # in one chunk


@dataclass(frozen=True)
class Chunk:
    """Records with the fields of `stack`, and their members unless they are a trie."""

    found: Array
    members: Array


@dataclass(frozen=True)
class Totals:
    """How far all threads have come. Each figure only grows."""

    of_size: Array
    work: int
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


class Search:
    """`watch` is called now and then, and at each pause. It may raise to end the search."""

    def __init__(
        self,
        first: FirstProjection,
        kind: int,
        longest: int,
        min_counts: Array,
        ranks: Array,
        constraints: Constraints,
        workers: Workers,
        watch: Callable[[Totals], None],
        goal: Goal | None = None,
    ) -> None:
        next_root, min_counts = np.ones(1, np.int64), min_counts.copy()
        self._task = Task(kind, longest, min_counts, ranks, first.cells, first.words, next_root)
        self._constraints, self._workers, self._watch, self._goal = (
            constraints,
            workers,
            watch,
            goal,
        )
        count, weights = min(workers.threads, len(ranks)), len(constraints.limits)
        self._stacks = [_new_stack(first, kind, weights, goal) for _ in range(count)]
        self._unfinished = set(range(count))

    @property
    def is_done(self) -> bool:
        return not self._unfinished

    def raise_support(self, min_counts: Array) -> None:
        np.maximum(self._task.min_counts, min_counts, out=self._task.min_counts)

    def empty_heaps(self) -> None:
        """So that the goal's floors count again, once they have been raised."""
        for own in self._stacks:
            own.state[stack.RANKED] = 0

    def totals(self) -> Totals:
        states = np.array([own.state for own in self._stacks])
        of_size = np.sum([own.of_size for own in self._stacks], axis=0)
        work, cut = states[:, stack.WORK].sum(), states[:, stack.SHORTEST_CUT].min()
        return Totals(of_size, int(work), int(cut))

    def advance(self, enough: float = np.inf, most_work: float = np.inf) -> list[Chunk]:
        """Goes on to the end, or until it has `enough` new records or has done `most_work` in all.

        A trie cannot pause.
        """
        stacks, is_trie = self._stacks, self._task.kind < stack.CLOSED
        chunks: list[list[Chunk]] = [[] for _ in stacks]
        stops = False

        def run(thread: int) -> None:
            nonlocal stops
            try:
                while not stops:
                    if self._step(stacks[thread]):
                        self._unfinished.remove(thread)
                        return
                    self._workers.check()
                    self._watch(totals := self.totals())
                    stops |= totals.work >= most_work
                    stacks[thread] = _with_room(
                        stacks[thread], None if is_trie else chunks[thread], enough
                    )
                    full = sum(len(chunk.found) for own in chunks for chunk in own)
                    stops |= full + sum(own.state[stack.FOUND] for own in stacks) >= enough
            except BaseException:
                stops = True
                raise

        self._workers.map(run, sorted(self._unfinished))
        self._watch(self.totals())
        for thread, own in enumerate(stacks):
            stacks[thread] = _emptied(own, chunks[thread], 0 if self.is_done else len(own.members))
        return [chunk for own in chunks for chunk in own]

    def _step(self, own: Stack) -> bool:
        if self._goal:
            return branch(self._task, self._constraints, own, self._goal)
        return grow(self._task, self._constraints, own)


def _new_stack(first: FirstProjection, kind: int, weights: int, goal: Goal | None) -> Stack:
    """Its first frame is that of the empty set, with every item as an extension."""
    items, depths = len(first.counts), first.largest + 3
    room = max(_FIRST_ROOM, 3 * items)
    own = Stack(
        state=np.zeros(stack.STATE_FIELDS, np.int64),
        frames=empty((depths, stack.FRAME_FIELDS), np.int64),
        items=empty(room, np.int32),
        counts=empty(room, np.int32),
        places=empty(room, np.int64),
        path=empty(room, np.int32),
        cells=empty(room, np.int32),
        words=empty(room + first.width, np.uint64),
        tally=np.zeros(items + 1, np.int32),
        seen=empty(items + 1, np.int32),
        sums=np.zeros((depths, weights, 2)),
        found=empty((room, stack.RULE_FIELDS if goal else stack.NODE_FIELDS), np.int32),
        members=empty(4 * room, np.int32),
        of_size=np.zeros(depths, np.int64),
        heap=np.zeros(ranking.SCRATCH + goal.needs.top * len(goal.criteria) if goal else 0),
    )
    own.items[:items], own.counts[:items] = np.arange(items), first.counts
    own.places[:items], own.words[: first.width] = first.places, 2**64 - 1
    frame = own.frames[0]
    frame[:] = 0
    frame[[stack.END, stack.WIDTH, stack.WORDS, stack.SHARED]] = items, *[first.width] * 2, 1
    own.state[stack.SHORTEST_CUT] = depths
    if kind < stack.CLOSED:  # the first nodes are the items
        own.state[stack.FOUND], own.found[:items] = items, 0
    return own


def _emptied(own: Stack, chunks: list[Chunk], room: int) -> Stack:
    """Moves its records to the chunks, and makes room for so many members."""
    state = own.state
    chunks.append(Chunk(own.found[: state[stack.FOUND]], own.members[: state[stack.MEMBERS]]))
    state[[stack.FOUND, stack.MEMBERS]] = 0
    found = empty((room // 4, own.found.shape[1]), np.int32)
    return own._replace(found=found, members=empty(room, np.int32))


def _with_room(own: Stack, chunks: list[Chunk] | None, enough: float) -> Stack:
    """Enlarges what is nearly full. A trie stays in one piece, but other records come in chunks."""
    state, items = own.state, len(own.tally)
    needs = dict.fromkeys(("items", "counts", "places", "path"), state[stack.NEEDED] + 1)
    needs |= {"cells": state[stack.NEEDED_CELLS], "words": state[stack.NEEDED_WORDS]}
    found, members = state[stack.FOUND] + items, max(2 * items, state[stack.NEEDED_MEMBERS])
    if chunks is None:
        needs["found"] = found
    elif found >= len(own.found) or state[stack.MEMBERS] + members >= len(own.members):
        room = min(2 * len(own.members), _MOST_MEMBERS, 2 * enough)
        own = _emptied(own, chunks, max(int(room), 6 * members))
    for name, needed in needs.items():
        if needed >= len(old := getattr(own, name)):
            own = own._replace(**{name: enlarged(old, 2 * needed)})
    return own
