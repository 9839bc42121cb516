"""Turns what stands before AS BODY and AS HEAD into source columns."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace

from minerule_sql.binder import files
from minerule_sql.binder.query import Attribute, Column, Element
from minerule_sql.binder.scope import Scope, as_written
from minerule_sql.binder.types import FLOATS, is_number, is_text, member_type
from minerule_sql.errors import MineRuleError
from minerule_sql.quoting import identifier, literal
from minerule_sql.syntax import tree
from minerule_sql.syntax.expressions import Expression

_CLAUSE = "the elements"
_COLUMNS_PER_TEST = 32  # the fastest on sparse one-hot frames
_PRESENT_WORDS = ["y", "yes", "t", "true", "x"]
_ABSENT_WORDS = ["n", "no", "f", "false", "", "?", "-", "na", "n/a", "null"]


@dataclass(frozen=True)
class Field:
    """One column or expression of a side."""

    sql: str
    name: str
    type: str
    origin: str  # equal for the same column or expression, however it is spelled
    is_starred: bool = False  # a star or a pattern chose it
    reads: frozenset[str] = frozenset()  # the names in an expression, in lower case

    @property
    def is_column(self) -> bool:
        return self.origin == self.name.lower()

    @property
    def is_list(self) -> bool:
        return self.type != self.item_type

    @property
    def item_type(self) -> str:
        return member_type(self.type) or self.type


@dataclass(frozen=True)
class Written:
    """A side's elements, before ranges and hierarchies are applied."""

    fields: tuple[Field, ...]
    columns: bool = False
    present: bool = False

    @property
    def gives_several(self) -> bool:
        """Whether one row can give more than one item."""
        if len(self.fields) > 1:
            return self.columns
        [field] = self.fields
        is_wrapped = field.origin.startswith("[") and len(field.reads) == 1  # as [name] is
        return field.is_list and not is_wrapped


def plain_expressions(elements: tree.Elements) -> list[Expression]:
    if isinstance(elements, tree.Columns):
        return []
    expressions = [Expression.of(sql) for sql in elements]
    only = expressions[0]
    if len(expressions) == 1 and only.keyword(0) == "UNNEST" and only.is_call():
        return [only.part(2, -1)]  # the same items, but UNNEST would drop a row with an empty list
    return expressions


def read_elements(elements: tree.Elements, scope: Scope) -> Written:
    if not isinstance(elements, tree.Columns):
        return Written(tuple(_field(e, scope) for e in plain_expressions(elements)))
    files.refuse_basket_file(scope.tables, scope.schema)
    scope.check_where()
    fields = [f for sql in elements.arguments for f in _column_fields(Expression.of(sql), scope)]
    for field in fields:
        is_readable = field.type in ("BOOLEAN", '"NULL"') or is_number(field.type)
        if elements.present and not is_readable and not is_text(field.type):
            raise MineRuleError(
                f"PRESENT COLUMNS needs booleans, numbers or words, but {field.name} is "
                f"{field.type}.",
                elements.span,
                f"Leave it out with * EXCLUDE ({as_written(field.name)}).",
            )
    distinct: dict[str, Field] = {}
    for field in fields:
        name = distinct.setdefault(field.origin, field).name
        if name.lower() != field.name.lower():
            reason = f"{name} and {field.name} are the same column, which gives each item once."
            hint = f"Make the copy in FROM: (SELECT *, {field.sql} AS {field.name} FROM ...)."
            raise MineRuleError(reason, elements.span, hint)
    return Written(tuple(distinct.values()), columns=True, present=elements.present)


def _field(expression: Expression, scope: Scope) -> Field:
    last = len(expression.tokens) - 1
    if expression.keyword(last - 1) == "AS":
        return replace(_field(expression.part(0, -2), scope), name=expression.name(last))
    path = expression.column_path()
    key = scope.key_named(path[0], expression.span) if len(path) == 1 else None
    if key and path[0].lower() not in scope.column_names:
        return replace(_field(key, scope), name=expression.name(0))
    name, type_name = _describe(expression, scope)
    typed = Expression(expression.span.text, expression.span)
    if "$" in typed.text and any(token.kind == "parameter" for token in typed.tokens):
        name = typed.text  # it goes into the items, where a parameter's value must not
    reads = frozenset() if path else _names_in(expression, scope)
    return Field(expression.text, name, type_name, scope.origin(expression), reads=reads)


