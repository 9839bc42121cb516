"""The steps of a whole MINE statement, from its source to its result."""

from collections.abc import Callable
from functools import partial

from minerule_sql.diagnostics import notes
from minerule_sql.diagnostics.causes import refusal
from minerule_sql.diagnostics.emptiness import explain_emptiness
from minerule_sql.planner.plan import Plan
from minerule_sql.rules.answer import answer
from minerule_sql.rules.finding import find
from minerule_sql.rules.patterns import Patterns
from minerule_sql.runtime.limits import LimitError
from minerule_sql.runtime.run import Run
from minerule_sql.steps import Answer, Fetch, Note, Remark, Steps
from minerule_sql.tasks.groups import read_groups, restarting

Finish = Callable[[Run, Patterns], Steps[Answer]]


def respond(run: Run, found: Patterns) -> Steps[Answer]:
    run.is_settled = True
    result = yield from answer(run, found)
    if (yield from has_no_pattern(run, found, result.rows)):
        yield from explain_emptiness(run, found)
    return result


def has_no_pattern(run: Run, found: Patterns, rows: int | None) -> Steps[bool]:
    """Whether there are no rows, and not just because of LIMIT."""
    if run.dry or rows:
        return False
    uncut = Fetch("look for rows that LIMIT cut", f"SELECT 1 FROM ({found.select}) LIMIT 1")
    return not (found.itemsets.plan.query.output.limit and (yield uncut))


def note_small_partitions(plan: Plan) -> Steps[None]:
    """A support that is a share may come to a single group there."""
    support = plan.query.thresholds.support
    if support and support.ratio:
        yield from map(Note, (yield from notes.small_partitions(plan.encoding)))


def mine(run: Run, plan: Plan, finish: Finish = respond) -> Steps[Answer]:
    """`finish` makes the result from the patterns that the search finds."""
    query, strategy = plan.query, run.strategy
    yield Remark("engine", f"-- {strategy.first_engine}, since {strategy.reason}")
    for text in plan.pushed.remarks:
        yield Remark("constraint", f"-- {' '.join(text.split())}")
    yield from read_groups(run, query.thresholds)
    yield from notes.unknown_members(plan.encoding, query.output.members)
    try:
        found = yield from restarting(run, partial(find, run, plan))
        yield from note_small_partitions(plan)
        return (yield from finish(run, found))
    except LimitError as error:
        raise (yield from refusal(run, plan, error)) from None
