"""Patterns that stand by themselves, with their counts and members, and without their subsets."""

from dataclasses import dataclass

import numpy as np

from minerule_sql.kernel.arrays import Array, empty, joined
from minerule_sql.kernel.compiling import compiled, inner
from minerule_sql.kernel.encoding.grouping import sort_places
from minerule_sql.kernel.instructions import Pointer, advanced, pointer
from minerule_sql.kernel.sets.depth_first import Chunk
from minerule_sql.kernel.sets.itemsets import PADDING, SIZE_BITS, Members
from minerule_sql.kernel.sets.stack import (
    BODY_COUNT,
    CHILDREN,
    HEAD,
    HEAD_SIZE,
    ITEM,
    OFFSET,
    RULE_FIELDS,
    SUPPORT,
)

MOST_MEMBERS = 2**31 - 1


@dataclass(frozen=True)
class Sides:
    """The bodies and heads of some records, as a table of itemsets that begins with every item."""

    body_ids: Array  # by record
    head_ids: Array
    sizes: list[int]  # how many there are of each size
    counts: Array  # by id. That of a longer head is not known
    roots: Array
    members: Members


def as_rules(chunk: Chunk) -> Chunk:
    """Gives closed or maximal sets the fields of rules."""
    if chunk.found.shape[1] == RULE_FIELDS:
        return chunk
    found = np.pad(chunk.found, ((0, 0), (0, RULE_FIELDS - chunk.found.shape[1])))
    found[:, BODY_COUNT] = found[:, SUPPORT]
    return Chunk(found, chunk.members)


def join(chunks: list[Chunk]) -> Chunk:
    found, first, start = joined([chunk.found for chunk in chunks]), 0, 0
    for chunk in chunks:
        own = found[first : first + len(chunk.found)]
        own[:, OFFSET] += start
        own[:, HEAD] += start * (own[:, HEAD_SIZE] > 1)
        first, start = first + len(own), start + len(chunk.members)
    return Chunk(found, joined([chunk.members for chunk in chunks]))


def take(records: Chunk, rows: Array) -> Chunk:
    """Keeps their order, and drops the members of the others."""
    found, members = records.found[np.sort(rows)], empty(len(records.members), np.int32)
    return Chunk(found, members[: _gather(found, records.members, members)].copy())


@compiled
def _gather(found: Array, old: Array, new: Array) -> int:
    end, last_old, last_new = 0, -1, 0
    for record in found:
        if record[OFFSET] != last_old:  # the rules of a body share its members
            last_old, last_new = record[OFFSET], end
            end = _copy(pointer(old), last_old, record[CHILDREN], pointer(new), end)
        record[OFFSET] = last_new
        if record[HEAD_SIZE] > 1:
            end = _copy(pointer(old), record[HEAD], record[HEAD_SIZE], pointer(new), end)
            record[HEAD] = end - record[HEAD_SIZE]
    return end


@inner
def _copy(old: Pointer, start: int, size: int, new: Pointer, end: int) -> int:
    for at in range(size):
        new[end + at] = old[start + at]
    return end + size


def distinct_counts(records: Chunk) -> int:
    """About how many distinct tuples of counts the rules have."""
    count, body_count, head = records.found[:, [SUPPORT, BODY_COUNT, HEAD]].astype(np.int64).T
    return int(np.count_nonzero(np.diff(np.sort(count << 42 ^ body_count << 21 ^ head)))) + 1


def number_sides(records: Chunk, ranks: Array, counts: Array, *, descending: bool) -> Sides:
    """The sets of each first item were found in the order of their items, or in the opposite one.

    So a stable sort by that item and then by size orders the bodies, and the heads of each body.
    """
    found, items = records.found, len(ranks)
    is_new = np.diff(found[:, OFFSET], prepend=-1) != 0
    is_long = found[:, CHILDREN] > 1
    bodies, heads = np.flatnonzero(is_new & is_long), np.flatnonzero(found[:, HEAD_SIZE] > 1)

    def column(of_body: int, of_head: int) -> Array:
        return np.concatenate((found[bodies, of_body], found[heads, of_head]))

    roots, sizes, starts = column(ITEM, ITEM), column(CHILDREN, HEAD_SIZE), column(OFFSET, HEAD)
    order = np.arange(len(roots), dtype=np.int32)
    if descending:  # but the heads that extend one set were found in ascending order
        is_first = np.ones(len(roots), np.bool_)
        is_first[len(bodies) :] = is_new[heads]
        runs = np.cumsum(is_first, dtype=np.int32)
        order = _sorted(order, len(roots) - runs, len(roots))
    order = _sorted(_sorted(order, roots, items), sizes, sizes.max(initial=0) + 1)
    places = starts[order].astype(np.int64) << SIZE_BITS | sizes[order]
    is_distinct = _differs_from_last(places, records.members)
    ids = np.empty(len(order), np.int32)
    ids[order] = np.cumsum(is_distinct, dtype=np.int32) + (items - 1)
    body_ids, head_ids = found[:, ITEM].copy(), found[:, HEAD].copy()
    body_ids[is_long] = ids[np.cumsum(is_new & is_long)[is_long] - 1]
    head_ids[heads] = ids[len(bodies) :]
    order, singles = order[is_distinct], np.arange(items)
    all_counts = np.concatenate((counts, np.zeros(len(order), counts.dtype)))
    all_counts[body_ids] = found[:, BODY_COUNT]
    return Sides(
        body_ids,
        head_ids,
        [items - 1, *np.bincount(sizes[order])[2:].tolist()],
        all_counts,
        np.concatenate((singles, roots[order])),
        Members(
            np.concatenate(
                ((len(records.members) + singles) << SIZE_BITS | 1, places[is_distinct])
            ),
            np.concatenate((records.members, ranks, np.zeros(PADDING, np.int32))),
        ),
    )


def _sorted(order: Array, keys: Array, key_count: int) -> Array:
    """Sorts an order, stably, by its rows' keys."""
    places, result = (
        sort_places(keys[order].astype(np.int32), int(key_count))[0],
        np.empty_like(order),
    )
    result[places] = order
    return result


@compiled
def _differs_from_last(places: Array, members: Array) -> Array:
    differs, mask = np.ones(len(places), np.bool_), (1 << SIZE_BITS) - 1
    for at in range(1, len(places)):
        own = advanced(pointer(members), places[at] >> SIZE_BITS)
        last = advanced(pointer(members), places[at - 1] >> SIZE_BITS)
        left = places[at] & mask
        if left == places[at - 1] & mask:
            while left and own[left - 1] == last[left - 1]:
                left -= 1
        differs[at] = left > 0
    return differs
