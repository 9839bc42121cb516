"""Encodes a simple source as it streams by, so that DuckDB need not store it and read it twice."""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa

from minerule_sql.binder.query import BOTH, FIRST, Role
from minerule_sql.kernel.arrays import Array, to_numpy
from minerule_sql.kernel.counting.store import Amounts
from minerule_sql.kernel.encoding.numbering import Cells, Numbering, Values, value_table
from minerule_sql.planner.plan import Encoding
from minerule_sql.workers import Workers

_ROUND_ROWS = 2**20


class StreamEncoder:
    """Gives the rows that `coded_rows` would, and one with code 0 for a row without an item.

    Under COMPARE, each value and each key has two numbers: an odd one for the first set.
    """

    def __init__(self, encoding: Encoding, workers: Workers) -> None:
        self._encoding = encoding
        self._workers = workers
        element = encoding.source.elements["body"]
        self._values = Cells(element, workers) if element.cells else Values(element)
        self._keys = Numbering()
        self._rows = 0
        self._sets = 2 if encoding.source.compared else 1
        self._is_group = np.zeros(0, np.bool_)  # under COMPARE, by gid
        self.rows_without_key = self.rows_in_both_sets = 0
        self.amounts = Amounts() if encoding.source.totals else None

    @property
    def last_code(self) -> int:
        entries = self._sets * len(self._values.known)
        return 2 * entries + 1 if self._encoding.tagged else entries

    def values(self) -> pa.Table:
        return value_table(self._values.known, self._sets)

    def set_sizes(self) -> tuple[int, int]:
        """The groups of the first set, and of the other."""
        return int(self._is_group[1::2].sum()), int(self._is_group[::2].sum())

    def coded(self, pieces: Iterable[pa.Table]) -> Iterator[list[Array]]:
        """Each round hashes the known values again, so it waits for more rows than those."""
        pending: list[pa.Table] = []
        cells, wanted = 0, _ROUND_ROWS
        for piece in pieces:
            self._workers.check()
            pending.append(piece)
            cells += len(piece) * max(1, piece.num_columns - 1)
            if cells >= wanted:
                yield from self._coded(pa.concat_tables(pending))
                known = len(self._values.known) + len(self._keys.known)
                pending, cells, wanted = [], 0, max(_ROUND_ROWS, 2 * known)
        if pending:
            yield from self._coded(pa.concat_tables(pending))

    def _coded(self, rows: pa.Table) -> Iterator[list[Array]]:
        encoding, source = self._encoding, self._encoding.source
        if source.compared:
            self.rows_in_both_sets += int((to_numpy(rows[source.compared.name]) == BOTH).sum())
        if source.group_keys and rows["key1"].null_count:
            self.rows_without_key += rows["key1"].null_count
            rows = rows.filter(rows["key1"].is_valid())
        (owners, entries), gids = self._workers.together(
            lambda: self._values.members(rows),
            lambda: self._gids(rows),
        )
        if source.compared:
            is_first = to_numpy(rows[source.compared.name]) == FIRST
            gids, entries = 2 * gids + is_first, 2 * entries - (is_first[owners] & (entries > 0))
            missing = max(0, gids.max(initial=0) + 1 - len(self._is_group))
            self._is_group = np.pad(self._is_group, (0, missing))
            self._is_group[gids] = True
        if self.amounts:
            self.amounts.values.append(rows.select([one.amount.name for one in source.totals]))
        roles: list[Role] = ["body", "head"] if encoding.tagged else ["body"]
        for side, role in enumerate(roles):
            codes = (2 * entries + side) * (entries > 0) if encoding.tagged else entries
            if test := source.row_filters.get(role):
                codes = codes * to_numpy(rows[test.name])[owners]
            kept = np.flatnonzero(codes) if side else slice(None)  # one side shows every group
            coded = [gids[owners][kept], codes[kept]]
            if self.amounts:  # the codes are copied, since the kernel sorts its own in place
                numbers = np.arange(self._rows - len(rows), self._rows, dtype=np.int32)
                self.amounts.coded.append([coded[0], coded[1].copy(), numbers[owners][kept]])
            yield coded

    def _gids(self, rows: pa.Table) -> Array:
        self._rows += len(rows)
        if self._encoding.numbering == "row":
            return np.arange(self._rows - len(rows), self._rows)
        is_number = self._encoding.numbering == "key"
        keys: Array = to_numpy(rows["key1"]) if is_number else self._keys.number(rows["key1"])
        return keys.astype(np.int64, copy=False)
