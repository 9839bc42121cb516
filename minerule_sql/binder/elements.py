"""Turns what stands before AS BODY and AS HEAD into source columns."""

from dataclasses import dataclass

from minerule_sql.binder.query import Attribute, Element
from minerule_sql.binder.scope import Scope
from minerule_sql.binder.types import FLOATS, is_number, member_type
from minerule_sql.errors import MineRuleError
from minerule_sql.quoting import identifier
from minerule_sql.syntax import tree
from minerule_sql.syntax.expressions import Expression

_CLAUSE = "the elements"


@dataclass(frozen=True)
class Field:
    """One column or expression of a side."""

    sql: str
    name: str
    type: str
    origin: str  # equal for the same column or expression, however it is spelled

    @property
    def item_type(self) -> str:
        return member_type(self.type) or self.type


@dataclass(frozen=True)
class Written:
    """A side's elements, before ranges and hierarchies are applied."""

    fields: tuple[Field, ...]
    columns: bool = False
    present: bool = False


def plain_expressions(elements: tree.Elements) -> list[Expression]:
    if isinstance(elements, tree.Columns):
        return []
    expressions = [Expression.of(sql) for sql in elements]
    only = expressions[0]
    if (
        len(expressions) == 1
        and only.keyword(0) == "UNNEST"
        and only.call_end(0) == len(only.tokens)
    ):
        return [only.part(2, -1)]  # a list gives its members anyway, and keeps its row as a group
    return expressions


def read_elements(elements: tree.Elements, scope: Scope) -> Written:
    if not isinstance(elements, tree.Columns):
        return Written(tuple(_field(e, scope) for e in plain_expressions(elements)))
    scope.refuse_basket_file()
    fields = [f for sql in elements.arguments for f in _column_fields(Expression.of(sql), scope)]
    for field in fields:
        if elements.present and field.type != "BOOLEAN" and not is_number(field.type):
            raise MineRuleError(
                f"PRESENT COLUMNS needs booleans or numbers, but {field.name} is {field.type}.",
                elements.span,
                f"Leave it out with * EXCLUDE ({identifier(field.name)}), or write COLUMNS(...).",
            )
    distinct = {field.origin: field for field in fields}
    return Written(tuple(distinct.values()), columns=True, present=elements.present)


def _field(expression: Expression, scope: Scope) -> Field:
    last = len(expression.tokens) - 1
    if expression.keyword(last - 1) == "AS":
        alias, field = expression.name(last), _field(expression.part(0, -2), scope)
        return Field(field.sql, alias, field.type, field.origin)
    path = [name.lower() for name in expression.column_path()]
    if len(path) == 1 and path[0] in scope.aliases and path[0] not in scope.column_names:
        field = _field(scope.aliases[path[0]], scope)
        return Field(field.sql, expression.name(0), field.type, field.origin)
    name, type_name = scope.describe(expression, _CLAUSE)
    # `sales.item` is the column `item`, unless another table or a struct has one too.
    is_plain = len(path) == 1 or (
        len(path) > 1
        and path[0] not in scope.column_names
        and scope.catalog.attempt(f"SELECT {identifier(path[-1])} {scope.clause}")
    )
    origin = path[-1] if is_plain else " ".join(expression.spelling)
    return Field(expression.text, name, type_name, origin)


def _column_fields(argument: Expression, scope: Scope) -> list[Field]:
    """One argument of COLUMNS: a column of ours, or a star, pattern, list or lambda of DuckDB's."""
    name = argument.name(0).lower()
    if len(argument.tokens) == 1 and name in scope.column_types:
        return [Field(argument.text, *scope.column_types[name], name)]
    has_star = any(
        argument.keyword(at) == "*" and argument.keyword(at - 1) in ("", ".")
        for at in range(min(5, len(argument.tokens)))
    )
    is_pattern = argument.unwrapped().tokens[0].kind == "string"
    if not (has_star or is_pattern or argument.unwrapped().keyword(0) in ("[", "LAMBDA")):
        return [_field(argument, scope)]
    text = f"COLUMNS({argument.text})"
    schema = scope.expand(text, argument.span, _CLAUSE)
    names = [name.lower() for name, _ in schema]
    if len(set(names)) < len(names):
        twice = next(name for name in names if names.count(name) > 1)
        hint = "Join with USING, exclude one, or list the columns."
        raise MineRuleError(f"Two columns are named {twice}.", argument.span, hint)
    if {"replace", "rename"} & set(argument.spelling) or argument.keyword(1) == ".":
        # These are not simply the FROM clause's columns, so let DuckDB expand them again.
        packed = f"struct_pack(*{text})"
        return [Field(f"{packed}.{identifier(n)}", n, t, n.lower()) for n, t in schema]
    return [Field(identifier(n), n, t, n.lower()) for n, t in schema]


def value_element(written: Written, scope: Scope) -> Element:
    """An element whose items keep their own type."""
    if len(written.fields) == 1:
        [field] = written.fields
        column = scope.take("value", field.sql, field.type, field.name)
        return Element(column.name, field.item_type != field.type, field.item_type, field.origin)
    names: list[str] = []
    for field in written.fields:
        taken = field.name.lower() in map(str.lower, names)
        names.append(f"{field.name}_{len(names)}" if taken else field.name)
    named = list(zip(map(identifier, names), written.fields, strict=True))
    whole = " AND ".join(f"({field.sql}) IS NOT NULL" for field in written.fields)
    members = ", ".join(f"{name} := {field.sql}" for name, field in named)
    struct = f"STRUCT({', '.join(f'{name} {field.type}' for name, field in named)})"
    column = scope.take("value", f"CASE WHEN {whole} THEN struct_pack({members}) END", struct, "")
    return Element(column.name, False, struct, ", ".join(field.origin for field in written.fields))


def text_element(fields: list[tuple[Field, Attribute]], scope: Scope) -> Element:
    """An element whose cells are `number=text`; the item dictionary later gives them labels."""
    attributes = tuple(attribute for _, attribute in fields)
    single = [_cell(field.sql, a) for field, a in fields if field.type == field.item_type]
    lists = [
        f"list_transform({field.sql}, lambda member: {_cell('member', attribute)})"
        for field, attribute in fields
        if field.type != field.item_type
    ]
    if attributes[0].present:
        # Most cells are absent, and concat_ws skips them for less than a list would hold them.
        sql, is_list = f"string_split(nullif(concat_ws(',', {', '.join(single)}), ''), ',')", True
    elif len(fields) == 1:
        sql, is_list = (single or lists)[0], bool(lists)
    else:
        sql, is_list = f"[{', '.join(single)}]", True
        sql = f"list_concat({', '.join([sql, *lists])})" if lists else sql
    column = scope.take("value", sql, "VARCHAR[]" if is_list else "VARCHAR", "")
    return Element(column.name, is_list, "VARCHAR", fields[0][0].origin, attributes)


def _cell(sql: str, attribute: Attribute) -> str:
    if attribute.type in FLOATS and (attribute.present or attribute.bins):
        sql = f"nullif({sql}, 'NaN')"
    elif attribute.type in FLOATS:
        sql = f"({sql}) + 0"  # so that -0.0 reads as 0.0, which it equals
    if attribute.present:
        test = sql if attribute.type == "BOOLEAN" else f"({sql}) <> 0"
        return f"CASE WHEN {test} THEN '{attribute.number}=' END"
    return f"'{attribute.number}=' || CAST({sql} AS VARCHAR)"
