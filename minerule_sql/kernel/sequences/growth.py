"""Grows sequences depth first, backwards from their last step, and rules by a head after that.

Growing backwards, the events at which a pattern ends only become fewer, so a rare pattern has no
frequent extension under any limits. `scans` defines ends, entries and stretches.

The loop allocates nothing. It returns when an array is too small, and is resumed with a larger.
"""

import numpy as np

from minerule_sql.kernel.compiling import compiled, fused, wide
from minerule_sql.kernel.instructions import (
    Pointer,
    advanced,
    count_less,
    pointer,
    prefetch,
    recast,
)
from minerule_sql.kernel.sequences import scans
from minerule_sql.kernel.sequences.extensions import extend
from minerule_sql.kernel.sequences.layers import ABSENT, first_layer, prepend
from minerule_sql.kernel.sequences.paths import ITEM, KIND_SHIFT, SAME
from minerule_sql.kernel.sequences.scans import ENTRY
from minerule_sql.kernel.sequences.stack import (
    BASE,
    BODY_COUNT,
    BODY_SIZE,
    COUNT,
    DEPTH,
    END_COUNT,
    ENDS,
    ENTRIES,
    ENTRY_COUNT,
    EXTENSION,
    FOLLOWED,
    FOUND,
    FOUND_FIELDS,
    FRAME_BODY_COUNT,
    FRAME_BODY_SIZE,
    FRAME_FIELDS,
    FRAME_NODE,
    IS_WANTED,
    KINDS,
    LONGEST,
    MEMBERS,
    NEEDED_CELLS,
    NEEDED_MEMBERS,
    NEEDED_SCRATCH,
    NEXT,
    NODE,
    SIZE,
    SLACK,
    STOP,
    TOP,
    WORK,
    WORK_PER_ENTRY,
    WORK_PER_PATTERN,
    Stack,
    Task,
    has_ends,
    has_room,
    is_frequent,
    ways_to_grow,
)

_QUANTUM, _LEAST_TO_SHARE = 2**22, 2**17
_BYTES_PER_WORK = 128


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
        if done > _QUANTUM or (done > _LEAST_TO_SHARE and pointer(task.has_idle_thread)[0]):
            return False
        if frame[NEXT] < frame[STOP]:
            if not (_by_layers(task, stack, frame) if has_layers else _enter(task, stack, frame)):
                return False
        elif frame[KINDS]:
            if not extend(task, stack, frame):
                return False
        elif state[DEPTH]:
            state[DEPTH] -= 1
        else:
            return True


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
    state[NEEDED_SCRATCH] = 2 * room * (kind < SAME) + SLACK
    if not has_room(stack):
        return False
    body_size = parent[FRAME_BODY_SIZE] + (kind >= SAME)
    kinds, gap, end_count = ways_to_grow(task, kind, body_size, size, node), 0, 0
    if size == 1:
        end_count = _root_entries(task, start, entry_count, advanced(cells, top))
        start, top = top, top + ENTRY * entry_count
    entries, ends = advanced(cells, start), advanced(cells, top)
    if entry_count < 0:
        gap = scans.lower_median(recast(entries, np.int64), wide(count), pointer(stack.scratch))
    elif kind < SAME and task.wants_gaps:
        gap = _median_gap(task, stack, entries, entry_count, advanced(cells, parent[ENDS]))
    if size > 1 and has_ends(task) and (kinds or task.lists_ends or len(task.edges)):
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
    state[WORK] += WORK_PER_PATTERN + size + entry_count + end_count
    state[WORK] += WORK_PER_ENTRY * count * (kind < SAME and task.wants_gaps)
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
    if not has_room(stack):
        return False
    pointer(stack.path)[size - 1], state[LONGEST] = extension[0], max(state[LONGEST], size)
    if size >= sizes[0]:
        _record(stack, (wide(extension[1]), wide(0), size, size, wide(0)), 0, pointer(stack.path))
    parent[NEXT] += EXTENSION
    state[WORK] += WORK_PER_PATTERN + size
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
        stop += EXTENSION * is_frequent(task, cells[at] & ITEM, count, size + 1)
    state[WORK] += (rows + candidates // EXTENSION) * (2 + width // _BYTES_PER_WORK)
    frame, state[DEPTH] = advanced(parent, FRAME_FIELDS), state[DEPTH] + (stop > base)
    frame[KINDS], frame[ENTRIES], frame[BASE], frame[NEXT] = 0, top, base, base
    frame[STOP] = frame[TOP] = stop
    return True


@fused
def _root_entries(task: Task, first: int, size: int, entries: Pointer) -> int:
    """Writes a single item's entries, and after them its ends. Gives the number of those."""
    places, ends = advanced(pointer(task.roots), first), advanced(entries, ENTRY * size)
    events, keeps_ends = task.events, has_ends(task)
    for at in range(size):
        prefetch(advanced(pointer(task.body.events), places[min(at + 32, size - 1)]))
        entry, event = advanced(entries, ENTRY * at), pointer(task.body.events)[places[at]]
        entry[0], entry[1], entry[2], ends[at] = places[at], at, at + 1, event
        if not keeps_ends:
            reach = pointer(events.reach)[event] if len(events.reach) else 0
            entry[1], entry[2] = pointer(events.groups)[event], pointer(task.body.starts)[reach]
    return size * keeps_ends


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
