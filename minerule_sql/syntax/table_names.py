"""Finds the tables and files that a query takes its rows from, without asking DuckDB."""

# ruff: noqa: SIM905

import re
from collections.abc import Iterator
from typing import NamedTuple

from minerule_sql.syntax.token_range import TokenRange

ENDS_FROM = {*"SELECT VALUES WHERE GROUP HAVING QUALIFY WINDOW ORDER LIMIT".split()}
ENDS_FROM |= {"UNION", "EXCEPT", "INTERSECT"}
_OPENS_QUERY = {*"SELECT FROM WITH VALUES TABLE PIVOT UNPIVOT PIVOT_WIDER PIVOT_LONGER".split()}
_OPENS_QUERY |= {*"DESCRIBE SUMMARIZE SHOW MINE APPLY FIND USE".split()}
_READS_FILES = re.compile(r"READ_\w+|PARQUET_SCAN")


class TableName(NamedTuple):
    parts: tuple[str, ...]  # of catalog.schema.table
    is_string: bool = False  # then it is a path

    @property
    def text(self) -> str:
        return ".".join(self.parts)

    @property
    def is_parquet(self) -> bool:
        return self.parts[-1].lower().endswith(".parquet")


def opens_query(sql: TokenRange, position: int) -> bool:
    return sql.keyword(position) in _OPENS_QUERY


def table_names(sql: TokenRange, *, in_from: bool) -> Iterator[TableName]:
    """In FROM clauses, and the subqueries that stand there. Conditions and options are not read."""
    is_due = in_from
    for at in sql.top_level():
        word = sql.keyword(at)
        if is_due and (word == "LATERAL" or ":" in (word, sql.keyword(at + 1))):
            continue
        if word == "(" and at in sql.closers and is_due:
            yield from table_names(sql.inside(at), in_from=not opens_query(sql, at + 1))
        elif is_due and sql.keyword(at + 1) == "(":
            if _READS_FILES.fullmatch(word) and at + 1 in sql.closers:
                yield from _paths(sql.inside(at + 1))
        elif is_due and sql.kind(at) == "string":
            yield from _paths(sql.part(at, at + 1))
        elif is_due and sql.name(at):
            stop = at + 1
            while sql.keyword(stop) == "." and sql.name(stop + 1):
                stop += 2
            if sql.keyword(stop) != "(":
                yield TableName(tuple(map(sql.name, range(at, stop, 2))))
        if word == "FROM":
            in_from = sql.keyword(at - 1) != "DISTINCT" or sql.keyword(at - 2) == "SELECT"
        elif word in ENDS_FROM:
            in_from = False
        is_due = in_from and word in ("FROM", "JOIN", ",")


def _paths(arguments: TokenRange) -> Iterator[TableName]:
    """The first argument, if it is a plain string or a list of them."""
    first = arguments.split_at(arguments.commas())[0]
    if first.keyword(0) == "[" and first.after(0) == len(first.tokens) > 2:
        first = first.inside(0)
    for member in first.split_at(first.commas()):
        if len(member.tokens) == 1 and member.kind(0) == "string":
            yield TableName((member.tokens[0].string,), is_string=True)
