"""Finds a result's record again: on an Arrow table, a relation, a named table or a Parquet file."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, TypeVar, cast
from weakref import WeakKeyDictionary

import duckdb

from minerule_sql.errors import Span
from minerule_sql.executor.database import Database
from minerule_sql.quoting import literal
from minerule_sql.record import METADATA_KEY, Record
from minerule_sql.syntax.placeholders import cte_ends
from minerule_sql.syntax.table_names import TableName, table_names
from minerule_sql.syntax.token_range import TokenRange

Rows = TypeVar("Rows")

# A relation has nowhere of its own to hold a record.
_of_relations: WeakKeyDictionary[duckdb.DuckDBPyRelation, Record] = WeakKeyDictionary()
_UNNAMED = "__duckdb_source"  # how DuckDB writes a Python object or stored rows in SQL
_PATTERN_COLUMNS = {"body", "itemset", "sequence"}


def attach(rows: Rows, record: Record | None) -> Rows:
    """The relation or the Arrow table, with the record."""
    if not record:
        return rows
    if isinstance(rows, duckdb.DuckDBPyRelation):
        _of_relations[rows] = record
        return rows
    return cast(Rows, cast(Any, rows).replace_schema_metadata({METADATA_KEY: record.to_json()}))


def holds_patterns(relation: duckdb.DuckDBPyRelation | None) -> bool:
    if relation is None:
        return False
    columns = zip(relation.columns, relation.types, strict=True)
    return any(name.lower() in _PATTERN_COLUMNS and kind.id == "list" for name, kind in columns)


def record_of(rows: Any) -> Record | None:
    """A query of patterns that reads one table or file has the record of that."""
    if not isinstance(rows, duckdb.DuckDBPyRelation):
        arrow = sys.modules.get("pyarrow")  # whoever holds a table has imported it
        if arrow and isinstance(rows, arrow.Table | arrow.RecordBatch | arrow.RecordBatchReader):
            return Record.from_json((rows.schema.metadata or {}).get(METADATA_KEY))
        return None
    if rows in _of_relations or not holds_patterns(rows):
        return _of_relations.get(rows)
    names = sources_of(rows.sql_query(), in_from=False)
    if len(names) == 1 and not names[0].text.startswith(_UNNAMED):
        # A relation does not give its connection away, but a subquery in it runs there.
        with suppress(duckdb.Error):  # it reads a stream, which is used up
            asked = rows.limit(0).aggregate("count(*)").project(f"({_lookup(names[0])})")
            return Record.from_json(asked.fetchall()[0][0])
    return None


def sources_of(text: str, ctes: Sequence[str] = (), *, in_from: bool) -> list[TableName]:
    """The tables and files that the SQL reads, with those of each CTE in the place of its name."""
    *around, sql = (TokenRange(one, Span(one, 0, len(one))) for one in (*ctes, text))
    bodies = {name: body for clause in (*around, sql) for name, body in _ctes(clause)}
    seen: set[str] = set()

    def resolved(names: Iterator[TableName]) -> Iterator[TableName]:
        for name in names:
            if (key := name.text.lower()) in bodies and key not in seen:
                seen.add(key)
                yield from resolved(table_names(bodies[key], in_from=False))
            else:
                yield name

    return list(dict.fromkeys(resolved(table_names(sql, in_from=in_from))))


def _ctes(sql: TokenRange) -> Iterator[tuple[str, TokenRange]]:
    openers = {closer: opener for opener, closer in sql.closers.items()}
    for at in (at for at, token in enumerate(sql.tokens) if token.keyword == "WITH"):
        start = at + 1 + (sql.keyword(at + 1) == "RECURSIVE")
        for end in cte_ends(sql, at):
            yield sql.name(start).lower(), sql.inside(openers[end - 1])
            start = end + 1


def record_named(name: TableName, database: Database) -> Record | None:
    """As in DuckDB, a table comes before a variable of its name."""
    for (text,) in database.fetch(_lookup(name)):
        return Record.from_json(text)
    return record_of(database.variables.get(name.text))


def _lookup(name: TableName) -> str:
    """A SELECT of the file's metadata, or of the table's comment. It has at most one row."""
    if name.is_parquet:
        return (
            f"SELECT value FROM system.main.parquet_kv_metadata({literal(name.text)}) "
            f"WHERE key = {literal(METADATA_KEY.decode())} LIMIT 1"
        )
    *place, table = (f"lower({literal(part)})" for part in name.parts)
    is_there = {
        0: "in_search_path(database_name, schema_name)",
        1: "(lower(schema_name) = {0} AND in_search_path(database_name, 'main') "
        "OR lower(database_name) = {0} AND schema_name = 'main')",
    }.get(len(place), "lower(database_name) = {0} AND lower(schema_name) = {1}")
    columns = "database_name, schema_name, comment, temporary"
    return (
        f"SELECT comment FROM (SELECT table_name AS name, {columns} FROM duckdb_tables() "
        f"UNION ALL SELECT view_name, {columns} FROM duckdb_views() WHERE NOT internal) "
        f"WHERE lower(name) = {table} AND {is_there.format(*place)} "
        "ORDER BY temporary DESC, schema_name = current_schema() DESC LIMIT 1"
    )
