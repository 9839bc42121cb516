"""Refuses a macro that would stand in for a built-in function or operator in the mining SQL.

Writing `system.main.` before each call would not do: operators, syntax such as `[1]`, and DuckDB's
own macros all look their functions up by name.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from weakref import WeakKeyDictionary

import duckdb

from minerule_sql.errors import MineRuleError, Span
from minerule_sql.quoting import identifier

# The built-in names that our SQL may reach. Any other, such as `add`, is the user's to take.
NEEDED = re.compile(
    r"""\W.* | __.* | is\ .*
    | (arg|array|bit|bool|current|duckdb|list|map|pragma|read|regexp|str|string|struct|to)_.*
    | (md5|generate|epoch|count|concat|row|min|max).* | abs | any_value | avg | cast_to_type
    | ceil | chr | constant_or_null | contains | (de|en)code | (dense_)?rank | error | exp | first
    | floor | getvariable | glob | greatest | hash | if | is(finite|inf|nan) | lag | last | lead
    | jaro_winkler_similarity | least | left | len(gth)? | lgamma | list | ln | log10 | lower
    | [lr]?trim | map | nfc_normalize | nullif | parse_formatted_bytes | pow | prefix | random
    | range | replace | right | round | sniff_csv | split_part | sqrt | (starts|ends)_with
    | strip_accents | strlen | strpos | substr(ing)? | suffix | sum | try_strptime | txid_current
    | in_search_path | (json|parquet)_.* | printf | typeof | flatten | fsum | unnest
    | microsecond | month | year""",
    re.VERBOSE,
)
_CLASHES = """
WITH functions AS MATERIALIZED (
    SELECT database_name, schema_name, function_name, internal,
           system.main.lower(function_name) AS name,
           function_type IN ('table', 'table_macro') AS gives_table
    FROM system.main.duckdb_functions())
SELECT database_name, schema_name, function_name, gives_table FROM functions
SEMI JOIN (FROM functions WHERE internal) USING (name, gives_table)
WHERE NOT internal AND system.main.in_search_path(database_name, schema_name)"""

# Listing the functions takes as long as a small statement, so a clean catalog is remembered.
_clean_at: WeakKeyDictionary[duckdb.DuckDBPyConnection, int] = WeakKeyDictionary()


def _version(connection: duckdb.DuckDBPyConnection) -> int | None:
    """DuckDB's count of the statements, on any connection, that may have changed a name's meaning.

    It is not public. Without it, the functions are listed every time.
    """
    count = getattr(connection, "_catalog_version", None)
    return count() if count else None


def refuse_captures(connection: duckdb.DuckDBPyConnection, span: Span) -> None:
    version = _version(connection)
    if version is not None and _clean_at.get(connection) == version:
        return
    for *place, name, gives_table in connection.execute(_CLASHES).fetchall():
        if NEEDED.fullmatch(name.lower()):
            macro = "TABLE " * gives_table + ".".join(map(identifier, (*place, name)))
            raise MineRuleError(
                f"The macro {name} hides DuckDB's own {name}, which mining needs.",
                span,
                f"Give yours another name, and remove this one with DROP MACRO {macro}",
            )
    if version is not None:
        _clean_at[connection] = version


@contextmanager
def making_no_macro(connection: duckdb.DuckDBPyConnection, statements: int) -> Iterator[None]:
    """Stands around so many statements of ours, which move the version but leave it clean."""
    before = _version(connection)
    yield
    is_clean = before is not None and _clean_at.get(connection) == before
    if before is not None and is_clean and _version(connection) == before + statements:
        _clean_at[connection] = before + statements
