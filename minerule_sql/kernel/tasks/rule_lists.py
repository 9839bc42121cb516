"""Chooses an ordered list of rules, in which the first that matches decides a group's class.

A list is held as its bodies. Each predicts, of the heads that it has a rule for, the commonest
among the groups that it decides. The default comes after them, and may predict any class.
"""

from functools import cache, lru_cache
from math import log2, sqrt
from typing import NamedTuple

import numpy as np

from minerule_sql.kernel.arrays import Array
from minerule_sql.kernel.tasks.given import Lists
from minerule_sql.kernel.tasks.insertions import Cells, best_insertions, item_bitmaps
from minerule_sql.workers import Workers

# A count of errors varies by about its square root, and a rule must remove this share of that.
_PRICE = 0.18
_MOST_SWAPS = 40
_REMEMBERED = 8  # outcomes; a list is compared with one neighbour after another
_WORDS_PER_TASK = 2**21


class Decision(NamedTuple):
    body: int  # -1 for the default
    head: int
    covered: int
    correct: int
    holders: int  # of the rule, and of its body, wherever they are decided
    body_holders: int


class _Outcome(NamedTuple):
    """What a list does with the groups."""

    first: Array  # for each group, the first position that matches it
    second: Array  # and the next
    table: Array  # by position and class, the groups that are decided there
    is_head: Array  # by the same, whether that may be predicted
    heads: Array  # by position
    errors: int


class RuleLists:
    """`holders` lists each item's groups, and `heads` each body's classes. Ties go to the first."""

    def __init__(
        self, holders: Lists, classes: Array, bodies: Lists, heads: Lists, workers: Workers
    ) -> None:
        self._holders, self._classes, self._bodies, self._heads = holders, classes, bodies, heads
        self._workers = workers
        self._width = int(classes.max()) + 1
        self._groups_of, self._longer = cache(self._find_groups), cache(self._find_longer)
        self._recent = lru_cache(_REMEMBERED)(self._find_outcome)

    def choose(self, most: int) -> list[Decision]:
        """Starts twice, since counting errors misses a rule that only pays beside a later one."""

        def start(by_purity: bool) -> list[int]:
            return self._improved(self._grown([], most, by_purity=by_purity), most)

        one, other = self._workers.map(start, (False, True))
        listed = other if self._is_better(other, one) else one
        outcome, decisions = self._outcome(listed), []
        for body, head, row in zip([*listed, -1], outcome.heads, outcome.table, strict=True):
            held = self._classes[self._groups_of(body)] if body >= 0 else self._classes
            decisions.append(
                Decision(body, head, row.sum(), row[head], (held == head).sum(), len(held))
            )
        return decisions

    def _grown(self, listed: list[int], most: int, *, by_purity: bool = False) -> list[int]:
        while len(listed) < most and (longer := self._with_best(listed, by_purity=by_purity)):
            listed = longer
        return listed

    def _improved(self, listed: list[int], most: int) -> list[int]:
        """Tries to exchange each rule for a better one, the least useful first."""
        listed, tried = self._grown(self._pruned(listed), most), set()
        for _ in range(_MOST_SWAPS):
            weakest = next((body for body in self._by_use(listed) if body not in tried), None)
            if weakest is None:
                break
            tried.add(weakest)
            other = self._with_best([body for body in listed if body != weakest])
            if other and self._is_better(other, listed):
                listed, tried = self._grown(self._pruned(other), most), set(other) - set(listed)
        return listed

    def _pruned(self, listed: list[int]) -> list[int]:
        while listed:
            weakest = self._by_use(listed)[0]
            rest = [body for body in listed if body != weakest]
            if self._is_better(listed, rest):
                break
            listed = rest
        return listed

    def _by_use(self, listed: list[int]) -> list[int]:
        """The bodies, by the errors that would be added if the next match decided their groups."""
        first, second, _, _, heads, _ = self._outcome(listed)
        lost = (heads[first] == self._classes).astype(np.int8) - (heads[second] == self._classes)
        losses = np.bincount(first, lost, len(listed) + 1)[:-1]
        return [listed[at] for at in np.argsort(losses, kind="stable")]

    def _with_best(self, listed: list[int], *, by_purity: bool = False) -> list[int] | None:
        return self._longer(tuple(listed), by_purity)

    def _find_longer(self, listed: tuple[int, ...], by_purity: bool) -> list[int] | None:
        """Inserts the body that gains most, where it gains most, if that is worth its price."""
        count, outcome = self._bodies.number, self._recent(listed)
        if not count:
            return None
        cells, bits = self._laid_out(outcome)
        gains, places = np.empty(count), np.empty(count, np.int64)

        def score(tried: Array) -> None:
            best_insertions(tried, self._bodies, self._heads, bits, cells, by_purity, gains, places)

        tasks = min(count, 1 + count * bits.shape[1] // _WORDS_PER_TASK)
        self._workers.map(score, np.array_split(np.arange(count), tasks))
        gains[list(listed)] = 0
        best = int(gains.argmax())
        if not outcome.errors or gains[best] <= self._price(outcome.errors):
            return None
        return [*listed[: places[best]], best, *listed[places[best] :]]

    def _laid_out(self, outcome: _Outcome) -> tuple[Cells, Array]:
        """Each item's groups as bits, in an order that keeps each cell's groups together."""
        positions, classes = np.nonzero(outcome.table)
        sizes = outcome.table[positions, classes]
        word_starts = np.concatenate(([0], np.cumsum((sizes + 63) // 64)))
        next_bits = np.zeros_like(outcome.table)
        next_bits[positions, classes] = 64 * word_starts[:-1]
        bits = np.zeros((self._holders.number, word_starts[-1]), np.uint64)
        item_bitmaps(self._holders, outcome.first, self._classes, next_bits, bits)
        starts = np.searchsorted(positions, np.arange(len(outcome.table) + 1))
        is_head = outcome.is_head[positions, classes]
        return Cells(starts, word_starts, classes.copy(), sizes, is_head), bits

    def _price(self, errors: int) -> float:
        """The errors that one more rule must remove. A rule for a whole class always pays."""
        by_chance = sqrt(errors * log2(self._width))
        return min(_PRICE * by_chance, errors / (2 * self._width))

    def _is_better(self, one: list[int], other: list[int]) -> bool:
        errors, others = self._outcome(one).errors, self._outcome(other).errors
        return others - errors > self._price(max(errors, others)) * (len(one) - len(other))

    def _outcome(self, listed: list[int]) -> _Outcome:
        return self._recent(tuple(listed))

    def _find_outcome(self, listed: tuple[int, ...]) -> _Outcome:
        self._workers.check()
        first, second = np.full((2, len(self._classes)), len(listed), np.int32)
        is_head = np.zeros((len(listed) + 1, self._width), np.bool_)
        is_head[-1] = True
        for position, body in reversed(list(enumerate(listed))):
            groups = self._groups_of(body)
            second[groups], first[groups] = first[groups], position
            is_head[position, self._heads.at(body)] = True
        cells = first * np.int64(self._width) + self._classes
        table = np.bincount(cells, minlength=is_head.size).reshape(is_head.shape)
        right = np.where(is_head, table, -1)
        errors = len(first) - int(right.max(1).sum())
        return _Outcome(first, second, table, is_head, right.argmax(1), errors)

    def _find_groups(self, body: int) -> Array:
        items = self._bodies.at(body)
        held = np.bincount(np.concatenate([self._holders.at(item) for item in items]))
        return np.flatnonzero(held == len(items))
