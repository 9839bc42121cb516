"""The passes over events from which the search for sequences is built.

A pattern's *ends* are the events at which it ends, numbered from 0. Its *entries* are
(place, low, high): its first item can lie at that place on the way to the ends from `low` up to
`high`. Those are always a range, and both bounds rise with the place, since gaps and spans are
ranges of time. So an entry stands for any number of matches.

A *stretch* is (first, stop, low, high): any item at those places extends the pattern to those ends.

To count a sequence's groups, its ends are not needed. `low` is then the group, and `high` the first
place within the span of the earliest end.

A long log does not fit the cache, so the passes fetch ahead. They fetch both ends of a stretch,
since even a short one often lies across two cache lines.
"""

from minerule_sql.kernel.compiling import fused, wide
from minerule_sql.kernel.instructions import Pointer, advanced, prefetch

ENTRY, STRETCH = 3, 4  # their numbers of fields
HALF = 32  # a tally is a count << HALF | a number of places
_AHEAD = 15 * STRETCH
_MOST_BUCKETS = 256
MEDIAN_ROOM = _MOST_BUCKETS


@fused
def same_event(entries: Pointer, size: int, events: Pointer, starts: Pointer, out: Pointer) -> int:
    """The stretches of the lesser items of each entry's event. Gives their number."""
    count = 0
    for at in range(size):
        entry, stretch = advanced(entries, ENTRY * at), advanced(out, STRETCH * count)
        first = starts[events[entry[0]]]
        stretch[0], stretch[1], stretch[2], stretch[3] = first, entry[0], entry[1], entry[2]
        count += first < entry[0]
    return count


@fused
def earlier_ranges(
    entries: Pointer, size: int, events: Pointer, starts: Pointer, before: Pointer, out: Pointer
) -> int:
    """For each entry, the stretch of the step before. These overlap."""
    count = 0
    for at in range(size):
        entry, stretch = advanced(entries, ENTRY * at), advanced(out, STRETCH * count)
        window = advanced(before, 2 * events[entry[0]])
        stretch[0], stretch[1] = starts[window[0]], starts[window[1]]
        stretch[2], stretch[3] = entry[1], entry[2]
        count += window[0] < window[1]
    return count


@fused
def in_groups(stretches: Pointer, size: int) -> int:
    """Where only groups are counted, it merges overlapping stretches in place."""
    count, done, group, reach, first = 0, 0, -1, -1, 0
    for at in range(size):
        given = advanced(stretches, STRETCH * at)
        low, stop = max(given[0], given[3], done), given[1]
        if low < stop:
            goes_on = (low == done) & (given[2] == group) & (given[3] == reach)
            first, group, reach, done = first if goes_on else low, given[2], given[3], stop
            count += 1 - goes_on
            stretch = advanced(stretches, STRETCH * (count - 1))
            stretch[0], stretch[1], stretch[2], stretch[3] = first, stop, group, reach
    return count


@fused
def later_ranges(ends: Pointer, size: int, starts: Pointer, after: Pointer, out: Pointer) -> int:
    """For each end, the stretch in which a head would follow it. These overlap."""
    for at in range(size):
        ahead = ends[min(at + 32, size - 1)]
        prefetch(advanced(after, 2 * ahead))
        prefetch(advanced(starts, ahead + 1))
        prefetch(advanced(starts, after[2 * ends[min(at + 16, size - 1)] + 1]))
        window, stretch = advanced(after, 2 * ends[at]), advanced(out, STRETCH * at)
        stretch[0], stretch[1] = starts[window[0]], starts[window[1]]
        stretch[2], stretch[3] = at, at + 1
    return size


@fused
def disjoint(ranges: Pointer, size: int, reaches: Pointer, has_span: bool, out: Pointer) -> int:
    """Cuts overlapping stretches apart. Under a span, `reaches` has each end's first place."""
    count = place = reached = 0
    opened, closed, last = ranges, ranges, 0  # the next to open, and the next to close
    waiting, active = size, 0
    while waiting + active:
        opening = opened[0] if waiting else 2**31
        closing = closed[1] if active else 2**31
        stop = min(opening, closing)
        low, high = closed[2], wide(last)
        if has_span and active:
            reached = max(reached, low)
            while reached < high and reaches[reached] <= place:
                reached += 1
            if reached < high:
                stop, high = min(stop, reaches[reached]), reached
        stretch = advanced(out, STRETCH * count)
        stretch[0], stretch[1], stretch[2], stretch[3] = place, stop, low, high
        count += (active > 0) & (place < stop) & (low < high)
        opens, closes = wide(opening == stop), wide(closing == stop)
        last = opened[3] if opens else last
        opened, closed = advanced(opened, STRETCH * opens), advanced(closed, STRETCH * closes)
        waiting, active, place = waiting - opens, active + opens - closes, stop
    return count


@fused
def tally(
    stretch: Pointer,
    low: int,
    high: int,
    items: Pointer,
    tallies: Pointer,
    seen: Pointer,
    count: int,
) -> int:
    """Adds the range of events or groups to each item's, and lists new items after `count` others.

    An item has two words: its tally, and the end of the last range that it was counted for.
    """
    prefetch(advanced(items, stretch[_AHEAD]))
    prefetch(advanced(items, stretch[_AHEAD + 1] - 1))
    for place in range(stretch[0], stretch[1]):
        item = wide(items[place])
        known, last = tallies[2 * item], tallies[2 * item + 1]
        seen[count] = item
        count += known == 0
        tallies[2 * item] = known + ((max(high, last) - max(low, last)) << HALF) + 1
        tallies[2 * item + 1] = max(high, last)
    return count


