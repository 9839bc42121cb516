"""Grows sequences depth first, backwards from their last step, and rules by a head after that.

Growing backwards, the events at which a pattern ends only become fewer, so a rare pattern has no
frequent extension under any limits. `sequence_scans` defines ends, entries and stretches.

The loop allocates nothing. It returns when an array is too small, and is resumed with a larger.
"""

from typing import NamedTuple

import numpy as np

from minerule_sql.kernel import sequence_scans as scans
from minerule_sql.kernel.arrays import Array
from minerule_sql.kernel.compiling import compiled, fused, wide
from minerule_sql.kernel.events import Events, Side
from minerule_sql.kernel.instructions import Pointer, advanced, count_less, pointer, recast
from minerule_sql.kernel.layers import ABSENT, NO_LAYERS, Layers, first_layer, prepend
from minerule_sql.kernel.paths import HEAD, HEAD_SAME, ITEM, KIND_SHIFT, SAME, STEP, child
from minerule_sql.kernel.projections import sort_tail
from minerule_sql.kernel.sequence_scans import ENTRY, HALF, STRETCH

# A frame is a pattern. KINDS has a bit for each kind of extension that is still to be looked for.
# Those of the current kind are in the cells from NEXT to STOP. Its own cells end at BASE, and its
# extensions' at TOP. FOLLOWED is where `count_followed` wrote, or 0.
KINDS, NEXT, STOP, BASE, TOP, ENTRIES, ENTRY_COUNT, ENDS, END_COUNT, FOLLOWED = range(10)
FRAME_BODY_SIZE, FRAME_BODY_COUNT, FRAME_NODE, FRAME_FIELDS = range(10, 14)
# An extension: its token, its count, its number of entries, where they are, and its node.
EXTENSION = 5
# A pattern that was found. Its SIZE members are its path, or its ends if those are listed.
COUNT, BODY_COUNT, BODY_SIZE, SIZE, NODE, FOUND_FIELDS = range(6)
DEPTH, FOUND, MEMBERS, WORK, LONGEST, NEEDED_CELLS, NEEDED_MEMBERS, NEEDED_SCRATCH = range(8)
STATE_FIELDS = 8

UNBOUNDED = 2**30
IS_WANTED = 16  # in a node's flags, above its KINDS
_SLACK = 16 * STRETCH + scans.MEDIAN_ROOM
_QUANTUM, _LEAST_TO_SHARE = 2**22, 2**17
# Work is counted in places looked at, which take about a nanosecond each.
_WORK_PER_PATTERN, _WORK_PER_ENTRY, _BYTES_PER_WORK = 60, 6, 128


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
    is_hungry: Array = np.zeros(0, np.int8)  # another thread has nothing to do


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


@compiled
def grow(task: Task, stack: Stack) -> bool:
    """Works for some milliseconds. True when the stack is finished."""
    return _grow(task, stack)


@fused
def _grow(task: Task, stack: Stack) -> bool:
    state = pointer(stack.state)
    start, has_layers = state[WORK], len(task.layers.rows) > 0
    while True:
        frame = advanced(pointer(stack.frames), FRAME_FIELDS * state[DEPTH])
        done = state[WORK] - start
        if done > _QUANTUM or (done > _LEAST_TO_SHARE and pointer(task.is_hungry)[0]):
            return False
        if frame[NEXT] < frame[STOP]:
            if not (_by_layers(task, stack, frame) if has_layers else _enter(task, stack, frame)):
                return False
        elif frame[KINDS]:
            if not _extend(task, stack, frame):
                return False
        elif state[DEPTH]:
            state[DEPTH] -= 1
        else:
            return True


@fused
def _has_ends(task: Task) -> bool:
    return bool(pointer(task.sizes)[3] > 0 or not task.by_group)


@fused
def _kinds(task: Task, kind: int, body_size: int, size: int, node: int) -> int:
    """The ways in which a pattern may grow, whose last token is of that kind."""
    sizes = pointer(task.sizes)
    if len(task.edges):
        return int(pointer(task.flags)[node] & (IS_WANTED - 1))
    if kind < SAME:
        return (task.head.has_sets and size - body_size < sizes[3]) << HEAD_SAME
    longer = (task.body.has_sets << SAME | 1 << STEP) * (body_size < sizes[1])
    return int(longer | (sizes[3] > 0) << HEAD)


