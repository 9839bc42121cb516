"""Count distribution: every shard counts all candidates in its own groups, and the counts add up.

Each pass is one job. It runs the one-machine kernel on each shard's persisted coded rows.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

import numpy as np

from minerule_sql.kernel.arrays import Array
from minerule_sql.kernel.counting.closures import intersect
from minerule_sql.kernel.counting.groups import Groups
from minerule_sql.kernel.counting.store import GroupStore, Items, TooManyPairsError
from minerule_sql.spark.batches import Batch
from minerule_sql.spark.frames import Pieces
from minerule_sql.spark.shard import ShardError
from minerule_sql.workers import Workers

Block = dict[str, Batch]  # a shard's coded `rows`, and any `runs`
Pairs = tuple[Array, Array]  # each pair as one key, and its count
Closures = tuple[Array, Array, Array]
T = TypeVar("T")
_FEW_ITEMS = 500  # their pairs are summed on the way to the driver, with no shuffle
_SHARD_PAIRS = 50_000_000  # at least so many may occur on a shard, frequent or not


@dataclass(frozen=True)
class Kernel:
    """The passes over one shard."""

    related: bool
    places: int
    last_code: int = 0

    def call(self, work: Callable[[Groups], T], blocks: Iterable[Block]) -> Iterator[T]:
        for block in blocks:
            with self._loaded(block) as groups:
                yield work(groups)

    @contextmanager
    def _loaded(self, block: Block) -> Iterator[Groups]:
        workers, rows = Workers(bytearray(1)), block["rows"].table
        with workers.resources:
            groups = Groups(workers, related=self.related)
            groups.load_rows([rows], places=self.places)
            if "runs" in block:
                groups.load_runs([block["runs"].table])
            groups.last_code = self.last_code
            yield groups


class ShardedGroups(GroupStore):
    """Its blocks lie on the shards."""

    def __init__(self, blocks: Pieces, kernel: Kernel) -> None:
        self._blocks = blocks
        self._kernel = kernel

    def restart(self) -> None:
        """No pass leaves anything behind."""

    def count_codes(self, last_code: int) -> Array:
        self._kernel = replace(self._kernel, last_code=last_code)
        return self._pass(partial(Groups.count_codes, last_code=last_code), _sum)

    def count_pairs(self, items: Items, is_live: Array, required: Array | None, most: int) -> Array:
        work, pieces = partial(_all_pairs, items, is_live, required, most), self._blocks.count
        if np.count_nonzero(is_live) <= _FEW_ITEMS:
            [pairs] = _frequent_pairs(items.min_counts, [self._pass(work, _summed_pairs)])
        else:
            with ExitStack() as scope:
                counted = self._blocks.map(partial(self._kernel.call, work), scope)
                split = counted.map(partial(_by_first_item, len(items), pieces), scope)
                kept = split.shuffle(pieces).map(partial(_frequent_pairs, items.min_counts), scope)
                pairs = kept.reduce(partial(_first_rows, most + 1))
        if len(pairs) > most:
            raise TooManyPairsError
        return pairs

    def count_itemsets(self, items: Items, itemsets: Array, required: Array | None) -> Array:
        work = partial(Groups.count_itemsets, items=items, itemsets=itemsets, required=required)
        return self._pass(work, _sum)

    def closures(self, items: Items, itemsets: Array) -> Closures:
        return self._pass(partial(Groups.closures, items=items, itemsets=itemsets), _common_items)

    def _pass(self, work: Callable[[Groups], T], merge: Callable[[T, T], T]) -> T:
        with ExitStack() as scope:
            merged: T = self._blocks.map(partial(self._kernel.call, work), scope).reduce(merge)
        return merged


def _sum(one: Array, other: Array) -> Array:
    return one + other


def _all_pairs(
    items: Items, is_live: Array, required: Array | None, most: int, groups: Groups
) -> Pairs:
    """A pair that is rare on one shard may be frequent in all."""
    unbounded = replace(items, min_counts=np.ones_like(items.min_counts))
    most = max(_SHARD_PAIRS, 5 * most)
    try:
        pairs = groups.count_pairs(unbounded, is_live, required, most)
    except TooManyPairsError:
        raise ShardError(
            f"Over {most:,} different pairs of frequent items occur on one shard.",
            "Raise the support or spark.minerule.shards, or leave out the largest groups. "
            "If the workers' memory allows, raise max_patterns.",
        ) from None
    return pairs[:, 0] * len(items) + pairs[:, 1], pairs[:, 2].astype(np.uint32)


def _by_first_item(items: int, count: int, counted: Iterable[Pairs]) -> Iterator[tuple[int, Pairs]]:
    """Splits a shard's pairs into so many numbered pieces."""
    for keys, counts in counted:
        pieces = (keys // items % count).astype(np.min_scalar_type(count))
        order = np.argsort(pieces, kind="stable")
        for piece, own in enumerate(np.split(order, np.cumsum(np.bincount(pieces))[:-1])):
            yield piece, (keys[own], counts[own])


def _summed_pairs(*counted: Pairs) -> Pairs:
    nothing = np.empty(0, np.int64), np.empty(0, np.uint32)
    keys, counts = map(np.concatenate, zip(nothing, *counted, strict=True))
    order = np.argsort(keys, kind="stable")  # which merges the runs that are already sorted
    keys = keys[order]
    starts = np.flatnonzero(np.diff(keys, prepend=-1))
    return keys[starts], np.add.reduceat(counts[order], starts, dtype=np.int64)


def _frequent_pairs(min_counts: Array, counted: Iterable[Pairs]) -> Iterator[Array]:
    """Takes all shards' counts of some pairs, and gives rows of (item, later item, count)."""
    keys, totals = _summed_pairs(*counted)
    first, second = np.divmod(keys, len(min_counts))
    kept = totals >= min_counts[first]
    yield np.column_stack((first[kept], second[kept], totals[kept]))


def _first_rows(count: int, *arrays: Array) -> Array:
    return np.concatenate(arrays)[:count]


def _common_items(one: Closures, other: Closures) -> Closures:
    """Every shard orders the same itemsets in the same way."""
    return one[0], *intersect(*one[1:], *other[1:])
