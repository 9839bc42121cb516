"""Likely mistakes in a rule condition, which DuckDB would report late or in its own terms."""

from minerule_sql.binder.query import Role
from minerule_sql.binder.references import Sides
from minerule_sql.errors import MineRuleError
from minerule_sql.syntax import tree
from minerule_sql.syntax.expressions import Expression

_SIGNS = ("=", "<>", "!=")


def refuse_mistakes(term: Expression, sides: Sides) -> None:
    if term.has_subquery():  # there these forms can be right
        return
    for position in range(len(term.tokens)):
        if term.part(position, position + 4).spelling == ("count", "(", "*", ")"):
            raise MineRuleError(
                "In the rule condition: a rule has no rows for COUNT(*) to count.",
                term.part(position, position + 4).span,
                "Write COUNT for its groups, or COUNT(BODY) for its items. To choose groups by "
                "their size, put HAVING COUNT(*) > 1 after GROUP BY.",
            )
        role, side = sides.role_at(term, position), term.name(position).upper()
        meets_step = (
            term.phrase(position + 2, 2) == "[ <string> " and term.keyword(position + 1) in _SIGNS
        )
        if role == "body" and sides.is_ordered and (meets_step or _meets_one_item(term, position)):
            raise MineRuleError(
                f"In the rule condition: {side} is a list of steps, and each is a list of items.",
                term.span,
                f"Write 'tea' IN {side} for an item in any step, or {side} = [['tea'], ['jam']] "
                "for tea and then jam.",
            )
        if role and _meets_one_item(term, position):
            raise MineRuleError(
                f"In the rule condition: {side} is a list of items, not one item.",
                term.span,
                f"Write 'tea' IN {side} for a side that holds it, or {side} = ['tea'] for one "
                "that holds nothing else.",
            )


def _meets_one_item(term: Expression, side: int) -> bool:
    """`HEAD = 'tea'` or its mirror, `HEAD IN ('tea')` or `'tea' IN (HEAD)`."""
    words = [
        "ITEM" if token.kind == "string" and not token.text.startswith("'[") else token.keyword
        for token in term.tokens
    ]
    words[side] = "SIDE"
    spelled = " ".join(word for word in words if word != "NOT")
    anywhere = [f"SIDE {sign} ITEM" for sign in ("=", "<>", "!=", "IN (")]
    wholes = [f"ITEM {sign} SIDE" for sign in ("=", "<>", "!=")] + ["ITEM IN ( SIDE )"]
    return any(form in spelled for form in anywhere) or spelled in wholes


def needs_aggregate(reference: Expression, clause: str) -> MineRuleError:
    return MineRuleError(
        f"In {clause}: a side has several items, so {reference.text} is not one value.",
        reference.span,
        f"Write MIN({reference.text}), MAX, SUM or AVG. A condition on each row goes in the "
        "WHERE before FROM.",
    )


def over_matches(
    call: Expression, argument: Expression, role: Role, statement: tree.Mine, sides: Sides
) -> str:
    """How to aggregate a value that varies from row to row: over the rows behind each pattern."""
    source, written = statement.source, sides.written[role]
    value = argument.edited((one.first, one.first + 2, "") for one in sides.references(argument))
    start = "This aggregate takes one value for each item, such as a list price joined in FROM. "
    if call.keyword(0) == "SUM" and call.keyword(2) != "DISTINCT" and not source.sequence_by:
        start += (
            f"To sum the rows behind a whole pattern, add the measure TOTAL({value}) AS revenue"
        )
        start += ", and use that name. "
        if not sides.is_rules:
            return start.strip()
    start += "For a value that varies by row, store the result as found, without the aggregate, "
    start += "and then "
    keys = [key.expression.span.text for key in source.group_by]
    is_plain = all(len(s.fields) == 1 and not s.columns for s in sides.written.values())
    has_more = source.partition_by or source.cluster_by or statement.mining_condition
    if (
        not keys
        or not is_plain
        or has_more
        or source.discretize
        or source.hierarchies
        or sides.is_ordered
    ):
        return f"{start}join the rows to APPLY RULES found ... RETURNING MATCHES."
    rows = f"FROM {source.from_clause.span.text}"
    rows += f" WHERE {source.where.span.text}" if source.where else ""
    named = ", ".join(f"{key} AS key{at}" for at, key in enumerate(keys, 1))
    names = ", ".join(f"key{at}" for at in range(1, len(keys) + 1))
    groups = named + (
        f" HAVING {source.group_condition.span.text}" if source.group_condition else ""
    )
    body, *head = (side.fields[0].sql for side in sides.written.values())
    rules, elements, shown = "found", f"{body} AS BODY, {''.join(head)} AS HEAD", "body, head"
    if not head:
        rules, elements = "(SELECT itemset AS body, itemset AS head FROM found)", body
        shown = "body AS itemset"
    function = call.part(0, 2).text + "DISTINCT " * (call.keyword(2) == "DISTINCT")
    [field] = written.fields
    held = f"list_has_any(item, {role})" if written.gives_several else f"item IN {role}"
    return (
        f"{start}run:\nSELECT {shown}, {function}x) AS value\n"
        f"FROM (APPLY RULES {rules} TO {elements} {rows} GROUP BY {groups} RETURNING MATCHES)\n"
        f"JOIN (SELECT {named}, {field.sql} AS item, {value} AS x {rows}) USING ({names})\n"
        f"WHERE satisfied AND {held} GROUP BY ALL ORDER BY value DESC"
    )
