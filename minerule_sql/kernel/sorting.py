"""Sorting and searching of short runs, inside compiled loops."""

from minerule_sql.kernel.compiling import inner
from minerule_sql.kernel.instructions import Pointer


@inner
def sort_tail(values: Pointer, in_order: int, size: int) -> None:
    """Sorts values of which the first are in order already: by insertion, or Shell's way."""
    gap = 1
    while gap * 12 < size - in_order:
        gap = 3 * gap + 1
    first = in_order if gap == 1 else 0
    while gap:
        for at in range(max(first, gap), size):
            value, to = values[at], at
            while to >= gap and values[to - gap] > value:
                values[to] = values[to - gap]
                to -= gap
            values[to] = value
        gap //= 3


@inner
def seek(items: Pointer, low: int, high: int, item: int) -> int:
    """The first of these ascending items that is no less. It is usually the first or second."""
    low += (low < high) & (items[low] < item)
    if low < high and items[low] < item:
        while low < high:
            middle = (low + high) >> 1
            low, high = (middle + 1, high) if items[middle] < item else (low, middle)
    return int(low)
