"""Gives the items of a streaming source their entries, for each shape that an element can have."""

import numpy as np
import pyarrow as pa

from minerule_sql.binder.query import Element
from minerule_sql.kernel.arrays import (
    Array,
    empty,
    frozen,
    text_array,
    to_arrow,
    to_numpy,
    to_table,
)
from minerule_sql.kernel.compiling import compiled, index
from minerule_sql.workers import Workers

_SMALL = 2**20
Members = tuple[Array | slice, Array]  # rows, each at least once, and their entries; 0 is no item


def value_table(known: pa.Array, parts: int = 1) -> pa.Table:
    """The table that `dictionary.values` makes in SQL, with each value once in each partition.

    Nothing reads a streamed value's number of rows, so `n` is 1.
    """
    ones = np.ones(len(known), np.int32)
    before = np.arange(len(known), dtype=np.int32) * parts
    shared = {"element": ones, "value1": known, "n": ones}
    return pa.concat_tables(
        to_table({"entry": before + part, "part": ones * part, **shared})
        for part in range(1, parts + 1)
    )


class Numbering:
    """Numbers values from 1, in the order in which they come. NULL is 0."""

    def __init__(self) -> None:
        self.known: pa.Array = pa.nulls(0)
        self._by_value = np.zeros(0, np.int32)
        self._in_array = 0

    def number(self, values: pa.ChunkedArray) -> Array:
        """Small whole numbers are looked up in an array, until any other value comes."""
        if not len(values) or values.null_count or not pa.types.is_integer(values.type):
            return self._hashed(values)
        integers = to_numpy(values)
        size = int(integers.max()) + 1
        if size > _SMALL or integers.min() < 0 or len(self.known) > self._in_array:
            return self._hashed(values)
        self._by_value = np.pad(self._by_value, (0, max(0, size - len(self._by_value))))
        numbers, new = empty(len(integers), np.int32), np.empty(size, integers.dtype)
        added = _look_up(frozen(integers), self._by_value, self._in_array, numbers, new)
        earlier = [self.known] if self._in_array else []
        self.known = pa.concat_arrays([*earlier, to_arrow(new[:added])])
        self._in_array += added
        return numbers

    def _hashed(self, values: pa.ChunkedArray) -> Array:
        seen = len(self.known)
        if values.type == pa.string():  # the known values may pass 2 GB
            values = values.cast(pa.large_string())
        if not seen:
            self.known = pa.nulls(0, values.type)
        if not len(values):
            return np.empty(0, np.int32)
        chunks = [self.known, *values.chunks]  # so that those known keep their numbers
        encoded = pa.chunked_array(chunks).dictionary_encode().chunks
        self.known = encoded[-1].dictionary
        numbers = to_numpy(pa.chunked_array([chunk.indices for chunk in encoded]))[seen:]
        return numbers + (to_numpy(values.is_valid()) if values.null_count else np.int32(1))


@compiled
def _look_up(integers: Array, by_value: Array, known: int, numbers: Array, new: Array) -> int:
    added = 0
    for row in range(len(integers)):
        value = index(integers[row])
        if not by_value[value]:
            new[added] = integers[row]
            added += 1
            by_value[value] = known + added
        numbers[row] = by_value[value]
    return added


class Values:
    """An element that is one column, of values or of lists."""

    def __init__(self, element: Element) -> None:
        self._is_list = element.is_list
        self._numbering = Numbering()

    @property
    def known(self) -> pa.Array:
        return self._numbering.known

    def members(self, rows: pa.Table) -> Members:
        values = rows["value1"]
        if not self._is_list:
            return slice(None), self._numbering.number(values)
        import pyarrow.compute as pc  # slow to import, and plain integers do without

        sizes = to_numpy(pc.list_value_length(values))
        owners = np.repeat(np.arange(len(rows)), sizes)
        entries, bare = self._numbering.number(pc.list_flatten(values)), np.flatnonzero(sizes == 0)
        return np.concatenate((owners, bare)), np.pad(entries, (0, len(bare)))


class Cells:
    """An element of many columns. What is known reads as the source's `number=text` cells do."""

    def __init__(self, element: Element, workers: Workers) -> None:
        self._workers = workers
        self._prefixes = [f"{attribute.number}=" for attribute in element.attributes]
        self._present = element.attributes[0].present
        self._columns = [Numbering() for _ in self._prefixes if not self._present]
        self._entries = [np.zeros(1, np.int32) for _ in self._columns]  # by a column's own number
        self._known = list(self._prefixes) if self._present else []

    @property
    def known(self) -> pa.Array:
        return text_array(self._known)

    def members(self, rows: pa.Table) -> Members:
        cells = rows.columns[-len(self._prefixes) :]
        if self._present:
            # Every row with entry 0, and then each column's rows.
            holders = [np.arange(len(rows)), *(np.flatnonzero(to_numpy(cell)) for cell in cells)]
            entries = np.repeat(np.arange(len(holders), dtype=np.int32), list(map(len, holders)))
            return np.concatenate(holders), entries
        numbers = self._workers.map(
            lambda at: self._columns[at].number(cells[at]), range(len(cells))
        )
        self._add_entries()
        by_row = np.column_stack([e.take(n) for e, n in zip(self._entries, numbers, strict=True)])
        return np.repeat(np.arange(len(rows)), len(cells)), by_row.ravel()

    def _add_entries(self) -> None:
        for at, (prefix, column) in enumerate(zip(self._prefixes, self._columns, strict=True)):
            new = column.known[len(self._entries[at]) - 1 :].to_pylist()
            entries = np.arange(1, len(new) + 1, dtype=np.int32) + len(self._known)
            self._entries[at] = np.concatenate((self._entries[at], entries))
            self._known += [prefix + text for text in new]