@fused
def deliver(
    stretches: Pointer, size: int, items: Pointer, cursors: Pointer, cells: Pointer
) -> None:
    """Writes each item's entries at its cursor. A cursor of 0 stays there, which spares a test."""
    for at in range(size):
        stretch = advanced(stretches, STRETCH * at)
        low, high = stretch[2], stretch[3]
        for place in range(stretch[0], stretch[1]):
            item = items[place]
            to = cursors[item]
            cells[to], cells[to + 1], cells[to + 2] = place, low, high
            cursors[item] = to + ENTRY * (to > 0)


@fused
def deliver_waits(
    stretches: Pointer,
    size: int,
    items: Pointer,
    events: Pointer,
    ends: Pointer,
    times: Pointer,
    cursors: Pointer,
    lasts: Pointer,
    waits: Pointer,
) -> None:
    """As `deliver` and then `list_waits`, but it visits each event once, and not for each head.

    A cursor counts in halves of a wait. `lasts` has a zero at twice each item.
    """
    for at in range(size):
        far, near = min(at + 40, size - 1), min(at + 20, size - 1)
        prefetch(advanced(items, stretches[STRETCH * far]))
        prefetch(advanced(events, stretches[STRETCH * far]))
        prefetch(advanced(items, stretches[STRETCH * far + 1] - 1))
        prefetch(advanced(events, stretches[STRETCH * far + 1] - 1))
        prefetch(advanced(times, ends[stretches[STRETCH * far + 2]]))
        prefetch(advanced(times, events[stretches[STRETCH * near + 1] - 1]))
        stretch = advanced(stretches, STRETCH * at)
        low, high = stretch[2], stretch[3]
        for place in range(stretch[0], stretch[1]):
            item = items[place]
            if cursors[item]:
                time, to = times[events[place]], cursors[item] >> 1
                end = max(low, lasts[2 * item])
                while end < high:
                    waits[to] = time - times[ends[end]]
                    to += 1
                    end += 1
                cursors[item], lasts[2 * item] = to << 1, high


@fused
def count_followed(
    stretches: Pointer, size: int, items: Pointer, marks: Pointer, ends: int, totals: Pointer
) -> None:
    """For each number of ends from 0, how many of those a marked item follows."""
    done = total = totals[0] = 0
    for at in range(size):
        stretch = advanced(stretches, STRETCH * at)
        place, stop = stretch[0], stretch[1] if stretch[3] > done else 0
        while place < stop and not marks[items[place]]:
            place += 1
        if place < stop:
            for end in range(done, stretch[3]):
                total += end >= stretch[2]
                totals[end + 1] = total
            done = stretch[3]
    for end in range(done, ends):
        totals[end + 1] = total


@fused
def renumber(entries: Pointer, size: int, old: Pointer, ends: Pointer, lists: bool) -> int:
    """Drops the ends that no entry leads to, and gives how many are left."""
    done = count = 0
    for at in range(size):
        entry = advanced(entries, ENTRY * at)
        low, high = entry[1], entry[2]
        shift = count - max(low, done)
        if lists:
            for end in range(max(low, done), high):
                ends[end + shift] = old[end]
        entry[1], entry[2], count, done = low + shift, high + shift, high + shift, high
    return count


@fused
def list_waits(
    entries: Pointer, size: int, events: Pointer, ends: Pointer, times: Pointer, waits: Pointer
) -> int:
    """For each end that a head follows, the time until it first does. Gives their number."""
    done = count = 0
    for at in range(size):
        entry = advanced(entries, ENTRY * at)
        far, near = (
            advanced(entries, ENTRY * min(at + 24, size - 1)),
            advanced(entries, ENTRY * min(at + 12, size - 1)),
        )
        prefetch(advanced(events, far[0]))
        prefetch(advanced(times, events[near[0]]))
        prefetch(advanced(times, ends[near[1]]))
        time = times[events[entry[0]]]
        for end in range(max(entry[1], done), entry[2]):
            waits[count] = time - times[ends[end]]
            count += 1
        done = entry[2]
    return count


@fused
def lower_median(values: Pointer, size: int, buckets: Pointer) -> int:
    """Keeps only the bucket that holds it, again and again. It overwrites the values."""
    rank = (size - 1) >> 1
    while True:
        least = most = values[0]
        for at in range(size):
            least, most = min(least, values[at]), max(most, values[at])
        if least == most:
            return int(least)
        count, shift = min(size, _MOST_BUCKETS), 0
        while (most - least) >> shift >= count:
            shift += 1
        for bucket in range(count):
            buckets[bucket] = 0
        for at in range(size):
            buckets[(values[at] - least) >> shift] += 1
        chosen = kept = 0
        while rank >= buckets[chosen]:
            rank -= buckets[chosen]
            chosen += 1
        for at in range(size):
            values[kept] = value = values[at]
            kept += (value - least) >> shift == chosen
        size = kept
