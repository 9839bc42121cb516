"""The depth-first engine where it holds only the patterns that can still be in the answer."""

from dataclasses import replace
from math import inf
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from minerule_sql.binder.query import Role, Sizes
from minerule_sql.engines.depth_first import Projected, project
from minerule_sql.engines.held import HeldItemsets
from minerule_sql.kernel.arrays import Array, to_table
from minerule_sql.kernel.counting.items import by_id
from minerule_sql.kernel.sets import pruning, ranking, records, stack
from minerule_sql.kernel.sets.branch_and_bound import Goal
from minerule_sql.kernel.sets.depth_first import Chunk, Totals
from minerule_sql.planner import criteria
from minerule_sql.planner.criteria import Criterion
from minerule_sql.planner.plan import Plan
from minerule_sql.runtime import limits
from minerule_sql.runtime.run import Run
from minerule_sql.sql_text import listed
from minerule_sql.steps import Read, Steps

_LARGEST_HEAP = 100_000
_PROBE_WORK, _SHORT_PROBE_WORK, _PROBE_RECORDS = 10**8, 10**9, 2**19
_COLUMNS = ("count", "group_count", "part")


class Ranking(NamedTuple):
    """Only the first so many patterns are wanted."""

    top: int
    keys: list[Criterion]
    is_by_partition: bool
    is_by_counts: bool  # of two patterns with the same counts and head, the shorter comes first


def start(run: Run, plan: Plan, ranked: Ranking | None) -> Steps["BoundedSearch | None"]:
    """None if the groups would not fit in memory."""
    marks = (f"{_marks(plan, role)} AS {role}_marks" for role in ("body", "head"))
    select = f"SELECT {listed('id', marks, _COLUMNS)} FROM {plan.table('items')}"
    table = yield Read("say what each side can hold", select)
    columns = ["body_marks", "head_marks", *_COLUMNS, "part"]
    items = np.column_stack([by_id(table, name, np.int64) for name in columns])
    projected = yield from project(run, plan, needed=_rarest_needed(plan, items))
    return BoundedSearch(run, plan, projected, items, ranked) if projected else None


def _marks(plan: Plan, role: Role) -> str:
    """An item's bit for each kind that a side needs, or 0 if that side cannot have it."""
    pushed = plan.pushed
    if role not in pushed.sizes:
        return "0"
    tests = [f"is_head = {role == 'head'}" if plan.encoding.tagged else "true"]
    tests += [f"({test}) IS NOT TRUE" for side, test in pushed.barred if side == role]
    bits = [str(pruning.ALLOWED)]
    for bit, (side, test) in enumerate(pushed.needed, 1):
        if side == role:
            bits.append(f"(({test}) IS TRUE)::BIGINT * {2**bit}")
            tests += [f"({test})"] * (pushed.sizes[role].most == 1)
    return f"CASE WHEN {' AND '.join(tests)} THEN {' + '.join(bits)} ELSE 0 END"


def _rarest_needed(plan: Plan, items: Array) -> Array | None:
    """Of the kinds of item that every answer has, the one that the fewest hold, if few do."""
    body, head = items[:, pruning.BODY_MARKS], items[:, pruning.HEAD_MARKS]
    kinds = [(body | head) >> bit & 1 > 0 for bit in range(1, len(plan.pushed.needed) + 1)]
    kinds += [body > 0, head > 0] if plan.query.is_rules else []
    counts = items[:, pruning.ITEM_COUNT]
    rarest = min(kinds, key=lambda kind: int(counts[kind].sum()), default=None)
    return rarest if rarest is not None and 2 * counts[rarest].sum() < counts.sum() else None


