"""NONREDUNDANT for rules whose subsets are not at hand.

The rules that stay are put in a trie, the shortest bodies first: the head, and then the body. Each
further rule walks the branches that its body holds, in search of one that is as confident.
"""

from collections.abc import Callable

import numpy as np

from minerule_sql.kernel.arrays import Array
from minerule_sql.kernel.compiling import SCRAMBLE, compiled, inner, wide
from minerule_sql.kernel.instructions import Pointer, advanced, pointer
from minerule_sql.kernel.sets.depth_first import Chunk
from minerule_sql.kernel.sets.stack import BODY_COUNT, CHILDREN, HEAD, HEAD_SIZE, OFFSET, SUPPORT
from minerule_sql.workers import Workers

_SHARE = 2**14  # rules, between two looks at whether to stop
_WORK_PER_LOOKUP = 12


def nonredundant(rules: Chunk, workers: Workers, spend: Callable[[int], None]) -> Array:
    """The rows of the rules that stay. `spend` is told of the work, and may raise to end it."""
    found, is_kept = rules.found, np.zeros(len(rules.found), np.bool_)
    # Rules with heads of different sizes, or different single heads, have nothing to compare.
    groups = np.where(found[:, HEAD_SIZE] > 1, -found[:, HEAD_SIZE], found[:, HEAD])
    order = np.lexsort((found[:, CHILDREN], groups))
    cuts = np.unique(np.searchsorted(groups[order], groups[order[::_SHARE]]))

    def mark(rows: Array) -> None:
        slots, done = 2**10, 0
        while done < len(rows):  # a trie that is full starts again, larger
            slots, done, nodes = 4 * slots, 0, 0
            links, best = np.zeros(slots, np.int64), np.zeros((slots, 2))
            while done < len(rows) and 2 * nodes < slots:
                workers.check()
                share = rows[done : done + _SHARE]
                nodes, lookups = _mark(found, rules.members, share, links, best, nodes, is_kept)
                spend(lookups * _WORK_PER_LOOKUP)
                done += len(share) * (2 * nodes < slots)

    workers.map(mark, np.split(order, cuts[1:]))
    return np.flatnonzero(is_kept)


@inner
def _slot(links: Pointer, slots: int, node: int, item: int) -> tuple[int, int]:
    """A node is the slot that holds its link: its parent and its item. Gives the slot and link."""
    link = (node + 2) << 32 | item
    slot = wide((np.uint64(link) * SCRAMBLE) >> np.uint64(32)) & (slots - 1)
    while links[slot] and links[slot] != link:
        slot = (slot + 1) & (slots - 1)
    return slot, link


@compiled
def _mark(
    found: Array,
    members: Array,
    rows: Array,
    link_array: Array,
    best: Array,
    nodes: int,
    is_kept: Array,
) -> tuple[int, int]:
    """`best` has each node's own confidence, and the best below it. Gives the nodes and lookups."""
    links, slots = pointer(link_array), len(link_array)
    lookups = 0
    stack = np.empty((2, 2), np.int64)
    for row in rows:
        rule = found[row]
        body, size = advanced(pointer(members), rule[OFFSET]), rule[CHILDREN]
        confidence, head = rule[SUPPORT] / rule[BODY_COUNT], wide(-1)
        if 2 * (nodes + size + rule[HEAD_SIZE]) >= slots:
            return slots, lookups
        for at in range(rule[HEAD_SIZE]):
            # A single head is an id, and a longer one ranks. Neither may be taken for a body.
            item = members[rule[HEAD] + at] + 2**30 if rule[HEAD_SIZE] > 1 else wide(rule[HEAD])
            head, link = _slot(links, slots, head, 2**31 + item)
            nodes += links[head] == 0
            links[head] = link
        lookups += rule[HEAD_SIZE] + size
        if len(stack) <= size:
            stack = np.empty((2 * size, 2), np.int64)
        depth, stack[0, 0], stack[0, 1] = 0, head, 0
        while depth >= 0 and best[stack[depth, 0], 0] < confidence:
            node, at = stack[depth, 0], stack[depth, 1]
            if at == size:
                depth -= 1
                continue
            stack[depth, 1] += 1
            lookups += 1
            child, _ = _slot(links, slots, node, wide(body[at]))
            if best[child, 1] >= confidence:
                depth += 1
                stack[depth, 0], stack[depth, 1] = child, at + 1
        is_kept[row] = depth < 0
        if is_kept[row]:
            for at in range(size):
                head, link = _slot(links, slots, head, wide(body[at]))
                nodes += links[head] == 0
                links[head], best[head, 1] = link, max(best[head, 1], confidence)
            best[head, 0] = confidence
    return nodes, lookups
