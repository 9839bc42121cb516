"""Takes the records of branch and bound a batch at a time, and keeps what can be in the answer.

DuckDB judges what the kernel cannot, and each record only once. The last of the best so far then
becomes a floor for the rest of the search.
"""

from dataclasses import replace
from functools import partial

from minerule_sql.binder.query import Output
from minerule_sql.engines import branch_and_bound
from minerule_sql.engines.branch_and_bound import BoundedSearch, Ranking
from minerule_sql.kernel.arrays import to_numpy
from minerule_sql.kernel.sets import dominance, records
from minerule_sql.kernel.sets.depth_first import Chunk
from minerule_sql.measures import MEASURES
from minerule_sql.options import MAX_PATTERNS
from minerule_sql.planner import criteria
from minerule_sql.planner.criteria import Key
from minerule_sql.planner.plan import Plan
from minerule_sql.rules import result
from minerule_sql.rules.filters import measures_read, passing
from minerule_sql.rules.generation import recount
from minerule_sql.rules.patterns import Patterns
from minerule_sql.runtime import limits
from minerule_sql.runtime.run import Run
from minerule_sql.sql_text import listed
from minerule_sql.steps import IN_KERNEL, Compute, Fetch, Read, Steps

_SMALL_BATCH, _LARGE_BATCH = 2**15, 2**19
# In the kernel's steps: what DuckDB takes for a batch, a record, and a member of a side's list.
_WORK_PER_BATCH, _WORK_PER_RECORD, _WORK_PER_MEMBER = 10**7, 100, 60
_WORK_PER_LINKED = 200
_WORK_PER_COSTLY = 3_000  # for each distinct tuple of counts
_MOST_TO_MEASURE = 650  # a record, so that as many as max_patterns fit within the limit on work


def find_in_batches(run: Run, plan: Plan) -> Steps[Patterns | None]:
    """None if the groups would not fit in memory."""
    ranked = yield from _ranking(plan)
    search = yield from branch_and_bound.start(run, plan, ranked)
    if not search:
        return None
    batches, kept = _Batches(run, plan, search, ranked), list[Chunk]()
    size, next_cut = _SMALL_BATCH if ranked and not search.raises_own_floor else _LARGE_BATCH, 0
    while True:
        # A first pause tells whether there is any answer, which a refusal's advice depends on.
        advance = partial(search.advance, size if kept or ranked else 1)
        try:
            new = yield Compute("search by branch and bound", IN_KERNEL, advance)
        except limits.LimitError as error:
            raise replace(error, has_answers=_count(kept) > 0) from None
        kept.append(new if search.is_exact else (yield from batches.passing(new)))
        if search.is_done:
            break
        if (ranked or plan.query.condensed == "nonredundant") and _count(kept) > next_cut:
            kept = [
                (yield from batches.best((yield from batches.nonredundant(records.join(kept)))))
            ]
            next_cut = 2 * _count(kept)
        if not plan.query.source.partition_keys:  # each one begins without a floor
            size = min(2 * size, _LARGE_BATCH)
        _guard(run, plan, kept, may_shrink=bool(next_cut))
    found = yield from batches.nonredundant(records.join(kept))
    return (yield from batches.patterns(found, _without_terms(plan)))


def _count(chunks: list[Chunk]) -> int:
    return sum(len(chunk.found) for chunk in chunks)


def _guard(run: Run, plan: Plan, kept: list[Chunk], *, may_shrink: bool) -> None:
    query, count, limit = plan.query, _count(kept), run.encoding.max_patterns
    what, members = f"{query.source.pattern}s", sum(len(chunk.members) for chunk in kept)
    if may_shrink or query.top or query.output.limit:
        if count > 2 * max(limit, MAX_PATTERNS):
            raise limits.too_many(run, f"The search must hold over {count:,} {what} to compare")
    elif count > limit:
        raise limits.too_many(run, f"There are over {limit:,} {what}", is_of_answer=True)
    size = 3 * sum(chunk.found.nbytes + chunk.members.nbytes for chunk in kept)  # with copies
    limits.guard_memory(run, f"The {count:,} {what} so far take", size)
    if members > records.MOST_MEMBERS // 2:
        raise limits.too_many(run, f"The {what} so far have {members:,} items")


def _without_terms(plan: Plan) -> Plan:
    output = plan.query.output
    sorted_by = output.aggregates, output.reads_lists
    aggregates, lists = sorted_by if output.order_by else ((), frozenset())
    plan = plan.with_output(terms=(), aggregates=aggregates, reads_lists=lists)
    return plan.with_query(thresholds=replace(plan.query.thresholds, level_supports={}))


