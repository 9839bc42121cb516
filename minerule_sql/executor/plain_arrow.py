"""Gives the kernel the same Arrow, whatever the connection's settings make DuckDB export."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from minerule_sql.quoting import identifier

if TYPE_CHECKING:
    import duckdb
    import pyarrow as pa

_TEXT_ROWS = 2**13
_HAS_BYTES = re.compile(r"VARCHAR|BLOB|JSON")


def batch_rows(relation: duckdb.DuckDBPyRelation, at_most: int = 1_000_000) -> int:
    """An Arrow array holds at most 2 GB of text, so text comes in smaller batches."""
    has_text = any(_HAS_BYTES.search(str(kind)) for kind in relation.types)
    return min(at_most, _TEXT_ROWS) if has_text else at_most


def plain(table: pa.Table) -> pa.Table:
    """With names in lower case, booleans as bits, and no views."""
    import pyarrow as pa

    for at, field in enumerate(table.schema):
        if field.type == pa.bool8():
            table = table.set_column(
                at, field.name, table.column(at).cast(pa.int8()).cast(pa.bool_())
            )
        elif "_view" in str(field.type):
            chunks = table.column(at).chunks or [pa.nulls(0, field.type)]
            column = pa.chunked_array([_without_views(chunk) for chunk in chunks])
            table = table.set_column(at, field.name, column)
    return table.rename_columns([name.lower() for name in table.column_names])


def _without_views(array: pa.Array) -> pa.Array:
    """Arrow can neither take from views nor cast the nested ones."""
    import pyarrow as pa
    import pyarrow.compute as pc

    kind = array.type
    if pa.types.is_string_view(kind):
        return array.cast(pa.string())
    if pa.types.is_binary_view(kind):
        return array.cast(pa.binary())
    if pa.types.is_struct(kind):
        members = [_without_views(array.field(at)) for at in range(kind.num_fields)]
        return pa.StructArray.from_arrays(members, kind.names, mask=array.is_null())
    if not hasattr(kind, "value_field"):
        return array
    ends = pc.cumulative_sum(pc.list_value_length(array).fill_null(0).cast(pa.int32()))
    offsets = pa.concat_arrays([pa.array([0], pa.int32()), ends])
    return pa.ListArray.from_arrays(offsets, _without_views(array.flatten()), mask=array.is_null())


def typed_relation(
    connection: duckdb.DuckDBPyConnection, table: pa.Table, types: dict[str, str]
) -> duckdb.DuckDBPyRelation:
    """The table, with these columns cast back to the types that they had before Arrow."""
    relation = connection.from_arrow(table)
    found = dict(zip(relation.columns, map(str, relation.types), strict=True))
    casts = [
        f"CAST({identifier(name)} AS {kind}) AS {identifier(name)}"
        for name, kind in types.items()
        if found[name] != kind
    ]
    return relation.project(f"* REPLACE ({', '.join(casts)})") if casts else relation
