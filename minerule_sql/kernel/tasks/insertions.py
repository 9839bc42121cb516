"""What a rule list would gain from one more body, for every body and at every position."""

from typing import NamedTuple

import numpy as np

from minerule_sql.kernel.arrays import Array
from minerule_sql.kernel.compiling import ONE, compiled, index
from minerule_sql.kernel.instructions import bit_count
from minerule_sql.kernel.tasks.given import Lists


class Cells(NamedTuple):
    """A cell is the groups of one class that one position decides. It has words of its own."""

    position_starts: Array  # each position's first cell
    word_starts: Array
    classes: Array
    sizes: Array
    is_head: Array  # whether the body at that position may predict that class


@compiled
def item_bitmaps(
    holders: Lists, positions: Array, classes: Array, next_bits: Array, bits: Array
) -> None:
    """Gives each group the next bit of its cell, and sets that bit for each item that it holds."""
    bit_of = np.empty(len(classes), np.uint64)
    for group in range(len(classes)):
        bit_of[group] = next_bits[positions[group], classes[group]]
        next_bits[positions[group], classes[group]] += 1
    for item in range(len(bits)):
        for group in holders.values[holders.starts[item] : holders.starts[item + 1]]:
            bit = bit_of[index(group)]
            bits[item, bit >> index(6)] |= ONE << (bit & index(63))


@compiled
def best_insertions(
    tried: Array,
    bodies: Lists,
    heads: Lists,
    bits: Array,
    cells: Cells,
    by_purity: bool,
    gains: Array,
    places: Array,
) -> None:
    """Gives each tried body its best place, and its gain there.

    A position scores the groups that its best head gets right. By purity, it scores the sum of its
    classes' squared sizes over its own size, as a tree does under the Gini index.
    """
    positions, classes = len(cells.position_starts) - 1, cells.classes.max() + 1
    held = np.zeros(bits.shape[1], np.uint64)
    taken, is_head = np.zeros(classes, np.int64), np.zeros(classes, np.bool_)
    scores = np.zeros(positions)
    for at in range(-1, len(tried)):  # the first turn takes no group, and so scores the list itself
        body = tried[max(at, 0)]
        if at >= 0:
            first = bits[bodies.values[bodies.starts[body]]]
            for word in range(len(held)):
                held[word] = first[word]
            for member in range(bodies.starts[body] + 1, bodies.starts[body + 1]):
                row = bits[bodies.values[member]]
                for word in range(len(held)):
                    held[word] &= row[word]
        taken[:], is_head[:] = 0, False
        for member in range(heads.starts[body], heads.starts[body + 1]):
            is_head[heads.values[member]] = True
        size = squares = right = place = 0
        lost, best = 0.0, -np.inf
        for position in range(positions - 1, -1, -1):
            size_left = squares_left = right_left = 0
            for cell in range(cells.position_starts[position], cells.position_starts[position + 1]):
                count, own = 0, cells.classes[cell]
                for word in range(
                    index(cells.word_starts[cell]), index(cells.word_starts[cell + 1])
                ):
                    count += bit_count(held[word])
                left = cells.sizes[cell] - count
                size_left, squares_left = size_left + left, squares_left + left * left
                right_left = max(right_left, left * cells.is_head[cell])
                size, squares = size + count, squares + count * (2 * taken[own] + count)
                taken[own] += count
                right = max(right, taken[own] * is_head[own])
            score = squares_left / max(size_left, 1) if by_purity else right_left
            if at < 0:
                scores[position] = score
            lost += scores[position] - score
            gain = (squares / max(size, 1) if by_purity else right) - lost
            if gain > best:
                best, place = gain, position
        if at >= 0:
            gains[body], places[body] = best, place
