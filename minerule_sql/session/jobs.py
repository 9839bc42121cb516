"""Binds and plans a mining statement, and chooses its counter."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from minerule_sql.binder.hierarchies import Definitions
from minerule_sql.binder.mine import bind_mine
from minerule_sql.binder.query import Role
from minerule_sql.binder.scope import Catalog, Schema
from minerule_sql.engines.choice import choose_counter
from minerule_sql.errors import Span
from minerule_sql.executor.database import Database
from minerule_sql.options import Options
from minerule_sql.planner.plan import Encoding
from minerule_sql.planner.planner import plan_encoding, plan_query, sides_differ
from minerule_sql.rules import result as results
from minerule_sql.runtime.run import Run
from minerule_sql.session.files import with_files_read
from minerule_sql.spark.sources import bind_source, find_frame, refuse_other_uses
from minerule_sql.steps import Answer, Steps
from minerule_sql.syntax import tree
from minerule_sql.tasks.mine import mine
from minerule_sql.workers import Workers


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
    ctes: Sequence[str],
    database: Database,
    definitions: Definitions,
    options: Options,
    suffix: str,
    *,
    exported: bool = False,
) -> Job:
    statement, ctes, definitions = with_files_read(statement, ctes, definitions, database)
    catalog, frames = Catalog(database.describe, ctes), database.frames
    frame = find_frame(statement.source, catalog, frames) if frames else None
    if frame:
        refuse_other_uses(statement, options, exported=exported)
    if isinstance(statement, tree.Apply):
        return _prepare_apply(statement, catalog, definitions, options, suffix)
    query = bind_mine(statement, catalog, definitions)
    plan = plan_query(query, suffix, options.max_patterns, exported=exported)
    sizes = plan.pushed.sizes if plan.encoding.tagged else {}
    single = frozenset(role for role in sizes if sizes[role].most == 1)
    steps = partial(mine, plan=plan)
    if frame:
        from minerule_sql.spark.placement import on_shards

        source, bound_source = bind_source(frame, statement, query.source, catalog, frames)
        plan = replace(plan, encoding=replace(plan.encoding, source=bound_source, sharded=True))
        steps = partial(on_shards, partial(mine, plan=plan), source, single)
    return Job(plan.encoding, results.schema(plan), statement.span, steps, single)


def _prepare_apply(
    statement: tree.Apply, catalog: Catalog, definitions: Definitions, options: Options, suffix: str
) -> Job:
    # Loaded only when used, for the sake of the command's start.
    from minerule_sql.binder.apply import ROLES, bind_apply
    from minerule_sql.tasks.apply import given
    from minerule_sql.tasks.apply.steps import apply

    mentioned = {role: given.mentioned_table(role) + suffix for role in ROLES}
    bound = bind_apply(statement, catalog, definitions, mentioned)
    tagged = sides_differ(bound.source)
    encoding = plan_encoding(bound.source, suffix, options.max_patterns, tagged=tagged)
    schema = [(column.title, column.type) for column in bound.columns]
    return Job(encoding, schema, statement.span, partial(apply, application=bound))