def _names_in(expression: Expression, scope: Scope) -> frozenset[str]:
    names = set()
    for at in range(len(expression.tokens)):
        if not (stop := expression.call_end(at)):
            names.add(expression.name(at))
        elif expression.keyword(at) == "COLUMNS":
            select = f"SELECT {expression.part(at, stop).text} {scope.clause}"
            names.update(name for name, _ in scope.catalog.attempt(select) or ())
    return frozenset(name.lower() for name in names if name)


def _describe(expression: Expression, scope: Scope) -> tuple[str, str]:
    try:
        return scope.describe(expression, _CLAUSE)
    except MineRuleError:
        for at in range(len(expression.tokens)):
            is_call = expression.keyword(at) == "COLUMNS" and expression.call_end(at)
            if is_call and expression.keyword(at - 1) != "*":
                raise MineRuleError(
                    "COLUMNS(...) cannot be part of a tuple or of a larger expression.",
                    expression.span,
                    "Put the expressions inside it, as in COLUMNS(upper(city) AS city, age > 30 AS "
                    "older), or compute the columns in a subquery in FROM.",
                ) from None
        raise


def _column_fields(argument: Expression, scope: Scope) -> list[Field]:
    """One argument of COLUMNS: a column of ours, or a star, pattern, list or lambda of DuckDB's."""
    name = argument.name(0).lower()
    if len(argument.tokens) == 1 and name in scope.column_types:
        return [Field(argument.text, *scope.column_types[name], name)]
    for at in argument.top_level():
        if argument.keyword(at) == "*" and at == 0:
            return _expanded(argument.text, argument, [], scope)
        if argument.keyword(at) == "." and argument.keyword(at + 1) == "*":
            qualifier = list(argument.part(0, at).column_path())
            return _expanded(argument.text, argument, qualifier, scope)
    inner, chooser = argument.unwrapped(), f"COLUMNS({argument.text})"
    names_columns = inner.keyword(0) == "[" and scope.catalog.attempt(
        f"SELECT {chooser} {scope.clause}"
    )
    is_pattern = len(inner.tokens) == 1 and inner.kind(0) == "string"
    if is_pattern or names_columns or inner.keyword(0) == "LAMBDA":
        return _expanded(chooser, argument, [], scope)
    return [_field(argument, scope)]


def _expanded(star: str, argument: Expression, qualifier: list[str], scope: Scope) -> list[Field]:
    schema = scope.schema if star == "*" else scope.expand(star, argument.span, _CLAUSE)
    [(commonest, uses)] = Counter(name.lower() for name, _ in schema).most_common(1)
    if uses > 1:
        hint = "Join with USING, exclude one, or list the columns."
        raise MineRuleError(f"Two columns are named {commonest}.", argument.span, hint)
    changed, fields = _changed_columns(argument), []
    for name, type_name in schema:
        path = [*qualifier, name]
        origin = scope.column_origin(path)
        field = Field(".".join(map(identifier, path)), name, type_name, origin, is_starred=True)
        fields.append(_field(changed[name.lower()], scope) if name.lower() in changed else field)
    return fields


def _changed_columns(star: Expression) -> dict[str, Expression]:
    """Each `x AS name` in a star's REPLACE and RENAME, by that name."""
    starts = [at for at in star.top_level() if star.keyword(at) in ("REPLACE", "RENAME")]
    starts = [at for at in starts if at - 1 not in starts]  # the second is the function replace
    changes = (change for clause in star.split_at(starts)[1:] for change in clause.listed())
    return {change.tokens[-1].name.lower(): change for change in changes}


def value_element(written: Written, scope: Scope) -> Element:
    """An element whose items keep their own type."""
    if len(written.fields) == 1:
        [field] = written.fields
        column = scope.take("value", field.sql, field.type, field.name)
        kind = field.item_type
        return Element(column.name, field.is_list, kind, field.origin, written=(field.sql,))
    names: list[str] = []
    for field in written.fields:
        taken = field.name.lower() in map(str.lower, names)
        names.append(f"{field.name}_{len(names)}" if taken else field.name)
    named = list(zip(map(identifier, names), written.fields, strict=True))
    whole = " AND ".join(f"({field.sql}) IS NOT NULL" for field in written.fields)
    members = ", ".join(f"{name} := {field.sql}" for name, field in named)
    struct = f"STRUCT({', '.join(f'{name} {field.type}' for name, field in named)})"
    column = scope.take("value", f"CASE WHEN {whole} THEN struct_pack({members}) END", struct, "")
    origin = ", ".join(field.origin for field in written.fields)
    return Element(column.name, False, struct, origin, written=tuple(f.sql for f in written.fields))


