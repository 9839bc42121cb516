"""Asks DuckDB what the user's expressions mean, without reading any rows."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cached_property

import duckdb

from minerule_sql.binder import files
from minerule_sql.binder.query import Column
from minerule_sql.duckdb_errors import from_duckdb, is_about_types
from minerule_sql.errors import MineRuleError, Span
from minerule_sql.quoting import identifier
from minerule_sql.syntax.expressions import Edit, Expression

Schema = list[tuple[str, str]]  # (name, type)
Describe = Callable[[str], Schema]  # binds a SELECT, or raises duckdb.Error

NAME_THE_SIDE = "Say which side a column belongs to, as in BODY.price or HEAD.price."


class Catalog:
    """The database as one statement sees it, with the CTEs of the queries around it."""

    def __init__(self, describe: Describe, ctes: Sequence[str] = ()) -> None:
        self._describe = describe
        self._before = "".join(f"{clause}\nSELECT * FROM (" for clause in ctes)
        self._after = ")" * len(ctes)

    def complete(self, select: str) -> str:
        return self._before + select + self._after

    def scalar(self, expression: Expression, edits: Sequence[Edit] = ()) -> str:
        """The expression with these edits, and with the CTEs brought into each subquery."""
        edits = list(edits)
        taken = [(first, stop) for first, stop, _ in edits]
        for opener, closer in sorted(expression.closers.items()) if self._before else ():
            if expression.starts_subquery(opener) and not any(a <= opener < b for a, b in taken):
                edits.append((opener, opener + 1, f"({self._before}"))
                edits.append((closer, closer + 1, f"{self._after})"))
                taken.append((opener, closer))
        return expression.edited(edits)

    def describe(
        self,
        select: str,
        span: Span,
        clause: str,
        hint: str | None = None,
        types: str = "",  # the hint for when the names are right but their types are not
        *,
        suggest: bool = True,  # False where the SELECT's columns have names of ours
    ) -> Schema:
        try:
            return self._describe(self.complete(select))
        except duckdb.Error as error:
            hint = types if types and is_about_types(error) else hint
            raise from_duckdb(error, span, clause, hint, suggest_columns=suggest) from None

    def check_cast(self, sql: str, type_name: str, span: Span, clause: str, hint: str) -> None:
        """Tries the cast as an argument of `range`, where a failure aborts no transaction."""
        if self.attempt(f"SELECT ({sql})"):
            select = f"FROM range((CAST(({sql}) AS {type_name}) IS NULL)::INTEGER)"
            self.describe(select, span, clause, hint)

    def attempt(self, select: str) -> Schema | None:
        try:
            return self._describe(self.complete(select))
        except duckdb.Error:
            return None


def as_written(name: str) -> str:
    """A name for a hint: quoted unless it is one word."""
    return name if name.isidentifier() else identifier(name)


def stand_in(columns: Iterable[tuple[str, str]]) -> str:
    """A subquery with these names and types, which binds faster than a file does."""
    nulls = [f"CAST(NULL AS {type_name}) AS {identifier(name)}" for name, type_name in columns]
    return f"(SELECT {', '.join(nulls) or 'NULL AS nothing_'})"


def in_either_set(select: str, compared: Column | None) -> str:
    """Leaves out the rows that pass no condition of COMPARE."""
    if not compared:
        return select
    return f"SELECT * FROM ({select}) AS source_row\nWHERE {compared.name} > 0"


class Scope:
    """The FROM clause with its condition, and the columns that we take from it."""

    def __init__(self, catalog: Catalog, tables: Expression, where: Expression | None) -> None:
        self.catalog = catalog
        self.tables = tables
        self._where = where
        self.clause = f"FROM {tables.text}" + (f"\nWHERE {where.text}" if where else "")
        self._described: dict[str, tuple[str, str]] = {}
        self.taken: list[Column] = []  # expressions over the FROM clause
        self.derived: list[Column] = []  # expressions over those, in a row named source_row
        self.aliases: dict[str, Expression] = {}  # of keys, by lower-case name

    @cached_property
    def schema(self) -> Schema:
        select = f"SELECT * FROM {self.tables.text}"
        return self.catalog.describe(select, self.tables.span, "the FROM clause")

    @cached_property
    def column_names(self) -> set[str]:
        return {name.lower() for name, _ in self.schema}

    @cached_property
    def column_types(self) -> dict[str, tuple[str, str]]:
        """The columns that only one table has, by lower-case name."""
        uses = Counter(name.lower() for name, _ in self.schema)
        return {name.lower(): (name, kind) for name, kind in self.schema if uses[name.lower()] == 1}

    def key_named(self, name: str, span: Span) -> Expression | None:
        """The key that has this alias, for a clause that can also read the source's columns."""
        key = self.aliases.get(name.lower())
        if key and name.lower() in self.column_names:
            if [part.lower() for part in key.column_path()[-1:]] == [name.lower()]:
                return key
            raise MineRuleError(
                f"{name} could mean the source's column or the key {key.text}.",
                span,
                f"Give the key another name, as in {key.text} AS {as_written(f'{name}_key')}.",
            )
        return key

    def origin(self, expression: Expression) -> str:
        """Equal for the same column or expression, however it is spelled."""
        path = expression.column_path()
        return self.column_origin(path) if path else " ".join(expression.spelling)

    def column_origin(self, names: Sequence[str]) -> str:
        """`sales.item` is the column `item`, unless another table or a struct has one too."""
        path = [name.lower() for name in names]
        is_plain = len(path) == 1 or (
            path[0] not in self.column_names and path[-1] in self.column_types
        )
        return path[-1] if is_plain else " . ".join(path)

    def describe_all(self, expressions: Sequence[Expression]) -> None:
        """Describes many expressions at once, as each bind of a CSV file sniffs it again."""
        texts = list(dict.fromkeys(expression.text for expression in expressions))
        schema = self.catalog.attempt(f"SELECT {', '.join(texts)} {self.clause}")
        if schema and len(schema) == len(texts):
            self._described.update(zip(texts, schema, strict=True))

    def expand(self, text: str, span: Span, clause: str) -> Schema:
        select = f"SELECT {text} {self.clause}"
        if schema := self.catalog.attempt(select):
            return schema
        files.refuse_basket_file(self.tables, self.schema)
        self.check_where()
        hint = files.missing_column_hint(self.tables, self.schema)
        return self.catalog.describe(select, span, clause, hint)

    def describe(self, expression: Expression, clause: str) -> tuple[str, str]:
        """The name that DuckDB gives the expression, and its type."""
        _refuse_alias(expression, clause)
        if expression.text not in self._described:
            schema = self.expand(expression.text, expression.span, clause)
            if len(schema) > 1:
                reason = f"In {clause}: this stands for {len(schema)} columns, not one value."
                hint = "List the columns, or write COLUMNS(*) for one item from each column."
                raise MineRuleError(reason, expression.span, hint)
            self._refuse_aggregate(expression.text, self.clause, expression, clause)
            self._described[expression.text] = schema[0]
        name, type_name = self._described[expression.text]
        return (expression.column_path() or (name,))[-1], type_name

    def take(self, prefix: str, sql: str, type_name: str, title: str) -> Column:
        """Adds a column to the source table, unless it has that one already."""
        return self._add(self.taken, prefix, sql, type_name, title)

    def derive(
        self, prefix: str, sql: str, expression: Expression, clause: str, types: str
    ) -> Column:
        rows = f"FROM {self.row_stand_in()} AS source_row"
        select = f"SELECT {sql} {rows}"
        span = expression.span
        schema = self.catalog.describe(select, span, clause, NAME_THE_SIDE, types, suggest=False)
        self._refuse_aggregate(sql, rows, expression, clause)
        return self._add(self.derived, prefix, sql, schema[0][1], expression.text)

    def _refuse_aggregate(self, sql: str, rows: str, expression: Expression, clause: str) -> None:
        """`SELECT *, x` fails to bind if x holds an aggregate."""
        has_call = any(map(expression.call_end, range(len(expression.tokens))))
        if has_call and not self.catalog.attempt(f"SELECT *, {sql} {rows}"):
            reason = f"In {clause}: this is computed for each row, so it cannot hold an aggregate."
            hint = (
                "To sort whole groups into the sets, write a window over the group's key, as in "
                "avg(price) OVER (PARTITION BY customer) >= 100."
                if clause in ("COMPARE", "VERSUS")
                else "Aggregates go in a HAVING: before FROM for a rule, as in "
                "SUM(BODY.price) < 100, or after GROUP BY for a group."
            )
            raise MineRuleError(reason, expression.span, hint)

    def row_stand_in(self) -> str:
        return stand_in((column.name, column.type) for column in self.taken)

    def source_select(self, later: Collection[str], compared: Column | None) -> str:
        """Leaves out the derived columns named in `later`, which are computed after unnesting."""

        def listed(columns: list[Column]) -> str:
            return ",\n       ".join(f"{column.sql} AS {column.name}" for column in columns)

        select = in_either_set(f"SELECT {listed(self.taken)}\n{self.clause}", compared)
        if derived := [column for column in self.derived if column.name not in later]:
            select = f"SELECT *, {listed(derived)}\nFROM ({select}) AS source_row"
        return self.catalog.complete(select)

    def check_where(self) -> None:
        if not self._where:
            return
        hint = None
        if {"body", "head", "lhs", "rhs", "itemset"} & set(self._where.spelling):
            hint = "BODY and HEAD belong in the mining condition: a WHERE that stands before FROM."
        select = f"SELECT 1 {self.clause}"
        self.catalog.describe(select, self._where.span, "the source condition", hint)

    @staticmethod
    def _add(columns: list[Column], prefix: str, sql: str, type_name: str, title: str) -> Column:
        siblings = [column for column in columns if column.name.rstrip("0123456789") == prefix]
        for column in siblings:
            if column.sql == sql:
                return column
        columns.append(Column(f"{prefix}{len(siblings) + 1}", sql, type_name, title))
        return columns[-1]


def _refuse_alias(expression: Expression, clause: str) -> None:
    """In a SELECT, DuckDB reads `2 item` as the number 2 under the name item."""
    if len(expression.tokens) == 2 and expression.kind(0) == "number" and expression.name(1):
        number, name = (token.text for token in expression.tokens)
        hint = f"A cardinality has two ends, as in {number}..{number} {name} AS BODY."
        raise MineRuleError(
            f"In {clause}: {expression.text} is no expression.", expression.span, hint
        )
