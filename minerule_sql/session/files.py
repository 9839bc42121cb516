"""Turns the files that a statement names into SQL that reads them whole."""

# ruff: noqa: SIM905

import inspect
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import fields, is_dataclass, replace
from typing import TYPE_CHECKING, Any, TypeVar

import duckdb

from minerule_sql.binder.hierarchies import Definitions
from minerule_sql.binder.quantities import nearest
from minerule_sql.binder.scope import Catalog
from minerule_sql.errors import MineRuleError, Span
from minerule_sql.executor.database import Database
from minerule_sql.quoting import identifier, literal
from minerule_sql.syntax import tree
from minerule_sql.syntax.expressions import Edit, Expression
from minerule_sql.syntax.table_names import ENDS_FROM

if TYPE_CHECKING:
    from minerule_sql.readers.column_uses import Uses
    from minerule_sql.readers.workbooks.tables import Keep

Node = TypeVar("Node")
Mining = tree.Mine | tree.Apply

_ENDING = re.compile(r"\.([ct]sv|xls[xmb]?)\b", re.IGNORECASE)
_FILE_NAME = re.compile(r".*\.([ct]sv(\.gz|\.zst)?|xls[xmb]?)(\?.*)?", re.IGNORECASE)
_BEFORE_TABLE = ("FROM", "JOIN", "PIVOT", "UNPIVOT")
_AFTER_TABLE = {
    *ENDS_FROM,
    *_BEFORE_TABLE,
    *"INNER LEFT RIGHT FULL CROSS NATURAL SEMI ANTI ASOF POSITIONAL ON USING".split(),
    *("TABLESAMPLE", "OFFSET", "FETCH", "INTO"),
}


def basket_query(
    database: Database, call: tree.BasketCall, constant: Callable[[tree.Sql], Any]
) -> str:
    from minerule_sql.readers.baskets import baskets_query

    known = inspect.getfullargspec(baskets_query).args[3:]
    options = {}
    for name, sql in call.options:
        if name.text.lower() not in known:
            hint = nearest(name.text, known, "options")
            raise MineRuleError(f"read_baskets has no option {name.text}.", name.span, hint)
        options[name.text.lower()] = constant(sql)
    path, watched = constant(call.path), database.cancellation.interruptible
    return baskets_query(database.connection, path, call.span, **options, watched=watched)


def with_files_read(
    statement: Mining,
    ctes: Sequence[str],
    definitions: Definitions,
    database: Database,
    keep: "Keep | None",
) -> tuple[Mining, Sequence[str], Definitions]:
    """Puts a call of `read_csv` in the place of each bare name of a CSV file, and a sheet's
    rows in the place of a workbook's. Without `keep`, as in an export, a workbook is refused.
    """
    hierarchies = statement.source.hierarchies
    tables = [use.table.text for use in hierarchies.uses] if hierarchies else []
    used = [definitions[name] for one in tables if (name := one.lower().strip('"')) in definitions]
    texts = [statement.span.text, statement.source.from_clause.text, *ctes, *tables]
    if not _ENDING.search(" ".join([*texts, *(one.table.text for one in used)])):
        return statement, ctes, definitions
    around = tuple(tree.Sql(cte, statement.span) for cte in ctes)
    names = _BareNames(database, keep, statement, around, tuple(used))
    defined = {one.name.text.lower(): names.read(one) for one in used}
    return (
        names.read(statement),
        [cte.text for cte in names.read(around)],
        {**definitions, **defined},
    )


def definition_with_files_read(
    definition: tree.DefineHierarchy, database: Database, keep: "Keep"
) -> tree.DefineHierarchy:
    """For the check of a definition by itself. Each use of it reads the file again."""
    return _BareNames(database, keep, None, (), (definition,)).read(definition)