def text_element(fields: list[tuple[Field, Attribute]], scope: Scope) -> Element:
    """An element whose cells are `number=text`; the item dictionary later gives them labels."""
    attributes = tuple(attribute for _, attribute in fields)
    sql, is_list = (_present_cells(fields), True) if attributes[0].present else _cells(fields)
    column = scope.take("value", sql, "VARCHAR[]" if is_list else "VARCHAR", "")
    is_plain = len(fields) > 1 and not any(
        a.bins or a.hierarchies or a.given_ranges or a.from_list or a.collation for a in attributes
    )
    cells = (_is_present(f) if a.present else _text(f.sql, a) for f, a in fields if is_plain)
    return Element(column.name, is_list, "VARCHAR", fields[0][0].origin, attributes, tuple(cells))


def _cells(fields: list[tuple[Field, Attribute]]) -> tuple[str, bool]:
    """A row's cells, and whether they are a list."""

    def cell(sql: str, attribute: Attribute) -> str:
        # In one list, a column's collation would spread to the others, so it is taken off.
        may_spread = attribute.collation or (len(fields) > 1 and attribute.type == "VARCHAR")
        return _cell(f"decode(encode({sql}))" if may_spread else sql, attribute)

    single = [cell(field.sql, a) for field, a in fields if not field.is_list]
    lists = [
        f"list_transform({field.sql}, lambda member: {cell('member', attribute)})"
        for field, attribute in fields
        if field.is_list
    ]
    if len(fields) == 1:
        return (single or lists)[0], bool(lists)
    sql = f"[{', '.join(single)}]"
    return f"list_concat({', '.join([sql, *lists])})" if lists else sql, True


def _cell(sql: str, attribute: Attribute) -> str:
    return f"'{attribute.number}=' || {_text(sql, attribute)}"


def _text(sql: str, attribute: Attribute) -> str:
    if attribute.type in FLOATS:
        known = f"nullif({sql}, 'NaN')" if attribute.bins else f"({sql})"
        sql = f"{known} + 0"  # so that -0.0 reads as 0.0, which it equals
    return f"CAST({sql} AS VARCHAR)"


def _present_cells(fields: list[tuple[Field, Attribute]]) -> str:
    """Most cells are absent, so one cheap test lets most rows skip a whole run of columns."""
    runs = []
    for start in range(0, len(fields), _COLUMNS_PER_TEST):
        run = fields[start : start + _COLUMNS_PER_TEST]
        tests = ", ".join(_is_present(field) for field, _ in run)
        cells = [f"{attribute.number}=" for _, attribute in run]
        mask = f"list_transform([{tests}], lambda holds: coalesce(holds, false))"
        runs.append(f"CASE WHEN greatest({tests}) THEN list_where({cells}, {mask}) END")
    return f"list_concat({', '.join(runs)})"


def _is_present(field: Field) -> str:
    if field.type == "BOOLEAN":
        return field.sql
    if is_text(field.type):
        number = f"nullif(TRY_CAST({_word(field)} AS DOUBLE), 'NaN')"
        return f"coalesce({number} > 0, {_word(field)} IN {_PRESENT_WORDS})"
    return f"nullif({field.sql}, 'NaN') > 0" if field.type in FLOATS else f"({field.sql}) > 0"


def _word(field: Field) -> str:
    return f"lower(trim(CAST({field.sql} AS VARCHAR)))"


def odd_word(sides: Iterable[Written], scope: Scope) -> Column | None:
    """A row's first text under PRESENT COLUMNS that means neither yes nor no, with its column."""
    fields = (f for side in sides if side.present for f in side.fields if is_text(f.type))
    cases = [
        f"WHEN {_word(field)} NOT IN {_PRESENT_WORDS + _ABSENT_WORDS} "
        f"AND TRY_CAST({_word(field)} AS DOUBLE) IS NULL "
        f"THEN [{literal(field.name)}, decode(encode(CAST({field.sql} AS VARCHAR)))]"
        for field in dict.fromkeys(fields)
    ]
    return scope.take("odd", f"CASE {' '.join(cases)} END", "VARCHAR[]", "") if cases else None
