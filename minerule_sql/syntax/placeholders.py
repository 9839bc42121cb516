"""Finds the placeholders in a piece of SQL: parameters, basket files and mining subqueries."""

from __future__ import annotations

import re
from bisect import bisect_left
from dataclasses import dataclass, field, replace

from minerule_sql.errors import MineRuleError
from minerule_sql.syntax import limits, tree
from minerule_sql.syntax.lexer import name_at, parameter_at
from minerule_sql.syntax.statements import opens_mining, parse_mining
from minerule_sql.syntax.token_range import TokenRange

_Content = tree.Parameter | tree.Subquery | tree.BasketCall

_EXPLAIN = r"(?:EXPLAIN (?:ANALY[SZ]E )?)?"
_STORED = (
    _EXPLAIN + r"(?:PREPARE|CREATE (?:OR REPLACE )?(?:(?:TEMP|TEMPORARY|LOCAL|GLOBAL|RECURSIVE"
    r"|SECURE|MATERIALIZED) )*(VIEW|MACRO|FUNCTION|TRIGGER)) "
)
_TAKES_QUERY = _EXPLAIN + r"(CREATE|INSERT|PREPARE|WITH|DESCRIBE|SUMMARIZE) "
# After these words, `read_baskets(...)` is a name that is being defined, or someone else's.
_NOT_A_CALL = frozenset((".", "TABLE", "VIEW", "MACRO", "FUNCTION", "INTO", "EXISTS", "AS"))


@dataclass(frozen=True)
class Scope:
    """What a piece of SQL inherits from the SQL around it."""

    ctes: tuple[tree.Sql, ...] = ()
    depth: int = 0
    stored_as: str | None = None  # "view" and the like, where DuckDB keeps the SQL for later
    # What the script's USE HIERARCHY lines have named, until a DMQL statement takes it.
    hierarchies: list[tree.HierarchyUse] = field(default_factory=list)

    def embed(self, sql: TokenRange) -> tree.Sql:
        return _Scanner(sql, self).sql()


def ordinary_sql(sql: TokenRange, scope: Scope) -> tree.Sql:
    opening = sql.phrase(0, 8)
    stored = re.match(_STORED, opening)
    scope = replace(
        scope, stored_as=(stored[1] or "prepared statement").lower() if stored else None
    )
    bare_query = _bare_query(sql) if re.match(_TAKES_QUERY, opening) else None
    return _Scanner(sql, scope).sql(bare_query)


def _bare_query(sql: TokenRange) -> int | None:
    """Where the mining statement of `CREATE TABLE r AS MINE RULE ...` begins."""
    for position in sql.top_level():
        if sql.keyword(position) in ("SELECT", "FROM", "VALUES", "SET"):
            break
        if opens_mining(sql, position) and sql.keyword(position - 1) != "INTO":
            return position
    return None


@dataclass
class _With:
    start: int
    ends: list[int]  # the position after each CTE
    stop: int  # where the query that it belongs to stops
    prefixes: dict[int, tree.Sql] = field(default_factory=dict)  # by their number of CTEs


