"""What branch and bound does at one set: record its patterns, and prune its extensions."""

from typing import NamedTuple

import numpy as np

from minerule_sql.kernel.compiling import inner, wide
from minerule_sql.kernel.instructions import Pointer, advanced
from minerule_sql.kernel.sets import ranking
from minerule_sql.kernel.sets.ranking import (
    BODY,
    BODY_ITEMS,
    BODY_SERIAL,
    HEAD_ITEMS,
    HEADS,
    JOINT,
    LAST_ITEM,
    SERIAL,
    qualifies,
)
from minerule_sql.kernel.sets.stack import (
    BODY_COUNT,
    CHILDREN,
    COUNT,
    END,
    FIRST,
    FOUND,
    HEAD,
    HEAD_SIZE,
    ITEM,
    MEMBERS,
    OFFSET,
    RANKED,
    RECORDED,
    RULE_FIELDS,
    SUPPORT,
    VISITED,
)
from minerule_sql.kernel.sorting import seek, sort_tail

# The columns of the table of items. A side's marks are 0 if it cannot have the item.
BODY_MARKS, HEAD_MARKS, ITEM_COUNT, GROUP_COUNT, PARTITION, FLOOR = range(6)
ITEM_FIELDS = 6
ALLOWED = 1  # every further bit of the marks stands for a kind of item that an answer needs


class Requirements(NamedTuple):
    """What an answer must be like. An itemset is a body whose head has at most no items."""

    marks: int  # that its items must have between them
    least_body: int
    most_body: int
    least_head: int
    most_head: int
    confidence: float
    minimums: int  # the criteria are so many minimums, and then so many keys of the ranking
    keys: int
    ranks_by_count: bool
    top: int  # if it is not 0, every record is an answer, and a heap of so many gives the floor
    most_idle: int
    drops_redundant: bool


class Pointers(NamedTuple):
    """Pointers to a thread's arrays, which are cheaper to pass than the arrays."""

    state: Pointer
    items: Pointer
    counts: Pointer
    places: Pointer
    path: Pointer  # the ranks of the set's items: the body's, and then any of the head's
    found: Pointer
    members: Pointer
    known: Pointer  # the variables of the criteria
    heap: Pointer
    criteria: Pointer
    table: Pointer
    ranks: Pointer


class Node(NamedTuple):
    """The set at hand. If it is larger than its body, the rest begins a head."""

    root: int
    size: int
    marks: int
    idle: int
    is_spare: bool  # its last item is not needed for the body's size or marks
    body_size: int
    body_count: int
    body_serial: int
    floor: Pointer  # that of its scope, until the heap is full


@inner
def floor_of(needs: Requirements, memory: Pointers, given: Pointer) -> Pointer:
    return memory.heap if 0 < needs.top == memory.state[RANKED] else given


@inner
def _qualifies(needs: Requirements, memory: Pointers, node: Node, at_peak: bool) -> bool:
    floor = floor_of(needs, memory, node.floor)
    return qualifies(memory.criteria, needs.minimums, needs.keys, floor, memory.known, at_peak)


@inner
def _set_variables(
    known: Pointer, count: int, body_count: int, body_size: int, body_serial: float, head_size: int
) -> None:
    known[JOINT], known[BODY], known[BODY_ITEMS] = count, body_count, body_size
    known[BODY_SERIAL], known[HEAD_ITEMS] = body_serial, head_size


@inner
def record_patterns(
    needs: Requirements, memory: Pointers, node: Node, parent: Pointer, end: int
) -> None:
    """Records the itemset, or the rule that each extension up to `end` completes, if it passes."""
    items, counts, known, state = memory.items, memory.counts, memory.known, memory.state
    first, head_size, listed = parent[END], node.size + 1 - node.body_size, wide(-1)
    if node.body_size < needs.least_body or head_size < needs.least_head:
        return
    for at in range(first, end if needs.most_head else first + 1):
        other, both = (
            (wide(items[at]), wide(counts[at])) if needs.most_head else (node.root, node.body_count)
        )
        about, confidence = advanced(memory.table, other * ITEM_FIELDS), both / node.body_count
        is_allowed = about[HEAD_MARKS] > 0 or not needs.most_head
        if (
            not is_allowed
            or node.marks | about[HEAD_MARKS] != needs.marks
            or confidence < needs.confidence
        ):
            continue
        if needs.drops_redundant and node.is_spare:
            shorter = counts[seek(items, parent[FIRST], first, other)]
            if confidence <= shorter / parent[COUNT]:
                continue
        if needs.minimums + needs.keys:
            _set_variables(
                known, both, node.body_count, node.body_size, float(node.body_serial), head_size
            )
            known[HEADS], known[SERIAL], known[LAST_ITEM] = about[ITEM_COUNT], state[VISITED], other
            if not _qualifies(needs, memory, node, False):
                continue
        if needs.top:
            _rank(needs, memory)
        if listed < 0:
            listed = _add_members(memory.path, node.body_size, memory.members, state)
        record = advanced(memory.found, state[FOUND] * RULE_FIELDS)
        record[ITEM], record[SUPPORT], record[BODY_COUNT] = node.root, both, node.body_count
        record[CHILDREN], record[OFFSET] = node.body_size, listed
        record[HEAD_SIZE], record[HEAD] = head_size, other
        if head_size > 1:
            memory.path[node.size] = memory.ranks[other]
            record[HEAD] = _add_members(
                advanced(memory.path, node.body_size), head_size, memory.members, state
            )
        state[FOUND] += 1
        state[RECORDED] += 1


