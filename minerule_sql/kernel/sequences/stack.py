"""What a search for sequences is asked, and the arrays in which one thread does it."""

from typing import NamedTuple

import numpy as np

from minerule_sql.kernel.arrays import Array
from minerule_sql.kernel.compiling import fused
from minerule_sql.kernel.instructions import pointer
from minerule_sql.kernel.sequences import scans
from minerule_sql.kernel.sequences.events import Events, Side
from minerule_sql.kernel.sequences.layers import NO_LAYERS, Layers
from minerule_sql.kernel.sequences.paths import HEAD, HEAD_SAME, SAME, STEP
from minerule_sql.kernel.sequences.scans import STRETCH

# A frame is a pattern. KINDS has a bit for each kind of extension that is still to be looked for.
# Those of the current kind are in the cells from NEXT to STOP. Its own cells end at BASE, and its
# extensions' at TOP. FOLLOWED is where `count_followed` wrote, or 0.
KINDS, NEXT, STOP, BASE, TOP, ENTRIES, ENTRY_COUNT, ENDS, END_COUNT, FOLLOWED = range(10)
FRAME_BODY_SIZE, FRAME_BODY_COUNT, FRAME_NODE, FRAME_FIELDS = range(10, 14)
# An extension: its token, its count, its number of entries, where they are, and its node.
# A head that is not to grow may have its waits in the place of entries, and then -1 of those.
EXTENSION = 5
# A pattern that was found. Its SIZE members are its path, or its ends if those are listed.
COUNT, BODY_COUNT, BODY_SIZE, SIZE, NODE, FOUND_FIELDS = range(6)
DEPTH, FOUND, MEMBERS, WORK, LONGEST, NEEDED_CELLS, NEEDED_MEMBERS, NEEDED_SCRATCH = range(8)
STATE_FIELDS = 8

UNBOUNDED = 2**30
IS_WANTED = 16  # in a node's flags, above its KINDS
SLACK = 16 * STRETCH + scans.MEDIAN_ROOM
# Work is counted in places looked at, which take about a nanosecond each.
WORK_PER_PATTERN, WORK_PER_ENTRY = 60, 6


class Task(NamedTuple):
    events: Events
    body: Side
    head: Side
    roots: Array  # the places of the body's items, by item
    sizes: Array  # the least and most items of a body, and of a head; 0 for sequences
    by_group: bool
    wants_gaps: bool
    # Either it looks for all patterns that meet these,
    min_counts: Array = np.zeros(0, np.int64)  # by item
    tie_sizes: Array = np.zeros(0, np.int64)  # by item: with more items, the least count is too few
    is_wanted_head: Array = np.zeros(0, np.bool_)  # a body grows only while such a head is frequent
    confidence: float = 0.0
    stops_at_certainty: bool = False  # a head that always follows is no reason to grow the body
    layers: Layers = NO_LAYERS
    # or it follows the paths of a trie.
    edges: Array = np.zeros((0, 2), np.int64)
    flags: Array = np.zeros(0, np.int32)
    lists_ends: bool = False
    has_idle_thread: Array = np.zeros(0, np.int8)  # so a busy one should share its work


class Stack(NamedTuple):
    state: Array
    frames: Array
    path: Array
    cells: Array  # the first few are a sink for what is not wanted
    scratch: Array
    tallies: Array
    seen: Array
    cursors: Array  # 0 between uses
    found: Array
    gaps: Array
    members: Array


@fused
def has_ends(task: Task) -> bool:
    return bool(pointer(task.sizes)[3] > 0 or not task.by_group)


@fused
def ways_to_grow(task: Task, kind: int, body_size: int, size: int, node: int) -> int:
    """The ways in which a pattern may grow, whose last token is of that kind."""
    sizes = pointer(task.sizes)
    if len(task.edges):
        return int(pointer(task.flags)[node] & (IS_WANTED - 1))
    if kind < SAME:
        return (task.head.has_sets and size - body_size < sizes[3]) << HEAD_SAME
    longer = (task.body.has_sets << SAME | 1 << STEP) * (body_size < sizes[1])
    return int(longer | (sizes[3] > 0) << HEAD)


@fused
def has_room(stack: Stack) -> bool:
    state = pointer(stack.state)
    return bool(
        state[NEEDED_CELLS] < len(stack.cells)
        and state[NEEDED_MEMBERS] < len(stack.members)
        and state[NEEDED_SCRATCH] < len(stack.scratch)
        and state[FOUND] < len(stack.gaps)
        and state[DEPTH] + 2 < len(stack.path)
    )


@fused
def is_frequent(task: Task, item: int, count: int, size: int) -> bool:
    return bool(count >= pointer(task.min_counts)[item] + (size > pointer(task.tie_sizes)[item]))
