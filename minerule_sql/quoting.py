"""The only place where users' names and values are written into SQL."""

from collections.abc import Iterable

import duckdb


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def literal(value: object) -> str:
    """A Python value as a SQL constant, of the type that DuckDB would bind it as."""
    if isinstance(value, str):
        quoted = "'" + value.replace("'", "''") + "'"
        # A NUL would end the statement's text.
        return "(" + quoted.replace("\0", "' || chr(0) || '") + ")" if "\0" in value else quoted
    if isinstance(value, float):
        return f"('{float(value)!r}'::DOUBLE)"
    constant = str(duckdb.ConstantExpression(value))
    # `item IN ([1, 2])` would compare the item with the whole list.
    return constant if constant.startswith("[") else f"({constant})"


def text_list(texts: Iterable[str]) -> str:
    return f"[{', '.join(map(literal, texts))}]"