class BoundedSearch:
    def __init__(
        self, run: Run, plan: Plan, projected: Projected, items: Array, ranked: Ranking | None
    ) -> None:
        self._run, self._plan, self._projected, self._ranked = run, plan, projected, ranked
        self._is_condensed = projected.kind >= stack.CLOSED
        self.is_exact = criteria.is_exact(plan)
        self.other_work = 0  # the work that its records have caused elsewhere
        items[:, pruning.FLOOR] *= bool(ranked and ranked.is_by_partition)
        self._goal = self._new_goal(items)
        # A rule is sure to be nonredundant once its shorter ones are in, as on one thread.
        is_serial = ranked and plan.query.condensed == "nonredundant"
        workers = replace(run.workers, threads=1) if is_serial else run.workers
        goal = None if self._is_condensed else self._goal
        self._search = projected.start(projected.longest, workers, self._watch, goal)
        probes = self.raises_own_floor and not self._goal.needs.ranks_by_count
        self._probe_at = _PROBE_WORK if probes else inf

    def _new_goal(self, items: Array) -> Goal:
        plan, ranked, query = self._plan, self._ranked, self._plan.query
        body, head = plan.pushed.sizes["body"], plan.pushed.sizes.get("head", Sizes(0, 0))
        minimums, keys = criteria.minimums(plan), ranked.keys if ranked else []
        is_nonredundant = query.condensed == "nonredundant"
        # Twins pass or fail together, unless something else than the search looks at the body.
        most_idle = len(items)
        if not (query.thresholds.level_supports or (plan.other_terms and query.output.reads_body)):
            if is_nonredundant:
                most_idle = 0
            elif ranked and ranked.is_by_counts:  # p idle items make 2 ** p - 1 better twins
                most_idle = ranked.top.bit_length() - 1
        has_heap = ranked and keys and self.is_exact and not query.condensed
        needs = pruning.Requirements(
            marks=2 ** (len(plan.pushed.needed) + 1) - 1,
            least_body=min(body.least, len(items)),
            most_body=min(body.most or len(items), len(items)),
            least_head=min(head.least, len(items)),
            most_head=len(items) + 1 if head.most is None else min(head.most, len(items) + 1),
            confidence=float(query.thresholds.confidence),
            minimums=len(minimums),
            keys=len(keys),
            ranks_by_count=bool(keys) and (keys[0].postfix, keys[0].sign) == (("count",), 1),
            top=ranked.top if ranked and has_heap and ranked.top <= _LARGEST_HEAP else 0,
            most_idle=most_idle,
            drops_redundant=is_nonredundant
            and self.is_exact
            and head.most == 1
            and all(one.is_monotone for one in minimums),
        )
        floors = np.full((items[:, pruning.FLOOR].max() + 1, len(keys)), -inf)
        return Goal(needs, items, ranking.encode([*minimums, *keys]), floors)

    @property
    def is_done(self) -> bool:
        return self._search.is_done

    @property
    def raises_own_floor(self) -> bool:
        return self._goal.needs.top > 0

    def advance(self, enough: int) -> Chunk:
        if self._search.totals().work >= self._probe_at:
            self._probe_at = inf
            self._probe()
        chunks = self._search.advance(enough, self._probe_at)
        found = records.join([records.as_rules(chunk) for chunk in chunks])
        if self._is_condensed and self._goal.needs.least_body > 1:
            is_long = found.found[:, stack.CHILDREN] >= self._goal.needs.least_body
            return records.take(found, np.flatnonzero(is_long))
        return found

    def _probe(self) -> None:
        """A long search may be deep among poor patterns. Brief ones find it a higher floor.

        Good answers tend to be short, or frequent, so those are tried by themselves.
        """
        goal, min_counts = self._goal, self._projected.min_counts
        least = goal.items[:, pruning.GROUP_COUNT] // 2
        while (least > min_counts).any() and self._search_briefly(goal, least, _PROBE_WORK):
            least = least // 2
        if goal.needs.least_body < goal.needs.most_body:
            shortest = goal.needs._replace(most_body=goal.needs.least_body)
            self._search_briefly(goal._replace(needs=shortest), min_counts, _SHORT_PROBE_WORK)
        self._search.empty_heaps()

    def _search_briefly(self, goal: Goal, min_counts: Array, most_work: int) -> bool:
        """Whether it came to its end. What it found until then is a floor all the same."""
        projected, workers = self._projected, self._run.workers
        search = projected.start(projected.longest, workers, lambda _: None, goal)
        search.raise_support(min_counts)
        self.raise_floors(records.join(search.advance(_PROBE_RECORDS, most_work)))
        self.other_work += search.totals().work
        return search.is_done

    def show(self, found: Chunk) -> tuple[HeldItemsets, pa.Table]:
        """The sides as itemsets, and a row of ids and counts for each record."""
        projected, rows = self._projected, found.found
        sides = records.number_sides(
            found, projected.ranks, projected.counts, descending=not self._is_condensed
        )
        columns = {
            "record": np.arange(len(rows), dtype=np.int32),
            "part": projected.items.parts[rows[:, stack.ITEM]],
            "body_id": sides.body_ids,
            "count": rows[:, stack.SUPPORT].astype(np.int64),
        }
        if self._plan.query.is_rules:
            columns["head_id"] = sides.head_ids
            columns["body_count"] = rows[:, stack.BODY_COUNT].astype(np.int64)
            columns["head_count"] = sides.counts[sides.head_ids].astype(np.int64)
        sizes = [*sides.sizes, 0]  # a rule is longer than its sides
        return projected.held(sizes, sides.counts, sides.roots, sides.members), to_table(columns)

    def raise_floors(self, best: Chunk) -> None:
        """Takes any patterns that pass."""
        goal, rows = self._goal, best.found
        if not self._ranked or not goal.floors.size or not len(rows):
            return
        about, heads = (
            goal.items[rows[:, stack.ITEM]],
            rows[:, stack.HEAD] * (rows[:, stack.HEAD_SIZE] == 1),
        )
        variables = np.full((len(rows), ranking.SCRATCH), -inf)  # any serial wins a tie
        variables[:, : ranking.BODY_SERIAL] = np.column_stack(
            (
                rows[:, stack.SUPPORT],
                rows[:, stack.BODY_COUNT],
                goal.items[heads, pruning.ITEM_COUNT],
                about[:, pruning.GROUP_COUNT],
                about[:, pruning.PARTITION],
                rows[:, stack.CHILDREN],
            )
        )
        keys, scopes = (
            ranking.keys_of(goal.criteria, goal.needs.minimums, variables),
            about[:, pruning.FLOOR],
        )
        order = np.lexsort((*keys.T[::-1], scopes))
        scopes, starts, counts = np.unique(scopes[order], return_index=True, return_counts=True)
        is_full = counts >= self._ranked.top
        lasts = keys[order[(starts + counts - self._ranked.top)[is_full]]]
        for scope, last in zip(scopes[is_full], lasts.tolist(), strict=True):
            goal.floors[scope] = max(last, goal.floors[scope].tolist())
        if self._plan.query.condensed == "closed" and goal.needs.ranks_by_count:
            least = goal.floors[goal.items[:, pruning.FLOOR], 0].clip(0)
            self._search.raise_support(least.astype(np.int64))

    def spend(self, work: int) -> None:
        self.other_work += work
        self._watch(self._search.totals())

    def _watch(self, totals: Totals) -> None:
        self._run.workers.report(f"depth first, {totals.work // 10**6:,} million steps")
        limits.guard_work(self._run, totals.work + self.other_work, self._projected.occurrences)
