"""Tells a statement's rows from the status that DuckDB returns in place of rows."""

from dataclasses import dataclass

import duckdb

from minerule_sql.session import Result
from minerule_sql.syntax.tokens import tokenize

_QUERIES = ("(", "EXECUTE", "FROM", "PIVOT", "SELECT", "TABLE", "UNPIVOT", "VALUES", "WITH")


@dataclass(frozen=True)
class Rows:
    """A result whose rows are stored, and so can be read again."""

    relation: duckdb.DuckDBPyRelation
    result: Result


def rows_of(result: Result) -> duckdb.DuckDBPyRelation | None:
    """None for the `Count` or `Success` of a CREATE, INSERT, SET and the like."""
    relation = result.relation
    if relation is None or relation.columns not in (["Count"], ["Success"]):
        return relation
    words = [token.keyword for token in tokenize(result.span.text)]
    return relation if words[0] in _QUERIES or "RETURNING" in words else None