class _Scanner:
    """One pass over the tokens, from left to right, that never recurses into plain brackets."""

    def __init__(self, sql: TokenRange, scope: Scope) -> None:
        self._sql = sql
        self._scope = scope
        self._found: list[_Content] = []
        self._withs: list[_With] = []
        self._subqueries = 0

    def sql(self, bare_query: int | None = None) -> tree.Sql:
        sql = self._sql
        stops = [len(sql.tokens)]  # of the whole, and of each bracket that is open
        query_starts = {bare_query}
        position = 0
        while position < len(sql.tokens):
            word, after = sql.keyword(position), position + 1
            if position == stops[-1]:
                stops.pop()
                while self._withs and self._withs[-1].stop == position:
                    self._withs.pop()
            elif position in sql.closers:
                stops.append(sql.closers[position])
                if word == "(":
                    query_starts.add(after)
            elif position in query_starts and opens_mining(sql, position):
                after = stops[-1]
                self._found.append(self._subquery(position, after))
            elif word == "WITH" and (ends := cte_ends(sql, position)):
                self._withs.append(_With(position, ends, stops[-1]))
                query_starts.add(ends[-1])
            elif word == "READ_BASKETS" and self._is_call(position):
                after = sql.after(position + 1)
                self._found.append(self._basket_call(sql.part(position, after)))
            elif (parameter := parameter_at(sql, position)) and (
                self._scope.stored_as != "prepared statement"
            ):
                self._found.append(parameter)
            position = after
        return self._with_placeholders(sql)

    def _with_placeholders(self, part: TokenRange) -> tree.Sql:
        span = part.span
        first, last = (
            bisect_left(self._found, edge, key=lambda content: content.span.start)
            for edge in (span.start, span.end)
        )
        placeholders = (
            tree.Placeholder(
                content.span.start - span.start, content.span.end - span.start, content
            )
            for content in self._found[first:last]
        )
        return tree.Sql(span.text, span, tuple(placeholders))

    def _inner_scope(self, part: TokenRange) -> Scope:
        if self._scope.depth >= limits.MAX_NESTED_STATEMENTS:
            raise limits.too_deep("Statements", limits.MAX_NESTED_STATEMENTS, part.span)
        return replace(self._scope, depth=self._scope.depth + 1)

    def _visible_ctes(self, position: int) -> tuple[tree.Sql, ...]:
        visible = list(self._scope.ctes)
        for clause in self._withs:
            if count := bisect_left(clause.ends, position + 1):
                if count not in clause.prefixes:
                    prefix = self._sql.part(clause.start, clause.ends[count - 1])
                    clause.prefixes[count] = self._with_placeholders(prefix)
                visible.append(clause.prefixes[count])
        return tuple(visible)

    def _subquery(self, start: int, stop: int) -> tree.Subquery:
        part = self._sql.part(start, stop)
        if self._scope.stored_as:
            raise MineRuleError(
                f"A {self._scope.stored_as} cannot hold a mining statement: DuckDB would have to "
                "run it later, on its own.",
                part.span,
                "Store the result instead: CREATE TABLE name AS (MINE RULE ...).",
            )
        self._subqueries += 1
        if self._subqueries > limits.MAX_SUBQUERIES:
            reason = f"A query can hold at most {limits.MAX_SUBQUERIES} mining statements."
            raise MineRuleError(
                reason, part.span, "PARTITION BY mines many parts in one statement."
            )
        scope = replace(self._inner_scope(part), ctes=self._visible_ctes(start))
        statement = parse_mining(part, scope.embed, scope.hierarchies)
        if isinstance(statement, tree.Mine) and statement.name:
            raise MineRuleError(
                "A named mining statement creates a table, so it cannot be part of a query.",
                statement.name[-1].span,
                "Leave out the name and its AS, or run the statement on its own first.",
            )
        return tree.Subquery(statement, scope.ctes, part.span)

    def _is_call(self, position: int) -> bool:
        sql = self._sql
        if sql.keyword(position + 1) != "(" or sql.keyword(position - 1) in _NOT_A_CALL:
            return False
        return sql.phrase(sql.after(position + 1), 2) != "AS ( "  # a CTE of that name

    def _basket_call(self, call: TokenRange) -> tree.BasketCall:
        hint = "Write read_baskets('baskets.csv'), or read_baskets('baskets.txt', sep := ';')."
        arguments = call.inside(1).split_at_commas()
        if not arguments or _option_name(arguments[0]):
            raise MineRuleError("read_baskets takes the path of a file first.", call.span, hint)
        embed = self._inner_scope(call).embed
        options = []
        for argument in arguments[1:]:
            if not (name := _option_name(argument)):
                reason = "After the path, each argument of read_baskets needs a name and a value."
                raise MineRuleError(reason, argument.span, hint)
            options.append((name, embed(argument.part(2))))
        return tree.BasketCall(embed(arguments[0]), tuple(options), call.span)


def _option_name(argument: TokenRange) -> tree.Name | None:
    named = len(argument.tokens) > 2 and argument.keyword(1) in (":=", "=", "=>")
    return name_at(argument, 0) if named else None


def cte_ends(sql: TokenRange, start: int) -> list[int]:
    """The position after each `name [(columns)] AS [[NOT] MATERIALIZED] (query)` of a WITH."""
    ends: list[int] = []
    position = start + 1
    if sql.keyword(position) == "RECURSIVE" and sql.keyword(position + 1) not in ("AS", "("):
        position += 1
    while sql.name(position) or sql.kind(position) == "string":
        position += 1
        if sql.keyword(position) == "(":
            position = sql.after(position)
        if sql.phrase(position, 3) == "USING KEY ( ":
            position = sql.after(position + 2)
        link = re.match(r"AS (NOT )?(MATERIALIZED )?(?=\( )", sql.phrase(position, 4))
        if not link:
            break
        position = sql.after(position + link[0].count(" "))
        ends.append(position)
        if sql.keyword(position) != ",":
            break
        position += 1
    return ends
