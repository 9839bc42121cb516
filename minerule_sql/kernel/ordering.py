"""Puts millions of rules in the default order, in half the time of DuckDB's general sort.

The keys are packed into words with each row's position, for NumPy's vectorised sort.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from minerule_sql.kernel.compiling import Array
from minerule_sql.workers import Workers

_PIECE_ROWS = 2**16  # packed at a time, in a core's cache; fewer are not worth a thread
_SAMPLES = 2**10
Key = tuple[str, bool]  # a column, and whether it descends


@dataclass(frozen=True)
class _Digits:
    """A key as whole numbers from 0 to `top`, in the key's order."""

    name: str
    descends: bool
    top: int
    scale: int = 0  # of a confidence

    def of(self, rows: pa.RecordBatch) -> Array:
        values = rows[self.name].to_numpy()
        if self.name == "confidence":
            values = values * self.scale if self.scale else values.view(np.int64)
        digits: Array = values.astype(np.int64)
        return self.top - digits if self.descends else digits


def sort_rules(
    table: pa.Table, keys: list[Key], kept: list[str], largest: int, workers: Workers
) -> pa.Table:
    """The `kept` columns in the order of the keys. No count is above `largest`."""
    if not len(table):
        return table.select(kept)
    room = 63 - len(table).bit_length()
    layout = _layout([_digits(table, *key, largest) for key in keys], room)
    words, columns = _packed(table, layout, kept, workers)

    def sort(bounds: tuple[int, int]) -> pa.Table:
        order = np.flatnonzero((words[0] >= bounds[0]) & (words[0] < bounds[1]))
        shift, positions = len(order).bit_length(), np.arange(len(order))
        for word, digits in zip(words[::-1], layout[::-1], strict=True):
            places = word.take(order)
            if _width(digits) > room:
                places = np.argsort(places, kind="stable")
            else:
                places <<= shift
                places |= positions
                places.sort()
                places &= (1 << shift) - 1
            order = order.take(places)
        return pa.table({n: pc.take(c, order, boundscheck=False) for n, c in columns.items()})

    sample = np.sort(words[0][:: len(table) // _SAMPLES + 1])
    pieces = min(workers.threads, len(table) // _PIECE_ROWS + 1)
    cuts = [0, *(sample[len(sample) * at // pieces] for at in range(1, pieces)), 2**63 - 1]
    return pa.concat_tables(workers.map(sort, pairwise(cuts)))


def _digits(table: pa.Table, name: str, descends: bool, largest: int) -> _Digits:
    if name != "confidence":
        return _Digits(name, descends, largest if name == "count" else pc.max(table[name]).as_py())
    # Two ratios of counts up to n differ by at least 1 / n^2, so this keeps them apart.
    if (scale := 2 * largest**2) < 2**50:
        return _Digits(name, descends, scale, scale)
    return _Digits(name, descends, int(np.float64(1).view(np.int64)))  # its bits are in order too


def _width(word: list[_Digits]) -> int:
    return sum(digits.top.bit_length() for digits in word)


def _layout(keys: list[_Digits], room: int) -> list[list[_Digits]]:
    """Neighbours share a word while they fit, from the first, whose word also splits the rows."""
    words = [keys[:1]]
    for digits in keys[1:]:
        if _width([*words[-1], digits]) > room:
            words.append([])
        words[-1].append(digits)
    return words


def _packed(
    table: pa.Table, layout: list[list[_Digits]], kept: list[str], workers: Workers
) -> tuple[list[Array], dict[str, pa.Array]]:
    """The words, and each kept column in one piece."""
    words = [np.empty(len(table), np.int64) for _ in layout]
    batches = table.to_batches(_PIECE_ROWS)
    starts = np.cumsum([0, *map(len, batches)])

    def pack(number: int) -> None:
        for word, (first, *later) in zip(words, layout, strict=True):
            packed = first.of(batches[number])
            for digits in later:
                packed <<= _width([digits])
                packed |= digits.of(batches[number])
            word[starts[number] : starts[number + 1]] = packed

    workers.map(pack, range(len(batches)))
    merged = workers.map(lambda name: table[name].combine_chunks(), kept)
    return words, dict(zip(kept, merged, strict=True))
