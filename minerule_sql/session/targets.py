"""The table that a named statement creates. It is looked up first, so no mining is wasted."""

import re
from typing import NamedTuple

from minerule_sql.errors import MineRuleError, Span
from minerule_sql.executor.database import Database
from minerule_sql.quoting import identifier, literal
from minerule_sql.record import Record
from minerule_sql.syntax import tree
from minerule_sql.syntax.token_range import TokenRange

_CREATES = re.compile(r"CREATE (OR REPLACE )?((TEMP|TEMPORARY) )?TABLE (?!IF NOT )")


class Target(NamedTuple):
    name: str
    create: str  # the `CREATE TABLE name AS` that will store the result
    takes_comments: bool  # an attached SQLite database, say, does not


def comment_clause(table: str, record: Record) -> str:
    return f"COMMENT ON TABLE {table} IS {literal(record.to_json())}"


def created_table(database: Database, sql: TokenRange) -> str | None:
    """The name in `CREATE TABLE name AS`, if that is sure to be new and can take a comment."""
    opening = _CREATES.match(sql.phrase(0, 8))
    stop = next((at for at in sql.top_level() if sql.keyword(at) in ("AS", "(")), 0)
    if not opening or sql.keyword(stop) != "AS":
        return None
    name = sql.part(opening[0].count(" "), stop)
    is_foreign = database.fetch(
        "SELECT 1 FROM duckdb_databases() WHERE type <> 'duckdb' AND lower(database_name) "
        f"IN (lower(current_database()), lower({literal(name.name(0))}))"
    )
    return None if is_foreign else name.text


def written_name(statement: tree.Mine) -> str:
    return ".".join(identifier(part.text) for part in statement.name)


def create_clause(statement: tree.Mine, name: str, *, temporary: bool) -> str:
    return f"CREATE {'OR REPLACE ' * statement.replace}{'TEMP ' * temporary}TABLE {name} AS"


def check_target(database: Database, statement: tree.Mine) -> Target:
    *place, table = (part.text for part in statement.name)
    first, last = statement.name[0].span, statement.name[-1].span
    span = Span(first.script, first.start, last.end)
    named = f"lower({literal(table)})"
    found = database.fetch(
        f"""SELECT database_name, schema_name, readonly, kind, type = 'duckdb'
        FROM duckdb_schemas() JOIN duckdb_databases() USING (database_name)
        LEFT JOIN (
            SELECT schema_oid, 'table' AS kind FROM duckdb_tables()
            WHERE lower(table_name) = {named}
            UNION ALL
            SELECT schema_oid, 'view' FROM duckdb_views()
            WHERE lower(view_name) = {named} AND NOT internal
        ) ON schema_oid = oid
        WHERE {_is_home(place)}
        ORDER BY database_name = 'temp' DESC"""
    )
    if not found:
        hint = "Create it first, with CREATE SCHEMA or ATTACH."
        raise MineRuleError(f"There is no schema or database {'.'.join(place)}.", span, hint)
    catalog, schema, is_read_only, kind, is_duckdb = found[0]
    if kind == "view":
        raise MineRuleError(f"{table} already exists, as a view.", span, "Choose another name.")
    if kind and not statement.replace:
        hint = "Write MINE OR REPLACE to overwrite it, or choose another name."
        raise MineRuleError(f"The table {table} already exists.", span, hint)
    if is_read_only:
        hint = f"Leave the name out, or write temp.{table} for a temporary table."
        raise MineRuleError(f"The database {catalog} is read-only.", span, hint)
    name = ".".join(map(identifier, (catalog, schema, table)))
    return Target(name, create_clause(statement, name, temporary=catalog == "temp"), is_duckdb)


def _is_home(place: list[str]) -> str:
    """Which schema the name means. A bare name means a temporary table, if there is one."""
    names = [f"lower({literal(name)})" for name in place]
    is_current = "database_name = current_database()"
    if not names:
        is_temporary = "database_name = 'temp' AND kind IS NOT NULL"
        return f"{is_current} AND schema_name = current_schema() OR {is_temporary}"
    if len(names) == 2:
        return f"lower(database_name) = {names[0]} AND lower(schema_name) = {names[1]}"
    in_database = f"lower(database_name) = {names[0]} AND schema_name = 'main'"
    return f"{is_current} AND lower(schema_name) = {names[0]} OR {in_database}"
