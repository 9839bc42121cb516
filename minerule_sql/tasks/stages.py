"""TOTAL, COMPARE and COVERING each take a search's patterns, and add columns to them.

So their query is split in two: what the search can do, and what must wait for those columns.
"""

from copy import copy
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from minerule_sql.binder.query import NO_THRESHOLDS, Output, Query
from minerule_sql.diagnostics.emptiness import explain_emptiness
from minerule_sql.engines.itemsets import ANY_SIZE, Itemsets
from minerule_sql.measures import MEASURES
from minerule_sql.planner.plan import Plan, Pushed
from minerule_sql.rules.answer import answer
from minerule_sql.rules.filters import COUNTS, passing
from minerule_sql.rules.patterns import Patterns
from minerule_sql.rules.result import cut
from minerule_sql.runtime.limits import guard_rules
from minerule_sql.runtime.run import Run
from minerule_sql.sql_text import listed
from minerule_sql.steps import Answer, Create, Note, Read, Steps
from minerule_sql.tasks.mine import Finish, has_no_pattern

if TYPE_CHECKING:
    import pyarrow as pa


def split(query: Query) -> tuple[Query, Finish]:
    """The query to search with, and what makes the result from its patterns."""
    source, output = query.source, query.output
    rest = replace(query, thresholds=NO_THRESHOLDS, condensed=None)
    if source.compared:
        from minerule_sql.tasks.compare.steps import compare

        unfiltered = Output({}, (), (), None, frozenset(), (), frozenset(), output.members)
        if source.item_links:  # these last terms are the mining condition's, so they do not wait
            unfiltered = replace(output, terms=output.terms[-len(source.item_links) :])
        return _uncut(replace(query, output=unfiltered)), partial(compare, query=rest)
    if source.has_class:
        from minerule_sql.tasks.covering import cover

        return _uncut(query), partial(cover, query=rest.with_output(terms=()))
    from minerule_sql.tasks.totals import add_totals

    names = {total.name for total in source.totals}
    later = tuple(term for term in output.terms if term.reads & names)
    sooner = tuple(term for term in output.terms if term not in later)
    searched = query.with_output(terms=sooner)
    if later or names & {query.top_by, *output.sorted_by}:
        searched, rest = _uncut(searched), rest.with_output(terms=later)
    else:  # only the rows that are returned need be summed
        searched = _with_measures_only(searched)
        rest = replace(rest, top=None).with_output(terms=(), limit=None)
    return searched, partial(add_totals, query=rest)


def _with_measures_only(query: Query) -> Query:
    columns = {title: name for title, name in query.output.columns.items() if name in MEASURES}
    measures = query.output.measures.intersection(MEASURES)
    return query.with_output(columns=columns, measures=measures)


def _uncut(query: Query) -> Query:
    """Without TOP k, ORDER BY and LIMIT, which wait for the task."""
    output = _with_measures_only(query).output
    output = replace(output, order_by=(), sort_keys=(), limit=None, last_row=None)
    if query.is_rules:  # a search may skip the heads' counts unless they are asked for
        output = replace(output, measures=output.measures | {"head_count"})
    return replace(query, output=output, top=None, top_by=None, in_rank_order=False)


def keep(run: Run, found: Patterns) -> Steps[tuple[str, int | None]]:
    """Stores the patterns, numbered as `rule`. Gives the table and its size."""
    select, table = (yield from _counted(run, found)), run.encoding.table("patterns")
    select = f"SELECT row_number() OVER () AS rule, * FROM ({select})"
    rows = yield Create("keep what the search found", select, table)
    yield from _note_if_none(run, found, rows)
    return table, rows


def hand_over(run: Run, found: Patterns) -> Steps["pa.Table"]:
    """As `keep`, for a task that goes on in the kernel."""
    select = yield from _counted(run, found)
    table: pa.Table = yield Read("hand the patterns to the kernel", select)
    yield from _note_if_none(run, found, len(table))
    return table


def _counted(run: Run, found: Patterns) -> Steps[str]:
    """The patterns' ids and counts alone."""
    plan = found.itemsets.plan
    query, select = plan.query, cut(plan, found.select)
    yield from guard_rules(run, found.at_most, select, f"{query.source.pattern}s")
    yield from found.itemsets.publish()
    columns = listed("part", (f"{role}_id" for role in query.roles), counts_of(query))
    return f"SELECT {columns} FROM ({select})"


def _note_if_none(run: Run, found: Patterns, rows: int | None) -> Steps[None]:
    """A rule list is never empty, since it has its default."""
    if not run.encoding.source.has_class and (yield from has_no_pattern(run, found, rows)):
        run.is_settled = True
        yield from explain_emptiness(run, found)


def counts_of(query: Query) -> tuple[str, ...]:
    return COUNTS[:3] if query.is_rules else COUNTS[:1]


def conclude(
    run: Run, itemsets: Itemsets, query: Query, select: str, rows: int | None
) -> Steps[Answer]:
    """Filters, sorts and shows the patterns, now that they have all their columns."""
    run.is_settled = True
    pushed = Pushed(dict.fromkeys(query.roles, ANY_SIZE))
    itemsets = copy(itemsets)
    itemsets.plan = Plan(query, run.encoding, pushed, None, condenses=False, lowers_support=False)
    found = yield from passing(Patterns(itemsets, select, rows or 0))
    result = yield from answer(run, found)
    if rows and (yield from has_no_pattern(run, found, result.rows)):
        pattern = query.source.pattern
        yield Note(
            f"No {pattern} was found: {rows:,} meet the thresholds, but none passes the rule "
            "condition."
        )
    return result
