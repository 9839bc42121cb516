"""The Spark DataFrames that a script names. Without one, nothing of spark/ is imported."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import duckdb

from minerule_sql.quoting import identifier, literal
from minerule_sql.syntax.tokens import tokenize

if TYPE_CHECKING:
    from minerule_sql.spark.frames import Frame

_CLASSES = {"pyspark.sql.dataframe": "DataFrame", "minerule_sql.spark.frames": "Frame"}


def is_frame(value: object) -> bool:
    """Whoever holds a frame has imported its module."""
    return any(
        issubclass(type(value), getattr(sys.modules.get(module), name, ()))
        for module, name in _CLASSES.items()
    )


def _as_frame(value: Any) -> Frame:
    from minerule_sql.spark.frames import Frame

    if isinstance(value, Frame):
        return value
    from minerule_sql.spark.cluster import SparkFrame

    return SparkFrame(value)


class Frames:
    """Keeps frames from DuckDB, which would collect them, and shows it only their columns."""

    def __init__(self, connection: duckdb.DuckDBPyConnection) -> None:
        self.connection = connection
        self._variables: dict[str, Frame] = {}
        self._lent: dict[str, Frame] = {}
        self._by_id: dict[int, Frame] = {}  # so that Spark is asked for a frame's schema once

    def hidden(self, variables: Mapping[str, object], script: str) -> dict[str, object]:
        """The variables, with a stand-in for each frame that the script names, and no other."""
        shown = {name: value for name, value in variables.items() if not is_frame(value)}
        if len(shown) < len(variables):
            for name in {token.name for token in tokenize(script)} & variables.keys() - set(shown):
                self._variables[name] = self._frame(variables[name])
                shown[name] = self._stand_in(name, self._variables[name])
        return shown

    def lent(self, name: str, value: object) -> object:
        """What to register for an entry of `tables`."""
        if not is_frame(value):
            return value
        frame = self._lent[name.lower()] = self._frame(value)
        return self._stand_in(name, frame)

    def __bool__(self) -> bool:
        return bool(self._variables or self._lent)

    def find(self, name: str) -> Frame | None:
        """In DuckDB's order: `tables`, then stored tables, then variables."""
        if name.lower() in self._lent:
            return self._lent[name.lower()]
        if name not in self._variables:
            return None
        try:
            eval("bind(sql)", {"bind": self.connection.sql, "sql": f"FROM {identifier(name)}"}, {})
        except duckdb.Error:
            return self._variables[name]
        return None

    def _frame(self, value: object) -> Frame:
        return self._by_id.setdefault(id(value), _as_frame(value))

    def _stand_in(self, name: str, frame: Frame) -> duckdb.DuckDBPyRelation:
        """It binds like the frame, but reading it is an error, never an empty table."""
        refusal = literal(
            f"{name} is a Spark DataFrame, which is never collected. It can only be the whole "
            "FROM clause of a MINE statement. Join and filter it in Spark first, or pass "
            f"{name}.toArrow() if it is small."
        )
        empty = self.connection.from_arrow(frame.schema.empty_table())
        columns = ", ".join(
            f"CAST(error({refusal}) AS {kind}) AS {identifier(column)}"
            for column, kind in zip(empty.columns, empty.types, strict=True)
        )
        return self.connection.sql(f"SELECT {columns} WHERE error({refusal})")
