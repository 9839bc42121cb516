"""The user's connection, called so that it sees the user's variables and none of ours."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import duckdb

from minerule_sql.binder.scope import Schema
from minerule_sql.executor.cancellation import Cancellation
from minerule_sql.executor.frames import Frames
from minerule_sql.executor.macros import making_no_macro
from minerule_sql.executor.plain_arrow import batch_rows

# DuckDB looks for data frames among the variables of the code that calls it.
_CALL = compile("__method(__sql, **__options)", "<minerule_sql>", "eval")

_ESTIMATE = re.compile(r'"Estimated Cardinality": "(\d+)"')
_FOR_VARIABLES = {
    "python_enable_replacements": True,
    "enable_external_access": True,
    "preserve_identifier_case": "preserve_case",
}
_FOR_ARROW = {
    "arrow_large_buffer_size": False,
    "arrow_lossless_conversion": False,
    "arrow_output_list_view": False,
    "arrow_output_version": "1.0",
}
_DEFAULTS = {
    **_FOR_VARIABLES,
    **_FOR_ARROW,
    "preserve_insertion_order": True,
    "prefer_range_joins": False,
    "lock_configuration": False,
}
# Numbering the rows makes DuckDB read them in order, whatever preserve_insertion_order says.
AS_STORED = "row_number() OVER () ASC"


@dataclass(frozen=True)
class Settings:
    """What the connection's settings mean for us."""

    finds_variables: bool
    keeps_order: bool
    usual_arrow: bool
    prefers_range_joins: bool
    is_locked: bool
    threads: int
    memory: int  # bytes
    spill_folder: str

    def in_order(self, rows: duckdb.DuckDBPyRelation) -> duckdb.DuckDBPyRelation:
        return rows if self.keeps_order else rows.order(AS_STORED)


class Database:
    def __init__(
        self,
        connection: duckdb.DuckDBPyConnection,
        variables: Mapping[str, object],
        cancellation: Cancellation,
        script: str = "",
    ) -> None:
        self.connection = connection
        self.cancellation = cancellation
        self.frames = Frames(connection)
        self.variables = self.frames.hidden(variables, script)
        self.held: dict[str, object] = {}  # Arrow tables of ours, which DuckDB finds the same way

    @cached_property
    def settings(self) -> Settings:
        setting = "system.main.current_setting('{}')".format
        limit = f"try(system.main.parse_formatted_bytes({setting('memory_limit')}))"
        others = map(setting, ("threads", "temp_directory", *_DEFAULTS))
        [(memory, threads, folder, *values)] = self.fetch(f"SELECT {', '.join([limit, *others])}")
        changed = {
            name for name, value in zip(_DEFAULTS, values, strict=True) if value != _DEFAULTS[name]
        }
        return Settings(
            finds_variables=changed.isdisjoint(_FOR_VARIABLES),
            keeps_order="preserve_insertion_order" not in changed,
            usual_arrow=changed.isdisjoint(_FOR_ARROW),
            prefers_range_joins="prefer_range_joins" in changed,
            is_locked="lock_configuration" in changed,
            threads=threads,
            memory=memory or 2**62,
            spill_folder=folder,
        )

    def forget_settings(self) -> None:
        vars(self).pop("settings", None)

    @contextmanager
    def hash_joins(self) -> Iterator[None]:
        """Under prefer_range_joins, DuckDB fails on a join of one equality and two inequalities."""
        if not self.settings.prefers_range_joins or self.settings.is_locked:
            yield
            return
        run = self.connection.execute
        run("SET SESSION prefer_range_joins = false").fetchall()
        try:
            yield
        finally:
            with suppress(duckdb.TransactionException):  # an aborted one takes no SET
                run("RESET SESSION prefer_range_joins").fetchall()
                if run("SELECT current_setting('prefer_range_joins')").fetchall() != [(True,)]:
                    run("SET SESSION prefer_range_joins = true").fetchall()

    def stored(self, relation: duckdb.DuckDBPyRelation) -> duckdb.DuckDBPyRelation:
        """Runs it once, and keeps its rows in their order."""
        with self.cancellation.interruptible():
            return self.settings.in_order(relation.materialize())

    def relation(self, sql: str, params: Mapping[str, object] | None = None) -> Any:
        """As `connection.sql`, but a syntax error leaves an open transaction usable."""
        self.connection.extract_statements(sql)
        return self._call(self.connection.sql, sql, **({"params": params} if params else {}))

    def describe(self, select: str) -> Schema:
        try:  # DuckDB at once runs a SELECT that has an effect, such as nextval
            relation = self.relation(f"{select}\nLIMIT 0")
        except duckdb.ParserException:  # it has its own LIMIT, or an error to report as written
            relation = self.relation(select)
        return list(zip(relation.columns, map(str, relation.types), strict=True))

    def fetch(self, sql: str) -> list[tuple[Any, ...]]:
        with self.cancellation.interruptible():
            rows: list[tuple[Any, ...]] = self._call(self.connection.execute, sql).fetchall()
        return rows

    def estimate(self, select: str) -> int:
        """DuckDB's guess at the most rows that any step of the query has."""
        *_, (_, plan) = self.run_own(f"EXPLAIN (FORMAT JSON) {select}")
        return max(map(int, _ESTIMATE.findall(plan)), default=0)

    def run_own(self, sql: str) -> list[tuple[Any, ...]]:
        """As `fetch`, for a statement of ours that is not a SELECT."""
        with making_no_macro(self.connection, 1):
            return self.fetch(sql)

    def read(self, sql: str, *, in_order: bool = False) -> Any:
        """For a SELECT of our own, which needs no check of its syntax."""
        relation = self._call(self.connection.sql, sql)
        relation = self.settings.in_order(relation) if in_order else relation
        return relation.to_arrow_table(batch_rows(relation))

    def _call(self, method: Any, sql: str, **options: object) -> Any:
        call = {**self.held, "__method": method, "__sql": sql, "__options": options}
        with self.cancellation.interruptible():
            return eval(_CALL, call, self.variables)
