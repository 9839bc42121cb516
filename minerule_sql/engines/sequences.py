"""The search for sequences and their rules, which runs in the kernel."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache, partial

import numpy as np
import pyarrow as pa

from minerule_sql.binder.query import Role
from minerule_sql.encode.events import EventEncoder
from minerule_sql.encode.times import Clock
from minerule_sql.engines.held import shown_columns
from minerule_sql.engines.itemsets import Itemsets
from minerule_sql.kernel.arrays import Array, to_arrow, to_numpy, to_table
from minerule_sql.kernel.counting.items import by_id
from minerule_sql.kernel.sequences import paths
from minerule_sql.kernel.sequences import stack as layout
from minerule_sql.kernel.sequences.events import Places, Side, places_by_item
from minerule_sql.kernel.sequences.layers import NO_LAYERS, layers_of
from minerule_sql.kernel.sequences.paths import Paths
from minerule_sql.kernel.sequences.search import Found, Progress, Search
from minerule_sql.kernel.sequences.stack import UNBOUNDED
from minerule_sql.planner.plan import Plan
from minerule_sql.runtime import limits
from minerule_sql.runtime.run import Run
from minerule_sql.sql_text import all_of, listed
from minerule_sql.steps import IN_KERNEL, Compute, Read, Steps

PLACE = 2**32 - 1  # a pattern's id is its size << 32 | its place in the order of the search
_BATCH = 2**19  # patterns, after which those that fail a filter are dropped
_PER_PATTERN, _PER_MEMBER = 110, 12  # bytes, by estimate
_MEMBERS_PER_PATTERN, _FREE_MEMBERS = 16, 2**23
_LEAST_STACK, _STACK_PER_ROW, _MOST_STACK = 2**28, 100, 2**32  # bytes, for one thread
_SAFE = {"confidence", "lift"}  # a rule that is certain passes these if any with its head does


@dataclass
class Sequences(Itemsets):
    """What a search gives. A rule has one id for both its sides."""

    found: Found = field(kw_only=True)
    items: pa.Table = field(kw_only=True)
    clock: Clock = field(kw_only=True)
    name: str = "sequences"  # of its work tables
    counts: dict[str, Array] = field(default_factory=dict)  # the columns of that table
    longest: int = 0  # the most items of any side that might have grown
    is_shown: bool = False  # DuckDB is to build the result's lists

    @property
    def select(self) -> str:
        gap = f"{self.clock.difference('gap')} AS median_gap"
        columns = listed("*", ["body_id AS head_id", gap] * self.plan.query.is_rules)
        return f"SELECT {columns} FROM {self.plan.table(self.name)}"

    @property
    def ids(self) -> Array:
        sizes = self.found.fields[:, layout.SIZE].astype(np.int64)
        return sizes << 32 | np.arange(len(sizes))

    def paths(self, role: Role) -> Paths:
        whole = self.found.paths()
        middles = whole.firsts + self.found.fields[:, layout.BODY_SIZE]
        return whole._replace(stops=middles) if role == "body" else whole._replace(firsts=middles)

    def sides(self, role: Role) -> str:
        """Each side's `id` and `items`. A body also has them in `steps`."""
        return self.plan.table(f"{self.name}_{role}")

    def publish(self) -> Steps[None]:
        query = self.plan.query
        read = {*query.output.reads_lists, *(one.role for one in query.output.aggregates)}
        for role in query.roles:
            if self.is_shown or role in read:
                table = partial(self._side_table, role)
                yield Compute(f"list each {role}'s items", IN_KERNEL, table, self.sides(role))

    def _side_table(self, role: Role) -> pa.Table:
        ids, steps, sides = paths.unfolded(self.paths(role))
        listed_by = partial(pa.ListArray.from_arrays, values=to_arrow(ids))
        nested = pa.ListArray.from_arrays(to_arrow(sides), listed_by(to_arrow(steps)))
        flat = listed_by(to_arrow(steps[sides]))
        return to_table({"id": self.ids, "items": flat, "steps": nested})


@dataclass(frozen=True)
class Scope:
    """What one search looks for."""

    min_counts: Array  # by partition
    tie_sizes: Array  # by partition: a pattern of more items needs more than that count
    allowed: dict[Role, Array]  # by item
    longest: dict[Role, int]
    confidence: float
    name: str = "sequences"  # of the work tables


# Is given what is held, and gives the ids of those that may yet be answers.
BatchFilter = Callable[[Sequences], Steps[Array]]


