"""The depth-first engine: pattern growth in the kernel, for groups that fit in memory."""

from functools import partial

import numpy as np
import pyarrow as pa

from minerule_sql.engines import constraints
from minerule_sql.engines.apriori.search import AfterLevel
from minerule_sql.engines.held import BYTES_PER_EDGE, HeldItemsets, shown_columns
from minerule_sql.errors import MineRuleError
from minerule_sql.kernel import depth_first, growth, trie
from minerule_sql.kernel.arrays import Array, to_numpy
from minerule_sql.kernel.groups import Groups
from minerule_sql.kernel.items import COLUMNS, by_id, is_listed, read_items
from minerule_sql.kernel.itemsets import condensed_sets
from minerule_sql.planner.plan import SLACK, Plan
from minerule_sql.runtime import limits
from minerule_sql.runtime.run import Run
from minerule_sql.sql_text import lines, listed, numbered
from minerule_sql.steps import IN_KERNEL, Compute, Read, Steps

_KINDS = {"generator": growth.GENERATORS, "closed": growth.CLOSED, "maximal": growth.MAXIMAL}
_BYTES_PER_OCCURRENCE = 16
_MOST_OCCURRENCES = 2**29  # the kernel finds a row by 32 bits
_SHARE_OF_MEMORY = 4
_VISITS_PER_PATTERN = 40  # most sets that a search for maximal ones visits are not maximal


def search_depth_first(
    run: Run, plan: Plan, after_level: AfterLevel | None, *, projected: bool
) -> Steps[HeldItemsets | None]:
    """None if the groups would not fit in memory."""
    select = (
        f"SELECT {listed(COLUMNS, 'rank, count', shown_columns(plan))} FROM {plan.table('items')}"
    )
    table = yield Read("hand the items to the kernel", select)
    if not _fits(run, int(to_numpy(table["count"]).sum())):
        return None
    search = _Search(run, plan, table, projected)
    yield from search.prepare()
    longest = plan.longest or len(table) + 1
    if search.kind >= growth.CLOSED:  # a closed set is told without its supersets
        longest = plan.pushed.sizes["body"].most or len(table) + 1
    reach = min(2, longest) if after_level else longest
    while True:
        found: HeldItemsets = yield Compute(
            "search depth first", IN_KERNEL, partial(search.to, reach)
        )
        if not after_level:
            return found
        # The support rises after each level, so each round goes one level deeper than the last.
        yield from found.publish()
        yield from after_level(list(found.sizes), found.sets())
        if not reach < search.next_size <= longest:
            return found
        reach = search.next_size
        select = f"SELECT part AS id, min_count FROM {plan.table('partitions')}"
        partitions = yield Read("hand the supports to the kernel", select)
        search.min_counts = by_id(partitions, "min_count", np.int64)[search.items.parts]


def _fits(run: Run, occurrences: int) -> bool:
    needed = occurrences * _BYTES_PER_OCCURRENCE
    is_short = (
        limits.shortage(run, needed * _SHARE_OF_MEMORY / 2) or occurrences > _MOST_OCCURRENCES
    )
    if is_short and run.strategy.is_forced:
        raise MineRuleError(
            f"The groups hold {occurrences:,} frequent items, too many to search depth first in "
            "the memory that is allowed.",
            run.span,
            'Leave out algorithm="depth_first", since Apriori takes input of any size.',
        )
    return not is_short


