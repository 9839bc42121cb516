"""`change_p` and `change_q` for many patterns. rules/changes.py defines them, in SQL."""

from math import floor, log10

import numpy as np

from minerule_sql.kernel.arrays import Array
from minerule_sql.kernel.compiling import SCRAMBLE, compiled, index, inner
from minerule_sql.measures import LEAST_ROUNDED, P_DIGITS
from minerule_sql.workers import Workers

_TABLES_PER_TASK = 2**13
_SLOT_BITS = 12


def chances(tables: Array, parts: Array, workers: Workers) -> Array:
    """The p and the q of each row (a, b, c, d). They are NaN if a + b or c + d is 0."""
    p, q = values = np.full((2, len(tables)), np.nan)
    tasks = (slice(at, at + _TABLES_PER_TASK) for at in range(0, len(p), _TABLES_PER_TASK))
    workers.map(lambda task: _test(tables[task], p[task]), tasks)
    order = np.argsort(p)[: np.count_nonzero(p >= 0)]
    _adjust(p, parts, order, np.bincount(parts[order]), q)
    _round(values.ravel(), P_DIGITS, LEAST_ROUNDED)
    return values


@compiled
def _round(values: Array, digits: int, least: float) -> None:
    for at in range(len(values)):
        if values[at] > least:
            scale = 10.0 ** float(digits - 1 - floor(log10(values[at])))
            values[at] = floor(values[at] * scale + 0.5) / scale


@compiled
def _adjust(p: Array, parts: Array, order: Array, sizes: Array, q: Array) -> None:
    """Benjamini and Hochberg's method, within each part."""
    ranks, least = sizes.copy(), np.ones(len(sizes))
    for at in order[::-1]:
        part = parts[at]
        q[at] = least[part] = min(least[part], p[at] * sizes[part] / ranks[part])
        ranks[part] -= 1


@compiled
def _test(tables: Array, p: Array) -> None:
    """Dense data repeats its tables, so the last one with the same hash is tried first."""
    last = np.zeros(1 << _SLOT_BITS, np.int64)
    for row in range(len(tables)):
        a, b, c, d = tables[row]
        slot = index(((a * 1009 + b) * 1009 + c) * 1009 + d) * SCRAMBLE >> index(64 - _SLOT_BITS)
        seen, last[slot] = last[slot], row
        w, x, y, z = tables[seen]
        if seen < row and (a, b, c, d) == (w, x, y, z):
            p[row] = p[seen]
        elif a + b == 0 or c + d == 0:
            p[row] = np.nan
        else:
            p[row] = _chance(float(a), float(b), float(c), float(d))


@inner
def _chance(a: float, b: float, c: float, d: float) -> float:
    """Weighs the tables with these margins, each from its neighbour, outward from the likeliest."""
    shift = floor((a + b + 1) * (a + c + 1) / (a + b + c + d + 2)) - a
    if shift == 0:
        return 1.0
    if shift > 0:  # so that the given table lies above the likeliest
        a, b, c, d, shift = b, a, d, c, -shift
    a, b, c, d = a + shift, b - shift, c - shift, d + shift
    total = weight = 1e280  # far from 1, so that the least chances are not lost
    for step in range(1, int(-shift) + 1):
        weight *= (b - step + 1) * (c - step + 1) / ((a + step) * (d + step))
        total += weight
        if weight < 1e-60:
            return 0.0
    given, tails, step = weight * (1 + 1e-12), weight, int(-shift)
    while weight > 1e-17 * tails:
        step += 1
        weight *= (b - step + 1) * (c - step + 1) / ((a + step) * (d + step))
        total, tails = total + weight, tails + weight
    weight, step = 1e280, 0
    tails += weight * (weight <= given)
    while weight > 1e-17 * tails:
        step += 1
        weight *= (a - step + 1) * (d - step + 1) / ((b + step) * (c + step))
        total, tails = total + weight, tails + weight * (weight <= given)
    return min(tails / total, 1.0)
