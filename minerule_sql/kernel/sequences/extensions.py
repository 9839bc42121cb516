"""Finds the items that extend a sequence or its rule, and where they lie."""

import numpy as np

from minerule_sql.kernel.compiling import fused, wide
from minerule_sql.kernel.instructions import Pointer, advanced, pointer, recast
from minerule_sql.kernel.sequences import scans
from minerule_sql.kernel.sequences.paths import HEAD, HEAD_SAME, KIND_SHIFT, SAME, STEP, child
from minerule_sql.kernel.sequences.scans import ENTRY, HALF, STRETCH
from minerule_sql.kernel.sequences.stack import (
    BASE,
    DEPTH,
    END_COUNT,
    ENDS,
    ENTRIES,
    ENTRY_COUNT,
    EXTENSION,
    FOLLOWED,
    FRAME_BODY_COUNT,
    FRAME_BODY_SIZE,
    FRAME_NODE,
    KINDS,
    LONGEST,
    NEEDED_CELLS,
    NEEDED_SCRATCH,
    NEXT,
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
from minerule_sql.kernel.sorting import sort_tail

_ROOM = 5  # cells for each place: for an entry, or for two waits and a half


@fused
def extend(task: Task, stack: Stack, frame: Pointer) -> bool:
    """Looks for the pattern's extensions of the next kind, and gives each its entries."""
    state, cells, kind = pointer(stack.state), pointer(stack.cells), 0
    while not frame[KINDS] >> kind & 1:
        kind += 1
    sources = frame[END_COUNT] if kind == HEAD else frame[ENTRY_COUNT]
    spanned = frame[END_COUNT] * (len(task.events.reach) > 0)
    most = (2 if kind in (HEAD, STEP) and has_ends(task) else 1) * sources + spanned + 1
    state[NEEDED_SCRATCH] = STRETCH * (most + sources + 1) + spanned + SLACK
    if not has_room(stack):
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
    state[NEEDED_CELLS] = (
        frame[BASE]
        + EXTENSION * chosen
        + (_ROOM if kind == HEAD else ENTRY) * entries
        + frame[END_COUNT]
        + 2
    )
    fits = has_room(stack)
    if fits:
        frame[KINDS] ^= 1 << kind
        if judges_body:
            _judge_body(task, stack, frame, size, seen_count)
        if not _list_waits(task, stack, frame, kind, chosen, entries, size):
            _list_extensions(task, stack, frame, kind, chosen, size, items)
        state[WORK] += WORK_PER_PATTERN + WORK_PER_ENTRY * (sources + size) + scanned
        state[WORK] += seen_count + (scanned + WORK_PER_ENTRY * size) * (chosen > 0)
    for at in range(seen_count):
        tallies[2 * seen[at]] = tallies[2 * seen[at] + 1] = 0
    return fits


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
    if not has_ends(task):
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
    if not has_ends(task):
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
            extends = is_frequent(task, item, count, size) and not is_too_short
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
        if is_frequent(task, item, count, state[DEPTH] + 2) and task.is_wanted_head[item]:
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
def _list_waits(
    task: Task, stack: Stack, frame: Pointer, kind: int, chosen: int, places: int, size: int
) -> bool:
    """Lists heads that are not to grow with their waits, unless those would take too much room."""
    cells, seen, tallies = pointer(stack.cells), pointer(stack.seen), pointer(stack.tallies)
    if kind != HEAD or not task.wants_gaps or task.by_group or len(task.edges):
        return False
    total = 0
    for at in range(chosen):
        total += tallies[2 * seen[at]] >> HALF
    if not chosen or 2 * total > _ROOM * places or ways_to_grow(task, wide(HEAD), 0, 1, 0):
        return False
    frame[NEXT], frame[STOP] = frame[BASE], frame[BASE] + EXTENSION * chosen
    cursors, top = pointer(stack.cursors), frame[STOP] + (frame[STOP] & 1)
    for at in range(chosen):
        item, extension = seen[at], advanced(cells, frame[BASE] + EXTENSION * at)
        count, tallies[2 * item] = tallies[2 * item] >> HALF, 0
        extension[0], extension[1] = HEAD << KIND_SHIFT | item, count
        extension[2], extension[3], extension[4] = -1, top, 0
        cursors[item], top = top, top + 2 * count
    frame[TOP], times = top, pointer(task.events.times)
    items, events = pointer(task.head.items), pointer(task.head.events)
    stretches, ends = pointer(stack.scratch), advanced(cells, frame[ENDS])
    if task.events.is_float:
        floats, waits = recast(times, np.float64), recast(cells, np.float64)
        scans.deliver_waits(stretches, size, items, events, ends, floats, cursors, tallies, waits)
    else:
        whole = recast(cells, np.int64)
        scans.deliver_waits(stretches, size, items, events, ends, times, cursors, tallies, whole)
    for at in range(chosen):
        cursors[seen[at]] = 0
    return True


@fused
def _list_extensions(
    task: Task, stack: Stack, frame: Pointer, kind: int, chosen: int, size: int, items: Pointer
) -> None:
    cells, seen, cursors = pointer(stack.cells), pointer(stack.seen), pointer(stack.cursors)
    body_size, length = frame[FRAME_BODY_SIZE] + (kind >= SAME), pointer(stack.state)[DEPTH] + 1
    needs_entries = (
        len(task.edges) or task.wants_gaps or ways_to_grow(task, kind, body_size, length, 0)
    )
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
