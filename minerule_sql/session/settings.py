"""Undoes SET and USE, which a ROLLBACK does not."""

from collections.abc import Iterator
from contextlib import contextmanager

import duckdb

from minerule_sql.quoting import identifier, literal

_SETTINGS = "SELECT name, value FROM duckdb_settings() WHERE name <> 'schema'"
_VARIABLES = "SELECT name, [value, type] FROM duckdb_variables()"


@contextmanager
def settings_restored(connection: duckdb.DuckDBPyConnection) -> Iterator[None]:
    def read(select: str) -> dict[str, str]:
        return dict(connection.execute(select).fetchall())

    settings, variables = read(_SETTINGS), read(_VARIABLES)
    try:
        yield
    finally:
        for name, value in read(_SETTINGS).items():
            if name in settings and settings[name] != value:
                connection.execute(f"RESET {identifier(name)}")  # a default is shown rounded
                if read(_SETTINGS)[name] != settings[name]:
                    connection.execute(f"SET {identifier(name)} = {literal(settings[name])}")
        changed = read(_VARIABLES)
        for name in changed.keys() - variables.keys():
            connection.execute(f"RESET VARIABLE {identifier(name)}")
        for name, earlier in variables.items():
            if changed.get(name) != earlier:
                constant = f"CAST({literal(earlier[0])} AS {earlier[1]})"
                connection.execute(f"SET VARIABLE {identifier(name)} = {constant}")
