"""The steps of a whole MINE statement, from its source to its result."""

from minerule_sql.binder.types import survives_arrow
from minerule_sql.mining import notes
from minerule_sql.mining.emptiness import explain_emptiness
from minerule_sql.mining.encode import encode
from minerule_sql.mining.guards import guard_rules
from minerule_sql.mining.patterns import Patterns, find_patterns
from minerule_sql.mining.run import Run
from minerule_sql.mining.search import search
from minerule_sql.mining.top import search_top
from minerule_sql.planner.plan import Plan
from minerule_sql.sql import results
from minerule_sql.steps import Answer, Compute, Note, Read, Remark, Return, Steps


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
    yield from guard_rules(run, found.at_most, rules, "rules" if query.is_rules else "itemsets")
    answer = yield from _answer(run, plan, rules, found)
    if not run.dry and not answer.rows and query.output.limit != "0":
        yield from explain_emptiness(run, lattice, found)
    return answer


def _answer(run: Run, plan: Plan, rules: str, found: Patterns) -> Steps[Answer]:
    query, types = plan.query, results.column_types(plan)
    is_short = query.top or query.output.limit  # then few sides need decoding
    if is_short or not run.counter.is_compiled or not all(map(survives_arrow, types.values())):
        answer: Answer = yield Return(
            "measure, sort and decode", results.final(plan, rules, found.sides)
        )
        return answer
    from minerule_sql.counting.kernel.lists import decode

    with_ids = yield Read("measure and sort", results.final_with_ids(plan, rules))
    lookups = yield Read("list the items by rank", results.lookups(plan))
    sides = {}
    for role in query.roles:
        sides[role] = yield Read(f"list each {role}'s items", f"FROM {found.sides[role]}")
    roles = {title: role for title, (role, _) in results.list_sources(plan).items()}
    table = yield Compute(
        "decode",
        "-- in the compiled kernel: each id becomes its list of items",
        lambda: decode(with_ids, roles, sides, lookups, run.workers),
    )
    return Answer(len(table), table=table, types=types)
