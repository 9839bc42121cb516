"""The mining condition, which is about rows, and the group condition."""

from minerule_sql.binder.query import Column, Element, GroupCondition, ItemLink, Link, Role
from minerule_sql.binder.references import RULE_SIDES, Sides
from minerule_sql.binder.rewrites import replaced_in_from
from minerule_sql.binder.scope import NAME_THE_SIDE, Scope, stand_in
from minerule_sql.binder.windows import WindowBinder
from minerule_sql.errors import MineRuleError
from minerule_sql.measures import MEASURES
from minerule_sql.quoting import identifier, literal
from minerule_sql.sql_text import conjunction
from minerule_sql.syntax.expressions import Expression

_MINING = "the mining condition"


def bind_mining_condition(
    condition: Expression, sides: Sides, elements: dict[Role, Element], clustered: bool
) -> tuple[dict[Role, Column], Link | None, tuple[ItemLink, ...]]:
    """Splits the condition into a filter for each side, and links of their rows and their items."""
    one_sided: dict[Role, list[Expression]] = {}
    linking: list[Expression] = []
    item_links: list[ItemLink] = []
    for term in sides.terms(condition, _MINING):
        _refuse_whole_rule(term, sides)
        roles = sides.roles(term)
        if len(roles) < 2:  # a term such as 1 = 1 links nothing
            _refuse_choice_by_row(term, sides)
            one_sided.setdefault(roles.pop() if roles else "body", []).append(term)
        else:
            if not clustered:
                _refuse_same_item(term, sides, elements)
            if item_link := _item_link(term, sides, elements):
                item_links.append(item_link)
            else:
                linking.append(term)
    filters = {}
    for role, terms in one_sided.items():
        sql = conjunction([sides.over_rows(term, _MINING, "source_row") for term in terms])
        sql = f"CAST({sql} AS BOOLEAN)"
        filters[role] = sides.derive(f"in_{role}", sql, terms, condition, _MINING)
    return filters, _bind_link(linking, sides) if linking else None, tuple(item_links)


def _refuse_whole_rule(term: Expression, sides: Sides) -> None:
    """A side by itself, or a measure, belongs in the rule condition."""
    if term.has_subquery() or "lambda" in term.spelling:
        return  # these bring names of their own
    for position in range(len(term.tokens)):
        word = term.name(position).lower()
        is_measure = word in MEASURES and word not in sides.scope.column_names
        before, after = term.keyword(position - 1), term.keyword(position + 1)
        stands_alone = before != "." and after not in (".", "(")
        if stands_alone and (is_measure or sides.role_at(term, position)):
            side = sides.title(sides.role_at(term, position) or "body")
            raise MineRuleError(
                f"In {_MINING}: this WHERE is about rows, and a row has no {word.upper()}.",
                term.span_at(position),
                f"Name a column, as in {side}.item = 'tea'. For whole sides and measures use "
                f"HAVING before FROM, as in HAVING 'tea' IN {side} AND SUPPORT < 0.5.",
            )


def _item_link(term: Expression, sides: Sides, elements: dict[Role, Element]) -> ItemLink | None:
    """A term that reads only the items holds for all of their rows, or for none."""
    if any(element.attributes for element in elements.values()):
        return None
    if not (sql := sides.over_items(term, _MINING)):
        return None
    pair = stand_in((f"{role}_item", element.type) for role, element in elements.items())
    if not sides.scope.catalog.attempt(f"SELECT 1 FROM {pair} WHERE {sql}"):
        return None  # as a link of rows, it gets its error
    return ItemLink(sql, term.text, term.has_subquery())


def _bind_link(terms: list[Expression], sides: Sides) -> Link:
    written = [sides.over_rows(term, _MINING) for term in terms]
    catalog, row = sides.scope.catalog, sides.scope.row_stand_in()
    pair = f"FROM {row} AS body, {row} AS head"
    for term, sql in zip(terms, written, strict=True):
        select = f"SELECT 1 {pair} WHERE {sql}"
        types = sides.types_hint([term], _MINING)
        catalog.describe(select, term.span, _MINING, NAME_THE_SIDE, types, suggest=False)
    references = (found for term in terms for found in sides.references(term))
    columns = dict.fromkeys(sides.column(found, _MINING).name for found in references)

    def rewrite(operand: Expression) -> tuple[str, set[Role]]:
        return sides.over_rows(operand, _MINING), sides.roles(operand)

    def whole_column(operand: Expression) -> tuple[Role, Column] | None:
        match sides.references(operand):
            case [found] if (found.first, found.stop) == (0, len(operand.tokens)):
                return found.role, sides.column(found, _MINING)
        return None

    return Link(WindowBinder(catalog, rewrite, whole_column, pair).bind(terms), tuple(columns))


