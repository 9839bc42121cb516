"""Binds APPLY RULES: the table of rules, and how its items and partitions meet the data's."""

import re
from dataclasses import dataclass, replace

from minerule_sql.binder.columns import bind_measures
from minerule_sql.binder.decisions import refuse_combinations
from minerule_sql.binder.files import SPELLED_NUMBERS
from minerule_sql.binder.hierarchies import Definitions
from minerule_sql.binder.quantities import nearest, whole_number
from minerule_sql.binder.query import BoundSource, Column, Role
from minerule_sql.binder.scope import Catalog
from minerule_sql.binder.source import SourceBinder
from minerule_sql.binder.types import FLOATS, is_moment, is_number, member_type
from minerule_sql.errors import MineRuleError, Span
from minerule_sql.measures import LEAST_IS_BEST, MEASURES
from minerule_sql.quoting import identifier, literal
from minerule_sql.syntax import tree

ROLES: tuple[Role, Role] = ("body", "head")
_RANGE = r"^(?:\(-inf|\[([^,]+)),([^,]+)([)\]])$"


@dataclass(frozen=True)
class Application:
    source: BoundSource
    returning: str
    rules: str  # a SELECT of `rule`, which numbers them, `body`, `head` and our other columns
    span: Span  # of the rules
    # Conditions under which a rule's item `m.item` is the dictionary's entry `e`: any one will do.
    same_item: dict[Role, list[str]]
    same_partition: str  # over a rule `r` and a partition `pt`
    columns: tuple[Column, ...]  # of the result, over a rule `r`, a group `g` and what was `found`
    measures: frozenset[str]
    top: int | None
    including_held: bool
    of_itemsets: bool  # which are given as bodies, without a head
    position: str | None  # the column of the rules that must not repeat in a partition


class _RuleTable:
    """The table of rules. Its columns are renamed by position, so that none clashes with ours."""

    def __init__(self, rules: tree.Sql, catalog: Catalog, *, is_ordered: bool) -> None:
        self.span = rules.span
        self._is_ordered = is_ordered
        self._select = f"SELECT * FROM {rules.text}"
        self._catalog = catalog
        schema = catalog.describe(self._select, rules.span, "the rules")
        self.columns = [
            Column(f"given{at}", f"r.given{at}", type_name, name)
            for at, (name, type_name) in enumerate(schema, 1)
        ]
        names: dict[Role, str] = {role: role for role in ROLES}
        if not any(map(self.find, ROLES)):
            names = next(
                ({"body": one} for one in ("itemset", "sequence") if self.find(one)), names
            )
        self.sides = {role: self._side(name, list(names.values())) for role, name in names.items()}
        body, head = self.sides["body"], self.sides.get("head")
        self._has_steps = names["body"] != "itemset" and body.type.endswith("[][]")
        self._has_steps &= is_ordered or not (head and head.type.endswith("[][]"))
        if self._has_steps and not is_ordered:
            raise MineRuleError(
                f"Each {body.title} is a list of steps, which a group can hold only in time.",
                self.span,
                "Add the SEQUENCE BY that they were mined with, before RETURNING.",
            )

    def find(self, name: str) -> Column | None:
        return next((c for c in self.columns if c.title.lower() == name.lower()), None)

    def hint(self, name: str) -> str:
        return nearest(name, (column.title for column in self.columns), "columns")

    def item_type(self, role: Role) -> str:
        member = member_type(self.sides[role].type) or ""
        return member[:-2] if role == "body" and self._has_steps else member

    def select(self, order: list[str]) -> str:
        names = ", ".join(column.name for column in self.columns)
        given = f"({self._catalog.complete(self._select)}) AS given({names})"
        roles = {column.name: f" AS {role}" for role, column in self.sides.items()}
        kept = ", ".join(column.name + roles.get(column.name, "") for column in self.columns)
        if self._is_ordered:  # a body that is a plain list is one step
            body = self.sides["body"].name
            steps = body if self._has_steps else f"[{body}]"
            kept = kept.replace(f"{body} AS body", f"flatten({steps}) AS body, {steps} AS steps")
        select = f"SELECT (row_number() OVER ())::INTEGER AS rule, {kept}\nFROM {given}"
        if not order:
            return select
        number = f"(row_number() OVER (ORDER BY {', '.join(order)}, rule ASC))::INTEGER"
        return f"SELECT * REPLACE ({number} AS rule)\nFROM ({select})"

    def _side(self, role: str, sides: list[str]) -> Column:
        column = self.find(role)
        if not column:
            hint = f"{self.hint(role)} Rules have lists named body and head, and itemsets one "
            hint += "named itemset."
            raise MineRuleError(f"The rules have no column named {role}.", self.span, hint)
        if not member_type(column.type):
            saved = "VARCHAR[][]" if self._is_ordered and role != "head" else "VARCHAR[]"
            hint = (
                f"In a subquery, write [{role}] for a single item, {role}::{saved} for a list "
                f"that was saved in brackets, or {self._split(role)} for one without them."
            )
            if re.search(r"\.xls[xmb]?'", self.span.text, re.IGNORECASE):
                lists = ", ".join(f"{self._split(side)} AS {side}" for side in sides)
                hint = (
                    f"Split the cells: APPLY RULES (SELECT * REPLACE ({lists}) "
                    f"FROM {self.span.text}). If an item has ', ' in it, save the rules as "
                    ".parquet instead."
                )
            raise MineRuleError(f"The rules' {role} is {column.type}, not a list.", self.span, hint)
        return column

    def _split(self, side: str) -> str:
        """SQL that makes a list again of a side, as the command writes it in a workbook."""
        column = self.find(side)
        text = side if column and column.type == "VARCHAR" else f"{side}::VARCHAR"
        if self._is_ordered and side != "head":
            return f"[string_split(step, ', ') FOR step IN string_split({text}, ' > ')]"
        items = f"string_split({text}, ', ')"
        return f"coalesce({items}, [])" if side == "body" and self.find("position") else items


