"""Makes each level from its counted candidates, and keeps it as Arrow for DuckDB's next join.

In SQL, sorting a level and finding its subsets costs several times what counting it does.
"""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from minerule_sql.kernel.compiling import Array, compiled, index

_BATCH_ROWS = 4096  # at least; DuckDB scans batches side by side


@dataclass(frozen=True)
class _Level:
    ids: Array  # ascending, and from level 2 on without gaps
    prefixes: Array
    items: Array  # a row for each itemset
    subsets: Array
    table: pa.Table


class Levels:
    def __init__(self, parts: Array, carried: tuple[str, ...]) -> None:
        """`parts` is each item's partition."""
        self._parts = parts
        self._carried = carried
        self._levels: list[_Level] = []
        self._counts = np.zeros(len(parts), np.int64)  # by id

    def __len__(self) -> int:
        return len(self._levels)

    def table(self) -> pa.Table:
        return pa.concat_tables([level.table for level in self._levels])

    def last_ids(self) -> Array:
        return self._levels[-1].ids

    def adopt(self, table: pa.Table) -> None:
        """Takes a level that SQL made, in the order of its ids."""
        size = len(self) + 1
        ids, prefixes, counts = (table[name].to_numpy() for name in ("id", "prefix", "count"))
        items, subsets, subset_counts = (
            table[name].combine_chunks().flatten().to_numpy().reshape(-1, size).copy()
            for name in ("items", "subsets", "subset_counts")
        )
        if size == 1:
            self._counts[ids] = counts
        self._add(ids, prefixes.copy(), counts, items, subsets, subset_counts, table)

    def in_order(self, candidates: pa.Table) -> tuple[pa.Table, Array]:
        """The candidates by prefix and item, and a row of items for each."""
        keys = (
            candidates["prefix"].to_numpy().astype(np.int64) << 32 | candidates["item"].to_numpy()
        )
        if candidates.num_columns > 2:
            candidates = candidates.take(order := np.argsort(keys))
            keys = keys[order]
        else:
            keys.sort()
        prefixes, added = (keys >> 32).astype(np.int32), keys.astype(np.int32)
        last = self._levels[-1]
        if len(self) == 1:
            items = np.column_stack((prefixes, added))
        else:
            items = _extended(last.items, prefixes - last.ids[0], added)
        return candidates.set_column(0, "prefix", pa.array(prefixes)), items

    def keep(
        self, candidates: pa.Table, items: Array, counts: Array, least: Array, *, generators: bool
    ) -> pa.Table:
        """The next level: of candidates `in_order`, those that reach their last item's `least`."""
        rows = np.flatnonzero(counts >= least[items[:, -1]])
        last, prefixes, items = (
            self._levels[-1],
            candidates["prefix"].to_numpy()[rows],
            items.take(rows, 0),
        )
        if len(self) == 1:
            subsets = items[:, ::-1].copy()
        else:
            subsets = _subsets(
                prefixes, items, last.ids[0], last.prefixes, last.items, last.subsets
            )
        subset_counts = self._counts.take(subsets)
        if generators:
            rarer = np.flatnonzero(counts[rows] < subset_counts.min(axis=1))
            rows, prefixes, items = rows[rarer], prefixes[rarer], items[rarer]
            subsets, subset_counts = subsets[rarer], subset_counts[rarer]
        ids = np.arange(len(self._counts), len(self._counts) + len(rows), dtype=np.int32)
        carried = candidates.select(self._carried).take(rows) if self._carried else candidates
        return self._add(ids, prefixes, counts[rows], items, subsets, subset_counts, carried)

    def _add(
        self,
        ids: Array,
        prefixes: Array,
        counts: Array,
        items: Array,
        subsets: Array,
        subset_counts: Array,
        carried: pa.Table,
    ) -> pa.Table:
        rows, size = items.shape
        offsets = pa.array(np.arange(0, (rows + 1) * size, size, dtype=np.int64))
        lists = {"items": items, "subsets": subsets, "subset_counts": subset_counts}
        columns = {
            "id": ids,
            "part": self._parts.take(items[:, 0]),
            "size": np.full(rows, size, np.int32),
            "prefix": prefixes,
            "item": items[:, -1].copy(),
            "count": counts,
            **{
                n: pa.LargeListArray.from_arrays(offsets, rows.ravel()) for n, rows in lists.items()
            },
            **{name: carried[name] for name in self._carried},
        }
        whole = pa.table(columns)
        table = pa.Table.from_batches(whole.to_batches(max(_BATCH_ROWS, rows // 8)), whole.schema)
        if size > 1:
            self._counts = np.concatenate((self._counts, counts))
        self._levels.append(_Level(ids, prefixes, items, subsets, table))
        return table


@compiled
def _extended(itemsets: Array, rows: Array, added: Array) -> Array:
    size = itemsets.shape[1]
    longer = np.empty((len(rows), size + 1), np.int32)
    for at in range(len(rows)):
        for column in range(size):
            longer[at, column] = itemsets[index(rows[at]), column]
        longer[at, size] = added[at]
    return longer


@compiled
def _subsets(
    prefixes: Array,
    items: Array,
    first_id: int,
    last_prefixes: Array,
    last_items: Array,
    last_subsets: Array,
) -> Array:
    """Each subset of the prefix, with the new item, is one of that subset's children."""
    size, lowest = last_items.shape[1], last_prefixes[0]
    children = np.empty(len(last_prefixes), np.int32)
    first_child = np.zeros(last_prefixes[-1] - lowest + 1, np.int32)
    for at in range(len(last_prefixes) - 1, -1, -1):
        children[at], first_child[last_prefixes[at] - lowest] = last_items[at, size - 1], at
    subsets = np.empty((len(prefixes), size + 1), np.int32)
    for at in range(len(prefixes)):
        item, is_sibling = items[at, size], at > 0 and prefixes[at] == prefixes[at - 1]
        for column in range(size):
            # Siblings come in order, and so do their subsets, so the search goes on from the last.
            if is_sibling:
                row = index(subsets[at - 1, column] - first_id)
            else:
                row = index(first_child[last_subsets[prefixes[at] - first_id, column] - lowest])
            while children[row] != item:
                row += np.uint64(1)
            subsets[at, column] = first_id + np.int32(row)
        subsets[at, size] = prefixes[at]
    return subsets