@inner
def _rank(needs: Requirements, memory: Pointers) -> None:
    """Puts an answer's key among the best, in the place of the lowest if they are enough."""
    ranked = memory.state[RANKED]
    is_full = ranked == needs.top
    key = advanced(memory.heap, 0 if is_full else ranked * needs.keys)
    ranking.write_key(memory.criteria, needs.minimums, needs.keys, memory.known, key)
    memory.state[RANKED] += not is_full
    if memory.state[RANKED] == needs.top:
        for at in range(0 if is_full else needs.top // 2, -1, -1):
            ranking.sift_down(memory.heap, needs.top, needs.keys, at)


@inner
def _add_members(ranks: Pointer, size: int, members: Pointer, state: Pointer) -> int:
    """Adds a side's members in ascending order, and gives where they start."""
    start: int = state[MEMBERS]
    for at in range(size):
        members[start + at] = ranks[at]
    sort_tail(advanced(members, start), 0, size)
    state[MEMBERS] += size
    return start


@inner
def prune_extensions(
    needs: Requirements, memory: Pointers, node: Node, first: int, later: int, end: int
) -> tuple[int, int, bool, bool, int]:
    """Keeps the extensions that may yet be in an answer with this set.

    It gives where the later ones start and end, whether to grow longer heads and longer bodies,
    and the place of the only head that is left for those bodies, or else 0.
    """
    items, counts, known = memory.items, memory.counts, memory.known
    count, size, judges = node.body_count, node.size, needs.minimums + needs.keys > 0
    is_sized, head_size = node.body_size >= needs.least_body, size + 1 - node.body_size
    body_grows = head_size == 1 and size < needs.most_body
    head_grows = is_sized and head_size < needs.most_head
    kept, last_head, reachable = first, first, node.marks
    passed = bodies = heads = longer_heads = 0
    known[SERIAL] = np.inf
    for at in range(first, end):
        other, both = items[at], wide(counts[at])
        about, is_certain = advanced(memory.table, other * ITEM_FIELDS), both == count and is_sized
        body_marks, head_marks = about[BODY_MARKS], about[HEAD_MARKS]
        may_join = body_grows and at >= later and body_marks > 0
        if is_certain and node.idle >= needs.most_idle and node.marks | body_marks == node.marks:
            may_join = False
        may_head = body_grows and head_marks > 0
        if is_certain and needs.drops_redundant and node.marks | head_marks == needs.marks:
            may_head = False
        may_extend = head_grows and head_marks > 0 and both / count >= needs.confidence
        if judges and (may_head or may_join):
            _set_variables(known, both, both, size + 1, np.inf, head_size)
            known[HEADS] = about[ITEM_COUNT]
            may_head = may_head and _qualifies(needs, memory, node, True)
            known[HEADS] = 0
            may_join = may_join and (may_head or _qualifies(needs, memory, node, True))
        if judges and may_extend:
            _set_variables(
                known, both, count, node.body_size, float(node.body_serial), head_size + 1
            )
            may_extend = _qualifies(needs, memory, node, True)
        if may_join or may_head or may_extend:
            items[kept], counts[kept], memory.places[kept] = other, both, memory.places[at]
            reachable |= may_join * body_marks | (may_head | may_extend) * head_marks
            passed += at < later
            bodies += may_join
            heads += may_head
            longer_heads += may_extend
            last_head = kept if may_head else last_head
            kept += 1
    is_hopeful = reachable == needs.marks
    body_grows = (
        bodies > 0 and size + bodies >= needs.least_body and (heads > 0 or not needs.most_head)
    )
    only_head = last_head if heads == 1 and needs.most_head == 1 else 0
    return (
        first + passed,
        kept,
        is_hopeful and longer_heads > 1,
        is_hopeful and body_grows,
        only_head,
    )
