"""What branch and bound does at one set: offer its patterns, and sift its extensions."""

from typing import NamedTuple

import numpy as np

from minerule_sql.kernel import ranking
from minerule_sql.kernel.compiling import inner, wide
from minerule_sql.kernel.instructions import Pointer, advanced
from minerule_sql.kernel.projections import seek, sort_tail
from minerule_sql.kernel.ranking import (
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
from minerule_sql.kernel.stack import (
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
    OFFERED,
    OFFSET,
    RANKED,
    RULE_FIELDS,
    SUPPORT,
    VISITED,
)

# The columns of the table of items. A side's marks are 0 if it cannot have the item.
BODY_MARKS, HEAD_MARKS, ITEM_COUNT, GROUP_COUNT, PARTITION, FLOOR = range(6)
ITEM_FIELDS = 6
ALLOWED = 1  # every further bit of the marks stands for a kind of item that an answer needs


class Wanted(NamedTuple):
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


class Desk(NamedTuple):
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
def floor_of(wanted: Wanted, desk: Desk, given: Pointer) -> Pointer:
    return desk.heap if 0 < wanted.top == desk.state[RANKED] else given


@inner
def _qualifies(wanted: Wanted, desk: Desk, node: Node, at_peak: bool) -> bool:
    floor = floor_of(wanted, desk, node.floor)
    return qualifies(desk.criteria, wanted.minimums, wanted.keys, floor, desk.known, at_peak)


@inner
def _know(
    known: Pointer, count: int, body_count: int, body_size: int, body_serial: float, head_size: int
) -> None:
    known[JOINT], known[BODY], known[BODY_ITEMS] = count, body_count, body_size
    known[BODY_SERIAL], known[HEAD_ITEMS] = body_serial, head_size


@inner
def offer(wanted: Wanted, desk: Desk, node: Node, parent: Pointer, end: int) -> None:
    """Records the itemset, or the rule that each extension up to `end` completes, if it passes."""
    items, counts, known, state = desk.items, desk.counts, desk.known, desk.state
    first, head_size, listed = parent[END], node.size + 1 - node.body_size, wide(-1)
    if node.body_size < wanted.least_body or head_size < wanted.least_head:
        return
    for at in range(first, end if wanted.most_head else first + 1):
        other, both = (
            (wide(items[at]), wide(counts[at]))
            if wanted.most_head
            else (node.root, node.body_count)
        )
        about, confidence = advanced(desk.table, other * ITEM_FIELDS), both / node.body_count
        is_allowed = about[HEAD_MARKS] > 0 or not wanted.most_head
        if (
            not is_allowed
            or node.marks | about[HEAD_MARKS] != wanted.marks
            or confidence < wanted.confidence
        ):
            continue
        if wanted.drops_redundant and node.is_spare:
            shorter = counts[seek(items, parent[FIRST], first, other)]
            if confidence <= shorter / parent[COUNT]:
                continue
        if wanted.minimums + wanted.keys:
            _know(known, both, node.body_count, node.body_size, float(node.body_serial), head_size)
            known[HEADS], known[SERIAL], known[LAST_ITEM] = about[ITEM_COUNT], state[VISITED], other
            if not _qualifies(wanted, desk, node, False):
                continue
        if wanted.top:
            _rank(wanted, desk)
        if listed < 0:
            listed = _list(desk.path, node.body_size, desk.members, state)
        record = advanced(desk.found, state[FOUND] * RULE_FIELDS)
        record[ITEM], record[SUPPORT], record[BODY_COUNT] = node.root, both, node.body_count
        record[CHILDREN], record[OFFSET] = node.body_size, listed
        record[HEAD_SIZE], record[HEAD] = head_size, other
        if head_size > 1:
            desk.path[node.size] = desk.ranks[other]
            record[HEAD] = _list(
                advanced(desk.path, node.body_size), head_size, desk.members, state
            )
        state[FOUND] += 1
        state[OFFERED] += 1


@inner
def _rank(wanted: Wanted, desk: Desk) -> None:
    """Puts an answer's key among the best, in the place of the lowest if they are enough."""
    ranked = desk.state[RANKED]
    is_full = ranked == wanted.top
    key = advanced(desk.heap, 0 if is_full else ranked * wanted.keys)
    ranking.write_key(desk.criteria, wanted.minimums, wanted.keys, desk.known, key)
    desk.state[RANKED] += not is_full
    if desk.state[RANKED] == wanted.top:
        for at in range(0 if is_full else wanted.top // 2, -1, -1):
            ranking.sift_down(desk.heap, wanted.top, wanted.keys, at)


@inner
def _list(ranks: Pointer, size: int, members: Pointer, state: Pointer) -> int:
    """Adds a side's members in ascending order, and gives where they start."""
    start: int = state[MEMBERS]
    for at in range(size):
        members[start + at] = ranks[at]
    sort_tail(advanced(members, start), 0, size)
    state[MEMBERS] += size
    return start


@inner
def sift(
    wanted: Wanted, desk: Desk, node: Node, first: int, later: int, end: int
) -> tuple[int, int, bool, bool, int]:
    """Keeps the extensions that may yet be in an answer with this set.

    It gives where the later ones start and end, whether to grow longer heads and longer bodies,
    and the place of the only head that is left for those bodies, or else 0.
    """
    items, counts, known = desk.items, desk.counts, desk.known
    count, size, judges = node.body_count, node.size, wanted.minimums + wanted.keys > 0
    is_sized, head_size = node.body_size >= wanted.least_body, size + 1 - node.body_size
    body_grows = head_size == 1 and size < wanted.most_body
    head_grows = is_sized and head_size < wanted.most_head
    kept, passed, bodies, heads, longer_heads, last_head, reachable = (
        first,
        0,
        0,
        0,
        0,
        first,
        node.marks,
    )
    known[SERIAL] = np.inf
    for at in range(first, end):
        other, both = items[at], wide(counts[at])
        about, is_certain = advanced(desk.table, other * ITEM_FIELDS), both == count and is_sized
        body_marks, head_marks = about[BODY_MARKS], about[HEAD_MARKS]
        may_join = body_grows and at >= later and body_marks > 0
        if is_certain and node.idle >= wanted.most_idle and node.marks | body_marks == node.marks:
            may_join = False
        may_head = body_grows and head_marks > 0
        if is_certain and wanted.drops_redundant and node.marks | head_marks == wanted.marks:
            may_head = False
        may_extend = head_grows and head_marks > 0 and both / count >= wanted.confidence
        known[HEADS] = about[ITEM_COUNT]
        if judges and (may_head or (may_join and not wanted.most_head)):
            _know(known, both, both, size + 1, np.inf, head_size)
            if not _qualifies(wanted, desk, node, True):
                may_head, may_join = False, may_join and wanted.most_head > 0
        if judges and may_extend:
            _know(known, both, count, node.body_size, float(node.body_serial), head_size + 1)
            may_extend = _qualifies(wanted, desk, node, True)
        if may_join or may_head or may_extend:
            items[kept], counts[kept], desk.places[kept] = other, both, desk.places[at]
            reachable |= may_join * body_marks | (may_head | may_extend) * head_marks
            bodies, heads, longer_heads = (
                bodies + may_join,
                heads + may_head,
                longer_heads + may_extend,
            )
            passed, last_head = passed + (at < later), kept if may_head else last_head
            kept += 1
    is_hopeful = reachable == wanted.marks
    body_grows = (
        bodies > 0 and size + bodies >= wanted.least_body and (heads > 0 or not wanted.most_head)
    )
    only_head = last_head if heads == 1 and wanted.most_head == 1 else 0
    return (
        first + passed,
        kept,
        is_hopeful and longer_heads > 1,
        is_hopeful and body_grows,
        only_head,
    )
