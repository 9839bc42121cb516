"""The depth-first engine: pattern growth in the kernel, for groups that fit in memory."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pyarrow as pa

from minerule_sql.engines import constraints
from minerule_sql.engines.apriori.search import AfterLevel
from minerule_sql.engines.held import BYTES_PER_EDGE, HeldItemsets, shown_columns
from minerule_sql.errors import MineRuleError
from minerule_sql.kernel.arrays import Array, to_numpy
from minerule_sql.kernel.counting.groups import Groups
from minerule_sql.kernel.counting.items import COLUMNS, by_id, is_listed, read_items
from minerule_sql.kernel.counting.store import Items
from minerule_sql.kernel.sets import depth_first, stack, trie
from minerule_sql.kernel.sets.branch_and_bound import Goal
from minerule_sql.kernel.sets.itemsets import Members, condensed_sets
from minerule_sql.planner.plan import SLACK, Plan
from minerule_sql.runtime import limits
from minerule_sql.runtime.run import Run
from minerule_sql.sql_text import lines, listed, numbered
from minerule_sql.steps import IN_KERNEL, Compute, Read, Steps
from minerule_sql.workers import Workers

_KINDS = {"generator": stack.GENERATORS, "closed": stack.CLOSED, "maximal": stack.MAXIMAL}
_BYTES_PER_OCCURRENCE = 16
_MOST_OCCURRENCES = 2**29  # the kernel finds a row by 32 bits
_SHARE_OF_MEMORY = 4


def search_depth_first(
    run: Run, plan: Plan, after_level: AfterLevel | None, *, projected: bool
) -> Steps[HeldItemsets | None]:
    """None if the groups would not fit in memory."""
    search = yield from project(run, plan, projected=projected)
    if not search:
        return None
    longest = search.longest
    reach = min(2, longest) if after_level else longest
    while True:
        found: HeldItemsets = yield Compute(
            "search depth first", IN_KERNEL, partial(search.itemsets, reach)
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


def project(
    run: Run, plan: Plan, *, projected: bool = False, needed: Array | None = None
) -> Steps["Projected | None"]:
    """Lists the groups of each frequent item, if they fit in memory.

    An item can be in an answer only if it is frequent beside those that are `needed`.
    """
    select = (
        f"SELECT {listed(COLUMNS, 'rank, count', shown_columns(plan))} FROM {plan.table('items')}"
    )
    table = yield Read("hand the items to the kernel", select)
    if not _fits(run, int(to_numpy(table["count"]).sum())):
        return None
    items, groups, required = read_items(table, frozenset(), linked=False), run.groups, None
    assert isinstance(groups, Groups)
    if projected:
        select = f"SELECT id FROM {plan.table('required')}"
        required = is_listed((yield Read("hand the required items over", select)), items)
    is_live, rules = yield from _read_constraints(plan, table, _kind(plan))

    def project_all() -> depth_first.FirstProjection:
        if needed is not None:
            blocks = groups.item_lists(items, is_live, needed)
            counts = sum(np.bincount(members, minlength=len(items)) for _, members in blocks)
            is_live[counts < items.min_counts] = False
            groups.restart()
        blocks = groups.item_lists(items, is_live, required)
        return depth_first.project_all(blocks, len(items), run.workers)

    first = yield Compute("list each item's groups", IN_KERNEL, project_all)
    return Projected(run, plan, table, items, is_live, rules, first, projected)


def _kind(plan: Plan) -> int:
    return _KINDS[str(plan.query.condensed)] if plan.condenses else stack.FREQUENT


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


class Projected:
    """The groups of each item, ready to be searched."""

    def __init__(
        self,
        run: Run,
        plan: Plan,
        table: pa.Table,
        items: Items,
        is_live: Array,
        rules: stack.Constraints,
        first: depth_first.FirstProjection,
        projected: bool,
    ) -> None:
        self._run, self._plan, self._projected = run, plan, projected
        self._is_live, self._constraints, self._first = is_live, rules, first
        self.table, self.items, self.kind = table, items, _kind(plan)
        self.ranks = np.maximum(by_id(table, "rank", np.int32) - 1, 0)
        self.counts, self.min_counts = by_id(table, "count", np.int32), items.min_counts
        self.occurrences = int(first.counts.sum())
        self.next_size = 0  # the least size that the last search cut off, if any
        self.longest = plan.longest or len(table) + 1
        if self.kind >= stack.CLOSED:  # a closed set is told without its supersets
            self.longest = plan.pushed.sizes["body"].most or len(table) + 1

    def start(
        self,
        longest: int,
        workers: Workers,
        watch: Callable[[depth_first.Totals], None],
        goal: Goal | None = None,
    ) -> depth_first.Search:
        kind, rules = stack.BOUNDED if goal else self.kind, self._constraints
        return depth_first.Search(
            self._first, kind, longest, self.min_counts, self.ranks, rules, workers, watch, goal
        )

    def held(
        self,
        sizes: list[int],
        counts: Array,
        roots: Array,
        sets: trie.Trie | Members,
        is_live: Array | None = None,
    ) -> HeldItemsets:
        return HeldItemsets(
            self._run,
            self._plan,
            self.table,
            self.items,
            self.ranks,
            self._projected,
            sizes,
            counts,
            roots,
            sets,
            is_live,
        )

    def itemsets(self, longest: int) -> HeldItemsets:
        """The itemsets of up to so many items."""
        workers = self._run.workers
        search = self.start(longest, workers, self._watch)
        chunks, totals = search.advance(), search.totals()
        self.next_size = totals.shortest_cut if totals.shortest_cut <= self._first.largest else 0
        if self.kind >= stack.CLOSED:
            sizes = np.trim_zeros(totals.of_size[1:], "b").tolist() or [0]
            return self.held(sizes, *condensed_sets(chunks, len(self.items), len(sizes), workers))
        tree, is_cut = trie.expand(chunks, self.counts, longest, workers, self._guard)
        if is_cut or (longest == 1 and len(self.table) > 1):
            self.next_size = longest + 1
        sizes = [int(self._is_live.sum()), *np.diff(tree.levels)[2:].tolist()]
        return self.held(sizes, tree.counts, tree.roots, tree, self._is_live)

    def _watch(self, totals: depth_first.Totals) -> None:
        run, sizes = self._run, np.trim_zeros(totals.of_size[1:], "b").tolist()
        run.workers.report(f"depth first, {sum(sizes):,} itemsets")
        self._guard(sizes, "at least ")
        if self.kind == stack.MAXIMAL:  # most of the sets that it visits are not kept
            limits.guard_work(run, totals.work, self.occurrences)

    def _guard(self, sizes: list[int], at_least: str = "") -> None:
        """Sizes only grow, so a refusal does not depend on when this is called."""
        run, plan, limit = self._run, self._plan, self._run.encoding.max_patterns
        kind = str(plan.query.condensed) if self.kind >= stack.CLOSED else "frequent"
        for k, size in enumerate(sizes, 1):
            limits.guard_level(run, k, size, kind, at_least)
        found = f"{at_least}{sum(sizes):,} {kind} itemsets"
        is_answer = plan.keeps_all and not plan.query.is_rules
        if sum(sizes) > (limit if is_answer else plan.most_held or sum(sizes)):
            raise limits.too_many(
                run, f"Levels 1 to {len(sizes)} have {found}", is_of_answer=is_answer
            )
        subject = f"Level {len(sizes)} brings the search to {found}, which take"
        needed = limits.itemset_bytes(sizes)
        if self.kind == stack.GENERATORS:  # each is then compared with all its subsets
            needed += BYTES_PER_EDGE * sum(k * size for k, size in enumerate(sizes, 1))
        limits.guard_memory(run, subject, needed)


def _read_constraints(
    plan: Plan, items: pa.Table, kind: int
) -> Steps[tuple[Array, stack.Constraints]]:
    """Which items can be in an answer, and which of them together."""
    size, bounds, families = (
        len(items) + 1,
        constraints.sum_bounds(plan),
        len(constraints.exclusions(plan)),
    )
    counts = {"family": families, "variant": families, "total": len(bounds), "limit": len(bounds)}
    names = {name: numbered(name, count) for name, count in counts.items()}
    tests = ["count < group_count"] if kind == stack.GENERATORS else []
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
    return by_id(items, "id", np.bool_, size), stack.Constraints(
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
