"""The Python interface."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from types import FrameType
from typing import TYPE_CHECKING, Self

import duckdb

from minerule_sql.errors import MineRuleError
from minerule_sql.executor.cancellation import Cancellation
from minerule_sql.executor.ctrl_c import stopped_by_ctrl_c
from minerule_sql.executor.database import Database
from minerule_sql.executor.failures import explained
from minerule_sql.executor.workspace import Workspace
from minerule_sql.options import MAX_PATTERNS, Options
from minerule_sql.readers.pandas_columns import typed_frames
from minerule_sql.session.result import Result
from minerule_sql.session.statements import StatementRunner
from minerule_sql.session.streams import rereadable
from minerule_sql.syntax import tree
from minerule_sql.syntax.script import parse_script

if TYPE_CHECKING:
    import pyarrow as pa

    from minerule_sql.session.cursor import Cursor

Named = Mapping[str, object]


def _callers_variables() -> dict[str, object]:
    """Those of whoever called our caller, where DuckDB itself would look for data frames."""
    frame = sys._getframe(2)
    return {**frame.f_globals, **frame.f_locals}


def _notebook_variables() -> dict[str, object]:
    """Those of the notebook or script, however many calls of a library lie in between."""
    frame: FrameType | None = sys._getframe(1)
    while frame and frame.f_globals.get("__name__") != "__main__":
        frame = frame.f_back
    return {**frame.f_globals, **frame.f_locals} if frame else {}


def _is_by_name(given: object) -> bool:
    return given is None or (isinstance(given, Mapping) and all(isinstance(n, str) for n in given))


def _lendable(connection: duckdb.DuckDBPyConnection, tables: Named | None, script: str) -> Named:
    if not _is_by_name(tables):
        raise MineRuleError("Tables go by name.", hint='Pass tables={"sales": frame}.')
    return _readable(connection, tables or {}, script)


def _readable(connection: duckdb.DuckDBPyConnection, named: Named, script: str) -> Named:
    return typed_frames(connection, rereadable(named, script), script)


class Session:
    """A DuckDB connection that also runs mining statements. `connect` makes one."""

    def __init__(
        self, connection: duckdb.DuckDBPyConnection, options: Options, *, owned: bool = False
    ) -> None:
        self.connection = connection
        self._options = options
        self._owned = owned
        self._cancellation = Cancellation(connection)
        self._definitions: dict[str, tree.DefineHierarchy] = {}
        self._is_running = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Closes the connection, unless it was the caller's."""
        if self._owned:
            self.connection.close()

    def cursor(self) -> Cursor:
        """With `commit`, `rollback` and `close`, it makes a session a DB-API connection."""
        from minerule_sql.session.cursor import Cursor

        return Cursor(self._stored)

    def commit(self) -> None:
        self.connection.commit()

    def rollback(self) -> None:
        with suppress(duckdb.TransactionException):  # none is open
            self.connection.rollback()

    def _stored(self, text: str, params: Named | None) -> duckdb.DuckDBPyRelation | None:
        with stopped_by_ctrl_c(self.interrupt):
            result = self._last(text, params, None, _notebook_variables())
            if not result or result.relation is None:
                return None
            with explained(result.span):
                return result.database.stored(result.relation)

    def interrupt(self) -> None:
        """Stops the running statement, from another thread."""
        self._cancellation.interrupt()
        if not self._is_running:  # but a lazy relation may be being read
            with suppress(duckdb.ConnectionException):  # a late timer finds it closed
                self.connection.interrupt()

    def sql(
        self, text: str, params: Named | None = None, tables: Named | None = None
    ) -> duckdb.DuckDBPyRelation | None:
        """Runs a script, and gives its last statement's rows; None if that has none."""
        with stopped_by_ctrl_c(self.interrupt):
            result = self._last(text, params, tables, _callers_variables())
        return result.relation if result else None

    def run(
        self,
        text: str,
        params: Named | None = None,
        tables: Named | None = None,
        scope: Named | None = None,
    ) -> Iterator[Result]:
        """Runs a script statement by statement. Data frames are looked up in `scope`."""
        statements, database = self._start(text, params, scope or {})
        tables = _lendable(self.connection, tables, text)
        for statement in statements:
            yield self._run(statement, database, params, tables)

    def to_sql(self, text: str, params: Named | None = None) -> str:
        """A script that gives the same rows in stock DuckDB."""
        return self._export(text, params, _callers_variables())

    def _export(self, text: str, params: Named | None, scope: Named) -> str:
        from minerule_sql.session.export import Exporter

        statements, database = self._start(text, params, scope)
        exporter = Exporter(database, self._options, self._definitions, params or {})
        with stopped_by_ctrl_c(self._cancellation.interrupt):
            return exporter.export(statements)

    def _start(
        self, text: object, params: object, scope: Named
    ) -> tuple[list[tree.Statement], Database]:
        if not isinstance(text, str):
            raise MineRuleError(f"A script is a str, not {type(text).__name__}.")
        if not _is_by_name(params):
            raise MineRuleError(
                "Parameters go by name.", hint='Write $s, and pass params={"s": 0.01}.'
            )
        self._cancellation.reset()
        statements, variables = parse_script(text), _readable(self.connection, scope, text)
        return statements, Database(self.connection, variables, self._cancellation, text)

    def _last(
        self, text: str, params: Named | None, tables: Named | None, scope: Named
    ) -> Result | None:
        statements, database = self._start(text, params, scope)
        tables = _lendable(self.connection, tables, text)
        for statement in statements[:-1]:
            relation = self._run(statement, database, params, tables).answer.relation
            if relation is not None and isinstance(statement, tree.Ordinary):
                with explained(statement.span), self._cancellation.interruptible():
                    relation.materialize()  # a SELECT is lazy, but may fail or have an effect
        return self._run(statements[-1], database, params, tables) if statements else None

    def _run(
        self,
        statement: tree.Statement,
        database: Database,
        params: Named | None,
        tables: Named | None,
    ) -> Result:
        self._is_running = True
        try:
            with explained(statement.span), Workspace(self.connection) as workspace:
                runner = StatementRunner(
                    database,
                    workspace,
                    self._options,
                    self._definitions,
                    params or {},
                    statement.span,
                )
                runner.lend(tables or {}, statement.span)
                return runner.run(statement)
        finally:
            self._is_running = False


