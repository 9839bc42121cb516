"""Encodes a simple source as it streams by, so that DuckDB need not store it and read it twice."""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from minerule_sql.binder.query import Role
from minerule_sql.counting.kernel.compiling import Array
from minerule_sql.counting.workers import Workers
from minerule_sql.planner.plan import Encoding

_ROUND_ROWS = 2**20


class _Numbering:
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
        if size > _ROUND_ROWS or integers.min() < 0:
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


class Intake:
    """Gives the rows that `coded_rows` would, and one with code 0 for a row without an item."""

    def __init__(self, encoding: Encoding, workers: Workers) -> None:
        self._encoding = encoding
        self._workers = workers
        self._values, self._keys = _Numbering(), _Numbering()
        self._rows = 0
        self.rows_without_key = 0

    @property
    def last_code(self) -> int:
        entries = len(self._values.known)
        return 2 * entries + 1 if self._encoding.tagged else entries

    def dictionary(self) -> pa.Table:
        values = self._values.known
        entries = np.arange(1, len(values) + 1, dtype=np.int32)
        ones = np.ones_like(entries)
        return pa.table({"entry": entries, "part": ones, "element": ones, "value1": values})

    def coded(self, pieces: Iterable[pa.Table]) -> Iterator[list[Array]]:
        """Each round hashes the known values again, so it waits for more rows than those."""
        pending: list[pa.Table] = []
        for piece in pieces:
            self._workers.check()
            pending.append(piece)
            known = len(self._values.known) + len(self._keys.known)
            if sum(map(len, pending)) >= max(_ROUND_ROWS, 2 * known):
                yield from self._coded(pa.concat_tables(pending))
                pending = []
        if pending:
            yield from self._coded(pa.concat_tables(pending))

    def _coded(self, rows: pa.Table) -> Iterator[list[Array]]:
        encoding, baskets = self._encoding, self._encoding.baskets
        if baskets.group_keys and rows["key1"].null_count:
            self.rows_without_key += rows["key1"].null_count
            rows = rows.filter(rows["key1"].is_valid())
        values, is_list = rows["value1"], baskets.elements["body"].is_list
        members = pc.list_flatten(values) if is_list else values
        tasks = [lambda: self._values.number(members), lambda: self._gids(rows)]
        entries, gids = self._workers.map(lambda task: task(), tasks)
        owners: Array | slice = slice(None)
        if is_list:
            sizes = pc.list_value_length(values).fill_null(0).to_numpy()
            owners = np.repeat(np.arange(len(rows)), sizes)
            yield [gids[sizes == 0], np.zeros(np.count_nonzero(sizes == 0), np.int32)]
        roles: list[Role] = ["body", "head"] if encoding.tagged else ["body"]
        for side, role in enumerate(roles):
            codes = (2 * entries + side) * (entries > 0) if encoding.tagged else entries
            if test := baskets.row_filters.get(role):
                codes = codes * rows[test.name].fill_null(False).to_numpy()[owners]
            kept = np.flatnonzero(codes) if side else slice(None)  # one side shows every group
            yield [gids[owners][kept], codes[kept]]

    def _gids(self, rows: pa.Table) -> Array:
        self._rows += len(rows)
        if self._encoding.numbering == "row":
            return np.arange(self._rows - len(rows), self._rows)
        is_number = self._encoding.numbering == "key"
        keys: Array = rows["key1"].to_numpy() if is_number else self._keys.number(rows["key1"])
        return keys.astype(np.int64, copy=False)
