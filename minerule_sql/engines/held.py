"""The table of itemsets where the kernel holds it. DuckDB is shown only what its SQL reads."""

from functools import cached_property

import numpy as np
import pyarrow as pa

from minerule_sql.engines.item_links import linked_edges
from minerule_sql.engines.itemsets import Itemsets
from minerule_sql.kernel.arrays import Array, to_arrow, to_table
from minerule_sql.kernel.counting.store import Items
from minerule_sql.kernel.results.lists import list_column
from minerule_sql.kernel.results.ordering import Rows
from minerule_sql.kernel.sets import trie
from minerule_sql.kernel.sets.itemsets import Members
from minerule_sql.planner.plan import Plan
from minerule_sql.runtime import limits
from minerule_sql.runtime.run import Run
from minerule_sql.steps import IN_KERNEL, Compute, Steps

BYTES_PER_EDGE = 24
_PIECE_ROWS = 2**16


def shown_columns(plan: Plan) -> list[str]:
    """The columns of the items that the result's lists show."""
    source = plan.query.source
    values = (element.column for element in source.distinct_elements)
    return [*values, *dict.fromkeys(label.name for label in source.labels.values())]


class HeldItemsets(Itemsets):
    is_held = True

    def __init__(
        self,
        run: Run,
        plan: Plan,
        item_table: pa.Table,
        items: Items,
        ranks: Array,
        projected: bool,
        sizes: list[int],
        counts: Array,
        roots: Array,
        sets: trie.Trie | Members,
        is_live: Array | None = None,
    ) -> None:
        """`counts` and `roots` (first items) are by id. A trie has all items, live or not."""
        super().__init__(plan, tuple(sizes), projected)
        self.item_table, self.counts = item_table, counts
        self._run, self._items, self._ranks, self._roots, self._sets = (
            run,
            items,
            ranks,
            roots,
            sets,
        )
        self._singles = np.arange(1, sizes[0] + 1) if is_live is None else np.flatnonzero(is_live)
        # The first id of each size from 2, and the number of ids.
        self._levels = np.cumsum([sizes[0] + 1 if is_live is None else len(is_live), *sizes[1:]])
        self._is_published = False
        self._edges: list[Array] = []
        self._has_all_edges = False

    @cached_property
    def members(self) -> Members:
        sets = self._sets
        return (
            sets
            if isinstance(sets, Members)
            else trie.members(sets, self._ranks, self._run.workers)
        )

    def publish(self) -> Steps[None]:
        def table() -> pa.Table:
            ids = np.concatenate((self._singles, np.arange(*self._levels[[0, -1]])), dtype=np.int32)
            by_rank = to_arrow(np.argsort(self._ranks[1:]).astype(np.int32) + 1)
            return to_table(
                {
                    "id": ids,
                    "part": self._parts(self._roots[ids]),
                    "size": np.repeat(np.arange(1, self.depth + 1, dtype=np.int32), self.sizes),
                    "count": self.counts[ids].astype(np.int64),
                    "items": list_column(ids, self.members, by_rank, self._run.workers),
                }
            )

        if not self._is_published:
            yield Compute("list the itemsets", IN_KERNEL, table, self.plan.table("itemsets"))
            self._is_published = True

    def edges(self, *, confidence: float = 0.0, only_rules: bool = False) -> Steps[tuple[str, int]]:
        def find() -> None:
            self._edges = self._find_edges(confidence, only_rules=only_rules)

        if is_linked := only_rules and bool(self.plan.query.source.item_links):
            yield Compute("put each itemset beside its subsets", IN_KERNEL, find)
            pairs = slice(*self._levels[[0, min(1, self.depth - 1)]])
            self._edges = yield from linked_edges(
                self.plan, self._edges, self.members, pairs, self._ranks
            )

        def table() -> pa.Table:
            if not is_linked:
                find()
            pieces = (dict(zip(trie.EDGE_COLUMNS, piece, strict=True)) for piece in self._edges)
            return pa.concat_tables(map(to_table, pieces))

        name = self.plan.table("edges" if not only_rules else "rule_edges")
        if only_rules or not self._has_all_edges:
            yield Compute("put each itemset beside its subsets", IN_KERNEL, table, name)
            self._has_all_edges |= not only_rules
        counts = "count::BIGINT AS count, subset_count::BIGINT AS subset_count"
        rows = sum(piece.shape[1] for piece in self._edges)
        return f"(SELECT * REPLACE ({counts}) FROM {name})", rows

    def rule_rows(self) -> list[Rows]:
        """The last edges that were asked for, as rules."""
        return [
            Rows(subset, item, count, subset_count, self._parts(item))
            for _, item, subset, count, subset_count, _ in self._edges
        ]

    def set_rows(self) -> list[Rows]:
        """The itemsets, up to the greatest size that the statement asks for."""
        starts, most = self._levels, self.plan.pushed.sizes["body"].most
        first, stop = starts[0], starts[:most][-1]
        pieces: list[tuple[Array, Array | slice]] = [(self._singles, self._singles)]
        for low in range(first, stop, _PIECE_ROWS):
            high = min(low + _PIECE_ROWS, stop)
            pieces.append((np.arange(low, high, dtype=np.int32), slice(low, high)))
        zeros = np.zeros(max(_PIECE_ROWS, len(self._singles)), np.int32)
        return [
            Rows(
                ids.astype(np.int32, copy=False),
                zeros[: len(ids)],
                self.counts[at],
                self.counts[at],
                self._parts(self._roots[at]),
            )
            for ids, at in pieces
        ]

    def _find_edges(self, confidence: float, *, only_rules: bool) -> list[Array]:
        run, plan, limit = self._run, self.plan, self._run.encoding.max_patterns
        assert isinstance(self._sets, trie.Trie)
        is_head, shortest = self._items.sides.is_head, plan.pushed.fewest_items if only_rules else 2
        removable = is_head if only_rules and plan.encoding.tagged else np.ones_like(is_head)
        is_confident = confidence == plan.query.thresholds.confidence
        are_all_returned = only_rules and is_confident and plan.keeps_all and not self.projected

        def watch(edges: int) -> None:
            if are_all_returned and edges > limit:
                problem = f"Levels 2 to {self.depth} give over {limit:,} rules"
                raise limits.too_many(run, problem, is_of_answer=True)
            held = limits.itemset_bytes(self.sizes) + edges * BYTES_PER_EDGE
            limits.guard_memory(run, f"The {sum(self.sizes):,} itemsets and their rules take", held)

        return trie.edges(self._sets, shortest, removable, confidence, run.workers, watch)

    def _parts(self, items: Array) -> Array:
        if self.plan.query.source.partition_keys:
            return self._items.parts.take(items)
        return np.ones(len(items), np.int32)

    def _table(self) -> str:
        ascending = "list_sort(items, 'ASC') AS items"  # the kernel has them in the order of values
        return f"(SELECT * REPLACE ({ascending}) FROM {self.plan.table('itemsets')})"
