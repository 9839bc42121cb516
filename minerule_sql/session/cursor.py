"""The cursor of Python's DB-API, through which JupySQL, marimo and pandas use a session."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import islice
from typing import Any, Self

import duckdb

from minerule_sql.errors import MineRuleError

Row = tuple[Any, ...]
# Runs a script with its parameters, and gives the last statement's rows, stored.
Run = Callable[[str, Any], duckdb.DuckDBPyRelation | None]


class Cursor:
    """It shares the session's connection, and so its temporary tables and its transaction."""

    arraysize = 1
    rowcount = -1  # as in DuckDB, a change gives its count as a row

    def __init__(self, run: Run) -> None:
        self._run = run
        self.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __iter__(self) -> Iterator[Row]:
        if self._rows is None:
            raise MineRuleError("The cursor has no result.", hint="Call execute first.")
        return self._rows

    def close(self) -> None:
        self.description: list[Row] | None = None
        self._rows: Iterator[Row] | None = None

    def execute(self, operation: str, parameters: Mapping[str, object] | None = None) -> Self:
        self.close()
        relation = self._run(operation, parameters or None)
        if relation is None:
            self._rows = iter(())
        else:
            self.description, self._rows = relation.description, iter(relation.iter_rows())
        return self

    def executemany(self, operation: str, parameters: Iterable[Mapping[str, object]]) -> Self:
        for each in parameters:
            self.execute(operation, each)
        return self

    def fetchone(self) -> Row | None:
        return next(iter(self), None)

    def fetchmany(self, size: int | None = None) -> list[Row]:
        return list(islice(self, self.arraysize if size is None else size))

    def fetchall(self) -> list[Row]:
        return list(self)
