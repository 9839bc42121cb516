"""Finds the CTEs that must be evaluated once, although a mining subquery runs on its own."""

from collections.abc import Iterator
from typing import NamedTuple

from minerule_sql.errors import Span
from minerule_sql.syntax import tree
from minerule_sql.syntax.placeholders import cte_ends
from minerule_sql.syntax.token_range import TokenRange
from minerule_sql.syntax.tokens import tokenize


class Cte(NamedTuple):
    name: str
    span: Span  # from its name to the end of its query
    is_materialized: bool | None  # None where the script does not say
    clauses: tuple[tree.Sql, ...]  # the WITH clauses that it sees, the last of which it ends


def shared_ctes(subquery: tree.Subquery, statement: Span) -> list[Cte]:
    """Of those that the subquery reads, the ones that DuckDB would materialize, earliest first."""
    read, shared = set(_table_names(subquery.span)), []
    for cte in reversed(list(_visible(subquery.ctes))):
        if cte.name.lower() in read:
            read.update(_table_names(cte.span))
            later = _table_names(Span(statement.script, cte.span.end, statement.end))
            is_reread = later.count(cte.name.lower()) > 1
            if is_reread if cte.is_materialized is None else cte.is_materialized:
                shared.append(cte)
    return shared[::-1]


def _table_names(span: Span) -> list[str]:
    """Every name that could be a table's. One too many only stores a CTE needlessly."""
    tokens = list(tokenize(span.text))
    words = ["", *(token.text for token in tokens), ""]
    return [
        (token.name or token.text.strip("'")).lower()
        for before, token, after in zip(words, tokens, words[2:], strict=False)
        if "." not in (before, after)
    ]


def _visible(clauses: tuple[tree.Sql, ...]) -> Iterator[Cte]:
    for depth, clause in enumerate(clauses):
        sql = TokenRange.of(clause)
        start = 2 if sql.keyword(1) == "RECURSIVE" and sql.keyword(2) not in ("AS", "(") else 1
        for stop in cte_ends(sql, 0):
            own, name, prefix = sql.part(start, stop), sql.tokens[start], sql.part(0, stop)
            words = [own.keyword(position) for position in own.top_level()]
            placeholders = tuple(one for one in clause.placeholders if one.end <= len(prefix.text))
            yield Cte(
                name.name or name.text.strip("'"),
                own.span,
                words[-3] != "NOT" if words[-2] == "MATERIALIZED" else None,
                (*clauses[:depth], tree.Sql(prefix.text, prefix.span, placeholders)),
            )
            start = stop + 1
