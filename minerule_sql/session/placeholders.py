"""Fills in what DuckDB cannot run as it stands: parameters, basket files and mining subqueries."""

from collections.abc import Callable, Mapping
from dataclasses import fields, is_dataclass, replace
from decimal import Decimal, InvalidOperation
from typing import Any, TypeVar

import duckdb

from minerule_sql.binder.scope import Catalog
from minerule_sql.duckdb_errors import from_duckdb
from minerule_sql.errors import MineRuleError, Span
from minerule_sql.executor.database import AS_STORED, Database
from minerule_sql.quoting import identifier, literal
from minerule_sql.session.ctes import Cte, shared_ctes
from minerule_sql.session.files import basket_query
from minerule_sql.syntax import tree

Node = TypeVar("Node")
# Runs a filled statement under these CTEs, and gives a SELECT of its rows.
RunSubquery = Callable[[tree.Mine | tree.Apply, list[str]], str]
# Keeps a SELECT's rows until the statement ends, and gives a SELECT of them; None under EXPLAIN.
Store = Callable[[str], str | None]


class Substitution:
    def __init__(
        self,
        database: Database,
        params: Mapping[str, object],
        run_subquery: RunSubquery,
        store: Store,
        statement: Span,
    ) -> None:
        self._database = database
        self._params = {name.lower(): value for name, value in params.items()}
        self._run_subquery = run_subquery
        self._store = store
        self._statement = statement
        self._stored: dict[Span, str] = {}  # what to write in place of a CTE whose rows are kept
        # A CTE is seen again by each later subquery, but what it mines is mined once.
        self._selects: dict[Span, str] = {}

    @property
    def has_mined(self) -> bool:
        return bool(self._selects)

    def filled(self, node: Node) -> Node:
        """A copy of any part of a syntax tree, with no placeholder left in it."""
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
        # Mine first, since that may store a CTE which stands earlier in the text.
        for placeholder in sql.placeholders:
            if isinstance(placeholder.content, tree.Subquery):
                self._subquery(placeholder.content)
        offset = sql.span.start
        parts: list[tuple[int, int, tree.Placeholder | str]] = [
            (one.start, one.end, one) for one in sql.placeholders
        ]
        parts += [
            (span.start - offset, span.end - offset, text)
            for span, text in self._stored.items()
            if offset <= span.start and span.end <= sql.span.end
        ]
        pieces, done = [], 0
        for start, end, part in sorted(parts, key=lambda part: part[0]):
            if start >= done:  # otherwise it is inside a stored CTE
                text = part if isinstance(part, str) else self._filling(part, bindings)
                pieces += [sql.text[done:start], text]
                done = end
        return "".join(pieces) + sql.text[done:]

    def _filling(self, placeholder: tree.Placeholder, bindings: dict[str, object] | None) -> str:
        content = placeholder.content
        if isinstance(content, tree.Subquery):
            return self._subquery(content)
        if isinstance(content, tree.BasketCall):
            return f"({basket_query(self._database, content, self._constant)})"
        if bindings is None:
            return self._literal(content)
        name = content.name.lower()
        if name in self._params:
            bindings[name] = self._params[name]
            return f"${name}"
        self._variable(content)
        return f"getvariable({literal(name)})"

    def _variable(self, parameter: tree.Parameter) -> tuple[str | None, str]:
        """The text and type from SET VARIABLE, which as in DuckDB stands in for a parameter."""
        name = literal(parameter.name)
        for text, kind in self._database.fetch(
            f"SELECT getvariable({name})::VARCHAR, type FROM duckdb_variables() "
            f"WHERE lower(name) = lower({name})"
        ):
            return text, kind
        hint = (
            f'Pass it, as in params={{"{parameter.name}": ...}} or '
            f"--param {parameter.name}=..., or write "
            f"SET VARIABLE {parameter.name} = ... first."
        )
        raise MineRuleError(f"${parameter.name} has no value.", parameter.span, hint)

    def _literal(self, parameter: tree.Parameter) -> str:
        if parameter.name.lower() not in self._params:
            text, kind = self._variable(parameter)
            return f"CAST({literal(text)} AS {kind})"
        value = self._params[parameter.name.lower()]
        try:
            return literal(value)
        except duckdb.Error as error:
            raise from_duckdb(error, parameter.span, f"${parameter.name}") from None
        except TypeError:
            reason = f"${parameter.name} is a {type(value).__name__}, which SQL has no value for."
            hint = "Pass a number, text, a date, None, or a list or dict of those."
            raise MineRuleError(reason, parameter.span, hint) from None

    def _number(self, parameter: tree.Parameter) -> Decimal:
        name = parameter.name.lower()
        value = self._params[name] if name in self._params else self._variable(parameter)[0]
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
            for shared in shared_ctes(subquery, self._statement):
                self._evaluate_once(shared)
            ctes = [self._text(cte, None) for cte in subquery.ctes]
            self._selects[subquery.span] = self._run_subquery(self.filled(subquery.statement), ctes)
        return self._selects[subquery.span]

    def _evaluate_once(self, cte: Cte) -> None:
        if cte.span in self._stored:
            return
        name = identifier(cte.name)
        catalog = Catalog(self._database.describe, [self._text(one, None) for one in cte.clauses])
        if not catalog.attempt(f"FROM {name}"):  # whichever query reads it will say why
            return
        # APPLY RULES numbers the rules in their stored order.
        order = "" if self._database.settings.keeps_order else f" ORDER BY {AS_STORED}"
        if rows := self._store(catalog.complete(f"FROM {name}") + order):
            self._stored[cte.span] = f"{name} AS ({rows})"

    def _constant(self, sql: tree.Sql) -> Any:
        try:
            return self._database.relation(f"SELECT {self._text(sql, None)}").fetchall()[0][0]
        except duckdb.Error as error:
            hint = "Give a constant, as in read_baskets('baskets.csv', sep := ';')."
            raise from_duckdb(error, sql.span, "read_baskets", hint) from None
