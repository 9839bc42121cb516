"""Owns a statement's work tables, and removes them however the statement ends."""

import os
from types import TracebackType
from typing import Any, Self

import duckdb

from minerule_sql.executor.macros import making_no_macro
from minerule_sql.quoting import identifier

_ATTEMPTS = 5  # a user who is tired of waiting interrupts the cleanup too


def new_suffix() -> str:
    """Ends every work table's name, so that none can collide with the user's."""
    return f"_{os.urandom(6).hex()}"


class Workspace:
    def __init__(self, connection: duckdb.DuckDBPyConnection) -> None:
        self._connection = connection
        self._tables: set[str] = set()
        self._registered: set[str] = set()
        self._held: list[tuple[dict[str, object], str]] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, _: TracebackType | None) -> None:
        failures: list[BaseException] = []
        for _attempt in range(_ATTEMPTS):
            try:
                self._clear()
                break
            except (Exception, KeyboardInterrupt) as failure:
                failures.append(failure)
        # In an aborted transaction nothing can be dropped, but the user's ROLLBACK removes it all.
        for earlier in failures:
            if not error or isinstance(earlier, KeyboardInterrupt):
                raise earlier

    def claim(self, table: str) -> None:
        """Comes before the CREATE, which may succeed although it is interrupted."""
        if table in self._registered:
            self._unregister(table)
        self._tables.add(table)

    def register(self, name: str, rows: Any) -> None:
        self._registered.add(name)
        with making_no_macro(self._connection, 1):
            self._connection.register(name, rows)

    def hold(self, variables: dict[str, object], name: str, rows: Any) -> None:
        self._held.append((variables, name))
        variables[name] = rows

    def drop(self, *tables: str) -> None:
        if known := self._tables.intersection(tables):
            drops = (f"DROP TABLE IF EXISTS temp.main.{identifier(name)}" for name in known)
            with making_no_macro(self._connection, len(known)):
                self._connection.execute(";".join(drops)).fetchall()
            self._tables -= known

    def _clear(self) -> None:
        for variables, name in self._held:
            variables.pop(name, None)
        self.drop(*self._tables)
        for name in list(self._registered):
            self._unregister(name)

    def _unregister(self, name: str) -> None:
        with making_no_macro(self._connection, 1):
            self._connection.unregister(name)
        self._registered.remove(name)
