"""Turns a limit that was passed into an error that says what in the data caused it."""

from minerule_sql.diagnostics.notes import small_partitions, some_of
from minerule_sql.diagnostics.remedies import remedies
from minerule_sql.encode.dictionary import coded_rows
from minerule_sql.errors import MineRuleError
from minerule_sql.planner.plan import Encoding, Plan
from minerule_sql.runtime.gathering import fetch_gathered
from minerule_sql.runtime.limits import LimitError
from minerule_sql.runtime.run import Run
from minerule_sql.sql_text import lines, listed
from minerule_sql.steps import PIECES, Fetch, Steps

_LABEL = "look for a cause"
_LARGE_GROUP = 20


def refusal(run: Run, plan: Plan, error: LimitError) -> Steps[MineRuleError]:
    causes = yield from (_of_sequences if plan.query.source.timeline else _of_sets)(run, plan)
    return MineRuleError(" ".join([error.problem, *causes]), run.span, remedies(run, plan, error))


def _of_sets(run: Run, plan: Plan) -> Steps[list[str]]:
    encoding, causes, has_support = run.encoding, [], plan.query.thresholds.has_support
    for count, names in (yield Fetch(_LABEL, _ubiquitous_items(encoding))):
        causes.append(f"{count:,} items are in nearly every group: {', '.join(names)}.")
    for size, least in (yield from _largest_group(run)):
        if size >= _LARGE_GROUP:
            enough = "one group" if least == 1 else f"{least:,} groups"
            meets = f", and {enough} can meet the support" * has_support
            causes.append(f"The largest group has {size:,} items{meets}.")
    if has_support:
        causes += yield from small_partitions(encoding)
    return causes


def _of_sequences(run: Run, plan: Plan) -> Steps[list[str]]:
    query, timeline, causes = plan.query, plan.query.source.timeline, []
    assert timeline
    has_window = "WITHIN" in timeline.gaps or ("SPAN" in timeline.gaps and not query.is_rules)
    if (run.largest_group or 0) >= _LARGE_GROUP:
        near = "" if has_window else ", and without WITHIN each follows all that came before it"
        causes.append(f"The longest group has {run.largest_group:,} events{near}.")
    if not plan.pushed.sizes["body"].most:
        causes.append("An item may recur, so a burst of events holds a great many sequences.")
    return causes + (yield from small_partitions(plan.encoding))


def _ubiquitous_items(encoding: Encoding) -> str:
    columns = (f"{element.column}::VARCHAR" for element in encoding.source.distinct_elements)
    return lines(
        f"SELECT {some_of(f'coalesce({listed(columns)})')} FROM {encoding.table('items')}",
        "WHERE count >= 0.9 * group_count AND group_count > 2 HAVING count(*) > 1",
    )


def _largest_group(run: Run) -> Steps[list[tuple[int, int]]]:
    """Its size, and its partition's min_count."""
    encoding = run.encoding
    if run.largest_group is not None:
        select = f"SELECT min(min_count) FROM {encoding.table('partitions')}"
        [(least,)] = yield Fetch(_LABEL, select)
        return [(run.largest_group, least)]
    sizes = lines(
        "(SELECT count(DISTINCT base_item) AS size, min(min_count) AS least",
        f"FROM ({coded_rows(encoding, placed=False)}) JOIN {encoding.table('items')} USING (code)",
        "GROUP BY gid)",
    )
    largest = "SELECT * FROM {} ORDER BY size DESC, least ASC LIMIT 1".format
    return (yield from fetch_gathered(encoding, _LABEL, largest(sizes), largest(PIECES)))
