"""The steps of a whole MINE statement, from its source to its result."""

from functools import partial

from minerule_sql.diagnostics import notes
from minerule_sql.diagnostics.causes import refusal
from minerule_sql.diagnostics.emptiness import explain_emptiness
from minerule_sql.planner.plan import Plan
from minerule_sql.rules.answer import answer
from minerule_sql.rules.finding import find
from minerule_sql.runtime.limits import LimitError
from minerule_sql.runtime.run import Run
from minerule_sql.steps import Answer, Fetch, Note, Remark, Steps
from minerule_sql.tasks.groups import read_groups, restarting


def mine(run: Run, plan: Plan) -> Steps[Answer]:
    query, strategy = plan.query, run.strategy
    yield Remark("engine", f"-- {strategy.first_engine}, since {strategy.reason}")
    for text in plan.pushed.remarks:
        yield Remark("constraint", f"-- {' '.join(text.split())}")
    yield from read_groups(run, query.thresholds)
    yield from notes.unknown_members(plan.encoding, query.output.members)
    try:
        found = yield from restarting(run, partial(find, run, plan))
        run.is_settled = True
        if query.thresholds.support and query.thresholds.support.ratio:
            yield from map(Note, (yield from notes.thin_partitions(plan.encoding)))
        result = yield from answer(run, found)
    except LimitError as error:
        raise (yield from refusal(run, plan, error)) from None
    if not run.dry and not result.rows:
        uncut = Fetch("look for rows that LIMIT cut", f"SELECT 1 FROM ({found.select}) LIMIT 1")
        if not (query.output.limit and (yield uncut)):
            yield from explain_emptiness(run, found)
    return result
