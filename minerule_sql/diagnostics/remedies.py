"""What a refusal advises: only the changes that would make this statement's job smaller."""

from minerule_sql.binder.query import Role
from minerule_sql.planner.plan import Plan
from minerule_sql.rules.finding import can_bound
from minerule_sql.runtime.limits import LimitError
from minerule_sql.runtime.run import Run

_SHORT: dict[Role, int] = {"body": 3, "head": 1}


def remedies(run: Run, plan: Plan, error: LimitError) -> str:
    query, has_support = plan.query, plan.query.thresholds.has_support
    ways = ["Raise the support" if has_support else "Add a support (WITH SUPPORT: 1%)"]
    # A set is maximal among those of any size.
    if query.condensed != "maximal" and (sizes := _smaller_sizes(plan)):
        ways.append(f"limit the {'sizes' if sizes[1:] else 'size'} ({', '.join(sizes)})")
    # Only the most frequent are cheaper to find, and a maximal set is told at the given support.
    is_cheaper = error.has_answers and not (query.output.limit or query.condensed == "maximal")
    if query.top and error.is_of_answer:
        ways.append(f"ask for fewer than TOP {query.top}")
    elif not (query.top or query.source.adds_columns) and (is_cheaper or error.is_of_answer):
        ways.append("ask for TOP k")
    if timeline := query.source.timeline:
        ways[2:2] = ["shorten WITHIN" if "WITHIN" in timeline.gaps else "add WITHIN to SEQUENCE BY"]
        if query.is_rules and "head" not in query.source.row_filters:
            ways.append("fix the head (WHERE HEAD.item = ..., before FROM)")
    elif not query.is_rules and not query.condensed and query.source.has_closures:
        ways.append("mine CLOSED ITEMSETS")
    advice = f"{', '.join(ways[:-1])}, or {ways[-1]}." if ways[1:] else f"{ways[0]}."
    is_forced = run.strategy.engine == "apriori" and run.strategy.is_forced
    if is_forced and can_bound(plan) and not (plan.keeps_all or error.is_of_answer):
        advice += " With the default algorithm and counting, only possible answers are held."
    return f"{advice} {error.last_resort}"


def _smaller_sizes(plan: Plan) -> list[str]:
    source, found = plan.query.source, []
    for role, sizes in plan.pushed.sizes.items():
        most = max(sizes.least, min(_SHORT[role], (sizes.most or 2**31) - 1))
        if most != sizes.most:
            written = source.elements[role].written
            element = written[0] if len(written) == 1 else "..."
            side = role if plan.query.is_rules else source.pattern
            found.append(f"{sizes.least}..{most} {element} AS {side.upper()}")
    return found
