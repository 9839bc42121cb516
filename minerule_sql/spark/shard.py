"""The SQL that runs on a worker, each task in a DuckDB of its own.

A task keeps nothing and changes nothing, so running it again gives the same answer.
"""

import json
import re
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import duckdb
import numpy as np
import pyarrow as pa

from minerule_sql.duckdb_errors import from_duckdb
from minerule_sql.errors import MineRuleError, Span
from minerule_sql.quoting import identifier, literal
from minerule_sql.spark.batches import Batch, from_ipc, to_ipc
from minerule_sql.sql_text import union
from minerule_sql.steps import PIECES

# Those that change what an expression means. A shard takes them from the driver's connection.
SETTINGS = (
    "TimeZone",
    "Calendar",
    "default_null_order",
    "default_order",
    "ieee_floating_point_ops",
    "integer_division",
)


class ShardError(MineRuleError):
    """Prints itself so that the driver can read it back from a worker's traceback."""

    def __init__(self, reason: str, hint: str | None = None) -> None:
        super().__init__(reason, hint=hint)
        self.args = reason, hint

    def __str__(self) -> str:
        return json.dumps([self.reason, self.hint])

    @staticmethod
    def found_in(report: str) -> MineRuleError | None:
        found = re.search(r"ShardError: (?=\[\")", report)
        if not found:
            return None
        (reason, hint), _ = json.JSONDecoder().raw_decode(report, found.end())
        return MineRuleError(reason, hint=hint)


@dataclass(frozen=True)
class ShardDatabase:
    settings: tuple[tuple[str, str], ...]

    @contextmanager
    def connect(self) -> Iterator[duckdb.DuckDBPyConnection]:
        with tempfile.TemporaryDirectory() as folder:
            config = {
                "threads": "1",  # Spark gives a task one core
                "temp_directory": folder,
                "arrow_lossless_conversion": "true",
                "python_enable_replacements": "false",
            }
            try:
                with duckdb.connect(config={**config}) as connection:
                    for name, value in self.settings:
                        connection.execute(f"SET {name} = {literal(value)}").fetchall()
                    yield connection
            except duckdb.Error as error:
                problem = from_duckdb(error, Span("", 0, 0), "a Spark task")
                raise ShardError(problem.reason, problem.hint) from None


@dataclass(frozen=True)
class Source:
    """Evaluates the source's SELECT on the chunks of a frame."""

    database: ShardDatabase
    frame_name: str
    select: str

    def evaluate(self, chunks: Iterable[bytes]) -> Iterator[bytes]:
        for table in self._tables(chunks, self.select):
            yield to_ipc(table)

    def distribute(self, keys: list[str], count: int, chunks: Iterable[bytes]) -> Iterator[object]:
        """Gives (shard, rows), so that rows with equal group keys meet."""
        keyless = " OR ".join(f"{key} IS NULL" for key in keys)  # often many, and in no group
        # The low bits would also choose each group's place in the shard's hash tables.
        spread = f"CASE WHEN {keyless} THEN hash(s) ELSE hash({', '.join(keys)}) END >> 24"
        select = f"SELECT (({spread}) % {count})::INTEGER AS shard, * FROM ({self.select}) s"
        for table in self._tables(chunks, select):
            shards = table["shard"].to_numpy().astype(np.min_scalar_type(count))
            rows = table.drop_columns("shard").take(np.argsort(shards, kind="stable"))
            sizes = np.bincount(shards)
            for shard, stop in enumerate(np.cumsum(sizes)):
                if sizes[shard]:
                    yield shard, to_ipc(rows[stop - sizes[shard] : stop])

    def on_no_rows(self, schema: pa.Schema) -> Batch:
        with self.database.connect() as connection:
            connection.register(self.frame_name, schema.empty_table())
            return Batch.of(connection.sql(self.select))

    def _tables(self, chunks: Iterable[bytes], select: str) -> Iterator[pa.Table]:
        with self.database.connect() as connection:
            for chunk in chunks:
                connection.register(self.frame_name, from_ipc(chunk))
                yield connection.sql(select).to_arrow_table()


@dataclass(frozen=True)
class Script:
    """Queries, with all that a shard needs to answer them."""

    database: ShardDatabase
    source_name: str
    source: Batch  # without rows
    sent: dict[str, Batch]  # the driver's tables
    made: dict[str, str]  # the per-group tables, each after those that it reads
    queries: dict[str, str]

    def __call__(self, chunks: Iterable[bytes]) -> Iterator[dict[str, Batch]]:
        with self.database.connect() as connection:
            rows = pa.concat_tables(map(from_ipc, [self.source.stream, *chunks]))
            _store(connection, self.source_name, self.source, rows)
            del rows
            for name, batch in self.sent.items():
                _store(connection, name, batch, batch.table)
            for name, select in self.made.items():
                connection.execute(f"CREATE TABLE {identifier(name)} AS {select}").fetchall()
            answers = {name: Batch.of(connection.sql(sql)) for name, sql in self.queries.items()}
        yield answers


def _store(con: duckdb.DuckDBPyConnection, name: str, batch: Batch, rows: pa.Table) -> None:
    con.register("received", rows)
    con.execute(f"CREATE TABLE {identifier(name)} AS {batch.select('received')}").fetchall()
    con.unregister("received")


def merge_answers(
    database: ShardDatabase, merges: dict[str, str], *answers: dict[str, Batch]
) -> dict[str, Batch]:
    """Merges the answers to each of a script's queries, by a SELECT over all their rows."""
    merged = {}
    with database.connect() as connection:
        for name, merge in merges.items():
            selects = []
            for at, answer in enumerate(answers):
                connection.register(f"piece{at}", answer[name].table)
                selects.append(answer[name].select(f"piece{at}"))
            pieces = union(selects, by_name=True)
            merged[name] = Batch.of(connection.sql(f"WITH {PIECES} AS ({pieces})\n{merge}"))
    return merged