class _Search:
    def __init__(self, run: Run, plan: Plan, table: pa.Table, projected: bool) -> None:
        self._run, self._plan, self._table, self._projected = run, plan, table, projected
        self.items = read_items(table, frozenset(), linked=False)
        self.kind = _KINDS[str(plan.query.condensed)] if plan.condenses else growth.FREQUENT
        self.min_counts = self.items.min_counts
        self.next_size = 0  # the least size that the last search cut off, if any

    def prepare(self) -> Steps[None]:
        plan, items, groups, required = self._plan, self.items, self._run.groups, None
        assert isinstance(groups, Groups)
        if self._projected:
            select = f"SELECT id FROM {plan.table('required')}"
            required = is_listed((yield Read("hand the required items over", select)), items)
        self._is_live, self._constraints = yield from _read_constraints(
            plan, self._table, self.kind
        )

        def project() -> depth_first.FirstProjection:
            blocks = groups.item_lists(items, self._is_live, required)
            return depth_first.project_all(blocks, len(items), self._run.workers)

        self._first = yield Compute("list each item's groups", IN_KERNEL, project)

    def to(self, longest: int) -> HeldItemsets:
        """The itemsets of up to so many items."""
        run, table, workers = self._run, self._table, self._run.workers
        ranks = np.maximum(by_id(table, "rank", np.int32) - 1, 0)
        chunks, totals = depth_first.search(
            self._first,
            self.kind,
            longest,
            self.min_counts,
            ranks,
            self._constraints,
            workers,
            self._watch,
        )
        held = partial(HeldItemsets, run, self._plan, table, self.items, ranks, self._projected)
        self.next_size = totals.shortest_cut if totals.shortest_cut <= self._first.largest else 0
        if self.kind >= growth.CLOSED:
            sizes = np.trim_zeros(totals.of_size[1:], "b").tolist() or [0]
            return held(sizes, *condensed_sets(chunks, len(self.items), len(sizes), workers))
        counts = by_id(table, "count", np.int32)
        tree, is_cut = trie.expand(chunks, counts, longest, workers, self._guard)
        if is_cut or (longest == 1 and len(table) > 1):
            self.next_size = longest + 1
        sizes = [int(self._is_live.sum()), *np.diff(tree.levels)[2:].tolist()]
        return held(sizes, tree.counts, tree.roots, tree, self._is_live)

    def _watch(self, totals: depth_first.Totals) -> None:
        run, sizes = self._run, np.trim_zeros(totals.of_size[1:], "b").tolist()
        run.workers.report(f"depth first, {sum(sizes):,} itemsets")
        self._guard(sizes, "at least ")
        most = _VISITS_PER_PATTERN * max(run.encoding.max_patterns, 1_000_000)
        if self.kind == growth.MAXIMAL and totals.visited > most:
            raise limits.too_many(run, f"The search has looked at over {most:,} itemsets")

    def _guard(self, sizes: list[int], at_least: str = "") -> None:
        """Sizes only grow, so a refusal does not depend on when this is called."""
        run, plan, limit = self._run, self._plan, self._run.encoding.max_patterns
        kind = str(plan.query.condensed) if self.kind >= growth.CLOSED else "frequent"
        for k, size in enumerate(sizes, 1):
            limits.guard_level(run, k, size, kind, at_least)
        found = f"{at_least}{sum(sizes):,} {kind} itemsets"
        if sum(sizes) > limit and plan.keeps_all and not plan.query.is_rules:
            raise limits.too_many(run, f"Levels 1 to {len(sizes)} have {found}")
        subject = f"Level {len(sizes)} brings the search to {found}, which take"
        needed = limits.itemset_bytes(sizes)
        if self.kind == growth.GENERATORS:  # each is then compared with all its subsets
            needed += BYTES_PER_EDGE * sum(k * size for k, size in enumerate(sizes, 1))
        limits.guard_memory(run, subject, needed)


def _read_constraints(
    plan: Plan, items: pa.Table, kind: int
) -> Steps[tuple[Array, growth.Constraints]]:
    """Which items can be in an answer, and which of them together."""
    size, bounds, families = (
        len(items) + 1,
        constraints.sum_bounds(plan),
        len(constraints.exclusions(plan)),
    )
    counts = {"family": families, "variant": families, "total": len(bounds), "limit": len(bounds)}
    names = {name: numbered(name, count) for name, count in counts.items()}
    tests = ["count < group_count"] if kind == growth.GENERATORS else []
    if tests or bounds or families:
        allowed = constraints.allowed_items(plan, *tests)
        select = f"SELECT {listed('id', *names.values())} FROM ({allowed})"
        items = yield Read("hand the constraints to the kernel", select)

    def matrix(name: str, dtype: type) -> Array:
        columns = [by_id(items, column, dtype, size) for column in names[name]]
        return np.column_stack(columns) if columns else np.zeros((size, 0), dtype)

    ancestors = np.zeros((size, 0), np.int32)
    if constraints.has_ancestors(plan):
        pairs = yield Read("hand the ancestors to the kernel", _ancestors(plan))
        ids, places = to_numpy(pairs["id"]), to_numpy(pairs["place"])
        ancestors = np.zeros((size, places.max(initial=0)), np.int32)
        ancestors[ids, places - 1] = to_numpy(pairs["ancestor"])
    return by_id(items, "id", np.bool_, size), growth.Constraints(
        matrix("family", np.int32),
        matrix("variant", np.int32),
        ancestors,
        matrix("total", np.float64),
        np.array(
            [to_numpy(items[name]).max(initial=-np.inf) for name in names["limit"]], np.float64
        ),
        np.array([bound.spare for bound in bounds], np.float64),
        SLACK,
    )


def _ancestors(plan: Plan) -> str:
    items = plan.table("items")
    return lines(
        "SELECT own.id, above.id AS ancestor, row_number() OVER (PARTITION BY own.id) AS place",
        f"FROM {items} own JOIN {plan.table('ancestry')} a USING (label)",
        f"JOIN {items} above ON above.label = a.ancestor AND above.part = own.part",
    )
