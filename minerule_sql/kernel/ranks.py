"""Where a plain order of one key pairs the sides, a row's place is the rank of its key."""

import numpy as np
import pyarrow as pa

from minerule_sql.kernel.arrays import Array, to_numpy
from minerule_sql.kernel.compiling import compiled

_SHORT = 64  # rows, which insertion sorts best


def sortable(keys: pa.ChunkedArray, *, descending: bool) -> Array:
    """Integers in the order of these integers, times or doubles. As in DuckDB, NaN is greatest."""
    if pa.types.is_temporal(keys.type):
        kind = pa.int32() if keys.type.bit_width == 32 else pa.int64()
        keys = pa.chunked_array([chunk.view(kind) for chunk in keys.chunks], kind)
    with np.errstate(invalid="ignore"):  # a NULL's bits can be any number
        values = to_numpy(keys)
    if values.dtype == np.float64:
        bits = np.where(np.isnan(values), np.nan, values + 0.0).view(np.int64)
        values = bits ^ (bits >> 63 & 2**63 - 1)
    values = values.astype(np.int64, copy=False)
    return ~values if descending else values


@compiled
def ranks_in_groups(starts: Array, keys: Array, has_key: Array) -> Array:
    """Each row's rank from 1 among its group's distinct keys, or 0 if it has none."""
    ranks, short = np.zeros(len(keys), np.int32), np.empty(_SHORT, np.int64)
    for group in range(len(starts) - 1):
        first, size = starts[group], starts[group + 1] - starts[group]
        order = short
        if size > _SHORT:
            order = np.argsort(keys[first : first + size], kind="mergesort")
        else:
            for row in range(size):
                key, to = keys[first + row], row
                while to and keys[first + order[to - 1]] > key:
                    order[to] = order[to - 1]
                    to -= 1
                order[to] = row
        rank, last = 0, 0
        for at in range(size):
            row = first + order[at]
            if has_key[row]:
                rank += (rank == 0) | (keys[row] != last)
                ranks[row], last = rank, keys[row]
    return ranks
