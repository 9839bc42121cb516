"""Numbers the groups and items of the rows from which events are made.

A row's code is its entry << 2, with a bit for each side that it gives an item to.
"""

import numpy as np
import pyarrow as pa

from minerule_sql.binder.query import Role
from minerule_sql.kernel.arrays import Array, empty, to_numpy, to_table
from minerule_sql.kernel.encoding.numbering import Numbering, Values, value_table
from minerule_sql.kernel.results.lists import take
from minerule_sql.kernel.sequences.time_order import Rows
from minerule_sql.planner.plan import Encoding
from minerule_sql.workers import Workers

SIDE_BITS: dict[Role, int] = {"body": 1, "head": 2}


class EventRows:
    """Takes rows of `key1` and `ticks`, with either the source's `value1` or `code` and `part`."""

    def __init__(self, encoding: Encoding, workers: Workers) -> None:
        self._encoding, self._workers = encoding, workers
        self._values = Values(encoding.source.elements["body"])
        self.keys = Numbering()  # if it knows none, a group's number is its key
        self.parts = np.zeros(0, np.int32)  # by group, if there are partitions

    def coded(self, table: pa.Table) -> Rows:
        members = self._coded if "code" in table.column_names else self._numbered
        (owners, codes), (groups, times) = self._workers.together(
            lambda: members(table),
            lambda: (self._groups(table), _own(table["ticks"]).view(np.int64)),
        )
        return Rows(groups[owners], times[owners], codes)

    def values(self) -> pa.Table:
        return value_table(self._values.known)

    def items(self, codes: Array, min_count: int) -> pa.Table:
        """The table of items, for these codes of the dictionary."""
        known, entries = self._values.known, codes // (1 + self._encoding.tagged)
        if pa.types.is_integer(known.type):
            by_value = np.argsort(to_numpy(known))
        else:  # pyarrow.compute is slow to import, but text has needed it already
            import pyarrow.compute as pc

            known = known.cast(pa.string())
            by_value = to_numpy(pc.sort_indices(known))
        order = np.argsort(np.argsort(by_value)[entries - 1], kind="stable")
        ids = np.arange(1, len(order) + 1, dtype=np.int32)
        columns = {"id": ids, "rank": ids, "code": codes[order], "part": np.ones_like(ids)}
        values = take(known, entries[order] - 1)
        return to_table({**columns, "min_count": np.full(len(ids), min_count), "value1": values})

    def _numbered(self, table: pa.Table) -> tuple[Array | slice, Array]:
        owners, entries = self._values.members(table)
        codes = np.left_shift(entries, 2, out=empty(len(entries), np.int32))
        for role, bit in SIDE_BITS.items():
            test = self._encoding.source.row_filters.get(role)
            codes |= to_numpy(table[test.name])[owners] * np.int8(bit) if test else bit
        return owners, codes

    def _coded(self, table: pa.Table) -> tuple[Array | slice, Array]:
        codes = to_numpy(table["code"]).astype(np.int32, copy=False)
        if self._encoding.tagged:
            return slice(None), codes >> 1 << 2 | 1 << (codes & 1)
        return slice(None), codes << 2 | sum(SIDE_BITS.values())

    def _groups(self, table: pa.Table) -> Array:
        if "key1" not in table.column_names:
            return np.zeros(len(table), np.int32)
        has_parts = bool(self._encoding.source.partition_keys)
        if pa.types.is_integer(table["key1"].type) and not has_parts:
            keys = _own(table["key1"])
            if keys.min(initial=0) >= 0 and keys.max(initial=0) < 2**31 - 1:
                return keys.astype(np.int32, copy=False)
        groups = self.keys.number(table["key1"])
        if has_parts:
            self.parts = np.zeros(len(self.keys.known) + 1, np.int32)
            self.parts[groups] = to_numpy(table["part"])
        return groups


def _own(column: pa.ChunkedArray) -> Array:
    """A copy that may be sorted. Arrow's memory can be the user's own."""
    pieces = [to_numpy(chunk) for chunk in column.chunks] or [to_numpy(column)]
    return np.concatenate(pieces, out=empty(len(column), pieces[0].dtype))
