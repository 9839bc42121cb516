"""Binds and plans a mining statement, and chooses its counter."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from minerule_sql.binder.hierarchies import Definitions
from minerule_sql.binder.mine import bind_mine
from minerule_sql.binder.query import Role
from minerule_sql.binder.scope import Catalog, Schema
from minerule_sql.counting.choice import choose_counter
from minerule_sql.counting.workers import Workers
from minerule_sql.errors import MineRuleError, Span
from minerule_sql.mining.answer import mine
from minerule_sql.mining.run import Run
from minerule_sql.options import Options
from minerule_sql.planner.plan import Encoding
from minerule_sql.planner.planner import plan_query
from minerule_sql.sql import results
from minerule_sql.steps import Answer, Steps
from minerule_sql.syntax import tree


@dataclass(frozen=True)
class Job:
    encoding: Encoding
    schema: Schema  # of the result
    span: Span
    steps: Callable[[Run], Steps[Answer]]
    single_sides: frozenset[Role] = frozenset()

    def new_run(self, counting: str, workers: Workers) -> Run:
        counter = choose_counter(counting, self.encoding, self.single_sides, workers)
        return Run(self.encoding, counter, workers, self.span)


def prepare(
    statement: tree.Mine | tree.Apply,
    catalog: Catalog,
    definitions: Definitions,
    options: Options,
    suffix: str,
    *,
    exported: bool = False,
) -> Job:
    if isinstance(statement, tree.Apply):
        raise MineRuleError("APPLY RULES is not built yet.", statement.span)
    query = bind_mine(statement, catalog, definitions)
    plan = plan_query(query, suffix, options.max_patterns, exported=exported)
    sizes = plan.pushed.sizes if plan.encoding.tagged else {}
    single = frozenset(role for role in sizes if sizes[role].most == 1)
    return Job(
        plan.encoding, results.schema(plan), statement.span, partial(mine, plan=plan), single
    )
