"""Builds the result's lists. Each itemset is decoded once, however many rules share it."""

from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from minerule_sql.kernel.compiling import Array, compiled, index
from minerule_sql.workers import Workers

_CHUNK_ROWS = 2**16


def decode(
    rules: pa.Table, shown: dict[str, str], sides: pa.Table, items: pa.Table, workers: Workers
) -> pa.Table:
    """Replaces the ids in each column that `shown` names by lists of that column of the items."""
    ranks = items["rank"].to_numpy() - 1
    rank_of = np.zeros(len(items) + 1, np.int32)
    rank_of[items["id"].to_numpy()] = ranks
    by_rank = items.take(np.argsort(ranks))
    lists = _SideLists(sides.select(["id", "items"]), rank_of, workers)
    for title, name in shown.items():
        column = lists.column(rules[title], by_rank[name].combine_chunks(), workers)
        rules = rules.set_column(rules.column_names.index(title), title, column)
    return rules


class _SideLists:
    """Each side's items as their ranks, ascending, and where each side's id finds them."""

    def __init__(self, sides: pa.Table, rank_of: Array, workers: Workers) -> None:
        batches = sides.to_batches(_CHUNK_ROWS)
        self._places = np.zeros((pc.max(sides["id"]).as_py() or 0) + 1, np.int64)
        bases = np.cumsum([0, *(len(batch["items"].flatten()) for batch in batches)])
        self._ranks = np.empty(bases[-1], np.int32)

        def add(number: int) -> None:
            ids, lists = batches[number].columns
            sizes = lists.value_lengths().to_numpy().astype(np.int64)
            members = lists.flatten().to_numpy()
            _rank(ids.to_numpy(), sizes, members, rank_of, bases[number], self._places, self._ranks)

        workers.map(add, range(len(batches)))

    def column(self, ids: pa.ChunkedArray, shown: pa.Array, workers: Workers) -> pa.ChunkedArray:
        """`shown` is what to show for each rank."""
        kind = pa.list_(pa.field("l", shown.type))  # as DuckDB names it

        def gather(batch: pa.RecordBatch) -> list[pa.Array]:
            offsets, ranks = _gather(batch.column(0).to_numpy(), self._places, self._ranks)
            try:
                values = pc.take(shown, ranks, boundscheck=False)
            except (pa.ArrowInvalid, pa.ArrowCapacityError):  # an array holds 2 GB of text
                if not (half := len(batch) // 2):
                    raise
                return gather(batch[:half]) + gather(batch[half:])
            return [pa.ListArray.from_arrays(offsets, values, kind)]

        batches = pa.table([ids], ["id"]).to_batches(_CHUNK_ROWS)
        return pa.chunked_array(chain.from_iterable(workers.map(gather, batches)), kind)


@compiled
def _rank(
    ids: Array, sizes: Array, items: Array, rank_of: Array, base: int, places: Array, ranks: Array
) -> None:
    """A side's place is its start and its size in one number, so finding it is one cache miss."""
    first = 0
    for side in range(len(ids)):
        size = sizes[side]
        places[ids[side]] = ((base + first) << 20) | size
        for at in range(first, first + size):
            rank, below = rank_of[index(items[at])], 0
            for other in range(first, first + size):  # sides are short, and this has no branch
                below += rank_of[index(items[index(other)])] < rank
            ranks[base + first + below] = rank
        first += size


@compiled
def _gather(ids: Array, places: Array, ranks: Array) -> tuple[Array, Array]:
    found, offsets = np.empty(len(ids), np.int64), np.zeros(len(ids) + 1, np.int32)
    for row in range(len(ids)):
        found[row] = places[index(ids[row])]
    for row in range(len(ids)):
        offsets[row + 1] = offsets[row] + (found[row] & 0xFFFFF)
    gathered = np.empty(offsets[-1], np.int32)
    for row in range(len(ids)):
        shift = (found[row] >> 20) - offsets[row]
        for at in range(offsets[row], offsets[row + 1]):
            gathered[index(at)] = ranks[index(at + shift)]
    return offsets, gathered