@fused
def _enter(task: Task, stack: Stack, parent: Pointer) -> bool:
    """Takes the next extension, finds its ends, and records it."""
    state, cells, sizes = pointer(stack.state), pointer(stack.cells), pointer(task.sizes)
    extension, size = advanced(cells, parent[NEXT]), state[DEPTH] + 1
    token, count, entry_count, node = extension[0], extension[1], extension[2], extension[4]
    kind, start, top = token >> KIND_SHIFT, wide(extension[3]), parent[TOP]
    room = wide(entry_count) if size == 1 else parent[END_COUNT]
    state[NEEDED_CELLS] = top + (ENTRY + 1 if size == 1 else 1) * room
    state[NEEDED_MEMBERS] = state[MEMBERS] + (room if task.lists_ends else size)
    state[NEEDED_SCRATCH] = 2 * room * (kind < SAME) + _SLACK
    if not _has_room(stack):
        return False
    body_size = parent[FRAME_BODY_SIZE] + (kind >= SAME)
    kinds, gap, end_count = _kinds(task, kind, body_size, size, node), 0, 0
    if size == 1:
        end_count = _root_entries(task, start, entry_count, advanced(cells, top))
        start, top = top, top + ENTRY * entry_count
    entries, ends = advanced(cells, start), advanced(cells, top)
    if kind < SAME and task.wants_gaps:
        gap = _median_gap(task, stack, entries, entry_count, advanced(cells, parent[ENDS]))
    if size > 1 and _has_ends(task) and (kinds or task.lists_ends or len(task.edges)):
        lists = sizes[3] > 0 or len(task.events.reach) > 0 or task.lists_ends
        end_count = scans.renumber(entries, entry_count, advanced(cells, parent[ENDS]), ends, lists)
    body_count = parent[FRAME_BODY_COUNT]
    if sizes[3] and kind >= SAME:
        count = body_count = _groups_of(task, ends, end_count) if task.by_group else end_count
    else:
        state[LONGEST] = max(state[LONGEST], body_size, size - body_size)

    pointer(stack.path)[size - 1] = token
    is_answer = body_size >= sizes[0] and size - body_size >= sizes[2]
    if pointer(task.flags)[node] & IS_WANTED if len(task.edges) else is_answer:
        members, length = (ends, end_count) if task.lists_ends else (pointer(stack.path), size)
        _record(stack, (wide(count), body_count, body_size, length, wide(node)), gap, members)
    parent[NEXT] += EXTENSION
    state[WORK] += _WORK_PER_PATTERN + size + entry_count + end_count
    state[WORK] += _WORK_PER_ENTRY * count * (kind < SAME and task.wants_gaps)
    if kinds:
        frame, state[DEPTH] = advanced(parent, FRAME_FIELDS), size
        frame[KINDS], frame[NEXT], frame[STOP], frame[FOLLOWED] = kinds, 0, 0, 0
        frame[ENTRIES], frame[ENTRY_COUNT] = start, entry_count
        frame[ENDS], frame[END_COUNT] = top, end_count
        frame[BASE] = frame[TOP] = top + end_count
        frame[FRAME_BODY_SIZE], frame[FRAME_BODY_COUNT] = body_size, body_count
        frame[FRAME_NODE] = node
    return True


@fused
def _record(stack: Stack, fields: tuple[int, ...], gap: int, members: Pointer) -> None:
    state = pointer(stack.state)
    found = advanced(pointer(stack.found), FOUND_FIELDS * state[FOUND])
    found[COUNT], found[BODY_COUNT], found[BODY_SIZE], found[SIZE], found[NODE] = fields
    pointer(stack.gaps)[state[FOUND]], to = gap, advanced(pointer(stack.members), state[MEMBERS])
    for at in range(fields[SIZE]):
        to[at] = members[at]
    state[FOUND] += 1
    state[MEMBERS] += fields[SIZE]


