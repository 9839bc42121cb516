"""Sorts rows by group and time: a radix sort from the highest bits, whose parts threads share."""

from typing import NamedTuple

import numpy as np

from minerule_sql.kernel.arrays import Array, empty
from minerule_sql.kernel.compiling import compiled, fused, wide
from minerule_sql.kernel.instructions import pointer
from minerule_sql.workers import Workers

_MOST_BITS = 9
_FEW_ROWS = 24
_THREAD_ROWS = 2**16
_MOST_PENDING = 100 << _MOST_BITS  # each round takes at least one of the 96 bits


class Rows(NamedTuple):
    groups: Array  # int32
    times: Array  # int64
    codes: Array  # int32


def sort_rows(rows: Rows, workers: Workers) -> None:
    if _is_sorted(rows):
        return
    size = len(rows.times)
    spare = Rows(*(empty(size, column.dtype) for column in rows))
    share = max(_THREAD_ROWS, size // (16 * workers.threads))
    parts = np.array([[0, size]])
    while len(parts):
        # Parts that begin in one stretch of the rows are one task.
        tasks = np.split(parts, np.flatnonzero(np.diff(parts[:, 0] // share)) + 1)
        left = workers.map(lambda task: _sort_parts(rows, spare, task, share), tasks)
        parts = np.concatenate(left)


@compiled
def _is_sorted(rows: Rows) -> bool:
    return _in_order(rows, 0, len(rows.times))


@compiled
def _sort_parts(rows: Rows, spare: Rows, parts: Array, share: int) -> Array:
    """A part of more than `share` rows is only split, and its pieces are handed back."""
    pending = np.empty((_MOST_PENDING, 2), np.int64)
    left = np.empty((len(parts) << _MOST_BITS, 2), np.int64)
    bounds, handed = np.empty((1 << _MOST_BITS) + 2, np.int64), 0
    for part in range(len(parts)):
        first, stop = parts[part, 0], parts[part, 1]
        if stop - first > share:
            handed = _split(rows, spare, first, stop, bounds, left, handed)
            continue
        count, pending[0, 0], pending[0, 1] = 1, first, stop
        while count:
            first, stop = pending[count - 1, 0], pending[count - 1, 1]
            count = _split(rows, spare, first, stop, bounds, pending, count - 1)
    return left[:handed].copy()


@fused
def _in_order(rows: Rows, first: int, stop: int) -> bool:
    groups, times = pointer(rows.groups), pointer(rows.times)
    for at in range(first + 1, stop):
        is_earlier = (groups[at] == groups[at - 1]) & (times[at] < times[at - 1])
        if is_earlier | (groups[at] < groups[at - 1]):
            return False
    return True


@fused
def _split(
    rows: Rows, spare: Rows, first: int, stop: int, bounds: Array, pieces: Array, count: int
) -> int:
    """Deals the rows into buckets, and adds those that are left to sort to the `count` pieces."""
    if _in_order(rows, first, stop):
        return count
    groups, times, codes = pointer(rows.groups), pointer(rows.times), pointer(rows.codes)
    least, most = wide(groups[first]), wide(groups[first])
    for at in range(first, stop):
        least, most = min(least, groups[at]), max(most, groups[at])
    by_time = least == most
    if by_time:
        least = most = times[first]
        for at in range(first, stop):
            least, most = min(least, times[at]), max(most, times[at])
    buckets, shift = min(stop - first, 1 << _MOST_BITS), np.uint64(0)
    while np.uint64(most - least) >> shift >= np.uint64(buckets):
        shift += np.uint64(1)
    ends = pointer(bounds)
    for bucket in range(buckets + 1):
        ends[bucket] = 0
    for at in range(first, stop):
        group, time = groups[at], times[at]
        pointer(spare.groups)[at], pointer(spare.times)[at] = group, time
        pointer(spare.codes)[at] = codes[at]
        ends[wide(np.uint64((time if by_time else group) - least) >> shift) + 1] += 1
    ends[0] = first
    for bucket in range(buckets):
        ends[bucket + 1] += ends[bucket]
    for at in range(first, stop):
        group, time = pointer(spare.groups)[at], pointer(spare.times)[at]
        bucket = wide(np.uint64((time if by_time else group) - least) >> shift)
        to = ends[bucket]
        groups[to], times[to], codes[to] = group, time, pointer(spare.codes)[at]
        ends[bucket] = to + 1
    for bucket in range(buckets):
        if ends[bucket] - first > _FEW_ROWS:
            pieces[count, 0], pieces[count, 1] = first, ends[bucket]
            count += 1
        else:
            _insertion_sort(rows, first, ends[bucket])
        first = ends[bucket]
    return count


@fused
def _insertion_sort(rows: Rows, first: int, stop: int) -> None:
    groups, times, codes = pointer(rows.groups), pointer(rows.times), pointer(rows.codes)
    for at in range(first + 1, stop):
        group, time, code, to = groups[at], times[at], codes[at], at
        while to > first and (
            (groups[to - 1] > group) | ((groups[to - 1] == group) & (times[to - 1] > time))
        ):
            groups[to], times[to], codes[to] = groups[to - 1], times[to - 1], codes[to - 1]
            to -= 1
        groups[to], times[to], codes[to] = group, time, code