def bind_apply(
    statement: tree.Apply, catalog: Catalog, definitions: Definitions, mentioned: dict[Role, str]
) -> Application:
    """`mentioned` names the work tables that will list each side's distinct items."""
    refuse_combinations(statement)
    _refuse_unused_clauses(statement)
    rules = _RuleTable(statement.rules, catalog, is_ordered=bool(statement.source.sequence_by))
    elements: dict[Role, tree.Elements] = {"body": statement.elements}
    if "head" not in rules.sides:
        _refuse_for_itemsets(statement, rules.sides["body"].title.lower())
    elif statement.returning != "predictions":  # which never looks for a head in the data
        elements["head"] = statement.head_elements or statement.elements
    binder = SourceBinder(statement.source, elements, catalog, definitions)
    _offer_ranges(binder, rules, mentioned)
    source = binder.finish(binder.bind(statement.mining_condition, statement.measures))
    if source.same_level:
        note = "SAME LEVEL only chooses which rules are mined. Every given rule is applied."
        source = replace(source, notes=(*source.notes, note))
    if not (source.group_keys or source.timeline) and statement.returning != "measures":
        # A work table keeps no order of its own when preserve_insertion_order is off.
        numbered = f"SELECT *, row_number() OVER () AS row_number FROM ({source.select})"
        source = replace(source, select=numbered)
    keys = [_partition_column(key, rules, statement.source) for key in source.partition_keys]
    same_partition = [
        f"{left} IS NOT DISTINCT FROM {right}"
        for own, key in zip(keys, source.partition_keys, strict=True)
        for left, right in _comparable(own, replace(key, sql=f"pt.{key.name}"), rules, catalog)
    ]
    measures = bind_measures(statement.measures, source)
    position = rules.find("position") if statement.returning == "predictions" else None
    return Application(
        source,
        statement.returning,
        rules.select(_best_first(statement, rules)),
        rules.span,
        {role: _same_item(role, binder, source, rules) for role in elements},
        " AND ".join(same_partition) or "true",
        _result_columns(statement, source, rules, keys, measures),
        frozenset(measures.values()).intersection(MEASURES),
        whole_number(statement.top, "TOP k") if statement.top else None,
        statement.including_held,
        "head" not in rules.sides,
        position.name if position and not statement.by else None,
    )


def _refuse_for_itemsets(statement: tree.Apply, kind: str) -> None:
    if statement.returning not in ("matches", "measures") or statement.head_elements:
        needy = "AS HEAD" if statement.head_elements else statement.returning.upper()
        hint = f"For {kind}s, write TO item ... RETURNING MATCHES or MEASURES. Or mine rules."
        reason = f"{needy} needs rules with a head, but this is a table of {kind}s."
        raise MineRuleError(reason, statement.rules.span, hint)
    if statement.source.sequence_by and kind == "itemset":
        reason = "An itemset has no order, so a table of them takes no SEQUENCE BY."
        raise MineRuleError(reason, statement.rules.span, "Add the time to GROUP BY.")


