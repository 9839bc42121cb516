"""Tables in transit. As bytes, DuckDB's types pass through Spark unseen."""

from dataclasses import dataclass

import duckdb
import pyarrow as pa

from minerule_sql.quoting import identifier


def to_ipc(table: pa.Table) -> bytes:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return bytes(sink.getvalue().to_pybytes())


def from_ipc(stream: bytes | bytearray) -> pa.Table:
    return pa.ipc.open_stream(stream).read_all()


@dataclass(frozen=True)
class Batch:
    stream: bytes
    types: tuple[tuple[str, str], ...]  # each column's name and type, which Arrow may have changed

    @staticmethod
    def of(relation: duckdb.DuckDBPyRelation) -> "Batch":
        types = tuple(zip(relation.columns, map(str, relation.types), strict=True))
        return Batch(to_ipc(relation.to_arrow_table()), types)

    @property
    def table(self) -> pa.Table:
        return from_ipc(self.stream)

    def select(self, name: str) -> str:
        """The rows as they were sent, once `table` is registered under this name."""
        casts = (
            f"CAST({identifier(column)} AS {kind}) AS {identifier(column)}"
            for column, kind in self.types
        )
        return f"SELECT {', '.join(casts)} FROM {identifier(name)}"
