"""NONREDUNDANT: walks down from each body to all its subsets, and carries confidences back up."""

from dataclasses import replace

from minerule_sql.binder.query import Sizes
from minerule_sql.engines.itemsets import of_sizes
from minerule_sql.planner.plan import Plan
from minerule_sql.rules.patterns import Patterns
from minerule_sql.runtime.limits import guard_rules
from minerule_sql.runtime.run import Run
from minerule_sql.sql_text import lines, union
from minerule_sql.steps import Create, Steps


def nonredundant(run: Run, found: Patterns) -> Steps[Patterns]:
    itemsets, plan = found.itemsets, found.itemsets.plan
    longest = min(plan.pushed.sizes["body"].most or itemsets.depth, itemsets.depth - 1)
    if longest < 2:
        return found
    rules = plan.table("compared")
    yield from guard_rules(run, found.at_most, found.select, "rules for NONREDUNDANT to compare")
    yield Create("keep the rules to compare", found.select, rules)
    yield from itemsets.publish()
    edges, _ = yield from itemsets.edges()
    for size in range(longest, 0, -1):
        of_size = f"body_id IN (SELECT id FROM {itemsets.sets(Sizes(size, size))})"
        selects = [f"SELECT body_id, head_id, confidence FROM {rules} WHERE {of_size}"]
        selects += [_subsets(plan, edges, size + 1)] if size < longest else []
        columns = "body_id, head_id, max(confidence) AS confidence"
        select = f"SELECT {columns} FROM ({union(selects)}) GROUP BY ALL"
        yield Create(
            f"list the bodies of {size} items below rules", select, plan.table(f"below{size}")
        )
    for size in range(1, longest + 1):
        select = _best_below(plan, edges, size)
        yield Create("find the best confidence below them", select, plan.table(f"best{size}"))
    kept = union(
        f"SELECT body_id, head_id FROM {plan.table(f'best{size}')} "
        "WHERE confidence > coalesce(best, -1)"
        for size in range(1, longest + 1)
    )
    select = f"SELECT * FROM {rules} SEMI JOIN ({kept}) USING (body_id, head_id)"
    return replace(found, select=select)


def _subsets(plan: Plan, edges: str, size: int) -> str:
    return (
        f"SELECT e.subset, head_id, NULL FROM {plan.table(f'below{size}')} "
        f"JOIN {of_sizes(edges, Sizes(size, size))} e ON e.id = body_id"
    )


def _best_below(plan: Plan, edges: str, size: int) -> str:
    """The (body, head) pairs of one body size, with the `best` confidence of a smaller body."""
    own = plan.table(f"below{size}")
    if size == 1:
        return f"SELECT *, NULL::DOUBLE AS best FROM {own}"
    return lines(
        "SELECT r.*, max(greatest(s.confidence, s.best)) AS best",
        f"FROM {own} r JOIN {of_sizes(edges, Sizes(size, size))} e ON e.id = r.body_id",
        f"JOIN {plan.table(f'best{size - 1}')} s",
        "  ON s.body_id = e.subset AND s.head_id = r.head_id",
        "GROUP BY ALL",
    )
