"""Data that is spread over machines, and how a statement comes by it. It imports no pyspark."""

from __future__ import annotations

import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack
from typing import TYPE_CHECKING, Any, Protocol

import duckdb

from minerule_sql.quoting import identifier, literal
from minerule_sql.syntax.tokens import tokenize

if TYPE_CHECKING:
    import pyarrow as pa

# Turns one piece's values into others. It is pickled, and may run more than once.
Work = Callable[[Iterator[Any]], Iterable[Any]]


class Pieces(Protocol):
    """Lazy, immutable pieces of values. What a method holds on the cluster lasts for `scope`."""

    @property
    def count(self) -> int: ...

    def map(self, work: Work, scope: ExitStack) -> Pieces: ...

    def shuffle(self, count: int) -> Pieces:
        """Takes (number, value), and moves each to the piece with that number."""

    def persist(self, scope: ExitStack) -> Pieces: ...

    def reduce(self, merge: Callable[[Any, Any], Any]) -> Any:
        """Runs one job. Each value is merged exactly once, in any order."""


class Frame(ABC):
    @property
    @abstractmethod
    def schema(self) -> pa.Schema: ...

    @property
    def collated(self) -> set[str]:
        """The columns with a collation, which Arrow does not carry."""
        return set()

    @abstractmethod
    def read(self, columns: list[str]) -> Pieces:
        """At least one piece, whose values are Arrow IPC streams."""

    @abstractmethod
    def shard_count(self, pieces: int) -> int: ...

    @abstractmethod
    def stoppable(self, stop: bytearray) -> AbstractContextManager[None]:
        """Within it, jobs end in CancelledError once the byte is set."""


def is_frame(value: object) -> bool:
    # Whoever holds a Spark DataFrame has imported its module.
    spark_frame = getattr(sys.modules.get("pyspark.sql.dataframe"), "DataFrame", Frame)
    return issubclass(type(value), (Frame, spark_frame))


def _as_frame(value: Any) -> Frame:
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

    def hidden(self, variables: Mapping[str, object], script: str) -> dict[str, object]:
        """The variables, with a stand-in for each frame that the script names, and no other."""
        shown = {name: value for name, value in variables.items() if not is_frame(value)}
        if len(shown) < len(variables):
            for name in {token.name for token in tokenize(script)} & variables.keys() - set(shown):
                self._variables[name] = _as_frame(variables[name])
                shown[name] = self._stand_in(name, self._variables[name])
        return shown

    def lent(self, name: str, value: object) -> object:
        """What to register for an entry of `tables`."""
        if not is_frame(value):
            return value
        frame = self._lent[name.lower()] = _as_frame(value)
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