def _refuse_unused_clauses(statement: tree.Apply) -> None:
    source, form = statement.source, statement.returning.upper()
    if source.discretize:
        raise MineRuleError(
            "APPLY RULES cuts no bins: new ones would not be the ranges that the rules speak of.",
            source.discretize[0].column.span,
            "Leave out DISCRETIZE. The bounds are read from items such as age=[30,40).",
        )
    if source.label_by:
        hint = "Mine with LABEL BY: the labels pass through, as rule_body_labels."
        reason = "APPLY RULES takes no LABEL BY: it shows the rules' own items."
        raise MineRuleError(reason, source.label_by.span, hint)
    if form != "MEASURES" and statement.mining_condition:
        reason = f"A mining condition is for MEASURES: {form} looks at all of a group's items."
        hint = "To leave out rows, put the WHERE after FROM."
        raise MineRuleError(reason, statement.mining_condition.span, hint)
    if form != "MEASURES" and source.cluster_by:
        reason = f"CLUSTER BY is for MEASURES: {form} looks at all of a group's items."
        hint = "To treat each cluster as a basket, add its key to GROUP BY."
        raise MineRuleError(reason, source.cluster_by[0].expression.span, hint)


def _offer_ranges(binder: SourceBinder, rules: _RuleTable, mentioned: dict[Role, str]) -> None:
    """Lets each number or date match the ranges, such as `age=[30,40)`, that the rules name."""
    with_text = [role for role in binder.written if rules.item_type(role) == "VARCHAR"]
    items = " UNION ".join(f"SELECT item FROM {mentioned[role]}" for role in with_text)
    as_text = SPELLED_NUMBERS in binder.scope.catalog.complete(binder.scope.tables.text)
    for side in (binder.written[role] for role in with_text):
        if side.present or (len(side.fields) > 1 and not side.columns):
            continue
        for field in side.fields:
            kind = field.item_type
            if is_number(kind) or is_moment(kind) or (as_text and kind == "VARCHAR"):
                binder.attributes.offer_ranges(field, _ranges(f"{field.name}=", items))


def _ranges(prefix: str, items: str) -> str:
    """The bounds in the labels that start with the prefix."""
    texts = (
        f"SELECT DISTINCT substr(item, {len(prefix) + 1}) AS shown FROM ({items}) "
        f"WHERE lower(left(item, {len(prefix)})) = lower({literal(prefix)})"
    )
    parts = f"regexp_extract(shown, {literal(_RANGE)}, ['low', 'high', 'bracket']) AS parts"
    return (
        "SELECT nullif(parts.low, ''), nullif(parts.high, 'inf'), parts.bracket = ']', shown\n"
        f"FROM (SELECT shown, {parts} FROM ({texts})) WHERE parts.bracket <> ''"
    )


def _same_item(
    role: Role, binder: SourceBinder, source: BoundSource, rules: _RuleTable
) -> list[str]:
    element = source.elements[role]
    if not element.attributes:
        own = Column("item", "m.item", rules.item_type(role), f"{role} items")
        data = Column(element.column, f"e.{element.column}", element.type, element.origin)
        pairs = _comparable(own, data, rules, binder.scope.catalog)
        return [" AND ".join(f"{left} = {right}" for left, right in pairs)]
    ways = [f"{_folded('m.item::VARCHAR')} = {_folded(f'e.{element.column}')}"]
    item = "m.item::VARCHAR"
    same_name = f"lower(split_part({item}, '=', 1)) = lower(split_part(e.label, '=', 1))"
    value = f"substr({item}, strpos({item}, '=') + 1)"
    ways += [  # under a collation, the rule may spell the value in another way
        f"e.attribute = {attribute.number} AND {same_name} "
        f"AND cast_to_type({value}, ({attribute.collation})) = e.text"
        for attribute in element.attributes
        if attribute.collation
    ]
    if not binder.written[role].columns and not element.attributes[0].hierarchies:
        # The element is text only in case of ranges, so '39' is still the number 39.
        ways.append(f"m.item::VARCHAR = e.text AND e.{element.column} IS NOT NULL")
    return ways


def _folded(label: str) -> str:
    """The name in `name=value` ignores case, as names do."""
    name = f"split_part({label}, '=', 1)"
    return f"lower({name}) || substr({label}, length({name}) + 1)"


def _comparable(
    own: Column, data: Column, rules: _RuleTable, catalog: Catalog
) -> list[tuple[str, str]]:
    """Pairs of expressions that are all equal when a value of the rules is one of the data."""
    kinds = own.type, data.type
    if own.type == data.type or all(map(is_number, kinds)) or all(map(is_moment, kinds)):
        return [(own.sql, data.sql)]
    own_fields, data_fields = (_fields(column, rules.span, catalog) for column in (own, data))
    if len(own_fields) != len(data_fields):
        raise MineRuleError(
            f"The rules' {own.title} ({own.type}) cannot equal {data.title} ({data.type}).",
            rules.span,
            "Write the elements as they were mined. If the sides differed, write "
            "TO item AS BODY, category AS HEAD.",
        )
    if not own_fields:  # as text, which unlike a cast to a number neither fails nor rounds
        return [(f"{own.sql}::VARCHAR", f"{data.sql}::VARCHAR")]
    names = own_fields if own_fields.keys() == data_fields.keys() else data_fields
    fields = zip(own_fields.values(), (data_fields[name] for name in names), strict=True)
    return [pair for one, other in fields for pair in _comparable(one, other, rules, catalog)]


