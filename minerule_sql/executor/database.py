"""The user's connection, called so that it sees the user's variables and none of ours."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import duckdb

from minerule_sql.binder.scope import Schema
from minerule_sql.executor.cancellation import Cancellation
from minerule_sql.spark.frames import Frames

# DuckDB looks for data frames among the variables of the code that calls it.
_CALL = compile("__method(__sql, **__options)", "<minerule_sql>", "eval")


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
        self._variables = self.frames.hidden(variables, script)
        self.held: dict[str, object] = {}  # Arrow tables of ours, which DuckDB finds the same way

    @cached_property
    def finds_variables(self) -> bool:
        settings = (
            "python_enable_replacements",
            "enable_external_access",
            "preserve_identifier_case",
        )
        [found] = self.fetch(
            "SELECT " + ", ".join(f"current_setting('{name}')" for name in settings)
        )
        return all(value in (True, "preserve_case") for value in found)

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

    def read(self, sql: str) -> Any:
        """For a SELECT of our own, which needs no check of its syntax."""
        relation = self._call(self.connection.sql, sql)
        return relation.to_arrow_table()

    def read_numbers(self, sql: str) -> Any:
        """The same in half the time, where the columns are numbers without NULLs."""
        import pyarrow as pa

        return pa.table(self._call(self.connection.execute, sql).fetchnumpy())

    def _call(self, method: Any, sql: str, **options: object) -> Any:
        call = {**self.held, "__method": method, "__sql": sql, "__options": options}
        with self.cancellation.interruptible():
            return eval(_CALL, call, self._variables)
