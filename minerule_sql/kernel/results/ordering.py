"""Puts patterns in the default order, several times as fast as a general sort.

The order is by partition, falling confidence, falling count, and then body and head. Patterns with
the same partition and counts are a tie. Ties are few, so they are sorted apart, and each pattern
becomes one word: its tie's rank and its ids. NumPy sorts words with vector instructions.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from minerule_sql.kernel.arrays import Array, empty
from minerule_sql.kernel.compiling import SCRAMBLE, compiled, inner
from minerule_sql.kernel.instructions import Pointer, advanced, pointer
from minerule_sql.workers import Workers

_PIECE_ROWS = 2**16  # sorted at a time, in a core's cache


class Rows(NamedTuple):
    """Some patterns. An itemset is a body with the head 0, and its count twice."""

    body_id: Array
    head_id: Array
    count: Array  # type: ignore[assignment]
    body_count: Array
    part: Array

    def in_pieces(self, size: int) -> list["Rows"]:
        """For the threads to share."""
        firsts = range(0, len(self.body_id), size)
        return [Rows(*(column[first : first + size] for column in self)) for first in firsts]


class _Ties:
    """Numbers the ties in one thread's pieces."""

    def __init__(self, pieces: list[Rows]) -> None:
        self.pieces, self.numbers = pieces, []
        ties, known = np.empty((0, 4), np.int32), 0  # count, body count, partition, patterns
        slots = np.empty(0, np.int32)
        for rows in pieces:
            numbers, done = empty(len(rows.count), np.int32), 0
            while done < len(numbers):
                if is_full := known == len(ties):
                    ties = np.resize(ties, (max(1024, 4 * known), 4))
                    slots = np.zeros(2 * len(ties), np.int32)
                columns = rows.count, rows.body_count, rows.part
                done, known = _number_ties(*columns, done, numbers, ties, known, slots, is_full)
            self.numbers.append(numbers)
        self.found = ties[:known]


@inner
def _slot(ties: Pointer, slots: Array, count: int, body_count: int, part: int) -> Pointer:
    """The slot that holds the tie's number and one, or else the free one that will."""
    key = (np.uint64(count) << np.uint64(32) | np.uint64(body_count)) + np.uint64(part) * SCRAMBLE
    at = np.int64(((key ^ key >> np.uint64(23)) * SCRAMBLE) >> np.uint64(33))
    while True:
        slot = advanced(pointer(slots), at & (len(slots) - 1))
        tie = advanced(ties, 4 * (slot[0] - 1))
        if not slot[0] or (tie[0] == count) & (tie[1] == body_count) & (tie[2] == part):
            return slot
        at += 1


@compiled
def _number_ties(
    counts: Array,
    body_counts: Array,
    parts: Array,
    first: int,
    numbers: Array,
    tie_array: Array,
    known: int,
    slots: Array,
    are_slots_new: bool,
) -> tuple[int, int]:
    """Stops where there is no room for another. Gives the rows done, and the ties known."""
    ties = pointer(tie_array)
    for number in range(known * are_slots_new):
        tie = advanced(ties, 4 * number)
        _slot(ties, slots, tie[0], tie[1], tie[2])[0] = number + 1
    for row in range(first, len(numbers)):
        count, body_count, part = counts[row], body_counts[row], parts[row]
        slot = _slot(ties, slots, count, body_count, part)
        if not slot[0]:
            if known == len(tie_array):
                return row, known
            tie, known = advanced(ties, 4 * known), known + 1
            slot[0], tie[0], tie[1], tie[2], tie[3] = known, count, body_count, part, 0
        numbers[row] = slot[0] - 1
        ties[4 * slot[0] - 1] += 1
    return len(numbers), known


def _ranks(ties: Array) -> Array:
    def dense(keys: Array) -> Array:
        return np.unique(keys, return_inverse=True)[1]

    counts, body_counts, parts, _ = ties.T.astype(np.int64)
    ranks = dense(-counts / body_counts)
    if parts.max() > parts.min():
        ranks = dense(parts << 32 | ranks)
    return dense((ranks << 32) - counts)


