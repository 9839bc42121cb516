"""Gives the items of a streaming source their entries, for each shape that an element can have."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from minerule_sql.binder.query import Element
from minerule_sql.kernel.compiling import Array
from minerule_sql.workers import Workers

_SMALL = 2**20
Members = tuple[Array | slice, Array]  # rows, each at least once, and their entries; 0 is no item


class Numbering:
    """Numbers values from 1, in the order in which they come. NULL is 0."""

    def __init__(self) -> None:
        self.known: pa.Array = pa.nulls(0)
        self._by_value = np.zeros(0, np.int32)

    def number(self, values: pa.ChunkedArray) -> Array:
        """Small whole numbers are looked up in an array, and only the new ones are hashed."""
        if not len(values) or values.null_count or not pa.types.is_integer(values.type):
            return self._hashed(values)
        integers = values.to_numpy()
        size = int(integers.max()) + 1
        if size > _SMALL or integers.min() < 0:
            return self._hashed(values)
        table = self._by_value = np.pad(self._by_value, (0, max(0, size - len(self._by_value))))
        is_seen = np.zeros(len(table), np.bool_)
        is_seen[places := integers.astype(np.intp, copy=False)] = True
        new = np.flatnonzero(is_seen & (table == 0))
        table[new] = self._hashed(pa.chunked_array([new.astype(integers.dtype)]))
        numbers: Array = table.take(places)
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
        encoded = pc.dictionary_encode(pa.chunked_array(chunks)).chunks
        self.known = encoded[-1].dictionary
        numbers: Array = np.concatenate([chunk.indices.fill_null(-1) for chunk in encoded])[seen:]
        numbers += 1
        return numbers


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
        sizes = pc.list_value_length(values).fill_null(0).to_numpy()
        owners = np.repeat(np.arange(len(rows)), sizes)
        entries, empty = self._numbering.number(pc.list_flatten(values)), np.flatnonzero(sizes == 0)
        return np.concatenate((owners, empty)), np.pad(entries, (0, len(empty)))


def _true_rows(cell: pa.ChunkedArray) -> Array:
    """Ten times as fast as Arrow's own function, which visits each bit."""
    if not len(cell):
        return np.empty(0, np.int64)
    flags = (cell.fill_null(False) if cell.null_count else cell).combine_chunks()
    bits = np.unpackbits(np.frombuffer(flags.buffers()[1], np.uint8), bitorder="little")
    return np.flatnonzero(bits[flags.offset : flags.offset + len(flags)].view(np.bool_))


class Cells:
    """An element of many columns. What is known reads as the source's `number=text` cells do."""

    def __init__(self, element: Element, workers: Workers) -> None:
        self._workers = workers
        self._prefixes = [f"{attribute.number}=" for attribute in element.attributes]
        self._present = element.attributes[0].present
        self._columns = [Numbering() for _ in self._prefixes if not self._present]
        self._entries = [np.zeros(1, np.int32) for _ in self._columns]  # by a column's own number
        self.known = pa.array(self._prefixes if self._present else [], pa.string())

    def members(self, rows: pa.Table) -> Members:
        cells = rows.columns[-len(self._prefixes) :]
        if self._present:
            # Every row with entry 0, and then each column's rows.
            holders = [np.arange(len(rows)), *map(_true_rows, cells)]
            entries = np.repeat(np.arange(len(holders), dtype=np.int32), list(map(len, holders)))
            return np.concatenate(holders), entries
        numbers = self._workers.map(
            lambda at: self._columns[at].number(cells[at]), range(len(cells))
        )
        self._add_entries()
        by_row = np.column_stack([e.take(n) for e, n in zip(self._entries, numbers, strict=True)])
        return np.repeat(np.arange(len(rows)), len(cells)), by_row.ravel()

    def _add_entries(self) -> None:
        added, count = [self.known], len(self.known)
        for at, (prefix, column) in enumerate(zip(self._prefixes, self._columns, strict=True)):
            new = column.known[len(self._entries[at]) - 1 :].cast(pa.string())
            added.append(pc.binary_join_element_wise(prefix, new, ""))
            entries = np.arange(count + 1, count + len(new) + 1, dtype=np.int32)
            self._entries[at], count = (
                np.concatenate((self._entries[at], entries)),
                count + len(new),
            )
        self.known = pa.concat_arrays(added)
