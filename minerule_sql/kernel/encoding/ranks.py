"""Where a plain order of one key pairs the sides, a row's place is the rank of its key."""

import numpy as np
import pyarrow as pa

from minerule_sql.kernel.arrays import Array, to_numpy
from minerule_sql.kernel.compiling import compiled, index

_SHORT = 63  # rows, whose ranks fit in one word even if they have gaps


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
    """Numbers from 1 in the order of each group's keys, or 0 for a row that has none."""
    ranks = np.zeros(len(keys), np.int32)
    for group in range(len(starts) - 1):
        first, stop = index(starts[group]), index(starts[group + 1])
        if stop - first <= _SHORT:  # comparing all has no branch, and so beats a sort
            for row in range(first, stop):
                rank, key = 1, keys[row]
                for other in range(first, stop):
                    rank += keys[other] < key
                ranks[row] = rank * has_key[row]
            continue
        rank, last = 0, 0
        for at in np.argsort(keys[first:stop], kind="mergesort"):
            place = starts[group] + at
            if has_key[place]:
                rank += (rank == 0) | (keys[place] != last)
                ranks[place], last = rank, keys[place]
    return ranks
