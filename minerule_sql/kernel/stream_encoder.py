"""Encodes a simple source as it streams by, so that DuckDB need not store it and read it twice."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from minerule_sql.binder.query import Role
from minerule_sql.kernel.arrays import Array, to_numpy, to_table
from minerule_sql.kernel.numbering import Cells, Numbering, Values
from minerule_sql.planner.plan import Encoding
from minerule_sql.workers import Workers

_ROUND_ROWS = 2**20


class StreamEncoder:
    """Gives the rows that `coded_rows` would, and one with code 0 for a row without an item."""

    def __init__(self, encoding: Encoding, workers: Workers) -> None:
        self._encoding = encoding
        self._workers = workers
        element = encoding.source.elements["body"]
        self._values = Cells(element, workers) if element.cells else Values(element)
        self._keys = Numbering()
        self._rows = 0
        self.rows_without_key = 0

    @property
    def last_code(self) -> int:
        entries = len(self._values.known)
        return 2 * entries + 1 if self._encoding.tagged else entries

    def values(self) -> pa.Table:
        """As `dictionary.values` would list them, but that nothing will ask for their rows `n`."""
        known = self._values.known
        ones = np.ones(len(known), np.int32)
        entries = np.arange(1, len(known) + 1, dtype=np.int32)
        return to_table(
            {"entry": entries, "part": ones, "element": ones, "value1": known, "n": ones}
        )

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
        if source.group_keys and rows["key1"].null_count:
            self.rows_without_key += rows["key1"].null_count
            rows = rows.filter(rows["key1"].is_valid())
        tasks: list[Callable[[], Any]] = [
            lambda: self._values.members(rows),
            lambda: self._gids(rows),
        ]
        (owners, entries), gids = self._workers.map(lambda task: task(), tasks)
        roles: list[Role] = ["body", "head"] if encoding.tagged else ["body"]
        for side, role in enumerate(roles):
            codes = (2 * entries + side) * (entries > 0) if encoding.tagged else entries
            if test := source.row_filters.get(role):
                codes = codes * to_numpy(rows[test.name])[owners]
            kept = np.flatnonzero(codes) if side else slice(None)  # one side shows every group
            yield [gids[owners][kept], codes[kept]]

    def _gids(self, rows: pa.Table) -> Array:
        self._rows += len(rows)
        if self._encoding.numbering == "row":
            return np.arange(self._rows - len(rows), self._rows)
        is_number = self._encoding.numbering == "key"
        keys: Array = to_numpy(rows["key1"]) if is_number else self._keys.number(rows["key1"])
        return keys.astype(np.int64, copy=False)
