"""Sequences and their rules as paths of tokens, in the order in which the search grows them.

A token is an item and its kind. The body comes first, from its last item to its first, and then
the head, also from its last item. So `a > b, c => d` is STEP c, SAME b, STEP a, HEAD d.
"""

from typing import NamedTuple

import numpy as np

from minerule_sql.kernel.arrays import Array, empty
from minerule_sql.kernel.compiling import SCRAMBLE, compiled, fused
from minerule_sql.kernel.instructions import advanced, pointer
from minerule_sql.kernel.sequences.events import Events, Places, Side

HEAD, HEAD_SAME, SAME, STEP = range(4)
KIND_SHIFT = 28
ITEM = (1 << KIND_SHIFT) - 1


class Paths(NamedTuple):
    """Path p is `tokens[firsts[p]:stops[p]]`."""

    tokens: Array
    firsts: Array
    stops: Array

    def take(self, chosen: Array | slice) -> "Paths":
        return Paths(self.tokens, self.firsts[chosen], self.stops[chosen])


class Trie(NamedTuple):
    edges: Array  # a hash table of (node << 32 | token, child)
    flags: Array  # for each node, a bit for each kind of edge that leaves it
    nodes: Array  # where each path ends


def from_steps(rules: Array, steps: Array, items: Array) -> tuple[Array, Paths, Array]:
    """From rows in the order of tokens, with a head as step 0: rules, paths, and bodies' stops."""
    is_new_rule = np.diff(rules, prepend=-1) != 0
    is_new_step = is_new_rule | (np.diff(steps, prepend=-1) != 0)
    kinds = np.where(steps > 0, SAME + is_new_step, HEAD_SAME - is_new_step)
    [firsts] = is_new_rule.nonzero()
    stops, in_bodies = np.append(firsts, len(rules))[1:], np.append(0, np.cumsum(steps > 0))
    whole = Paths((kinds << KIND_SHIFT | items).astype(np.int32), firsts.copy(), stops.copy())
    return rules[firsts], whole, firsts + in_bodies[stops] - in_bodies[firsts]


def packed(paths: Paths) -> Array:
    """The tokens of the paths, end to end."""
    tokens = empty(int((paths.stops - paths.firsts).sum()), np.int32)
    _pack(paths, tokens)
    return tokens


@compiled
def _pack(paths: Paths, tokens: Array) -> None:
    size = 0
    for path in range(len(paths.firsts)):
        for at in range(paths.firsts[path], paths.stops[path]):
            pointer(tokens)[size] = pointer(paths.tokens)[at]
            size += 1


def unfolded(paths: Paths) -> tuple[Array, Array, Array]:
    """Bodies or heads as Arrow lists them: their items, each step's start, and each side's."""
    size = int((paths.stops - paths.firsts).sum())
    items, steps = empty(size, np.int32), empty(size + 1, np.int32)
    sides = empty(len(paths.firsts) + 1, np.int32)
    return items, steps[: _unfold(paths, items, steps, sides) + 1], sides


@compiled
def _unfold(paths: Paths, items: Array, steps: Array, sides: Array) -> int:
    size = count = steps[0] = sides[0] = 0
    for path in range(len(paths.firsts)):
        for at in range(paths.stops[path] - 1, paths.firsts[path] - 1, -1):
            token = pointer(paths.tokens)[at]
            pointer(items)[size] = token & ITEM
            size += 1
            pointer(steps)[count + 1] = size
            count += (token >> KIND_SHIFT == STEP) | (token >> KIND_SHIFT == HEAD)
        sides[path + 1] = count
    return count


def new_trie(paths: Paths, roots: Array | None = None) -> Trie:
    """Each path starts at its own root, or else at node 0. Other nodes follow the roots."""
    nodes = np.zeros(len(paths.firsts), np.int64) if roots is None else roots.astype(np.int64)
    first = int(nodes.max(initial=0)) + 1
    slots = 2**10
    while True:  # paths share most of their nodes, so the table starts small
        trie = Trie(np.zeros((slots, 2), np.int64), np.zeros(first + slots, np.int32), nodes.copy())
        if _insert(paths, trie, first):
            return trie
        slots *= 8


@fused
def _slot(edges: Array, key: int) -> int:
    slot = np.int64(np.uint64(key) * SCRAMBLE >> np.uint64(32)) & (len(edges) - 1)
    while pointer(edges)[2 * slot + 1] and pointer(edges)[2 * slot] != key:
        slot = (slot + 1) & (len(edges) - 1)
    return int(slot)


@fused
def child(edges: Array, node: int, token: int) -> int:
    """0 if there is none."""
    return int(pointer(edges)[2 * _slot(edges, node << 32 | token) + 1])


