"""Fills in what DuckDB cannot run as it stands: parameters, basket files and mining subqueries."""

from collections.abc import Callable, Mapping
from dataclasses import fields, is_dataclass, replace
from decimal import Decimal, InvalidOperation
from typing import Any, TypeVar

import duckdb

from minerule_sql.duckdb_errors import from_duckdb
from minerule_sql.errors import MineRuleError, Span
from minerule_sql.executor.database import Database
from minerule_sql.quoting import literal
from minerule_sql.session.files import basket_query
from minerule_sql.syntax import tree

Node = TypeVar("Node")
# Runs a filled statement under these CTEs, and gives a SELECT of its rows.
RunSubquery = Callable[[tree.Mine | tree.Apply, list[str]], str]


class Filler:
    def __init__(
        self, database: Database, params: Mapping[str, object], run_subquery: RunSubquery
    ) -> None:
        self._database = database
        self._params = {name.lower(): value for name, value in params.items()}
        self._run_subquery = run_subquery
        # A CTE is seen again by each later subquery, but what it mines is mined once.
        self._selects: dict[Span, str] = {}

    def filled(self, node: Node) -> Node:
        """A copy of any part of a syntax tree, with no hole left in it."""
        result: Any = node
        if isinstance(node, tree.Sql):
            result = tree.Sql(self._text(node, None), node.span)
        elif isinstance(node, tree.Parameter):
            result = self._number(node)
        elif isinstance(node, tuple):
            result = tuple(map(self.filled, node))
        elif is_dataclass(node) and not isinstance(node, Span | tree.Name | type):
            members = {field.name: self.filled(getattr(node, field.name)) for field in fields(node)}
            result = replace(node, **members)
        return result  # type: ignore[no-any-return]

    def with_bindings(self, sql: tree.Sql) -> tuple[str, dict[str, object]]:
        """For ordinary SQL, whose parameters DuckDB binds itself: the text, and those it uses."""
        bindings: dict[str, object] = {}
        return self._text(sql, bindings), bindings

    def _text(self, sql: tree.Sql, bindings: dict[str, object] | None) -> str:
        pieces, done = [], 0
        for hole in sql.holes:
            content = hole.content
            if isinstance(content, tree.Subquery):
                text = self._subquery(content)
            elif isinstance(content, tree.BasketCall):
                text = f"({basket_query(self._database, content, self._constant)})"
            elif bindings is None:
                text = self._literal(content)
            else:
                bindings[content.name.lower()] = self._value(content)
                text = f"${content.name.lower()}"
            pieces += [sql.text[done : hole.start], text]
            done = hole.end
        return "".join(pieces) + sql.text[done:]

    def _value(self, parameter: tree.Parameter) -> object:
        if parameter.name.lower() not in self._params:
            hint = f'Pass it, as in params={{"{parameter.name}": ...}}.'
            raise MineRuleError(f"${parameter.name} has no value.", parameter.span, hint)
        return self._params[parameter.name.lower()]

    def _literal(self, parameter: tree.Parameter) -> str:
        value = self._value(parameter)
        try:
            return literal(value)
        except duckdb.Error as error:
            raise from_duckdb(error, parameter.span, f"${parameter.name}") from None
        except TypeError:
            reason = f"${parameter.name} is a {type(value).__name__}, which SQL has no value for."
            hint = "Pass a number, text, a date, None, or a list or dict of those."
            raise MineRuleError(reason, parameter.span, hint) from None

    def _number(self, parameter: tree.Parameter) -> Decimal:
        value = self._value(parameter)
        try:
            number = Decimal(str(value))  # 0.07 as it was typed, not as binary holds it
        except InvalidOperation:
            number = Decimal("NaN")
        if not number.is_finite():
            hint = f"Pass a number, and write any % or GROUPS after ${parameter.name}."
            raise MineRuleError(
                f"${parameter.name} is {value!r}, not a number.", parameter.span, hint
            )
        return number

    def _subquery(self, subquery: tree.Subquery) -> str:
        if subquery.span not in self._selects:
            ctes = [self._text(cte, None) for cte in subquery.ctes]
            self._selects[subquery.span] = self._run_subquery(self.filled(subquery.statement), ctes)
        return self._selects[subquery.span]

    def _constant(self, sql: tree.Sql) -> Any:
        try:
            return self._database.relation(f"SELECT {self._text(sql, None)}").fetchall()[0][0]
        except duckdb.Error as error:
            hint = "Give a constant, as in read_baskets('baskets.csv', sep := ';')."
            raise from_duckdb(error, sql.span, "read_baskets", hint) from None