def _refuse_same_item(term: Expression, sides: Sides, elements: dict[Role, Element]) -> None:
    body, references = elements["body"], sides.references(term)
    if body != elements["head"] or body.attributes or len(references) != 2:
        return
    left, right = references
    is_equation = term.keyword(left.stop) == "=" and right.first == left.stop + 1
    is_whole = left.first == 0 and right.stop == len(term.tokens)
    names = {found.target.column_path()[-1].lower() for found in references}
    if is_equation and is_whole and names == {body.origin.lower()}:
        raise MineRuleError(
            "This can never hold: without CLUSTER BY, a body and its head share no item.",
            term.span,
            "For the same item on another day, add CLUSTER BY date HAVING BODY.date < HEAD.date",
        )


def _refuse_choice_by_row(term: Expression, sides: Sides) -> None:
    """A condition chooses whole rows, so it cannot choose among the several items of one row."""
    for found in sides.references(term):
        written, side = sides.written[found.role], sides.title(found.role)
        if sides.mined_list(found) or not written.gives_several:
            continue
        origin, name = sides.scope.origin(sides.target(found)), found.target.text
        for field in written.fields:
            if origin != field.origin and origin not in field.reads:
                continue
            if written.columns:
                keyword = "PRESENT COLUMNS" if written.present else "COLUMNS"
                item = literal(field.name if written.present else f"{field.name}=...")
                own = field.sql if field.is_column else f"{field.sql} AS {identifier(field.name)}"
                choose = f"write {keyword}({own}) AS {side}, or HAVING {item} IN {side}"
            elif field.reads.intersection(sides.scope.column_names) == {origin}:
                column = found.target.tokens[-1].text
                choose = f"write {replaced_in_from(field.sql, column)}, and mine {column}"
            else:
                choose = f"write HAVING 'tea' IN {side}"
            raise MineRuleError(
                f"In {_MINING}: a test of {name} chooses rows, and all the other items of those "
                f"rows could still be in the {side}.",
                term.span,
                f"To choose items, {choose}. To mine only those rows, move the test to the WHERE "
                f"after FROM. To choose rows for this side alone, test a copy of the column.",
            )


def bind_group_condition(
    condition: Expression, scope: Scope, keys: list[tuple[Expression, Column]]
) -> GroupCondition:
    """Keeps the columns that the condition may read, so that the source is read only once."""
    for at in range(len(condition.tokens)):
        if condition.keyword(at - 1) != "." and not condition.call_end(at):
            scope.key_named(condition.name(at), condition.span_at(at))
    fields = _kept_fields([condition, *(key for key, _ in keys)], scope)
    packed = ", ".join(f"{identifier(name)} := {sql}" for name, sql in fields.items())
    kept = f"struct_pack({packed or 'nothing_ := 0'})"
    [(_, kept_type)] = scope.expand(kept, condition.span, "the group condition")
    scope.take("kept", kept, kept_type, "")

    aliases = {
        name: column
        for name, aliased in scope.aliases.items()
        for key, column in keys
        if key is aliased and name not in fields
    }
    grouped = [key.text for key, _ in keys] + [identifier(name) for name in aliases]
    for key, _ in keys:  # GROUP BY s.customer HAVING customer > 0
        grouped += [identifier(name) for name in key.column_path()[1:] if name.lower() in fields]
    row = stand_in([("kept 1", kept_type), *((name, key.type) for name, key in aliases.items())])
    select = (
        f'SELECT 1 FROM (SELECT unnest("kept 1"), * FROM {row}) '
        f"GROUP BY {', '.join(grouped)} HAVING {condition.text}"
    )
    hint = "A group condition compares keys and aggregates, as in HAVING COUNT(*) > 1."
    if (set(MEASURES) - {"count"} | set(RULE_SIDES)) & set(condition.spelling):
        hint = (
            "This HAVING chooses groups. For a measure, write WITH CONFIDENCE: 0.5, or put a "
            "rule condition such as HAVING LIFT > 1 before FROM."
        )
    scope.catalog.describe(select, condition.span, "the group condition", hint)
    names = {name: column.name for name, column in aliases.items()}
    return GroupCondition(scope.catalog.scalar(condition), tuple(grouped), names)


def _kept_fields(expressions: list[Expression], scope: Scope) -> dict[str, str]:
    """The source columns that the expressions name. For `t.x`, the struct `t` has a field x."""
    plain: dict[str, str] = {}
    qualified: dict[str, dict[str, str]] = {}
    for expression in expressions:
        for position in range(len(expression.tokens)):
            name = expression.name(position).lower()
            if name not in scope.column_names:
                continue
            plain[name] = identifier(name)
            table = expression.name(position - 2).lower()
            if expression.keyword(position - 1) == "." and table not in scope.column_names:
                qualified.setdefault(table, {})[name] = f"{identifier(table)}.{identifier(name)}"

    def binding(columns: dict[str, str]) -> dict[str, str]:
        attempt = scope.catalog.attempt
        return {n: sql for n, sql in columns.items() if attempt(f"SELECT {sql} {scope.clause}")}

    fields = binding(plain)
    for table, columns in qualified.items():
        if members := [f"{identifier(n)} := {sql}" for n, sql in binding(columns).items()]:
            fields[table] = f"struct_pack({', '.join(members)})"
    return fields
