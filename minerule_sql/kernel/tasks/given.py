"""Patterns that are given, not searched for: their items as lists, and their distinct sets."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from minerule_sql.kernel.arrays import Array, to_arrow, to_numpy
from minerule_sql.kernel.compiling import SCRAMBLE, compiled, index
from minerule_sql.kernel.instructions import advanced, pointer
from minerule_sql.kernel.sorting import sort_tail


class Lists(NamedTuple):
    """List i is `values[starts[i] : starts[i + 1]]`."""

    starts: Array
    values: Array

    @staticmethod
    def of(*columns: pa.ChunkedArray) -> "Lists":
        """The lists of one column, and then of the next."""
        chunks = [chunk for column in columns for chunk in column.chunks]
        lists = pa.chunked_array(chunks, columns[0].type).combine_chunks()
        starts = to_numpy(lists.offsets).astype(np.int64) if len(lists) else np.zeros(1, np.int64)
        return Lists(starts, to_numpy(lists.values).astype(np.int32))

    @staticmethod
    def by_key(keys: Array, values: Array, count: int) -> "Lists":
        """For each key below `count`, its values."""
        order = np.argsort(keys.astype(np.min_scalar_type(count)), kind="stable")
        return Lists(np.append(0, np.cumsum(np.bincount(keys, minlength=count))), values[order])

    @property
    def number(self) -> int:
        return len(self.starts) - 1

    def at(self, number: int) -> Array:
        return self.values[self.starts[number] : self.starts[number + 1]]

    def sliced(self, first: int, stop: int) -> "Lists":
        starts = self.starts[first : stop + 1]
        return Lists(starts - starts[0], self.values[starts[0] : starts[-1]])

    def mapped(self, *lookups: Array) -> "Lists":
        """A copy of the lists for each lookup, with their values looked up in it."""
        starts = (self.starts[1:] + copy * len(self.values) for copy in range(len(lookups)))
        values = (lookup.take(self.values) for lookup in lookups)
        return Lists(np.concatenate([[0], *starts]), np.concatenate([*values], dtype=np.int32))

    def by_size(self) -> Iterator[tuple[Array, Array]]:
        """For each size from 1 that occurs, the lists' numbers, and a row for each."""
        sizes = np.diff(self.starts)
        for size in np.flatnonzero(np.bincount(sizes)[1:]) + 1:
            numbers = np.flatnonzero(sizes == size)
            yield numbers, self.values.take(self.starts[numbers, None] + np.arange(size))

    def to_arrow(self) -> pa.Array:
        return pa.LargeListArray.from_arrays(to_arrow(self.starts), to_arrow(self.values))


class Given(NamedTuple):
    sides: Lists  # of item ids, where 0 is an item that no group holds
    patterns: Array  # a row for each, with the numbers of its one or two sides


def distinct_sets(given: Given) -> tuple[Array, Lists]:
    """Each pattern's items as an ascending set: its number, or -1 if it holds a 0, and the sets."""
    patterns = np.ascontiguousarray(given.patterns, np.int32)
    room = int(np.diff(given.sides.starts).take(patterns).sum())
    sets = Lists(np.zeros(len(patterns) + 1, np.int64), np.empty(room + 1, np.int32))
    slots = np.full(1 << (2 * len(patterns)).bit_length(), -1, np.int32)
    numbers = np.empty(len(patterns), np.int32)
    return numbers, sets.sliced(0, _number_sets(given.sides, patterns, slots, numbers, sets))


@compiled
def _number_sets(sides: Lists, patterns: Array, slots: Array, numbers: Array, sets: Lists) -> int:
    """`slots` is a hash table of the sets so far."""
    (starts, values), count = sets, 0
    for row in range(len(patterns)):
        start = stop = starts[count]
        for column in range(patterns.shape[1]):
            side = index(patterns[row, column])
            for at in range(sides.starts[side], sides.starts[side + index(1)]):
                values[index(stop)] = sides.values[index(at)]
                stop += 1
        sort_tail(advanced(pointer(values), start), 0, stop - start)
        size, mixed = 0, index(0)
        for at in range(start, stop):
            item = values[index(at)]
            if size == 0 or item != values[index(start + size - 1)]:
                values[index(start + size)], mixed = item, (mixed ^ index(item)) * SCRAMBLE
                size, mixed = size + 1, mixed ^ mixed >> index(32)
        numbers[row] = -1
        while size and values[start] and numbers[row] < 0:
            slot, mixed = mixed & index(len(slots) - 1), mixed + index(1)
            if slots[slot] < 0:
                slots[slot], starts[count + 1] = count, start + size
                count += 1
            other, equal = starts[slots[slot]], 0
            if starts[slots[slot] + 1] - other == size:
                while equal < size and values[index(other + equal)] == values[index(start + equal)]:
                    equal += 1
            if equal == size:
                numbers[row] = slots[slot]
    return count
