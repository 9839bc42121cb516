"""Binds and plans a mining statement, and chooses its engine."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

from minerule_sql.binder.hierarchies import Definitions
from minerule_sql.binder.mine import bind_mine
from minerule_sql.binder.query import BoundSource, Query
from minerule_sql.binder.scope import Catalog, Schema
from minerule_sql.errors import MineRuleError, Span
from minerule_sql.executor import listing
from minerule_sql.executor.database import Database
from minerule_sql.options import Options
from minerule_sql.planner.plan import Encoding
from minerule_sql.planner.planner import plan_encoding, plan_query, sides_differ
from minerule_sql.planner.strategy import Strategy, choose_strategy
from minerule_sql.record import Record
from minerule_sql.rules import result
from minerule_sql.runtime.run import Run
from minerule_sql.session.recording import describe
from minerule_sql.steps import Answer, Step, Steps
from minerule_sql.syntax import tree
from minerule_sql.tasks.mine import mine
from minerule_sql.workers import Workers

# A process that has mined so many rows in SQL will likely go on, and the kernel is then quicker.
_WARM_ROWS = 8_000
_ROWS_PER_STATEMENT = 500
_MEMBERS_PER_LIST = 10  # a guess
_rows_in_sql = 0


@dataclass(frozen=True)
class Job:
    encoding: Encoding
    strategy: Strategy
    estimated_rows: Callable[[], int]
    schema: Schema  # of the result
    span: Span
    steps: Callable[[Run], Steps[Answer]]
    record: Record | None  # without its counts

    def new_run(self, workers: Workers) -> Run:
        return Run(self.encoding, self.strategy, workers, self.span, self.estimated_rows)

    def dry_run(self, depths: dict[str, int] | None = None) -> list[Step]:
        run = replace(self.new_run(Workers(bytearray(1))), dry=True, depths=depths or {})
        return listing.dry_run(self.steps(run))


def remember(run: Run) -> None:
    global _rows_in_sql
    if run.strategy.counting != "kernel" and run.sql_seconds:
        _rows_in_sql += max(run.coded_rows, _ROWS_PER_STATEMENT)


def _is_warm() -> bool:
    return _rows_in_sql >= _WARM_ROWS or "minerule_sql.kernel.counting.groups" in sys.modules


def prepare(
    statement: tree.Mine | tree.Apply,
    ctes: Sequence[str],
    database: Database,
    definitions: Definitions,
    options: Options,
    suffix: str,
    *,
    exported: bool = False,
    explained: bool = False,
) -> Job:
    if exported:
        _refuse_sequences(statement, "exported", "Run it, and store the result in a table.")
    catalog, frame = Catalog(database.describe, ctes), None
    if database.frames:
        from minerule_sql.spark import placement, sources

        name = sources.sole_table(statement.source, catalog)
        if name and (frame := database.frames.find(name)):
            hint = "Write the events to Parquet, and mine those files."
            _refuse_sequences(statement, "run on a Spark DataFrame", hint)
            sources.refuse_other_uses(statement, options, exported=exported)
    steps: Callable[[Run], Steps[Answer]]
    given = options
    if isinstance(statement, tree.Apply):
        encoding, schema, steps = _plan_apply(statement, catalog, definitions, options, suffix)
        # It has no search. But for MEASURES it counts only items, which is not worth the kernel.
        counting = options.counting if statement.returning == "measures" else "sql"
        options = replace(options, algorithm="apriori", counting=counting)
    else:
        query = bind_mine(statement, catalog, definitions)
        searched, task = _task(query, exported=exported, is_frame=bool(frame))
        plan = plan_query(searched, suffix, options.max_patterns, exported=exported)
        steps = partial(task, plan=plan)
        if frame:
            con = database.connection
            rows, source = sources.bind_source(frame, statement, query.source, catalog, con)
            plan = replace(plan, encoding=replace(plan.encoding, source=source, sharded=True))
            steps = partial(placement.on_shards, partial(task, plan=plan), rows)
        encoding, schema = plan.encoding, result.schema(replace(plan, query=query))
    estimate = cache(partial(_estimated_rows, database, encoding.source))
    strategy = choose_strategy(
        encoding,
        given if encoding.source.timeline else options,
        estimate,
        statement.span,
        is_warm=_is_warm(),
        explained=explained,
        exported=exported,
    )
    gives_patterns = isinstance(statement, tree.Mine) or statement.returning == "measures"
    record = describe(statement, encoding.source) if gives_patterns else None
    return Job(encoding, strategy, estimate, schema, statement.span, steps, record)


def _task(
    query: Query, *, exported: bool, is_frame: bool
) -> tuple[Query, Callable[..., Steps[Answer]]]:
    """What to search for, and the steps of the whole statement."""
    source = query.source
    if source.timeline:
        from minerule_sql.tasks.sequences import mine_sequences

        return query, mine_sequences
    if not source.adds_columns:
        return query, mine
    if source.has_class and (exported or is_frame):
        what = "exported" if exported else "run on a Spark DataFrame"
        reason = f"COVERING cannot be {what}: its rules are chosen in memory, not in SQL."
        hint = "Write the rows, or a sample of them, to Parquet, and mine those files."
        hint = "Store the list in a table, and export its APPLY RULES." if exported else hint
        raise MineRuleError(reason, query.span, hint)
    from minerule_sql.tasks.stages import split

    searched, finish = split(query)
    return searched, partial(mine, finish=finish)


def _refuse_sequences(statement: tree.Mine | tree.Apply, what: str, hint: str) -> None:
    if clause := statement.source.sequence_by:
        reason = f"SEQUENCE BY cannot be {what}: sequences are searched in memory, not in SQL."
        raise MineRuleError(reason, clause.time.expression.span, hint)


def _estimated_rows(database: Database, source: BoundSource) -> int:
    """Of groups and items."""
    body = source.elements["body"]
    per_row = len(body.attributes) or (_MEMBERS_PER_LIST if body.is_list else 1)
    return database.estimate(source.streamed) * per_row


def _plan_apply(
    statement: tree.Apply, catalog: Catalog, definitions: Definitions, options: Options, suffix: str
) -> tuple[Encoding, Schema, Callable[[Run], Steps[Answer]]]:
    # Loaded only when used, for the sake of the command's start.
    from minerule_sql.binder.apply import ROLES, bind_apply
    from minerule_sql.tasks.apply.given import mentioned_table
    from minerule_sql.tasks.apply.steps import apply

    mentioned = {role: mentioned_table(role) + suffix for role in ROLES}
    bound = bind_apply(statement, catalog, definitions, mentioned)
    tagged = sides_differ(bound.source)
    encoding = plan_encoding(bound.source, suffix, options.max_patterns, tagged=tagged)
    if statement.returning != "measures" and not bound.source.timeline:
        encoding = replace(encoding, counts_groups=False)
    schema = [(column.title, column.type) for column in bound.columns]
    if bound.source.timeline:
        from minerule_sql.tasks.apply.sequences import apply_to_sequences

        return encoding, schema, partial(apply_to_sequences, application=bound)
    return encoding, schema, partial(apply, application=bound)