def _ranking(plan: Plan) -> Steps[Ranking | None]:
    """TOP k, or else LIMIT, if a pattern that is past it once will always be."""
    query, output = plan.query, plan.query.output
    if query.top:
        top, order = query.top, result.ranking(plan)
    elif output.early_limit:
        top, order = yield from _limit_and_order(output)
        order += result.default_order(plan)
    else:
        return None
    keys = criteria.sort_keys(plan, order)
    # A rule that makes another redundant must not rank after it.
    is_monotone = all(one.is_monotone for one in keys) and ("body_size",) in (
        one.postfix for one in keys
    )
    if not top or (query.condensed == "nonredundant" and not is_monotone):
        return None
    is_by_counts = bool(query.top) or not (output.order_by and output.reads_body)
    return Ranking(top, keys, bool(query.top), is_by_counts)


def _limit_and_order(output: Output) -> Steps[tuple[int, list[Key]]]:
    """DuckDB's settings decide a direction that is not given, and the place of NULL."""
    probes = (
        f"list(x ORDER BY x {key.direction if key.column else ''})" for key in output.sort_keys
    )
    select = f"SELECT {listed(output.last_row or '', probes)} FROM unnest([0, 1, NULL]) t(x)"
    (limit, *orders), *_ = yield Fetch("read LIMIT and ORDER BY", select)
    keys = zip(output.sort_keys, orders, strict=True)
    order = [(key.column if own[0] is not None else "", own[0] == 1) for key, own in keys]
    return min(max(limit or 0, 0), 2**62), order


class _Batches:
    def __init__(self, run: Run, plan: Plan, search: BoundedSearch, ranked: Ranking | None) -> None:
        self._run, self._plan, self._search, self._ranked = run, plan, search, ranked

    def patterns(self, found: Chunk, plan: Plan) -> Steps[Patterns]:
        """Those that pass the plan's thresholds and terms, with their measures."""
        table, shown = plan.table("records"), []

        def show() -> object:
            itemsets, rows = self._search.show(found)
            shown.append(itemsets)
            return rows

        yield Compute("number the sides", IN_KERNEL, show, table)
        [itemsets] = shown
        itemsets.plan = plan
        patterns = Patterns(itemsets, f"SELECT * FROM {table}", len(found.found), is_partial=True)
        if _recounts(plan):
            patterns = yield from recount(self._run, patterns)
        return (yield from passing(patterns))

    def passing(self, found: Chunk) -> Steps[Chunk]:
        patterns = yield from self.patterns(found, self._plan)
        return (yield from self._chosen(found, "keep what passes", patterns.select, self._plan))

    def nonredundant(self, found: Chunk) -> Steps[Chunk]:
        if self._plan.query.condensed != "nonredundant":
            return found
        work = partial(dominance.nonredundant, found, self._run.workers, self._search.spend)
        self._search.spend(len(found.found) * _WORK_PER_RECORD)
        return records.take(found, (yield Compute("drop redundant rules", IN_KERNEL, work)))

    def best(self, found: Chunk) -> Steps[Chunk]:
        if not self._ranked:
            return found
        plan = _without_terms(self._plan)
        limit = None if plan.query.top else str(self._ranked.top)  # the user's waits for the end
        plan = plan.with_output(limit=limit)
        select = result.cut(plan, (yield from self.patterns(found, plan)).select)
        best = yield from self._chosen(found, "keep the best so far", select, plan)
        self._search.raise_floors(best)
        return best

    def _chosen(self, found: Chunk, label: str, select: str, plan: Plan) -> Steps[Chunk]:
        rows = yield Read(label, f"SELECT record FROM ({select})")
        kept = records.take(found, to_numpy(rows["record"]))
        # What is kept counts towards max_patterns, so only the rest is work without an end.
        share = 1 - len(kept.found) / max(len(found.found), 1)
        self._search.other_work += int(_work(plan, found) * share)
        return kept


def _recounts(plan: Plan) -> bool:
    """Whether a measure needs the count of a longer head, which the search does not have."""
    formulas = (MEASURES[name].sql for name in measures_read(plan))
    return plan.has_long_heads and any("head_count" in sql for sql in formulas)


def _work(plan: Plan, found: Chunk) -> int:
    output = plan.query.output
    work = _WORK_PER_BATCH + len(found.found) * _WORK_PER_RECORD
    if output.aggregates or output.reads_lists:
        work += len(found.members) * _WORK_PER_MEMBER
    if plan.query.source.item_links:  # each pairs the items of a rule's sides
        work += len(found.found) * _WORK_PER_LINKED
    measuring = len(found.found) * _MOST_TO_MEASURE
    if _recounts(plan):
        work += measuring
    elif any(MEASURES[name].costly for name in measures_read(plan)):
        work += min(records.distinct_counts(found) * _WORK_PER_COSTLY, measuring)
    return work
