"""Drives a generator of steps against the database."""

import logging
import time
from collections.abc import Callable, Iterator, Sized
from dataclasses import dataclass
from itertools import chain
from typing import TYPE_CHECKING, Any, TypeVar

from minerule_sql import steps
from minerule_sql.executor.database import Database
from minerule_sql.executor.failures import named_if_out_of_memory
from minerule_sql.executor.plain_arrow import batch_rows, plain
from minerule_sql.executor.workspace import Workspace
from minerule_sql.steps import Answer, Step, Steps

if TYPE_CHECKING:
    import pyarrow as pa

T = TypeVar("T")
_BATCH_ROWS = 2**20
_log = logging.getLogger("minerule_sql")


@dataclass(frozen=True)
class Timing:
    step: Step
    rows: int | None
    seconds: float


def drive(generator: Steps[T], perform: Callable[[Any], object]) -> T:
    """Performs every step, so that none is passed on."""

    def performed(step: object) -> Steps[object]:
        yield from ()
        return perform(step)

    try:
        next(steps.relay(generator, performed))
    except StopIteration as done:
        answer: T = done.value
    return answer


class Executor:
    def __init__(self, database: Database, workspace: Workspace) -> None:
        self._database = database
        self._workspace = workspace
        self.timings: list[Timing] = []

    def perform(self, step: Step | steps.Drop | steps.Note) -> object:
        match step:
            case steps.Drop():
                self._workspace.drop(step.table)
            case steps.Note():
                _log.warning("%s", step.text)
            case _:
                start = time.perf_counter()
                with named_if_out_of_memory(step), self._database.cancellation.interruptible():
                    result, rows = self._run(step)
                # Without its functions, which would keep each level's arrays alive.
                shown = Step(step.label, statement_of(step), level=step.level)
                self.timings.append(Timing(shown, rows, time.perf_counter() - start))
                return result
        return None

    def _run(self, step: Step) -> tuple[object, int | None]:
        """The step's result, and how many rows it made."""
        database = self._database
        match step:
            case steps.Create() | steps.Change():
                if isinstance(step, steps.Create):
                    self._workspace.claim(step.table)
                [(count,)] = database.run_own(statement_of(step)) or [(None,)]
                return count, count
            case steps.Fetch():
                if step.sql.startswith("EXPLAIN"):  # explain_output may ask for several plans
                    return database.run_own(step.sql)[-1:], None
                rows = database.fetch(step.sql)
                return rows, rows[0][0] if isinstance(step, steps.Count) else None
            case steps.Read():
                table = database.read(step.sql, in_order=step.in_order)
                return plain(table), len(table)
            case steps.Return():
                relation = database.stored(database.relation(step.sql))
                return Answer(count := len(relation), relation), count
            case steps.Stream():
                import pyarrow as pa

                relation = database.relation(step.sql)
                size = batch_rows(relation, step.rows or _BATCH_ROWS)
                with relation.to_arrow_reader(size) as batches:
                    tables = (plain(pa.Table.from_batches([batch])) for batch in batches)
                    step.consume(_at_least_one(tables, batches.schema))
            case steps.Compute():
                table = step.work()
                if step.table:
                    self._workspace.drop(step.table)  # which an earlier search may have made
                if step.table and database.settings.finds_variables:  # which spares a view
                    self._workspace.hold(database.held, step.table, table)
                elif step.table:
                    self._workspace.register(step.table, table)
                return table, len(table) if isinstance(table, Sized) else None
        return None, None


def statement_of(step: Step) -> str:
    return step.statement if isinstance(step, steps.Create) else step.sql


def _at_least_one(tables: Iterator["pa.Table"], schema: "pa.Schema") -> Iterator["pa.Table"]:
    first = next(tables, None)
    return chain([plain(schema.empty_table()) if first is None else first], tables)
