"""Keeps a stream that a script reads twice: some would silently be empty the second time."""

from collections import Counter
from collections.abc import Mapping

import duckdb

from minerule_sql.errors import MineRuleError
from minerule_sql.executor.frames import is_frame
from minerule_sql.syntax.tokens import tokenize


def rereadable(tables: Mapping[str, object], script: str) -> Mapping[str, object]:
    streams = [name for name, table in tables.items() if _is_stream(table)]
    if not streams:
        return tables
    import pyarrow as pa

    mentions = Counter(token.name.lower() for token in tokenize(script))
    try:
        kept = {name: pa.table(tables[name]) for name in streams if mentions[name.lower()] > 1}
    except (OSError, pa.ArrowException) as error:
        raise MineRuleError(f"An Arrow stream cannot be read: {error}") from None
    return {**tables, **kept}


def _is_stream(table: object) -> bool:
    if isinstance(table, duckdb.DuckDBPyRelation) or is_frame(table):
        return False
    return hasattr(type(table), "__arrow_c_stream__") and not hasattr(type(table), "__len__")