def _fields(column: Column, span: Span, catalog: Catalog) -> dict[str, Column]:
    """A struct's fields by lower-case name. Any other type has none."""
    if not column.type.startswith(("STRUCT(", "TUPLE(")) or member_type(column.type):
        return {}
    schema = catalog.describe(f"SELECT unnest(CAST(NULL AS {column.type}))", span, "the rules")
    return {
        name.lower(): Column(name, f"struct_extract_at({column.sql}, {at})", type_name, name)
        for at, (name, type_name) in enumerate(schema, 1)
    }


def _partition_column(key: Column, rules: _RuleTable, source: tree.Source) -> Column:
    column = rules.find(key.title)
    if not column:
        title = identifier(key.title)
        value = title if key.sql.strip("()") in (title, key.title) else f"{key.sql} AS {title}"
        raise MineRuleError(
            f"A rule applies to its own partition, but the rules have no column {key.title}.",
            rules.span,
            f"{rules.hint(key.title)} To apply every rule in every partition, write APPLY RULES "
            f"(FROM {rules.span.text}, "
            f"(SELECT DISTINCT {value} FROM {source.from_clause.span.text})).",
        )
    return column


def _best_first(statement: tree.Apply, rules: _RuleTable) -> list[str]:
    """The order in which rules get to offer their heads. Other forms keep the table's order."""
    if statement.returning not in ("recommendations", "predictions"):
        return []
    is_list = statement.returning == "predictions" and rules.find("position")
    usual = "position" if is_list else "confidence"
    name, span = (statement.by.text, statement.by.span) if statement.by else (usual, None)
    column = rules.find(name)
    if not column:
        hint = (
            f"{rules.hint(name)} Name a column of numbers with {statement.returning.upper()} BY "
            "column, or add one: APPLY RULES (SELECT *, 1 AS confidence FROM rules)."
        )
        reason = f"The rules have no column {name} to rank them by."
        raise MineRuleError(reason, span or rules.span, hint)
    if not (is_number(column.type) or is_moment(column.type)):
        reason = f"Rules are ranked by a number or a date, but {column.title} is {column.type}."
        raise MineRuleError(reason, span or rules.span, "Cast it in a subquery of the rules.")
    support = rules.find("support")
    order = []
    for key in [column, support] if support and is_number(support.type) else [column]:
        value = f"nullif({key.name}, 'NaN')" if key.type in FLOATS else key.name
        rises = key.title.lower() in (*LEAST_IS_BEST, "position")
        order.append(f"{value} {'ASC' if rises else 'DESC'} NULLS LAST")
    return [*order, "len(body) ASC", "body ASC", "head ASC"]


def _result_columns(
    statement: tree.Apply,
    source: BoundSource,
    rules: _RuleTable,
    partition: list[Column],
    measures: dict[str, str],
) -> tuple[Column, ...]:
    def column(table: str, name: str, type_name: str, title: str = "") -> Column:
        return Column(name, f"{table}.{name}", type_name, title or name)

    sides = [column("r", role, side.type, side.title.lower()) for role, side in rules.sides.items()]
    keys = list(source.partition_keys)
    shown = {(key.sql, key.title) for key in keys}
    keys += [key for key in source.group_keys if (key.sql, key.title) not in shown]
    columns = [column("g", key.name, key.type, key.title) for key in keys]
    if timeline := source.timeline:
        steps = source.list_type("body", rules.item_type("body"))
        sides[0] = column("r", "steps", steps, sides[0].title)
        if statement.returning == "matches":
            columns.append(column("found", "time", timeline.time.type))
    elif not source.group_keys:
        columns.append(column("g", "row_number", "BIGINT"))
    if statement.returning == "recommendations":
        item = column("found", "item", rules.item_type("head"))
        columns += [item, column("found", "rank", "BIGINT"), sides[0]]
    elif statement.returning == "predictions":
        columns += [column("r", "head[1]", rules.item_type("head"), "prediction"), sides[0]]
    elif statement.returning == "matches":
        columns += [*sides, *(column("found", "satisfied", "BOOLEAN") for _ in sides[1:])]
    else:
        columns = [*partition, *sides]
        columns += [column("found", n, source.measure_type(n), t) for t, n in measures.items()]
    used = [*rules.sides.values(), *partition]
    columns += [replace(c, title=f"rule_{c.title}") for c in rules.columns if c not in used]
    seen = set()
    for title in (column.title for column in columns):
        if title.lower() in seen:
            raise MineRuleError(
                f"Two columns of the result would be named {title}.",
                statement.span,
                f"Rename one with AS, as in GROUP BY {identifier(title)} AS basket.",
            )
        seen.add(title.lower())
    return tuple(columns)