@compiled
def _insert(paths: Paths, trie: Trie, first: int) -> bool:
    """False if the table is too small."""
    count = 0
    for path in range(len(paths.firsts)):
        node = trie.nodes[path]
        for at in range(paths.firsts[path], paths.stops[path]):
            key = node << 32 | paths.tokens[at]
            edge = advanced(pointer(trie.edges), 2 * _slot(trie.edges, key))
            if not edge[1]:
                edge[0], edge[1] = key, first + count
                trie.flags[node] |= 1 << (paths.tokens[at] >> KIND_SHIFT)
                count += 1
                if 4 * count > 3 * len(trie.edges):
                    return False
            node = edge[1]
        trie.nodes[path] = node
    return True


def head_counts(heads: Paths, events: Events, side: Side, held: Places, by_group: bool) -> Array:
    """The events or groups that each head follows."""
    _, firsts, numbers = np.unique(new_trie(heads).nodes, return_index=True, return_inverse=True)
    counts: Array = _count_heads(heads.take(firsts), events, side, held, by_group)[numbers]
    return counts


@compiled
def _count_heads(heads: Paths, events: Events, side: Side, held: Places, by_group: bool) -> Array:
    """It reads only the events of a head's rarest item."""
    counts = np.zeros(len(heads.firsts), np.int64)
    for head in range(len(heads.firsts)):
        items = heads.tokens[heads.firsts[head] : heads.stops[head]] & ITEM
        rarest, done = items[np.argmin(held.starts[items + 1] - held.starts[items])], 0
        for place in held.places[held.starts[rarest] : held.starts[rarest + 1]]:
            event, missing = side.events[place], len(items)
            for at in range(side.starts[event], side.starts[event + 1]):
                missing -= missing > 0 and side.items[at] == items[missing - 1]
            low, high = events.before[event, 0], events.before[event, 1]
            if low < high and not missing:
                if by_group:
                    low, high = events.groups[event], events.groups[event] + 1
                counts[head] += high - max(low, done)
                done = high
    return counts


def redundant(
    bodies: Paths,
    heads: Paths,
    confidences: Array,
    rival_bodies: Paths,
    rival_heads: Paths,
    rival_confidences: Array,
) -> Array:
    """Whether a rival with the same head, and a subsequence of the body, is as confident."""
    by_head = new_trie(rival_heads)
    by_body = new_trie(rival_bodies, by_head.nodes)
    best = np.zeros(len(by_body.flags))
    best[by_body.nodes] = rival_confidences
    return _find_redundant(bodies, walk(heads, by_head.edges), confidences, by_body.edges, best)


@compiled
def walk(paths: Paths, edges: Array) -> Array:
    """The node of each path, or 0."""
    nodes = np.zeros(len(paths.firsts), np.int64)
    for path in range(len(nodes)):
        for at in range(paths.firsts[path], paths.stops[path]):
            nodes[path] = child(edges, nodes[path], paths.tokens[at])
            if not nodes[path]:
                break
    return nodes


@compiled
def _find_redundant(
    bodies: Paths, roots: Array, confidences: Array, edges: Array, best: Array
) -> Array:
    """Walks the trie of the rivals' bodies, from the root for the rule's head."""
    is_redundant = np.zeros(len(roots), np.bool_)
    visitor, earliest = np.full(len(best), -1), np.zeros(len(best), np.int64)
    longest = np.max(bodies.stops - bodies.firsts) if len(roots) else 0
    trail = np.empty((longest + 2, 4), np.int64)  # node, next token, end of its step, last token
    for rule in range(len(roots)):
        first, stop, depth = bodies.firsts[rule], bodies.stops[rule], 0
        trail[0, 0], trail[0, 1], trail[0, 2], trail[0, 3] = roots[rule], first, first, stop
        while depth >= 0 and not is_redundant[rule]:
            node, at, step_end = trail[depth, 0], trail[depth, 1], trail[depth, 2]
            if at >= trail[depth, 3]:
                depth -= 1
                continue
            trail[depth, 1] += 1
            kind = SAME if at < step_end else STEP
            node = child(edges, node, kind << KIND_SHIFT | bodies.tokens[at] & ITEM)
            if not node or depth + 1 == stop - first:
                continue
            is_redundant[rule] = best[node] >= confidences[rule]
            step_end = at + 1
            while step_end < stop and bodies.tokens[step_end] >> KIND_SHIFT == SAME:
                step_end += 1
            # If an earlier step has matched this node, only the rest of this step is news.
            is_known = visitor[node] == rule and earliest[node] <= step_end
            if not is_known:
                visitor[node], earliest[node] = rule, step_end
            depth += 1
            trail[depth, 0], trail[depth, 1], trail[depth, 2] = node, at + 1, step_end
            trail[depth, 3] = step_end if is_known else stop
    return is_redundant
