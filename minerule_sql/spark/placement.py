"""Sends each step where it belongs: to the driver's DuckDB, or to every shard's."""

import re
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from typing import Any, cast

from minerule_sql.errors import MineRuleError
from minerule_sql.runtime.run import Run
from minerule_sql.spark.batches import Batch, packed
from minerule_sql.spark.frames import Pieces
from minerule_sql.spark.shard import SETTINGS, Engine, Script, Source, merge_answers
from minerule_sql.spark.sources import FrameSource
from minerule_sql.steps import Answer, Compute, Fetch, Gather, PerGroup, Read, Steps, Stream, relay


def on_shards(
    steps: Callable[[Run], Steps[Answer]],
    source: FrameSource,
    run: Run,
) -> Steps[Answer]:
    """A statement's steps, with those that touch its rows taken to the shards."""
    if run.dry:
        return steps(run)
    # Closed with the statement, so that nothing waits for the garbage collector.
    return run.workers.resources.enter_context(closing(_placed(steps, source, run)))


def _placed(
    steps: Callable[[Run], Steps[Answer]],
    source: FrameSource,
    run: Run,
) -> Steps[Answer]:
    from minerule_sql.spark.counter import Kernel, ShardedGroups

    try:
        with source.frame.stoppable(run.workers.stop), ExitStack() as scope:
            shards = yield from _open(run, source, scope)
            kernel = Kernel(run.encoding.source.relates_sides)
            run.new_groups = partial(ShardedGroups, shards.rows, kernel, scope)
            return (yield from relay(steps(run), shards.place))
    except MineRuleError as error:
        if error.span:
            raise
        raise MineRuleError(error.reason, run.span, error.hint) from error.__cause__


def _open(run: Run, source: FrameSource, scope: ExitStack) -> Steps["Shards"]:
    """Nothing runs yet: the first job reads the frame and shuffles it."""
    select = ", ".join(f"current_setting('{name}')::VARCHAR" for name in SETTINGS)
    [values] = yield Fetch("read the settings that the shards must share", f"SELECT {select}")
    engine = Engine(tuple(zip(SETTINGS, values, strict=True)))
    bound_source, frame = run.encoding.source, source.frame
    evaluator = Source(engine, source.name, bound_source.select)
    empty = evaluator.on_no_rows(frame.schema)
    if len(empty.table):
        reason = "A Spark DataFrame cannot be mined with an aggregate as its element."
        raise MineRuleError(reason, hint="Aggregate in Spark first.")
    rows = frame.read(source.columns)
    if keys := [key.name for key in bound_source.group_keys]:
        count = frame.shard_count(rows.count)
        rows = rows.map(partial(evaluator.deal, keys, count), scope).shuffle(count)
    else:  # each row is a group, wherever it lies
        rows = rows.map(evaluator.evaluate, scope)
    blank = Script(engine, run.encoding.table("source"), empty, {}, {}, {})
    return Shards(rows.persist(scope), blank, run.encoding.suffix)


class Shards:
    """Only the source is persisted. A task makes the per-group tables that its query reads."""

    def __init__(self, rows: Pieces, blank: Script, suffix: str) -> None:
        self.rows = rows
        self._blank = blank
        self._work_table = re.compile(rf"\w+{suffix}\b")
        self._recipes: dict[str, str] = {}

    def place(self, step: Any) -> Steps[object]:
        match step:
            case PerGroup():
                self._recipes[step.table] = step.sql
            case Gather():
                return (yield from self._gather(step))
            case Stream():  # the rows stay where they are, and the counter learns how to get them
                step.consume(cast(Any, (yield from self._script(step.sql))))
            case _:
                return (yield step)
        return None

    def _gather(self, step: Gather) -> Steps[str]:
        script = yield from self._script(step.sql)
        merged: list[Batch] = []

        def gather() -> object:
            with ExitStack() as scope:
                merge = partial(merge_answers, script.engine, step.merge)
                merged.extend(self.rows.map(script, scope).reduce(merge).values())
            return merged[0].table

        yield Compute(step.label, step.sql, gather, step.table)
        return merged[0].select(step.table)

    def _script(self, select: str) -> Steps[Script]:
        script = replace(self._blank, sent={}, made={}, queries={"answer": select})
        yield from self._add_tables(script, select)
        return script

    def _add_tables(self, script: Script, select: str) -> Steps[None]:
        for name in self._work_table.findall(select):
            if name == script.source_name or name in script.made or name in script.sent:
                continue
            if name in self._recipes:
                yield from self._add_tables(script, self._recipes[name])
                script.made[name] = self._recipes[name]
            else:
                columns = yield Fetch("read a table's types", f"DESCRIBE {name}")
                table = yield Read("send a table to the shards", f"FROM {name}")
                script.sent[name] = Batch(packed(table), tuple(row[:2] for row in columns))
