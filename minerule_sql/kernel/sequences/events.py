"""The events of all groups, in order of group and time, and the items that they hold.

The limits on time become ranges of events here, once. The search compares no times.
"""

from typing import Any, NamedTuple

import numpy as np

from minerule_sql.kernel.arrays import Array, empty
from minerule_sql.kernel.compiling import compiled
from minerule_sql.kernel.instructions import advanced, pointer
from minerule_sql.kernel.sequences.time_order import Rows, sort_rows
from minerule_sql.kernel.sorting import sort_tail
from minerule_sql.workers import Workers

_LARGEST = 2**63 - 1


class Limits(NamedTuple):
    """In the units of the times. All are inclusive."""

    after: float = 0
    within: float | None = None
    span: float | None = None


class Events(NamedTuple):
    """A range of events is its first, and the one after its last. Both only rise."""

    groups: Array
    times: Array  # int64: whole numbers, or the bits of floats
    is_float: bool
    before: Array  # for each event, the range in which the step before may lie
    after: Array  # the range in which the next step may lie; empty unless there are heads
    reach: Array  # the first event within the span; empty without one


class Side(NamedTuple):
    """Event e holds `items[starts[e]:starts[e + 1]]`, ascending. An index there is a *place*."""

    items: Array
    starts: Array
    events: Array  # of each place
    has_sets: bool  # some event holds several


class Places(NamedTuple):
    """Item i is at `places[starts[i]:starts[i + 1]]`, ascending."""

    places: Array
    starts: Array


class Log:
    """The events, with their rows' codes."""

    def __init__(
        self, rows: Rows, limits: Limits, workers: Workers, *, is_float: bool, has_heads: bool
    ) -> None:
        """It overwrites the rows."""
        if is_float:
            _flip_negatives(rows.times)
        sort_rows(rows, workers)
        self.codes, starts = rows.codes, empty(len(rows.codes) + 1, np.int32)
        count = _merge_rows(rows, starts)
        self._starts, groups, times = starts[: count + 1], rows.groups[:count], rows.times[:count]
        if is_float:
            _flip_negatives(times)
        before, after = (empty((size, 2), np.int32) for size in (count, count * has_heads))
        reach = empty(count * (limits.span is not None), np.int32)
        self.events = Events(groups, times, is_float, before, after, reach)
        self._find_ranges(limits, workers)

    def _find_ranges(self, limits: Limits, workers: Workers) -> None:
        events = self.events
        times = events.times.view(np.float64 if events.is_float else np.uint64)

        def number(limit: float | None) -> Any:
            if events.is_float:
                return np.float64(np.inf if limit is None else limit)
            return np.uint64(2**64 - 1 if limit is None else min(int(limit), 2**64 - 1))

        def find(limit: float | None, column: Array, is_past: bool) -> None:
            _first_within(events.groups, times, number(limit), is_past, column)

        workers.together(
            lambda: find(limits.within, events.before[:, 0], False),
            lambda: find(limits.after, events.before[:, 1], True),
            lambda: find(limits.span, events.reach, False),
        )
        if len(events.after):
            workers.map(lambda at: _mirror(events.before, events.after, at), (0, 1))

    def rows_by_code(self) -> Array:
        """Its length is a multiple of 4."""
        counts = np.zeros((int(self.codes.max(initial=0)) | 3) + 1, np.int64)
        _count_codes(self.codes, counts)
        return counts

    def side(self, item_of: Array) -> Side:
        """Takes each code's item, or 0 to leave it out."""
        items, events = (empty(len(self.codes), np.int32) for _ in range(2))
        starts = empty(len(self._starts), np.int32)
        has_sets = _list_items(self.codes, self._starts, item_of, items, starts, events)
        return Side(items[: starts[-1]], starts, events[: starts[-1]], has_sets)

    def counts(self, item_of: Array, items: int, *, by_group: bool, followed: bool) -> Array:
        """For each item, the events or groups that hold it, or else that it follows."""
        tallies = np.zeros((items, 2), np.int32)
        _count_items(self.events, self.codes, self._starts, item_of, by_group, followed, tallies)
        return tallies[:, 0].copy()


