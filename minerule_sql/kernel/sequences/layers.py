"""Short groups of the same few items, laid out so that one instruction looks at 64 of them.

It serves to count the groups of sequences without limits on time, where each event has one item.
An item's k-th *layer* has a byte for each group: the position of its k-th occurrence there. A
pattern's *bounds* are the latest position of its first item in each group, or 0 if it has none. So
an item can go before the pattern wherever its first layer is less than the bounds.
"""

from typing import NamedTuple

import numpy as np

from minerule_sql.kernel.arrays import Array
from minerule_sql.kernel.compiling import compiled, fused
from minerule_sql.kernel.instructions import VECTOR_BYTES, Pointer, advanced, pointer
from minerule_sql.kernel.sequences.events import Places, Side

ABSENT = 255
_MOST_BYTES_PER_PLACE = 32
_BYTES_PER_SCANNED = 1024  # by measurement: a pattern has fewer candidates than there are items


class Layers(NamedTuple):
    """Item i has the rows from `starts[i]` up to `starts[i + 1]`."""

    rows: Array
    starts: Array


NO_LAYERS = Layers(np.zeros((0, 0), np.uint8), np.zeros(0, np.int64))


def layers_of(groups: Array, side: Side, held: Places, min_count: int) -> Layers:
    """None at all, unless they are the quicker way. `groups` has the group of each event."""
    items, places = len(held.starts) - 1, len(side.items)
    frequent = np.count_nonzero(np.diff(held.starts))
    if side.has_sets or not places:
        return NO_LAYERS
    firsts = np.flatnonzero(np.diff(groups[side.events], prepend=-1, append=-1))
    sizes = np.diff(firsts)
    width = len(sizes) + -len(sizes) % VECTOR_BYTES
    room = _MOST_BYTES_PER_PLACE * places // width  # in rows
    is_sparse = width * frequent > _BYTES_PER_SCANNED * min_count * sizes.mean()
    if is_sparse or sizes.max() >= ABSENT:
        return NO_LAYERS
    depths = np.zeros(items + 1, np.int64)
    _fill(side.items, firsts, depths, NO_LAYERS.rows)
    starts = np.cumsum(depths) - depths
    if starts[-1] > room:
        return NO_LAYERS
    rows = np.full((starts[-1], width), ABSENT, np.uint8)
    _fill(side.items, firsts, starts, rows)
    return Layers(rows, starts)


@compiled
def _fill(items: Array, firsts: Array, starts: Array, rows: Array) -> None:
    """Without rows, it only leaves in `starts` how many each item needs."""
    repeats = np.zeros(len(starts), np.int64)
    for group in range(len(firsts) - 1):
        for place in range(firsts[group], firsts[group + 1]):
            item = items[place]
            if len(rows):
                rows[starts[item] + repeats[item], group] = place - firsts[group] + 1
            else:
                starts[item] = max(starts[item], repeats[item] + 1)
            repeats[item] += 1
        for place in range(firsts[group], firsts[group + 1]):
            repeats[items[place]] = 0


@fused
def first_layer(layers: Layers, item: int) -> Pointer:
    return advanced(pointer(layers.rows), pointer(layers.starts)[item] * layers.rows.shape[1])


@fused
def prepend(layers: Layers, item: int, bounds: Pointer, out: Pointer) -> int:
    """The bounds of a pattern with the item before it. It gives the number of layers."""
    layer, width = first_layer(layers, item), layers.rows.shape[1]
    count = pointer(layers.starts)[item + 1] - pointer(layers.starts)[item]
    for group in range(width):
        out[group] = layer[group] if layer[group] < bounds[group] else np.uint8(0)
    for _ in range(1, count):
        layer = advanced(layer, width)
        for group in range(width):
            out[group] = max(
                out[group], layer[group] if layer[group] < bounds[group] else np.uint8(0)
            )
    return int(count)
