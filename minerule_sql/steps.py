"""Steps are data. A generator yields them and is sent their results; an executor runs them.

A dry run, for EXPLAIN or an exported script, runs nothing: it sends None for a number of rows,
and no rows for a query.
"""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    import duckdb
    import pyarrow as pa

    from minerule_sql.record import Record


@dataclass(frozen=True)
class Step:
    label: str
    sql: str
    level: int | None = field(default=None, kw_only=True)


@dataclass(frozen=True)
class Create(Step):
    """Stores the SELECT as a work table. The result is its number of rows."""

    table: str

    @property
    def statement(self) -> str:
        return f"CREATE OR REPLACE TEMP TABLE {self.table} AS\n{self.sql}"


@dataclass(frozen=True)
class Declare(Create):
    """Makes an empty work table with these column definitions."""

    @property
    def statement(self) -> str:
        return f"CREATE OR REPLACE TEMP TABLE {self.table} ({self.sql})"


@dataclass(frozen=True)
class PerGroup(Create):
    """Each of its rows comes from one group, so each shard of the groups can make its own part."""


PIECES = "pieces"
IN_KERNEL = "-- in the compiled kernel"


@dataclass(frozen=True)
class Gather(Step):
    """Asks every shard, and keeps the merged answers as `table`. The result is a SELECT of it.

    `merge` reads any number of answers as the table PIECES, and gives one of the same form.
    `ahead` has the queries of later such steps, each with its merge, to be asked in the same job.
    """

    merge: str
    table: str
    ahead: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Distribute(Step):
    """Has each shard keep its part of the coded rows. The result is a `GroupStore` of them."""

    places: int
    runs: str | None  # a query, if the rows have any


@dataclass(frozen=True)
class Change(Step):
    """Changes a work table. The result is the number of rows changed."""


@dataclass(frozen=True)
class Fetch(Step):
    """A small query that informs a choice or a message. The result is a list of tuples."""


@dataclass(frozen=True)
class Count(Fetch):
    """A query for one number of rows, which EXPLAIN ANALYZE shows."""


@dataclass(frozen=True)
class Check(Fetch):
    """A query that must find no row. An exported script raises `failure` if it does."""

    failure: str


@dataclass(frozen=True)
class Read(Step):
    """The result is the query's rows, as an Arrow table."""

    in_order: bool = False  # as its one table has them, whatever the settings


@dataclass(frozen=True)
class Return(Step):
    """The statement's last query. The result is an `Answer`."""


@dataclass(frozen=True)
class Answer:
    """A statement's rows, which outlive its work tables: a relation, or else an Arrow table."""

    rows: int
    relation: duckdb.DuckDBPyRelation | None = None
    table: pa.Table | None = None
    types: dict[str, str] = field(default_factory=dict)  # of columns that Arrow may have changed
    record: Record | None = None


@dataclass(frozen=True)
class Stream(Step):
    """Streams the query's rows to `consume`, in pieces, of which there is at least one."""

    consume: Callable[[Iterator[pa.Table]], None]
    rows: int | None = None  # in a piece, for a wide query


@dataclass(frozen=True)
class Compute(Step):
    """Work outside DuckDB; `sql` is a comment on it. Later steps read its answer as `table`."""

    work: Callable[[], Any]
    table: str | None = None


@dataclass(frozen=True)
class Remark(Step):
    """A line for EXPLAIN alone; `sql` is a comment."""


@dataclass(frozen=True)
class Drop:
    """Frees a work table early."""

    table: str


@dataclass(frozen=True)
class Note:
    """Something about the data that the user should know."""

    text: str


T = TypeVar("T")
Steps = Generator[Step | Drop | Note, Any, T]


def relay(steps: Steps[T], handle: Callable[[Any], Steps[object]]) -> Steps[T]:
    """Sends the generator what `handle` makes of each step, or raises its error there."""
    try:
        step = next(steps)
        while True:
            try:
                result = yield from handle(step)
            except Exception as error:
                step = steps.throw(error)
            else:
                step = steps.send(result)
    except StopIteration as done:
        answer: T = done.value
        return answer