def connect(
    database: str | os.PathLike[str] | duckdb.DuckDBPyConnection | None = None,
    *,
    read_only: bool = False,
    counting: str = "auto",
    progress: bool | None = None,
    max_patterns: int = MAX_PATTERNS,
    algorithm: str = "auto",
) -> Session:
    """Opens a database file, or a new one in memory, or wraps an open DuckDB connection."""
    options = Options(counting, progress, max_patterns, algorithm)
    # dbt wraps its connection in an object that passes the connection's methods on.
    connection = getattr(getattr(database, "sql", None), "__self__", None)
    if isinstance(connection, duckdb.DuckDBPyConnection):
        return Session(connection, options)
    if not isinstance(database, str | os.PathLike | None):
        hint = "Pass a path or a DuckDB connection. Data frames go in tables={...}."
        raise MineRuleError(f"A {type(database).__name__} is not a database.", hint=hint)
    try:
        path = ":memory:" if database is None else os.fspath(database)
        return Session(duckdb.connect(path, read_only=read_only), options, owned=True)
    except duckdb.Error as error:
        raise MineRuleError(f"The database cannot be opened: {error}") from None


def mine(
    text: str,
    con: duckdb.DuckDBPyConnection | None = None,
    params: Named | None = None,
    tables: Named | None = None,
    *,
    counting: str = "auto",
    progress: bool | None = None,
    max_patterns: int = MAX_PATTERNS,
    algorithm: str = "auto",
) -> pa.Table:
    """Runs a script of SQL and mining statements, and gives the last one's rows."""
    database = duckdb.default_connection() if con is None else con
    session = connect(
        database,
        counting=counting,
        progress=progress,
        max_patterns=max_patterns,
        algorithm=algorithm,
    )
    with session, stopped_by_ctrl_c(session.interrupt):
        result = session._last(text, params, tables, _callers_variables())
        if result is None:
            raise MineRuleError("The script has no statement.")
        with explained(result.span), session._cancellation.interruptible():
            return result.to_arrow()


def sql(
    text: str,
    params: Named | None = None,
    tables: Named | None = None,
    *,
    counting: str = "auto",
    progress: bool | None = None,
    max_patterns: int = MAX_PATTERNS,
    algorithm: str = "auto",
) -> duckdb.DuckDBPyRelation | None:
    """As `duckdb.sql`: the last statement's rows, as a relation on the default connection."""
    options = Options(counting, progress, max_patterns, algorithm)
    session = Session(duckdb.default_connection(), options)
    with stopped_by_ctrl_c(session.interrupt):
        result = session._last(text, params, tables, _callers_variables())
    return result.relation if result else None


def to_sql(
    text: str,
    con: duckdb.DuckDBPyConnection | None = None,
    params: Named | None = None,
    *,
    max_patterns: int = MAX_PATTERNS,
) -> str:
    """A script that gives the same rows in stock DuckDB, without this package."""
    database = duckdb.default_connection() if con is None else con
    with connect(database, max_patterns=max_patterns) as session:
        return session._export(text, params, _callers_variables())