@fused
def _by_layers(task: Task, stack: Stack, parent: Pointer) -> bool:
    """Takes the next extension, and finds its own among those of its parent.

    A frame's ENTRIES are then its bounds, and its extensions begin at BASE.
    """
    state, cells, sizes = pointer(stack.state), pointer(stack.cells), pointer(task.sizes)
    extension, size, top = advanced(cells, parent[NEXT]), state[DEPTH] + 1, parent[TOP]
    width, candidates = task.layers.rows.shape[1], parent[TOP] - parent[BASE]
    state[NEEDED_CELLS], state[NEEDED_MEMBERS] = top + width + candidates, state[MEMBERS] + size
    if not _has_room(stack):
        return False
    pointer(stack.path)[size - 1], state[LONGEST] = extension[0], max(state[LONGEST], size)
    if size >= sizes[0]:
        _record(stack, (wide(extension[1]), wide(0), size, size, wide(0)), 0, pointer(stack.path))
    parent[NEXT] += EXTENSION
    state[WORK] += _WORK_PER_PATTERN + size
    if size == sizes[1]:
        return True
    bounds, above = recast(advanced(cells, top), np.uint8), parent[ENTRIES]
    if size == 1:
        above = top + width // 4
        for group in range(width):
            bounds[width + group] = ABSENT
    rows = prepend(
        task.layers, extension[0] & ITEM, recast(advanced(cells, above), np.uint8), bounds
    )
    base = stop = top + width // 4
    for at in range(parent[BASE], parent[TOP], EXTENSION):
        count = count_less(first_layer(task.layers, cells[at] & ITEM), bounds, width)
        cells[stop], cells[stop + 1] = cells[at], count
        stop += EXTENSION * _is_frequent(task, cells[at] & ITEM, count, size + 1)
    state[WORK] += (rows + candidates // EXTENSION) * (2 + width // _BYTES_PER_WORK)
    frame, state[DEPTH] = advanced(parent, FRAME_FIELDS), state[DEPTH] + (stop > base)
    frame[KINDS], frame[ENTRIES], frame[BASE], frame[NEXT] = 0, top, base, base
    frame[STOP] = frame[TOP] = stop
    return True


@fused
def _has_room(stack: Stack) -> bool:
    state = pointer(stack.state)
    return bool(
        state[NEEDED_CELLS] < len(stack.cells)
        and state[NEEDED_MEMBERS] < len(stack.members)
        and state[NEEDED_SCRATCH] < len(stack.scratch)
        and state[FOUND] < len(stack.gaps)
        and state[DEPTH] + 2 < len(stack.path)
    )


@fused
def _root_entries(task: Task, first: int, size: int, entries: Pointer) -> int:
    """Writes a single item's entries, and after them its ends. Gives the number of those."""
    places, ends = advanced(pointer(task.roots), first), advanced(entries, ENTRY * size)
    events, has_ends = task.events, _has_ends(task)
    for at in range(size):
        entry, event = advanced(entries, ENTRY * at), pointer(task.body.events)[places[at]]
        entry[0], entry[1], entry[2], ends[at] = places[at], at, at + 1, event
        if not has_ends:
            reach = pointer(events.reach)[event] if len(events.reach) else 0
            entry[1], entry[2] = pointer(events.groups)[event], pointer(task.body.starts)[reach]
    return size * has_ends


@fused
def _groups_of(task: Task, ends: Pointer, size: int) -> int:
    groups, count = pointer(task.events.groups), wide(size > 0)
    for at in range(1, size):
        count += groups[ends[at]] != groups[ends[at - 1]]
    return int(count)


@fused
def _median_gap(task: Task, stack: Stack, entries: Pointer, size: int, ends: Pointer) -> int:
    """A float is given as its bits, which sort as it does."""
    events, times, buckets = pointer(task.head.events), task.events.times, pointer(stack.scratch)
    waits = advanced(recast(buckets, np.int64), scans.MEDIAN_ROOM // 2)
    if task.events.is_float:
        floats = recast(pointer(times), np.float64)
        count = scans.list_waits(entries, size, events, ends, floats, recast(waits, np.float64))
    else:
        count = scans.list_waits(entries, size, events, ends, pointer(times), waits)
    return scans.lower_median(waits, count, buckets)


@fused
def _extend(task: Task, stack: Stack, frame: Pointer) -> bool:
    """Looks for the pattern's extensions of the next kind, and gives each its entries."""
    state, cells, kind = pointer(stack.state), pointer(stack.cells), 0
    while not frame[KINDS] >> kind & 1:
        kind += 1
    sources = frame[END_COUNT] if kind == HEAD else frame[ENTRY_COUNT]
    spanned = frame[END_COUNT] * (len(task.events.reach) > 0)
    most = (2 if kind in (HEAD, STEP) and _has_ends(task) else 1) * sources + spanned + 1
    state[NEEDED_SCRATCH] = STRETCH * (most + sources + 1) + spanned + _SLACK
    if not _has_room(stack):
        return False
    stretches, items = pointer(stack.scratch), pointer(task.body.items)
    if kind < SAME:
        items = pointer(task.head.items)
    size = _stretches(task, cells, frame, kind, stretches, advanced(stretches, STRETCH * most))
    seen_count = _tally(task, stack, frame, kind, size, items)

    seen, tallies, scanned = pointer(stack.seen), pointer(stack.tallies), 0
    for at in range(seen_count):
        scanned += tallies[2 * seen[at]] & (1 << HALF) - 1
    chosen, entries = _choose(task, stack, frame, kind, seen_count)
    judges_body = kind == HEAD and not len(task.edges)
    state[NEEDED_CELLS] = frame[BASE] + EXTENSION * chosen + ENTRY * entries + frame[END_COUNT] + 1
    has_room = _has_room(stack)
    if has_room:
        frame[KINDS] ^= 1 << kind
        if judges_body:
            _judge_body(task, stack, frame, size, seen_count)
        _list_extensions(task, stack, frame, kind, chosen, size, items)
        state[WORK] += _WORK_PER_PATTERN + _WORK_PER_ENTRY * (sources + size) + scanned
        state[WORK] += seen_count + (scanned + _WORK_PER_ENTRY * size) * (chosen > 0)
    for at in range(seen_count):
        tallies[2 * seen[at]] = tallies[2 * seen[at] + 1] = 0
    return has_room


@fused
def _stretches(
    task: Task, cells: Pointer, frame: Pointer, kind: int, out: Pointer, ranges: Pointer
) -> int:
    entries, size = advanced(cells, frame[ENTRIES]), frame[ENTRY_COUNT]
    ends, end_count = advanced(cells, frame[ENDS]), frame[END_COUNT]
    events, starts = pointer(task.body.events), pointer(task.body.starts)
    if kind < SAME:
        events, starts = pointer(task.head.events), pointer(task.head.starts)
    if kind in (SAME, HEAD_SAME):
        return scans.same_event(entries, size, events, starts, out)
    before, has_span = pointer(task.events.before), kind == STEP and len(task.events.reach) > 0
    if not _has_ends(task):
        return scans.in_groups(
            out, scans.earlier_ranges(entries, size, events, starts, before, out)
        )
    if kind == HEAD:
        size = scans.later_ranges(ends, end_count, starts, pointer(task.events.after), ranges)
    else:
        size = scans.earlier_ranges(entries, size, events, starts, before, ranges)
    reaches = advanced(ranges, STRETCH * (size + 1))
    for end in range(end_count * has_span):
        reaches[end] = starts[pointer(task.events.reach)[ends[end]]]
    return scans.disjoint(ranges, size, reaches, has_span, out)


@fused
def _tally(task: Task, stack: Stack, frame: Pointer, kind: int, size: int, items: Pointer) -> int:
    """Counts each item of the stretches, and gives how many there are.

    A rule's body counts only the ends that a frequent head follows.
    """
    cells, tallies, seen = pointer(stack.cells), pointer(stack.tallies), pointer(stack.seen)
    stretches, count = pointer(stack.scratch), 0
    if not _has_ends(task):
        for at in range(size):
            stretch = advanced(stretches, STRETCH * at)
            count = scans.tally(stretch, stretch[2], stretch[2] + 1, items, tallies, seen, count)
        return count
    ends, followed = advanced(cells, frame[ENDS]), advanced(cells, frame[FOLLOWED])
    for at in range(size):
        stretch = advanced(stretches, STRETCH * at)
        low, high = wide(stretch[2]), wide(stretch[3])
        if kind >= SAME and frame[FOLLOWED]:
            low, high = followed[low], followed[high]
        if task.by_group:
            group = pointer(task.events.groups)[ends[stretch[2]]]
            low, high = group, group + (low < high)
        count = scans.tally(stretch, low, high, items, tallies, seen, count)
    return count


@fused
def _is_frequent(task: Task, item: int, count: int, size: int) -> bool:
    return bool(count >= pointer(task.min_counts)[item] + (size > pointer(task.tie_sizes)[item]))


@fused
def _choose(
    task: Task, stack: Stack, frame: Pointer, kind: int, seen_count: int
) -> tuple[int, int]:
    """Moves the items that extend the pattern to the front. It counts them, and their places."""
    seen, tallies, sizes = pointer(stack.seen), pointer(stack.tallies), pointer(task.sizes)
    size = pointer(stack.state)[DEPTH] + 1 + sizes[2] * (kind >= SAME)  # of the least answer
    is_too_short = kind < SAME and frame[FRAME_BODY_SIZE] < sizes[0]
    chosen = places = 0
    for at in range(seen_count):
        item = seen[at]
        count = tallies[2 * item] >> HALF
        if len(task.edges):
            extends = child(task.edges, frame[FRAME_NODE], kind << KIND_SHIFT | item) > 0
        else:
            extends = _is_frequent(task, item, count, size) and not is_too_short
            if extends and kind < SAME:
                extends = count / frame[FRAME_BODY_COUNT] >= task.confidence
        if extends:
            seen[at], seen[chosen] = seen[chosen], item
            chosen += 1
            places += tallies[2 * item] & (1 << HALF) - 1
    sort_tail(seen, 0, chosen)
    return chosen, places


@fused
def _judge_body(task: Task, stack: Stack, frame: Pointer, size: int, seen_count: int) -> None:
    """Finds the ends that a frequent head follows. Without any, the body is not grown."""
    state, seen, marks = pointer(stack.state), pointer(stack.seen), pointer(stack.cursors)
    stops = task.stops_at_certainty and frame[FRAME_BODY_SIZE] >= pointer(task.sizes)[0]
    has_head = False
    for at in range(seen_count):
        item = seen[at]
        count = pointer(stack.tallies)[2 * item] >> HALF
        if _is_frequent(task, item, count, state[DEPTH] + 2) and task.is_wanted_head[item]:
            marks[item] = not (stops and count == frame[FRAME_BODY_COUNT])
            has_head |= marks[item] > 0
    if not has_head:
        frame[KINDS] = 0
        return
    state[LONGEST] = max(state[LONGEST], frame[FRAME_BODY_SIZE])
    if frame[KINDS]:
        totals, ends = advanced(pointer(stack.cells), frame[BASE]), frame[END_COUNT]
        items = pointer(task.head.items)
        scans.count_followed(pointer(stack.scratch), size, items, marks, ends, totals)
        frame[FOLLOWED], frame[BASE] = frame[BASE], frame[BASE] + ends + 1
    for at in range(seen_count):
        marks[seen[at]] = 0


@fused
def _list_extensions(
    task: Task, stack: Stack, frame: Pointer, kind: int, chosen: int, size: int, items: Pointer
) -> None:
    cells, seen, cursors = pointer(stack.cells), pointer(stack.seen), pointer(stack.cursors)
    body_size, length = frame[FRAME_BODY_SIZE] + (kind >= SAME), pointer(stack.state)[DEPTH] + 1
    needs_entries = len(task.edges) or task.wants_gaps or _kinds(task, kind, body_size, length, 0)
    frame[NEXT] = frame[BASE]
    top = frame[STOP] = frame[BASE] + EXTENSION * chosen
    for at in range(chosen):
        item, extension = seen[at], advanced(cells, frame[BASE] + EXTENSION * at)
        token, tally = kind << KIND_SHIFT | item, pointer(stack.tallies)[2 * item]
        places = tally & (1 << HALF) - 1 if needs_entries else 0
        extension[0], extension[1], extension[2], extension[3] = token, tally >> HALF, places, top
        extension[4] = child(task.edges, frame[FRAME_NODE], token) if len(task.edges) else 0
        cursors[item], top = top, top + ENTRY * places
    frame[TOP] = top
    if needs_entries and chosen:
        scans.deliver(pointer(stack.scratch), size, items, cursors, cells)
    for at in range(chosen):
        cursors[seen[at]] = 0
