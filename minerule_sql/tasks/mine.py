"""The steps of a whole MINE statement, from its source to its result."""

from typing import TYPE_CHECKING

from minerule_sql.binder.types import survives_arrow
from minerule_sql.diagnostics import notes
from minerule_sql.diagnostics.emptiness import explain_emptiness
from minerule_sql.encode.source import encode
from minerule_sql.engines.apriori.search import search
from minerule_sql.engines.itemsets import Lattice
from minerule_sql.planner.plan import Plan
from minerule_sql.rules import result as results
from minerule_sql.rules.patterns import Patterns, find_patterns
from minerule_sql.rules.top import search_top
from minerule_sql.runtime.memory import guard_result
from minerule_sql.runtime.run import Run
from minerule_sql.sql_text import union
from minerule_sql.steps import Answer, Compute, Fetch, Note, Read, Remark, Return, Steps

if TYPE_CHECKING:
    import pyarrow as pa


def mine(run: Run, plan: Plan) -> Steps[Answer]:
    query = plan.query
    yield from (
        Remark("constraint", f"-- {' '.join(text.split())}") for text in plan.pushed.remarks
    )
    yield from encode(run, query.thresholds)
    yield from notes.unknown_members(plan.encoding, query.output.members)
    if plan.lowers_support:
        lattice, found = yield from search_top(run, plan)
    else:
        lattice = yield from search(run, plan)
        found = yield from find_patterns(run, lattice)
    if query.thresholds.support and query.thresholds.support.ratio:
        yield from map(Note, (yield from notes.thin_partitions(plan.encoding)))
    rules = results.cut(plan, found.select)
    yield from guard_result(run, lattice, found.at_most, rules)
    answer = yield from _answer(run, lattice, rules, found)
    if not run.dry and not answer.rows:
        uncut = Fetch("look for rows that LIMIT cut", f"SELECT 1 FROM ({found.select}) LIMIT 1")
        if not (query.output.limit and (yield uncut)):
            yield from explain_emptiness(run, lattice, found)
    return answer


def _answer(run: Run, lattice: Lattice, rules: str, found: Patterns) -> Steps[Answer]:
    plan = lattice.plan
    query, types = plan.query, results.column_types(plan)
    is_short = query.top or query.output.limit  # then few sides need decoding
    if is_short or not run.counter.is_compiled or not all(map(survives_arrow, types.values())):
        answer: Answer = yield Return(
            "measure, sort and decode", results.final(plan, rules, found.sides)
        )
        return answer
    table = yield from _compiled_answer(run, lattice, rules, found)
    return Answer(len(table), table=table, types=types)


def _compiled_answer(run: Run, lattice: Lattice, rules: str, found: Patterns) -> Steps["pa.Table"]:
    """With millions of rules, DuckDB's sort and its joins for the lists would take the longest."""
    from minerule_sql.kernel.lists import decode
    from minerule_sql.kernel.ordering import sort_rules

    plan, names = lattice.plan, results.id_columns(lattice.plan)
    rows = yield Read("measure", results.with_ids(plan, rules))
    items = yield Read("list what the items show", results.shown_items(plan))
    sides = lattice.held
    if sides is None or not found.in_lattice:
        select = union(f"SELECT id, items FROM {side}" for side in found.sides.values())
        sides = yield Read("list each side's items", select)

    def finish() -> "pa.Table":
        ordered = rows
        if not plan.query.output.order_by:
            kept = list(dict.fromkeys(names.values()))
            largest = int(items["count"].to_numpy().max(initial=0))
            ordered = sort_rules(rows, results.default_order(plan), kept, largest, run.workers)
        titled = ordered.select(list(names.values())).rename_columns(list(names))
        shown = {title: column for title, (_, column) in results.list_sources(plan).items()}
        return decode(titled, shown, sides, items, run.workers)

    return (yield Compute("sort and decode", "-- in the compiled kernel", finish))