@compiled
def _count_codes(codes: Array, counts: Array) -> None:
    for row in range(len(codes)):
        pointer(counts)[pointer(codes)[row]] += 1


@compiled
def _flip_negatives(bits: Array) -> None:
    """Floats then sort as their bits do. Doing it again undoes it."""
    for at in range(len(bits)):
        bits[at] ^= (bits[at] >> 63) & _LARGEST


@compiled
def _merge_rows(rows: Rows, starts: Array) -> int:
    """Leaves one group and time for each event, and gives the number of events."""
    groups, times, firsts = pointer(rows.groups), pointer(rows.times), pointer(starts)
    count, last_group, last_time = 0, -1, 0
    for at in range(len(rows.times)):
        group, time = groups[at], times[at]
        groups[count], times[count], firsts[count] = group, time, at
        count += (group != last_group) | (time != last_time)
        last_group, last_time = group, time
    firsts[count] = len(rows.times)
    return count


@compiled
def _first_within(groups: Array, times: Array, limit: float, is_past: bool, found: Array) -> None:
    """The first event that is at most `limit` before each; or, with `is_past`, less than that."""
    first, own = 0, pointer(times)
    for event in range(len(found)):
        if pointer(groups)[event] != pointer(groups)[first]:
            first = event
        if is_past:
            while first < event and own[event] - own[first] >= limit:
                first += 1
        else:
            while own[event] - own[first] > limit:
                first += 1
        found[event] = first


@compiled
def _mirror(before: Array, after: Array, end: int) -> None:
    """The events after an event are those that have it before them. It finds one end of each."""
    size, source, target = len(before), advanced(pointer(before), 1 - end), pointer(after)
    for event in range(size):
        target[2 * event + end] = 0
    for event in range(size):
        target[2 * source[2 * event] + end] = event + 1
    passed = 0
    for event in range(size):
        passed = max(passed, target[2 * event + end])
        target[2 * event + end] = passed


@compiled
def _list_items(
    codes: Array, rows: Array, item_of: Array, items: Array, starts: Array, events: Array
) -> bool:
    own, size, has_sets = pointer(items), 0, False
    for event in range(len(rows) - 1):
        pointer(starts)[event] = first = size
        for row in range(pointer(rows)[event], pointer(rows)[event + 1]):
            own[size] = item = pointer(item_of)[pointer(codes)[row]]
            pointer(events)[size] = event
            size += item > 0
        if size - first > 1:
            sort_tail(advanced(own, first), 0, size - first)
            size, stop = first + 1, size
            for at in range(first + 1, stop):
                own[size] = own[at]
                size += own[size] != own[size - 1]
            has_sets |= size - first > 1
    starts[-1] = size
    return has_sets


@compiled
def _count_items(
    events: Events,
    codes: Array,
    rows: Array,
    item_of: Array,
    by_group: bool,
    followed: bool,
    tallies: Array,
) -> None:
    for event in range(len(rows) - 1):
        low, high = np.int64(event), np.int64(event + 1)
        if followed:
            low, high = pointer(events.before)[2 * event], pointer(events.before)[2 * event + 1]
        if by_group and low < high:
            low = pointer(events.groups)[event]
            high = low + 1
        if low < high:
            for row in range(pointer(rows)[event], pointer(rows)[event + 1]):
                tally = advanced(pointer(tallies), 2 * pointer(item_of)[pointer(codes)[row]])
                tally[0] += high - max(low, tally[1])
                tally[1] = high


def places_by_item(side: Side, items: int, events: Array | None = None) -> Places:
    """With `events`, a flag for each, only the places in those."""
    held = side.items if events is None else side.items * events[side.events]
    places, starts = empty(len(held), np.int32), np.zeros(items + 2, np.int64)
    _deal_places(held, places, starts)
    return Places(places, starts[:-1])


@compiled
def _deal_places(items: Array, places: Array, starts: Array) -> None:
    cursors = advanced(pointer(starts), 1)
    for place in range(len(items)):
        cursors[pointer(items)[place] + 1] += 1
    for item in range(len(starts) - 1):
        starts[item + 1] += starts[item]
    for place in range(len(items)):
        item = pointer(items)[place]
        pointer(places)[cursors[item]] = place
        cursors[item] += 1
