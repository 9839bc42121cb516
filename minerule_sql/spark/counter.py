"""Count distribution: every shard counts all candidates in its own groups, and the counts add up.

Each pass is one job. It runs the one-machine kernel on each shard's persisted coded rows.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any, cast

import numpy as np

from minerule_sql.kernel.arrays import Array
from minerule_sql.kernel.closures import intersect
from minerule_sql.kernel.groups import Groups
from minerule_sql.kernel.store import Items, TooManyPairsError
from minerule_sql.spark.batches import Batch
from minerule_sql.spark.frames import Pieces
from minerule_sql.spark.shard import Script, ShardError
from minerule_sql.workers import Workers

Block = dict[str, Batch]  # a shard's coded `rows`, and any `runs`
Closures = tuple[Array, Array, Array]
_SHARD_PAIRS = 50_000_000  # at least so many may occur on a shard, frequent or not


@dataclass(frozen=True)
class Kernel:
    """The passes over one shard."""

    related: bool
    last_code: int = 0
    places: int = 0

    def call(self, method: Callable[..., Any], arguments: Any, blocks: Iterable[Block]) -> Any:
        for block in blocks:
            with self._loaded(block) as groups:
                yield method(groups, *arguments)

    def deal_pairs(
        self,
        arguments: tuple[Items, Array, Array | None],
        most: int,
        count: int,
        blocks: Iterable[Block],
    ) -> Iterator[tuple[int, tuple[Array, Array]]]:
        """Gives (piece, (keys, counts)). A pair that is rare here may be frequent in all."""
        items, is_live, required = arguments
        unbounded = replace(items, min_counts=np.ones_like(items.min_counts))
        most = max(_SHARD_PAIRS, 5 * most)
        try:
            [pairs] = self.call(Groups.count_pairs, (unbounded, is_live, required, most), blocks)
        except TooManyPairsError:
            raise ShardError(
                f"Over {most:,} different pairs of frequent items occur on one shard.",
                "Raise the support or spark.minerule.shards, or leave out the largest groups. "
                "If the workers' memory allows, raise max_patterns.",
            ) from None
        keys, counts = pairs[:, 0] * len(items) + pairs[:, 1], pairs[:, 2].astype(np.uint32)
        pieces = (pairs[:, 0] % count).astype(np.min_scalar_type(count))
        order = np.argsort(pieces, kind="stable")
        for piece, own in enumerate(np.split(order, np.cumsum(np.bincount(pieces))[:-1])):
            yield piece, (keys[own], counts[own])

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


class ShardedGroups:
    """Has the methods of `Groups`. In place of rows, it loads the scripts that give them."""

    def __init__(self, source: Pieces, kernel: Kernel, scope: ExitStack) -> None:
        self._source = source
        self._kernel = kernel
        self._scripts: dict[str, Script] = {}
        self._blocks: Pieces | None = None
        self._scope = scope

    def load_rows(self, script: Any, *, places: int) -> None:
        self._kernel = replace(self._kernel, places=places)
        self._load("rows", script)

    def load_runs(self, script: Any) -> None:
        self._load("runs", script)

    def restart(self) -> None:
        """No pass leaves anything behind."""

    def count_codes(self, last_code: int) -> Array:
        self._kernel = replace(self._kernel, last_code=last_code)
        return cast(Array, self._pass(Groups.count_codes, (last_code,), np.add))

    def count_pairs(self, items: Items, is_live: Array, required: Array | None, most: int) -> Array:
        blocks = self._encoded()
        deal = partial(self._kernel.deal_pairs, (items, is_live, required), most, blocks.count)
        with ExitStack() as scope:
            dealt = blocks.map(deal, scope).shuffle(blocks.count)
            summed = dealt.map(partial(_frequent_pairs, items.min_counts), scope)
            pairs: Array = summed.reduce(partial(_first_rows, most + 1))
        if len(pairs) > most:
            raise TooManyPairsError
        return pairs

    def count_itemsets(self, *arguments: Any) -> Array:
        return cast(Array, self._pass(Groups.count_itemsets, arguments, np.add))

    def closures(self, *arguments: Any) -> Closures:
        return cast(Closures, self._pass(Groups.closures, arguments, _common_items))

    def _load(self, name: str, script: Script) -> None:
        [select] = script.queries.values()
        self._scripts[name] = replace(script, queries={name: select})

    def _encoded(self) -> Pieces:
        """Made for the first pass, by which time everything has been loaded."""
        if self._blocks is None:
            script, scope = reduce(Script.beside, self._scripts.values()), self._scope
            self._blocks = self._source.map(script, scope).persist(scope)
        return self._blocks

    def _pass(self, method: Callable[..., Any], arguments: Any, merge: Callable[..., Any]) -> Any:
        blocks = self._encoded()
        with ExitStack() as scope:
            return blocks.map(partial(self._kernel.call, method, arguments), scope).reduce(merge)


def _frequent_pairs(min_counts: Array, dealt: Iterable[tuple[Array, Array]]) -> Iterator[Array]:
    """Sums one piece of the pairs over all shards: rows of (item, later item, count)."""
    nothing = np.empty(0, np.int64), np.empty(0, np.uint32)
    keys, counts = map(np.concatenate, zip(nothing, *dealt, strict=True))
    order = np.argsort(keys, kind="stable")  # which merges the runs that are already sorted
    keys = keys[order]
    starts = np.flatnonzero(np.diff(keys, prepend=-1))
    totals = np.add.reduceat(counts[order], starts, dtype=np.int64)
    first, second = np.divmod(keys[starts], len(min_counts))
    kept = totals >= min_counts[first]
    yield np.column_stack((first[kept], second[kept], totals[kept]))


def _first_rows(count: int, *arrays: Array) -> Array:
    return np.concatenate(arrays)[:count]


def _common_items(one: Closures, other: Closures) -> Closures:
    """Every shard orders the same itemsets in the same way."""
    return one[0], *intersect(*one[1:], *other[1:])