def in_default_order(pieces: list[Rows], bodies: int, heads: int, workers: Workers) -> Rows:
    """Takes 32-bit columns with ids below these bounds, and gives the counts in 64 bits."""
    total = sum(len(rows.count) for rows in pieces)
    ordered = Rows(*(empty(total, t) for t in (np.int32, np.int32, np.int64, np.int64, np.int32)))
    if heads == 1:  # itemsets need neither column, and memory that is never touched costs nothing
        ordered = ordered._replace(head_id=ordered.part, body_count=ordered.count)
    if not total:
        return ordered
    threads = min(workers.threads, len(pieces), 1 + total // (_PIECE_ROWS // 4))
    ends = pairwise(len(pieces) * thread // threads for thread in range(threads + 1))
    shares = workers.map(_Ties, [pieces[first:last] for first, last in ends])
    ties = np.concatenate([share.found for share in shares])
    ranks = _ranks(ties)
    by_rank = np.empty((ranks.max() + 1, 4), np.int32)
    by_rank[ranks] = ties
    sizes = np.bincount(ranks, ties[:, 3]).astype(np.int64)
    starts = np.concatenate(([0], np.cumsum(sizes)))
    head_bits = (heads - 1).bit_length()
    id_bits = head_bits + bodies.bit_length()
    words, free, tasks = empty(total, np.uint64), starts[:-1].copy(), []
    for share in shares:
        own, ranks = ranks[: len(share.found)], ranks[len(share.found) :]
        tasks.append((share, free[own], own.astype(np.uint64) << np.uint64(id_bits)))
        free[own] += share.found[:, 3]

    def deal(task: tuple[_Ties, Array, Array]) -> None:
        share, cursors, leads = task
        for rows, numbers in zip(share.pieces, share.numbers, strict=True):
            _deal(rows.body_id, rows.head_id, numbers, cursors, leads, head_bits, words)

    def sort(bounds: tuple[int, int]) -> None:
        first, last = starts[list(bounds)]
        own = words[first:last]
        if np.any(own[1:] < own[:-1]):  # itemsets come in the order of their ids, and stay so
            own.sort()
        _unpack(words, head_bits, id_bits, starts, *bounds, by_rank, *ordered)

    workers.map(deal, tasks)
    # A word keeps only the low bits of a rank, so no piece may span two of its high ones.
    cuts = np.searchsorted(starts, np.arange(0, total, _PIECE_ROWS)).tolist()
    cuts += [*range(0, len(sizes), 1 << (64 - id_bits)), len(sizes)]
    workers.map(sort, pairwise(sorted(set(cuts))))
    return ordered


@compiled
def _deal(
    bodies: Array,
    heads: Array,
    numbers: Array,
    cursors: Array,
    leads: Array,
    head_bits: int,
    words: Array,
) -> None:
    for row in range(len(numbers)):
        tie, ids = np.uint64(numbers[row]), np.int64(bodies[row]) << head_bits | heads[row]
        pointer(words)[cursors[tie]] = leads[tie] | np.uint64(ids)
        cursors[tie] += 1


@compiled
def _unpack(
    words: Array,
    head_bits: int,
    id_bits: int,
    starts: Array,
    first: int,
    last: int,
    ties: Array,
    bodies: Array,
    heads: Array,
    counts: Array,
    body_counts: Array,
    parts: Array,
) -> None:
    high_bits = first & -(1 << min(64 - id_bits, 62))
    for row in range(np.uint64(starts[first]), np.uint64(starts[last])):
        tie = np.uint64(high_bits) | words[row] >> np.uint64(id_bits)
        ids = np.int64(words[row]) & ((1 << id_bits) - 1)
        bodies[row], heads[row] = ids >> head_bits, ids & ((1 << head_bits) - 1)
        counts[row], body_counts[row], parts[row] = ties[tie, 0], ties[tie, 1], ties[tie, 2]