class SequenceEngine:
    scope: Scope  # the statement's own

    def __init__(self, run: Run, plan: Plan, encoder: EventEncoder) -> None:
        self._run, self._plan, self._encoder = run, plan, encoder
        self._by_group = plan.query.source.unit == "groups"
        self._work = 0
        self._kept: dict[Role, tuple[Array, Side, Places | None]] = {}

    def prepare(self) -> Steps[None]:
        plan, roles = self._plan, self._plan.query.roles
        tests = {f"may_be_{role}": _may_be(plan, role) for role in roles}
        tests["is_wanted"] = next((t for role, t in plan.pushed.needed if role == "head"), "true")
        if self._encoder.is_streamed and set(tests.values()) == {"true"}:
            self._items = table = self._encoder.items
        else:
            flags = (f"({test})::BOOLEAN AS {name}" for name, test in tests.items())
            columns = listed("id, code, part, min_count", shown_columns(plan), flags)
            select = f"SELECT {columns} FROM {plan.table('items')} ORDER BY id ASC"
            self._items = table = yield Read("hand the items to the kernel", select)
        if self._run.dry:
            return
        self._parts = by_id(table, "part", np.int64)
        min_counts = np.ones(self._parts.max() + 1, np.int64)
        min_counts[self._parts[1:]] = to_numpy(table["min_count"])
        self.scope = Scope(
            min_counts,
            np.full_like(min_counts, UNBOUNDED),
            {role: self._flags(f"may_be_{role}") for role in roles},
            {role: min(s.most or UNBOUNDED, UNBOUNDED) for role, s in plan.pushed.sizes.items()},
            plan.query.thresholds.confidence,
        )
        counts = yield Compute("count the items", IN_KERNEL, self._count_items)
        self._counts: dict[Role, Array] = {role: to_numpy(counts[role]) for role in roles}

    def _flags(self, name: str) -> Array:
        """By item. Without that column, all pass."""
        return by_id(self._items, name if name in self._items.column_names else "id", np.bool_)

    def has_items(self, role: Role) -> bool:
        return bool(self._encoder.item_of(role, self._items).any())

    def highest_counts(self) -> Array:
        """For each partition, a count that no pattern exceeds."""
        highest = np.zeros_like(self.scope.min_counts)
        np.maximum.at(highest, self._parts, np.max([*self._counts.values()], axis=0))
        return highest

    def _count_items(self) -> pa.Table:
        """The count of each item as a sequence, and as a head."""

        def count(role: Role) -> Array:
            item_of = self._encoder.item_of(role, self._items, self.scope.allowed[role])
            counts = self._encoder.log.counts(
                item_of, len(self._parts), by_group=self._by_group, followed=role == "head"
            )
            counts[0] = 0
            return counts

        roles = self._plan.query.roles
        return to_table(dict(zip(roles, self._run.workers.map(count, roles), strict=True)))

    def search(
        self, scope: Scope, batch_filter: BatchFilter | None = None, most: int = UNBOUNDED
    ) -> Steps[Sequences]:
        """With `batch_filter`, only what it keeps counts towards the limit on patterns."""
        most = min(most, self._run.encoding.max_patterns)
        search, room = cache(partial(self._start, scope)), min(_BATCH, most)

        def goes_on(progress: Progress) -> bool:
            self._watch(progress)
            if not batch_filter:
                self._guard(progress, most)
            return not batch_filter or _weight(progress) <= room

        label = "search backwards, depth first"
        while True:
            found = yield Compute(label, IN_KERNEL, lambda: search().run(goes_on))
            held = yield from self._counted(found, scope.name)
            if not batch_filter or (search().is_finished and _weight(search().progress) <= most):
                self._work += search().progress.work
                return replace(held, longest=search().longest)
            is_kept = np.zeros(len(found.gaps), np.bool_)
            is_kept[(yield from batch_filter(held)) & PLACE] = True
            search().keep(is_kept)
            self._guard(search().progress, most)
            room = min(max(_BATCH, 2 * _weight(search().progress)), most + min(_BATCH, most))

    def _guard(self, progress: Progress, most: int) -> None:
        if _weight(progress) > most:
            what = f"{self._plan.query.source.pattern}s"
            problem = f"There are over {most:,} {what}"
            if progress.patterns <= most:
                problem = f"The {what} are so long that they take the room of over {most:,}"
            raise limits.too_many(self._run, problem, is_of_answer=True)

    def _watch(self, progress: Progress) -> None:
        run, what = self._run, f"{self._plan.query.source.pattern}s"
        run.workers.report(f"depth first, {progress.patterns:,} {what}")
        limits.guard_work(run, self._work + progress.work, len(self._encoder.log.codes))
        guard_depth(run, progress, len(self._encoder.log.codes))
        needed = progress.patterns * _PER_PATTERN + progress.members * _PER_MEMBER
        subject = f"The search has reached {progress.patterns:,} {what}, and takes"
        limits.guard_memory(run, subject, needed + progress.stack_bytes)

    def _side(self, role: Role, is_kept: Array) -> tuple[Array, Side, Places | None]:
        if role not in self._kept or not np.array_equal(is_kept, self._kept[role][0]):
            self._kept.pop(role, None)
            side = self._encoder.log.side(self._encoder.item_of(role, self._items, is_kept))
            is_indexed = role == "body" or self.scope.longest["head"] > 1
            self._kept[role] = (
                is_kept,
                side,
                places_by_item(side, len(is_kept)) if is_indexed else None,
            )
        return self._kept[role]

    def _start(self, scope: Scope) -> Search:
        plan, query, min_counts = self._plan, self._plan.query, scope.min_counts[self._parts]
        is_kept = {
            role: allowed & (self._counts[role] >= min_counts)
            for role, allowed in scope.allowed.items()
        }
        is_root = is_kept["body"]
        if not self._by_group and scope.longest["body"] > 1:
            is_kept["body"] = scope.allowed["body"]  # many events may follow a rare item
        roles = query.roles
        if not plan.encoding.tagged and np.array_equal(is_kept["body"], is_kept[roles[-1]]):
            roles = ["body"]  # one copy stays in the cache
        sides = self._run.workers.map(lambda role: self._side(role, is_kept[role]), roles)
        self._kept[query.roles[-1]] = sides[-1]
        (_, body, places), (_, head, _) = sides[0], sides[-1]
        assert places
        least = {role: sizes.least for role, sizes in plan.pushed.sizes.items()}
        sizes = [n.get(role, 0) for role in ("body", "head") for n in (least, scope.longest)]
        only_confidence = not (plan.query.output.terms or query.thresholds.minimums.keys() - _SAFE)
        layers, timeline = NO_LAYERS, self._encoder.timeline
        if self._by_group and not (query.is_rules or timeline.gaps) and is_root.any():
            groups = self._encoder.log.events.groups
            layers = layers_of(groups, body, places, min_counts[is_root].min())
        task = layout.Task(
            self._encoder.log.events,
            body,
            head,
            places.places,
            np.array(sizes, np.int64),
            self._by_group,
            wants_gaps="median_gap" in (*query.output.measures, query.top_by),
            stops_at_certainty=bool(query.condensed and only_confidence and sizes[3] == 1),
            min_counts=min_counts,
            tie_sizes=scope.tie_sizes[self._parts],
            is_wanted_head=self._flags("is_wanted"),
            confidence=scope.confidence,
            layers=layers,
        )
        [roots] = is_root.nonzero()
        return Search(task, places, roots, self._counts["body"][roots], self._run.workers)

    def _counted(self, found: Found, name: str) -> Steps[Sequences]:
        """Shows DuckDB the patterns' counts."""
        plan, fields = self._plan, found.fields
        sizes = tuple(np.bincount(fields[:, layout.SIZE])[1:].tolist())
        items, clock = self._items, self._encoder.clock
        held = Sequences(plan, sizes, False, found=found, items=items, clock=clock, name=name)

        def counts() -> pa.Table:
            whole = found.paths()
            columns = held.counts
            columns |= {"body_id": held.ids, "count": fields[:, layout.COUNT].astype(np.int64)}
            columns["part"] = self._parts[whole.tokens[whole.firsts] & paths.ITEM]
            if plan.query.output.terms:
                columns["was_kept"] = fields[:, layout.NODE]  # see `Search.keep`
            if plan.query.is_rules:
                is_float = self._encoder.log.events.is_float
                columns["body_count"] = fields[:, layout.BODY_COUNT].astype(np.int64)
                columns["head_count"] = self._head_counts(held.paths("head"))
                columns["gap"] = found.gaps.view(np.float64) if is_float else found.gaps
            return to_table(columns)

        yield Compute("list the counts", IN_KERNEL, counts, plan.table(name))
        return held

    def _head_counts(self, heads: Paths) -> Array:
        _, side, places = self._kept["head"]
        if not places or self.scope.longest["head"] == 1:
            return (
                self._counts["head"].astype(np.int64).take(heads.tokens[heads.firsts] & paths.ITEM)
            )
        return paths.head_counts(heads, self._encoder.log.events, side, places, self._by_group)


def _may_be(plan: Plan, role: Role) -> str:
    """A test of the items. On a side of one item, the item that is needed is the only one."""
    pushed = plan.pushed
    tests = [f"({test}) IS NOT TRUE" for side, test in pushed.barred if side == role]
    if pushed.sizes[role].most == 1:
        tests += [f"({test})" for side, test in pushed.needed if side == role]
    return all_of(tests)


def _weight(progress: Progress) -> int:
    """The patterns held. Very long ones count as several, once they take much memory."""
    return max(progress.patterns, (progress.members - _FREE_MEMBERS) // _MEMBERS_PER_PATTERN)


def guard_depth(run: Run, progress: Progress, rows: int) -> None:
    """Each step of a pattern keeps the places at which it occurs, which may be all of them."""
    if progress.stack_bytes > min(_LEAST_STACK + _STACK_PER_ROW * rows, _MOST_STACK):
        problem = f"The {run.encoding.source.pattern}s grow too long for so many events."
        raise limits.LimitError(problem, "Or mine fewer events.")
