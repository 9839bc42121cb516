"""Sends each step where it belongs: to the driver's DuckDB, or to every shard's."""

import re
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from typing import Any

from minerule_sql.errors import MineRuleError
from minerule_sql.planner.plan import Encoding
from minerule_sql.runtime.run import Run
from minerule_sql.spark.batches import Batch, to_ipc
from minerule_sql.spark.counter import Kernel, ShardedGroups
from minerule_sql.spark.frames import Pieces
from minerule_sql.spark.shard import SETTINGS, Script, ShardDatabase, Source, merge_answers
from minerule_sql.spark.sources import FrameSource
from minerule_sql.steps import (
    Answer,
    Compute,
    Distribute,
    Fetch,
    Gather,
    PerGroup,
    Read,
    Steps,
    relay,
)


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
    try:
        with source.frame.stoppable(run.workers.stop), ExitStack() as scope:
            shards = yield from _open(run, source, scope)
            return (yield from relay(steps(run), shards.place))
    except MineRuleError as error:
        if error.span:
            raise
        raise MineRuleError(error.reason, run.span, error.hint) from error.__cause__


def _open(run: Run, source: FrameSource, scope: ExitStack) -> Steps["Shards"]:
    """Nothing runs yet: the first job reads the frame and shuffles it."""
    select = ", ".join(f"current_setting('{name}')::VARCHAR" for name in SETTINGS)
    [values] = yield Fetch("read the settings that the shards must share", f"SELECT {select}")
    database = ShardDatabase(tuple(zip(SETTINGS, values, strict=True)))
    bound_source, frame = run.encoding.source, source.frame
    evaluator = Source(database, source.name, bound_source.select)
    empty = evaluator.on_no_rows(frame.schema)
    if len(empty.table):
        reason = "A Spark DataFrame cannot be mined with an aggregate as its element."
        raise MineRuleError(reason, hint="Aggregate in Spark first.")
    rows = frame.read(source.columns)
    if keys := [key.name for key in bound_source.group_keys]:
        count = frame.shard_count(rows.count)
        rows = rows.map(partial(evaluator.distribute, keys, count), scope).shuffle(count)
    else:  # each row is a group, wherever it lies
        rows = rows.map(evaluator.evaluate, scope)
    blank = Script(database, run.encoding.table("source"), empty, {}, {}, {})
    return Shards(rows.persist(scope), blank, run.encoding, scope)


class Shards:
    """Only the source is persisted. A task makes the per-group tables that its query reads."""

    def __init__(self, rows: Pieces, blank: Script, encoding: Encoding, scope: ExitStack) -> None:
        self._rows = rows
        self._blank = blank
        self._encoding = encoding
        self._scope = scope
        self._work_table = re.compile(rf"\w+{encoding.suffix}\b")  # the suffix is random
        self._per_group: dict[str, str] = {}
        self._answers: dict[str, Batch] = {}  # to the queries that were asked ahead

    def place(self, step: Any) -> Steps[object]:
        match step:
            case PerGroup():
                self._per_group[step.table] = step.sql
                return None
            case Gather():
                return (yield from self._gather(step))
            case Distribute():
                return (yield from self._distribute(step))
        return (yield step)

    def _gather(self, step: Gather) -> Steps[str]:
        merges = {step.sql: step.merge, **step.ahead}
        script = yield from self._script({select: select for select in merges})

        def gather() -> object:
            if step.sql not in self._answers:
                with ExitStack() as scope:
                    merge = partial(merge_answers, script.database, merges)
                    self._answers |= self._rows.map(script, scope).reduce(merge)
            return self._answers[step.sql].table

        yield Compute(step.label, step.sql, gather, step.table)
        return self._answers.pop(step.sql).select(step.table)

    def _distribute(self, step: Distribute) -> Steps[ShardedGroups]:
        """One script gives rows and runs, so that they agree on how the groups are numbered."""
        runs = {"runs": step.runs} if step.runs else {}
        script = yield from self._script({"rows": step.sql, **runs})
        blocks = self._rows.map(script, self._scope).persist(self._scope)
        return ShardedGroups(blocks, Kernel(self._encoding.source.relates_sides, step.places))

    def _script(self, queries: dict[str, str]) -> Steps[Script]:
        script = replace(self._blank, sent={}, made={}, queries=queries)
        for select in queries.values():
            yield from self._add_tables(script, select)
        return script

    def _add_tables(self, script: Script, select: str) -> Steps[None]:
        for name in self._work_table.findall(select):
            if name == script.source_name or name in script.made or name in script.sent:
                continue
            if name in self._per_group:
                yield from self._add_tables(script, self._per_group[name])
                script.made[name] = self._per_group[name]
            else:
                columns = yield Fetch("read a table's types", f"DESCRIBE {name}")
                table = yield Read("send a table to the shards", f"FROM {name}")
                script.sent[name] = Batch(to_ipc(table), tuple(row[:2] for row in columns))
