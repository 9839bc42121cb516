"""Puts millions of rules in the default order, in half the time of DuckDB's general sort.

The keys are packed into words with each row's position, for NumPy's vectorised sort.
"""

from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from minerule_sql.counting.kernel.compiling import Array
from minerule_sql.counting.workers import Workers

_PIECE_ROWS = 2**16  # at least; fewer are not worth a thread
_SAMPLES = 2**10
Key = tuple[str, bool]  # a column, and whether it descends
Digits = tuple[Array, int]  # whole numbers from 0, and their width in bits


def sort_rules(
    table: pa.Table, keys: list[Key], kept: list[str], largest: int, workers: Workers
) -> pa.Table:
    """The `kept` columns in the order of the keys. No count is above `largest`."""
    if not len(table):
        return table.select(kept)
    merged = dict(
        zip(kept, workers.map(lambda name: table[name].combine_chunks(), kept), strict=True)
    )
    digits = workers.map(lambda key: _digits(table, *key, largest), keys)
    room = 63 - len(table).bit_length()
    words = _packed(digits, room)

    def sort(bounds: tuple[int, int]) -> pa.Table:
        order = np.flatnonzero((words[0][0] >= bounds[0]) & (words[0][0] < bounds[1]))
        shift = len(order).bit_length()
        for word, width in reversed(words):
            if width > room:
                order = order[np.argsort(word[order], kind="stable")]
                continue
            places = word.take(order)
            places <<= shift
            places |= np.arange(len(order))
            places.sort()
            places &= (1 << shift) - 1
            order = order.take(places)
        return pa.table(
            {name: pc.take(column, order, boundscheck=False) for name, column in merged.items()}
        )

    sample = np.sort(words[0][0][:: len(table) // _SAMPLES + 1])
    pieces = min(workers.threads, len(table) // _PIECE_ROWS + 1)
    cuts = [0, *(sample[len(sample) * at // pieces] for at in range(1, pieces)), 2**63 - 1]
    return pa.concat_tables(workers.map(sort, pairwise(cuts)))


def _digits(table: pa.Table, name: str, descends: bool, largest: int) -> Digits:
    values = table[name].to_numpy()
    if name == "confidence":
        # Two ratios of counts up to n differ by at least 1 / n^2, so this keeps them apart.
        scale = 2 * largest**2
        values = values * scale if scale < 2**50 else values.view(np.int64)
    values = values.astype(np.int64)
    low, high = int(values.min()), int(values.max())
    if descends:
        np.subtract(high, values, out=values)
    else:
        values -= low
    return values, (high - low).bit_length()


def _packed(digits: list[Digits], room: int) -> list[Digits]:
    """Joins neighbours while they fit, from the first, whose word also splits the rows."""
    words = digits[:1]
    for values, width in digits[1:]:
        word, used = words[-1]
        if used + width > room:
            words.append((values, width))
        else:
            word <<= width
            word |= values
            words[-1] = word, used + width
    return words
