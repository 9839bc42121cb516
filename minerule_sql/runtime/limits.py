"""Refuses a blow-up before it is built, and says what caused it. Nothing is ever truncated."""

from typing import NoReturn

from minerule_sql.diagnostics import diagnosis
from minerule_sql.diagnostics.notes import thin_partitions
from minerule_sql.engines.apriori import levels
from minerule_sql.errors import MineRuleError
from minerule_sql.measures import MEASURES
from minerule_sql.planner.plan import Plan
from minerule_sql.quoting import literal
from minerule_sql.runtime.gathering import fetch_gathered, gathered
from minerule_sql.runtime.run import Run
from minerule_sql.sql_text import union
from minerule_sql.steps import PIECES, Count, Fetch, Steps

# Pairs of clusters or rows are narrow and may spill, so they get more room than patterns do.
_ROWS_PER_PATTERN = 10
_PAIRS_PER_PATTERN = 60  # they are stored as bits
_PAIRS_PER_ROW = 50
_LARGE_GROUP = 20


def refuse(run: Run, problem: str, ways_out: str | None = None) -> Steps[NoReturn]:
    problem = f"{problem}, past the limit of max_patterns = {run.encoding.max_patterns:,}."
    raise (yield from refusal(run, problem, "If memory allows, raise max_patterns.", ways_out))


def refusal(
    run: Run, problem: str, last_resort: str, ways_out: str | None = None
) -> Steps[MineRuleError]:
    ways_out = ways_out or (
        "Raise the support, cap a cardinality (1..3 item AS BODY), ask for TOP k, or mine CLOSED "
        "ITEMSETS."
    )
    causes = yield from _causes(run)
    return MineRuleError(" ".join([problem, *causes]), run.span, f"{ways_out} {last_resort}")


def _causes(run: Run) -> Steps[list[str]]:
    encoding, causes = run.encoding, []
    for count, names in (yield Fetch("look for a cause", diagnosis.ubiquitous_items(encoding))):
        causes.append(f"{count:,} items are in nearly every group: {', '.join(names)}.")
    for size, least in (yield from _largest_group(run)):
        if size >= _LARGE_GROUP:
            enough = "one group" if least == 1 else f"{least:,} groups"
            causes.append(
                f"The largest group has {size:,} items, and {enough} can meet the support."
            )
    return causes + (yield from thin_partitions(encoding))


def _largest_group(run: Run) -> Steps[list[tuple[int, int]]]:
    """Its size, and its partition's min_count."""
    encoding, label = run.encoding, "look for a cause"
    if run.source_facts:
        [(least,)] = yield Fetch(label, f"SELECT min_count FROM {encoding.table('partitions')}")
        return [(run.source_facts.largest_group, least)]
    select, merge = diagnosis.largest_group(encoding), diagnosis.largest(PIECES)
    return (yield from fetch_gathered(encoding, label, select, merge))


def guard_rules(run: Run, at_most: int | None, rules: str, what: str) -> Steps[int | None]:
    """Counts the rules only if their upper bound is past the limit, and then gives that count."""
    if run.dry or (at_most is not None and at_most <= run.encoding.max_patterns):
        return None
    [(count,)] = yield Count(f"count the {what}", f"SELECT count(*) FROM ({rules})")
    if count > run.encoding.max_patterns:
        ways_out = "Raise the support or another threshold, cap a cardinality, or ask for TOP k."
        yield from refuse(run, f"There are {count:,} {what}", ways_out)
    return int(count)


def guard_rules_so_far(run: Run, plan: Plan, sizes: list[int]) -> Steps[None]:
    """Ends a search whose levels already give too many rules, where nothing later drops any."""
    query, limit = plan.query, run.encoding.max_patterns
    if sum(k * size for k, size in enumerate(sizes[1:], 2)) <= limit or not _keeps_all(plan):
        return
    last = min(len(sizes), (query.sizes["body"].most or len(sizes)) + 1)
    bodies = union(
        f"SELECT count, unnest(subset_counts) AS body_count FROM {levels.level(plan, k)}"
        for k in range(2, last + 1)
    )
    least = literal(query.thresholds.minimums.get("confidence", 0.0))
    select = f"SELECT count(*) FROM ({bodies}) WHERE {MEASURES['confidence'].sql} >= {least}"
    [(count,)] = yield Count("count the rules so far", select, level=len(sizes))
    if count > limit:
        problem = (
            f"Level {len(sizes)} has {sizes[-1]:,} itemsets, and brings the rules to {count:,}"
        )
        yield from refuse(run, problem)


def _keeps_all(plan: Plan) -> bool:
    """Whether each confident rule with one item in its head is in the result."""
    query, thresholds = plan.query, plan.query.thresholds
    drops = (
        plan.encoding.tagged or plan.most_items or query.top or query.condensed,
        query.output.terms or query.output.limit or query.item_filters or query.pair_filter,
        thresholds.level_supports or thresholds.interest is not None,
        thresholds.minimums.keys() - {"confidence"},
        any(sizes.least > 1 for sizes in query.sizes.values()),
    )
    return query.is_rules and not any(drops)


def guard_product(
    run: Run, what: str, way_out: str, at_most: str, rows: str | None = None
) -> Steps[None]:
    """Guards a join of the data with itself. `at_most` bounds the query `rows`.

    With `rows`, both are about pairs within groups. Without, `at_most` reads only statistics.
    """
    if rows:
        at_most = yield from gathered(run.encoding, f"bound the {what}", at_most)
    limit = (_PAIRS_PER_PATTERN if rows else _ROWS_PER_PATTERN) * run.encoding.max_patterns
    for (size,) in (yield Fetch(f"bound the {what}", at_most)):
        if size <= limit:
            return
        select = f"SELECT sum(n) FROM {run.encoding.table('dictionary')}" if rows else "SELECT 0"
        [(source_rows,)] = yield Fetch("size the input", select)
        limit = max(limit, _PAIRS_PER_ROW * (source_rows or 0))
        if rows and size > limit:
            probe = f"SELECT count(*) AS n FROM ({rows} LIMIT {limit + 1})"
            [(size,)] = yield from fetch_gathered(run.encoding, f"count the {what}", probe)
        if size > limit:
            raise MineRuleError(
                f"This would build over {limit:,} {what}, too many for max_patterns = "
                f"{run.encoding.max_patterns:,}.",
                run.span,
                f"{way_out} If memory allows, raise max_patterns.",
            )