class _BareNames:
    def __init__(
        self,
        database: Database,
        keep: "Keep | None",
        statement: Mining | None,
        ctes: tuple[tree.Sql, ...],
        definitions: tuple[tree.DefineHierarchy, ...],
    ) -> None:
        self._database = database
        self._keep = keep
        self._parts = statement, ctes, definitions
        self._uses: Uses | None = None
        self._catalog = Catalog(database.describe)
        self._ctes = " ".join(cte.text for cte in ctes)
        self._readers: dict[tuple[str, bool], str | None] = {}

    def read(self, node: Node, member: str = "") -> Node:
        """A copy of a part of a syntax tree. `member` is the field that holds it."""
        result: Any = node
        if isinstance(node, tree.Sql) and _ENDING.search(node.text):
            result = replace(node, text=self._text(Expression.of(node), member))
        elif isinstance(node, tuple):
            result = tuple(self.read(one, member) for one in node)
        elif is_dataclass(node) and not isinstance(node, Span | tree.Name | tree.Sql | type):
            names = (field.name for field in fields(node))
            result = replace(node, **{name: self.read(getattr(node, name), name) for name in names})
        return result  # type: ignore[no-any-return]

    def _text(self, sql: Expression, member: str) -> str:
        edits: list[Edit] = []
        for first, stop, path in _table_names(sql, member in ("from_clause", "table", "rules")):
            cte = rf"""{re.escape(path)}["']\s+AS\s*(\(|(NOT\s+)?MATERIALIZED)"""
            if not _FILE_NAME.fullmatch(path) or re.search(cte, self._ctes + sql.text, re.I):
                continue
            key = path, member == "rules"
            if key not in self._readers:
                self._readers[key] = self._reader(*key, sql.part(first, stop).span)
            if not (reader := self._readers[key]):
                continue
            has_alias = sql.keyword(first - 1) == ":" or (
                sql.name(stop) and sql.keyword(stop) not in _AFTER_TABLE
            )
            if sql.keyword(stop) == "(" or (member == "rules" and stop - first == len(sql.tokens)):
                has_alias = True
            stem = (
                path
                if set(path) & set("*?[")
                else re.split(r"[/\\]", path)[-1].lstrip(".").split(".")[0]
            )
            edits.append((first, stop, reader if has_alias else f"{reader} AS {identifier(stem)}"))
        return sql.edited(edits)

    def _reader(self, path: str, holds_rules: bool, span: Span) -> str | None:
        """None leaves the name to DuckDB: it is a table's, a pipe's, or no file's."""
        from minerule_sql.readers.baskets.access import (
            aside,
            can_be_read_only_once,
            is_workbook,
            whole_files,
        )
        from minerule_sql.readers.column_uses import Uses, find_uses
        from minerule_sql.readers.csv_tables import CsvTable

        is_table = self._catalog.attempt(f"FROM pragma_table_info({literal(identifier(path))})")
        if is_table or can_be_read_only_once(path):
            return None
        watched = self._database.cancellation.interruptible
        with aside(self._database.connection) as cursor:
            names = whole_files(cursor, [path], span, watched)
            with watched(cursor):
                self._uses = self._uses or find_uses(cursor, *self._parts)
                uses = Uses() if holds_rules else self._uses
                if is_workbook(path):
                    if holds_rules:  # a side of one item, such as 250.10, is still a code
                        uses.names["spelled"] |= {"body", "head", "itemset", "sequence"}
                    return self._workbook(cursor, path, names, uses, span)
                return CsvTable(cursor, path, span).reader(names, uses) if names else None

    def _workbook(
        self,
        cursor: duckdb.DuckDBPyConnection,
        path: str,
        names: list[str],
        uses: "Uses",
        span: Span,
    ) -> str:
        from minerule_sql.readers.workbooks.tables import workbook_select

        if not names:
            hint = "A relative path starts from the current folder."
            raise MineRuleError(f"There is no workbook '{path}'.", span, hint)
        if not self._keep:
            reason = "This statement cannot be exported: it reads a workbook."
            raise MineRuleError(reason, span, "Save the sheet as CSV, and mine that file.")
        return workbook_select(cursor, names, uses, self._keep, span)


def _table_names(sql: Expression, starts_in_from: bool) -> Iterator[tuple[int, int, str]]:
    """The tokens of each string or name that stands where a table does, and its text."""
    in_from = [starts_in_from]  # for the text, and for each bracket that is open
    is_due = starts_in_from
    for at, token in enumerate(sql.tokens):
        word = token.keyword
        if is_due and token.kind == "string":
            yield at, at + 1, token.string
        elif is_due and token.name:
            stop = at + 1
            while sql.keyword(stop) == "." and sql.name(stop + 1):
                stop += 2
            yield at, stop, ".".join(map(sql.name, range(at, stop, 2)))
        if word in ("(", "[", "{"):
            in_from.append(is_due)
        elif word in (")", "]", "}"):
            in_from = in_from[:-1] or [False]
        elif word in _BEFORE_TABLE:
            in_from[-1] = sql.keyword(at - 1) != "DISTINCT" or sql.keyword(at - 2) == "SELECT"
        elif word in ENDS_FROM:
            in_from[-1] = False
        is_due = in_from[-1] and word in (*_BEFORE_TABLE, ",", "(", ":")
